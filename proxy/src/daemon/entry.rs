//! The two ways in which a proxy comes to life: forked by `mpiexec`, or started on another host.

use std::{
    fs::File,
    io,
    os::{fd::AsFd, unix::net::UnixStream},
    time::{Duration, Instant},
};

use mio::{Events, Poll, Token};
use nix::{
    sys::signal::{SigSet, Signal},
    unistd::{Pid, dup2_stdin, dup2_stdout, setpgid},
};

use super::{Daemon, Role};
use crate::control::{Down, Link, Status, Welcome};
use crate::process::{Spawner, descendants, fork};

/// How long a started proxy waits to be told who it is.
const WELCOME_TIMEOUT: Duration = Duration::from_secs(60);

/// Forks the top proxy, which gets `welcome` and `orders` without a message. Returns its id and the link to
/// it. `terminal_group` is the caller's process group, if that is in the foreground of a terminal.
///
/// Call it before starting any thread.
pub fn fork_top(welcome: Welcome, orders: Vec<Down>, terminal_group: Option<Pid>) -> io::Result<(Pid, Link)> {
    let (ours, theirs) = UnixStream::pair()?;
    if let Some(proxy) = fork::proxy()? {
        return Ok((proxy, Link::over(ours)?));
    }
    drop(ours);
    let run = || {
        // What is sent to the group of `mpiexec`, even SIGKILL, leaves the proxy to clean up.
        setpgid(Pid::from_raw(0), Pid::from_raw(0))?;
        fork::take_title()?;
        let spawner = Spawner::new()?;
        Daemon::new(Link::over(theirs)?, welcome, Role::Top { terminal_group }, spawner)?.run(orders)
    };
    exit_with(run())
}

/// Runs a proxy that `connect` links to its parent, and never returns if it can.
///
/// The process that was started stays behind as a warden: if the proxy is killed, it ends what is left.
/// Call it before starting any thread.
pub fn run_remote(connect: impl FnOnce() -> io::Result<Link>) -> io::Result<Status> {
    let Some(proxy) = fork::proxy()? else {
        let run = || {
            let spawner = Spawner::new()?;
            let mut parent = connect()?;
            let welcome = await_welcome(&mut parent)?;
            Daemon::new(parent, welcome, Role::Remote, spawner)?.run(Vec::new())
        };
        exit_with(run())
    };
    // A batch system signals every process of a job; that is the proxy's to handle.
    let mut signals = SigSet::all();
    signals.remove(Signal::SIGTSTP);
    signals.thread_block()?;
    silence_stdio()?;
    let status = descendants::wait_for(proxy);
    descendants::sweep(&[]);
    status.ok_or_else(io::Error::last_os_error)
}

/// The link that a remote shell has given us as stdin and stdout.
pub fn link_over_stdio() -> io::Result<Link> {
    let link =
        Link::new(io::stdin().as_fd().try_clone_to_owned()?, io::stdout().as_fd().try_clone_to_owned()?)?;
    silence_stdio()?;
    Ok(link)
}

fn silence_stdio() -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    dup2_stdin(&null)?;
    Ok(dup2_stdout(&null)?)
}

fn await_welcome(parent: &mut Link) -> io::Result<Welcome> {
    let (mut poll, mut events) = (Poll::new()?, Events::with_capacity(2));
    let deadline = Instant::now() + WELCOME_TIMEOUT;
    let by_hand = |_| io::Error::other("this program is started by mpiexec, and not by hand");
    parent.register(poll.registry(), Token(0)).map_err(by_hand)?;
    parent.greet();
    while Instant::now() < deadline {
        parent.flush();
        if let Some(Down::Welcome(welcome)) = parent.receive().map_err(io::Error::other)? {
            return Ok(*welcome);
        }
        super::wait(&mut poll, &mut events, deadline)?;
    }
    Err(io::Error::other("nothing was heard from mpiexec"))
}

fn exit_with(outcome: io::Result<()>) -> ! {
    if let Err(error) = &outcome {
        eprintln!("obelia-proxy: {error}");
    }
    fork::exit(outcome.is_err().into())
}
