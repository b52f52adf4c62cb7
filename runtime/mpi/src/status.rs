//! What a finished operation reports.

use obelia_protocol::{self as protocol, Outcome};

use crate::{Class, Error, Result};

/// The other end of a message, as the program names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Partner {
    /// A rank of the communicator, or of its remote group. It is checked where it is used.
    Rank(i32),
    /// `MPI_ANY_SOURCE`.
    Any,
    /// `MPI_PROC_NULL`.
    Nobody,
}

/// Describes a message, or a read or write of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    /// The sender.
    pub source: Partner,
    /// The tag; `None` is `MPI_ANY_TAG`.
    pub tag: Option<i32>,
    /// How many packed bytes were moved.
    pub bytes: usize,
    /// Whether the operation was cancelled instead of carried out.
    pub cancelled: bool,
}

impl Status {
    /// The standard's empty status.
    pub const EMPTY: Self = Self::of_bytes(0);
    /// The status of a receive from `MPI_PROC_NULL`.
    pub const FROM_NOBODY: Self = Self { source: Partner::Nobody, ..Self::EMPTY };

    /// A status that holds only a length.
    pub const fn of_bytes(bytes: usize) -> Self {
        Self { source: Partner::Any, tag: None, bytes, cancelled: false }
    }
}

impl From<protocol::Status> for Status {
    #[inline]
    fn from(status: protocol::Status) -> Self {
        Self {
            source: if status.source < 0 { Partner::Any } else { Partner::Rank(status.source) },
            tag: (status.tag >= 0).then_some(status.tag),
            bytes: status.bytes,
            cancelled: matches!(status.outcome, Outcome::Cancelled),
        }
    }
}

/// How an operation ended. A failed one has a status too: a truncated message still has a sender.
#[derive(Clone, Debug)]
#[must_use]
pub struct Completion {
    /// What was moved.
    pub status: Status,
    /// Whether all went well.
    pub result: Result<()>,
}

impl Completion {
    /// The status, for callers that have no use for it after a failure.
    #[inline]
    pub fn into_result(self) -> Result<Status> {
        self.result.map(|()| self.status)
    }
}

impl From<Status> for Completion {
    #[inline]
    fn from(status: Status) -> Self {
        Self { status, result: Ok(()) }
    }
}

impl From<Result<Status>> for Completion {
    fn from(result: Result<Status>) -> Self {
        result.map_or_else(|error| Self { status: Status::EMPTY, result: Err(error) }, Self::from)
    }
}

impl From<protocol::Status> for Completion {
    #[inline]
    fn from(status: protocol::Status) -> Self {
        let result: Result<()> = match status.outcome {
            Outcome::Done | Outcome::Cancelled => Ok(()),
            Outcome::Truncated => Err(truncated(status.source, status.tag, status.bytes)),
            Outcome::Failed(failure) => Err(failure.into()),
        };
        Self { status: status.into(), result }
    }
}

#[cold]
fn truncated(source: i32, tag: i32, bytes: usize) -> Error {
    let message: String = format!(
        "the message from rank {source} with tag {tag} is longer than the receive buffer of {bytes} bytes"
    );
    Error::new(Class::Truncate, message)
}
