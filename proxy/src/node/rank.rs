//! One rank's process, and how it is started.

use std::{
    ffi::CString,
    io::{self, PipeWriter},
    os::{fd::AsFd, unix::net::UnixStream},
    time::Instant,
};

use bytes::Bytes;
use mio::{Interest, Registry};
use nix::{
    errno::Errno,
    sys::{
        resource::{Resource, getrlimit},
        signal::{Signal, kill},
    },
    unistd::Pid,
};

use super::connection::Connection;
use super::outlet::Outlet;
use super::program::{Program, c_string};
use crate::binding::Binding;
use crate::control::{InputRoute, Origin, RankFault, Stream, Text, Up, World};
use crate::description::{Output, Stdin};
use crate::process::{Recipe, SpawnError, Spawner, set_nonblocking, stat::catches};
use crate::source::Source;

/// A rank that waits for its start.
pub struct Recruit {
    pub origin: Origin,
    /// Its index among the world's ranks on this node, and their number.
    pub local: (usize, usize),
    pub binding: Binding,
}

/// What ranks are started with.
pub struct Harness<'a> {
    pub spawner: &'a mut Spawner,
    pub registry: &'a Registry,
    /// The process group of `mpiexec`, if that has the terminal.
    pub terminal_group: Option<Pid>,
}

/// A rank that has been started.
pub struct Rank {
    pub origin: Origin,
    /// `None` once it has been reaped, and the number may be another's.
    pub pid: Option<Pid>,
    pub started: Instant,
    pub connection: Option<Connection>,
    /// Whether it is in the process group of `mpiexec`, and not in one of its own.
    pub shares_terminal: bool,
    stdout: Outlet,
    stderr: Outlet,
}

impl Rank {
    /// Starts `recruit`, whose descriptors the event loop will know by `index`. Also returns the way to its
    /// standard input, if that is relayed. `variables` are those by which it finds PMI.
    pub fn start(
        recruit: &Recruit,
        index: usize,
        world: &World,
        program: &mut Program,
        mut variables: Vec<CString>,
        harness: &mut Harness<'_>,
    ) -> Result<(Self, Option<PipeWriter>), RankFault> {
        let reads_input = [Stdin::All, Stdin::Rank(recruit.origin.rank)].contains(&world.stdin);
        let route = reads_input.then_some(world.input_route);
        let watch = |source: Source, ours: &dyn AsFd, interest: Interest| {
            set_nonblocking(ours)?;
            source.watch(index, ours, interest, harness.registry)
        };
        let open = || {
            let (pmi, stdout, stderr) = (UnixStream::pair()?, io::pipe()?, io::pipe()?);
            let stdin = (route == Some(InputRoute::Relayed)).then(io::pipe).transpose()?;
            watch(Source::Pmi, &pmi.0, Interest::READABLE | Interest::WRITABLE)?;
            watch(Source::Stdout, &stdout.0, Interest::READABLE)?;
            watch(Source::Stderr, &stderr.0, Interest::READABLE)?;
            stdin.iter().try_for_each(|pipe| watch(Source::Stdin, &pipe.1, Interest::WRITABLE))?;
            Ok((pmi, stdin, stdout, stderr))
        };
        let (pmi, stdin, stdout, stderr) = open().map_err(shortage)?;

        let own_stdin = io::stdin();
        let input = route.map(|_| stdin.as_ref().map_or(own_stdin.as_fd(), |pipe| pipe.0.as_fd()));
        let group = harness.terminal_group.filter(|_| route == Some(InputRoute::Terminal));
        variables.extend(place_variables(recruit, world)?);
        let mut attempt = |program: &Program| {
            harness.spawner.spawn(&Recipe {
                program: &program.file,
                arguments: &program.arguments,
                environment: &program.environment(&variables),
                directory: &program.directory,
                descriptors: [Some(pmi.1.as_fd()), input, Some(stdout.1.as_fd()), Some(stderr.1.as_fd())],
                binding: &recruit.binding,
                group,
            })
        };
        let spawned = match attempt(program) {
            Err(SpawnError::Exec(Errno::ENOEXEC)) if program.fall_back_on_shell() => attempt(program),
            spawned => spawned,
        };
        let is_alone = world.id == 0 && world.size() == 1;
        let rank = Self {
            origin: recruit.origin.clone(),
            pid: Some(spawned.map_err(|error| program.explain(error))?),
            started: Instant::now(),
            connection: Some(Connection::new(pmi.0)),
            shares_terminal: group.is_some(),
            stdout: Outlet::new(stdout.0, is_alone),
            stderr: Outlet::new(stderr.0, is_alone),
        };
        Ok((rank, stdin.map(|pipe| pipe.1)))
    }

