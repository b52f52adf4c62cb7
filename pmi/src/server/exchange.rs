//! A fence that carries one opaque text from each node to all, on behalf of another protocol: PMIx.
//! It travels as the server's own fences do, in pairs under keys that no rank may put.

use std::collections::BTreeMap;

use super::{Event, Server};
use crate::{Barrier, Members, limits};

const KEY_PREFIX: &str = "PMI_exchange-";

/// Clients' tags are non-negative C integers, so none has this one.
pub(super) const BARRIER: Barrier = Barrier { members: Members::World, tag: u32::MAX };

#[derive(Debug, Default)]
pub(super) struct Exchange {
    /// What has come so far from each node.
    parts: BTreeMap<String, String>,
    is_entered: bool,
}

impl Exchange {
    pub fn carries(key: &str) -> bool {
        key.starts_with(KEY_PREFIX)
    }

    pub fn absorb(&mut self, key: String, piece: &str) {
        self.parts.entry(key).or_default().push_str(piece);
    }
}

impl Server {
    /// Enters a fence of the whole job for all ranks of this node. It ends in an [`Event::Exchanged`].
    /// What it shares must come back to this node too.
    pub fn exchange(&mut self, mut text: &str) {
        let key = format!("{KEY_PREFIX}{}", self.first_rank());
        while !text.is_empty() {
            let (piece, rest) = text.split_at(text.floor_char_boundary(limits::SHARE_CHUNK));
            self.events.push_back(Event::Share(vec![(key.clone(), piece.to_owned())]));
            text = rest;
        }
        self.events.push_back(Event::Fence { barrier: BARRIER, arrived: self.sessions.len() as u32 });
        self.exchange.is_entered = true;
        self.report_stranded_exchange();
    }

    pub(super) fn end_exchange(&mut self) {
        let Exchange { parts, is_entered } = std::mem::take(&mut self.exchange);
        self.events.extend(is_entered.then(|| Event::Exchanged(parts.into_values().collect())));
    }

    pub(super) fn report_stranded_exchange(&mut self) {
        let missed = self.gone.iter().find(|rank| !self.sessions.contains_key(rank));
        if let Some(&gone) = missed.filter(|_| self.exchange.is_entered) {
            self.events.push_back(Event::Stranded { waiting: self.first_rank(), gone });
        }
    }

    fn first_rank(&self) -> u32 {
        self.sessions.keys().next().copied().unwrap_or_default()
    }
}
