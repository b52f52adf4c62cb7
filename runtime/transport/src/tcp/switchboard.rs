//! Places and takes calls until each link has exactly one proven connection.
//!
//! When both ends call at once, the call of the lower name stands. That end leaves the other call
//! unanswered rather than refuse it, and falls back on it if its own cannot get through.

use std::{
    io::{self, Read},
    mem,
    net::SocketAddr,
    os::fd::{AsFd, BorrowedFd},
    time::{Duration, Instant},
};

use nix::sys::epoll::EpollFlags;
use rustc_hash::{FxHashMap, FxHashSet};
use slotmap::{DefaultKey, Key, KeyData, SlotMap};
use socket2::{Domain, Socket, TcpKeepalive};
use zerocopy::{FromZeros, IntoBytes};

use super::{
    kernel::{open_socket, unless_blocked},
    routes::Targets,
    wire::Greeting,
};
use crate::{Link, Local, Poller, Secret, TransportError, tell_user};

/// How long the likely addresses of a lane have before the others are called too.
const HEAD_START: Duration = Duration::from_secs(1);
/// The most callers that have not yet proved themselves. A true caller does so in its first packet.
const MAX_UNPROVEN: usize = 64;
/// No key of a slot map is 0.
const LISTENER: u64 = 0;

/// A link's connection, or why there will be none.
pub type Outcome = (Link, Result<Socket, TransportError>);

pub struct Switchboard {
    local: Local,
    link_timeout: Duration,
    poller: Poller,
    listener: Option<Socket>,
    lines: SlotMap<DefaultKey, Line>,
    /// The lines of unproven callers, the oldest first.
    unproven: Vec<DefaultKey>,
    dials: FxHashMap<Link, Dial>,
    /// Links that have had their one outcome.
    settled: FxHashSet<Link>,
    outcomes: Vec<Outcome>,
}

/// A connection on which a greeting is awaited.
struct Line {
    socket: Socket,
    /// Whom we called, and where. `None` if we were called.
    callee: Option<(Link, SocketAddr)>,
    is_connecting: bool,
    greeting: Greeting,
    heard: usize,
}

/// Our attempts to open one link.
struct Dial {
    secret: Secret,
    patience: Duration,
    started: Instant,
    lines: Vec<DefaultKey>,
    untried: Vec<SocketAddr>,
    /// The peer's own call, which gives way to ours.
    crossed: Option<Socket>,
    failures: Vec<String>,
}

impl Switchboard {
    pub fn new(local: Local, listener: Socket, link_timeout: Duration) -> io::Result<Self> {
        let poller = Poller::new()?;
        poller.add(&listener, LISTENER, EpollFlags::EPOLLIN)?;
        Ok(Self {
            local,
            link_timeout,
            poller,
            listener: Some(listener),
            lines: SlotMap::new(),
            unproven: Vec::new(),
            dials: FxHashMap::default(),
            settled: FxHashSet::default(),
            outcomes: Vec::new(),
        })
    }

    /// Starts to open a link that has no outcome yet. A host has `patience` to accept the connection;
    /// the process may take for ever to answer, since it may be computing.
    pub fn dial(&mut self, link: Link, secret: Secret, targets: Targets, patience: Duration) {
        let (lines, untried, failures) = (Vec::new(), targets.others, Vec::new());
        let dial =
            Dial { secret, patience, started: Instant::now(), lines, untried, crossed: None, failures };
        if !dial.untried.is_empty() {
            self.poller.start_clock(HEAD_START / 2);
        }
        self.dials.insert(link, dial);
        self.call(link, targets.likely);
    }

    /// Stops opening a link. A peer that has our greeting gets `farewell` after it.
    pub fn hang_up(&mut self, link: Link, farewell: &[u8]) {
        for line in self.settle(link).iter().filter(|line| !line.is_connecting) {
            // If it fails there is nobody to tell.
            let _ = line.socket.send_with_flags(farewell, libc::MSG_NOSIGNAL);
        }
    }

    pub fn is_dialling(&self) -> bool {
        !self.dials.is_empty()
    }

