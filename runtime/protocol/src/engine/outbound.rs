//! Sending: at once where a message fits a frame, and otherwise through the endpoint's queues.

use std::{
    ops::Range,
    sync::atomic::{Ordering, fence},
};

use obelia_datatype::Buffer;
use obelia_segment::ring::INLINE_BYTES;
use obelia_transport::SendError;

use super::{
    Engine, Violation,
    arrival::{Arrival, Payload},
    endpoint::Outgoing,
    sends::{Offered, Send},
};
use crate::{
    Envelope, Failure, Mode, Outcome, Peer, Status,
    frame::{Frame, Outbound, SendId},
    slots::{Origin, Ticket},
    wire::{Route, Wire},
};

/// Data frames to one peer in one pass, so that a long message does not keep us from listening.
const STREAM_BURST: usize = 8;
/// A longer message to ourselves waits for its receive, and is then copied once.
const EAGER_TO_SELF: usize = 64 << 10;

impl<W: Wire> Engine<W> {
    /// The route to a peer for which nothing is queued, so that a frame may go straight to the wire.
    #[inline(always)]
    pub fn clear_route(&self, peer: Peer) -> Option<&Route> {
        self.endpoints.existing(peer).filter(|endpoint| endpoint.queue.is_empty())?.route.as_ref()
    }

    /// Sends a standard message of one frame without making a request. Tells whether it has left.
    #[inline]
    pub fn try_send(&mut self, wire: &mut W, peer: Peer, envelope: Envelope, data: &Buffer) -> bool {
        let Some(route) = self.clear_route(peer) else { return false };
        let is_throttled = self.endpoints.existing(peer).is_some_and(|endpoint| endpoint.is_throttled);
        data.len() <= if is_throttled { INLINE_BYTES } else { route.eager_frame }
            && wire.send(peer, route, Outbound::Whole(envelope).encode(), data, 0, data.len()).is_ok()
    }

    /// Starts any send. There is no ticket if it has already succeeded.
    #[inline(never)]
    pub fn send(
        &mut self,
        wire: &mut W,
        peer: Peer,
        envelope: Envelope,
        data: &Buffer,
        mode: Mode,
    ) -> Option<Ticket> {
        let (ticket, completer) = self.slots.open(envelope.context, Origin::Send(peer));
        let send = Send { envelope, data: data.clone(), mode, sent: 0, completer };
        if peer == self.me {
            self.send_to_self(send);
        } else {
            let queue = &mut self.endpoints.get(peer).queue;
            queue.push_back(Outgoing::Message(send));
            if queue.len() == 1 {
                self.pump_peer(wire, peer);
            }
        }
        self.release_finished(wire);
        if ticket.status().is_some_and(|status| status.outcome == Outcome::Done) {
            self.slots.retire(&ticket);
            return None;
        }
        Some(ticket)
    }

    fn send_to_self(&mut self, send: Send) {
        let (envelope, total) = (send.envelope, send.data.len());
        let is_eager = send.mode == Mode::Standard && total <= EAGER_TO_SELF && self.hoard.has_room(total);
        let id = self.sends.offer(Offered { peer: self.me, send, exposure: None });
        let mut arrival = Arrival { peer: self.me, total, payload: Payload::Own(id) };
        if let Some(receive) = self.posted.take(envelope) {
            return self.deliver(receive, envelope, arrival);
        }
        if is_eager && let Some(send) = self.sends.get(self.me, id) {
            arrival.payload = Payload::Stored(send.data.to_vec().into(), None);
            self.sends.finish(self.me, id, Outcome::Done);
        }
        self.keep(envelope, arrival);
    }

    /// Sends what is queued, as far as there is room. Tells whether anything moved.
    #[inline(never)]
    pub fn pump(&mut self, wire: &mut W) -> bool {
        let mut moved = false;
        for _ in 0..self.endpoints.backlog_len() {
            if let Some(peer) = self.endpoints.next_busy() {
                moved |= self.pump_peer(wire, peer);
            }
        }
        self.release_finished(wire) | moved
    }

    fn release_finished(&mut self, wire: &mut W) -> bool {
        let any = self.sends.has_finished();
        while let Some((Offered { send, exposure, .. }, outcome)) = self.sends.next_finished() {
            exposure.into_iter().for_each(|exposure| wire.conceal(exposure));
            self.slots.complete(send.completer, Status::ended(send.envelope, outcome));
        }
        any
    }

    fn pump_peer(&mut self, wire: &mut W, peer: Peer) -> bool {
        let endpoint = self.endpoints.get(peer);
        let route = match (endpoint.route, endpoint.failure) {
            (Some(route), _) => Ok(route),
            (None, Some(failure)) => Err(failure),
            (None, None) => wire.route(peer).inspect(|route| endpoint.route = Some(*route)),
        };
        let route = match route {
            Ok(route) => route,
            Err(failure) => {
                self.lose(peer, failure);
                return true;
            }
        };
        let (mut steps, mut streamed) = (0, 0);
        let is_drained = loop {
            let endpoint = self.endpoints.get(peer);
            let step = if let Some(outgoing) = endpoint.queue.pop_front() {
                self.send_queued(wire, peer, &route, outgoing)
            } else if streamed < STREAM_BURST
                && let Some((id, range)) = endpoint.streams.pop_front()
            {
                streamed += 1;
                self.send_data(wire, peer, &route, id, range)
            } else {
                break endpoint.streams.is_empty();
            };
            match step {
                Ok(()) => steps += 1,
                Err(SendError::Full) => break false,
                Err(SendError::Lost) => {
                    let has_left = || Failure::new(format_args!("rank {} has left", peer.0));
                    self.lose(peer, wire.route(peer).err().unwrap_or_else(has_left));
                    return true;
                }
            }
        };
        if !is_drained {
            self.endpoints.busy(peer);
        }
        steps > 0
    }

