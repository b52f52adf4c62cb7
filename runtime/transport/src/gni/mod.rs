//! The model of Cray's Gemini and Aries networks: datagrams to connect, mailboxes for frames, and
//! posts for remote access.
//!
//! It has run only on our software NIC, never on Cray hardware.
#![allow(unsafe_code)]

mod datagrams;
mod libugni;
mod nic;
mod setup;
mod software;
mod transfer;

use std::{
    mem,
    os::fd::BorrowedFd,
    time::{Duration, Instant},
};

use obelia_settings::network::GNI_FAULT_SEED;
use rustc_hash::FxHashMap;
use zerocopy::{FromBytes, IntoBytes};

use self::{
    datagrams::Exchange,
    libugni::Libugni,
    nic::{Code, Endpoint, LocalEvent, Mailbox, MemoryHandle, Nic, RemoteEvent, Station, Verdict},
    software::SoftwareNic,
    transfer::{BOUNCE_BYTES, Transfer},
};
use crate::{
    Contact, Event, Exposure, Head, Limits, Link, Local, Name, Operation, Route, Secret, SendError,
    Transport, TransportError,
    registration::{Cache, Entrance},
    slots::Slots,
    watchdog::{TICK, Watchdog},
};

/// A frame's head, and the length of its body.
type Header = [u64; 4];

/// Each peer that talks costs a mailbox of this size times the credits.
const MAX_BODY: usize = 4096;
const MAX_MESSAGE: usize = size_of::<Header>() + MAX_BODY;
const CREDITS: u16 = 16;
const EAGER: usize = 8 << 10;
/// The most messages and transfers in flight. Together they fit the local completion queue.
const MESSAGES: usize = 256;
const TRANSFERS: usize = 32;
/// A node's ranks share about a thousand registrations.
const CACHED_REGISTRATIONS: usize = 64;
/// Probing is a system call, so it is rare while we call nobody.
const PROBE_GAP: Duration = Duration::from_micros(200);
const FRAME: u8 = 1;
const GOODBYE: u8 = 2;

/// The uGNI transport of one process.
pub struct Gni {
    local: Local,
    address: Vec<u8>,
    limits: Limits,
    /// It also owns the NIC, and so is dropped before the memory that the NIC uses.
    cache: Cache<Box<dyn Nic>>,
    exchange: Exchange,
    next_probe: Instant,
    connections: Vec<Connection>,
    indices: FxHashMap<Name, usize>,
    mailbox_blocks: Vec<(Slots, MemoryHandle)>,
    /// A message's id is its slot here.
    messages: Slots,
    message_owners: [usize; MESSAGES],
    free_messages: Vec<usize>,
    /// A post's id is its transfer's place here, and also its bounce buffer.
    transfers: [Option<Transfer>; TRANSFERS],
    bounces: (Slots, MemoryHandle),
    /// The transfers whose next post the NIC has not yet taken, the oldest first.
    unposted: Vec<usize>,
    /// Events other than frames, until the end of a poll.
    deferred: Vec<Event<'static>>,
    watchdog: Watchdog,
}

struct Connection {
    link: Link,
    /// The callee's.
    secret: Secret,
    endpoint: Endpoint,
    mailbox: Mailbox,
    /// Whether we know the peer's mailbox.
    is_open: bool,
    said_goodbye: bool,
    has_ended: bool,
    /// Whether the latest message found no credit.
    is_refused: bool,
    messages_in_flight: usize,
    /// For how many ticks we have waited for the peer in vain.
    silence: u32,
}

impl Connection {
    fn new(peer: Name, secret: Secret, endpoint: Endpoint, mailbox: Mailbox) -> Self {
        let (is_open, said_goodbye, has_ended, is_refused, messages_in_flight, silence) = Default::default();
        let link = Link { peer, lane: 0 };
        Self {
            link,
            secret,
            endpoint,
            mailbox,
            is_open,
            said_goodbye,
            has_ended,
            is_refused,
            messages_in_flight,
            silence,
        }
    }
}

impl Gni {
    /// Opens the Cray's NIC or, where there is no libugni, the software NIC.
    pub fn open(local: Local) -> Result<Self, TransportError> {
        match Libugni::open()? {
            Some(nic) => Self::over(Box::new(nic), local),
            None => Self::simulated(local, Some(GNI_FAULT_SEED.get()?).filter(|&seed| seed != 0)),
        }
    }

    /// Opens the software NIC. With a seed it delays, reorders and fails operations.
    pub fn simulated(local: Local, seed: Option<u64>) -> Result<Self, TransportError> {
        Self::over(Box::new(SoftwareNic::open(local, seed)?), local)
    }

