//! Runs a plan. `mpiexec` forks the top proxy, which does the work, and itself only takes signals, keeps time,
//! answers questions and gives the verdict.

mod census;
mod hangs;
mod input;
mod meetings;
mod questions;
mod report;
mod supervisor;
mod verdict;

use std::{
    fs::File,
    io::{self, ErrorKind, IsTerminal, Write},
    os::fd::AsFd,
    sync::Arc,
    time::Instant,
};

use anyhow::{Context, Result};
use mio::{Events, Interest, Poll, Token, Waker, net::UnixStream};
use nix::{
    poll::{PollFd, PollFlags},
    sys::signal::{Signal, kill, raise},
    unistd::{Pid, getpgrp, tcgetpgrp},
};
use obelia_proxy::{
    control::{InputRoute, Link, Status, frame::Frame},
    daemon,
    process::{descendants, is_ignored},
    remote::command,
    tree::{Action, Relay},
};
use signal_hook::iterator::{backend::SignalDelivery, exfiltrator::WithRawSiginfo};

use self::input::Input;
pub use self::supervisor::{Console, Order, Supervisor};
use crate::plan::{Host, Plan};
use crate::status::desk::{Desk, Request};

const ENDING_SIGNALS: [Signal; 4] = [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM];
const STOPPING_SIGNALS: [Signal; 2] = [Signal::SIGTSTP, Signal::SIGTTIN];
const FORWARDED_SIGNALS: [Signal; 4] = [Signal::SIGUSR1, Signal::SIGUSR2, Signal::SIGALRM, Signal::SIGCONT];

/// How long the verdict waits for a stalled stderr, once the job's output has been given up for that reason.
const STDERR_PATIENCE_MS: u16 = 500;

/// Runs `plan` to its end, and returns the exit status.
pub fn run(plan: Plan) -> Result<u8> {
    let began = Instant::now();
    // A long job must not find out at its end that its report cannot be written.
    let create = |path| File::create(path).with_context(|| format!("cannot write the report {path:?}"));
    let report = plan.ending.report.as_ref().map(create).transpose()?;
    let (console, terminal_group) = console();
    let (mut supervisor, welcome) = Supervisor::new(plan, console, began)?;

    // A shell may have left us children of its own, as for `> >(tee log)`.
    let strangers = descendants::children();
    let first = std::iter::from_fn(|| supervisor.next_order()).filter_map(Order::into_message).collect();
    let (proxy, link) = daemon::fork_top(welcome, first, terminal_group).context("cannot start the proxy")?;
    let watched = watch(&mut supervisor, proxy, link);
    supervisor.proxy_ended(descendants::wait_for(proxy).unwrap_or(Status::SUCCESS));
    if !supervisor.is_done() {
        descendants::sweep(&strangers);
    }
    watched?;

    let (status, verdict) = supervisor.verdict();
    let Supervisor { census, cause, done, .. } = &supervisor;
    let codes = if census.plan.ending.print_exit_codes { report::exit_codes(census) } else { Vec::new() };
    say_last(codes.into_iter().chain(verdict).collect(), *done);
    if let Some(file) = report {
        report::write(file, census, cause.as_ref(), began.elapsed()).context("cannot write the report")?;
    }
    Ok(status)
}

/// The commands with which the top proxy would start others, for `--dry-run`.
pub fn describe_start(plan: Plan) -> Result<String> {
    let welcome = census::Census::new(plan)?.welcome();
    let setup = Arc::clone(&welcome.setup);
    let Some(Action::Start(children)) = Relay::new(welcome, true).next_action() else {
        return Ok(String::new());
    };
    let mut text = "\nProxies are started with:\n".to_owned();
    for (launcher, batch) in command::batches(&setup, &children) {
        let hosts: Vec<&Host> = batch.iter().map(|(_, node)| &node.host).collect();
        text +=
            &format!("{}\n", command::shell_line(&command::words(&setup, launcher, &hosts, &[])).display());
    }
    Ok(text)
}

/// How we are attached, and our process group if it is in the foreground of a terminal.
fn console() -> (Console, Option<Pid>) {
    let has_terminal = |descriptor: &dyn AsFd| tcgetpgrp(descriptor) == Ok(getpgrp());
    let local_input = match io::stdin() {
        stdin if !stdin.is_terminal() => InputRoute::Inherited,
        stdin if has_terminal(&stdin) => InputRoute::Terminal,
        _ => InputRoute::Relayed,
    };
    let group = File::open("/dev/tty").is_ok_and(|terminal| has_terminal(&terminal)).then(getpgrp);
    (Console { local_input, shows_progress: io::stderr().is_terminal() }, group)
}

