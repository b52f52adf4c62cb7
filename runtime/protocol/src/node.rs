//! The ranks that we share memory with, and how to wake them.

use std::sync::atomic::Ordering::Relaxed;

use obelia_segment::{Doorbell, Fences, Segment};

use crate::Peer;

pub(crate) struct Node {
    pub segment: Segment,
    /// Ascending. Just us, if there is no segment to share.
    ranks: Vec<u32>,
    /// Our own place in `ranks`.
    pub index: u16,
    pub fences: Fences,
    pub is_crowded: bool,
}

impl Node {
    /// Every one of `ranks` has attached to `segment`.
    pub fn new(segment: Segment, ranks: Vec<u32>, index: u16) -> Self {
        Self { fences: segment.fences(), is_crowded: segment.is_crowded(), segment, ranks, index }
    }

    pub fn has_neighbours(&self) -> bool {
        self.ranks.len() > 1
    }

    #[inline]
    pub fn index_of(&self, peer: Peer) -> Option<u16> {
        let if_consecutive = peer.0.wrapping_sub(self.ranks[0]) as usize;
        if self.ranks.get(if_consecutive) == Some(&peer.0) {
            return Some(if_consecutive as u16);
        }
        self.ranks.binary_search(&peer.0).ok().map(|index| index as u16)
    }

    #[inline(always)]
    pub fn peer_at(&self, index: u16) -> Option<Peer> {
        self.ranks.get(usize::from(index)).copied().map(Peer)
    }

    #[inline(always)]
    pub fn own_doorbell(&self) -> &Doorbell {
        &self.segment.residents()[usize::from(self.index)].doorbell
    }

    /// Wakes those of our threads that sleep.
    #[inline(always)]
    pub fn wake_self(&self) {
        self.own_doorbell().ring(self.fences);
    }

    #[inline]
    pub fn wake(&self, peers: impl IntoIterator<Item = Peer>) {
        self.fences.light();
        if self.segment.sleepers().load(Relaxed) > 0 {
            for index in peers.into_iter().filter_map(|peer| self.index_of(peer)) {
                self.segment.residents()[usize::from(index)].doorbell.ring(self.fences);
            }
        }
    }
}
