//! What the user asked for, in terms that fit any node, and how it is written.

use std::{fmt, num::NonZeroUsize, str::FromStr};

use serde::{Deserialize, Serialize};

use super::{Numbers, numbers};

/// How the ranks of a node are to be bound. The default splits the allowed CPUs evenly.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    /// What each rank gets.
    pub bind: Bind,
    /// The parts of the node that ranks are dealt to in turn.
    pub map: Option<Span>,
    /// The ranks that each such part takes; otherwise as many as fit.
    pub ranks_per_part: Option<NonZeroUsize>,
    /// Whether ranks are numbered along the CPUs, and not in the order in which they were dealt.
    pub fill: bool,
    /// The only cores to use, by logical number.
    pub cores: Option<Numbers>,
    /// Whether logical numbers count hardware threads in place of cores.
    pub count_threads: bool,
    /// The CPUs that a scheduler gave each rank, which an even split does not exceed.
    pub cpus_per_rank: Option<NonZeroUsize>,
    /// Where ranks get their memory.
    pub memory: Memory,
    /// The GPUs that each rank sees.
    pub gpus: Option<Gpus>,
    /// Whether each binding comes with a picture.
    pub report: bool,
}

/// What each rank is bound to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Bind {
    /// An equal share of the allowed CPUs, if there are enough.
    #[default]
    Evenly,
    /// Nothing.
    None,
    /// The next few objects.
    To(Span),
    /// The next CPU by the kernel's numbers.
    InTurn,
    /// These CPUs by the kernel's numbers, rank by rank. Further ranks are not bound.
    Cpus(Vec<Numbers>),
    /// These cores, rank by rank. A rank with none is not bound.
    Slots(Vec<Vec<Slot>>),
}

/// A few neighbouring objects, as in `core:3`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    /// Their kind.
    pub object: Object,
    /// How many.
    pub count: NonZeroUsize,
}

/// A kind of thing that has CPUs, or is near some.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Object {
    /// The whole node.
    Machine,
    /// A socket.
    Package,
    /// A memory node.
    Numa,
    /// A data or unified cache of this level.
    Cache(u8),
    /// An instruction cache of this level.
    InstructionCache(u8),
    /// A core.
    Core,
    /// A hardware thread.
    Thread,
    /// Every device of a kind, or the one with this index.
    Device(Device, Option<usize>),
    /// The device with this PCI address.
    Pci(String),
}

/// A kind of device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Device {
    /// A GPU.
    Gpu,
    /// An InfiniBand or RoCE adapter.
    InfiniBand,
    /// An Ethernet interface.
    Ethernet,
    /// An Omni-Path adapter.
    OmniPath,
    /// A Slingshot interface.
    Slingshot,
}

/// Cores by logical number, as a rank file gives them: `1:0-2`, `1:*` or `2-3`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slot {
    /// The package within which they are counted.
    pub package: Option<usize>,
    /// The cores, unless all are meant.
    pub cores: Option<Numbers>,
}

/// A memory policy. With no list of memory nodes, those near the rank's CPUs are meant.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Memory {
    /// The policy that `mpiexec` has.
    #[default]
    Inherited,
    /// Near the CPU that first touches a page.
    FirstTouch,
    /// From these nodes only.
    Bind(Option<Numbers>),
    /// From these nodes in turn.
    Interleave(Option<Numbers>),
}

/// The GPUs that each rank sees.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gpus {
    /// How many; otherwise an equal share.
    pub per_rank: Option<NonZeroUsize>,
    /// Whether tiles of Intel GPUs are counted in place of whole devices.
    pub tiles: bool,
    /// The variables that list the devices which `mpiexec` sees, for nodes that have no list of their own.
    pub visible: Vec<(String, String)>,
}

/// A text that is not what its option takes.
#[derive(Clone, Debug, thiserror::Error)]
#[error("expected {expected}, not '{text}'")]
pub struct SyntaxError {
    text: String,
    expected: &'static str,
}

impl SyntaxError {
    pub(super) fn new(text: &str, expected: &'static str) -> Self {
        Self { text: text.to_owned(), expected }
    }
}

/// The first name of each is the one that messages use.
const OBJECTS: [(&[&str], Object); 5] = [
    (&["machine", "board", "node"], Object::Machine),
    (&["socket", "package"], Object::Package),
    (&["numa"], Object::Numa),
    (&["core"], Object::Core),
    (&["hwthread", "thread"], Object::Thread),
];

const DEVICES: [(&str, Device); 6] = [
    ("gpu", Device::Gpu),
    ("ib", Device::InfiniBand),
    ("eth", Device::Ethernet),
    ("en", Device::Ethernet),
    ("hfi", Device::OmniPath),
    ("hsn", Device::Slingshot),
];

