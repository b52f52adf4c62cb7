//! What an engine keeps for each peer that it has talked to.

use std::{collections::VecDeque, ops::Range};

use super::{receiving::Assembly, sends::Send};
use crate::{
    Failure, Peer,
    frame::{Outbound, PeerSendId, SendId},
    wire::{Bytes, Route},
};

pub(super) enum Outgoing {
    Message(Send),
    /// A frame without a body.
    Control(Outbound),
    /// The first frame of a send that is in the table of sends.
    Offer(Outbound, Bytes),
    /// The next step of fetching an announced message.
    Fetch(PeerSendId),
}

#[derive(Default)]
pub(super) struct Endpoint {
    /// Known from the first send until the peer is lost.
    pub route: Option<Route>,
    /// Leaves in order.
    pub queue: VecDeque<Outgoing>,
    /// What remains to be sent of pulled messages. The queue goes first, so bulk delays nothing.
    pub streams: VecDeque<(SendId, Range<usize>)>,
    /// The peer has asked us for envelopes only.
    pub is_throttled: bool,
    /// We have asked the same of it.
    pub is_throttling: bool,
    is_listed: bool,
    /// An eager message of which some frames have come.
    pub assembly: Option<Assembly>,
    pub failure: Option<Failure>,
}

#[derive(Default)]
pub(super) struct Endpoints {
    /// One word for each peer up to the highest that we have talked to.
    by_peer: Vec<Option<Box<Endpoint>>>,
    /// Those with something to send.
    backlog: VecDeque<Peer>,
}

impl Endpoints {
    #[inline(always)]
    pub fn existing(&self, peer: Peer) -> Option<&Endpoint> {
        self.by_peer.get(peer.0 as usize)?.as_deref()
    }

    #[inline]
    pub fn get(&mut self, peer: Peer) -> &mut Endpoint {
        let index = peer.0 as usize;
        if index >= self.by_peer.len() {
            self.by_peer.resize_with(index + 1, || None);
        }
        self.by_peer[index].get_or_insert_default()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Peer, &Endpoint)> {
        (0..).zip(&self.by_peer).filter_map(|(peer, endpoint)| Some((Peer(peer), endpoint.as_deref()?)))
    }

    /// The endpoint, noted as one that may have something to send.
    pub fn busy(&mut self, peer: Peer) -> &mut Endpoint {
        if !std::mem::replace(&mut self.get(peer).is_listed, true) {
            self.backlog.push_back(peer);
        }
        self.get(peer)
    }

    pub fn tell(&mut self, peer: Peer, frame: Outbound) {
        self.busy(peer).queue.push_back(Outgoing::Control(frame));
    }

    #[inline(always)]
    pub fn has_backlog(&self) -> bool {
        !self.backlog.is_empty()
    }

    pub fn backlog_len(&self) -> usize {
        self.backlog.len()
    }

    /// Takes the next peer off the backlog.
    pub fn next_busy(&mut self) -> Option<Peer> {
        let peer = self.backlog.pop_front()?;
        self.get(peer).is_listed = false;
        Some(peer)
    }
}
