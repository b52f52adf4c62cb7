//! What can go wrong, as the proxy that saw it tells `mpiexec`.

use std::fmt;

use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

use super::{NodeId, WorldId};

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    /// It exited with this code.
    Exited(u8),
    /// This signal killed it.
    Killed(i32),
}

impl Status {
    /// The ending of a process that did its work.
    pub const SUCCESS: Self = Self::Exited(0);

    /// The number that a shell would give.
    pub fn code(self) -> u8 {
        match self {
            Self::Exited(code) => code,
            Self::Killed(signal) => 128 | signal as u8,
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Exited(code) => write!(out, "exited with status {code}"),
            Self::Killed(number) => match Signal::try_from(number) {
                Ok(signal) => write!(out, "was killed by signal {number} ({signal})"),
                Err(_) => write!(out, "was killed by signal {number}"),
            },
        }
    }
}

/// How far a rank has come with PMI, and so with MPI.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    /// It has not called `MPI_Init`, and may be no MPI program at all.
    Outside,
    /// It is between `MPI_Init` and `MPI_Finalize`.
    Initialized,
    /// It is done with MPI.
    Finalized,
}

/// Something that keeps a job from succeeding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Failure {
    /// A rank is at fault.
    Rank {
        /// Its world.
        world: WorldId,
        /// Its number there.
        rank: u32,
        /// What it did.
        fault: RankFault,
        /// The end of what it printed.
        last_lines: Vec<String>,
    },
    /// A node is at fault.
    Node(NodeId, NodeFault),
    /// Whoever read the job's output has gone, as `head` does.
    ReaderGone,
    /// Output could not be written, for this reason.
    Output(String),
}

/// What a rank did wrong.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RankFault {
    /// It could not be started.
    Unstartable {
        /// What a shell would return: 126 or 127, or 1 if the program is not to blame.
        code: u8,
        /// The cause.
        why: String,
    },
    /// It ended badly, or too early.
    Ended(Status, Stage),
    /// It called `MPI_Abort`.
    Aborted {
        /// The status that it asks for.
        code: i32,
        /// Its reason, perhaps empty.
        message: String,
    },
    /// It has exited, and another rank cannot go on without it.
    Missed {
        /// That other rank.
        waiting: u32,
        /// Whether it left without ever calling `MPI_Init`.
        before_init: bool,
    },
    /// It was spawned, and has exited without joining the parent that waits for it.
    NeverJoined,
    /// It broke the rules of PMI in this way.
    Protocol(String),
}

impl RankFault {
    /// How soon the fault should end the job.
    pub fn urgency(&self) -> Urgency {
        match self {
            Self::Ended(_, Stage::Finalized) => Urgency::Never,
            Self::Ended(Status::Exited(_), Stage::Outside) => Urgency::Soon,
            _ => Urgency::Now,
        }
    }
}

/// How soon a fault should end the job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// Nobody can be waiting for the rank, and the others may still be saving their results.
    Never,
    /// The others are likely to exit for the same reason, and should get to say so.
    Soon,
    /// The others may be waiting for the rank.
    Now,
}

/// What went wrong with a node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum NodeFault {
    /// Its proxy never came up, for this reason.
    Unreachable(String),
    /// Its proxy died or fell silent in this way.
    Lost(String),
    /// Somebody, such as a batch system, sent its proxy this signal.
    Signalled(i32),
}