    pub fn outlet(&mut self, stream: Stream) -> &mut Outlet {
        match stream {
            Stream::Stdout => &mut self.stdout,
            Stream::Stderr => &mut self.stderr,
        }
    }

    /// The message that has `bytes` printed, unless the rank's output is not wanted.
    pub fn output(&self, stream: Stream, bytes: Bytes, rules: &Output) -> Option<Up> {
        let is_shown = rules.only_rank.is_none_or(|only| only == self.origin.rank);
        is_shown.then(|| Up::Output(Text { origin: self.origin.clone(), stream, bytes }))
    }

    /// Empty output for each of its files, so that a bad path fails at once and no earlier run's file stays.
    pub fn claim_files(&self, rules: &Output) -> Vec<Up> {
        let files = [(Stream::Stdout, &rules.stdout_file), (Stream::Stderr, &rules.stderr_file)];
        let streams = files.into_iter().filter(|(_, pattern)| pattern.is_some());
        streams.filter_map(|(stream, _)| self.output(stream, Bytes::new(), rules)).collect()
    }

    /// The end of its stderr, or of its stdout if it wrote nothing there.
    pub fn last_lines(&self) -> Vec<String> {
        Some(self.stderr.last_lines())
            .filter(|lines| !lines.is_empty())
            .unwrap_or_else(|| self.stdout.last_lines())
    }

    /// Sends SIGUSR1, unless that would kill a rank which is meant to run on.
    pub fn warn_of_death(&self) {
        if let Some(pid) = self.pid.filter(|&pid| catches(pid, Signal::SIGUSR1)) {
            let _ = kill(pid, Signal::SIGUSR1);
        }
    }

    /// Sends a signal to the rank and to what it has started, if it still runs.
    pub fn signal(&self, number: i32) {
        let target =
            self.pid.map(|pid| if self.shares_terminal { pid } else { Pid::from_raw(-pid.as_raw()) });
        if let (Some(target), Ok(signal)) = (target, Signal::try_from(number)) {
            // A rank that has left its group is found when the grace time is over.
            let _ = kill(target, signal);
        }
    }
}

/// The variables that tell a rank where it is.
fn place_variables(recruit: &Recruit, world: &World) -> Result<Vec<CString>, RankFault> {
    let mut pairs =
        vec![format!("MPI_LOCALRANKID={}", recruit.local.0), format!("MPI_LOCALNRANKS={}", recruit.local.1)];
    pairs.extend((!world.pmi.hide_hostname).then(|| format!("PMI_HOSTNAME={}", recruit.origin.host)));
    pairs.extend(world.job.parent.is_some().then(|| "PMI_SPAWNED=1".to_owned()));
    pairs.extend(recruit.binding.environment.iter().map(|(name, value)| format!("{name}={value}")));
    pairs.into_iter().map(c_string).collect()
}

fn shortage(error: io::Error) -> RankFault {
    let why = match (error.raw_os_error(), getrlimit(Resource::RLIMIT_NOFILE)) {
        (Some(libc::EMFILE), Ok((limit, _))) => {
            format!("each rank takes 3 descriptors, and the hard limit (ulimit -Hn) is {limit}")
        }
        _ => format!("cannot make its pipes: {error}"),
    };
    RankFault::Unstartable { code: 1, why }
}
