//! A node's copy of a job's key-value space.

use std::collections::{BTreeSet, HashMap};

use crate::{Pair, limits};

/// What an entry costs besides its text, so that many tiny ones also reach the limit.
const ENTRY_OVERHEAD: usize = 64;

/// Why a put was refused.
#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("a key has 1 to {} bytes", limits::KEY)]
    KeyLength,
    #[error("a value has at most {} bytes", limits::VALUE)]
    ValueLength,
    #[error("a rank may store at most {} bytes", limits::STORE_PER_RANK)]
    Full,
    #[error("keys that start with PMI_ belong to the launcher")]
    Reserved,
}

#[derive(Debug, Default)]
pub(super) struct Store {
    values: HashMap<Box<str>, Box<str>>,
    /// Keys put here that other nodes have yet to hear of.
    unshared: BTreeSet<String>,
}

impl Store {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(AsRef::as_ref)
    }

    /// Stores what the launcher or another node says. A newer local put of the same key wins.
    pub fn set(&mut self, key: String, value: String) {
        if !self.unshared.contains(&key) {
            self.values.insert(key.into(), value.into());
        }
    }

    /// Stores a rank's put, adding the growth to `used`, that rank's share of the store.
    pub fn put(&mut self, key: &str, value: &str, used: &mut usize) -> Result<(), Refusal> {
        if !(1..=limits::KEY).contains(&key.len()) {
            return Err(Refusal::KeyLength);
        }
        if value.len() > limits::VALUE {
            return Err(Refusal::ValueLength);
        }
        if key.starts_with("PMI_") {
            return Err(Refusal::Reserved);
        }
        let growth = match self.get(key) {
            Some(old) => value.len().saturating_sub(old.len()),
            None => ENTRY_OVERHEAD + key.len() + value.len(),
        };
        if *used + growth > limits::STORE_PER_RANK {
            return Err(Refusal::Full);
        }
        *used += growth;
        self.values.insert(key.into(), value.into());
        Ok(())
    }

    /// Marks a stored key for the next fence.
    pub fn share(&mut self, key: &str) {
        self.unshared.insert(key.to_owned());
    }

    /// Takes about [`limits::SHARE_CHUNK`] bytes of the marked pairs, while there are any.
    pub fn next_chunk(&mut self) -> Option<Vec<Pair>> {
        let (mut chunk, mut bytes) = (Vec::new(), 0);
        while bytes < limits::SHARE_CHUNK
            && let Some(key) = self.unshared.pop_first()
        {
            let value = self.get(&key).unwrap_or_default().to_owned();
            bytes += key.len() + value.len();
            chunk.push((key, value));
        }
        (!chunk.is_empty()).then_some(chunk)
    }
}
