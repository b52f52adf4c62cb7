//! Every option, once. The help, the manual page and the completions are made from this.

#![allow(rustdoc::broken_intra_doc_links, reason = "brackets in help texts are not links")]

use std::{ffi::OsString, ops::RangeInclusive, path::PathBuf, time::Duration};

use clap::{Args, Parser};
use obelia_proxy::binding::{Bind, Memory, Numbers};

use super::{
    mapping::{MapBy, RankBy},
    values::{self, GpuShare, UniverseSize},
};
use crate::plan::{Launcher, PmiProtocol, Stdin};

/// The value name of options that take `NAME VALUE` or `NAME=VALUE`.
pub const PAIR: &str = "NAME VALUE";

/// The options of one `:` section.
#[derive(Debug, Parser)]
#[command(no_binary_name = true, args_override_self = true, disable_help_flag = true)]
#[command(next_help_heading = "For each section")]
pub struct Local {
    /// Start N ranks [default: one for each slot]
    #[arg(short = 'n', long = "np", short_alias = 'c', value_name = "N", value_parser = values::ranks)]
    pub ranks: Option<u32>,
    /// Use these hosts, as in a:2,b,n[01-16]:8, for this section and those that name none
    #[arg(short = 'H', long, visible_alias = "host", value_name = "LIST")]
    #[arg(aliases = ["hostlist", "machine", "machines", "machinelist"])]
    pub hosts: Vec<String>,
    /// Use the hosts in FILE likewise
    #[arg(short = 'f', long, visible_alias = "machinefile", value_name = "FILE")]
    pub hostfile: Option<PathBuf>,
    /// Start in DIR [default: the current directory]
    #[arg(long, alias = "wd", value_name = "DIR")]
    pub wdir: Option<PathBuf>,
    /// Look for the program in DIRS, separated by colons, before PATH
    #[arg(long, value_name = "DIRS")]
    pub path: Vec<OsString>,
    /// Set a variable; NAME=VALUE also works
    #[arg(long, value_name = PAIR)]
    pub env: Vec<OsString>,
    /// Inherit only these variables
    #[arg(long, value_name = "NAMES", overrides_with_all = ["envnone", "envall"])]
    pub envlist: Option<String>,
    /// Inherit no variables
    #[arg(long, overrides_with = "envall")]
    pub envnone: bool,
    /// Inherit all variables
    #[arg(long)]
    pub envall: bool,
}

/// The options of the whole job.
#[derive(Debug, Default, Parser)]
#[command(no_binary_name = true, args_override_self = true, disable_help_flag = true)]
pub struct Global {
    /// Where ranks go.
    #[command(flatten, next_help_heading = "Placement")]
    pub placement: Placement,
    /// What they are bound to.
    #[command(flatten, next_help_heading = "Binding")]
    pub binding: Binding,
    /// What they inherit.
    #[command(flatten, next_help_heading = "Environment")]
    pub environment: Environment,
    /// Their standard streams.
    #[command(flatten, next_help_heading = "Input and output")]
    pub streams: Streams,
    /// How the job ends.
    #[command(flatten, next_help_heading = "Ending")]
    pub ending: Ending,
    /// How other hosts are reached.
    #[command(flatten, next_help_heading = "Other hosts")]
    pub start: Start,
    /// What PMI tells the ranks.
    #[command(flatten, next_help_heading = "PMI")]
    pub pmi: Pmi,
    /// What `mpiexec` itself does.
    #[command(flatten, next_help_heading = "General")]
    pub general: General,
    /// What only other launchers need.
    #[command(flatten, next_help_heading = "Accepted without effect")]
    pub accepted: Accepted,
}

