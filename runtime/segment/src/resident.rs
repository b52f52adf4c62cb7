//! What the node knows about each of its ranks, and reading a rank's private memory.
#![allow(unsafe_code)]

use std::{
    io::{self, IoSliceMut},
    sync::atomic::{AtomicI32, AtomicU64, AtomicUsize, Ordering::Relaxed},
};

use nix::{
    sys::uio::{RemoteIoVec, process_vm_readv},
    unistd::Pid,
};

use crate::{Doorbell, notice::Board};

/// A random number in this process's private memory, by which peers recognise it.
static COOKIE: AtomicU64 = AtomicU64::new(0);

/// One rank's record in the segment.
#[repr(C)]
pub struct Resident {
    /// Wakes the rank.
    pub doorbell: Doorbell,
    pub(crate) board: Board,
    pid: AtomicI32,
    cookie: AtomicU64,
    cookie_address: AtomicUsize,
}

impl Resident {
    pub(crate) fn move_in(&self) -> io::Result<()> {
        let _ = COOKIE.compare_exchange(0, getrandom::u64()? | 1, Relaxed, Relaxed);
        self.cookie.store(COOKIE.load(Relaxed), Relaxed);
        self.cookie_address.store(COOKIE.as_ptr().addr(), Relaxed);
        self.pid.store(Pid::this().as_raw(), Relaxed);
        Ok(())
    }

    /// The rank's process id, if we may read its memory. Its own idea of its id may be of another
    /// namespace, so the process of that id must hold the rank's cookie.
    pub fn verified_pid(&self) -> Option<Pid> {
        let mut cookie = [0; 8];
        self.read_unverified(self.cookie_address.load(Relaxed), &mut cookie).ok()?;
        (u64::from_ne_bytes(cookie) == self.cookie.load(Relaxed))
            .then(|| Pid::from_raw(self.pid.load(Relaxed)))
    }

    /// Copies from `address` in the rank's private memory. Ptrace policy may forbid it.
    ///
    /// # Safety
    /// `into` is valid for writes of `bytes` bytes, and nothing else uses them meanwhile.
    pub unsafe fn read(&self, address: usize, into: *mut u8, bytes: usize) -> io::Result<()> {
        self.verified_pid().ok_or(io::ErrorKind::PermissionDenied)?;
        // SAFETY: the caller lends us exactly this range.
        self.read_unverified(address, unsafe { std::slice::from_raw_parts_mut(into, bytes) })
    }

    fn read_unverified(&self, base: usize, into: &mut [u8]) -> io::Result<()> {
        let (pid, len) = (Pid::from_raw(self.pid.load(Relaxed)), into.len());
        let copied = process_vm_readv(pid, &mut [IoSliceMut::new(into)], &[RemoteIoVec { base, len }])?;
        if copied == len { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }
}
