//! One call of a collective: its place in the communicator's order, and how it is going.

use std::sync::{
    OnceLock,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use obelia_datatype::Buffer;
use obelia_protocol::Context;

use super::{Collective, shared::Venue, signature::Signature};
use crate::{Comm, Error, Result};

/// Collectives that all ranks call in the same order.
#[derive(Default)]
pub(super) struct Series {
    calls: AtomicU64,
    pub venue: Venue,
}

impl Series {
    /// The standard forbids two threads to call on one communicator at once, so this needs no locked instruction.
    #[inline]
    pub fn next_number(&self) -> u64 {
        let number: u64 = self.calls.load(Relaxed);
        self.calls.store(number + 1, Relaxed);
        number
    }
}

/// Whether the caller waits. Calls of different styles never match, so all ranks agree on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Style {
    Blocking,
    Nonblocking,
}

impl Style {
    /// The context of the call that has `number` among those of this style.
    #[inline]
    pub fn context(self, parent: Context, number: u64) -> Context {
        parent.derive(2 * number + self as u64)
    }
}

/// A collective under way.
///
/// An algorithm does not stop at an error: others wait for its messages, and its own are still using its
/// scratch memory. It notes the error here and runs to its end.
pub(super) struct Call<'a> {
    pub comm: &'a Comm,
    pub series: &'a Series,
    pub number: u64,
    pub style: Style,
    pub signature: Signature,
    series_context: Context,
    error: OnceLock<Error>,
}

impl<'a> Call<'a> {
    #[inline]
    pub fn new(
        comm: &'a Comm,
        series: &'a Series,
        context: Context,
        style: Style,
        what: &Collective,
    ) -> Self {
        let (number, signature) = (series.next_number(), Signature::of(what));
        Self { comm, series, number, style, signature, series_context: context, error: OnceLock::new() }
    }

    /// Each call has a context of its own, which leaves the tag free for the signature.
    #[inline]
    pub fn context(&self) -> Context {
        self.style.context(self.series_context, self.number)
    }

    /// Notes an error. The first is kept.
    #[cold]
    pub fn fail(&self, error: Error) {
        self.error.get_or_init(|| error);
    }

    #[inline]
    pub fn has_failed(&self) -> bool {
        self.error.get().is_some()
    }

    #[inline]
    pub fn outcome(&self) -> Result<()> {
        self.error.get().map_or(Ok(()), |error| Err(error.clone()))
    }

    /// Checks the size of what `rank`, which may be ours, has for us.
    #[inline]
    pub fn check_size(&self, rank: usize, theirs: usize, ours: usize) -> bool {
        if theirs != ours {
            self.fail(self.signature.size_conflict(rank, Some(theirs), ours));
        }
        theirs == ours
    }

    /// The message that a rank would send to itself.
    #[inline]
    pub fn copy(&self, to: &Buffer, from: &Buffer) {
        self.check_size(self.comm.rank() as usize, from.len(), to.len());
        to.copy_from(from);
    }
}
