//! One-sided communication.
//!
//! A target whose memory we have mapped is reached with loads and stores. Any other gets our operations
//! as messages, which its service carries out in order, also while that rank computes; plain puts and
//! gets skip the service where the network can do them. Every accumulate, from whichever origin, runs on
//! a CPU of the target's node under the target's one lock.

mod access;
mod control;
mod create;
mod epoch;
mod memory;
mod order;
mod origin;
mod service;

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{
            AtomicBool,
            Ordering::{Acquire, Relaxed},
        },
    },
};

pub use access::{Effect, Place};
use control::Control;
pub use control::Lock;
use epoch::{Access, Epochs};
pub use memory::{Allocation, Flavor, Memory};
use obelia_datatype::Buffer;
use obelia_protocol::{Context, Envelope, Mode, Request, Runtime};
use obelia_segment::Region;
use origin::Origins;
use parking_lot::Mutex;

use crate::{Comm, Group, Info, Partner, Result, ensure, fail};

/// The hints that a window reports, with their defaults. We behave the same whatever they say.
const HINTS: [(&str, &str); 6] = [
    ("no_locks", "false"),
    ("accumulate_ordering", "rar,raw,war,waw"),
    ("accumulate_ops", "same_op_no_op"),
    ("mpi_accumulate_granularity", "0"),
    ("same_size", "false"),
    ("same_disp_unit", "false"),
];

/// Memory that the members of a group have opened to each other. Clones share it.
#[derive(Clone)]
pub struct Window(Arc<Shared>);

struct Shared {
    /// A duplicate, whose messages are all the window's.
    comm: Comm,
    flavor: Flavor,
    targets: Box<[Target]>,
    epochs: Epochs,
    origins: Mutex<Origins>,
    /// What a dynamic window holds.
    attached: Mutex<Vec<Range<usize>>>,
    hints: Mutex<Info>,
    is_freed: AtomicBool,
    is_serving: AtomicBool,
    /// What the targets' addresses point into.
    _regions: Vec<Arc<Region>>,
}

/// What we know of one member.
struct Target {
    size: usize,
    unit: usize,
    /// Where its memory lies in our address space, if it does.
    base: Option<usize>,
    /// Its locks, if it is on our node.
    control: Option<&'static Control>,
    access: Access,
}

/// The tags of a window's messages.
#[derive(Clone, Copy)]
enum Tag {
    Order,
    /// What does not fit an order.
    Supplement,
    Reply,
    Posted,
    Completed,
}

impl Shared {
    #[inline]
    fn runtime(&self) -> &'static Runtime {
        self.comm.runtime()
    }

    fn own(&self) -> &Target {
        &self.targets[self.comm.rank() as usize]
    }

    fn envelope(&self, source: u32, tag: Tag) -> Envelope {
        Envelope { context: self.comm.context(), source: source as i32, tag: tag as i32 }
    }

    fn send(&self, to: u32, tag: Tag, data: &Buffer) -> Option<Request> {
        let envelope = self.envelope(self.comm.rank(), tag);
        self.runtime().send(self.comm.peer(to), envelope, data, Mode::Standard)
    }

    fn receive(&self, from: u32, tag: Tag, into: Buffer) -> Request {
        self.runtime().receive(Some(self.comm.peer(from)), self.envelope(from, tag), into)
    }
}

impl Window {
    /// Its members.
    pub fn group(&self) -> &Group {
        self.0.comm.group()
    }

    /// Names it in the errors of its requests.
    pub fn context(&self) -> Context {
        self.0.comm.context()
    }

    /// How it was made.
    pub fn flavor(&self) -> Flavor {
        self.0.flavor
    }

    /// Our own part.
    pub fn memory(&self) -> Memory {
        self.0.own().memory()
    }

    /// A member's part, which is empty unless we can reach it with loads and stores. Nobody stands for
    /// the first member that has any.
    pub fn memory_of(&self, rank: Partner) -> Result<Memory> {
        ensure!(self.0.flavor != Flavor::Dynamic, RmaFlavor, "a dynamic window has no shared memory");
        let first = || self.0.targets.iter().find(|target| target.size > 0).unwrap_or(&self.0.targets[0]);
        Ok(self.rank_of(rank)?.map_or_else(first, |rank| &self.0.targets[rank as usize]).memory())
    }

    /// Adds memory to a dynamic window.
    pub fn attach(&self, base: usize, size: usize) -> Result<()> {
        ensure!(self.0.flavor == Flavor::Dynamic, RmaFlavor, "the window is not dynamic");
        let (new, attached) = (base..base.saturating_add(size), &mut *self.0.attached.lock());
        let at = attached.partition_point(|old| (old.start, old.end) <= (new.start, new.end));
        let overlaps = |old: &Range<usize>| old.start.max(new.start) < old.end.min(new.end);
        let beside = &attached[at.saturating_sub(1)..attached.len().min(at + 1)];
        ensure!(!beside.iter().any(overlaps), RmaAttach, "part of the memory is attached already");
        attached.insert(at, new);
        Ok(())
    }

    /// Takes memory out of a dynamic window.
    pub fn detach(&self, base: usize) -> Result<()> {
        ensure!(self.0.flavor == Flavor::Dynamic, RmaFlavor, "the window is not dynamic");
        let attached = &mut *self.0.attached.lock();
        let Ok(at) = attached.binary_search_by_key(&base, |range| range.start) else {
            fail!(RmaAttach, "no memory is attached at {base:#x}")
        };
        attached.remove(at);
        Ok(())
    }

    /// Takes note of the hints that we know.
    pub fn set_hints(&self, info: &Info) {
        for (key, value) in info.iter().filter(|(key, _)| HINTS.iter().any(|(known, _)| known == key)) {
            self.0.hints.lock().set(key, value);
        }
    }

    /// The hints in force.
    pub fn hints(&self) -> Info {
        HINTS.into_iter().chain([Info::MEMORY_KINDS]).chain(self.0.hints.lock().iter()).collect()
    }

    /// Ends the window, once every member's operations on it have. Collective.
    pub fn free(&self) -> Result<()> {
        self.require_no_epoch()?;
        let met = self.0.flush_all().and(self.0.comm.barrier());
        self.0.is_freed.store(true, Relaxed);
        self.0.runtime().wait_until(|| !self.0.is_serving.load(Acquire));
        met
    }

    /// `None` is nobody.
    #[inline(always)]
    fn rank_of(&self, partner: Partner) -> Result<Option<u32>> {
        match partner {
            Partner::Rank(rank) if (rank as usize) < self.0.targets.len() => Ok(Some(rank as u32)),
            Partner::Nobody => Ok(None),
            Partner::Rank(rank) => fail!(Rank, "rank {rank} is not in a window of {}", self.0.targets.len()),
            Partner::Any => fail!(Rank, "the target cannot be any rank"),
        }
    }
}

impl Target {
    fn memory(&self) -> Memory {
        Memory { base: self.base.unwrap_or(0), size: self.base.map_or(0, |_| self.size), unit: self.unit }
    }
}
