//! What can go wrong in a transport.

use std::io::{self, Write};

use obelia_settings::SettingError;

/// Why a frame was not taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SendError {
    /// There is no room now. Poll and try again.
    #[error("the link has no room")]
    Full,
    /// The link has ended. A poll reports, or has reported, why.
    #[error("the link has ended")]
    Lost,
}

/// Why a transport, a link or an operation failed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum TransportError {
    /// This machine lacks the library or the device, so another transport should be used.
    #[error("{0}")]
    Absent(String),
    /// A setting is wrong.
    #[error(transparent)]
    Setting(#[from] SettingError),
    /// The system refused something that we need.
    #[error("{0}")]
    Refused(String),
    /// The link failed, or there is no way to the peer.
    #[error("{0}")]
    Broken(String),
    /// An address or key from a peer makes no sense, or an access lies outside its exposure.
    #[error("the peer's {0} is not valid")]
    Invalid(&'static str),
    /// There is no room for another operation now. Poll and try again.
    #[error("too many operations are in flight")]
    Busy,
    /// The transport does not offer this operation.
    #[error("the transport does not offer this operation")]
    Unsupported,
}

impl TransportError {
    /// Why an operation fails on a link that has ended, which an event of its own explains.
    pub(crate) fn link_ended() -> Self {
        Self::Broken(SendError::Lost.to_string())
    }

    pub(crate) fn severed() -> Self {
        Self::Broken("the link was given up".into())
    }

    /// For `map_err`: the system would not let us do `what`.
    pub fn cannot<E: Into<io::Error>>(what: &str) -> impl FnOnce(E) -> Self {
        move |error| Self::Refused(format!("cannot {what}: {}", error.into()))
    }
}

/// Prints a line that belongs to no call of the user's, in one write so that ranks do not mix theirs.
pub fn tell_user(rank: u32, news: &str) {
    // A closed stderr is no reason to stop.
    let _ = io::stderr().write_all(format!("obelia: rank {rank}: {news}\n").as_bytes());
}
