//! Keeps apart the contexts that are derived from one another for different ends.

use obelia_protocol::Context;

/// Why a context is derived.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    /// The messages of collectives.
    Collectives,
    /// The private intracommunicator of an intercommunicator.
    LocalSide,
    /// A communicator that all members make together.
    Child,
    /// A communicator that only the members of a group make.
    Subgroup,
    /// Two groups' leaders setting up an intercommunicator.
    Leaders,
    /// A partitioned send, as its sender counts them.
    PartitionsOut,
    /// A partitioned send, as its receiver counts them.
    PartitionsIn,
    /// Callers at any port of a process.
    Door,
}

impl Purpose {
    /// The context that serves this end for `parent`.
    pub(crate) fn of(self, parent: Context) -> Context {
        parent.derive(self as u64)
    }
}