/// Where ranks go.
#[derive(Debug, Default, Args)]
pub struct Placement {
    /// Give every host N slots
    #[arg(short = 'N', long, visible_alias = "npernode", alias = "perhost", value_name = "N")]
    #[arg(value_parser = values::slots)]
    pub ppn: Option<u32>,
    /// Give every host one slot
    #[arg(long)]
    pub pernode: bool,
    /// Use the hosts in FILE if no others are named
    #[arg(long, value_name = "FILE")]
    pub default_hostfile: Option<PathBuf>,
    /// Take hosts only from this system: user, slurm, ll, lsf, sge, pbs or cobalt
    #[arg(long, value_name = "SYSTEM")]
    pub rmk: Option<String>,
    /// Take each rank's host and cores from FILE, with lines such as: rank 0=a slot=1:0-2
    #[arg(long, alias = "rf", value_name = "FILE")]
    pub rankfile: Option<PathBuf>,
    /// Take each rank's host number from MAP, as in (vector,(0,2,4))
    #[arg(long, value_name = "MAP", conflicts_with = "rankfile")]
    pub rankmap: Option<String>,
    /// Sort the hosts by their slots
    #[arg(long, value_name = "ORDER", value_parser = ["ascending", "descending"], ignore_case = true)]
    pub order_nodes: Option<String>,
    /// Put no rank on this host
    #[arg(long, visible_alias = "nolocal")]
    pub skip_launch_node: bool,
    /// Refuse more ranks than slots
    #[arg(long, overrides_with = "oversubscribe")]
    pub nooversubscribe: bool,
    /// Start over at the first host when the slots run out [default]
    #[arg(long)]
    pub oversubscribe: bool,
}

/// What ranks are bound to.
#[derive(Debug, Default, Args)]
pub struct Binding {
    /// Bind each rank to OBJECT[:N], where OBJECT is hwthread, core, l1cache to l5cache, numa, socket,
    /// machine, or what is near gpu, ib, eth, hfi, hsn or pci:ADDRESS; or none, rr or user:0+2,4-6
    /// [default: auto, an equal share of the CPUs]
    #[arg(long, alias = "binding", value_name = "WHAT")]
    pub bind_to: Option<Bind>,
    /// Deal ranks to OBJECT[:N] in turn, to hosts in turn (node) or N to each (ppr:N:OBJECT); add :PE=N for
    /// N cores a rank
    #[arg(long, alias = "mapping", value_name = "HOW")]
    pub map_by: Option<MapBy>,
    /// Number the ranks so dealt by slot, node, fill or span
    #[arg(long, value_name = "ORDER")]
    pub rank_by: Option<RankBy>,
    /// Use only these cores, by logical number
    #[arg(long, alias = "cpu-list", value_name = "LIST")]
    pub cpu_set: Option<Numbers>,
    /// Count hardware threads in place of cores
    #[arg(long)]
    pub use_hwthread_cpus: bool,
    /// Take memory by POLICY: none, firsttouch, bind[:NODES] or interleave[:NODES]
    #[arg(long, value_name = "POLICY")]
    pub membind: Option<Memory>,
    /// Show each rank N GPUs of its own, or with auto an equal share
    #[arg(short = 'g', long, value_name = "N", overrides_with = "gpu_subdevs_per_proc")]
    pub gpus_per_proc: Option<GpuShare>,
    /// The same for tiles of Intel GPUs
    #[arg(long, value_name = "N")]
    pub gpu_subdevs_per_proc: Option<GpuShare>,
    /// Draw each rank's place on its host
    #[arg(long, aliases = ["display-map", "print-rank-map"])]
    pub report_bindings: bool,
}

/// What ranks inherit.
#[derive(Debug, Default, Args)]
pub struct Environment {
    /// Set a variable for all sections; NAME=VALUE also works
    #[arg(long, value_name = PAIR)]
    pub genv: Vec<OsString>,
    /// Pass on or set a variable; a NAME that ends in * is a prefix
    #[arg(short = 'x', long, value_name = "NAME[=VALUE]")]
    pub export: Vec<OsString>,
    /// Inherit only these variables
    #[arg(long, value_name = "NAMES", overrides_with_all = ["genvnone", "genvall"])]
    pub genvlist: Option<String>,
    /// Inherit no variables
    #[arg(long, overrides_with = "genvall")]
    pub genvnone: bool,
    /// Inherit all variables [default]
    #[arg(long)]
    pub genvall: bool,
    /// Set OMPI_MCA_NAME, for programs built with Open MPI
    #[arg(long, aliases = ["gmca", "omca"], value_name = PAIR)]
    pub mca: Vec<OsString>,
    /// Set PMIX_MCA_NAME
    #[arg(long, value_name = PAIR)]
    pub pmixmca: Vec<OsString>,
    /// Start sections in DIR unless they name their own
    #[arg(long, value_name = "DIR")]
    pub gwdir: Option<PathBuf>,
    /// Leave working directories relative, to where each host's login starts
    #[arg(long)]
    pub hybrid_hosts: bool,
}

