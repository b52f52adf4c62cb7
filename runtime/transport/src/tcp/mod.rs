//! Frames and remote reads over TCP.
//!
//! System calls are nearly the whole cost, so they are saved wherever no message is delayed by it:
//! the frames of a burst share a write, one receive takes many frames, and a peer that does all the
//! talking is read without first asking whether it has spoken.
#![allow(unsafe_code)]

mod connection;
mod inbox;
mod kernel;
mod listener;
mod outbox;
mod routes;
mod switchboard;
mod wire;

use std::{
    io, mem,
    os::fd::{AsFd, BorrowedFd},
    time::{Duration, Instant},
};

use nix::sys::epoll::EpollFlags;
use obelia_settings::network::{LANES, LINK_TIMEOUT};
use rustc_hash::FxHashMap;
use slotmap::{Key, KeyData};
use zerocopy::IntoBytes;

use self::{
    connection::{Connection, Phase},
    inbox::{Intake, SharedBuffer},
    kernel::Memory,
    outbox::Exposures,
    routes::Address,
    switchboard::Switchboard,
    wire::{MAX_BODY, Record},
};
use crate::{
    Action, Contact, Event, Exposure, Head, Limits, Link, Local, Operation, Poller, Route, SendError,
    Transport, TransportError,
};

/// Held frames are written once they fill the largest packet that the kernel makes.
const JOIN_BYTES: usize = 60 << 10;
/// A frame that comes this long after the last write is no part of a burst.
const BURST_GAP: Duration = Duration::from_micros(50);
/// A connection that stores this much takes no more frames.
const MAX_STORED: usize = 256 << 10;
/// Bodies up to this size cost less to copy than to gather.
const COPY_BYTES: usize = 2048;
/// A connection that delivered this many times in a row is read without asking.
const HOT_STREAK: u32 = 4;
/// While one is, how long the others may go unnoticed.
const SURVEY_GAP: Duration = Duration::from_micros(10);
const HEALTH_PERIOD: Duration = Duration::from_millis(250);
/// The token of the switchboard. That of a connection is its index.
const SWITCHBOARD: u64 = Poller::TICK - 1;

/// The TCP transport of one process.
pub struct Tcp {
    address: Address,
    link_timeout: Duration,
    poller: Poller,
    switchboard: Switchboard,
    connections: Vec<Connection>,
    indices: FxHashMap<Link, usize>,
    buffer: SharedBuffer,
    exposures: Exposures,
    /// Counts polls and flushes. A burst is what is sent between two of them.
    pass: u64,
    /// The connections that may have output.
    holding: Vec<usize>,
    /// The connections whose output may be unacknowledged.
    watched: Vec<usize>,
    /// The connection that delivered last, and how many times in a row.
    streak: (usize, u32),
    /// When the poller must be asked again, even if a connection is hot.
    next_survey: Instant,
    /// Events that arose outside a poll.
    deferred: Vec<Event<'static>>,
    is_closing: bool,
}

impl Tcp {
    /// Starts to listen.
    pub fn open(local: Local) -> Result<Self, TransportError> {
        let attachments = routes::attachments()?;
        let link_timeout = Duration::from_secs(LINK_TIMEOUT.get()?.get().into());
        let (listener, port) = listener::listen(&local, attachments.is_empty())?;
        let watch = || -> io::Result<(Poller, Switchboard)> {
            let (poller, switchboard) = (Poller::new()?, Switchboard::new(local, listener, link_timeout)?);
            poller.add(&switchboard, SWITCHBOARD, EpollFlags::EPOLLIN)?;
            Ok((poller, switchboard))
        };
        let (poller, switchboard) = watch().map_err(TransportError::cannot("watch sockets"))?;
        Ok(Self {
            address: Address { port, lanes: LANES.get()?.get(), attachments },
            link_timeout,
            poller,
            switchboard,
            connections: Vec::new(),
            indices: FxHashMap::default(),
            buffer: SharedBuffer::default(),
            exposures: Exposures::new(),
            pass: 1,
            holding: Vec::new(),
            watched: Vec::new(),
            streak: (0, 0),
            next_survey: Instant::now(),
            deferred: Vec::new(),
            is_closing: false,
        })
    }

