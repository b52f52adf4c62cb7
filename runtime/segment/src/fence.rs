//! A pair of fences whose whole cost falls on the side that runs rarely.
//!
//! Two sides that each store a flag and then load the other's need a full fence in between. With
//! `membarrier`, the rare side makes every running thread execute one, so the busy side needs none.
#![allow(unsafe_code)]

use crate::sync::atomic::{Ordering, fence};

/// Whose threads the heavy fence must reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// This process's.
    Process,
    /// Those of every process that registered for this scope.
    Node,
}

/// How the two sides order a store before a load. Both must use the same value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fences {
    /// Each side executes a fence.
    Symmetric,
    /// The heavy side pays for both.
    Asymmetric(Scope),
}

impl Fences {
    /// The cheapest pair that the kernel allows. Quick while the process has one thread.
    pub fn register(scope: Scope) -> Self {
        let command = match scope {
            Scope::Process => libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED,
            Scope::Node => libc::MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED,
        };
        if !cfg!(loom) && membarrier(command) { Self::Asymmetric(scope) } else { Self::Symmetric }
    }

    /// The busy side's half.
    #[inline(always)]
    pub fn light(self) {
        match self {
            Self::Symmetric => fence(Ordering::SeqCst),
            Self::Asymmetric(_) => std::sync::atomic::compiler_fence(Ordering::SeqCst),
        }
    }

    /// The rare side's half.
    pub fn heavy(self) {
        let command = match self {
            Self::Symmetric => return fence(Ordering::SeqCst),
            Self::Asymmetric(Scope::Process) => libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED,
            Self::Asymmetric(Scope::Node) => libc::MEMBARRIER_CMD_GLOBAL_EXPEDITED,
        };
        // Once registered, the call fails only while the kernel is short of memory.
        while !membarrier(command) {
            std::thread::yield_now();
        }
    }
}

fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: the call takes no pointer.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}
