//! A first-in, first-out list of indices for each pattern.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use crate::Envelope;

#[derive(Clone, Copy, Default)]
struct Neighbours {
    previous: u32,
    next: u32,
}

/// The lists are circular and doubly linked. An index is in at most one of them.
#[derive(Default)]
pub(super) struct Lists {
    /// The newest index of each list, whose successor is the oldest.
    newest: FxHashMap<(u64, u64), u32>,
    neighbours: Vec<Neighbours>,
}

impl Lists {
    #[inline(always)]
    pub fn push(&mut self, pattern: Envelope, index: usize) {
        if index >= self.neighbours.len() {
            self.neighbours.resize(index + 1, Neighbours::default());
        }
        let link = index as u32;
        let newest = self.newest.entry(pattern.to_words().into()).or_insert(link);
        let previous = std::mem::replace(newest, link);
        let next = if previous == link { link } else { self.neighbours[previous as usize].next };
        self.neighbours[index] = Neighbours { previous, next };
        self.neighbours[previous as usize].next = link;
        self.neighbours[next as usize].previous = link;
    }

    #[inline]
    pub fn oldest(&self, pattern: Envelope) -> Option<usize> {
        let newest = self.newest.get(&pattern.to_words().into())?;
        Some(self.neighbours[*newest as usize].next as usize)
    }

    /// From newest to oldest.
    pub fn iter(&self, pattern: Envelope) -> impl Iterator<Item = usize> {
        let newest = self.newest.get(&pattern.to_words().into()).copied();
        let older = move |link: &u32| {
            Some(self.neighbours[*link as usize].previous).filter(|link| Some(*link) != newest)
        };
        std::iter::successors(newest, older).map(|link| link as usize)
    }

    /// Removes `index` from the list of `pattern`, or the oldest if none is named.
    #[inline(always)]
    pub fn remove(&mut self, pattern: Envelope, index: Option<usize>) -> Option<usize> {
        let Entry::Occupied(mut newest) = self.newest.entry(pattern.to_words().into()) else { return None };
        let index = index.unwrap_or_else(|| self.neighbours[*newest.get() as usize].next as usize);
        let Neighbours { previous, next } = self.neighbours[index];
        if next as usize == index {
            newest.remove();
        } else {
            self.neighbours[previous as usize].next = next;
            self.neighbours[next as usize].previous = previous;
            if *newest.get() as usize == index {
                newest.insert(previous);
            }
        }
        Some(index)
    }
}