/// The event loop. It ends when the top proxy has.
fn watch(supervisor: &mut Supervisor, proxy: Pid, mut link: Link) -> io::Result<()> {
    let (mut poll, mut events) = (Poll::new()?, Events::with_capacity(4));
    let caught = ENDING_SIGNALS.into_iter().chain(STOPPING_SIGNALS).chain(FORWARDED_SIGNALS);
    let caught = caught.filter(|&signal| !(signal == Signal::SIGHUP && is_ignored(signal)));
    let (alarm, bell) = UnixStream::pair()?;
    let mut signals =
        SignalDelivery::with_pipe(alarm, bell, WithRawSiginfo, caught.map(|signal| signal as i32))?;
    // Every source is looked at on every turn, so one token does for all.
    poll.registry().register(signals.get_read_mut(), Token(0), Interest::READABLE)?;
    link.register(poll.registry(), Token(0))?;
    let waker = Arc::new(Waker::new(poll.registry(), Token(0))?);
    // A job matters more than being able to ask about it.
    let mut desk = Desk::open(poll.registry(), Token(0)).ok();
    let mut input: Option<Input> = None;
    let mut must_stop = false;
    loop {
        let now = Instant::now();
        // Signals come first: a rank that shares the terminal gets Ctrl-C with us, and is not to blame.
        for info in signals.pending() {
            match Signal::try_from(info.si_signo)? {
                signal if ENDING_SIGNALS.contains(&signal) => {
                    supervisor.interrupt(info.si_signo, info.si_code == libc::SI_KERNEL, now);
                }
                signal if STOPPING_SIGNALS.contains(&signal) => {
                    supervisor.forward(libc::SIGSTOP);
                    must_stop = true;
                }
                signal => {
                    supervisor.forward(info.si_signo);
                    must_stop &= signal != Signal::SIGCONT;
                }
            }
        }
        while let Some(received) = link.receive().transpose() {
            let Ok(message) = received else { return Ok(()) };
            supervisor.hear(message, now);
        }
        input.iter().filter_map(Input::take).for_each(|piece| supervisor.offer_input(piece));
        if let Some(desk) = &mut desk {
            desk.attend(poll.registry(), Token(0));
            desk.answer(Request::Job, || supervisor.overview(now))?;
            if desk.is_asked(Request::Ranks) {
                supervisor.request_ranks(now);
            }
        }
        supervisor.wake(now);
        while let Some(order) = supervisor.next_order() {
            match order {
                Order::Send(message) => link.send(Frame::new(message)),
                Order::ReadInput => {
                    let reader = input.take().map_or_else(|| Input::start(Arc::clone(&waker)), Ok)?;
                    input.insert(reader).request();
                }
                Order::Answer(ranks) => {
                    desk.as_mut().map_or(Ok(()), |desk| desk.answer(Request::Ranks, || *ranks))?
                }
                Order::Kill => kill(proxy, Signal::SIGKILL)?,
            }
        }
        if link.flush() && std::mem::take(&mut must_stop) {
            raise(Signal::SIGSTOP)?;
        }
        let timeout =
            supervisor.deadline().map(|deadline| deadline.saturating_duration_since(Instant::now()));
        match poll.poll(&mut events, timeout) {
            Err(error) if error.kind() != ErrorKind::Interrupted => return Err(error),
            _ => {}
        }
    }
}

/// Prints our last lines. `done` is whether the output ended in the middle of a line, if it was all delivered.
fn say_last(lines: Vec<String>, done: Option<bool>) {
    let stderr = io::stderr();
    let is_writable = || {
        let mut waiting = [PollFd::new(stderr.as_fd(), PollFlags::POLLOUT)];
        nix::poll::poll(&mut waiting, STDERR_PATIENCE_MS) == Ok(1)
    };
    if !lines.is_empty() && (done.is_some() || is_writable()) {
        let fresh_line = if done == Some(true) { "\n" } else { "" };
        // With no stderr, the status has to say it all.
        let _ = stderr.lock().write_all(format!("{fresh_line}{}\n", lines.join("\n")).as_bytes());
    }
}
