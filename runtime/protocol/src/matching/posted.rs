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
        let is_oldest = |index: &mut u32| self.entries[*index as usize].pattern.matches(&message);
        let oldest =
            if self.recent.len() == self.entries.len() { self.recent.pop_front_if(is_oldest) } else { None };
        let index =
            oldest.map(|index| index as usize).or_else(|| self.unhash_match(message.to_words().into()))?;
        Some(self.entries.try_remove(index)?.receive)
    }

    /// The envelope comes as two words, and only an index goes back, so that both stay in registers.
    #[inline(never)]
    fn unhash_match(&mut self, message: (u64, u64)) -> Option<usize> {
        let message = Envelope::from_words(message.into());
        self.hash_recent();
        if self.hashed[1..] == [0; SHAPES - 1] {
            return self.unhash(message, None);
        }
        let patterns =
            (0..SHAPES).filter(|&shape| self.hashed[shape] > 0).map(|shape| in_shape(message, shape));
        let age = |pattern: &Envelope| {
            self.lists.oldest(*pattern).map_or(u64::MAX, |index| self.entries[index].sequence)
        };
        self.unhash(patterns.min_by_key(age)?, None)
    }

    #[inline(always)]
    fn hash_recent(&mut self) {
        while let Some(index) = self.recent.pop_front() {
            let pattern = self.entries[index as usize].pattern;
            self.lists.push(pattern, index as usize);
            self.hashed[shape_of(&pattern)] += 1;
        }
    }

    #[inline(always)]
    fn unhash(&mut self, pattern: Envelope, index: Option<usize>) -> Option<usize> {
        self.lists.remove(pattern, index).inspect(|_| self.hashed[shape_of(&pattern)] -= 1)
    }

    /// Keys are reused, so check that this is the receive that was meant.
    pub fn get(&self, key: PostedKey) -> Option<&T> {
        self.entries.get(key.0 as usize).map(|entry| &entry.receive)
    }

    pub fn remove(&mut self, key: PostedKey) -> Option<(Envelope, T)> {
        let pattern = self.entries.get(key.0 as usize)?.pattern;
        self.hash_recent();
        let index = self.unhash(pattern, Some(key.0 as usize))?;
        Some((pattern, self.entries.remove(index).receive))
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (PostedKey, Envelope, &T)> {
        self.entries.iter().map(|(index, entry)| (PostedKey(index as u32), entry.pattern, &entry.receive))
    }
}
