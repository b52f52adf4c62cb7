//! Measures how long a peer has kept us waiting, for transports whose adapter never gives up.

use std::time::{Duration, Instant};

use obelia_settings::network::LINK_TIMEOUT;

use crate::TransportError;

/// Time passes only in steps of this size, one a poll at most, so a suspended job loses none.
pub const TICK: Duration = Duration::from_millis(250);

pub struct Watchdog {
    next_tick: Instant,
    timeout: Duration,
}

impl Watchdog {
    pub fn new() -> Result<Self, TransportError> {
        Ok(Self { next_tick: Instant::now(), timeout: Duration::from_secs(LINK_TIMEOUT.get()?.get().into()) })
    }

    pub fn has_ticked(&mut self) -> bool {
        let now = Instant::now();
        let has_ticked = now >= self.next_tick;
        if has_ticked {
            self.next_tick = now + TICK;
        }
        has_ticked
    }

    /// Counts one more tick of a peer's silence. Fails once that is too long.
    pub fn count(&self, ticks: &mut u32) -> Result<(), TransportError> {
        *ticks += 1;
        let error =
            || TransportError::Broken(format!("it has not answered for {} s", self.timeout.as_secs()));
        if TICK * *ticks > self.timeout { Err(error()) } else { Ok(()) }
    }
}
