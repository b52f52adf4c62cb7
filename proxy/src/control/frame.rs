//! Puts messages on a byte stream: two big-endian 32-bit lengths, that much JSON, that many raw bytes.

use bytes::{Buf, Bytes, BytesMut};
use serde::{Serialize, de::DeserializeOwned};

/// The longest frame. The longest real ones list a subtree's hosts, or hold an environment for each of
/// many programs. A reader's memory follows the bytes that have come, not the lengths that they claim.
pub const LIMIT: usize = 1 << 30;

const HEADER: usize = 8;

/// A message that can be framed.
pub trait Framed: Serialize + DeserializeOwned {
    /// The part that travels as it is, behind the JSON.
    fn raw(&mut self) -> Option<&mut Bytes>;
}

/// The bytes are not a frame.
#[derive(Debug, thiserror::Error)]
pub enum FrameError {
    /// See [`LIMIT`].
    #[error("a control message claims {0} bytes, and the limit is {LIMIT}")]
    TooLong(usize),
    /// The JSON is not a message.
    #[error("a control message is garbled: {0}")]
    Garbled(#[from] serde_json::Error),
}

/// An encoded message. Clones share its bytes.
#[derive(Clone, Debug)]
pub struct Frame(pub [Bytes; 2]);

impl Frame {
    /// Encodes `message`.
    pub fn new(mut message: impl Framed) -> Self {
        let raw = message.raw().map(std::mem::take).unwrap_or_default();
        let mut head = vec![0; HEADER];
        serde_json::to_writer(&mut head, &message).expect("messages hold nothing that JSON lacks");
        let json = head.len() - HEADER;
        head[..4].copy_from_slice(&(json as u32).to_be_bytes());
        head[4..HEADER].copy_from_slice(&(raw.len() as u32).to_be_bytes());
        Self([head.into(), raw])
    }
}

/// Takes the first message out of `input`, if all of it is there.
pub fn decode<M: Framed>(input: &mut BytesMut) -> Result<Option<M>, FrameError> {
    let Some(mut header) = input.get(..HEADER) else { return Ok(None) };
    let (json, raw) = (header.get_u32() as usize, header.get_u32() as usize);
    if json + raw > LIMIT {
        return Err(FrameError::TooLong(json + raw));
    }
    if input.len() < HEADER + json + raw {
        return Ok(None);
    }
    let mut message: M = serde_json::from_slice(&input[HEADER..][..json])?;
    input.advance(HEADER + json);
    let bytes = input.split_to(raw).freeze();
    if let Some(place) = message.raw() {
        *place = bytes;
    }
    Ok(Some(message))
}
