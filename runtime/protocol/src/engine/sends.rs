//! Sends that wait for word from their receiver.

use obelia_datatype::Buffer;
use rustc_hash::FxHashMap;

use crate::{
    Envelope, Mode, Outcome, Peer,
    frame::SendId,
    slots::{Completer, Ticket},
};

/// A message that has not wholly left.
pub(super) struct Send {
    pub envelope: Envelope,
    pub data: Buffer,
    pub mode: Mode,
    /// The bytes that have left as eager frames.
    pub sent: usize,
    pub completer: Completer,
}

/// A send and everything that it holds. Only [`Sends::finish`] takes one out, so each is released once.
pub(super) struct Offered<Exposure> {
    pub peer: Peer,
    pub send: Send,
    pub exposure: Option<Exposure>,
}

pub(super) struct Sends<Exposure> {
    offered: FxHashMap<SendId, Offered<Exposure>>,
    last_id: SendId,
    /// Complete once the wire is free to conceal their memory.
    finished: Vec<(Offered<Exposure>, Outcome)>,
}

impl<Exposure> Default for Sends<Exposure> {
    fn default() -> Self {
        Self { offered: FxHashMap::default(), last_id: SendId::default(), finished: Vec::new() }
    }
}

impl<Exposure> Sends<Exposure> {
    pub fn offer(&mut self, offered: Offered<Exposure>) -> SendId {
        let id = self.last_id.advance();
        self.offered.insert(id, offered);
        id
    }

    /// An id from the wire counts only if the send is to the peer that named it.
    pub fn get(&self, peer: Peer, id: SendId) -> Option<&Send> {
        self.offered.get(&id).filter(|offered| offered.peer == peer).map(|offered| &offered.send)
    }

    pub fn find(&self, ticket: &Ticket) -> Option<(SendId, Envelope)> {
        let (id, offered) =
            self.offered.iter().find(|(_, offered)| ticket.is_for(&offered.send.completer))?;
        Some((*id, offered.send.envelope))
    }

    /// Both ends may see a send through, so one that has already finished is no error.
    pub fn finish(&mut self, peer: Peer, id: SendId, outcome: Outcome) {
        if self.get(peer, id).is_some() {
            self.finished.extend(self.offered.remove(&id).map(|offered| (offered, outcome)));
        }
    }

    pub fn finish_all(&mut self, peer: Peer, outcome: Outcome) {
        let theirs = self.offered.extract_if(|_, offered| offered.peer == peer);
        self.finished.extend(theirs.map(|(_, offered)| (offered, outcome)));
    }

    #[inline(always)]
    pub fn has_finished(&self) -> bool {
        !self.finished.is_empty()
    }

    pub fn next_finished(&mut self) -> Option<(Offered<Exposure>, Outcome)> {
        self.finished.pop()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Peer, &Send)> {
        self.offered.values().map(|offered| (offered.peer, &offered.send))
    }

    pub fn len(&self) -> usize {
        self.offered.len() + self.finished.len()
    }
}