impl FromStr for Object {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        let name = text.to_ascii_lowercase();
        let plain = || OBJECTS.into_iter().find(|(names, _)| names.contains(&name.as_str())).map(|row| row.1);
        let cache = || match name.strip_suffix("cache").unwrap_or(&name).as_bytes() {
            [b'l', level @ b'1'..=b'5', b'i'] => Some(Self::InstructionCache(level - b'0')),
            [b'l', level @ b'1'..=b'5'] | [b'l', level @ b'1'..=b'5', b'd' | b'u'] => {
                Some(Self::Cache(level - b'0'))
            }
            _ => None,
        };
        let device = |(prefix, device): (&str, Device)| match name.strip_prefix(prefix)? {
            "" => Some(Self::Device(device, None)),
            index => Some(Self::Device(device, Some(index.parse().ok()?))),
        };
        let pci = || name.strip_prefix("pci:").map(|address| Self::Pci(address.to_owned()));
        let expected = "machine, socket, numa, l1cache to l5cache, core, hwthread, gpu, ib, eth, hfi, hsn or pci:ADDRESS";
        let found = plain().or_else(cache).or_else(pci).or_else(|| DEVICES.into_iter().find_map(device));
        found.ok_or_else(|| SyntaxError::new(text, expected))
    }
}

impl fmt::Display for Object {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cache(level) => write!(out, "l{level}cache"),
            Self::InstructionCache(level) => write!(out, "l{level}icache"),
            Self::Pci(address) => write!(out, "pci:{address}"),
            Self::Device(device, index) => {
                DEVICES
                    .iter()
                    .find(|row| row.1 == *device)
                    .iter()
                    .try_for_each(|row| out.write_str(row.0))?;
                index.iter().try_for_each(|index| write!(out, "{index}"))
            }
            _ => OBJECTS.iter().filter(|row| row.1 == *self).try_for_each(|row| out.write_str(row.0[0])),
        }
    }
}

impl From<Object> for Span {
    fn from(object: Object) -> Self {
        Self { object, count: NonZeroUsize::MIN }
    }
}

impl FromStr for Span {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        match text.split_once(':').filter(|(name, _)| !name.eq_ignore_ascii_case("pci")) {
            None => Ok(text.parse::<Object>()?.into()),
            Some((name, digits)) => {
                let object = name.parse()?;
                let count = digits.parse().ok().filter(|count: &NonZeroUsize| count.get() <= numbers::LIMIT);
                Ok(Self {
                    object,
                    count: count.ok_or_else(|| SyntaxError::new(digits, "a count from 1 to 8192"))?,
                })
            }
        }
    }
}

impl FromStr for Bind {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        // Open MPI's qualifiers permit what we always do.
        let text = text.to_ascii_lowercase().replace(":overload-allowed", "").replace(":if-supported", "");
        match text.as_str() {
            "auto" => Ok(Self::Evenly),
            "none" => Ok(Self::None),
            "rr" => Ok(Self::InTurn),
            _ => match text.strip_prefix("user:") {
                Some(ranks) => ranks.split(',').map(str::parse).collect::<Result<_, _>>().map(Self::Cpus),
                None => text.parse().map(Self::To),
            },
        }
    }
}

impl FromStr for Slot {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        let (package, cores) =
            text.split_once(':').map_or((None, text), |(package, cores)| (Some(package), cores));
        Ok(Self {
            package: package
                .map(str::parse)
                .transpose()
                .map_err(|_| SyntaxError::new(text, "PACKAGE:CORES"))?,
            cores: (cores != "*").then(|| cores.parse()).transpose()?,
        })
    }
}

impl FromStr for Memory {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        let (policy, nodes) = text.split_once(':').unwrap_or((text, ""));
        let nodes = (!nodes.is_empty()).then(|| nodes.parse()).transpose()?;
        match (policy.to_ascii_lowercase().as_str(), nodes) {
            ("none", None) => Ok(Self::Inherited),
            // Linux has no next-touch policy.
            ("firsttouch" | "nexttouch", None) => Ok(Self::FirstTouch),
            ("bind", nodes) => Ok(Self::Bind(nodes)),
            ("interleave", nodes) => Ok(Self::Interleave(nodes)),
            _ => {
                Err(SyntaxError::new(text, "none, firsttouch, nexttouch, bind[:NODES] or interleave[:NODES]"))
            }
        }
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (policy, nodes) = match self {
            Self::Inherited => ("none", &None),
            Self::FirstTouch => ("firsttouch", &None),
            Self::Bind(nodes) => ("bind", nodes),
            Self::Interleave(nodes) => ("interleave", nodes),
        };
        out.write_str(policy)?;
        nodes.iter().try_for_each(|nodes| write!(out, ":{nodes}"))
    }
}