/// The ranks' standard streams.
#[derive(Debug, Default, Args)]
pub struct Streams {
    /// Send standard input to a rank, to all or to none [default: 0]
    #[arg(short = 's', long, value_name = "RANK", value_parser = values::stdin)]
    pub stdin: Option<Stdin>,
    /// Start each line with its rank
    #[arg(short = 'l', long, visible_alias = "tag-output")]
    pub prepend_rank: bool,
    /// Start each line with the seconds since the start
    #[arg(long, visible_alias = "timestamp-output")]
    pub prepend_timestamp: bool,
    /// Start each line with PATTERN: %r is the rank, %h the host, %p its number, %g the job's, %t the seconds
    #[arg(long, value_name = "PATTERN")]
    pub prepend_pattern: Option<String>,
    /// Write standard output to the files that PATTERN names
    #[arg(long, alias = "outfile", value_name = "PATTERN")]
    pub outfile_pattern: Option<String>,
    /// Write standard error to the files that PATTERN names
    #[arg(long, alias = "errfile", value_name = "PATTERN")]
    pub errfile_pattern: Option<String>,
    /// Write each rank's output to NAME.RANK.out and NAME.RANK.err
    #[arg(long, value_name = "NAME")]
    pub output_filename: Option<String>,
    /// Send standard error where standard output goes
    #[arg(long)]
    pub merge_stderr_to_stdout: bool,
    /// Show the output of this rank only
    #[arg(long, value_name = "RANK")]
    pub output_from: Option<u32>,
}

/// What is done about a deadlock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum OnDeadlock {
    /// Say so, and leave the job to a debugger
    Report,
    /// Say so, and end the job with status 125
    Abort,
}

/// How the job ends.
#[derive(Debug, Default, Args)]
pub struct Ending {
    /// End the job after SECONDS, with status 124; 0 or less sets no limit
    #[arg(long, value_name = "SECONDS", value_parser = values::seconds)]
    pub timeout: Option<Duration>,
    /// Print the ranks' stacks then
    #[arg(long)]
    pub get_stack_traces: bool,
    /// Print the state of each rank then [default]
    #[arg(long)]
    pub report_state_on_timeout: bool,
    /// When ranks are deadlocked, report it and leave the job running [default], or also abort it
    #[arg(long, value_name = "ACTION")]
    pub on_deadlock: Option<OnDeadlock>,
    /// When a rank dies, send the others SIGUSR1 and let them run on
    #[arg(long, overrides_with = "enable_auto_cleanup")]
    pub disable_auto_cleanup: bool,
    /// When a rank dies, end the others [default]
    #[arg(long)]
    pub enable_auto_cleanup: bool,
    /// List every rank's status by host
    #[arg(long)]
    pub print_all_exitcodes: bool,
    /// Write the verdict to FILE as JSON, with every rank's status, time and peak memory
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
}

/// How other hosts are reached.
#[derive(Debug, Default, Args)]
pub struct Start {
    /// Start proxies by ssh, rsh, fork, slurm, ll, lsf, sge, pbs or manual [default: the batch system's
    /// means, else ssh]
    #[arg(long, alias = "bootstrap", value_name = "MEANS", value_parser = values::launcher)]
    pub launcher: Option<Launcher>,
    /// Use PROGRAM in place of ssh, srun and so on
    #[arg(long, alias = "bootstrap-exec", value_name = "PROGRAM")]
    pub launcher_exec: Option<OsString>,
    /// Give it these arguments too, separated by spaces
    #[arg(long, alias = "bootstrap-exec-args", value_name = "WORDS")]
    pub launcher_extra_args: Option<String>,
    /// Use it for this host too
    #[arg(long)]
    pub no_autofork: bool,
    /// Have ssh forward X11
    #[arg(long, overrides_with = "disable_x")]
    pub enable_x: bool,
    /// Have ssh forward no X11 [default]
    #[arg(long)]
    pub disable_x: bool,
    /// Obelia is installed in DIR on other hosts [default: where it is here]
    #[arg(long, value_name = "DIR")]
    pub prefix: Option<OsString>,
    /// Run proxies under a command, such as strace
    #[arg(long, value_name = "WORDS")]
    pub proxy_wrapper: Option<String>,
    /// Use this network interface
    #[arg(long, value_name = "NAME")]
    pub iface: Option<String>,
    /// Other hosts know this one by NAME
    #[arg(long, value_name = "NAME", value_parser = values::host_name)]
    pub localhost: Option<String>,
    /// Listen only on these ports
    #[arg(long, value_name = "LOW:HIGH", value_parser = values::ports)]
    pub port_range: Option<RangeInclusive<u16>>,
    /// A proxy that connects back tries N times [default: 10]
    #[arg(long, value_name = "N")]
    pub connect_attempts: Option<u32>,
}

