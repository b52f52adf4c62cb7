//! How a proxy that connects back, and the proxy that listens for it, prove that they hold one secret.
//!
//! ```text
//! listener: nonce
//! caller:   nonce, name, HMAC("caller", both nonces, name)
//! listener: HMAC("listener", both nonces, name)
//! ```
//! Every message has a fixed length, so a stranger can make us keep no more than that.

use std::io;

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

/// The length of a nonce, of a proof and of a secret.
pub const WORD: usize = 32;

/// The room for the caller's names, which are padded with NULs. A host name has at most 253 bytes.
const NAME: usize = 576;

/// The length of the caller's message.
pub const CLAIM: usize = WORD + NAME + WORD;

/// A nonce or a proof.
pub type Word = [u8; WORD];

/// A fresh nonce.
pub fn nonce() -> io::Result<Word> {
    let mut word = [0; WORD];
    getrandom::fill(&mut word).map_err(io::Error::other)?;
    Ok(word)
}

/// What both sides must hold. It has no `Debug`, so that no trace shows it.
#[derive(Clone)]
pub struct Secret(Word);

impl Secret {
    /// A fresh secret.
    pub fn new() -> io::Result<Self> {
        nonce().map(Self)
    }

    /// The form in which it is handed to a proxy.
    pub fn to_hex(&self) -> String {
        hex::encode(self.0)
    }

    /// Reads what [`to_hex`](Self::to_hex) wrote.
    pub fn from_hex(text: &str) -> Option<Self> {
        hex::FromHex::from_hex(text.trim()).ok().map(Self)
    }

    /// The caller's answer to the listener's `challenge`.
    pub fn claim(&self, challenge: &Word, nonce: &Word, name: &str) -> [u8; CLAIM] {
        let mut claim = [0; CLAIM];
        let name = &name.as_bytes()[..name.len().min(NAME)];
        claim[..WORD].copy_from_slice(nonce);
        claim[WORD..][..name.len()].copy_from_slice(name);
        let proof = self.sign(b"caller", challenge, &claim).finalize().into_bytes();
        claim[WORD + NAME..].copy_from_slice(&proof);
        claim
    }

    /// The caller's name and the listener's proof, if the `claim` is good.
    pub fn admit(&self, challenge: &Word, claim: &[u8; CLAIM]) -> Option<(String, Word)> {
        self.sign(b"caller", challenge, claim).verify_slice(&claim[WORD + NAME..]).ok()?;
        let name = String::from_utf8_lossy(&claim[WORD..][..NAME]).trim_end_matches('\0').to_owned();
        Some((name, self.sign(b"listener", challenge, claim).finalize().into_bytes().into()))
    }

    /// Whether the listener's `proof` is good.
    pub fn trusts(&self, challenge: &Word, claim: &[u8; CLAIM], proof: &Word) -> bool {
        self.sign(b"listener", challenge, claim).verify_slice(proof).is_ok()
    }

    fn sign(&self, role: &[u8], challenge: &Word, claim: &[u8; CLAIM]) -> Hmac<Sha256> {
        let mac = Hmac::<Sha256>::new_from_slice(&self.0).expect("HMAC takes a key of any length");
        mac.chain_update(role).chain_update(challenge).chain_update(&claim[..WORD + NAME])
    }
}