    /// Moves every call along.
    pub fn poll(&mut self) {
        for token in self.poller.ready() {
            match token {
                LISTENER => self.accept(),
                Poller::TICK => self.widen_slow_dials(),
                key => self.advance(KeyData::from_ffi(key).into()),
            }
        }
    }

    pub fn take_outcomes(&mut self) -> Vec<Outcome> {
        mem::take(&mut self.outcomes)
    }

    fn call(&mut self, link: Link, targets: Vec<SocketAddr>) {
        let Some(dial) = self.dials.get(&link) else { return };
        let patience = dial.patience;
        for target in targets {
            let line =
                connect(target, patience).and_then(|socket| self.add_line(socket, Some((link, target))));
            let Some(dial) = self.dials.get_mut(&link) else { return };
            match line {
                Ok(key) => dial.lines.push(key),
                Err(error) => dial.failures.push(format!("{target}: {error}")),
            }
        }
        self.review(link);
    }

    /// Finds the next thing to try if a dial has no line left.
    fn review(&mut self, link: Link) {
        let Some(dial) = self.dials.get_mut(&link).filter(|dial| dial.lines.is_empty()) else { return };
        if !dial.untried.is_empty() {
            let targets = mem::take(&mut dial.untried);
            self.call(link, targets);
        } else if let Some(socket) = dial.crossed.take() {
            self.answer(link, socket);
        } else {
            let error = TransportError::Broken(format!("cannot connect to {}", dial.failures.join("; ")));
            self.conclude(link, Err(error));
        }
    }

    fn widen_slow_dials(&mut self) {
        let is_slow = |dial: &Dial| dial.started.elapsed() >= HEAD_START && !dial.untried.is_empty();
        let slow = self.dials.iter_mut().filter(|(_, dial)| is_slow(dial));
        let slow: Vec<_> = slow.map(|(&link, dial)| (link, mem::take(&mut dial.untried))).collect();
        for (link, targets) in slow {
            self.call(link, targets);
        }
        if self.dials.values().all(|dial| dial.untried.is_empty()) {
            self.poller.stop_clock();
        }
    }

