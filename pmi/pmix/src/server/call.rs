//! What libpmix wants of its host.

use obelia_pmi::{Meeting, Process, Program, Query};

use super::Completion;
use crate::abi::Proc;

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
        meeting: Meeting,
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
    /// A rank publishes, looks up or withdraws a name.
    Name {
        /// Which of these.
        query: Query,
        /// Takes [`Outcome::Found`](super::Outcome::Found) or [`Outcome::Done`](super::Outcome::Done).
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