    fn over(mut nic: Box<dyn Nic>, local: Local) -> Result<Self, TransportError> {
        let wildcard = nic.create_endpoint(None)?;
        let bounces = Slots::new(TRANSFERS, BOUNCE_BYTES);
        // SAFETY: no peer is given the handle, and the memory outlives the NIC.
        let bounce_memory = unsafe { nic.register(bounces.pages(), true, false) }?;
        Ok(Self {
            local,
            address: [nic.station().as_bytes(), &nic.route()].concat(),
            limits: Limits {
                max_body: MAX_BODY,
                eager: EAGER,
                max_transfer: nic.max_post(),
                can_read: true,
                can_write: true,
                can_atomic: true,
                is_offloaded: true,
            },
            exchange: Exchange::new(nic.as_mut(), wildcard)?,
            cache: Cache::new(nic, CACHED_REGISTRATIONS)?,
            next_probe: Instant::now(),
            connections: Vec::new(),
            indices: FxHashMap::default(),
            mailbox_blocks: Vec::new(),
            messages: Slots::new(MESSAGES, MAX_MESSAGE),
            message_owners: [0; _],
            free_messages: (0..MESSAGES).collect(),
            transfers: [const { None }; _],
            bounces: (bounces, bounce_memory),
            unposted: Vec::new(),
            deferred: Vec::new(),
            watchdog: Watchdog::new()?,
        })
    }

    fn nic(&mut self) -> &mut dyn Nic {
        self.cache.registrar_mut().as_mut()
    }

    /// The index of a connection that takes output, or will once it is open.
    fn usable(&self, link: Link) -> Option<usize> {
        let is_usable = |connection: &Connection| !connection.has_ended && !connection.said_goodbye;
        self.indices.get(&link.peer).copied().filter(|&index| is_usable(&self.connections[index]))
    }

    fn say(&mut self, index: usize, tag: u8, [a, b, c]: Head, body: &[u8]) -> Result<(), SendError> {
        let connection = &mut self.connections[index];
        let &slot = self.free_messages.last().filter(|_| connection.is_open).ok_or(SendError::Full)?;
        let header: Header = [a, b, c, body.len() as u64];
        let len = self.messages.fill(slot, header.as_bytes(), body);
        let message = &self.messages.bytes(slot)[..len];
        // SAFETY: the slot is not free again before its event.
        let sent = unsafe {
            self.cache.registrar_mut().send_message(connection.endpoint, slot as u32, tag, message)
        };
        connection.is_refused = sent.is_err();
        match sent {
            Ok(()) => {
                (connection.messages_in_flight, connection.silence) = (connection.messages_in_flight + 1, 0);
                self.message_owners[slot] = index;
                self.free_messages.pop();
                Ok(())
            }
            Err(Code::NOT_DONE) => Err(SendError::Full),
            Err(code) => {
                self.fail(index, code.into());
                Err(SendError::Lost)
            }
        }
    }

