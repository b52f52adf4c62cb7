//! Translates between peers, names and cards. The ranks of our own job take no room in it.

use obelia_transport::Name;
use rustc_hash::FxHashMap;

use crate::{Cards, Identity, NetworkError, Peer, card::Card};

pub struct Directory {
    pub identity: Identity,
    pub own_card: Vec<u8>,
    cards: Cards,
    /// The processes of other jobs. One that called us before we were told of it has no card.
    visitors: Vec<(Name, Option<Vec<u8>>)>,
    visitor_peers: FxHashMap<Name, Peer>,
}

impl Directory {
    pub fn new(identity: Identity, own_card: Vec<u8>, cards: Cards) -> Self {
        Self { identity, own_card, cards, visitors: Vec::new(), visitor_peers: FxHashMap::default() }
    }

    #[inline]
    pub fn peer(&mut self, name: Name) -> Peer {
        if name.job == self.identity.job && name.rank < self.identity.size {
            return Peer(name.rank);
        }
        *self.visitor_peers.entry(name).or_insert_with(|| {
            self.visitors.push((name, None));
            Peer(self.identity.size + self.visitors.len() as u32 - 1)
        })
    }

    pub fn name(&self, peer: Peer) -> Name {
        let own_job = Name { job: self.identity.job, rank: peer.0 };
        self.visitor_index(peer).map_or(own_job, |index| self.visitors[index].0)
    }

    pub fn add(&mut self, card: &[u8]) -> Result<Peer, NetworkError> {
        let peer = self.peer(Card::decode(card)?.name);
        if let Some(index) = self.visitor_index(peer) {
            self.visitors[index].1 = Some(card.to_vec());
        }
        Ok(peer)
    }

    pub fn card(&mut self, peer: Peer) -> Result<Vec<u8>, NetworkError> {
        let card = match self.visitor_index(peer) {
            Some(index) => {
                let card = self.visitors.get(index).and_then(|(_, card)| card.clone());
                card.ok_or_else(|| "we were never given its card".to_owned())
            }
            None if peer.0 == self.identity.rank => Ok(self.own_card.clone()),
            None => (self.cards)(peer.0),
        };
        card.map_err(|why| NetworkError::Unreachable { peer: self.describe(peer), why })
    }

    /// Names a peer for people.
    pub fn describe(&self, peer: Peer) -> String {
        match self.visitor_index(peer).and_then(|index| self.visitors.get(index)) {
            Some(&(Name { rank, .. }, _)) => format!("rank {rank} of another job"),
            None => format!("rank {}", peer.0),
        }
    }

    fn visitor_index(&self, peer: Peer) -> Option<usize> {
        peer.0.checked_sub(self.identity.size).map(|index| index as usize)
    }
}
