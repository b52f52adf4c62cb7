//! Sleep and wake-up. Ringing a rank that is awake costs one load.
//!
//! A sleeper arms the bell, looks for work once more, and sleeps. A waker publishes work and rings.
//! The fences between each side's two steps ensure that one of them sees the other.

use std::time::Duration;

use crate::{
    Fences,
    sync::{Futex, atomic::Ordering},
};

/// The word is odd while armed. Each wake-up makes it the next even number, so no ticket matches twice.
const ARMED: u32 = 1;

/// What all the threads of one rank sleep on.
#[derive(Default)]
#[repr(C, align(128))]
pub struct Doorbell(Futex);

/// Proof that the bell was armed before the last look for work.
#[must_use]
pub struct Ticket(u32);

impl Doorbell {
    /// Wakes the sleepers, if any. Call it after publishing what they wait for.
    #[inline(always)]
    pub fn ring(&self, fences: Fences) {
        fences.light();
        let word = self.0.word.load(Ordering::Relaxed);
        if word & ARMED != 0 {
            self.wake(word);
        }
    }

    #[cold]
    fn wake(&self, word: u32) {
        // Whoever wins the exchange wakes everybody. Release publishes our work to a later `arm`.
        if self
            .0
            .word
            .compare_exchange(word, word.wrapping_add(1), Ordering::Release, Ordering::Relaxed)
            .is_ok()
        {
            self.0.wake();
        }
    }

    /// Asks to be woken. Work published before this returns is visible; later work rings the bell.
    pub fn arm(&self, fences: Fences) -> Ticket {
        let word = self.0.word.fetch_or(ARMED, Ordering::Acquire) | ARMED;
        fences.heavy();
        Ticket(word)
    }

    /// Sleeps until the bell rings or `limit` passes, and tells whether it rang.
    pub fn sleep(&self, ticket: Ticket, limit: Duration) -> bool {
        self.0.wait(ticket.0, limit);
        self.0.word.load(Ordering::Relaxed) != ticket.0
    }
}
