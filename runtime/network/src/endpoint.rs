//! What we know of one peer that we have talked to: its transport, its lanes and its fate.

use obelia_transport::{Head, Link, Name, SendError, Transport, TransportError};

use crate::{
    ledger::{Lanes, Ledger, Miscount, STATUS},
    transfers::{Queue, Transfers},
};

pub enum Fate {
    Alive,
    /// It closed in good order.
    Closed,
    /// No lane is left. This is announced once its last operation has come back.
    Lost {
        is_announced: bool,
    },
}

pub struct Endpoint {
    name: Name,
    /// The index of its transport.
    pub carrier: usize,
    pub fate: Fate,
    /// The lanes that we opened, or on which it has spoken.
    known: Lanes,
    ended: Lanes,
    /// The ended lanes that the transport may still have open.
    to_sever: Lanes,
    /// What ended the latest of them.
    cause: Option<TransportError>,
    /// Only a peer with several lanes pays for one.
    ledger: Option<Box<Ledger>>,
    pub queue: Queue,
    /// Whether it is in the network's list of those that need tending.
    pub is_listed: bool,
}

impl Endpoint {
    pub fn new(name: Name, carrier: usize) -> Self {
        Self {
            name,
            carrier,
            fate: Fate::Alive,
            known: Lanes::default(),
            ended: Lanes::default(),
            to_sever: Lanes::default(),
            cause: None,
            ledger: None,
            queue: Queue::default(),
            is_listed: false,
        }
    }

    /// Whether there is no need to call it.
    pub fn is_joined(&self) -> bool {
        self.known != Lanes::default() || !self.is_alive()
    }

    pub fn is_alive(&self) -> bool {
        matches!(self.fate, Fate::Alive)
    }

    pub fn live(&self) -> Lanes {
        self.known.without(self.ended)
    }

    pub fn has_several_lanes(&self) -> bool {
        self.ledger.is_some()
    }

    /// Why it can no longer be reached.
    pub fn cause(&self) -> TransportError {
        self.cause.clone().unwrap_or_else(|| TransportError::Broken("it has finalized".into()))
    }

    /// We have called it on this many lanes.
    pub fn join(&mut self, lanes: u8) {
        self.known = Lanes::first(lanes);
        if lanes > 1 {
            self.ledger.get_or_insert_default().introduce(self.known);
        }
        self.review();
    }

    #[inline]
    pub fn send(&mut self, transport: &mut dyn Transport, head: Head, body: &[u8]) -> Result<(), SendError> {
        let mut wire =
            |lane: u8, head: Head, body: &[u8]| transport.send(Link { peer: self.name, lane }, head, body);
        match (&self.fate, &mut self.ledger) {
            (Fate::Alive, None) => wire(0, head, body),
            (Fate::Alive, Some(ledger)) => ledger.send(head, body, wire),
            (Fate::Closed | Fate::Lost { .. }, _) => Err(SendError::Lost),
        }
    }

    /// Takes in a frame. Returns whether it is to be delivered.
    #[inline]
    pub fn receive(&mut self, lane: u8, head: Head, body: &[u8]) -> bool {
        self.known.insert(lane);
        let verdict = match &mut self.ledger {
            _ if !matches!(self.fate, Fate::Alive) => Ok(false),
            _ if head[0] == STATUS => self.hear_status(lane, head, body).map(|()| false),
            Some(ledger) => ledger.arrive(lane, body.len()),
            None => Ok(true),
        };
        verdict.unwrap_or_else(|Miscount| {
            self.give_up(self.known, TransportError::Invalid("count of frames"));
            false
        })
    }

    fn hear_status(&mut self, lane: u8, head: Head, body: &[u8]) -> Result<(), Miscount> {
        let ended = self.ledger.get_or_insert_default().hear(lane, head, body)?;
        self.give_up(ended, TransportError::Broken("the peer gave the lane up".into()));
        Ok(())
    }

    fn give_up(&mut self, lanes: Lanes, cause: TransportError) {
        for lane in lanes.without(self.ended).iter() {
            self.to_sever.insert(lane);
            self.lose_lane(lane, cause.clone());
        }
    }

    /// Returns whether this was news, and other lanes carry on.
    pub fn lose_lane(&mut self, lane: u8, cause: TransportError) -> bool {
        let before = self.ended;
        self.ended.insert(lane);
        if self.ended == before || !self.is_alive() {
            return false;
        }
        self.cause = Some(cause);
        if let Some(ledger) = &mut self.ledger {
            ledger.note_loss();
        }
        self.review();
        self.live() != Lanes::default()
    }

    pub fn note_closed(&mut self) {
        if self.is_alive() {
            (self.fate, self.cause, self.ledger) = (Fate::Closed, None, None);
        }
    }

    fn review(&mut self) {
        if self.is_alive() && self.known != Lanes::default() && self.live() == Lanes::default() {
            (self.fate, self.ledger) = (Fate::Lost { is_announced: false }, None);
        }
    }

    /// Whether a frame that it has just taken in calls for an answer.
    #[inline]
    pub fn is_due(&self) -> bool {
        !self.is_alive() || self.ledger.as_ref().is_some_and(|ledger| ledger.owes_status())
    }

    /// Does whatever is due. Returns whether something still is.
    pub fn tend(&mut self, transport: &mut dyn Transport, transfers: &mut Transfers) -> bool {
        let (peer, live) = (self.name, self.live());
        for lane in std::mem::take(&mut self.to_sever).iter() {
            transport.sever(Link { peer, lane });
        }
        if !self.is_alive() {
            let cause = self.cause();
            transfers.abandon(&mut self.queue, &cause);
            return false;
        }
        let wire = |lane: u8, head: Head, body: &[u8]| transport.send(Link { peer, lane }, head, body);
        let is_behind =
            self.ledger.as_mut().is_some_and(|ledger| ledger.pump(live, self.ended, wire).is_err());
        transfers.deal(&mut self.queue, peer, live, transport);
        is_behind || self.queue.has_waiting()
    }

    /// Whether the peer is known to have every frame that a failing lane could still lose.
    pub fn settle(&mut self) -> bool {
        self.ledger.as_mut().is_none_or(|ledger| ledger.settle())
    }
}
