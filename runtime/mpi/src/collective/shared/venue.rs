//! Opening a board once a communicator has proved busy, and taking turns at it.
#![allow(unsafe_code)]

use std::{
    cell::UnsafeCell,
    future::poll_fn,
    sync::atomic::{
        AtomicU32, AtomicUsize,
        Ordering::{Acquire, Relaxed, Release},
    },
    task::Poll,
};

use obelia_datatype::{Builtin, Datatype, Op, Reducer};
use obelia_protocol::Runtime;
use obelia_segment::{
    Place, Region,
    board::{Desk, Seat},
};

use super::Board;
use crate::{
    Result,
    collective::{Collective, Items, Reduction, messages::Team},
};

/// Opening a board costs as much as dozens of small collectives, which a short-lived communicator never sees.
const CALLS_BEFORE_OPENING: u32 = 16;
/// After a refusal, a board is asked for again once in this many calls.
const CALLS_BETWEEN_ATTEMPTS: u32 = 1024;
/// Bounds a rank's desks to 17 MiB. Further communicators use messages until others are freed.
const MOST_BOARDS: usize = 64;

static OPEN_BOARDS: AtomicUsize = AtomicUsize::new(0);

/// Where a series of collectives meets. Nonblocking ones use it one after another, in the order of their calls.
#[derive(Default)]
pub(in crate::collective) struct Venue {
    /// Only the thread that is calling a collective on the communicator takes tickets.
    tickets: AtomicU32,
    serving: AtomicU32,
    stage: UnsafeCell<Stage>,
}

// SAFETY: only the holder of the turn touches the stage.
unsafe impl Sync for Venue {}

#[derive(Default)]
struct Stage {
    /// How many calls found no board.
    calls: u32,
    board: Option<Box<Board>>,
}

impl Drop for Stage {
    fn drop(&mut self) {
        if self.board.is_some() {
            OPEN_BOARDS.fetch_sub(1, Relaxed);
        }
    }
}

/// The right to use a venue, which passes to the next call when this is dropped.
pub(in crate::collective) struct Turn<'a> {
    venue: &'a Venue,
    ticket: u32,
    runtime: &'static Runtime,
}

impl Drop for Turn<'_> {
    #[inline]
    fn drop(&mut self) {
        // Pairs with the loads of `serving`; hands over the stage.
        self.venue.serving.store(self.ticket.wrapping_add(1), Release);
        // The next call may have been polled already, and its thread be about to sleep.
        self.runtime.wake(self.runtime.me());
    }
}

impl Turn<'_> {
    fn stage(&mut self) -> &mut Stage {
        // SAFETY: it is our turn.
        unsafe { &mut *self.venue.stage.get() }
    }

    pub fn board(&mut self) -> &mut Board {
        self.stage().board.as_mut().expect("only a turn at an open board is given out")
    }
}

impl Venue {
    /// The board, if it is open and no call is at it.
    ///
    /// # Safety
    /// Nobody else calls a collective of this series while the board is borrowed.
    #[inline(always)]
    #[expect(clippy::mut_from_ref, reason = "the caller and the tickets make the borrow exclusive")]
    pub unsafe fn idle_board(&self) -> Option<&mut Board> {
        if self.serving.load(Acquire) != self.tickets.load(Relaxed) {
            return None;
        }
        // SAFETY: every turn is over, and the caller vouches that no other begins.
        unsafe { (*self.stage.get()).board.as_deref_mut() }
    }

    /// Finishes the collective that was just begun on the [`Venue::idle_board`].
    pub async fn resume(&self, runtime: &'static Runtime, collective: &Collective) -> Result<()> {
        let mut turn: Turn<'_> = self.queue(runtime).await;
        turn.board().see_through(collective).await;
        turn.board().outcome()
    }

    /// Waits for earlier calls to leave the team's board, if it has one or opens one now.
    pub async fn take_turn(&self, team: Team<'_>) -> Option<Turn<'_>> {
        let mut turn: Turn<'_> = self.queue(team.call.comm.runtime()).await;
        let stage: &mut Stage = turn.stage();
        if stage.board.is_none() {
            stage.calls = (stage.calls + 1) % CALLS_BETWEEN_ATTEMPTS;
            if stage.calls == CALLS_BEFORE_OPENING {
                stage.board = Box::pin(open(team)).await;
            }
        }
        stage.board.is_some().then_some(turn)
    }

    async fn queue(&self, runtime: &'static Runtime) -> Turn<'_> {
        let ticket: u32 = self.tickets.load(Relaxed);
        self.tickets.store(ticket.wrapping_add(1), Relaxed);
        poll_fn(|_| if self.serving.load(Acquire) == ticket { Poll::Ready(()) } else { Poll::Pending }).await;
        Turn { venue: self, ticket, runtime }
    }
}

/// Either every member gets a seat or none does.
async fn open(team: Team<'_>) -> Option<Box<Board>> {
    let runtime: &Runtime = team.call.comm.runtime();
    let is_shared: bool = runtime.shares_memory(team.peer(team.above(1)));
    let segment = (is_shared && OPEN_BOARDS.load(Relaxed) < MOST_BOARDS).then(|| runtime.segment());
    let bytes: usize = team.size * size_of::<Desk>();

    let allocated: Option<Region> =
        segment.filter(|_| team.me == 0).and_then(|segment| segment.allocate(bytes).ok());
    let offset: u64 = least(team, allocated.as_ref().map_or(u64::MAX, |region| region.place().offset)).await;
    let is_offered: bool = offset != u64::MAX && !team.call.has_failed();
    let place = Place { offset, bytes: bytes as u64 };
    let region: Option<Region> = allocated.or_else(|| segment.filter(|_| is_offered)?.map(place).ok());
    let all_have_it: bool = least(team, u64::from(region.is_some())).await == 1;

    let region: Region = region.filter(|_| all_have_it)?;
    OPEN_BOARDS.fetch_add(1, Relaxed);
    // SAFETY: the region is new and has a desk for each member. Relays read only what was posted for them.
    Some(Box::new(Board::new(unsafe { Seat::in_region(region, team.me) }, team)))
}

/// The least of the members' values.
async fn least(team: Team<'_>, mut value: u64) -> u64 {
    // SAFETY: the value outlives the reduction, and we leave it alone until then.
    let items: Items = unsafe { Items::new((&raw mut value).cast(), 1, Datatype::UINT64) };
    let reducer =
        Reducer::new(&Op::Builtin(Builtin::Min), &Datatype::UINT64).expect("integers have a minimum");
    team.allreduce(&Reduction::new(items.clone(), items, reducer)).await;
    value
}
