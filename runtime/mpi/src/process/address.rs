//! How to reach a process that waits to be called.

use std::{fmt, str::FromStr};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use obelia_protocol::{Context, Peer, Runtime};

use crate::{Class, Error, Result, comm::Line, ensure, message::Parcel};

/// As text, an address with a card this long fits the smallest `MPI_MAX_PORT_NAME`.
const CARD_BYTES: usize = 180;

/// A process's business card, and a random context that only those who were told it can know.
pub(super) struct Address {
    pub(super) context: Context,
    card: Vec<u8>,
}

impl Address {
    /// A fresh address of this process.
    pub(super) fn new(runtime: &Runtime) -> Result<Self> {
        Ok(Self { context: Context::random(), card: runtime.card_within(CARD_BYTES)? })
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        [&self.context.to_bits().to_le_bytes(), self.card.as_slice()].concat()
    }

    pub(super) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (context, card) = bytes.split_first_chunk()?;
        Some(Self { context: Context::from_bits(u64::from_le_bytes(*context)), card: card.to_vec() })
    }

    /// The process at this address.
    pub(super) fn peer(&self, runtime: &Runtime) -> Result<Peer> {
        runtime.add_peer(&self.card).map_err(unreachable)
    }

    /// Opens a line to the process that [answers](Address::answer) here.
    pub(super) fn dial(&self, runtime: &'static Runtime) -> Result<Line> {
        let line: Line = Line { runtime, peer: self.peer(runtime)?, context: self.context };
        runtime.block_on(line.say(runtime.card_of(runtime.me())?).left()).map(|()| line)
    }

    /// Tells the process that answers here that nobody will dial.
    pub(super) fn refuse(&self, runtime: &'static Runtime) -> Result<Parcel> {
        Ok(Line { runtime, peer: self.peer(runtime)?, context: self.context }.say(Vec::new()))
    }

    /// Waits at our own address for a call, or until the `caller` that we expect is lost.
    pub(super) fn answer(&self, runtime: &'static Runtime, caller: Option<Peer>) -> Result<Line> {
        let card: Vec<u8> =
            runtime.block_on(Parcel::receive(runtime, caller, Line::envelope(self.context)))?;
        ensure!(!card.is_empty(), Port, "the port is closed");
        Ok(Line { runtime, peer: runtime.add_peer(&card)?, context: self.context })
    }
}

pub(super) fn unreachable(cause: impl fmt::Display) -> Error {
    Error::new(Class::Port, format!("the port cannot be reached: {cause}"))
}

/// One word of letters, digits, `-` and `_`, which every launcher's name service passes on unharmed.
impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "p{}", BASE64_URL_SAFE_NO_PAD.encode(self.to_bytes()))
    }
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let bytes = name.trim().strip_prefix('p').and_then(|text| BASE64_URL_SAFE_NO_PAD.decode(text).ok());
        let address: Option<Self> = bytes.as_deref().and_then(Self::from_bytes);
        address
            .ok_or_else(|| Error::new(Class::Port, format!("{name:?} is not a name that MPI_Open_port gave")))
    }
}
