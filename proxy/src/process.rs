//! Starting, watching and ending processes. The proxy's `unsafe` code is here.

pub mod descendants;
pub mod fork;
mod spawn;
pub(crate) mod stat;

use std::{io, os::fd::AsFd};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
pub use spawn::is_ignored;
pub(crate) use spawn::{HANDLED_SIGNALS, Recipe, SpawnError, Spawner};

pub(crate) fn set_nonblocking(descriptor: impl AsFd) -> io::Result<()> {
    fcntl(descriptor, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
    Ok(())
}