    fn accept(&mut self) {
        // Bounded, so that a flood of callers cannot keep us from our peers.
        for _ in 0..MAX_UNPROVEN {
            let Some(listener) = &self.listener else { return };
            match unless_blocked(listener.accept4(libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC)) {
                Ok(Some((socket, _))) => self.screen(socket),
                Ok(None) => return,
                Err(error) if matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE)) => {
                    if !self.evict_unproven() {
                        // Callers would wait in the backlog for ever. Without a listener they fail.
                        let news = format!("cannot accept connections: {error}; raise `ulimit -n`");
                        tell_user(self.local.name.rank, &news);
                        self.listener = None;
                    }
                }
                // That caller has gone already.
                Err(_) => {}
            }
        }
    }

    fn screen(&mut self, socket: Socket) {
        let Ok(key) = self.add_line(socket, None) else { return };
        self.unproven.push(key);
        self.advance(key);
        if self.unproven.len() > MAX_UNPROVEN {
            self.evict_unproven();
        }
    }

    fn evict_unproven(&mut self) -> bool {
        self.unproven.first().copied().and_then(|oldest| self.remove_line(oldest)).is_some()
    }

    fn advance(&mut self, key: DefaultKey) {
        let heard = match self.exchange(key) {
            Ok(false) => return,
            Ok(true) => Ok(()),
            Err(error) => Err(error),
        };
        let Some(line) = self.remove_line(key) else { return };
        let Some((link, target)) = line.callee else {
            if let Some(link) =
                heard.ok().and_then(|()| line.greeting.as_call(self.local.name, &self.local.secret))
            {
                self.take_call(link, line.socket);
            }
            return;
        };
        let Some(dial) = self.dials.get_mut(&link) else { return };
        if heard.is_ok() && line.greeting.as_answer(self.local.name, &dial.secret) == Some(link) {
            return self.conclude(link, Ok(line.socket));
        }
        let why = heard.map_or_else(|error| error.to_string(), |()| "another program answered".into());
        dial.failures.push(format!("{target}: {why}"));
        dial.lines.retain(|&other| other != key);
        self.review(link);
    }

    /// Greets a callee once connected, and listens. Returns whether a whole greeting has come.
    fn exchange(&mut self, key: DefaultKey) -> io::Result<bool> {
        let Some(line) = self.lines.get_mut(key) else { return Ok(false) };
        if mem::take(&mut line.is_connecting)
            && let Some((link, _)) = line.callee
        {
            let greeting = Greeting::call(self.local.name, link, &self.dials[&link].secret);
            line.socket.send_with_flags(greeting.as_bytes(), libc::MSG_NOSIGNAL)?;
            self.poller.change(&line.socket, key.data().as_ffi(), EpollFlags::EPOLLIN)?;
        }
        match unless_blocked((&line.socket).read(&mut line.greeting.as_mut_bytes()[line.heard..]))? {
            Some(0) => return Err(io::Error::other("the call was not accepted")),
            count => line.heard += count.unwrap_or(0),
        }
        Ok(line.heard == size_of::<Greeting>())
    }

    fn take_call(&mut self, link: Link, socket: Socket) {
        match self.dials.get_mut(&link) {
            Some(dial) if self.local.name < link.peer => dial.crossed = Some(socket),
            _ if self.settled.contains(&link) => {}
            _ => self.answer(link, socket),
        }
    }

    fn answer(&mut self, link: Link, socket: Socket) {
        let greeting = Greeting::answer(self.local.name, link, &self.local.secret);
        // If the caller has gone, reading tells whether it said goodbye first.
        let _ = socket.send_with_flags(greeting.as_bytes(), libc::MSG_NOSIGNAL);
        self.conclude(link, Ok(socket));
    }

    fn conclude(&mut self, link: Link, socket: Result<Socket, TransportError>) {
        self.settle(link);
        let tuned = |socket: Socket| {
            // The kernel's own timeout would also end a connection whose reader is merely busy.
            tune(&socket, self.link_timeout, None).map_err(TransportError::cannot("set up a socket"))?;
            Ok(socket)
        };
        self.outcomes.push((link, socket.and_then(tuned)));
    }

    /// Bars further calls for a link, and returns the lines that were still trying.
    fn settle(&mut self, link: Link) -> Vec<Line> {
        self.settled.insert(link);
        let lines = self.dials.remove(&link).into_iter().flat_map(|dial| dial.lines);
        lines.filter_map(|key| self.remove_line(key)).collect()
    }

    fn add_line(&mut self, socket: Socket, callee: Option<(Link, SocketAddr)>) -> io::Result<DefaultKey> {
        let is_connecting = callee.is_some();
        let interest = if is_connecting { EpollFlags::EPOLLOUT } else { EpollFlags::EPOLLIN };
        self.lines.try_insert_with_key(|key| {
            self.poller.add(&socket, key.data().as_ffi(), interest)?;
            Ok(Line { socket, callee, is_connecting, greeting: Greeting::new_zeroed(), heard: 0 })
        })
    }

    fn remove_line(&mut self, key: DefaultKey) -> Option<Line> {
        self.unproven.retain(|&other| other != key);
        self.lines.remove(key).inspect(|line| self.poller.remove(&line.socket))
    }
}

impl AsFd for Switchboard {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.poller.as_fd()
    }
}

fn connect(target: SocketAddr, patience: Duration) -> io::Result<Socket> {
    let socket = open_socket(Domain::for_address(target))?;
    tune(&socket, patience, Some(patience))?;
    match socket.connect(&target.into()) {
        Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => Err(error),
        _ => Ok(socket),
    }
}

/// Makes the kernel give up an idle connection whose other host has been silent for `silence`.
fn tune(socket: &Socket, silence: Duration, unacknowledged: Option<Duration>) -> io::Result<()> {
    let interval = (silence / 4).max(Duration::from_secs(1));
    socket.set_tcp_keepalive(
        &TcpKeepalive::new().with_time(interval).with_interval(interval).with_retries(3),
    )?;
    socket.set_tcp_user_timeout(unacknowledged)?;
    socket.set_tcp_nodelay(true)
}