/// What PMI tells the ranks.
#[derive(Debug, Default, Args)]
pub struct Pmi {
    /// Serve pmi (PMI-1 and PMI-2) or pmix [default: auto, what the program needs]
    #[arg(long, value_name = "PROTOCOL", value_parser = values::protocol)]
    pub pmi: Option<PmiProtocol>,
    /// Serve PMI on a TCP port and not on an inherited descriptor
    #[arg(long)]
    pub pmi_port: bool,
    /// Set MPI_UNIVERSE_SIZE to N or to the slots (system), or leave it unset (infinite)
    #[arg(long, value_name = "N")]
    pub usize: Option<UniverseSize>,
    /// Publish and look up names at this server
    #[arg(long, value_name = "HOST:PORT")]
    pub nameserver: Option<String>,
    /// Ask the MPI library for these kinds of memory
    #[arg(long, value_name = "KINDS")]
    pub memory_alloc_kinds: Option<String>,
    /// Do not give ranks PMI_HOSTNAME
    #[arg(long, overrides_with = "enable_hostname_propagation")]
    pub disable_hostname_propagation: bool,
    /// Give ranks PMI_HOSTNAME [default]
    #[arg(long)]
    pub enable_hostname_propagation: bool,
    /// At the end, show the time in each MPI call, and count the PMI calls
    #[arg(long)]
    pub profile: bool,
}

/// What `mpiexec` itself does.
#[derive(Debug, Default, Args)]
pub struct General {
    /// Read options and sections from FILE, a section a line
    #[arg(long, visible_alias = "app", value_name = "FILE")]
    pub configfile: Option<PathBuf>,
    /// Print hosts, ranks, CPUs and commands, and start nothing
    #[arg(long, alias = "do-not-launch")]
    pub dry_run: bool,
    /// List your jobs that were started on this host
    #[arg(long, conflicts_with = "status")]
    pub jobs: bool,
    /// Show what the ranks of a job are doing; its number follows, unless you have only one
    #[arg(long)]
    pub status: bool,
    /// Give those answers as JSON
    #[arg(long)]
    pub json: bool,
    /// Repeat them every second
    #[arg(long)]
    pub watch: bool,
    /// Trace what mpiexec does
    #[arg(short = 'v', long, alias = "debug")]
    pub verbose: bool,
    /// Print no notes, only the verdict of a failed job
    #[arg(short = 'q', long)]
    pub quiet: bool,
    /// Show what is usable on this machine, its topology and all settings
    #[arg(long)]
    pub info: bool,
    /// Show the version
    #[arg(short = 'V', long)]
    pub version: bool,
    /// Show this help
    #[arg(short = 'h', long)]
    pub help: bool,
}

/// What only other launchers need.
#[derive(Debug, Default, Args)]
pub struct Accepted {
    /// Root is not refused
    #[arg(long)]
    pub allow_run_as_root: bool,
    /// The event loop is always epoll
    #[arg(long, value_name = "ENGINE")]
    pub demux: Option<String>,
    /// The topology always comes from hwloc
    #[arg(long, value_name = "LIBRARY")]
    pub topolib: Option<String>,
    /// PRRTE is not used
    #[arg(long, value_name = PAIR)]
    pub prtemca: Vec<OsString>,
    /// Lines are always kept whole
    #[arg(long)]
    pub ordered_output: bool,
}
