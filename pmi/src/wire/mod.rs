//! Messages, and their two framings.
//!
//! ```
//! use obelia_pmi::wire::{Decoder, Message, Version};
//!
//! let put = Message::new("kvs-put").with("key", "card").with("value", "a;b");
//! let bytes = put.encode(Version::Two)?;
//! assert_eq!(bytes, b"32    cmd=kvs-put;key=card;value=a;;b;");
//!
//! let mut decoder = Decoder::default();
//! decoder.feed(&bytes);
//! assert_eq!(decoder.next_message()?, Some((Version::Two, put)));
//! # Ok::<(), obelia_pmi::wire::WireError>(())
//! ```

mod v1;
mod v2;

use std::str::FromStr;

use crate::{Pair, limits};

/// A generation of the protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    /// PMI-1: `cmd=put key=k value=v` and a line feed.
    One,
    /// PMI-2: a length, then `cmd=kvs-put;key=k;value=v;`.
    Two,
}

/// Bytes that are no message, or a message that its framing cannot carry.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WireError {
    /// The start of the offending text.
    #[error("{0:?} is not a PMI message")]
    Malformed(String),
    /// See [`limits::MESSAGE`].
    #[error("a PMI message is longer than {} bytes", limits::MESSAGE)]
    TooLong,
    /// Messages are text.
    #[error("a PMI message is not UTF-8 text")]
    NotText(#[from] std::str::Utf8Error),
    /// PMI-1 has no escapes, so some values would be read back as something else.
    #[error("the field '{0}' holds text that PMI cannot carry")]
    Unwritable(String),
    /// The command needs a field that is absent or makes no sense.
    #[error("the PMI message '{command:.40}' lacks a valid '{field}'")]
    BadField {
        /// The message's command.
        command: String,
        /// The field's key.
        field: String,
    },
}

impl WireError {
    fn malformed(bytes: impl AsRef<[u8]>) -> Self {
        Self::Malformed(String::from_utf8_lossy(bytes.as_ref()).chars().take(60).collect())
    }
}

/// A command and its fields, in order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    /// The value of the leading `cmd` field.
    pub command: String,
    /// The other fields. A key may repeat.
    pub fields: Vec<Pair>,
}

impl Message {
    /// A message with no fields.
    pub fn new(command: impl Into<String>) -> Self {
        Self { command: command.into(), fields: Vec::new() }
    }

    /// Appends a field.
    #[must_use]
    pub fn with(mut self, key: impl Into<String>, value: impl ToString) -> Self {
        self.fields.push((key.into(), value.to_string()));
        self
    }

    /// Appends a field, if there is a value for it.
    #[must_use]
    pub fn with_optional(self, key: &str, value: Option<impl ToString>) -> Self {
        match value {
            Some(value) => self.with(key, value),
            None => self,
        }
    }

    /// The value of the first field called `key`.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.fields.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    /// The value of a field that must be there, as text or as a number.
    pub fn require<T: FromStr>(&self, key: &str) -> Result<T, WireError> {
        self.get(key).and_then(|value| value.parse().ok()).ok_or_else(|| self.bad_field(key))
    }

    /// Whether a PMI-2 boolean is there and true.
    pub fn flag(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| value.eq_ignore_ascii_case("true") || value == "1")
    }

    pub(crate) fn bad_field(&self, key: &str) -> WireError {
        WireError::BadField { command: self.command.clone(), field: key.to_owned() }
    }

    /// The bytes that a [`Decoder`] reads back as this message.
    pub fn encode(&self, version: Version) -> Result<Vec<u8>, WireError> {
        let is_word = |text: &str| !text.is_empty() && !text.contains([' ', '=', ';', '\n']);
        let mut names = self.fields.iter().map(|(key, _)| key).chain([&self.command]);
        if let Some(name) = names.find(|name| !is_word(name)) {
            return Err(WireError::Unwritable(name.clone()));
        }
        let text = match version {
            Version::One => v1::encode(self)?,
            Version::Two => v2::encode(self)?,
        };
        Ok(text.into_bytes())
    }
}

/// Cuts a byte stream into messages. The first byte of each tells its framing.
#[derive(Debug, Default)]
pub struct Decoder {
    buffer: Vec<u8>,
    /// Where the next message starts in `buffer`.
    start: usize,
    /// How much of that message is known not to hold its end, so a slow sender costs linear time.
    searched: usize,
}

impl Decoder {
    /// Adds bytes as they were read.
    pub fn feed(&mut self, bytes: &[u8]) {
        self.buffer.drain(..std::mem::take(&mut self.start));
        self.buffer.extend_from_slice(bytes);
    }

    /// The next message, or `None` until all of it has been fed. An error is final.
    pub fn next_message(&mut self) -> Result<Option<(Version, Message)>, WireError> {
        let pending = &self.buffer[self.start..];
        let (version, length) = match pending.first() {
            None => return Ok(None),
            Some(b' ' | b'0'..=b'9') => (Version::Two, v2::frame_length(pending)?),
            Some(_) => (Version::One, v1::frame_length(pending, self.searched)?),
        };
        let Some(length) = length else {
            self.searched = pending.len();
            return Ok(None);
        };
        let frame = std::str::from_utf8(&pending[..length])?;
        let message = match version {
            Version::One => v1::decode(frame),
            Version::Two => v2::decode(frame),
        };
        let message = message.ok_or_else(|| WireError::malformed(frame))?;
        self.start += length;
        self.searched = 0;
        Ok(Some((version, message)))
    }
}
