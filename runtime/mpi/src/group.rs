//! Ordered sets of processes.
//!
//! Most groups are an arithmetic run of world ranks: the world itself, a row or a column of a grid, a node's
//! ranks. Such a group is three numbers whatever its size. Only an irregular one lists its members.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use obelia_protocol::Peer;

use crate::{Result, Session, ensure};

/// An ordered set of processes. Cloning is cheap.
#[derive(Clone)]
pub struct Group {
    size: u32,
    members: Members,
    session: Option<Session>,
}

#[derive(Clone)]
enum Members {
    Run { first: u32, step: i32 },
    Listed(Arc<List>),
}

struct List {
    peers: Box<[Peer]>,
    /// Built on the first search, which most groups never see.
    ranks: OnceLock<HashMap<u32, u32>>,
}

/// How two groups or communicators compare, closest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    /// The same communicator, or groups with the same members in the same order.
    Identical,
    /// Different communicators over identical groups.
    Congruent,
    /// The same members in another order.
    Similar,
    /// Different members.
    Unequal,
}

impl Group {
    /// The group without members.
    pub const EMPTY: Self = Self::consecutive(Peer(0), 0);

    /// `size` peers in a row.
    pub const fn consecutive(first: Peer, size: u32) -> Self {
        Self { size, members: Members::Run { first: first.0, step: 1 }, session: None }
    }

    /// The same members, as a group that stems from `session`.
    pub(crate) fn within(self, session: Option<&Session>) -> Self {
        Self { session: session.cloned(), ..self }
    }

    /// The session that the group stems from, unless it stems from `MPI_Init`.
    pub fn session(&self) -> Option<&Session> {
        self.session.as_ref()
    }

    /// A group of distinct `peers` that stems from the same session.
    pub(crate) fn derive(&self, peers: impl IntoIterator<Item = Peer>) -> Self {
        Self::from_iter(peers).within(self.session())
    }

    /// The members that have the distinct, valid `ranks`.
    pub(crate) fn select(&self, ranks: impl IntoIterator<Item = u32>) -> Self {
        self.derive(ranks.into_iter().map(|rank| self.peer(rank)))
    }

    /// The number of members.
    #[inline]
    pub fn size(&self) -> u32 {
        self.size
    }

    /// The process that has `rank`, which must be below the size.
    #[inline]
    pub fn peer(&self, rank: u32) -> Peer {
        debug_assert!(rank < self.size);
        match &self.members {
            Members::Run { first, step } => Peer(first.wrapping_add_signed(step.wrapping_mul(rank as i32))),
            Members::Listed(list) => list.peers[rank as usize],
        }
    }

    /// The members in order.
    pub fn peers(&self) -> impl ExactSizeIterator<Item = Peer> + Clone {
        (0..self.size).map(|rank| self.peer(rank))
    }

    /// The rank of `peer`, if it is a member.
    pub fn rank_of(&self, peer: Peer) -> Option<u32> {
        match &self.members {
            &Members::Run { first, step } => {
                let distance: i64 = i64::from(peer.0) - i64::from(first);
                let rank: u32 = u32::try_from(distance / i64::from(step)).ok()?;
                (distance % i64::from(step) == 0 && rank < self.size).then_some(rank)
            }
            Members::Listed(list) => {
                let index = || list.peers.iter().map(|peer| peer.0).zip(0..).collect();
                list.ranks.get_or_init(index).get(&peer.0).copied()
            }
        }
    }

    /// Whether `peer` is a member.
    pub fn contains(&self, peer: Peer) -> bool {
        self.rank_of(peer).is_some()
    }

    /// Checks a rank that the program gave.
    pub fn check_rank(&self, rank: i32) -> Result<u32> {
        let size: u32 = self.size;
        ensure!((rank as u32) < size, Rank, "rank {rank} is not in a group of {size}");
        Ok(rank as u32)
    }

    /// Compares members and their order.
    pub fn compare(&self, other: &Self) -> Likeness {
        if self.size != other.size {
            Likeness::Unequal
        } else if self.peers().eq(other.peers()) {
            Likeness::Identical
        } else if self.peers().all(|peer| other.contains(peer)) {
            Likeness::Similar
        } else {
            Likeness::Unequal
        }
    }

    /// Our members, then those that only `other` has.
    pub fn union(&self, other: &Self) -> Self {
        self.derive(self.peers().chain(other.peers().filter(|&peer| !self.contains(peer))))
    }

    /// Our members that `other` has too.
    pub fn intersection(&self, other: &Self) -> Self {
        self.derive(self.peers().filter(|&peer| other.contains(peer)))
    }

    /// Our members that `other` lacks.
    pub fn difference(&self, other: &Self) -> Self {
        self.derive(self.peers().filter(|&peer| !other.contains(peer)))
    }

    /// The members that have `ranks`, in that order.
    pub fn include(&self, ranks: impl IntoIterator<Item = i32>) -> Result<Self> {
        let mut seen: Vec<bool> = vec![false; self.size as usize];
        let choose = |rank: i32| -> Result<Peer> {
            let rank: u32 = self.check_rank(rank)?;
            let repeated: bool = std::mem::replace(&mut seen[rank as usize], true);
            ensure!(!repeated, Rank, "rank {rank} is given twice");
            Ok(self.peer(rank))
        };
        Ok(ranks.into_iter().map(choose).collect::<Result<Self>>()?.within(self.session()))
    }

    /// The members that the `[first, last, stride]` triplets name, in that order.
    pub fn include_ranges(&self, ranges: &[[i32; 3]]) -> Result<Self> {
        for &[first, last, stride] in ranges {
            let leads_there: bool = stride != 0 && (first == last || (first < last) == (stride > 0));
            ensure!(leads_there, Arg, "stride {stride} does not lead from rank {first} to {last}");
        }
        self.include(ranges.iter().flat_map(|range| {
            let [first, last, stride]: [i64; 3] = range.map(i64::from);
            (0..=(last - first) / stride).map(move |index| (first + index * stride) as i32)
        }))
    }
}

/// Collects distinct peers. They are stored only once they stop being a run.
impl FromIterator<Peer> for Group {
    fn from_iter<Peers: IntoIterator<Item = Peer>>(peers: Peers) -> Self {
        let mut peers = peers.into_iter().fuse();
        let Some(Peer(first)) = peers.next() else { return Self::EMPTY };
        let Some(Peer(second)) = peers.next() else { return Self::consecutive(Peer(first), 1) };
        let step: i32 = second.wrapping_sub(first) as i32;
        let mut run: Self = Self { size: 2, members: Members::Run { first, step }, session: None };
        while let Some(peer) = peers.next() {
            if peer.0 != run.peer(run.size - 1).0.wrapping_add_signed(step) {
                let peers: Box<[Peer]> = run.peers().chain([peer]).chain(peers).collect();
                let size: u32 = peers.len() as u32;
                let list: List = List { peers, ranks: OnceLock::new() };
                return Self { size, members: Members::Listed(Arc::new(list)), session: None };
            }
            run.size += 1;
        }
        run
    }
}
