//! What a waiting thread does with its core: spin, then yield, then sleep.
//!
//! Which is right depends on who else wants the core: other ranks, other threads, other jobs. The time
//! that a yield takes tells, so each yield is timed, and the next wait starts from what it showed.

use std::{
    sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

/// A yield that lasts longer than this let something else run.
const SHARED: Duration = Duration::from_nanos(1500);
/// One that lasts longer than this gave a whole time slice away. A sleeper that is woken runs sooner.
const HOGGED: Duration = Duration::from_micros(700);
/// Beyond this, the cost of being woken is a small part of the wait.
const PATIENCE: Duration = Duration::from_millis(4);

/// What this process has learnt about its cores. Races only cost a poor guess.
#[repr(align(128))]
pub(crate) struct Pace {
    epoch: Instant,
    is_crowded: bool,
    is_shared: AtomicBool,
    /// One bit for each of the last yields, set where it was hogged.
    history: AtomicU32,
    /// In microseconds since `epoch`.
    hogged_until: AtomicU64,
}

impl Pace {
    pub fn new(is_crowded: bool) -> Self {
        Self {
            epoch: Instant::now(),
            is_crowded,
            is_shared: is_crowded.into(),
            history: 0.into(),
            hogged_until: 0.into(),
        }
    }

    /// Whether spinning would keep the core from something that we may be waiting for.
    #[inline(always)]
    pub fn is_shared(&self) -> bool {
        self.is_shared.load(Relaxed)
    }

    /// Yields, unless a wait that has been idle `since` then had better sleep.
    pub fn try_yield(&self, since: &mut Option<Instant>) -> bool {
        let before = Instant::now();
        let is_hogged = self.micros(before) < self.hogged_until.load(Relaxed);
        if is_hogged || before - *since.get_or_insert(before) > PATIENCE {
            return false;
        }
        thread::yield_now();
        let took = before.elapsed();
        let history = (self.history.load(Relaxed) << 1 | u32::from(took > HOGGED)) & 0xff;
        // On a crowded node, a few long yields are just the other ranks at work.
        let is_hogged = history.count_ones() > if self.is_crowded { 5 } else { 1 };
        if is_hogged && took > HOGGED {
            // Finding out again will cost as much, so do that rarely.
            self.hogged_until
                .store(self.micros(before + (32 * took).min(Duration::from_millis(100))), Relaxed);
        }
        // Stores only on change, to keep the line shared among threads.
        if history != self.history.load(Relaxed) {
            self.history.store(history, Relaxed);
        }
        // Beside a hog, a short spin is the only quick way to hear from a peer on another core.
        let is_shared = took > SHARED && (self.is_crowded || !is_hogged);
        if is_shared != self.is_shared() {
            self.is_shared.store(is_shared, Relaxed);
        }
        true
    }

    /// A time as a number that fits an atomic.
    pub fn micros(&self, time: Instant) -> u64 {
        (time - self.epoch).as_micros() as u64
    }
}
