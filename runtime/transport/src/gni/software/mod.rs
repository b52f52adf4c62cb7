//! A NIC in software, so that the transport runs, unchanged, where there is no Cray.
//!
//! It refuses whatever the real one is documented to refuse. Given a seed it also does what the
//! real one is allowed to: it delays and reorders packets, times datagrams out, fails transactions,
//! runs short of resources and overruns its remote queue.
#![allow(unsafe_code)]

mod cable;
mod memory;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
    os::fd::BorrowedFd,
    time::Duration,
};

use rustc_hash::FxHashMap;

use self::{
    cable::{Cable, Packet},
    memory::Memory,
};
use super::nic::{
    Code, Datagram, Datagrams, Endpoint, LOCAL_EVENTS, LocalEvent, Mailbox, MemoryHandle, Nic, Post,
    REMOTE_EVENTS, RemoteEvent, Station, Verdict,
};
use crate::{Local, Secret, TransportError};

/// What fits in one packet.
const MAX_POST: usize = 60 << 10;
const MAX_MESSAGE: u32 = u16::MAX as u32;

// The first word of a packet's head. The second is an id, which the answer repeats.
const KNOCK: u64 = 0;
const KNOCK_ANSWER: u64 = 1;
const MESSAGE: u64 = 2;
const MESSAGE_STORED: u64 = 3;
const MESSAGE_RELEASED: u64 = 4;
const TRANSACTION: u64 = 5;
const TRANSACTION_DONE: u64 = 6;
const TRANSACTION_REFUSED: u64 = 7;

pub struct SoftwareNic {
    station: Station,
    cable: Cable,
    memory: Memory,
    /// The peer of each endpoint.
    endpoints: Vec<Option<Station>>,
    datagrams: BTreeMap<u64, PostedDatagram>,
    /// Peers' datagrams that have found no post yet.
    knocks: Vec<Packet>,
    mailboxes: FxHashMap<Station, Correspondence>,
    /// The messages and posts that await their event, with their peers.
    messages: FxHashMap<u32, Station>,
    posts: FxHashMap<u64, (Station, Post)>,
    local_events: VecDeque<LocalEvent>,
    remote_events: VecDeque<u32>,
    has_overrun: bool,
}

struct PostedDatagram {
    endpoint: Endpoint,
    ours: Datagram,
    /// Once it has ended: what it was swapped for, unless it timed out.
    outcome: Option<Option<(Station, Datagram)>>,
}

/// The messages between us and one peer. They may arrive before our mailbox is initialized.
#[derive(Default)]
struct Correspondence {
    /// Once it is: the peer's mailbox, and the event data for our messages.
    theirs: Option<(Mailbox, u32)>,
    sent: u64,
    released_by_them: u64,
    arrived: BTreeMap<u64, (u8, Vec<u8>)>,
    taken: u64,
}

impl SoftwareNic {
    pub fn open(local: Local, seed: Option<u64>) -> Result<Self, TransportError> {
        let station = Station { address: fastrand::u32(..), instance: local.name.rank };
        let (endpoints, datagrams, knocks, mailboxes, messages, posts, local_events, remote_events) =
            Default::default();
        Ok(Self {
            station,
            cable: Cable::open(station, local, seed)?,
            memory: Memory::default(),
            endpoints,
            datagrams,
            knocks,
            mailboxes,
            messages,
            posts,
            local_events,
            remote_events,
            has_overrun: false,
        })
    }

    fn peer_of(&self, endpoint: Endpoint) -> Result<Station, Code> {
        self.endpoints.get(endpoint.0).copied().flatten().ok_or(Code::INVALID_PARAM)
    }

    fn check_room_for_event(&self) {
        let awaited = self.messages.len() + self.posts.len() + self.local_events.len();
        assert!(awaited < LOCAL_EVENTS, "a real NIC would lose an event of the local queue");
    }

