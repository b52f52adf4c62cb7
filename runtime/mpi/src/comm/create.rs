//! Making communicators whose members are known without asking.
//!
//! Members never agree on a context by messages. Each hashes what all of them know, such as the parent's
//! context and how many children it has had, and so they arrive at the same one. A context need only be unique
//! within a process, so disjoint groups may share one. There is thus no pool of contexts to run out of, and
//! none for threads to fight over.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use obelia_protocol::{Context, Peer, Runtime};
use parking_lot::Mutex;

use super::{Comm, Purpose, Shared, Side, Uses};
use crate::{Group, Result, ensure, topology::Topology};

/// Counts the communicators made from a group alone.
static PARENTLESS: Mutex<Uses> = Mutex::new(Uses(BTreeMap::new()));

/// What a new communicator's contexts are made from. All its members hold the same.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    runtime: &'static Runtime,
    context: Context,
    /// Spreads communicators over channels.
    turn: u64,
    /// Saves looking at each member when the parent's members all share memory.
    known_on_node: bool,
}

impl Origin {
    /// For a communicator that has no one parent.
    pub(super) fn new(runtime: &'static Runtime, context: Context) -> Self {
        Self { runtime, context, turn: context.to_bits() >> 32, known_on_node: false }
    }

    pub(super) fn context(self) -> Context {
        self.context
    }

    /// The intracommunicator over `group`, unless we are not in it.
    pub(crate) fn intra(self, group: Group, topology: Option<Arc<Topology>>) -> Option<Comm> {
        let rank: u32 = group.rank_of(self.runtime.me())?;
        Some(self.intra_as(rank, group, topology))
    }

    /// The intracommunicator over `group`, in which we have `rank`.
    pub(crate) fn intra_as(self, rank: u32, group: Group, topology: Option<Arc<Topology>>) -> Comm {
        let (context, on_node) = self.place(&[&group]);
        Comm(Arc::new(Shared { topology, ..Shared::new(self.runtime, context, rank, group, on_node) }))
    }

    /// The intercommunicator between `local`, in which we have `rank`, and `remote`.
    pub(super) fn inter(self, rank: u32, local: Group, remote: Group, is_first: bool) -> Comm {
        let (context, on_node) = self.place(&[&local, &remote]);
        let inner: Self =
            Self { context: Purpose::LocalSide.of(self.context), known_on_node: on_node, ..self };
        let side: Side = Side { local: inner.intra_as(rank, local, None), is_first };
        Comm(Arc::new(Shared {
            side: Some(side),
            ..Shared::new(self.runtime, context, rank, remote, on_node)
        }))
    }

    fn place(self, groups: &[&Group]) -> (Context, bool) {
        let on_node: bool = self.known_on_node || groups.iter().all(|group| is_on_node(self.runtime, group));
        (self.runtime.place(self.context, self.turn, on_node), on_node)
    }
}

fn is_on_node(runtime: &Runtime, group: &Group) -> bool {
    group.peers().all(|peer| peer == runtime.me() || runtime.shares_memory(peer))
}

impl Shared {
    fn new(runtime: &'static Runtime, context: Context, rank: u32, addressed: Group, on_node: bool) -> Self {
        Self {
            runtime,
            context,
            collective_context: Purpose::Collectives.of(context),
            rank,
            addressed,
            side: None,
            on_node,
            turns: AtomicU64::new(0),
            collectives: Default::default(),
            topology: None,
            send_buffer: Default::default(),
            ledger: Default::default(),
        }
    }
}

impl Comm {
    /// One of the two communicators that exist from the start.
    pub(crate) fn predefined(runtime: &'static Runtime, context: Context, rank: u32, group: Group) -> Self {
        let on_node: bool = is_on_node(runtime, &group);
        Self(Arc::new(Shared::new(runtime, context, rank, group, on_node)))
    }

    /// The origin of the next child. Every member takes it, also one that will not be in the child.
    pub(crate) fn next_child(&self) -> Origin {
        let turn: u64 = self.0.turns.fetch_add(1, Ordering::Relaxed);
        let context: Context = Purpose::Child.of(self.context()).derive(turn);
        Origin { runtime: self.runtime(), context, turn, known_on_node: self.is_on_node() }
    }

    /// A communicator over the same processes with contexts of its own. Collective, yet nothing is sent.
    pub fn duplicate(&self) -> Self {
        let (origin, group) = (self.next_child(), self.group().clone());
        if self.is_inter() {
            origin.inter(self.rank(), group, self.addressed().clone(), self.is_first_side())
        } else {
            origin.intra_as(self.rank(), group, self.0.topology.clone())
        }
    }

    /// The communicator over `group`, a part of the local group. Collective over all members of `self`.
    pub fn create(&self, group: &Group) -> Result<Option<Self>> {
        self.check_subgroup(group)?;
        if self.is_inter() {
            let rank: Option<u32> = group.rank_of(self.runtime().me());
            return self.split(rank.map(|_| 0), rank.map_or(0, |rank| rank as i32));
        }
        Ok(self.next_child().intra(group.clone(), None))
    }

    /// Like [`Comm::create`], but collective over `group` only. Concurrent calls differ in `tag`.
    pub fn create_group(&self, group: &Group, tag: i32) -> Result<Option<Self>> {
        self.require_intra()?.check_subgroup(group)?;
        ensure!(tag >= 0, Tag, "tag {tag} is negative");
        let seed: Context = Purpose::Subgroup.of(self.context()).derive(tag as u64);
        let name: Context = with_members(self.runtime(), seed, group.peers());
        Ok(Origin::new(self.runtime(), name.derive(self.count_use(name))).intra(group.clone(), None))
    }

    /// The communicator over `group`, with no parent. Concurrent calls differ in `tag`.
    pub fn from_group(runtime: &'static Runtime, group: &Group, tag: &str) -> Option<Self> {
        let context: Context = parentless(runtime, Purpose::Subgroup, tag, group.peers());
        Origin::new(runtime, context).intra(group.clone(), None)
    }

    fn check_subgroup(&self, group: &Group) -> Result<()> {
        let is_part: bool = group.peers().all(|peer| self.group().contains(peer));
        ensure!(is_part, Group, "group holds a process that is not in comm");
        Ok(())
    }
}

/// The next context for `members` that only a `tag` names.
pub(super) fn parentless(
    runtime: &Runtime,
    purpose: Purpose,
    tag: &str,
    members: impl Iterator<Item = Peer>,
) -> Context {
    let seed: Context = tag.bytes().fold(purpose.of(Context::SELF), |seed, byte| seed.derive(byte.into()));
    let name: Context = with_members(runtime, seed, members);
    name.derive(PARENTLESS.lock().count(name))
}

/// Mixes the members into `seed`, by the names that all processes know them by.
pub(super) fn with_members(runtime: &Runtime, seed: Context, members: impl Iterator<Item = Peer>) -> Context {
    let names = members.map(|peer| runtime.name_of(peer));
    names.fold(seed, |seed, (job, rank)| seed.derive(job).derive(rank.into()))
}
