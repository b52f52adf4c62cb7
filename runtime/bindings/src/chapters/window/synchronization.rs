//! Opening and closing epochs, and flushing.

use obelia_mpi::{
    Partner,
    window::{Lock, Window},
};

use crate::prelude::*;

enumeration!(Lock, Class::Locktype, { Lock::Shared => abi::LOCK_SHARED, Lock::Exclusive => abi::LOCK_EXCLUSIVE });

/// What the program promises about an epoch.
#[derive(Clone, Copy)]
pub struct Assertions(c_int);

impl Assertions {
    const ALL: c_int =
        abi::MODE_NOCHECK | abi::MODE_NOSTORE | abi::MODE_NOPUT | abi::MODE_NOPRECEDE | abi::MODE_NOSUCCEED;

    fn is_unchecked(self) -> bool {
        self.0 & abi::MODE_NOCHECK != 0
    }
}

impl Decode<c_int> for Assertions {
    fn decode(bits: Argument<c_int>) -> Checked<Self> {
        if bits.value & !Self::ALL == 0 {
            Ok(Self(bits.value))
        } else {
            Err(bits.refuse(Class::Assert, "has unknown bits"))
        }
    }
}

pub fn win_fence(assertions: Assertions, window: &Window) -> Result<()> {
    window.fence(assertions.0 & abi::MODE_NOSUCCEED != 0)
}

pub fn win_post(origins: &Group, assertions: Assertions, window: &Window) -> Result<()> {
    window.post(origins, assertions.is_unchecked())
}

pub fn win_start(targets: &Group, assertions: Assertions, window: &Window) -> Result<()> {
    window.start(targets, assertions.is_unchecked())
}

pub fn win_complete(window: &Window) -> Result<()> {
    window.complete()
}

pub fn win_wait(window: &Window) -> Result<()> {
    window.wait()
}

pub fn win_test(window: &Window) -> Result<bool> {
    window.test()
}

pub fn win_lock(lock: Lock, rank: Partner, assertions: Assertions, window: &Window) -> Result<()> {
    window.lock(lock, rank, assertions.is_unchecked())
}

pub fn win_unlock(rank: Partner, window: &Window) -> Result<()> {
    window.unlock(rank)
}

pub fn win_lock_all(assertions: Assertions, window: &Window) -> Result<()> {
    window.lock_all(assertions.is_unchecked())
}

pub fn win_unlock_all(window: &Window) -> Result<()> {
    window.unlock_all()
}

#[inline(always)]
pub fn win_flush(rank: Partner, window: &Window) -> Result<()> {
    window.flush(rank, true)
}

pub fn win_flush_all(window: &Window) -> Result<()> {
    window.flush_all(true)
}

#[inline(always)]
pub fn win_flush_local(rank: Partner, window: &Window) -> Result<()> {
    window.flush(rank, false)
}

pub fn win_flush_local_all(window: &Window) -> Result<()> {
    window.flush_all(false)
}

pub fn win_sync(window: &Window) -> Result<()> {
    window.sync();
    Ok(())
}
