//! What we know of one peer. An endpoint has no connections, so this gives its messages an
//! identity, an order, a bound and an end.

use std::collections::BTreeMap;

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::{
    Head, Name, Secret, TransportError,
    credits::{Credits, WINDOW},
};

/// The first message in each direction. Its body is the sender's address.
pub const HELLO: u16 = 0;
pub const FRAME: u16 = 1;
pub const CREDITS: u16 = 2;
/// The last message in each direction.
pub const GOODBYE: u16 = 3;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Header {
    pub from: Name,
    pub kind: u16,
    credits: u16,
    pub ticket: Ticket,
    /// Providers may complete a long message after a later short one.
    number: u64,
    pub head: Head,
}

/// Shows that a message is part of a call by somebody who knew the callee's secret.
pub type Ticket = [u8; 8];

pub fn ticket(caller: Name, callee: Name, secret: &Secret) -> Ticket {
    *secret.prove([caller, callee].as_bytes()).first_chunk().expect("a proof is longer")
}

/// How far we have come in talking to a peer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Talking,
    /// We owe a goodbye.
    Leaving,
    /// We have said it.
    Left,
}

pub struct Conversation {
    pub peer: Name,
    /// The ticket of our call, or of theirs if that came first.
    pub ticket: Ticket,
    /// The ticket of their call, once we have checked it.
    pub their_ticket: Option<Ticket>,
    /// The provider's number for the peer.
    pub address: Option<u64>,
    pub credits: Credits,
    pub stage: Stage,
    /// Whether its end has been reported.
    pub has_ended: bool,
    /// Our messages and operations that the provider has not completed.
    pub in_flight: usize,
    /// Whether the provider refused our latest request.
    pub is_refused: bool,
    /// For how many ticks we have waited for the peer in vain.
    pub silence: u32,
    sent: u64,
    received: u64,
    early: BTreeMap<u64, (Header, Vec<u8>)>,
}

impl Conversation {
    pub fn new(peer: Name, ticket: Ticket) -> Self {
        Self {
            peer,
            ticket,
            their_ticket: None,
            address: None,
            credits: Credits::default(),
            stage: Stage::Talking,
            has_ended: false,
            in_flight: 0,
            is_refused: false,
            silence: 0,
            sent: 0,
            received: 0,
            early: BTreeMap::new(),
        }
    }

    /// The kind of message that must go out before any frame, if there is one.
    pub fn due(&self) -> Option<u16> {
        match self.stage {
            Stage::Left => None,
            _ if self.sent == 0 => Some(HELLO),
            Stage::Leaving => Some(GOODBYE),
            Stage::Talking => self.credits.are_due().then_some(CREDITS),
        }
    }

    /// The header of the next message. Call [`note_sent`](Self::note_sent) if the provider takes it.
    pub fn header(&self, from: Name, kind: u16, head: Head) -> Header {
        Header {
            from,
            kind,
            credits: self.credits.owed() as u16,
            ticket: self.ticket,
            number: self.sent,
            head,
        }
    }

    pub fn note_sent(&mut self, kind: u16) {
        self.sent += 1;
        self.credits.spend(kind == FRAME);
        if kind == GOODBYE {
            self.stage = Stage::Left;
        }
    }

    /// Whether a message is the next in order. One that is not is kept until it is.
    pub fn admit(&mut self, header: &Header, body: &[u8]) -> Result<bool, TransportError> {
        self.silence = 0;
        match header.number.checked_sub(self.received) {
            Some(0) => self.count(header),
            Some(ahead) if ahead < 4 * u64::from(WINDOW) => {
                self.early.insert(header.number, (*header, body.to_vec()));
                return Ok(false);
            }
            _ => return Err(TransportError::Invalid("count of messages")),
        }
        Ok(true)
    }

    /// A kept message whose turn has come.
    pub fn next_early(&mut self) -> Option<(Header, Vec<u8>)> {
        self.early.remove(&self.received).inspect(|(header, _)| self.count(header))
    }

    fn count(&mut self, header: &Header) {
        self.received += 1;
        self.credits.receive(header.kind == FRAME, header.credits.into());
    }

    /// Whether something cannot go on without the peer.
    pub fn is_waiting(&self) -> bool {
        let needs_answer =
            !self.has_ended && (self.is_refused || !self.credits.are_all_back() || self.stage == Stage::Left);
        needs_answer || self.in_flight > 0 || self.due().is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_that_complete_out_of_order_are_put_back_in_order() {
        let name = Name { job: 0, rank: 0 };
        let (mut sender, mut receiver) = (Conversation::new(name, [0; 8]), Conversation::new(name, [0; 8]));
        let headers = [0, 1, 2].map(|number| {
            let header = sender.header(name, FRAME, [number; 3]);
            sender.note_sent(FRAME);
            header
        });
        let admitted = [2, 1, 0].map(|at| receiver.admit(&headers[at], &[at as u8]).unwrap());
        assert_eq!(admitted, [false, false, true]);
        let rest: Vec<_> = std::iter::from_fn(|| receiver.next_early()).map(|(_, body)| body).collect();
        assert_eq!(rest, [[1], [2]]);
        assert!(receiver.admit(&headers[1], &[]).is_err());
    }
}
