//! libfabric, which is how Slingshot, EFA and Omni-Path are reached.
//!
//! One reliable-datagram endpoint talks to every peer, and each peer has one lane.
#![allow(unsafe_code)]

mod conversation;
mod endpoint;
mod ffi;
mod provider;

use std::{mem, os::fd::BorrowedFd, ptr, time::Duration};

use rustc_hash::{FxHashMap, FxHashSet};
use zerocopy::{FromBytes, IntoBytes};

use self::{
    conversation::{CREDITS, Conversation, FRAME, GOODBYE, HELLO, Header, Stage, ticket},
    endpoint::{Completion, Endpoint},
    provider::Provider,
};
use crate::{
    Action, Contact, Event, Exposure, Head, Limits, Link, Local, Name, Operation, Route, SendError,
    Transport, TransportError,
    registration::{self, Cache, Lease},
    slots::Slots,
    watchdog::{TICK, Watchdog},
};

/// With its header, this fits the buffers that providers send without a rendezvous of their own.
const MAX_BODY: usize = (16 << 10) - 128;
/// Requests are numbered: first the receives, then those that send a message or start an operation.
const RECEIVES: usize = 64;
const REQUESTS: usize = RECEIVES + 128;
/// How long to sleep when the provider cannot wake us, or must be asked again.
const NAP: Duration = Duration::from_millis(1);

/// The libfabric transport of one process.
pub struct Fabric {
    local: Local,
    address: Vec<u8>,
    limits: Limits,
    description: String,
    /// It also owns the endpoint.
    cache: Cache<Endpoint>,
    conversations: Vec<Conversation>,
    indices: FxHashMap<Name, usize>,
    /// The conversations that have a message due, which the provider has not yet taken.
    due: FxHashSet<usize>,
    /// The receives that the provider has not yet taken.
    to_offer: Vec<usize>,
    free_requests: Vec<usize>,
    requests: Vec<Option<Request>>,
    completions: Vec<Completion>,
    /// Events other than frames, until the end of a poll.
    deferred: Vec<Event<'static>>,
    watchdog: Watchdog,
}

struct Request {
    conversation: usize,
    /// The token of an operation, and its memory if the provider wants that registered.
    operation: Option<(u64, Option<Lease>)>,
}

impl Fabric {
    /// Loads libfabric, if it is wanted, and opens an endpoint of its best provider.
    pub fn open(local: Local) -> Result<Self, TransportError> {
        let provider = Provider::choose()?;
        let limits = Limits {
            max_body: MAX_BODY,
            eager: MAX_BODY,
            max_transfer: provider.max_message.min(64 << 20),
            can_read: true,
            can_write: true,
            can_atomic: false,
            is_offloaded: provider.is_hardware(),
        };
        let description = format!("{} on {}", provider.name, provider.device);
        let endpoint =
            Endpoint::open(provider, REQUESTS, Slots::new(REQUESTS, size_of::<Header>() + MAX_BODY))?;
        let mut fabric = Self {
            local,
            address: endpoint.address()?,
            limits,
            description,
            cache: Cache::new(endpoint, usize::MAX)?,
            conversations: Vec::new(),
            indices: FxHashMap::default(),
            due: FxHashSet::default(),
            to_offer: (0..RECEIVES).collect(),
            free_requests: (RECEIVES..REQUESTS).collect(),
            requests: (0..REQUESTS).map(|_| None).collect(),
            completions: Vec::new(),
            deferred: Vec::new(),
            watchdog: Watchdog::new()?,
        };
        fabric.flush();
        Ok(fabric)
    }

    fn index_or_insert(&mut self, peer: Name, ticket: conversation::Ticket) -> usize {
        *self.indices.entry(peer).or_insert_with(|| {
            self.conversations.push(Conversation::new(peer, ticket));
            self.conversations.len() - 1
        })
    }

