//! Lists what an engine holds, for the report of a long wait.

use obelia_segment::notice::Transfer;

use super::{Engine, endpoint::Outgoing};
use crate::{ANY, Envelope, Peer, slots::Completer, wire::Wire};

impl<W: Wire> Engine<W> {
    /// Every send and receive that has not completed.
    pub fn pending(&self) -> impl Iterator<Item = (&Completer, Transfer)> {
        let queued = self.endpoints.iter().flat_map(|(peer, endpoint)| {
            endpoint.queue.iter().filter_map(move |outgoing| {
                if let Outgoing::Message(send) = outgoing { Some((peer, send)) } else { None }
            })
        });
        let sends = self.sends.iter().chain(queued).map(|(peer, send)| {
            (&send.completer, transfer(true, Some(peer), send.envelope, send.data.len()))
        });
        let assembling =
            self.endpoints.iter().filter_map(|(_, endpoint)| endpoint.assembly.as_ref()?.receive());
        let receives = self
            .posted
            .iter()
            .map(|(_, pattern, receive)| (pattern, receive))
            .chain(assembling)
            .chain(self.transfers.iter());
        sends.chain(receives.map(|(envelope, receive)| {
            (&receive.completer, transfer(false, receive.from, envelope, receive.buffer.len()))
        }))
    }

    /// Every message that waits for a receive.
    pub fn unmatched(&self) -> impl Iterator<Item = Transfer> {
        self.unexpected
            .iter()
            .map(|(envelope, arrival)| transfer(false, Some(arrival.peer), envelope, arrival.total))
    }
}

pub(crate) fn transfer(is_send: bool, peer: Option<Peer>, envelope: Envelope, bytes: usize) -> Transfer {
    let tag = (envelope.tag != ANY).then_some(envelope.tag);
    Transfer { is_send, peer: peer.map(|peer| peer.0), context: envelope.context.to_bits(), tag, bytes }
}
