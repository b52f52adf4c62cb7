//! What travels on a connection: a greeting each way, then records.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::{Head, Link, Name, Secret};

pub const MAX_BODY: usize = 64 << 10;
/// The most reads that may wait for their data on one connection.
pub const MAX_READS: usize = 256;

const CALL: [u8; 7] = *b"obelia1";
const ANSWER: [u8; 7] = *b"obelia!";

/// Opens a connection. Both the call and the answer prove the callee's secret.
///
/// No challenge is needed: the proof covers both names and the lane, and a callee opens each link
/// only once, so a recorded greeting opens nothing.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Greeting {
    claim: Claim,
    proof: [u8; 32],
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
struct Claim {
    magic: [u8; 7],
    lane: u8,
    from: Name,
    to: Name,
}

impl Greeting {
    pub fn call(from: Name, link: Link, secret: &Secret) -> Self {
        Self::new(CALL, from, link, secret)
    }

    pub fn answer(from: Name, link: Link, secret: &Secret) -> Self {
        Self::new(ANSWER, from, link, secret)
    }

    /// The link that this asks for, if it is a true call to `us`.
    pub fn as_call(&self, us: Name, secret: &Secret) -> Option<Link> {
        self.checked(CALL, us, secret)
    }

    /// The link that this grants, if it is a true answer to `us`.
    pub fn as_answer(&self, us: Name, secret: &Secret) -> Option<Link> {
        self.checked(ANSWER, us, secret)
    }

    fn new(magic: [u8; 7], from: Name, link: Link, secret: &Secret) -> Self {
        let claim = Claim { magic, lane: link.lane, from, to: link.peer };
        Self { claim, proof: secret.prove(claim.as_bytes()) }
    }

    fn checked(&self, expected: [u8; 7], us: Name, secret: &Secret) -> Option<Link> {
        let Claim { magic, lane, from, to } = self.claim;
        let fits = magic == expected && to == us && lane < Link::MAX_LANES;
        (fits && secret.accepts(self.claim.as_bytes(), &self.proof)).then_some(Link { peer: from, lane })
    }
}

/// The fixed part of a record, as it travels.
pub type Header = [u64; 4];

/// What follows the greetings.
#[derive(Clone, Copy, Debug)]
pub enum Record {
    /// `len` bytes of body follow.
    Frame { head: Head, len: usize },
    /// Asks for exposed memory. Reads are answered in order.
    Read { exposure: u64, offset: u64, len: u64 },
    /// The bytes that the oldest read asked for follow.
    Data,
    /// The oldest read names no exposed memory.
    Refusal,
    /// Nothing follows, and the sender needs nothing more.
    Goodbye,
}

impl Record {
    pub fn encode(self) -> Header {
        match self {
            Self::Frame { head: [a, b, c], len } => [len as u64, a, b, c],
            Self::Read { exposure, offset, len } => [READ, exposure, offset, len],
            Self::Data => [DATA, 0, 0, 0],
            Self::Refusal => [REFUSAL, 0, 0, 0],
            Self::Goodbye => [GOODBYE, 0, 0, 0],
        }
    }

    pub fn decode(header: Header) -> Option<Self> {
        match header {
            [len, a, b, c] if len <= MAX_BODY as u64 => {
                Some(Self::Frame { head: [a, b, c], len: len as usize })
            }
            [READ, exposure, offset, len] => Some(Self::Read { exposure, offset, len }),
            [DATA, ..] => Some(Self::Data),
            [REFUSAL, ..] => Some(Self::Refusal),
            [GOODBYE, ..] => Some(Self::Goodbye),
            _ => None,
        }
    }
}

// A header starts with the length of a frame's body, or with one of these.
const READ: u64 = 1 << 32;
const DATA: u64 = 2 << 32;
const REFUSAL: u64 = 3 << 32;
const GOODBYE: u64 = 4 << 32;