    fn index_or_insert(&mut self, link: Link) -> usize {
        *self.indices.entry(link).or_insert_with(|| {
            self.connections.push(Connection::new(link));
            self.connections.len() - 1
        })
    }

    fn index_for_output(&self, link: Link) -> Option<usize> {
        self.indices.get(&link).copied().filter(|&index| self.connections[index].takes_output())
    }

    /// Gives the connections what the switchboard has achieved for them.
    fn adopt_outcomes(&mut self) {
        for (link, socket) in self.switchboard.take_outcomes() {
            let index = self.index_or_insert(link);
            let watched = socket.and_then(|socket| {
                let added = self.poller.add(&socket, index as u64, EpollFlags::EPOLLIN);
                added.map(|()| socket).map_err(TransportError::cannot("watch a socket"))
            });
            match watched {
                Ok(socket) => self.connections[index].phase = Phase::Open(socket),
                Err(error) => self.end(index, Some(error)),
            }
        }
    }

    /// Sends a record now, or holds it if it is part of a burst.
    #[inline]
    fn emit(&mut self, index: usize, record: Record, body: &[u8]) {
        let connection = &mut self.connections[index];
        let (pass, time) = connection.last_write;
        let is_due = (connection.socket().is_some() && !connection.is_blocked)
            && (pass != self.pass
                || connection.outbox.stored() + body.len() >= JOIN_BYTES
                || time.elapsed() > BURST_GAP);
        let (copied, lent): (&[u8], &[u8]) =
            if is_due && body.len() > COPY_BYTES { (&[], body) } else { (body, &[]) };
        connection.outbox.push(record, copied);
        if is_due {
            self.write(index, lent);
            self.connections[index].last_write = (self.pass, Instant::now());
        }
        self.note_output(index);
    }

    fn note_output(&mut self, index: usize) {
        let connection = &mut self.connections[index];
        if !connection.outbox.is_empty() && !mem::replace(&mut connection.is_holding, true) {
            self.holding.push(index);
        }
    }

    fn write(&mut self, index: usize, body: &[u8]) -> bool {
        let connection = &mut self.connections[index];
        let moved = connection.write(&self.exposures, body);
        let Phase::Open(socket) = &connection.phase else { return false };
        let is_blocked = !connection.outbox.is_empty();
        if mem::replace(&mut connection.is_blocked, is_blocked) != is_blocked {
            let room = if is_blocked { EpollFlags::EPOLLOUT } else { EpollFlags::empty() };
            self.poller
                .change(socket, index as u64, EpollFlags::EPOLLIN | room)
                .expect("an open socket is watched");
        }
        if !mem::replace(&mut connection.is_watched, true) {
            self.watched.push(index);
            self.poller.start_clock(HEALTH_PERIOD);
        }
        moved
    }

    /// Writes what the connections hold. Full sockets are left to the poller unless we `insist`.
    fn write_held(&mut self, insist: bool) -> bool {
        let mut moved = false;
        let mut holding = mem::take(&mut self.holding);
        holding.retain(|&index| {
            if insist || !self.connections[index].is_blocked {
                moved |= self.write(index, &[]);
            }
            let connection = &mut self.connections[index];
            connection.is_holding = !connection.outbox.is_empty();
            connection.is_holding
        });
        self.holding = holding;
        moved
    }

