//! Algorithms that work straight on a node's shared memory, with no requests and no matching.
//!
//! They all have one shape, a [`relay`]: authors post their data on a [board](obelia_segment::board) piece
//! by piece, and readers copy or reduce each piece to where it belongs. A rank posts all that it can before
//! it waits, so on a crowded node most collectives need each rank to run only once.
//!
//! A relay keeps its place in the board, so it needs no future: calling it again with the same arguments
//! takes it further. Only collectives of several relays are `async`.

mod movement;
mod reduce;
mod relay;
mod tiers;
mod venue;
mod waiting;

use std::{future::poll_fn, ops::Range, task::Poll};

use obelia_protocol::Runtime;
use obelia_segment::{
    Distance,
    board::{SHEET_BYTES, SLOTS, Seat},
};

pub(super) use self::venue::Venue;
use self::{relay::Cursor, tiers::FLAT, waiting::Visit};
use super::{Collective, messages::Team};
use crate::Group;

/// A note must have room for a value of the widest type for each reader.
const MOST_MEMBERS: usize = SHEET_BYTES / 32;
/// A note's part for each reader shrinks with their number. Beyond this many, long blocks are better off as messages.
const MOST_LANES: usize = 32;

/// Our place at a team's board, and how far the collective that is on it has come.
pub(super) struct Board {
    seat: Seat,
    pub me: usize,
    pub size: usize,
    runtime: &'static Runtime,
    members: Group,
    /// The communicator's group, in which errors name ranks.
    group: Group,
    distance: Distance,
    visit: Visit,
    cursor: Cursor,
}

impl Board {
    fn new(seat: Seat, team: Team<'_>) -> Self {
        let Team { call, me, size, .. } = team;
        let members: Group = team.everybody().map(|member| team.peer(member)).collect();
        let (runtime, group) = (call.comm.runtime(), call.comm.group().clone());
        let (distance, visit, cursor) = Default::default();
        Self { seat, me, size, runtime, members, group, distance, visit, cursor }
    }

    /// Whether `collective` can run on a board. It must move amounts that everybody knows, and reduce packed bytes.
    #[inline(always)]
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

    /// Whether `collective` suits the board and, with this rank's buffers, is a single relay.
    #[inline(always)]
    pub fn is_one_relay(&self, collective: &Collective) -> bool {
        Self::suits(collective, self.size)
            && match collective {
                Collective::Barrier => self.size <= FLAT,
                Collective::Reduce { reduction, .. } | Collective::Allreduce(reduction) => {
                    self.reduces_at_once(reduction)
                }
                Collective::ReduceScatter { reduction, .. } => reduce::scatters_at_once(reduction),
                _ => true,
            }
    }

    /// Takes a collective that [`Board::is_one_relay`] as far as the others let it go.
    #[inline(always)]
    pub fn advance(&mut self, collective: &Collective) -> Poll<()> {
        let audience: Range<usize> = self.audience(collective);
        match collective {
            Collective::Barrier => self.meet_at_once(),
            Collective::Broadcast { buffer, root } => self.broadcast(buffer, root.rank()),
            Collective::Gather { own, blocks, .. } => self.gather(
                own.as_ref(),
                |member| blocks.get(member),
                blocks.size_of_each(own.as_ref()),
                audience,
            ),
            Collective::Allgather { own, blocks } => {
                self.gather(own.as_ref(), |member| blocks.get(member), blocks.longest(), audience)
            }
            Collective::Scatter { own, blocks, root } => self.scatter(own.as_ref(), blocks, root.rank()),
            Collective::Alltoall { outgoing, incoming } => self.alltoall(outgoing.as_ref(), incoming),
            Collective::Reduce { reduction, .. } | Collective::Allreduce(reduction) => {
                self.reduce_at_once(reduction, audience)
            }
            Collective::ReduceScatter { reduction, shares } => self.scatter_at_once(reduction, shares),
            _ => unreachable!("a collective that does not suit a board is made of messages"),
        }
    }

    /// Performs a collective that [`Board::suits`].
    pub async fn perform(&mut self, collective: &Collective) {
        let audience: Range<usize> = self.audience(collective);
        match collective {
            _ if self.is_one_relay(collective) => self.see_through(collective).await,
            Collective::Reduce { reduction, .. } | Collective::Allreduce(reduction) => {
                self.reduce(reduction, audience).await
            }
            Collective::ReduceScatter { reduction, shares } => self.reduce_scatter(reduction, shares).await,
            _ => self.barrier().await,
        }
    }

    async fn see_through(&mut self, collective: &Collective) {
        poll_fn(|_| self.advance(collective)).await;
    }

    /// The members that get a result.
    #[inline(always)]
    fn audience(&self, collective: &Collective) -> Range<usize> {
        match collective {
            Collective::Gather { root, .. } | Collective::Reduce { root, .. } => root.rank()..root.rank() + 1,
            _ => 0..self.size,
        }
    }
}
