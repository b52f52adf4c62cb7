//! One channel's protocol state. It does no I/O of its own and has no clock.
//!
//! Frames come in through [`Engine::on_frame`], which only queues its replies, because the wire is busy
//! lending the frame. [`Engine::pump`] sends what is queued.

mod arrival;
mod endpoint;
mod outbound;
mod receiving;
mod sends;
mod survey;
#[cfg(test)]
mod tests;
mod transfers;

pub(crate) use arrival::Arrival;
use endpoint::{Endpoints, Outgoing};
use obelia_transport::Head;
use receiving::{Hoard, Receive};
use sends::Sends;
pub(crate) use survey::transfer;
use transfers::Transfers;

use crate::{
    Envelope, Failure, Outcome, Peer, Status,
    frame::{Frame, Inbound},
    matching::{Posted, Unexpected},
    slots::{Origin, Slots, Ticket},
    wire::Wire,
};

pub(crate) struct Engine<W: Wire> {
    me: Peer,
    pub slots: Slots,
    endpoints: Endpoints,
    posted: Posted<Receive>,
    unexpected: Unexpected<Arrival>,
    hoard: Hoard,
    sends: Sends<W::Exposure>,
    pub transfers: Transfers,
    /// The first peer that was lost.
    pub failure: Option<Failure>,
}

/// A peer sent something that no engine would.
struct Violation;

impl<W: Wire> Engine<W> {
    pub fn new(me: Peer, unexpected_bytes: usize) -> Self {
        Self {
            me,
            slots: Slots::default(),
            endpoints: Endpoints::default(),
            posted: Posted::default(),
            unexpected: Unexpected::default(),
            hoard: Hoard::new(unexpected_bytes),
            sends: Sends::default(),
            transfers: Transfers::default(),
            failure: None,
        }
    }

    /// Handles a frame. Tells whether it gave the last posted receive its message, after which further
    /// messages are better left with the wire than copied aside.
    #[inline(always)]
    pub fn on_frame(&mut self, peer: Peer, head: Head, body: &[u8]) -> bool {
        if let Some(Frame::Whole(envelope)) = Inbound::decode(head) {
            return self.on_message(peer, envelope, body, None) && self.posted.is_empty();
        }
        if self.on_other_frame(peer, head, body).is_err() {
            self.lose(peer, Failure::new(format_args!("rank {} broke the protocol", peer.0)));
        }
        false
    }

    #[inline(never)]
    fn on_other_frame(&mut self, peer: Peer, head: Head, body: &[u8]) -> Result<(), Violation> {
        match Inbound::decode(head).ok_or(Violation)? {
            Frame::Whole(envelope) => _ = self.on_message(peer, envelope, body, None),
            Frame::Synchronous(envelope, send) => _ = self.on_message(peer, envelope, body, Some(send)),
            Frame::Start(envelope, total) => self.on_start(peer, envelope, total, body)?,
            Frame::More => self.on_more(peer, body)?,
            Frame::Announce(envelope, send) => self.on_announce(peer, envelope, send, body)?,
            Frame::Pull { send, from, to } => self.on_pull(peer, send, from..to)?,
            Frame::Data(send, offset) => self.on_data(peer, send, offset, body)?,
            Frame::Done(send) => self.sends.finish(peer, send, Outcome::Done),
            Frame::Revoke(envelope, send) => self.on_revoke(peer, envelope, send),
            Frame::Revoked(send) => self.sends.finish(peer, send, Outcome::Cancelled),
            Frame::Throttle(on) => self.endpoints.get(peer).is_throttled = on,
        }
        Ok(())
    }

    /// Withdraws an operation, if it is not too late.
    pub fn cancel(&mut self, wire: &mut W, ticket: &Ticket) {
        match ticket.about().1 {
            Origin::Receive(key)
                if self.posted.get(key).is_some_and(|receive| ticket.is_for(&receive.completer)) =>
            {
                if let Some((pattern, receive)) = self.posted.remove(key) {
                    self.slots.complete(receive.completer, Status::ended(pattern, Outcome::Cancelled));
                }
            }
            Origin::Send(peer) => self.cancel_send(peer, ticket),
            Origin::Receive(_) | Origin::Task => {}
        }
        self.pump(wire);
    }

    /// Fails everything that waits for `peer`, now or later. Receives from any source might, so they fail too.
    #[cold]
    pub fn lose(&mut self, peer: Peer, failure: Failure) {
        let endpoint = self.endpoints.get(peer);
        let failure = *endpoint.failure.get_or_insert(failure);
        self.failure.get_or_insert(failure);
        let failed = |envelope: Envelope| Status::ended(envelope, Outcome::Failed(failure));
        endpoint.route = None;
        endpoint.streams.clear();
        for outgoing in endpoint.queue.drain(..) {
            if let Outgoing::Message(send) = outgoing {
                self.slots.complete(send.completer, failed(send.envelope));
            }
        }
        if let Some((envelope, receive)) =
            endpoint.assembly.take().and_then(|assembly| assembly.into_receive())
        {
            self.slots.complete(receive.completer, failed(envelope));
        }
        self.sends.finish_all(peer, Outcome::Failed(failure));
        self.fail_transfers(peer, failure);
        let waiting = self.posted.iter().filter(|(.., receive)| receive.from.is_none_or(|from| from == peer));
        for key in Vec::from_iter(waiting.map(|(key, ..)| key)) {
            if let Some((pattern, receive)) = self.posted.remove(key) {
                self.slots.complete(receive.completer, failed(pattern));
            }
        }
    }

    pub fn failure_of(&mut self, peer: Peer) -> Option<Failure> {
        self.failure.and_then(|_| self.endpoints.get(peer).failure)
    }

    /// Whether something is queued for [`Self::pump`].
    #[inline(always)]
    pub fn has_backlog(&self) -> bool {
        self.endpoints.has_backlog() || self.sends.has_finished()
    }

    /// What is still alive, by kind. A program that has completed all its requests leaves nothing.
    pub fn live(&self) -> [(&'static str, usize); 3] {
        [
            ("requests", self.slots.live()),
            ("rendezvous sends", self.sends.len()),
            ("rendezvous receives", self.transfers.len()),
        ]
    }
}
