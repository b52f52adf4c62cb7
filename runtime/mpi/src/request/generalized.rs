//! A request whose work the program does itself.

use std::sync::atomic::{AtomicU8, Ordering};

use obelia_protocol::{Context, Runtime};

use super::{Operation, Stage};
use crate::{Completion, Result, ensure};

const COMPLETE: u8 = 1;
const ABANDONED: u8 = 2;

/// The program's side of a generalized request.
pub trait Callbacks: Send + Sync {
    /// How the work ended.
    fn query(&self) -> Completion;
    /// Releases what the work held. Called once, and last.
    fn free(&self) -> Result<()>;
    /// Asks the work to end.
    fn cancel(&self, is_complete: bool) -> Result<()>;
}

/// A generalized request. It is freed by whichever comes last: its completion, or the program letting go.
pub struct Generalized {
    runtime: &'static Runtime,
    callbacks: Box<dyn Callbacks>,
    events: AtomicU8,
}

impl Generalized {
    /// A request that is pending until [`Generalized::complete`].
    pub fn new(runtime: &'static Runtime, callbacks: impl Callbacks + 'static) -> Self {
        Self { runtime, callbacks: Box::new(callbacks), events: AtomicU8::new(0) }
    }

    /// The work is done. Returns whether the request is to be [freed](Generalized::free) now.
    pub fn complete(&self) -> Result<bool> {
        let before: u8 = self.events.fetch_or(COMPLETE, Ordering::SeqCst);
        ensure!(before & COMPLETE == 0, Request, "the request was completed already");
        self.runtime.wake(self.runtime.me());
        Ok(before == ABANDONED)
    }

    /// Nobody will wait for it. Returns whether the request is to be [freed](Generalized::free) now.
    pub fn abandon(&self) -> bool {
        self.events.fetch_or(ABANDONED, Ordering::SeqCst) == COMPLETE
    }

    /// Calls the program's `free` function.
    pub fn free(&self) -> Result<()> {
        self.callbacks.free()
    }
}

impl Operation for Generalized {
    fn stage(&self) -> Stage {
        if self.events.load(Ordering::SeqCst) & COMPLETE == 0 { Stage::Pending } else { Stage::Complete }
    }

    fn completion(&self) -> Completion {
        self.callbacks.query()
    }

    fn retire(&self) -> Completion {
        let Completion { status, result } = self.completion();
        Completion { status, result: self.free().and(result) }
    }

    fn context(&self) -> Option<Context> {
        None
    }

    fn cancel(&self) -> Result<()> {
        self.callbacks.cancel(self.stage() == Stage::Complete)
    }
}