    fn receive(&mut self, index: usize, sink: &mut dyn FnMut(Event<'_>)) -> bool {
        let connection = &mut self.connections[index];
        match connection.receive(&mut self.buffer, &self.exposures, sink) {
            Ok(Intake::Nothing) => return false,
            Ok(Intake::Bytes) => {
                let (last, count) = self.streak;
                self.streak = (index, if last == index { count.saturating_add(1) } else { 1 });
                self.note_output(index);
            }
            Ok(Intake::Goodbye) => self.end(index, None),
            // A peer that has read our goodbye just closes.
            Err(_) if connection.said_goodbye && connection.write_error.is_none() => self.end(index, None),
            Err(error) => {
                let cause = connection.write_error.take().unwrap_or(error);
                self.end(index, Some(TransportError::Broken(cause.to_string())));
            }
        }
        true
    }

    /// Serves whatever the poller says is ready.
    fn survey(&mut self, sink: &mut dyn FnMut(Event<'_>)) -> bool {
        let mut moved = false;
        for token in self.poller.ready() {
            match token {
                Poller::TICK => self.check_health(),
                SWITCHBOARD => {
                    self.switchboard.poll();
                    self.adopt_outcomes();
                }
                index => {
                    let index = index as usize;
                    moved |= self.receive(index, sink);
                    moved |= self.connections[index].is_blocked && self.write(index, &[]);
                }
            }
        }
        moved
    }

    /// Gives up the links whose other host has stopped acknowledging.
    fn check_health(&mut self) {
        for index in mem::take(&mut self.watched) {
            let silence = self.connections[index].silence();
            let link = self.connections[index].link;
            if !silence.is_zero() && silence >= self.patience(self.has_spare(link)) {
                let why = format!("its host has not answered for {} s", silence.as_secs());
                self.end(index, Some(TransportError::Broken(why)));
            } else if self.connections[index].is_delivered() {
                self.connections[index].is_watched = false;
            } else {
                self.watched.push(index);
            }
        }
        if self.watched.is_empty() {
            self.poller.stop_clock();
        }
    }

    fn has_spare(&self, link: Link) -> bool {
        let siblings = (0..Link::MAX_LANES).filter(|&lane| lane != link.lane);
        siblings.into_iter().any(|lane| self.index_for_output(Link { lane, ..link }).is_some())
    }

    fn patience(&self, has_spare: bool) -> Duration {
        if has_spare { self.link_timeout / 4 } else { self.link_timeout }
    }

    /// Ends a link, in good order unless there is an `error`, and frees all that it had.
    fn end(&mut self, index: usize, error: Option<TransportError>) {
        let link = self.connections[index].link;
        let Connection { is_holding, is_watched, .. } = self.connections[index];
        let mut ended = Connection::new(link);
        (ended.phase, ended.is_holding, ended.is_watched) = (Phase::Ended, is_holding, is_watched);
        let connection = mem::replace(&mut self.connections[index], ended);
        match connection.phase {
            Phase::Ended => return,
            Phase::Open(socket) => self.poller.remove(&socket),
            Phase::Dialling if error.is_some() => self.switchboard.hang_up(link, &[]),
            Phase::Dialling => self.switchboard.hang_up(link, Record::Goodbye.encode().as_bytes()),
        }
        if self.streak.0 == index {
            self.streak.1 = 0;
        }
        let cause = error.clone().unwrap_or_else(|| TransportError::Broken("the peer has closed".into()));
        let failed = |token: u64| Event::Done { token, result: Err(cause.clone()) };
        self.deferred.push(Event::end_of(link, error));
        self.deferred.extend(connection.inbox.abandon().map(failed));
    }
}

impl Transport for Tcp {
    fn address(&self) -> Vec<u8> {
        self.address.encode()
    }

    fn limits(&self) -> Limits {
        let (max_body, eager, max_transfer) = (MAX_BODY, MAX_BODY, usize::MAX);
        Limits {
            max_body,
            eager,
            max_transfer,
            can_read: true,
            can_write: false,
            can_atomic: false,
            is_offloaded: false,
        }
    }

    fn connect(&mut self, peer: Contact<'_>) -> Result<Route, TransportError> {
        let address = Address::decode(peer.address).ok_or(TransportError::Invalid("TCP address"))?;
        let lanes = self.address.lanes_to(&address);
        let called: Vec<String> =
            lanes.iter().flat_map(|lane| &lane.likely).map(ToString::to_string).collect();
        let route = Route { lanes: lanes.len() as u8, description: called.join(", ") };
        for (lane, targets) in (0..).zip(lanes) {
            let link = Link { peer: peer.name, lane };
            if !self.indices.contains_key(&link) {
                self.index_or_insert(link);
                self.switchboard.dial(link, peer.secret, targets, self.patience(route.lanes > 1));
            }
        }
        self.adopt_outcomes();
        Ok(route)
    }

    #[inline]
    fn send(&mut self, link: Link, head: Head, body: &[u8]) -> Result<(), SendError> {
        assert!(body.len() <= MAX_BODY, "the body exceeds the transport's limit");
        let index = self.index_for_output(link).ok_or(SendError::Lost)?;
        if self.connections[index].outbox.stored() >= MAX_STORED {
            return Err(SendError::Full);
        }
        self.emit(index, Record::Frame { head, len: body.len() }, body);
        Ok(())
    }

    fn poll(&mut self, sink: &mut dyn FnMut(Event<'_>)) -> bool {
        self.pass += 1;
        let mut moved = self.holds_output() && self.write_held(false);
        let (hot, streak) = self.streak;
        let now = Instant::now();
        if streak >= HOT_STREAK && now < self.next_survey && self.holding.is_empty() {
            moved |= self.receive(hot, sink);
        } else {
            self.next_survey = now + SURVEY_GAP;
            moved |= self.survey(sink);
        }
        moved |= self.holds_output() && self.write_held(false);
        moved |= !self.deferred.is_empty();
        self.deferred.drain(..).for_each(sink);
        moved
    }

    fn holds_output(&self) -> bool {
        !self.holding.is_empty()
    }

    fn flush(&mut self) {
        self.pass += 1;
        if self.switchboard.is_dialling() {
            self.switchboard.poll();
            self.adopt_outcomes();
        }
        self.write_held(true);
    }

    fn arm(&mut self) -> Option<Duration> {
        self.write_held(false);
        // Whatever wakes the caller must be seen by its next poll.
        self.next_survey = Instant::now();
        if !self.deferred.is_empty() {
            return Some(Duration::ZERO);
        }
        // Nothing announces that the last bytes were acknowledged.
        self.is_closing.then_some(Duration::from_millis(1))
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        Some(self.poller.as_fd())
    }

    fn sever(&mut self, link: Link) {
        let index = self.index_or_insert(link);
        self.end(index, Some(TransportError::severed()));
    }

    fn close(&mut self) -> bool {
        self.is_closing = true;
        let mut is_done = true;
        for index in 0..self.connections.len() {
            let link = self.connections[index].link;
            // With several lanes, the layer above has had all its frames acknowledged by now.
            let is_one_of_several = link.lane > 0 || self.indices.contains_key(&Link { lane: 1, ..link });
            let connection = &mut self.connections[index];
            if matches!(connection.phase, Phase::Dialling)
                && (is_one_of_several || connection.outbox.is_empty())
            {
                self.end(index, None);
            } else if connection.takes_output() {
                connection.said_goodbye = true;
                connection.last_write.0 = 0;
                self.emit(index, Record::Goodbye, &[]);
            }
            is_done &= self.connections[index].is_delivered();
        }
        is_done
    }

    unsafe fn expose(
        &mut self,
        at: *mut u8,
        len: usize,
        _writable: bool,
    ) -> Result<Exposure, TransportError> {
        // SAFETY: our caller keeps it valid until `conceal`, after which no outbox reads it.
        let id = self.exposures.insert(unsafe { Memory::new(at, len) }).data().as_ffi();
        Ok(Exposure { id, key: id.to_le_bytes().into() })
    }

    fn conceal(&mut self, exposure: Exposure) {
        self.exposures.remove(KeyData::from_ffi(exposure.id).into());
    }

    unsafe fn start(
        &mut self,
        link: Link,
        operation: Operation<'_>,
        token: u64,
    ) -> Result<(), TransportError> {
        let Operation { action: Action::Read, local, len, key, offset } = operation else {
            return Err(TransportError::Unsupported);
        };
        let exposure = u64::from_le_bytes(key.try_into().map_err(|_| TransportError::Invalid("key"))?);
        let index = self.index_for_output(link).ok_or_else(TransportError::link_ended)?;
        let inbox = &mut self.connections[index].inbox;
        if !inbox.has_room_for_read() {
            return Err(TransportError::Busy);
        }
        // SAFETY: our caller leaves it to us until `Done`, and the inbox drops it when it reports that.
        inbox.expect(token, unsafe { Memory::new(local, len) });
        self.emit(index, Record::Read { exposure, offset: offset as u64, len: len as u64 }, &[]);
        Ok(())
    }
}
