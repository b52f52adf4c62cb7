//! A message that has come, before it has a receive.

use crate::{
    Peer,
    frame::{PeerSendId, SendId},
    wire::Bytes,
};

pub(crate) struct Arrival {
    pub(super) peer: Peer,
    /// Its length in bytes.
    pub total: usize,
    pub(super) payload: Payload,
}

pub(super) enum Payload {
    /// Copied aside. The sender of a synchronous one waits to hear of the match.
    Stored(Bytes, Option<PeerSendId>),
    /// Still with the sender, who may have given a key to read it by.
    Announced(PeerSendId, Bytes),
    /// Still in the buffer of a send of ours.
    Own(SendId),
}

impl Arrival {
    /// The payload that it holds beyond what any envelope takes.
    pub(super) fn stored_bytes(&self) -> usize {
        match &self.payload {
            Payload::Stored(bytes, _) if bytes.spilled() => bytes.len(),
            _ => 0,
        }
    }

    pub(super) fn is_from(&self, peer: Peer, send: PeerSendId) -> bool {
        self.peer == peer
            && matches!(self.payload, Payload::Stored(_, Some(id)) | Payload::Announced(id, _) if id == send)
    }
}
