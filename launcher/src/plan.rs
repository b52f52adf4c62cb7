//! A job with nothing left to decide: options, hosts and placement yield it, and the launcher runs it.

mod spawn;

use std::{path::PathBuf, time::Duration};

use obelia_pmi::NodeMap;
use obelia_proxy::binding;
pub use obelia_proxy::description::{
    Environment, Host, Launcher, Output, Pmi, PmiProtocol, Section, Start, Stdin,
};
pub use spawn::SpawnCommand;

/// One world of ranks, from the command line or from `MPI_Comm_spawn`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    /// The programs. A section's index is its `appnum`.
    pub sections: Vec<Section>,
    /// Distinct hosts, indexed by node number. The first `placement.count()` have ranks; the others are
    /// there for spawned jobs.
    pub hosts: Vec<Host>,
    /// The node of each rank.
    pub placement: NodeMap,
    /// How ranks are bound on hosts that have no request of their own.
    pub binding: binding::Request,
    /// How proxies are started.
    pub start: Start,
    /// Where output goes.
    pub output: Output,
    /// Who gets standard input.
    pub stdin: Stdin,
    /// When the job is ended, and what is said then.
    pub ending: Ending,
    /// What PMI tells the ranks.
    pub pmi: Pmi,
    /// Whether to trace what the launcher does, on stderr.
    pub verbose: bool,
}

impl Plan {
    /// The binding request of a node.
    pub fn binding_of(&self, node: u32) -> &binding::Request {
        self.hosts[node as usize].binding.as_ref().unwrap_or(&self.binding)
    }

    /// The hosts that have ranks, by node number.
    pub fn used_hosts(&self) -> &[Host] {
        &self.hosts[..self.placement.count() as usize]
    }
}

/// When a job is ended, and what is said then.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ending {
    /// The time limit.
    pub time_limit: Option<Duration>,
    /// Whether the ranks' stacks are printed when it passes.
    pub stack_traces: bool,
    /// Whether a deadlock ends the job, besides being reported.
    pub abort_on_deadlock: bool,
    /// Whether the other ranks run on after one has died, and get SIGUSR1.
    pub keep_survivors: bool,
    /// Whether every rank's status is listed by host.
    pub print_exit_codes: bool,
    /// The file that takes the verdict as JSON.
    pub report: Option<PathBuf>,
}
