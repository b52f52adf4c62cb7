//! What the ranks in a collective must agree on. It rides in every tag and every note, where it costs
//! nothing, and turns what would be a hang or wrong data into an error that names both sides.

use std::fmt;

use super::{Blocks, Collective, Shares};
use crate::{Class, Error};

macro_rules! kinds {
    ($($kind:ident: $name:literal,)*) => {
        /// Which collective it is.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        enum Kind { $($kind,)* }

        const NAMES: &[(Kind, &str)] = &[$((Kind::$kind, $name)),*];
    };
}

kinds! {
    Barrier: "barrier",
    Broadcast: "broadcast",
    Gather: "gather",
    Gatherv: "gatherv",
    Scatter: "scatter",
    Scatterv: "scatterv",
    Allgather: "allgather",
    Allgatherv: "allgatherv",
    Alltoall: "alltoall",
    Alltoallv: "alltoallv",
    Reduce: "reduce",
    Allreduce: "allreduce",
    ReduceScatterBlock: "reduce_scatter_block",
    ReduceScatter: "reduce_scatter",
    Scan: "scan",
    Exscan: "exscan",
    NeighbourAllgather: "neighbor_allgather",
    NeighbourAlltoall: "neighbor_alltoall",
}

/// The kind of a collective and its root, if it has one, in [`Signature::BITS`] bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Signature(u32);

impl Signature {
    pub const BITS: u32 = 26;
    const KIND_BITS: u32 = 5;

    #[inline(always)]
    pub fn of(collective: &Collective) -> Self {
        let by = |blocks: &Blocks, even: Kind, uneven: Kind| if blocks.is_even() { even } else { uneven };
        let (kind, root) = match collective {
            Collective::Barrier | Collective::Abstain => (Kind::Barrier, None),
            Collective::Broadcast { root, .. } => (Kind::Broadcast, Some(root)),
            Collective::Gather { blocks, root, .. } => (by(blocks, Kind::Gather, Kind::Gatherv), Some(root)),
            Collective::Scatter { blocks, root, .. } => {
                (by(blocks, Kind::Scatter, Kind::Scatterv), Some(root))
            }
            Collective::Allgather { blocks, .. } => (by(blocks, Kind::Allgather, Kind::Allgatherv), None),
            Collective::Alltoall { incoming, .. } => (by(incoming, Kind::Alltoall, Kind::Alltoallv), None),
            Collective::Reduce { root, .. } => (Kind::Reduce, Some(root)),
            Collective::Allreduce(_) => (Kind::Allreduce, None),
            Collective::ReduceScatter { shares: Shares::Even(_), .. } => (Kind::ReduceScatterBlock, None),
            Collective::ReduceScatter { .. } => (Kind::ReduceScatter, None),
            Collective::Scan(_) => (Kind::Scan, None),
            Collective::Exscan(_) => (Kind::Exscan, None),
            Collective::NeighbourAllgather { .. } => (Kind::NeighbourAllgather, None),
            Collective::NeighbourAlltoall { .. } => (Kind::NeighbourAlltoall, None),
        };
        let root: u32 = root.map_or(0, |root| root.rank() as u32 + 1);
        Self::from_bits(root << Self::KIND_BITS | kind as u32)
    }

    /// Ignores the bits beyond [`Signature::BITS`].
    #[inline]
    pub fn from_bits(bits: u32) -> Self {
        Self(bits % (1 << Self::BITS))
    }

    #[inline]
    pub fn to_bits(self) -> u32 {
        self.0
    }

    fn kind(self) -> u32 {
        self.0 % (1 << Self::KIND_BITS)
    }

    /// The error for hearing `theirs` from `rank`.
    #[cold]
    pub fn conflict(self, rank: usize, theirs: Self) -> Error {
        let class: Class = if self.kind() == theirs.kind() { Class::Root } else { Class::NotSame };
        Error::new(
            class,
            format!("collectives do not match: rank {rank} called {theirs}, but we called {self}"),
        )
    }

    /// The error for `rank` having `theirs` bytes where we have `ours`. `None` is some larger number.
    #[cold]
    pub fn size_conflict(self, rank: usize, theirs: Option<usize>, ours: usize) -> Error {
        let class: Class =
            if theirs.is_none_or(|theirs| theirs > ours) { Class::Truncate } else { Class::NotSame };
        let theirs: String = theirs.map_or("more".into(), |theirs| theirs.to_string());
        Error::new(
            class,
            format!("sizes do not match in {self}: rank {rank} has {theirs} bytes where we have {ours}"),
        )
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = NAMES.iter().find(|(kind, _)| *kind as u32 == self.kind());
        formatter.write_str(named.map_or("an unknown collective", |(_, name)| name))?;
        match (self.0 >> Self::KIND_BITS).checked_sub(1) {
            Some(root) => write!(formatter, " with root {root}"),
            None => Ok(()),
        }
    }
}
