//! A launcher that speaks PMI-1 or PMI-2.
//!
//! PMI carries short text, so a value travels as hexadecimal parts. Each but the last ends in `+`.

use obelia_pmi::{Client, NodeMap, Spawn, fingerprint, owned_key};

use crate::BootError;
use crate::launcher::{Launcher, Place};

const MORE: &str = "+";
const LAST: &str = ".";

/// Leaves room for the rest of the line in servers that have a buffer of 1 KiB.
const PART_BYTES: usize = 420;

fn part_key(owner: u32, key: &str, index: usize) -> String {
    owned_key(owner, &format!("{key}-{index}"))
}

impl Launcher for Client {
    fn place(&mut self) -> Result<Place, BootError> {
        let universe_size = self.universe_size()?;
        let identity = self.identity();
        Ok(Place {
            rank: identity.rank,
            size: identity.size,
            job: fingerprint(&identity.job),
            appnum: identity.appnum.try_into().ok(),
            universe_size,
            is_spawned: identity.is_spawned,
            is_singleton: false,
        })
    }

    fn node_map(&mut self) -> Result<Option<NodeMap>, BootError> {
        Ok(Client::node_map(self)?)
    }

    fn put(&mut self, key: &str, value: &[u8]) -> Result<(), BootError> {
        let part_bytes = (self.identity().max_value.saturating_sub(2) / 2).clamp(1, PART_BYTES);
        let mut rest = value;
        for index in 0.. {
            let (part, tail) = rest.split_at(rest.len().min(part_bytes));
            let text = hex::encode(part) + if tail.is_empty() { LAST } else { MORE };
            Client::put(self, &part_key(self.identity().rank, key, index), &text)?;
            if tail.is_empty() {
                break;
            }
            rest = tail;
        }
        Ok(())
    }

    fn fence(&mut self) -> Result<(), BootError> {
        Ok(Client::fence(self)?)
    }

    fn get(&mut self, owner: u32, key: &str) -> Result<Option<Vec<u8>>, BootError> {
        let mut value = Vec::new();
        for index in 0.. {
            let key = part_key(owner, key, index);
            let Some(text) = Client::get(self, &key)? else { return Ok(None) };
            let digits = text.strip_suffix(MORE).or(text.strip_suffix(LAST));
            value.extend(digits.and_then(|digits| hex::decode(digits).ok()).ok_or(BootError::Damaged(key))?);
            if text.ends_with(LAST) {
                break;
            }
        }
        Ok(Some(value))
    }

    fn launcher_value(&mut self, key: &str) -> Result<Option<String>, BootError> {
        Ok(Client::get(self, key)?)
    }

    fn spawn(&mut self, spawn: &Spawn) -> Result<(), BootError> {
        Client::spawn(self, spawn)?;
        Ok(())
    }

    fn publish(&mut self, service: &str, port: &str) -> Result<(), BootError> {
        Ok(Client::publish(self, service, port)?)
    }

    fn lookup(&mut self, service: &str) -> Result<Option<String>, BootError> {
        Ok(Client::lookup(self, service)?)
    }

    fn unpublish(&mut self, service: &str) -> Result<(), BootError> {
        Ok(Client::unpublish(self, service)?)
    }

    fn abort(&mut self, code: i32, message: &str) -> Result<(), BootError> {
        Ok(Client::abort(self, code, message)?)
    }

    fn finalize(&mut self) -> Result<(), BootError> {
        Ok(Client::finalize(self)?)
    }

    fn shows_abort_messages(&self) -> bool {
        self.is_under_obelia()
    }
}
