//! Communicators: who is in one, and the contexts that keep its messages apart from all others.

mod bridge;
mod create;
mod purpose;
mod split;

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::AtomicU64},
};

pub(crate) use bridge::Line;
use obelia_protocol::{Context, Peer, Runtime};
use parking_lot::Mutex;
pub(crate) use purpose::Purpose;
pub use split::SplitType;

use crate::{Group, Info, Likeness, Result, collective, ensure, message::SendBuffer, topology::Topology};

/// What the standard lets a program promise about a communicator.
const ASSERTIONS: [&str; 5] = [
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
    "mpi_assert_strict_persistent_collective_ordering",
];

/// An intra- or intercommunicator. Clones share it; fast paths borrow it instead.
#[derive(Clone)]
pub struct Comm(Arc<Shared>);

struct Shared {
    runtime: &'static Runtime,
    context: Context,
    collective_context: Context,
    rank: u32,
    /// Whom ranks in calls name: our own group, or the remote group of an intercommunicator.
    addressed: Group,
    /// Of an intercommunicator only.
    side: Option<Side>,
    on_node: bool,
    /// How many communicators were made from this one. All members count alike.
    turns: AtomicU64,
    collectives: collective::State,
    topology: Option<Arc<Topology>>,
    send_buffer: SendBuffer,
    ledger: Mutex<Ledger>,
}

/// What changes, and seldom.
#[derive(Default)]
struct Ledger {
    hints: Info,
    named: Uses,
}

/// Our half of an intercommunicator.
struct Side {
    local: Comm,
    is_first: bool,
}

impl Comm {
    /// Our rank in the local group.
    #[inline]
    pub fn rank(&self) -> u32 {
        self.0.rank
    }

    /// The size of the local group.
    #[inline]
    pub fn size(&self) -> u32 {
        self.group().size()
    }

    /// The local group.
    #[inline]
    pub fn group(&self) -> &Group {
        self.local().addressed()
    }

    /// The group that ranks in calls refer to: the remote one, if there is one.
    #[inline]
    pub fn addressed(&self) -> &Group {
        &self.0.addressed
    }

    /// The process that a checked `rank` of [`Comm::addressed`] names.
    #[inline]
    pub fn peer(&self, rank: u32) -> Peer {
        self.0.addressed.peer(rank)
    }

    /// Whether this joins two groups.
    #[inline]
    pub fn is_inter(&self) -> bool {
        self.0.side.is_some()
    }

    /// An intracommunicator over the local group: a private one if this is an intercommunicator, or itself.
    #[inline]
    pub fn local(&self) -> &Self {
        self.0.side.as_ref().map_or(self, |side| &side.local)
    }

    /// Breaks ties between the groups of an intercommunicator: it holds in exactly one of them.
    pub fn is_first_side(&self) -> bool {
        self.0.side.as_ref().is_none_or(|side| side.is_first)
    }

    /// Whether all members, remote ones too, share memory.
    #[inline]
    pub fn is_on_node(&self) -> bool {
        self.0.on_node
    }

    /// The protocols beneath.
    #[inline]
    pub fn runtime(&self) -> &'static Runtime {
        self.0.runtime
    }

    /// The context of the program's own messages.
    #[inline]
    pub fn context(&self) -> Context {
        self.0.context
    }

    /// The context of the messages that collectives exchange.
    #[inline]
    pub fn collective_context(&self) -> Context {
        self.0.collective_context
    }

    /// What collectives keep between calls.
    #[inline]
    pub(crate) fn collectives(&self) -> &collective::State {
        &self.0.collectives
    }

    /// Refuses an intercommunicator.
    pub fn require_intra(&self) -> Result<&Self> {
        ensure!(!self.is_inter(), Comm, "comm is an intercommunicator");
        Ok(self)
    }

    /// Refuses an intracommunicator.
    pub fn require_inter(&self) -> Result<&Self> {
        ensure!(self.is_inter(), Comm, "comm is not an intercommunicator");
        Ok(self)
    }

    /// Compares two communicators.
    pub fn compare(&self, other: &Self) -> Likeness {
        if Arc::ptr_eq(&self.0, &other.0) {
            return Likeness::Identical;
        }
        if self.is_inter() != other.is_inter() {
            return Likeness::Unequal;
        }
        let (local, addressed) =
            (self.group().compare(other.group()), self.addressed().compare(other.addressed()));
        local.max(addressed).max(Likeness::Congruent)
    }

    /// Takes note of the assertions in `info`. We promise the same order and matching either way.
    pub fn set_hints(&self, info: &Info) {
        for key in ASSERTIONS.into_iter().filter(|key| info.get(key).is_some()) {
            self.0.ledger.lock().hints.set(key, &info.is_true(key).to_string());
        }
    }

    /// The hints in force.
    pub fn hints(&self) -> Info {
        let defaults = ASSERTIONS.map(|key| (key, "false")).into_iter().chain([Info::MEMORY_KINDS]);
        defaults.chain(self.0.ledger.lock().hints.iter()).collect()
    }

    /// Lets go of the communicator, once the messages in its own buffer have left.
    pub fn free(self) -> Result<()> {
        self.send_buffer().flush()
    }

    /// The buffer that can be attached to this communicator.
    pub fn send_buffer(&self) -> &SendBuffer {
        &self.0.send_buffer
    }

    /// The virtual topology, if there is one.
    pub fn topology(&self) -> Option<&Topology> {
        self.0.topology.as_deref()
    }

    /// Numbers the things called `name`, which all concerned make in the same order.
    pub(crate) fn count_use(&self, name: Context) -> u64 {
        self.0.ledger.lock().named.count(name)
    }
}

/// Counts how often each context was asked for, so that a name can be used again without any agreement.
#[derive(Default)]
struct Uses(BTreeMap<u64, u64>);

impl Uses {
    fn count(&mut self, name: Context) -> u64 {
        let uses: &mut u64 = self.0.entry(name.to_bits()).or_default();
        *uses += 1;
        *uses
    }
}