    /// The index of a conversation that may go on.
    fn talking(&self, link: Link) -> Result<usize, TransportError> {
        let index =
            self.indices.get(&link.peer).filter(|&&index| self.conversations[index].stage == Stage::Talking);
        index.copied().ok_or_else(TransportError::link_ended)
    }

    /// Has `post` make a request with a free number, to the provider's number for the peer.
    fn request(
        &mut self,
        index: usize,
        post: impl FnOnce(&mut Endpoint, usize, u64) -> Result<(), TransportError>,
    ) -> Result<usize, TransportError> {
        let conversation = &mut self.conversations[index];
        let (&number, to) =
            self.free_requests.last().zip(conversation.address).ok_or(TransportError::Busy)?;
        let result = post(self.cache.registrar_mut(), number, to);
        conversation.is_refused = result.is_err();
        match &result {
            Ok(()) => {
                conversation.in_flight += 1;
                self.requests[number] = Some(Request { conversation: index, operation: None });
                self.free_requests.pop();
            }
            Err(TransportError::Busy) => {}
            Err(error) => self.fail(index, error.clone()),
        }
        result.map(|()| number)
    }

    fn say(&mut self, index: usize, kind: u16, head: Head, body: &[u8]) -> Result<(), TransportError> {
        let header = self.conversations[index].header(self.local.name, kind, head);
        self.request(index, |endpoint, slot, to| {
            let len = endpoint.messages.fill(slot, header.as_bytes(), body);
            endpoint.send(slot, len, to)
        })?;
        self.conversations[index].note_sent(kind);
        Ok(())
    }

    /// Sends what must precede any frame. What the provider does not take is tried again by each poll.
    fn say_due(&mut self, index: usize) -> Result<(), TransportError> {
        while let Some(kind) = self.conversations[index].due() {
            let body = if kind == HELLO { self.address.clone() } else { Vec::new() };
            self.say(index, kind, [0; 3], &body).inspect_err(|_| _ = self.due.insert(index))?;
        }
        Ok(())
    }

