//! What libpmix wants of its host.

use obelia_pmi::Program;
use serde::{Deserialize, Serialize};

use super::Completion;
use crate::abi::{Proc, RANK_WILDCARD};

/// A rank of some job, or all of its ranks.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Process {
    /// The job's name.
    pub job: String,
    /// The rank, or [`Process::EVERY_RANK`].
    pub rank: u32,
}

impl Process {
    /// Stands for the whole job.
    pub const EVERY_RANK: u32 = RANK_WILDCARD;
}

impl From<&Proc> for Process {
    fn from(proc: &Proc) -> Self {
        Self { job: proc.job(), rank: proc.rank }
    }
}

impl From<&Process> for Proc {
    fn from(process: &Process) -> Self {
        Self::new(&process.job, process.rank)
    }
}

/// An operation that ends when all its members have called it. This names it on every node.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Collective {
    /// `fence`, `connect`, `disconnect`, or an operation on a group with that group's name.
    pub name: String,
    /// Its members, ascending.
    pub members: Vec<Process>,
}

/// The value of a published name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Published {
    /// Such as a port's name.
    Text(String),
    /// Anything else.
    Bytes(Vec<u8>),
}

/// A request of libpmix, or news from it.
#[derive(Debug)]
pub enum Call {
    /// A rank has initialized.
    Connected(Process),
    /// A rank is finalizing, and waits for `done`, so that this is known before it exits.
    Finalized {
        /// Which.
        process: Process,
        /// Takes [`Outcome::Done`](super::Outcome::Done).
        done: Completion,
    },
    /// A rank wants its job ended, and waits for that.
    Abort {
        /// Which.
        process: Process,
        /// The exit status it wants.
        code: i32,
        /// Its reason.
        message: String,
    },
    /// This node's members have entered a collective.
    Gather {
        /// Which.
        collective: Collective,
        /// This node's part.
        data: Vec<u8>,
        /// Takes [`Outcome::Gathered`](super::Outcome::Gathered).
        done: Completion,
    },
    /// A rank needs what a rank of another node has committed.
    Import {
        /// That other rank.
        owner: Process,
        /// Takes [`Outcome::Data`](super::Outcome::Data).
        done: Completion,
    },
    /// The result of [`Server::export`](super::Server::export).
    Exported {
        /// The token of that request.
        token: u64,
        /// The data, unless it failed.
        data: Option<Vec<u8>>,
    },
    /// Publish a name.
    Publish {
        /// The name.
        service: String,
        /// Its value.
        value: Published,
        /// Whether the first lookup takes it away.
        is_read_once: bool,
        /// Takes [`Outcome::Done`](super::Outcome::Done).
        done: Completion,
    },
    /// Look up a name.
    Lookup {
        /// The name.
        service: String,
        /// Whether to wait until it is published.
        waits: bool,
        /// Takes [`Outcome::Found`](super::Outcome::Found).
        done: Completion,
    },
    /// Withdraw a name.
    Unpublish {
        /// The name.
        service: String,
        /// Takes [`Outcome::Done`](super::Outcome::Done).
        done: Completion,
    },
    /// Start another job.
    Spawn {
        /// Who asks.
        parent: Process,
        /// The job's sections.
        programs: Vec<Program>,
        /// Takes [`Outcome::Spawned`](super::Outcome::Spawned).
        done: Completion,
    },
}
