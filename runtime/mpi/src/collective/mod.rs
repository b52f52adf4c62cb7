//! Collective operations.
//!
//! A [`Collective`] describes one with all its arguments. Each algorithm is an `async fn`, so the compiler
//! writes its schedule: [`Comm::run`] waits for it, and [`Comm::start`] and [`Comm::persist`] hand it to
//! the progress engine. From the top:
//!
//! - `intra` and `inter` split an operation into steps within and between nodes;
//! - `messages` has the algorithms that work anywhere, and `shared` those on a node's shared memory;
//! - `order` fixes how reductions associate, so that every algorithm gives the same bits.
//!
//! Ranks may describe the same data by different datatypes. An algorithm is therefore chosen only by
//! what they all know: the communicator, the operation, and sizes in packed bytes.

mod call;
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

use std::sync::{Arc, OnceLock};

use obelia_datatype::Buffer;
use obelia_protocol::Context;

use self::call::{Call, Series, Style};
pub use self::{
    memory::{Blocks, Items, Shares},
    reduction::Reduction,
    slices::Plain,
};
use crate::{Comm, Request, Result, Status};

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
    #[inline]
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

    #[inline]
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
    series: Series,
    spread: OnceLock<nodes::Spread>,
}

impl Comm {
    /// Performs `collective`, and returns when our part is done.
    #[inline]
    pub fn run(&self, collective: &Collective) -> Result<()> {
        let series: &Series = &self.collectives().series;
        let call = Call::new(self, series, self.collective_context(), Style::Blocking, collective);
        self.runtime().block_on_collective(self.context(), perform(&call, collective));
        call.outcome()
    }

    /// Starts `collective`.
    pub fn start(&self, collective: Collective) -> Request {
        let comm: Self = self.clone();
        // The task is polled at once, so calls take their numbers in the program's order.
        Request::spawn(self.runtime(), self.context(), async move {
            let series: &Series = &comm.collectives().series;
            let call = Call::new(&comm, series, comm.collective_context(), Style::Nonblocking, &collective);
            perform(&call, &collective).await;
            call.outcome().map(|()| Status::EMPTY)
        })
    }

    /// Makes a persistent request. Ranks may start theirs in different orders, so each has a strand of its own.
    pub fn persist(&self, collective: Collective) -> Request {
        let (runtime, owner) = (self.runtime(), self.context());
        let plan: Arc<(Strand, Collective)> = Arc::new((self.strand(), collective));
        Request::persistent(owner, move || {
            let plan: Arc<(Strand, Collective)> = Arc::clone(&plan);
            Ok(Request::spawn(runtime, owner, async move {
                plan.0.perform(&plan.1).await.map(|()| Status::EMPTY)
            }))
        })
    }

    /// Branches off a strand. Collective, though nothing is sent.
    pub fn strand(&self) -> Strand {
        let context: Context = self.collective_context().derive(self.collectives().series.next_number());
        Strand { comm: self.clone(), series: Series::default(), context }
    }

    /// Returns once every rank, of both groups if there are two, has called it.
    pub fn barrier(&self) -> Result<()> {
        self.run(&Collective::Barrier)
    }
}

/// A series of collectives whose order is independent of the communicator's, for a task to await one by one.
pub struct Strand {
    comm: Comm,
    series: Series,
    context: Context,
}

impl Strand {
    async fn perform(&self, collective: &Collective) -> Result<()> {
        let call = Call::new(&self.comm, &self.series, self.context, Style::Nonblocking, collective);
        perform(&call, collective).await;
        call.outcome()
    }
}

#[inline]
async fn perform(call: &Call<'_>, collective: &Collective) {
    if call.comm.is_inter() {
        Box::pin(inter::perform(call, collective)).await;
    } else {
        intra::perform(call, collective).await;
    }
}
