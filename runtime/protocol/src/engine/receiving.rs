//! Receiving: matching, eager messages, and the bound on what is stored for receives yet to come.

use obelia_datatype::Buffer;

use super::{
    Engine, Violation,
    arrival::{Arrival, Payload},
};
use crate::{
    Envelope, Outcome, Peer, Status,
    frame::{Frame, PeerSendId},
    slots::{Completer, Origin, Ticket},
    wire::{Bytes, Wire},
};

/// Far above any transport's eager limit. It keeps a false length from making us allocate.
const LONGEST_EAGER: usize = 16 << 20;

pub(super) struct Receive {
    /// `None` for any source.
    pub from: Option<Peer>,
    pub buffer: Buffer,
    pub completer: Completer,
}

impl Receive {
    /// Stores what fits of the bytes at `offset` of the message.
    #[inline(always)]
    fn store(&self, offset: usize, bytes: &[u8]) {
        if let Some(room) = self.buffer.len().checked_sub(offset) {
            self.buffer.unpack(offset, &bytes[..bytes.len().min(room)]);
        }
    }
}

/// An eager message of several frames.
pub(super) struct Assembly {
    envelope: Envelope,
    total: usize,
    received: usize,
    /// Without a receive it is matched again when it is whole. Nothing of its sender's can overtake it.
    into: Result<Receive, Vec<u8>>,
}

impl Assembly {
    pub fn receive(&self) -> Option<(Envelope, &Receive)> {
        Some((self.envelope, self.into.as_ref().ok()?))
    }

    pub fn into_receive(self) -> Option<(Envelope, Receive)> {
        Some((self.envelope, self.into.ok()?))
    }
}

/// Counts the payload of unexpected messages. Past the bound, each peer that adds to it is asked to send
/// envelopes only, until half has been received. No message is ever refused.
pub(super) struct Hoard {
    pub bytes: usize,
    bound: usize,
    throttled: Vec<Peer>,
}

impl Hoard {
    pub fn new(bound: usize) -> Self {
        Self { bytes: 0, bound, throttled: Vec::new() }
    }

    pub fn has_room(&self, bytes: usize) -> bool {
        self.bytes + bytes <= self.bound
    }
}

impl<W: Wire> Engine<W> {
    /// Posts a receive. The caller then pumps, if there is a backlog.
    #[inline(always)]
    pub fn receive(&mut self, from: Option<Peer>, pattern: Envelope, buffer: Buffer) -> Ticket {
        if !self.unexpected.is_empty() || self.failure.is_some() {
            // With a copy, the fast path need not put the buffer in memory.
            return self.match_or_post(from, pattern.to_words().into(), buffer.clone());
        }
        let (ticket, completer) = self.slots.open(pattern.context, Origin::Receive(self.posted.next_key()));
        self.posted.push(pattern, Receive { from, buffer, completer });
        ticket
    }

    /// Whether the next message to arrive can go straight to a receive that has not been posted.
    #[inline(always)]
    pub fn is_at_rest(&self) -> bool {
        self.posted.is_empty() && self.unexpected.is_empty() && !self.has_backlog() && self.failure.is_none()
    }

    #[inline(never)]
    fn match_or_post(&mut self, from: Option<Peer>, pattern: (u64, u64), buffer: Buffer) -> Ticket {
        let pattern = Envelope::from_words(pattern.into());
        let (ticket, completer) = self.slots.open(pattern.context, Origin::Receive(self.posted.next_key()));
        let receive = Receive { from, buffer, completer };
        if let Some((envelope, arrival)) = self.claim(pattern) {
            self.deliver(receive, envelope, arrival);
        } else if let Some(failure) = receive.from.and_then(|peer| self.failure_of(peer)) {
            self.slots.complete(receive.completer, Status::ended(pattern, Outcome::Failed(failure)));
        } else {
            self.posted.push(pattern, receive);
        }
        ticket
    }

    pub fn probe(&mut self, pattern: Envelope) -> Option<Status> {
        let (envelope, arrival) = self.unexpected.peek(pattern)?;
        Some(Status::received(envelope, arrival.total, usize::MAX))
    }

    /// Takes a message out of matching.
    pub fn claim(&mut self, pattern: Envelope) -> Option<(Envelope, Arrival)> {
        self.unexpected.take(pattern).inspect(|(_, arrival)| self.forget(arrival))
    }

    pub fn receive_claimed(&mut self, envelope: Envelope, arrival: Arrival, buffer: Buffer) -> Ticket {
        let (ticket, completer) = self.slots.open(envelope.context, Origin::Task);
        self.deliver(Receive { from: Some(arrival.peer), buffer, completer }, envelope, arrival);
        ticket
    }

    /// A whole message is here. Tells whether a receive took it.
    #[inline(always)]
    pub(super) fn on_message(
        &mut self,
        peer: Peer,
        envelope: Envelope,
        body: &[u8],
        send: Option<PeerSendId>,
    ) -> bool {
        let Some(receive) = self.posted.take(envelope) else {
            self.keep_copy(peer, envelope.to_words().into(), body, send);
            return false;
        };
        self.fill(receive, peer, envelope, body, send);
        true
    }

