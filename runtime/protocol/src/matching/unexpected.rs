//! Messages that wait for a receive.

use slab::Slab;

use super::{SHAPES, in_shape, lists::Lists, shape_of};
use crate::Envelope;

struct Entry<T> {
    envelope: Envelope,
    sequence: u64,
    message: T,
}

pub(crate) struct Unexpected<T> {
    entries: Slab<Entry<T>>,
    next_sequence: u64,
    /// A shape's index is built when a receive first needs it, and kept up from then on.
    indices: [Option<Lists>; SHAPES],
}

impl<T> Default for Unexpected<T> {
    fn default() -> Self {
        Self { entries: Slab::new(), next_sequence: 0, indices: Default::default() }
    }
}

impl<T> Unexpected<T> {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn push(&mut self, envelope: Envelope, message: T) {
        self.next_sequence += 1;
        let index = self.entries.insert(Entry { envelope, sequence: self.next_sequence, message });
        for (shape, lists) in self.indices.iter_mut().enumerate() {
            if let Some(lists) = lists {
                lists.push(in_shape(envelope, shape), index);
            }
        }
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (Envelope, &T)> {
        self.entries.iter().map(|(_, entry)| (entry.envelope, &entry.message))
    }

    /// The oldest message that matches.
    pub fn peek(&mut self, pattern: Envelope) -> Option<(Envelope, &T)> {
        let index = self.index_for(pattern).oldest(pattern)?;
        Some((self.entries[index].envelope, &self.entries[index].message))
    }

    /// Takes the oldest message that matches.
    pub fn take(&mut self, pattern: Envelope) -> Option<(Envelope, T)> {
        let index = self.index_for(pattern).remove(pattern, None)?;
        Some(self.remove_from_others(index, shape_of(&pattern)))
    }

    /// Takes the newest message that matches and that `is_it` picks.
    pub fn take_if(&mut self, pattern: Envelope, is_it: impl Fn(&T) -> bool) -> Option<(Envelope, T)> {
        self.index_for(pattern);
        let lists = self.indices[shape_of(&pattern)].as_mut()?;
        let index = lists.iter(pattern).find(|&index| is_it(&self.entries[index].message))?;
        lists.remove(pattern, Some(index));
        Some(self.remove_from_others(index, shape_of(&pattern)))
    }

    fn remove_from_others(&mut self, index: usize, removed_from: usize) -> (Envelope, T) {
        let entry = self.entries.remove(index);
        for (shape, lists) in self.indices.iter_mut().enumerate().filter(|(shape, _)| *shape != removed_from)
        {
            if let Some(lists) = lists {
                lists.remove(in_shape(entry.envelope, shape), Some(index));
            }
        }
        (entry.envelope, entry.message)
    }

    fn index_for(&mut self, pattern: Envelope) -> &mut Lists {
        let shape = shape_of(&pattern);
        self.indices[shape].get_or_insert_with(|| {
            let mut arrivals = Vec::from_iter(&self.entries);
            arrivals.sort_unstable_by_key(|(_, entry)| entry.sequence);
            let mut lists = Lists::default();
            arrivals
                .into_iter()
                .for_each(|(index, entry)| lists.push(in_shape(entry.envelope, shape), index));
            lists
        })
    }
}