    /// Empties a mailbox. An event does not say how many messages can be read, or that any can.
    fn drain(&mut self, index: usize, sink: &mut dyn FnMut(Event<'_>)) {
        while let Some(connection) = self.connections.get_mut(index).filter(|it| it.is_open && !it.has_ended)
        {
            let (link, mut ending) = (connection.link, None);
            let taken = self.cache.registrar_mut().take_message(connection.endpoint, &mut |tag, message| {
                let header = Header::read_from_prefix(message).ok();
                match header.and_then(|([a, b, c, len], rest)| Some(([a, b, c], rest.get(..len as usize)?))) {
                    Some((head, body)) if tag == FRAME => sink(Event::Frame { link, head, body }),
                    Some(_) => ending = Some(None),
                    None => ending = Some(Some(TransportError::Invalid("message"))),
                }
            });
            match (taken, ending) {
                (Ok(false), _) => return,
                (Ok(true), None) => connection.silence = 0,
                (Ok(true), Some(error)) => self.end(index, error),
                (Err(code), _) => self.fail(index, code.into()),
            }
        }
    }

    fn complete(&mut self, event: LocalEvent, sink: &mut dyn FnMut(Event<'_>)) {
        let (index, has_failed) = match event {
            LocalEvent::Sent { id, verdict } => {
                let index = self.message_owners[id as usize];
                self.free_messages.push(id as usize);
                self.connections[index].messages_in_flight -= 1;
                (index, verdict != Verdict::Success)
            }
            LocalEvent::Posted { id, verdict } => {
                (self.advance(id as usize, verdict), verdict == Verdict::Fatal)
            }
        };
        if has_failed {
            // A goodbye in the mailbox would explain it.
            self.drain(index, sink);
            self.fail(index, Code::TRANSACTION_ERROR.into());
        }
    }

    /// After our goodbye, a failure only shows that the peer has gone too.
    fn fail(&mut self, index: usize, error: TransportError) {
        self.end(index, (!self.connections[index].said_goodbye).then_some(error));
    }

    fn end(&mut self, index: usize, error: Option<TransportError>) {
        let connection = &mut self.connections[index];
        if !mem::replace(&mut connection.has_ended, true) {
            self.deferred.push(Event::end_of(connection.link, error));
        }
    }

    /// The NIC reports a dead peer only to those who reach it, not to those who wait for it.
    fn check_silences(&mut self) {
        for index in 0..self.connections.len() {
            let connection = &mut self.connections[index];
            let is_waiting = !connection.is_open || connection.is_refused || connection.said_goodbye;
            if is_waiting
                && !connection.has_ended
                && let Err(error) = self.watchdog.count(&mut connection.silence)
            {
                self.fail(index, error);
            }
        }
    }
}

impl Transport for Gni {
    fn address(&self) -> Vec<u8> {
        self.address.clone()
    }

    fn limits(&self) -> Limits {
        self.limits
    }

    fn connect(&mut self, peer: Contact<'_>) -> Result<Route, TransportError> {
        let (station, route) =
            Station::read_from_prefix(peer.address).map_err(|_| TransportError::Invalid("uGNI address"))?;
        self.nic().add_route(station, peer.secret, route)?;
        self.open_link(peer.name, station, peer.secret)?;
        Ok(Route { lanes: 1, description: self.nic().name().into() })
    }

    fn send(&mut self, link: Link, head: Head, body: &[u8]) -> Result<(), SendError> {
        assert!(body.len() <= MAX_BODY, "the body exceeds the transport's limit");
        self.say(self.usable(link).ok_or(SendError::Lost)?, FRAME, head, body)
    }

    fn poll(&mut self, sink: &mut dyn FnMut(Event<'_>)) -> bool {
        let mut moved = self.nic().run();
        let now = Instant::now();
        if moved || self.exchange.is_telling() || now >= self.next_probe {
            self.next_probe = now + PROBE_GAP;
            while let Some(news) = self.exchange.poll(self.cache.registrar_mut().as_mut()) {
                self.hear(news, sink);
                moved = true;
            }
        }
        while let Some(event) = self.nic().remote_event() {
            match event {
                RemoteEvent::Message(index) => self.drain(index as usize, sink),
                RemoteEvent::Overrun => (0..self.connections.len()).for_each(|index| self.drain(index, sink)),
            }
            moved = true;
        }
        while let Some(event) = self.nic().local_event() {
            self.complete(event, sink);
            moved = true;
        }
        self.post_transfers();
        if self.watchdog.has_ticked() {
            self.check_silences();
        }
        moved |= !self.deferred.is_empty();
        self.deferred.drain(..).for_each(sink);
        moved
    }

    fn holds_output(&self) -> bool {
        self.cache.registrar().needs_to_run()
    }

    fn flush(&mut self) {
        self.nic().run();
    }

    fn arm(&mut self) -> Option<Duration> {
        self.cache.sweep();
        self.next_probe = Instant::now();
        let has_work = !self.deferred.is_empty() || !self.unposted.is_empty();
        Some(if has_work { Duration::ZERO } else { self.nic().arm().min(TICK) })
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.cache.registrar().descriptor()
    }

    fn sever(&mut self, link: Link) {
        if let Some(&index) = self.indices.get(&link.peer) {
            self.end(index, Some(TransportError::severed()));
        }
    }

    fn close(&mut self) -> bool {
        for index in 0..self.connections.len() {
            if self.usable(self.connections[index].link).is_some() {
                self.connections[index].said_goodbye = self.say(index, GOODBYE, [0; 3], &[]).is_ok();
            }
        }
        // A peer cannot read what we sent before it has our datagram.
        let is_delivered =
            |it: &Connection| it.said_goodbye && it.messages_in_flight == 0 && !self.exchange.is_telling();
        self.connections.iter().all(|connection| connection.has_ended || is_delivered(connection))
    }

    unsafe fn expose(&mut self, at: *mut u8, len: usize, writable: bool) -> Result<Exposure, TransportError> {
        let entrance = |memory: &MemoryHandle| Entrance {
            origin: None,
            key: memory.as_bytes().into(),
            takes_atomics: true,
        };
        // SAFETY: our caller makes the same promise.
        unsafe { self.cache.expose(at, len, writable, entrance) }
    }

    fn conceal(&mut self, exposure: Exposure) {
        self.cache.conceal(exposure);
    }

    unsafe fn start(
        &mut self,
        link: Link,
        operation: Operation<'_>,
        token: u64,
    ) -> Result<(), TransportError> {
        let connection = self.usable(link).ok_or_else(TransportError::link_ended)?;
        // SAFETY: our caller makes the same promise.
        unsafe { self.start_transfer(connection, operation, token) }
    }
}
