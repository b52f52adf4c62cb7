//! A target's two locks. They lie in the node's segment, where its neighbours take them directly.

use std::sync::atomic::{
    AtomicBool, AtomicU32,
    Ordering::{Acquire, Relaxed, Release},
};

/// The kind of a passive-target lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lock {
    /// Others may hold it too.
    Shared,
    /// Nobody else may.
    Exclusive,
}

const EXCLUSIVE: u32 = u32::MAX;
/// An accumulate is short, so its holder must have lost its core if it takes longer than this.
const SPINS_BEFORE_YIELD: u32 = 200;

/// All zeros is unlocked.
#[repr(C, align(128))]
pub(super) struct Control {
    /// The number of shared holders, or [`EXCLUSIVE`].
    holders: AtomicU32,
    is_accumulating: AtomicBool,
}

impl Control {
    pub fn try_lock(&self, lock: Lock) -> bool {
        let with_us = |holders: u32| match lock {
            Lock::Shared => holders.checked_add(1),
            Lock::Exclusive => (holders == 0).then_some(EXCLUSIVE),
        };
        self.holders.fetch_update(Acquire, Relaxed, with_us).is_ok()
    }

    pub fn unlock(&self) {
        let without_us = |holders: u32| if holders == EXCLUSIVE { Some(0) } else { holders.checked_sub(1) };
        let _ = self.holders.fetch_update(Release, Relaxed, without_us);
    }

    /// Runs `update` while no other accumulate on this target does.
    #[inline(always)]
    pub fn atomically(&self, update: impl FnOnce()) {
        while self.is_accumulating.swap(true, Acquire) {
            self.wait_for_turn();
        }
        update();
        self.is_accumulating.store(false, Release);
    }

    #[cold]
    fn wait_for_turn(&self) {
        let mut spins = 0..SPINS_BEFORE_YIELD;
        while self.is_accumulating.load(Relaxed) {
            spins.next().map_or_else(std::thread::yield_now, |_| std::hint::spin_loop());
        }
    }
}
