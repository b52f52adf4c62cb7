//! The frames that engines exchange.
//!
//! ```text
//! eager        Whole            or  Start, More, More ...
//! synchronous  Synchronous  ->  <- Done
//! rendezvous   Announce     ->  a remote read, then <- Done
//!                           or  <- Pull, then Data, Data ... ->     (also after part of a read)
//! ```

use obelia_transport::Head;

use crate::Envelope;

/// Names one of our sends to its receiver. Never reused, so a late or forged one finds nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct SendId(u64);

/// The peer's name for its own send. We only echo it; no table of our sends accepts it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct PeerSendId(u64);

impl SendId {
    pub fn advance(&mut self) -> Self {
        self.0 += 1;
        *self
    }
}

/// `Sender` names a send of the frame's sender, and `Receiver` one of its receiver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Frame<Sender, Receiver> {
    /// A message that fits one frame.
    Whole(Envelope),
    /// The first part of a message of this many bytes.
    Start(Envelope, usize),
    /// Its next part.
    More,
    /// As `Whole`, but the sender waits for `Done`.
    Synchronous(Envelope, Sender),
    /// A message that stays with the sender. The body is its length, then any key to read it by.
    Announce(Envelope, Sender),
    /// Asks for a range of an announced message as `Data`.
    Pull { send: Receiver, from: usize, to: usize },
    /// The part of an announced message at this offset.
    Data(Sender, usize),
    /// The receiver needs nothing more of this send.
    Done(Receiver),
    /// Withdraws a message, unless it has been matched.
    Revoke(Envelope, Sender),
    /// It has been withdrawn.
    Revoked(Receiver),
    /// Whether the sender of this frame holds too much unexpected payload to take more.
    Throttle(bool),
}

pub(crate) type Outbound = Frame<SendId, PeerSendId>;
pub(crate) type Inbound = Frame<PeerSendId, SendId>;

/// The last word of a head has the kind in its low byte, and a length or id above.
impl Outbound {
    #[inline(always)]
    pub fn encode(self) -> Head {
        let (kind, value, [first, second]) = match self {
            Self::Whole(envelope) => (0, 0, envelope.to_words()),
            Self::Start(envelope, total) => (1, total as u64, envelope.to_words()),
            Self::More => (2, 0, [0, 0]),
            Self::Synchronous(envelope, send) => (3, send.0, envelope.to_words()),
            Self::Announce(envelope, send) => (4, send.0, envelope.to_words()),
            Self::Pull { send, from, to } => (5, send.0, [from as u64, to as u64]),
            Self::Data(send, offset) => (6, send.0, [offset as u64, 0]),
            Self::Done(send) => (7, send.0, [0, 0]),
            Self::Revoke(envelope, send) => (8, send.0, envelope.to_words()),
            Self::Revoked(send) => (9, send.0, [0, 0]),
            Self::Throttle(on) => (10, on.into(), [0, 0]),
        };
        [first, second, value << 8 | kind]
    }
}

impl Inbound {
    #[inline(always)]
    pub fn decode([first, second, last]: Head) -> Option<Self> {
        let (envelope, value) = (Envelope::from_words([first, second]), last >> 8);
        Some(match last as u8 {
            0 => Self::Whole(envelope),
            1 => Self::Start(envelope, value as usize),
            2 => Self::More,
            3 => Self::Synchronous(envelope, PeerSendId(value)),
            4 => Self::Announce(envelope, PeerSendId(value)),
            5 => Self::Pull { send: SendId(value), from: first as usize, to: second as usize },
            6 => Self::Data(PeerSendId(value), first as usize),
            7 => Self::Done(SendId(value)),
            8 => Self::Revoke(envelope, PeerSendId(value)),
            9 => Self::Revoked(SendId(value)),
            10 => Self::Throttle(value != 0),
            _ => return None,
        })
    }
}
