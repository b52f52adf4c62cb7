//! Collective operations.
//!
//! A [`Collective`] describes one with all its arguments. Each algorithm is an `async fn`, so the compiler
//! writes its schedule. From the top:
//!
//! - `forms` waits for the schedule, or hands it to the progress engine;
//! - `intra` and `inter` split an operation into steps within and between nodes;
//! - `messages` has the algorithms that work anywhere, and `shared` those on a node's shared memory;
//! - `order` fixes how reductions associate, so that every algorithm gives the same bits.
//!
//! Ranks may describe the same data by different datatypes. An algorithm is therefore chosen only by
//! what they all know: the communicator, the operation, and sizes in packed bytes.

mod call;
mod forms;
mod inter;
mod intra;
mod memory;
mod messages;
mod nodes;
mod order;
mod reduction;
mod shared;
mod signature;
mod slices;

use std::sync::OnceLock;

use obelia_datatype::Buffer;

use self::call::{Series, Style};
pub use self::{
    forms::Strand,
    memory::{Blocks, Items, Shares},
    reduction::Reduction,
    slices::Plain,
};

/// A collective operation with this rank's arguments, already checked.
///
/// An `own` or `outgoing` of `None` is `MPI_IN_PLACE`. Arguments that the standard ignores at this rank
/// are empty.
#[expect(missing_docs, reason = "the names are the standard's")]
pub enum Collective {
    Barrier,
    Broadcast {
        buffer: Buffer,
        root: Root,
    },
    Gather {
        own: Option<Buffer>,
        blocks: Blocks,
        root: Root,
    },
    Scatter {
        own: Option<Buffer>,
        blocks: Blocks,
        root: Root,
    },
    Allgather {
        own: Option<Buffer>,
        blocks: Blocks,
    },
    Alltoall {
        outgoing: Option<Blocks>,
        incoming: Blocks,
    },
    Reduce {
        reduction: Reduction,
        root: Root,
    },
    Allreduce(Reduction),
    ReduceScatter {
        reduction: Reduction,
        shares: Shares,
    },
    Scan(Reduction),
    Exscan(Reduction),
    NeighbourAllgather {
        own: Buffer,
        blocks: Blocks,
    },
    NeighbourAlltoall {
        outgoing: Blocks,
        incoming: Blocks,
    },
    /// The part of a rank that gives `MPI_PROC_NULL` as the root.
    Abstain,
}

impl Collective {
    /// Whether every rank of an intracommunicator can tell that there is no data.
    #[inline(always)]
    fn is_empty(&self) -> bool {
        match self {
            Self::Broadcast { buffer, .. } => buffer.is_empty(),
            Self::Gather { own, blocks, .. }
            | Self::Scatter { own, blocks, .. }
            | Self::Allgather { own, blocks } => {
                blocks.is_even() && blocks.longest() == 0 && own.as_ref().is_none_or(Buffer::is_empty)
            }
            Self::Alltoall { incoming, .. } => incoming.is_even() && incoming.longest() == 0,
            _ => self.reduction().is_some_and(|reduction| reduction.input.bytes() == 0),
        }
    }

    #[inline(always)]
    fn reduction(&self) -> Option<&Reduction> {
        match self {
            Self::Reduce { reduction, .. } | Self::ReduceScatter { reduction, .. } => Some(reduction),
            Self::Allreduce(reduction) | Self::Scan(reduction) | Self::Exscan(reduction) => Some(reduction),
            _ => None,
        }
    }
}

/// Where the root is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    /// At this rank of the local group. In an intercommunicator, that rank is ours.
    Local(usize),
    /// At this rank of the remote group.
    Remote(usize),
}

impl Root {
    /// Its rank in its own group.
    #[inline]
    pub fn rank(self) -> usize {
        let (Self::Local(rank) | Self::Remote(rank)) = self;
        rank
    }
}

/// What a communicator's collectives keep between calls. It starts out with nothing allocated.
#[derive(Default)]
pub(crate) struct State {
    /// The standard orders all of a communicator's collectives, but other libraries let ranks interleave these two
    /// kinds differently, and programs have come to rely on it.
    blocking: Series,
    nonblocking: Series,
    spread: OnceLock<nodes::Spread>,
}

impl State {
    #[inline(always)]
    fn series(&self, style: Style) -> &Series {
        match style {
            Style::Blocking => &self.blocking,
            Style::Nonblocking => &self.nonblocking,
        }
    }
}
