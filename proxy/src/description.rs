//! The parts of a job's plan that travel to its proxies.

use std::{
    ffi::OsString,
    ops::{Range, RangeInclusive},
};

use serde::{Deserialize, Serialize};

use crate::binding;

/// Consecutive ranks that run one program.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Section {
    /// Its ranks.
    pub ranks: Range<u32>,
    /// The program as it was written, then its arguments. Each node looks for a bare name in `path`, then
    /// in the rank's `PATH`, then in the working directory.
    pub command: Vec<OsString>,
    /// Directories to search before `PATH`.
    pub path: Vec<OsString>,
    /// The working directory; absolute unless `-hybrid-hosts` was given.
    pub directory: OsString,
    /// Its environment.
    pub environment: Environment,
}

/// Changes that turn a proxy's own environment into a rank's. What each node has for itself, such as
/// its scheduler's variables, is in neither list.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Environment {
    /// Variables of `mpiexec` that the user held back.
    pub unset: Vec<OsString>,
    /// Inherited variables and those of the options, each name once.
    pub set: Vec<(OsString, OsString)>,
}

/// A machine. Its name and user hold no shell syntax and do not start with a dash.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Start {
    /// The means.
    pub launcher: Launcher,
    /// A program to use in place of the launcher's usual one.
    pub program: Option<OsString>,
    /// More arguments for that program.
    pub arguments: Vec<String>,
    /// Whether the proxy of a local host is forked whatever the launcher is.
    pub fork_local: bool,
    /// Whether ssh forwards X11.
    pub forward_x11: bool,
    /// Where Obelia is installed on other hosts, if not where it is here.
    pub prefix: Option<OsString>,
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
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stdin {
    /// One rank.
    Rank(u32),
    /// Every rank gets a copy.
    All,
    /// It stays unread.
    Nobody,
}

/// What PMI tells the ranks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pmi {
    /// The protocols that are served.
    pub protocol: PmiProtocol,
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

/// The protocols that ranks are offered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum PmiProtocol {
    /// Whichever the program needs.
    #[default]
    Auto,
    /// PMI-1 and PMI-2.
    Pmi,
    /// PMIx.
    Pmix,
}
