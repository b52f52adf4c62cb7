//! The one queue that all of a rank's quiet peers share: a ring whose writers take turns.
#![allow(unsafe_code)]

use std::{
    cell::UnsafeCell,
    ops::{Deref, DerefMut},
};

use crate::{
    ring::{Cursor, Ring, Writer},
    sync::{
        Watched,
        atomic::{AtomicBool, AtomicU32, Ordering},
    },
};

/// Private rings that one reader polls at most, which bounds its idle pass and its memory.
const MAX_PRIVATE_RINGS: u32 = 32;

/// Where frames for one rank and channel arrive, unless their sender has a ring of its own.
#[derive(Default)]
#[repr(C)]
pub struct Inbox {
    /// The shared ring. Only the inbox's owner reads it.
    pub ring: Ring,
    turn: Turn,
}

#[derive(Default)]
#[repr(C, align(128))]
struct Turn {
    taken: AtomicBool,
    cursor: UnsafeCell<Cursor>,
    watched: Watched,
    private_rings: AtomicU32,
}

// SAFETY: the cursor is touched only by whoever set `taken`.
unsafe impl Sync for Turn {}

impl Inbox {
    /// Takes the writers' turn, unless another has it.
    pub fn writer(&self) -> Option<SharedWriter<'_>> {
        // Pairs with the release store that ended the last turn; brings its cursor and its frames.
        self.turn.taken.compare_exchange(false, true, Ordering::Acquire, Ordering::Relaxed).ok()?;
        self.turn.watched.read();
        // SAFETY: we hold the turn, so the cursor is ours to read.
        let cursor = unsafe { *self.turn.cursor.get() };
        // SAFETY: the turn makes us the only writer, and the last one left its cursor there.
        Some(SharedWriter { writer: unsafe { Writer::new(&self.ring, cursor) }, turn: &self.turn })
    }

    /// Claims one of the owner's places for a private ring, if any is left.
    pub fn claim_private_ring(&self) -> bool {
        let one_more = |rings: u32| (rings < MAX_PRIVATE_RINGS).then_some(rings + 1);
        self.turn.private_rings.fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more).is_ok()
    }
}

/// The writing end of an inbox, for the length of one turn.
pub struct SharedWriter<'a> {
    writer: Writer<'a>,
    turn: &'a Turn,
}

impl<'a> Deref for SharedWriter<'a> {
    type Target = Writer<'a>;

    fn deref(&self) -> &Writer<'a> {
        &self.writer
    }
}

impl DerefMut for SharedWriter<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.writer
    }
}

impl Drop for SharedWriter<'_> {
    fn drop(&mut self) {
        self.turn.watched.write();
        // SAFETY: we hold the turn until the store below.
        unsafe { *self.turn.cursor.get() = self.writer.cursor };
        self.turn.taken.store(false, Ordering::Release);
    }
}
