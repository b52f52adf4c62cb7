//! The proxy's event loop. It carries messages between the relay, the parent, the children and the node's
//! own ranks, and sees to it that nothing outlives the job.

mod entry;

use std::{
    io::{self, ErrorKind},
    sync::Arc,
    time::{Duration, Instant},
};

use mio::{Events, Interest, Poll, Waker};
use nix::unistd::Pid;
use signal_hook_mio::v1_0::Signals;

pub use self::entry::{fork_top, link_over_stdio, run_remote};
use crate::control::{Down, Link, Stream, Up, Welcome, frame::Frame};
use crate::node::{Harness, Ranks};
use crate::printer::{Item, Printer, Receipt};
use crate::process::{HANDLED_SIGNALS, Spawner, descendants, keep_freed_memory};
use crate::remote::{Branches, News};
use crate::source::Source;
use crate::tree::{Action, Relay, TICK};

/// Outlets that are read before the loop looks for other events.
const READS_PER_TURN: usize = 64;

/// After the kill: how long a hurried end waits for the reader of the output.
const READER_PATIENCE: Duration = Duration::from_secs(1);

/// After the kill: how long any end waits for a process that is stuck in the kernel.
const KERNEL_PATIENCE: Duration = Duration::from_secs(10);

enum Role {
    Top { terminal_group: Option<Pid> },
    Remote,
}

/// The times of an end that is under way.
#[derive(Clone, Copy)]
struct Ending {
    kill_at: Instant,
    is_hurried: bool,
    has_killed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Working,
    /// The subtree has ended, and the printer writes what it has left.
    Printing,
    /// The last message is on its way to the parent.
    Leaving,
}

struct Daemon {
    poll: Poll,
    signals: Signals,
    spawner: Spawner,
    terminal_group: Option<Pid>,
    parent: Option<Link>,
    relay: Relay,
    ranks: Ranks,
    branches: Branches,
    /// Only the top proxy prints.
    printer: Option<Printer>,
    next_tick: Instant,
    ending: Option<Ending>,
    /// Whether a process may have become ours to kill since we last looked.
    has_new_strays: bool,
    phase: Phase,
}

impl Daemon {
    fn new(parent: Link, welcome: Welcome, role: Role, spawner: Spawner) -> io::Result<Self> {
        keep_freed_memory();
        let poll = Poll::new()?;
        let mut signals = Signals::new(HANDLED_SIGNALS.map(|signal| signal as i32))?;
        poll.registry().register(&mut signals, Source::Signals.token(0), Interest::READABLE)?;
        parent.register(poll.registry(), Source::Parent.token(0))?;
        let setup = Arc::clone(&welcome.setup);
        let (printer, terminal_group) = match role {
            Role::Top { terminal_group } => {
                let waker = Waker::new(poll.registry(), Source::Printer.token(0))?;
                (Some(Printer::new(Arc::clone(&setup), waker)), terminal_group)
            }
            Role::Remote => (None, None),
        };
        Ok(Self {
            poll,
            signals,
            spawner,
            terminal_group,
            parent: Some(parent),
            ranks: Ranks::new(Arc::clone(&setup), welcome.node.clone()),
            branches: Branches::new(setup),
            relay: Relay::new(welcome, printer.is_some()),
            printer,
            next_tick: Instant::now() + TICK,
            ending: None,
            has_new_strays: false,
            phase: Phase::Working,
        })
    }

    fn run(mut self, orders: Vec<Down>) -> io::Result<()> {
        let mut events = Events::with_capacity(256);
        orders.into_iter().for_each(|order| self.relay.hear_parent(order));
        self.hear_parent();
        loop {
            self.work()?;
            self.branches.flush();
            let is_flushed = self.parent.as_mut().is_none_or(Link::flush);
            if self.phase == Phase::Leaving && is_flushed {
                return Ok(());
            }
            if self.is_out_of_time() {
                descendants::sweep(&[]);
                return Ok(());
            }
            let deadline = self.deadline();
            wait(&mut self.poll, &mut events, deadline)?;
            for event in &events {
                self.wake(Source::of(event.token()));
            }
        }
    }

    fn wake(&mut self, (source, index): (Source, usize)) {
        match source {
            Source::Parent => self.hear_parent(),
            Source::Signals => self.take_signals(),
            Source::Printer => self.take_receipts(),
            Source::Listener | Source::Caller | Source::Child | Source::Command => {
                self.branches.wake(source, index, self.poll.registry());
            }
            _ => self.ranks.wake(source, index, self.poll.registry()),
        }
    }

    fn work(&mut self) -> io::Result<()> {
        self.deliver()?;
        let now = Instant::now();
        if now >= self.next_tick {
            self.next_tick = now + TICK;
            self.branches.tick();
            self.ranks.look_for_long_waits();
            self.ranks.look_for_terminal_stops();
            self.relay.tick();
        }
        let (spawner, registry) = (&mut self.spawner, self.poll.registry());
        self.ranks.work(now, &mut Harness { spawner, registry, terminal_group: self.terminal_group });
        self.deliver()?;
        for _ in 0..READS_PER_TURN {
            if self.relay.takes_output() && self.ranks.read_output(Instant::now()) {
                self.deliver()?;
            }
        }
        self.wind_up(now)
    }

    fn deadline(&self) -> Instant {
        let now = Instant::now();
        let ending = self.ending.map(|ending| match ending.has_killed {
            false => ending.kill_at,
            true if ending.is_hurried => ending.kill_at + READER_PATIENCE,
            true => self.next_tick,
        });
        let ranks = self.ranks.deadline(now, self.relay.takes_output());
        [ending, ranks].into_iter().flatten().fold(self.next_tick, Instant::min)
    }

