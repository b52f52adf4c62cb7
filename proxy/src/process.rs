//! Starting, watching and ending processes. The proxy's `unsafe` code is here.

pub mod descendants;
pub mod fork;
mod spawn;
pub(crate) mod stat;

use std::{io, os::fd::AsFd};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
pub use spawn::is_ignored;
pub(crate) use spawn::{HANDLED_SIGNALS, Recipe, SpawnError, Spawner};

/// Has freed buffers kept for the next ones. The C library would give them back to the kernel at once, and a
/// stream of output would fault each of its pages in anew.
#[allow(unsafe_code)]
pub(crate) fn keep_freed_memory() {
    #[cfg(target_env = "gnu")]
    for setting in [libc::M_TRIM_THRESHOLD, libc::M_MMAP_THRESHOLD] {
        // SAFETY: it only changes a threshold of the allocator.
        unsafe { libc::mallopt(setting, 4 << 20) };
    }
}

pub(crate) fn set_nonblocking(descriptor: impl AsFd) -> io::Result<()> {
    fcntl(descriptor, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    Ok(())
}
