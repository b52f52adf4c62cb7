//! Bounds the frames that one peer may have in the receive buffers that all peers share.

use std::mem;

/// The most frames that may be on their way to a peer.
pub const WINDOW: u32 = 32;

/// The credits of one link, in both directions.
pub struct Credits {
    available: u32,
    owed: u32,
}

impl Default for Credits {
    fn default() -> Self {
        Self { available: WINDOW, owed: 0 }
    }
}

impl Credits {
    pub fn allow_frame(&self) -> bool {
        self.available > 0
    }

    /// Whether the peer has answered for every frame.
    pub fn are_all_back(&self) -> bool {
        self.available >= WINDOW
    }

    /// Counts a message that goes out, and returns the credits that it carries back.
    pub fn spend(&mut self, is_frame: bool) -> u32 {
        self.available -= u32::from(is_frame);
        mem::take(&mut self.owed)
    }

    /// Counts a message that came in, and the credits that it `returned`.
    pub fn receive(&mut self, is_frame: bool, returned: u32) {
        self.available = self.available.saturating_add(returned);
        self.owed = self.owed.saturating_add(is_frame.into());
    }

    /// What the next message will carry back.
    pub fn owed(&self) -> u32 {
        self.owed
    }

    /// Whether they should go back without waiting for a frame to carry them.
    pub fn are_due(&self) -> bool {
        self.owed() >= WINDOW / 2
    }
}