    fn take_in(&mut self, packet: Packet) {
        let Packet { peer, head: [kind, id, detail], .. } = packet;
        match kind {
            KNOCK => self.knocks.push(packet),
            KNOCK_ANSWER => {
                if let Some(posted) = self.datagrams.get_mut(&id) {
                    posted.outcome.get_or_insert(packet.body.try_into().ok().map(|theirs| (peer, theirs)));
                }
            }
            MESSAGE => {
                let (message_id, event_data, tag) = (detail >> 32, detail as u32 >> 8, detail as u8);
                self.mailboxes.entry(peer).or_default().arrived.insert(id, (tag, packet.body));
                self.cable.send(peer, [MESSAGE_STORED, message_id, 0], Vec::new());
                if self.remote_events.len() < REMOTE_EVENTS && !self.cable.dice.one_in(16) {
                    self.remote_events.push_back(event_data);
                } else {
                    self.has_overrun = true;
                }
            }
            MESSAGE_STORED => {
                let sent = LocalEvent::Sent { id: id as u32, verdict: Verdict::Success };
                self.local_events.extend(self.messages.remove(&(id as u32)).map(|_| sent));
            }
            MESSAGE_RELEASED => self.mailboxes.entry(peer).or_default().released_by_them += 1,
            TRANSACTION => match self.memory.serve(&packet.body) {
                Some(data) => self.cable.send(peer, [TRANSACTION_DONE, id, 0], data),
                None => self.cable.send(peer, [TRANSACTION_REFUSED, id, 0], Vec::new()),
            },
            _ => {
                let Some((_, post)) = self.posts.remove(&id) else { return };
                // The answer is what gets lost, so a failed transaction has taken effect.
                let verdict = match kind {
                    TRANSACTION_DONE if self.cable.dice.one_in(8) => Verdict::Recoverable,
                    TRANSACTION_DONE if self.memory.land(&post, &packet.body).is_ok() => Verdict::Success,
                    _ => Verdict::Fatal,
                };
                self.local_events.push_back(LocalEvent::Posted { id, verdict });
            }
        }
    }

    /// Pairs each waiting knock with our post to its sender or, failing that, with a wildcard.
    fn answer_knocks(&mut self) {
        self.knocks.retain(|Packet { peer, head: [_, id, _], body }| {
            let pending = self.datagrams.values_mut().filter(|posted| posted.outcome.is_none());
            let fitting =
                pending.filter(|posted| self.endpoints[posted.endpoint.0].is_none_or(|bound| bound == *peer));
            let Some(posted) = fitting.max_by_key(|posted| self.endpoints[posted.endpoint.0].is_some())
            else {
                return true;
            };
            posted.outcome = Some(body[..].try_into().ok().map(|theirs| (*peer, theirs)));
            self.cable.send(*peer, [KNOCK_ANSWER, *id, 0], posted.ours.into());
            false
        });
    }

    /// Fails all that waits for a station that has died.
    fn mourn(&mut self, dead: Station) {
        let verdict = Verdict::Fatal;
        let messages = self.messages.extract_if(|_, peer| *peer == dead);
        self.local_events.extend(messages.map(|(id, _)| LocalEvent::Sent { id, verdict }));
        let posts = self.posts.extract_if(|_, (peer, _)| *peer == dead);
        self.local_events.extend(posts.map(|(id, _)| LocalEvent::Posted { id, verdict }));
        for posted in
            self.datagrams.values_mut().filter(|posted| self.endpoints[posted.endpoint.0] == Some(dead))
        {
            posted.outcome.get_or_insert(None);
        }
    }
}

impl Datagrams for SoftwareNic {
    fn post_datagram(&mut self, endpoint: Endpoint, id: u64, datagram: &Datagram) -> Result<(), Code> {
        if id == u64::MAX || self.datagrams.contains_key(&id) {
            return Err(Code::INVALID_PARAM);
        }
        if self.datagrams.values().any(|posted| posted.endpoint == endpoint) {
            return Err(Code::ERROR_RESOURCE);
        }
        // One that times out may or may not have been heard.
        let times_out = self.cable.dice.one_in(8);
        if let Ok(peer) = self.peer_of(endpoint)
            && !(times_out && self.cable.dice.one_in(2))
        {
            self.cable.send(peer, [KNOCK, id, 0], datagram.into());
        }
        self.datagrams
            .insert(id, PostedDatagram { endpoint, ours: *datagram, outcome: times_out.then_some(None) });
        self.answer_knocks();
        Ok(())
    }

    fn probe_datagram(&mut self) -> Option<u64> {
        self.datagrams.iter().find(|(_, posted)| posted.outcome.is_some()).map(|(&id, _)| id)
    }

    fn test_datagram(&mut self, endpoint: Endpoint, id: u64) -> Result<Option<(Station, Datagram)>, Code> {
        let posted = self
            .datagrams
            .get(&id)
            .filter(|posted| posted.endpoint == endpoint && !self.cable.dice.one_in(8));
        let outcome = posted.ok_or(Code::NO_MATCH)?.outcome.ok_or(Code::NOT_DONE)?;
        self.datagrams.remove(&id);
        Ok(outcome)
    }
}

