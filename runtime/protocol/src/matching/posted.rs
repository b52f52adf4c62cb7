//! Receives that wait for a message.

use std::collections::VecDeque;

use slab::Slab;

use super::{SHAPES, in_shape, lists::Lists, shape_of};
use crate::Envelope;

/// Finds a receive again, to cancel it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PostedKey(u32);

struct Entry<T> {
    pattern: Envelope,
    sequence: u64,
    receive: T,
}

/// Messages mostly come in the order of their receives. So the receives are kept in a plain queue,
/// and are hashed only when a message passes over the oldest.
pub(crate) struct Posted<T> {
    entries: Slab<Entry<T>>,
    next_sequence: u64,
    /// The entries that are not hashed, oldest first. All are newer than every hashed one.
    recent: VecDeque<u32>,
    lists: Lists,
    hashed: [usize; SHAPES],
}

impl<T> Default for Posted<T> {
    fn default() -> Self {
        Self {
            entries: Slab::new(),
            next_sequence: 0,
            recent: VecDeque::new(),
            lists: Lists::default(),
            hashed: [0; SHAPES],
        }
    }
}

impl<T> Posted<T> {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The key that the next `push` will give its receive.
    #[inline(always)]
    pub fn next_key(&self) -> PostedKey {
        PostedKey(self.entries.vacant_key() as u32)
    }

    #[inline(always)]
    pub fn push(&mut self, pattern: Envelope, receive: T) {
        self.next_sequence += 1;
        let index = self.entries.insert(Entry { pattern, sequence: self.next_sequence, receive });
        self.recent.push_back(index as u32);
    }

    /// Takes the oldest receive that matches.
    #[inline(always)]
    pub fn take(&mut self, message: Envelope) -> Option<T> {
        if self.recent.len() == self.entries.len() {
            let oldest = *self.recent.front()? as usize;
            if self.entries[oldest].pattern.matches(&message) {
                self.recent.pop_front();
                return Some(self.entries.remove(oldest).receive);
            }
        }
        self.take_hashed(message)
    }

    #[inline(never)]
    fn take_hashed(&mut self, message: Envelope) -> Option<T> {
        self.hash_recent();
        let mut patterns =
            (0..SHAPES).filter(|&shape| self.hashed[shape] > 0).map(|shape| in_shape(message, shape));
        let mut pattern = patterns.next()?;
        let age = |pattern: Envelope| {
            self.lists.oldest(pattern).map_or(u64::MAX, |index| self.entries[index].sequence)
        };
        for other in patterns {
            pattern = std::cmp::min_by_key(pattern, other, |pattern| age(*pattern));
        }
        self.remove_hashed(pattern, None)
    }

    fn hash_recent(&mut self) {
        while let Some(index) = self.recent.pop_front() {
            let pattern = self.entries[index as usize].pattern;
            self.lists.push(pattern, index as usize);
            self.hashed[shape_of(&pattern)] += 1;
        }
    }

    #[inline(always)]
    fn remove_hashed(&mut self, pattern: Envelope, index: Option<usize>) -> Option<T> {
        let entry = self.entries.remove(self.lists.remove(pattern, index)?);
        self.hashed[shape_of(&entry.pattern)] -= 1;
        Some(entry.receive)
    }

    /// Keys are reused, so check that this is the receive that was meant.
    pub fn get(&self, key: PostedKey) -> Option<&T> {
        self.entries.get(key.0 as usize).map(|entry| &entry.receive)
    }

    pub fn remove(&mut self, key: PostedKey) -> Option<(Envelope, T)> {
        let pattern = self.entries.get(key.0 as usize)?.pattern;
        self.hash_recent();
        Some((pattern, self.remove_hashed(pattern, Some(key.0 as usize))?))
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (PostedKey, Envelope, &T)> {
        self.entries.iter().map(|(index, entry)| (PostedKey(index as u32), entry.pattern, &entry.receive))
    }
}