    #[inline(always)]
    fn fill(
        &mut self,
        receive: Receive,
        peer: Peer,
        envelope: Envelope,
        body: &[u8],
        send: Option<PeerSendId>,
    ) {
        receive.store(0, body);
        self.slots.complete(receive.completer, Status::received(envelope, body.len(), receive.buffer.len()));
        if let Some(send) = send {
            self.endpoints.tell(peer, Frame::Done(send));
        }
    }

    pub(super) fn on_start(
        &mut self,
        peer: Peer,
        envelope: Envelope,
        total: usize,
        body: &[u8],
    ) -> Result<(), Violation> {
        let assembly = &mut self.endpoints.get(peer).assembly;
        if assembly.is_some() || total > LONGEST_EAGER {
            return Err(Violation);
        }
        let into = self.posted.take(envelope).ok_or_else(|| Vec::with_capacity(total));
        *assembly = Some(Assembly { envelope, total, received: 0, into });
        self.on_more(peer, body)
    }

    pub(super) fn on_more(&mut self, peer: Peer, body: &[u8]) -> Result<(), Violation> {
        let place = &mut self.endpoints.get(peer).assembly;
        let assembly = place
            .as_mut()
            .filter(|assembly| body.len() <= assembly.total - assembly.received)
            .ok_or(Violation)?;
        match &mut assembly.into {
            Ok(receive) => receive.store(assembly.received, body),
            Err(aside) => aside.extend_from_slice(body),
        }
        assembly.received += body.len();
        if let Some(Assembly { envelope, total, into, .. }) =
            place.take_if(|assembly| assembly.received == assembly.total)
        {
            match into {
                Ok(receive) => self
                    .slots
                    .complete(receive.completer, Status::received(envelope, total, receive.buffer.len())),
                Err(aside) => self
                    .arrive(envelope, Arrival { peer, total, payload: Payload::Stored(aside.into(), None) }),
            }
        }
        Ok(())
    }

    pub(super) fn on_announce(
        &mut self,
        peer: Peer,
        envelope: Envelope,
        send: PeerSendId,
        body: &[u8],
    ) -> Result<(), Violation> {
        let (total, key) = body.split_first_chunk().ok_or(Violation)?;
        let payload = Payload::Announced(send, Bytes::from_slice(key));
        self.arrive(envelope, Arrival { peer, total: u64::from_le_bytes(*total) as usize, payload });
        Ok(())
    }

    pub(super) fn on_revoke(&mut self, peer: Peer, envelope: Envelope, send: PeerSendId) {
        if let Some((_, arrival)) = self.unexpected.take_if(envelope, |arrival| arrival.is_from(peer, send)) {
            self.forget(&arrival);
            self.endpoints.tell(peer, Frame::Revoked(send));
        }
    }

    fn arrive(&mut self, envelope: Envelope, arrival: Arrival) {
        match self.posted.take(envelope) {
            Some(receive) => self.deliver(receive, envelope, arrival),
            None => self.keep(envelope, arrival),
        }
    }

    pub(super) fn deliver(
        &mut self,
        receive: Receive,
        envelope: Envelope,
        Arrival { peer, total, payload }: Arrival,
    ) {
        match payload {
            Payload::Stored(bytes, send) => self.fill(receive, peer, envelope, &bytes, send),
            Payload::Announced(send, key) => self.start_transfer((peer, send), key, receive, envelope, total),
            Payload::Own(id) => {
                self.sends.get(peer, id).into_iter().for_each(|send| receive.buffer.copy_from(&send.data));
                self.sends.finish(peer, id, Outcome::Done);
                self.slots
                    .complete(receive.completer, Status::received(envelope, total, receive.buffer.len()));
            }
        }
    }

    #[inline(never)]
    fn keep_copy(&mut self, peer: Peer, envelope: (u64, u64), body: &[u8], send: Option<PeerSendId>) {
        let envelope = Envelope::from_words(envelope.into());
        self.keep(
            envelope,
            Arrival { peer, total: body.len(), payload: Payload::Stored(Bytes::from_slice(body), send) },
        );
    }

    pub(super) fn keep(&mut self, envelope: Envelope, arrival: Arrival) {
        let (peer, bytes) = (arrival.peer, arrival.stored_bytes());
        if bytes > 0
            && !self.hoard.has_room(bytes)
            && !std::mem::replace(&mut self.endpoints.get(peer).is_throttling, true)
        {
            self.hoard.throttled.push(peer);
            self.endpoints.tell(peer, Frame::Throttle(true));
        }
        self.hoard.bytes += bytes;
        self.unexpected.push(envelope, arrival);
    }

    /// Accounts for a message that is no longer unexpected.
    fn forget(&mut self, arrival: &Arrival) {
        self.hoard.bytes -= arrival.stored_bytes();
        while self.hoard.bytes < self.hoard.bound / 2
            && let Some(peer) = self.hoard.throttled.pop()
        {
            self.endpoints.get(peer).is_throttling = false;
            self.endpoints.tell(peer, Frame::Throttle(false));
        }
    }
}
