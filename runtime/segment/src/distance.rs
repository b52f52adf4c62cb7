//! How far a peer's cache is from ours.
//!
//! It is measured, because topology does not tell: ranks may be unbound, and a hypervisor moves cores.
//! A writer that runs out of room must fetch one line from the reader anyway, so that fetch is timed.

use std::time::{Duration, Instant};

/// With the clock's own cost, a fetch takes about 45 ns within one last-level cache and over 130 ns
/// between two.
const FAR: Duration = Duration::from_nanos(105);
/// The verdict changes after half this many samples, so that an interrupt does not change it.
const CERTAIN: u8 = 7;

/// A running verdict on one peer.
#[derive(Default)]
pub struct Distance {
    far_votes: u8,
}

impl Distance {
    /// Whether the two share no cache.
    #[inline(always)]
    pub fn is_far(&self) -> bool {
        self.far_votes > CERTAIN / 2
    }

    /// Runs `fetch`, which tells whether the line had changed and so came from the peer.
    pub fn time(&mut self, fetch: impl FnOnce() -> bool) -> bool {
        let start = Instant::now();
        let changed = fetch();
        if changed {
            let is_far = start.elapsed() > FAR;
            self.far_votes =
                if is_far { CERTAIN.min(self.far_votes + 1) } else { self.far_votes.saturating_sub(1) };
        }
        changed
    }
}