    /// Takes one step with the head of the queue, and puts back what remains of it.
    fn send_queued(
        &mut self,
        wire: &mut W,
        peer: Peer,
        route: &Route,
        outgoing: Outgoing,
    ) -> Result<(), SendError> {
        let (result, rest) = match outgoing {
            Outgoing::Message(send) => self.send_message(wire, peer, route, send),
            Outgoing::Fetch(send) => (Ok(()), self.fetch(wire, peer, route, send).map(Outgoing::Control)),
            Outgoing::Control(frame) => match wire.send_bytes(peer, route, frame.encode(), &[]) {
                Err(SendError::Full) => (Err(SendError::Full), Some(outgoing)),
                // A peer that has left in good order waits for nothing.
                Ok(()) | Err(SendError::Lost) => (Ok(()), None),
            },
            Outgoing::Offer(frame, body) => {
                let result = wire.send_bytes(peer, route, frame.encode(), &body);
                (result, result.is_err().then_some(Outgoing::Offer(frame, body)))
            }
        };
        rest.into_iter().for_each(|rest| self.endpoints.get(peer).queue.push_front(rest));
        result
    }

    /// The protocol is chosen here, at the last moment, so that a throttle holds back queued messages too.
    fn send_message(
        &mut self,
        wire: &mut W,
        peer: Peer,
        route: &Route,
        mut send: Send,
    ) -> (Result<(), SendError>, Option<Outgoing>) {
        let total = send.data.len();
        let eager = if self.endpoints.get(peer).is_throttled { INLINE_BYTES } else { route.eager };
        if send.sent == 0 && (send.mode == Mode::Synchronous || total > eager) {
            return (
                Ok(()),
                Some(self.offer(wire, peer, route, send, total <= eager.min(route.eager_frame))),
            );
        }
        let length = route.eager_frame.min(total - send.sent);
        let frame = match send.sent {
            0 if length == total => Outbound::Whole(send.envelope),
            0 => Frame::Start(send.envelope, total),
            _ => Frame::More,
        };
        let result = wire.send(peer, route, frame.encode(), &send.data, send.sent, length);
        if result.is_ok() {
            send.sent += length;
            if send.sent == total {
                self.slots.complete(send.completer, Status::ended(send.envelope, Outcome::Done));
                return (result, None);
            }
        }
        (result, Some(Outgoing::Message(send)))
    }

    /// Enters a send that must hear from its receiver, and makes the frame that starts it.
    fn offer(&mut self, wire: &mut W, peer: Peer, route: &Route, send: Send, with_payload: bool) -> Outgoing {
        let envelope = send.envelope;
        if with_payload {
            let mut body = smallvec::smallvec![0; send.data.len()];
            send.data.pack(0, &mut body);
            let id = self.sends.offer(Offered { peer, send, exposure: None });
            return Outgoing::Offer(Frame::Synchronous(envelope, id), body);
        }
        let mut body = (send.data.len() as u64).to_le_bytes().as_slice().into();
        let exposure = wire.expose(peer, route, &send.data, &mut body);
        Outgoing::Offer(Frame::Announce(envelope, self.sends.offer(Offered { peer, send, exposure })), body)
    }

    pub(super) fn on_pull(&mut self, peer: Peer, id: SendId, range: Range<usize>) -> Result<(), Violation> {
        let send = self.sends.get(peer, id).ok_or(Violation)?;
        if range.is_empty() || range.end > send.data.len() {
            return Err(Violation);
        }
        self.endpoints.busy(peer).streams.push_back((id, range));
        Ok(())
    }

    fn send_data(
        &mut self,
        wire: &mut W,
        peer: Peer,
        route: &Route,
        id: SendId,
        mut range: Range<usize>,
    ) -> Result<(), SendError> {
        // The receiver may have read the rest by itself.
        let Some(send) = self.sends.get(peer, id) else { return Ok(()) };
        let length = route.data_frame.min(range.len());
        let result =
            wire.send(peer, route, Outbound::Data(id, range.start).encode(), &send.data, range.start, length);
        range.start += if result.is_ok() { length } else { 0 };
        if range.is_empty() {
            // A receiver that is reading our memory must not see the buffer reused yet miss these frames.
            fence(Ordering::SeqCst);
            self.sends.finish(peer, id, Outcome::Done);
        } else {
            self.endpoints.get(peer).streams.push_front((id, range));
        }
        result
    }

    pub(super) fn cancel_send(&mut self, peer: Peer, ticket: &Ticket) {
        let queue = &mut self.endpoints.get(peer).queue;
        let is_it = |outgoing: &Outgoing| matches!(outgoing, Outgoing::Message(send) if send.sent == 0 && ticket.is_for(&send.completer));
        if let Some(Outgoing::Message(send)) = queue.iter().rposition(is_it).and_then(|at| queue.remove(at)) {
            return self.slots.complete(send.completer, Status::ended(send.envelope, Outcome::Cancelled));
        }
        let Some((id, envelope)) = self.sends.find(ticket) else { return };
        if peer != self.me {
            self.endpoints.tell(peer, Frame::Revoke(envelope, id));
        } else if self
            .unexpected
            .take_if(envelope, |arrival| matches!(arrival.payload, Payload::Own(own) if own == id))
            .is_some()
        {
            self.sends.finish(peer, id, Outcome::Cancelled);
        }
    }
}
