//! Why a job failed: its exit status, and the words for the user.

use nix::sys::signal::Signal;
use obelia_proxy::control::{Awaited, Failure, NodeFault, RankFault, Stage, Status, WorldId};

use super::census::Census;

const FAILED: u8 = 1;
const TIMED_OUT: u8 = 124;
const DEADLOCKED: u8 = 125;
/// As ssh has it.
const HOST_FAILED: u8 = 255;

/// The first thing that went wrong.
#[derive(Clone, Debug)]
pub enum Cause {
    Failure(Failure),
    /// `mpiexec` got this signal.
    Interrupted(i32),
    /// With the state of the ranks at that time, as lines.
    TimeLimit(Vec<String>),
    /// With its report.
    Deadlock(String),
    /// The top proxy ended before the job.
    ProxyEnded(Status),
}

impl Cause {
    /// Never 0.
    pub fn status(&self) -> u8 {
        let status = match self {
            Self::Failure(Failure::Rank { fault, .. }) => match *fault {
                RankFault::Unstartable { code, .. } => code,
                RankFault::Ended(status, _) => status.code(),
                RankFault::Aborted { code, .. } => code as u8,
                RankFault::Missed { .. } | RankFault::NeverJoined | RankFault::Protocol(_) => FAILED,
            },
            Self::Interrupted(signal) | Self::Failure(Failure::Node(_, NodeFault::Signalled(signal))) => {
                Status::Killed(*signal).code()
            }
            Self::Failure(Failure::Node(..)) | Self::ProxyEnded(_) => HOST_FAILED,
            Self::Failure(Failure::ReaderGone) => Status::Killed(libc::SIGPIPE).code(),
            Self::Failure(Failure::Output(_)) => FAILED,
            Self::TimeLimit(_) => TIMED_OUT,
            Self::Deadlock(_) => DEADLOCKED,
        };
        status.max(FAILED)
    }

    /// One word for programs to go by.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Failure(Failure::Rank { fault, .. }) => match fault {
                RankFault::Unstartable { .. } => "start",
                RankFault::Ended(Status::Killed(_), _) => "signal",
                RankFault::Ended(Status::SUCCESS, _) | RankFault::Missed { .. } | RankFault::NeverJoined => {
                    "early-exit"
                }
                RankFault::Ended(..) => "exit",
                RankFault::Aborted { .. } => "abort",
                RankFault::Protocol(_) => "pmi",
            },
            Self::Interrupted(_) | Self::Failure(Failure::Node(_, NodeFault::Signalled(_))) => "interrupt",
            Self::Failure(Failure::Node(_, NodeFault::Unreachable(_))) => "unreachable-host",
            Self::Failure(Failure::Node(..)) | Self::ProxyEnded(_) => "lost-host",
            Self::Failure(Failure::ReaderGone | Failure::Output(_)) => "output",
            Self::TimeLimit(_) => "time-limit",
            Self::Deadlock(_) => "deadlock",
        }
    }

    /// The whole verdict. A reader that has had enough, as `head` does, is no news to the user.
    pub fn describe(&self, census: &Census) -> Option<String> {
        let (introduction, lines) = match self {
            Self::TimeLimit(ranks) => (". Its ranks were:", &ranks[..]),
            _ if self.last_lines().is_empty() => ("", &[][..]),
            _ => (". Its last lines:", self.last_lines()),
        };
        let quoted: String = lines.iter().flat_map(|line| ["\n    ", line]).collect();
        let is_news = !matches!(self, Self::Failure(Failure::ReaderGone));
        is_news.then(|| format!("mpiexec: {}{introduction}{quoted}", self.summary(census)))
    }

    pub fn last_lines(&self) -> &[String] {
        if let Self::Failure(Failure::Rank { last_lines, .. }) = self { last_lines } else { &[] }
    }

    /// What happened, and to whom.
    pub fn summary(&self, census: &Census) -> String {
        match self {
            Self::Failure(Failure::Rank { world, rank, fault, .. }) => {
                let host = census.host_name(census.world(*world).node_of(*rank));
                format!("{} on {host} {}", rank_name(*world, *rank), deed(fault))
            }
            Self::Failure(Failure::Node(node, fault)) => {
                let host = census.host_name(*node);
                match fault {
                    NodeFault::Unreachable(why) => format!("cannot start a proxy on {host}: {why}"),
                    NodeFault::Lost(why) => format!("lost the host {host}: {why}"),
                    NodeFault::Signalled(number) => {
                        format!("the job was ended by {}, sent to its proxy on {host}", signal_name(*number))
                    }
                }
            }
            Self::Failure(Failure::ReaderGone) => "the reader of the job's output has gone".to_owned(),
            Self::Failure(Failure::Output(why)) => why.clone(),
            Self::Interrupted(number) => format!("the job was ended by {}", signal_name(*number)),
            Self::Deadlock(report) => report.clone(),
            Self::TimeLimit(_) => {
                let limit = census.plan.ending.time_limit.unwrap_or_default();
                format!("the job was ended by its time limit of {} s", limit.as_secs_f64())
            }
            Self::ProxyEnded(status) => format!("the proxy on {} {status}", census.host_name(census.top())),
        }
    }
}

/// A line on a start that is slow.
pub fn progress(awaited: &Awaited, census: &Census) -> String {
    let hosts = census.plan.used_hosts().len().max(awaited.count);
    let names: Vec<&str> = awaited.examples.iter().map(|&node| census.host_name(node)).collect();
    let more = match awaited.count.saturating_sub(names.len()) {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    format!(
        "mpiexec: {} of {hosts} hosts are up; waiting for {}{more}",
        hosts - awaited.count,
        names.join(", ")
    )
}

/// What is said of a deadlock that does not end the job.
pub fn deadlock_notice(report: &str) -> String {
    format!(
        "mpiexec: {report}\n    The job is left running: `mpiexec --status {}` shows its processes.",
        std::process::id()
    )
}

pub fn rank_name(world: WorldId, rank: u32) -> String {
    if world == 0 { format!("rank {rank}") } else { format!("rank {rank} of spawned job {world}") }
}

fn deed(fault: &RankFault) -> String {
    match fault {
        RankFault::Unstartable { why, .. } => format!("could not be started: {why}"),
        RankFault::Ended(status @ Status::Exited(_), Stage::Initialized) => {
            format!("{status} without calling MPI_Finalize")
        }
        RankFault::Ended(status, _) => status.to_string(),
        // MPICH's message is always this word.
        RankFault::Aborted { code, message } if message.is_empty() || message == "abort" => {
            format!("called MPI_Abort with code {code}")
        }
        RankFault::Aborted { code, message } => format!("aborted with code {code}: {}", message.trim_end()),
        RankFault::Missed { waiting, before_init: true } => {
            format!("exited before MPI_Init, while rank {waiting} waits for it there")
        }
        RankFault::Missed { waiting, .. } => {
            format!("has exited, while rank {waiting} waits for it in a PMI barrier")
        }
        RankFault::NeverJoined => "exited before MPI_Init, while its parent waits for it".to_owned(),
        RankFault::Protocol(why) => format!("broke the PMI protocol: {why}"),
    }
}

fn signal_name(number: i32) -> String {
    Signal::try_from(number).map_or_else(|_| format!("signal {number}"), |signal| signal.to_string())
}
