//! What a message is matched by.

use obelia_segment::CHANNELS;

/// As the source or tag of a pattern, matches every one.
pub const ANY: i32 = -1;

/// Keeps one communicator's messages from another's. Its low bits are its channel.
///
/// The members of a new communicator each hash its context from the parent's, so making one takes no
/// agreement, cannot deadlock and never runs out. With 61 bits, the chance that two of 100,000 live
/// contexts are equal is 2 in a billion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Context(u64);

const CHANNEL_BITS: u64 = CHANNELS as u64 - 1;

impl Context {
    /// That of `MPI_COMM_WORLD`.
    pub const WORLD: Self = Self(1 << 8);
    /// That of `MPI_COMM_SELF`.
    pub const SELF: Self = Self(2 << 8);
    pub(crate) const FINISH: Self = Self(3 << 8);

    /// Another context on the same channel, the same wherever it is derived with this `salt`.
    #[inline]
    pub fn derive(self, salt: u64) -> Self {
        // Mixing the salt first keeps (a, b) and (b, a) apart.
        Self(mix(self.0 ^ mix(salt.wrapping_add(0x9e37_79b9_7f4a_7c15)))).on_channel(self.channel())
    }

    /// A context that no process has, on the first channel.
    pub fn random() -> Self {
        Self(getrandom::u64().expect("the kernel has random numbers")).on_channel(0)
    }

    /// For sending to another process.
    pub fn to_bits(self) -> u64 {
        self.0
    }

    /// The reverse of [`Self::to_bits`].
    pub fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    #[inline(always)]
    pub(crate) fn channel(self) -> usize {
        (self.0 & CHANNEL_BITS) as usize
    }

    #[inline(always)]
    pub(crate) fn on_channel(self, channel: usize) -> Self {
        Self(self.0 & !CHANNEL_BITS | channel as u64 & CHANNEL_BITS)
    }
}

/// The SplitMix64 finalizer: a bijection in which every bit affects every other.
#[inline(always)]
fn mix(bits: u64) -> u64 {
    let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

/// A message's address or, with [`ANY`] allowed, the pattern of a receive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Envelope {
    /// The communicator.
    pub context: Context,
    /// The sender's rank in it.
    pub source: i32,
    /// Not negative.
    pub tag: i32,
}

impl Envelope {
    /// Whether this pattern takes a message with that envelope.
    #[inline(always)]
    pub fn matches(&self, message: &Self) -> bool {
        self.context == message.context
            && (self.source == message.source || self.source == ANY)
            && (self.tag == message.tag || self.tag == ANY)
    }

    #[inline(always)]
    pub(crate) fn to_words(self) -> [u64; 2] {
        [self.context.0, u64::from(self.source as u32) | u64::from(self.tag as u32) << 32]
    }

    #[inline(always)]
    pub(crate) fn from_words([context, rest]: [u64; 2]) -> Self {
        Self { context: Context(context), source: rest as i32, tag: (rest >> 32) as i32 }
    }
}

/// When a send may complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// As soon as its buffer may be reused.
    Standard,
    /// Only once a receive has matched it.
    Synchronous,
}
