//! What an engine needs of the world below it.

use std::ops::Range;

use obelia_datatype::Buffer;
use obelia_segment::ring::INLINE_BYTES;
use obelia_transport::{Head, SendError};
use smallvec::SmallVec;

use crate::{Failure, Peer};

/// Bytes that need no allocation when they fit a frame's first cache line.
pub(crate) type Bytes = SmallVec<[u8; INLINE_BYTES]>;

/// How to reach a peer, and in what sizes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Route {
    /// Its index on our node, if we share memory.
    pub neighbour: Option<u16>,
    /// The longest message that is sent without waiting for its receive.
    pub eager: usize,
    /// The longest frame of such a message. Short frames let both ends copy at once.
    pub eager_frame: usize,
    /// The longest frame of a rendezvous.
    pub data_frame: usize,
    /// Whether a remote read is better than frames.
    pub prefers_read: bool,
}

/// The real links, or a test's. None of it blocks.
pub(crate) trait Wire {
    /// Memory that a peer may read. Not `Clone`, so it is concealed once.
    type Exposure;

    fn route(&mut self, peer: Peer) -> Result<Route, Failure>;
    /// Sends `length` packed bytes of `data`, from `offset` on, as one frame.
    fn send(
        &mut self,
        peer: Peer,
        route: &Route,
        head: Head,
        data: &Buffer,
        offset: usize,
        length: usize,
    ) -> Result<(), SendError>;
    fn send_bytes(&mut self, peer: Peer, route: &Route, head: Head, body: &[u8]) -> Result<(), SendError>;
    /// Lets `peer` read `data`, if that is possible, and appends what it needs for that to `key`.
    fn expose(&mut self, peer: Peer, route: &Route, data: &Buffer, key: &mut Bytes)
    -> Option<Self::Exposure>;
    fn conceal(&mut self, exposure: Self::Exposure);
    /// Starts to read a range of a peer's exposed data into the same range of `into`. If that is
    /// possible, the engine is later told how the read with this token went.
    fn read(&mut self, peer: Peer, key: &[u8], into: &Buffer, range: Range<usize>, token: u64) -> bool;
}
