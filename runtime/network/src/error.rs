//! What can go wrong on the network.

use obelia_settings::SettingError;
use obelia_transport::TransportError;

/// Why the network, a peer or an operation failed. `peer` reads like "rank 3".
#[derive(Clone, Debug, thiserror::Error)]
pub enum NetworkError {
    /// A setting is wrong.
    #[error(transparent)]
    Setting(#[from] SettingError),
    /// None of the allowed transports could be opened.
    #[error("no transport to other nodes is available: {0}")]
    NoTransport(String),
    /// Bytes that should be a card are not.
    #[error("this is not the card of an Obelia process of this version")]
    BadCard,
    /// We cannot begin to talk to a peer.
    #[error("cannot reach {peer}: {why}")]
    Unreachable {
        /// Whom.
        peer: String,
        /// What was tried.
        why: String,
    },
    /// The last lane to a peer failed.
    #[error("lost the connection to {peer}: {cause}")]
    Lost {
        /// Whom.
        peer: String,
        /// What ended that lane.
        cause: TransportError,
    },
    /// A remote access failed.
    #[error("remote access with {peer} failed: {cause}")]
    Access {
        /// With whom.
        peer: String,
        /// What the transport said.
        cause: TransportError,
    },
}