impl Nic for SoftwareNic {
    fn name(&self) -> &'static str {
        "the software NIC"
    }

    fn station(&self) -> Station {
        self.station
    }

    fn max_post(&self) -> usize {
        MAX_POST
    }

    fn create_endpoint(&mut self, peer: Option<Station>) -> Result<Endpoint, Code> {
        self.endpoints.push(peer);
        Ok(Endpoint(self.endpoints.len() - 1))
    }

    unsafe fn register(
        &mut self,
        pages: Range<usize>,
        writable: bool,
        _: bool,
    ) -> Result<MemoryHandle, Code> {
        // SAFETY: our caller makes the same promise.
        unsafe { self.memory.register(pages, writable) }
    }

    fn deregister(&mut self, memory: MemoryHandle) {
        self.memory.deregister(memory);
    }

    fn mailbox_size(&self, mailbox: &Mailbox) -> Result<u32, Code> {
        let is_valid = mailbox.credits > 0 && mailbox.max_message <= MAX_MESSAGE;
        is_valid.then(|| u32::from(mailbox.credits) * mailbox.max_message).ok_or(Code::INVALID_PARAM)
    }

    fn init_messages(
        &mut self,
        endpoint: Endpoint,
        ours: &Mailbox,
        theirs: &Mailbox,
        event_data: u32,
    ) -> Result<(), Code> {
        self.memory.locate((ours.buffer + u64::from(ours.offset), ours.memory), ours.size as usize, true)?;
        let is_valid = ours.size >= self.mailbox_size(ours)? && theirs.size >= self.mailbox_size(theirs)?;
        let correspondence = self.mailboxes.entry(self.peer_of(endpoint)?).or_default();
        if !is_valid || event_data >= 1 << 24 || correspondence.theirs.is_some() {
            return Err(Code::INVALID_PARAM);
        }
        correspondence.theirs = Some((*theirs, event_data));
        Ok(())
    }

    unsafe fn send_message(
        &mut self,
        endpoint: Endpoint,
        id: u32,
        tag: u8,
        message: &[u8],
    ) -> Result<(), Code> {
        self.check_room_for_event();
        let peer = self.peer_of(endpoint)?;
        let correspondence = self.mailboxes.entry(peer).or_default();
        let (mailbox, event_data) = correspondence.theirs.ok_or(Code::INVALID_PARAM)?;
        if message.len() > mailbox.max_message as usize {
            return Err(Code::ERROR_RESOURCE);
        }
        if correspondence.sent >= correspondence.released_by_them + u64::from(mailbox.credits) {
            return Err(Code::NOT_DONE);
        }
        let detail = u64::from(id) << 32 | u64::from(event_data) << 8 | u64::from(tag);
        self.cable.send(peer, [MESSAGE, correspondence.sent, detail], message.into());
        correspondence.sent += 1;
        self.messages.insert(id, peer);
        Ok(())
    }

    fn take_message(&mut self, endpoint: Endpoint, read: &mut dyn FnMut(u8, &[u8])) -> Result<bool, Code> {
        let peer = self.peer_of(endpoint)?;
        let correspondence =
            self.mailboxes.get_mut(&peer).filter(|it| it.theirs.is_some()).ok_or(Code::INVALID_PARAM)?;
        let Some((tag, message)) = correspondence.arrived.remove(&correspondence.taken) else {
            return Ok(false);
        };
        correspondence.taken += 1;
        read(tag, &message);
        self.cable.send(peer, [MESSAGE_RELEASED, 0, 0], Vec::new());
        Ok(true)
    }

    unsafe fn post(&mut self, endpoint: Endpoint, post: &Post) -> Result<(), Code> {
        self.check_room_for_event();
        let peer = self.peer_of(endpoint)?;
        if !(1..=MAX_POST).contains(&post.len) {
            return Err(Code::INVALID_PARAM);
        }
        let request = self.memory.request(post)?;
        if self.cable.dice.one_in(16) {
            return Err(Code::ERROR_RESOURCE);
        }
        self.cable.send(peer, [TRANSACTION, post.id, 0], request);
        self.posts.insert(post.id, (peer, *post));
        Ok(())
    }

    fn local_event(&mut self) -> Option<LocalEvent> {
        self.local_events.pop_front()
    }

    fn remote_event(&mut self) -> Option<RemoteEvent> {
        let overrun = std::mem::take(&mut self.has_overrun).then_some(RemoteEvent::Overrun);
        overrun.or_else(|| self.remote_events.pop_front().map(RemoteEvent::Message))
    }

    fn route(&self) -> Vec<u8> {
        self.cable.route()
    }

    fn add_route(&mut self, to: Station, secret: Secret, route: &[u8]) -> Result<(), TransportError> {
        self.cable.add_route(to, secret, route)
    }

    fn run(&mut self) -> bool {
        let (packets, dead) = self.cable.run();
        let moved = !packets.is_empty() || !dead.is_empty();
        packets.into_iter().for_each(|packet| self.take_in(packet));
        dead.into_iter().for_each(|station| self.mourn(station));
        self.answer_knocks();
        moved
    }

    fn needs_to_run(&self) -> bool {
        self.cable.needs_to_run()
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.cable.descriptor()
    }

    fn arm(&mut self) -> Duration {
        let has_events = !self.local_events.is_empty() || !self.remote_events.is_empty() || self.has_overrun;
        if has_events || self.probe_datagram().is_some() { Duration::ZERO } else { self.cable.arm() }
    }
}
