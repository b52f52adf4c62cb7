//! The blocking, nonblocking and persistent form of every collective.
#![allow(unsafe_code)]

use std::sync::Arc;

use obelia_protocol::Context;

use super::{
    Collective,
    call::{Call, Series, Style},
    inter, intra,
    shared::Board,
    signature::Signature,
};
use crate::{Comm, Request, Result, Status};

/// How far a collective got without a future.
enum Attempt {
    Over(Result<()>),
    /// It is on the board, and waits for others.
    Begun,
    Declined,
}

impl Attempt {
    #[inline(always)]
    fn has_begun(&self) -> bool {
        matches!(self, Self::Begun)
    }
}

impl Comm {
    /// Performs `collective`, and returns when our part is done.
    #[inline(always)]
    pub fn run(&self, collective: Collective) -> Result<()> {
        match self.attempt(&collective, Style::Blocking) {
            Attempt::Over(outcome) => outcome,
            attempt => self.wait_for(collective, attempt.has_begun()),
        }
    }

    /// Starts `collective`.
    #[inline(always)]
    pub fn start(&self, collective: Collective) -> Request {
        match self.attempt(&collective, Style::Nonblocking) {
            Attempt::Over(Ok(())) => Request::Done,
            Attempt::Over(Err(error)) => Request::spawn(self.runtime(), self.context(), async { Err(error) }),
            attempt => self.hand_to_progress(collective, attempt.has_begun()),
        }
    }

    /// Most collectives on a node are one relay on an open board, and over in less time than it takes to set
    /// up a future. Inlined into each binding, this goes straight to that binding's relay.
    #[inline(always)]
    fn attempt(&self, collective: &Collective, style: Style) -> Attempt {
        let series: &Series = self.collectives().series(style);
        if collective.is_empty() && !self.is_inter() {
            series.next_number();
            return Attempt::Over(Ok(()));
        }
        // SAFETY: the standard lets only one thread at a time call collectives on a communicator.
        let board: Option<&mut Board> = unsafe { series.venue.idle_board() };
        let Some(board) = board else { return Attempt::Declined };
        if board.size != self.size() as usize || !board.is_one_relay(collective) {
            return Attempt::Declined;
        }
        board.begin(Signature::of(collective), series.next_number(), style);
        if board.advance(collective).is_ready() { Attempt::Over(board.outcome()) } else { Attempt::Begun }
    }

    #[inline(never)]
    fn wait_for(&self, collective: Collective, has_begun: bool) -> Result<()> {
        let (runtime, series) = (self.runtime(), &self.collectives().blocking);
        if has_begun {
            return runtime.block_on_collective(self.context(), series.venue.resume(runtime, &collective));
        }
        let call = Call::new(self, series, self.collective_context(), Style::Blocking, &collective);
        runtime.block_on_collective(self.context(), perform(&call, &collective));
        call.outcome()
    }

    /// The task is polled at once, so calls take their numbers and turns in the program's order.
    #[inline(never)]
    fn hand_to_progress(&self, collective: Collective, has_begun: bool) -> Request {
        let (comm, runtime) = (self.clone(), self.runtime());
        if has_begun {
            return Request::spawn(runtime, self.context(), async move {
                comm.collectives()
                    .nonblocking
                    .venue
                    .resume(runtime, &collective)
                    .await
                    .map(|()| Status::EMPTY)
            });
        }
        Request::spawn(runtime, self.context(), async move {
            let series: &Series = &comm.collectives().nonblocking;
            let call = Call::new(&comm, series, comm.collective_context(), Style::Nonblocking, &collective);
            // Boxed, or each layer that wraps the task would copy all its state.
            Box::pin(perform(&call, &collective)).await;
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
        let context: Context = Style::Nonblocking
            .context(self.collective_context(), self.collectives().nonblocking.next_number());
        Strand { comm: self.clone(), series: Series::default(), context }
    }

    /// Returns once every rank, of both groups if there are two, has called it.
    pub fn barrier(&self) -> Result<()> {
        self.run(Collective::Barrier)
    }
}

/// A series of collectives whose order is independent of the communicator's, for a task to await one by one.
pub struct Strand {
    pub(super) comm: Comm,
    series: Series,
    context: Context,
}

impl Strand {
    pub(super) async fn perform(&self, collective: &Collective) -> Result<()> {
        let call = Call::new(&self.comm, &self.series, self.context, Style::Nonblocking, collective);
        Box::pin(perform(&call, collective)).await;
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