    /// Passes messages between the parts until none has any.
    fn deliver(&mut self) -> io::Result<()> {
        loop {
            if let Some(action) = self.relay.next_action() {
                self.act(action)?;
            } else if let Some(message) = self.ranks.next_message() {
                self.relay.hear_node(message);
            } else {
                match self.branches.next_news() {
                    Some(News::Greeted(child)) => self.relay.greeted(child),
                    Some(News::Heard(child, message)) => self.relay.hear_child(child, message),
                    Some(News::Gone(child, why)) => self.relay.gone(child, why),
                    Some(News::Tell(message)) => self.relay.hear_node(message),
                    None => return Ok(()),
                }
            }
        }
    }

    fn act(&mut self, action: Action) -> io::Result<()> {
        match (action, &mut self.printer) {
            (Action::Up(Up::Output(text)), Some(printer)) => printer.print(Item::Text(text))?,
            (Action::Up(Up::Notice(line)), Some(printer)) => {
                printer.print(Item::Line(Stream::Stderr, line))?
            }
            (Action::Up(Up::Announce(line)), Some(printer)) => {
                printer.print(Item::Line(Stream::Stdout, line))?
            }
            (Action::Up(message), _) => self.tell_parent(message),
            (Action::Down(children, message), _) => self.branches.send(&children, &Frame::new(message)),
            (Action::Start(children), _) => {
                let (spawner, registry) = (&mut self.spawner, self.poll.registry());
                self.branches
                    .start(&children, &Harness { spawner, registry, terminal_group: self.terminal_group });
            }
            (Action::Drop(child), _) => {
                self.branches.drop_child(child);
                self.has_new_strays = true;
            }
            (Action::Local(message), _) => {
                if let Down::End { grace, hurry } = message {
                    self.end(Instant::now() + grace, hurry);
                }
                self.ranks.hear(message, &self.spawner, self.poll.registry());
            }
        }
        Ok(())
    }

    fn tell_parent(&mut self, message: Up) {
        if let Some(parent) = &mut self.parent {
            parent.send(Frame::new(message));
        }
    }

    fn hear_parent(&mut self) {
        while let Some(received) = self.parent.as_mut().and_then(|parent| parent.receive().transpose()) {
            match received {
                Ok(message) => self.relay.hear_parent(message),
                Err(_) => {
                    self.parent = None;
                    self.relay.parent_lost();
                }
            }
        }
    }

    fn take_signals(&mut self) {
        for number in self.signals.pending().filter(|&number| number != libc::SIGCHLD) {
            self.relay.signalled(number);
        }
        while let Some(child) = descendants::reap() {
            self.ranks.reaped(&child, self.poll.registry());
            self.branches.reaped(&child);
            self.has_new_strays = true;
        }
    }

    fn take_receipts(&mut self) {
        while let Some(receipt) = self.printer.as_ref().and_then(Printer::next_receipt) {
            match receipt {
                Receipt::Written(cost) => self.relay.hear_parent(Down::Credit(cost)),
                Receipt::Failed(failure) => self.tell_parent(Up::Failed(failure)),
                Receipt::Closed { mid_line } => self.leave(mid_line),
            }
        }
    }

    /// A later order can only bring the end forward.
    fn end(&mut self, kill_at: Instant, hurry: bool) {
        let ending = self.ending.get_or_insert(Ending { kill_at, is_hurried: hurry, has_killed: false });
        ending.kill_at = if ending.has_killed { Instant::now() } else { ending.kill_at.min(kill_at) };
        ending.is_hurried |= hurry;
    }

    /// Kills what has outlived the grace time, and finishes when nothing is left.
    fn wind_up(&mut self, now: Instant) -> io::Result<()> {
        let Some(ending) = self.ending.as_mut().filter(|_| self.phase == Phase::Working) else {
            return Ok(());
        };
        let give_up_at = ending.kill_at + KERNEL_PATIENCE;
        if now >= ending.kill_at && (!ending.has_killed || self.has_new_strays) {
            if !ending.has_killed && !ending.is_hurried {
                self.ranks.name_leftovers(&self.branches.processes());
            }
            (ending.has_killed, self.has_new_strays) = (true, false);
            descendants::kill_children(&self.branches.needed_processes());
            self.deliver()?;
        }
        let is_empty = !descendants::any() || now >= give_up_at;
        if is_empty && self.ranks.close() && self.relay.finish() {
            self.deliver()?;
            self.phase = Phase::Printing;
            match &mut self.printer {
                Some(printer) => printer.close(),
                None => self.leave(false),
            }
        }
        Ok(())
    }

    fn leave(&mut self, mid_line: bool) {
        self.tell_parent(Up::Done { mid_line });
        self.phase = Phase::Leaving;
    }

    fn is_out_of_time(&self) -> bool {
        self.ending
            .is_some_and(|ending| ending.is_hurried && Instant::now() >= ending.kill_at + READER_PATIENCE)
    }
}

/// Waits for events until `deadline`. A signal ends the wait with none.
fn wait(poll: &mut Poll, events: &mut Events, deadline: Instant) -> io::Result<()> {
    match poll.poll(events, Some(deadline.saturating_duration_since(Instant::now()))) {
        Err(error) if error.kind() == ErrorKind::Interrupted => Ok(()),
        outcome => outcome,
    }
}
