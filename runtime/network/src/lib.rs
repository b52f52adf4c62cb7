//! One reliable ordered pipe to each peer, over whichever transport and lanes reach it.
//!
//! A [`Network`] opens the transports, describes them on a card, and picks one for each peer when
//! the two first talk. Where that transport has several lanes, frames survive the loss of all but
//! one, and large transfers are spread over them.

mod card;
mod directory;
mod endpoint;
mod error;
mod ledger;
mod network;
mod peers;
mod selection;
mod transfers;

pub use error::NetworkError;
pub use network::{Exposure, Network};
pub use obelia_settings::network::Kind;
pub use obelia_transport::{Action, Head, Limits, Name, Operation, SendError};

/// A process that we can talk to. Below the job's size it is the world rank; the processes of other
/// jobs follow, in the order in which we learnt of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Peer(pub u32);

/// Who we are.
#[derive(Clone, Copy, Debug)]
pub struct Identity {
    /// A hash of the job's name.
    pub job: u64,
    /// Our rank in it.
    pub rank: u32,
    /// Its number of ranks.
    pub size: u32,
}

/// Fetches the card of a rank of our job.
pub type Cards = Box<dyn FnMut(u32) -> Result<Vec<u8>, String> + Send>;

/// What a poll found.
#[derive(Debug)]
pub enum Event<'a> {
    /// A frame arrived: once, and in the order of sending.
    Frame {
        /// Its sender.
        peer: Peer,
        /// As sent.
        head: Head,
        /// As sent. It may lie at any alignment.
        body: &'a [u8],
    },
    /// An operation ended, and its memory is the caller's again.
    Done {
        /// As given when it was started.
        token: u64,
        /// After a failure, any part of it may have taken effect.
        result: Result<(), NetworkError>,
    },
    /// No lane to a peer remains. It follows the `Done` of every operation on that peer.
    Lost {
        /// Who can no longer be reached.
        peer: Peer,
        /// Why.
        error: NetworkError,
    },
}