    fn complete(&mut self, Completion { request, result }: Completion, sink: &mut dyn FnMut(Event<'_>)) {
        if request < RECEIVES {
            if let Ok(len) = result {
                self.receive(request, len, sink);
            }
            return self.to_offer.push(request);
        }
        // A request that was written off stays taken.
        let Some(Request { conversation: index, operation }) = self.requests[request].take() else { return };
        self.free_requests.push(request);
        let conversation = &mut self.conversations[index];
        (conversation.in_flight, conversation.silence) = (conversation.in_flight - 1, 0);
        let explain = |code: isize| TransportError::Broken(self.cache.registrar_mut().provider.explain(code));
        let result = result.map(drop).map_err(explain);
        if let Err(error) = &result {
            self.fail(index, error.clone());
        }
        if let Some(operation) = operation {
            self.finish(operation, result);
        }
    }

    fn finish(&mut self, (token, lease): (u64, Option<Lease>), result: Result<(), TransportError>) {
        lease.into_iter().for_each(|lease| self.cache.release(lease));
        self.deferred.push(Event::Done { token, result });
    }

    fn receive(&mut self, slot: usize, len: usize, sink: &mut dyn FnMut(Event<'_>)) -> Option<()> {
        let (header, _) =
            Header::read_from_prefix(self.cache.registrar_mut().messages.bytes(slot).get(..len)?).ok()?;
        let index = self.identify(&header)?;
        let conversation = &mut self.conversations[index];
        let body = &self.cache.registrar_mut().messages.bytes(slot)[size_of::<Header>()..len];
        match conversation.admit(&header, body) {
            Ok(false) => {}
            Ok(true) if header.kind == FRAME && !conversation.has_ended => {
                sink(Event::Frame { link: Link { peer: header.from, lane: 0 }, head: header.head, body });
            }
            Ok(true) => {
                let body = body.to_vec();
                self.act_on(index, &header, &body, sink);
            }
            Err(error) => self.fail(index, error),
        }
        while let Some((header, body)) = self.conversations[index].next_early() {
            self.act_on(index, &header, &body, sink);
        }
        self.say_due(index).ok()
    }

    /// Whose message this is, unless it is a stranger's.
    fn identify(&mut self, header: &Header) -> Option<usize> {
        if let Some(&index) = self.indices.get(&header.from) {
            let known = &self.conversations[index];
            if header.ticket == known.ticket || Some(header.ticket) == known.their_ticket {
                return Some(index);
            }
        }
        (header.ticket == ticket(header.from, self.local.name, &self.local.secret)).then_some(())?;
        let index = self.index_or_insert(header.from, header.ticket);
        self.conversations[index].their_ticket = Some(header.ticket);
        Some(index)
    }

    fn act_on(&mut self, index: usize, header: &Header, body: &[u8], sink: &mut dyn FnMut(Event<'_>)) {
        let (conversation, link) = (&mut self.conversations[index], Link { peer: header.from, lane: 0 });
        match header.kind {
            _ if conversation.has_ended => {}
            FRAME => sink(Event::Frame { link, head: header.head, body }),
            HELLO if conversation.address.is_none() => match self.cache.registrar_mut().insert(body) {
                Ok(address) => conversation.address = Some(address),
                Err(error) => self.fail(index, error),
            },
            GOODBYE => {
                // Our own goodbye tells the peer that all has arrived.
                conversation.has_ended = true;
                conversation.stage =
                    if conversation.stage == Stage::Left { Stage::Left } else { Stage::Leaving };
                self.deferred.push(Event::Closed { link });
            }
            _ => {}
        }
    }

    /// Ends a conversation. After our goodbye, a failure only shows that the peer has gone too.
    fn fail(&mut self, index: usize, error: TransportError) {
        let conversation = &mut self.conversations[index];
        let error = (mem::replace(&mut conversation.stage, Stage::Left) != Stage::Left).then_some(error);
        if !mem::replace(&mut conversation.has_ended, true) {
            conversation.silence = 0;
            self.deferred.push(Event::end_of(Link { peer: conversation.peer, lane: 0 }, error));
        }
    }

    /// Some providers retry for ever, or never complete what a dead peer left unanswered.
    fn check_silences(&mut self) {
        for index in 0..self.conversations.len() {
            // A send may complete before it has arrived, so only its credit shows that the peer is there.
            if self.conversations[index].stage == Stage::Talking
                && self.conversations[index].credits.owed() > 0
            {
                // After a refusal they are still owed at the next tick.
                let _ = self.say_due(index).and_then(|()| self.say(index, CREDITS, [0; 3], &[]));
            }
            let conversation = &mut self.conversations[index];
            if !conversation.is_waiting() {
                conversation.silence = 0;
            } else if let Err(error) = self.watchdog.count(&mut conversation.silence) {
                conversation.in_flight = 0;
                self.fail(index, error.clone());
                for number in RECEIVES..REQUESTS {
                    let request = self.requests[number].take_if(|request| request.conversation == index);
                    if let Some(operation) = request.and_then(|request| request.operation) {
                        self.finish(operation, Err(error.clone()));
                    }
                }
            }
        }
    }
}

impl Transport for Fabric {
    fn address(&self) -> Vec<u8> {
        self.address.clone()
    }

    fn limits(&self) -> Limits {
        self.limits
    }

    fn connect(&mut self, peer: Contact<'_>) -> Result<Route, TransportError> {
        if self.indices.get(&peer.name).is_none_or(|&index| self.conversations[index].address.is_none()) {
            let address = self.cache.registrar_mut().insert(peer.address)?;
            let index = self.index_or_insert(peer.name, ticket(self.local.name, peer.name, &peer.secret));
            self.conversations[index].address = Some(address);
            self.due.insert(index);
        }
        Ok(Route { lanes: 1, description: self.description.clone() })
    }

    fn send(&mut self, link: Link, head: Head, body: &[u8]) -> Result<(), SendError> {
        assert!(body.len() <= MAX_BODY, "the body exceeds the transport's limit");
        let sent = self.talking(link).and_then(|index| {
            self.say_due(index)?;
            self.conversations[index].credits.allow_frame().then_some(()).ok_or(TransportError::Busy)?;
            self.say(index, FRAME, head, body)
        });
        sent.map_err(
            |error| if matches!(error, TransportError::Busy) { SendError::Full } else { SendError::Lost },
        )
    }

    fn poll(&mut self, sink: &mut dyn FnMut(Event<'_>)) -> bool {
        let mut completions = mem::take(&mut self.completions);
        self.cache.registrar_mut().poll(&mut completions);
        let moved = !completions.is_empty();
        completions.drain(..).for_each(|completion| self.complete(completion, sink));
        self.completions = completions;
        self.flush();
        if self.watchdog.has_ticked() {
            self.check_silences();
        }
        let moved = moved || !self.deferred.is_empty();
        self.deferred.drain(..).for_each(sink);
        moved
    }

    fn holds_output(&self) -> bool {
        false
    }

    fn flush(&mut self) {
        self.to_offer.retain(|&slot| self.cache.registrar_mut().receive(slot).is_err());
        for index in mem::take(&mut self.due) {
            // It is listed again if it has to be.
            let _ = self.say_due(index);
        }
    }

    fn arm(&mut self) -> Option<Duration> {
        self.cache.sweep();
        let is_waiting = || self.conversations.iter().any(|it| !it.has_ended && it.is_refused);
        let must_retry = !self.due.is_empty() || !self.to_offer.is_empty() || is_waiting();
        Some(match self.cache.registrar_mut().arm() {
            _ if !self.deferred.is_empty() => Duration::ZERO,
            Err(TransportError::Busy) => Duration::ZERO,
            Ok(()) if !must_retry => TICK,
            _ => NAP,
        })
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.cache.registrar().bell()
    }

    fn sever(&mut self, link: Link) {
        let index = self.index_or_insert(link.peer, ticket(link.peer, self.local.name, &self.local.secret));
        self.fail(index, TransportError::severed());
    }

    fn close(&mut self) -> bool {
        for (index, conversation) in self.conversations.iter_mut().enumerate() {
            if conversation.stage == Stage::Talking {
                conversation.stage = Stage::Leaving;
                self.due.insert(index);
            }
        }
        self.flush();
        !self.conversations.iter().any(Conversation::is_waiting)
    }

    unsafe fn expose(&mut self, at: *mut u8, len: usize, writable: bool) -> Result<Exposure, TransportError> {
        let entrance = self.cache.registrar_mut().entrance();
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
        let Operation { action: action @ (Action::Read | Action::Write), local, len, .. } = operation else {
            return Err(TransportError::Unsupported);
        };
        let (index, target) = (self.talking(link)?, registration::target(&operation, 0)?);
        self.free_requests.last().ok_or(TransportError::Busy)?;
        let must_register = self.cache.registrar_mut().provider.registration_mode & ffi::MR_LOCAL != 0;
        // SAFETY: our caller leaves the memory to us until `Done`, before which the lease is released.
        let lease = must_register
            .then(|| unsafe { self.cache.acquire(local, len, action == Action::Read) })
            .transpose()?;
        let memory = lease.as_ref().map_or(ptr::null_mut(), |lease| self.cache.handle(lease).descriptor());
        // SAFETY: as above.
        match self.request(index, |endpoint, number, to| unsafe {
            endpoint.access(number, &operation, memory, (to, target))
        }) {
            Ok(number) => {
                self.requests[number] = Some(Request { conversation: index, operation: Some((token, lease)) })
            }
            Err(error) => {
                lease.into_iter().for_each(|lease| self.cache.release(lease));
                return Err(error);
            }
        }
        Ok(())
    }
}
