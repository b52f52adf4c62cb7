//! Algorithms that work straight on a node's shared memory, with no requests and no matching.
//!
//! They all have one shape, a [`relay`]: authors post their data on a [board](obelia_segment::board) piece
//! by piece, and readers copy or reduce each piece to where it belongs. A rank posts all that it can before
//! it waits, so on a crowded node most collectives need each rank to run only once.

mod movement;
mod reduce;
mod relay;
mod tiers;
mod venue;

use obelia_segment::board::{SHEET_BYTES, SLOTS, Seat};

use self::venue::Turn;
pub(super) use self::venue::Venue;
use super::{Collective, messages::Team};

/// A note must have room for a value of the widest type for each reader.
const MOST_MEMBERS: usize = SHEET_BYTES / 32;
/// A note's part for each reader shrinks with their number. Beyond this many, long blocks are better off as messages.
const MOST_LANES: usize = 32;

/// The board of a team, held for the length of one collective.
pub(super) struct Board<'a> {
    team: Team<'a>,
    seat: &'a mut Seat,
    _turn: Turn<'a>,
}

impl Board<'_> {
    /// Whether `collective` can run on a board. It must move amounts that everybody knows, and reduce packed bytes.
    #[inline]
    pub fn suits(collective: &Collective, members: usize) -> bool {
        let fits_lanes = |each: usize| members <= MOST_LANES || each * members <= SLOTS * SHEET_BYTES;
        (2..=MOST_MEMBERS).contains(&members)
            && match collective {
                Collective::Barrier | Collective::Broadcast { .. } | Collective::Allgather { .. } => true,
                Collective::Gather { blocks, .. } => blocks.is_even(),
                Collective::Scatter { own, blocks, .. } => {
                    blocks.is_even() && fits_lanes(blocks.size_of_each(own.as_ref()))
                }
                Collective::Alltoall { incoming, .. } => incoming.is_even() && fits_lanes(incoming.longest()),
                Collective::Scan(_) | Collective::Exscan(_) => false,
                _ => collective.reduction().is_some_and(|reduction| reduction.reducer.kernel().is_some()),
            }
    }

    /// Performs a collective that [`Board::suits`].
    #[inline]
    pub async fn perform(&mut self, collective: &Collective) {
        match collective {
            Collective::Barrier => self.barrier().await,
            Collective::Broadcast { buffer, root } => self.broadcast(buffer, root.rank()).await,
            Collective::Gather { own, blocks, root } => {
                let (each, root) = (blocks.size_of_each(own.as_ref()), root.rank());
                self.gather(own.as_ref(), |member| blocks.get(member), each, root..root + 1).await;
            }
            Collective::Allgather { own, blocks } => {
                self.gather(
                    own.as_ref(),
                    |member| blocks.get(member),
                    blocks.longest(),
                    self.team.everybody(),
                )
                .await;
            }
            Collective::Scatter { own, blocks, root } => {
                self.scatter(own.as_ref(), blocks, root.rank()).await
            }
            Collective::Alltoall { outgoing, incoming } => self.alltoall(outgoing.as_ref(), incoming).await,
            Collective::Reduce { reduction, root } => {
                self.reduce(reduction, root.rank()..root.rank() + 1).await
            }
            Collective::Allreduce(reduction) => self.reduce(reduction, self.team.everybody()).await,
            Collective::ReduceScatter { reduction, shares } => self.reduce_scatter(reduction, shares).await,
            _ => unreachable!("a collective that does not suit a board is made of messages"),
        }
    }
}
