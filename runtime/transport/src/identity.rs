//! Who is at each end of a link, and how a caller proves that it may call.

use std::{fmt, io};

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// A process, among those of all jobs.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(C, packed(4))]
pub struct Name {
    /// A hash of its job's name.
    pub job: u64,
    /// Its rank in that job.
    pub rank: u32,
}

/// One ordered path to a peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Link {
    /// The other end.
    pub peer: Name,
    /// Which of the paths to it.
    pub lane: u8,
}

impl Link {
    /// The most lanes to one peer. Nodes with eight adapters exist.
    pub const MAX_LANES: u8 = 8;
}

/// What a transport is told about its own process when it opens.
#[derive(Clone, Copy, Debug)]
pub struct Local {
    /// Who we are.
    pub name: Name,
    /// What our callers must know.
    pub secret: Secret,
    /// The number of ranks in our job, for sizing tables.
    pub job_size: u32,
}

/// What a peer's card says about it.
#[derive(Clone, Copy, Debug)]
pub struct Contact<'a> {
    /// Who it is.
    pub name: Name,
    /// What its callers must know.
    pub secret: Secret,
    /// Its [`Transport::address`](crate::Transport::address).
    pub address: &'a [u8],
}

/// A random key that travels only on cards. Links carry proofs of it.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Secret([u8; 16]);

impl Secret {
    /// Draws a new one.
    pub fn random() -> io::Result<Self> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
        Ok(Self(bytes))
    }

    /// Shows that whoever wrote `message` knows the secret.
    pub fn prove(&self, message: &[u8]) -> [u8; 32] {
        self.digest(message).finalize().into_bytes().into()
    }

    /// Checks a proof, in constant time.
    pub fn accepts(&self, message: &[u8], proof: &[u8; 32]) -> bool {
        self.digest(message).verify_slice(proof).is_ok()
    }

    fn digest(&self, message: &[u8]) -> Hmac<Sha256> {
        Hmac::new_from_slice(&self.0).expect("HMAC takes a key of any length").chain_update(message)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Secret(..)")
    }
}
