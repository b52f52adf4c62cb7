//! A job with nothing left to decide: options, hosts and placement yield it, and the launcher runs it.

use std::{ffi::OsString, ops::Range, ops::RangeInclusive, path::PathBuf, time::Duration};

use obelia_proxy::{binding, placement::Placement};

/// One world of ranks, from the command line or from `MPI_Comm_spawn`.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The programs. A section's index is its `appnum`.
    pub sections: Vec<Section>,
    /// Distinct hosts, indexed by node number. The first `placement.nodes()` have ranks; the others are
    /// there for spawned jobs.
    pub hosts: Vec<Host>,
    /// The node of each rank.
    pub placement: Placement,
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
        &self.hosts[..self.placement.nodes() as usize]
    }
}

/// Consecutive ranks that run one program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Section {
    /// Its ranks.
    pub ranks: Range<u32>,
    /// The program as it was written, then its arguments. Each node looks for a bare name in `path`, then
    /// in the rank's `PATH`, then in the working directory.
    pub command: Vec<OsString>,
    /// Directories to search before `PATH`.
    pub path: Vec<PathBuf>,
    /// The working directory; absolute unless `-hybrid-hosts` was given.
    pub directory: PathBuf,
    /// Its environment.
    pub environment: Environment,
}

/// Changes that turn a proxy's own environment into a rank's. What each node has for itself, such as
/// its scheduler's variables, is in neither list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Environment {
    /// Variables of `mpiexec` that the user held back.
    pub unset: Vec<OsString>,
    /// Inherited variables and those of the options, each name once.
    pub set: Vec<(OsString, OsString)>,
}

/// A machine. Its name and user hold no shell syntax and do not start with a dash.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host {
    /// A name or an address; an IPv6 address has no brackets.
    pub name: String,
    /// The ranks that it is meant to hold.
    pub slots: u32,
    /// Whom to log in as.
    pub user: Option<String>,
    /// The port of its ssh server.
    pub port: Option<u16>,
    /// Whether this is the machine that `mpiexec` runs on.
    pub is_local: bool,
    /// Its own binding request, from a host file or a rank file.
    pub binding: Option<binding::Request>,
}

/// The means by which a proxy is started on another host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Launcher {
    /// `ssh`.
    Ssh,
    /// `rsh`.
    Rsh,
    /// Every host is a process on this machine.
    Fork,
    /// One `srun` for all hosts.
    Slurm,
    /// One `poe` for all hosts.
    LoadLeveler,
    /// `blaunch`.
    Lsf,
    /// `qrsh -inherit`.
    GridEngine,
    /// `pbs_tmrsh` or `pbsdsh`.
    Pbs,
    /// The commands are printed, for something else to run.
    Manual,
}

/// How proxies are started and reached.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Start {
    /// The means.
    pub launcher: Launcher,
    /// A program to use in place of the launcher's usual one.
    pub program: Option<PathBuf>,
    /// More arguments for that program.
    pub arguments: Vec<String>,
    /// Whether the proxy of a local host is forked whatever the launcher is.
    pub fork_local: bool,
    /// Whether ssh forwards X11.
    pub forward_x11: bool,
    /// Where Obelia is installed on other hosts, if not where it is here.
    pub prefix: Option<PathBuf>,
    /// A command, such as `valgrind`, that proxies run under.
    pub proxy_wrapper: Vec<String>,
    /// The interface by which proxies that connect back reach `mpiexec`.
    pub interface: Option<String>,
    /// The name by which they reach it.
    pub local_name: Option<String>,
    /// The ports that may be listened on.
    pub ports: Option<RangeInclusive<u16>>,
    /// How often a proxy tries to connect back.
    pub connect_attempts: u32,
}

/// Where the output of ranks goes. In patterns `%r` is the rank, `%g` the job's number, `%p` the node's
/// number, `%h` the host, `%t` the seconds since the start and `%%` a percent sign.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Output {
    /// A pattern to put before each line.
    pub label: Option<String>,
    /// A pattern for the files that take stdout.
    pub stdout_file: Option<String>,
    /// A pattern for the files that take stderr.
    pub stderr_file: Option<String>,
    /// Whether stderr goes where stdout goes.
    pub merge_stderr: bool,
    /// The only rank whose output is shown.
    pub only_rank: Option<u32>,
    /// Whether progress and other notes of `mpiexec` are left out. A verdict is always given.
    pub quiet: bool,
}

/// Who gets the standard input of `mpiexec`. Other ranks read end of file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stdin {
    /// One rank.
    Rank(u32),
    /// Every rank gets a copy.
    All,
    /// It stays unread.
    Nobody,
}

/// When a job is ended, and what is said then.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ending {
    /// The time limit.
    pub time_limit: Option<Duration>,
    /// Whether the ranks' stacks are printed when it passes.
    pub stack_traces: bool,
    /// Whether the state of each rank is printed when it passes.
    pub report_state: bool,
    /// Whether the other ranks run on after one has died, and get SIGUSR1.
    pub keep_survivors: bool,
    /// Whether every rank's status is listed by host.
    pub print_exit_codes: bool,
    /// The file that takes the verdict as JSON.
    pub report: Option<PathBuf>,
}

/// What PMI tells the ranks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pmi {
    /// `MPI_UNIVERSE_SIZE`, if it is set.
    pub universe_size: Option<u32>,
    /// Whether ranks are denied `PMI_HOSTNAME`.
    pub hide_hostname: bool,
    /// Whether ranks reach PMI by a TCP port and not by an inherited descriptor.
    pub over_tcp: bool,
    /// `host:port` of a server for published names.
    pub name_server: Option<String>,
    /// The value of `PMI_mpi_memory_alloc_kinds`.
    pub memory_alloc_kinds: Option<String>,
    /// Whether PMI calls are counted and printed at the end.
    pub profile: bool,
}
