//! How an operation ended.

use std::{
    fmt,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use crate::Envelope;

/// What a finished operation reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    /// The sender's rank in the communicator.
    pub source: i32,
    /// The message's tag.
    pub tag: i32,
    /// The bytes that were stored, or that a probed message has.
    pub bytes: usize,
    /// Whether it went well.
    pub outcome: Outcome,
}

impl Status {
    /// That of an operation that has nothing to report.
    pub const DONE: Self = Self { source: crate::ANY, tag: crate::ANY, bytes: 0, outcome: Outcome::Done };

    /// That of a message of `total` bytes in a buffer of `room`.
    #[inline(always)]
    pub(crate) fn received(envelope: Envelope, total: usize, room: usize) -> Self {
        let outcome = if total > room { Outcome::Truncated } else { Outcome::Done };
        Self { source: envelope.source, tag: envelope.tag, bytes: total.min(room), outcome }
    }

    /// That of an operation that stored nothing.
    pub(crate) fn ended(envelope: Envelope, outcome: Outcome) -> Self {
        Self { source: envelope.source, tag: envelope.tag, bytes: 0, outcome }
    }
}

/// Whether an operation went well.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It did.
    Done,
    /// It was withdrawn before it had any effect.
    Cancelled,
    /// The message was longer than the buffer, which holds its start.
    Truncated,
    /// The peer cannot be reached.
    Failed(Failure),
}

/// Why a peer cannot be reached. It is one word, so its text is never freed; a peer fails only once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Failure(&'static String);

static ANY_FAILURE: AtomicBool = AtomicBool::new(false);

impl Failure {
    /// `cause` should name the peer.
    pub fn new(cause: impl fmt::Display) -> Self {
        ANY_FAILURE.store(true, Relaxed);
        Self(Box::leak(Box::new(cause.to_string())))
    }

    pub(crate) fn has_occurred() -> bool {
        ANY_FAILURE.load(Relaxed)
    }
}
