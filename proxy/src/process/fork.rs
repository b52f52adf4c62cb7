//! Splits a process in two without `exec`, which would cost a third of a small job's whole time.
#![allow(unsafe_code)]

use std::{
    ffi::{CStr, c_char},
    io,
    os::unix::ffi::OsStrExt,
};

use nix::{
    sys::{
        prctl,
        signal::{SigHandler, Signal, signal},
    },
    unistd::{ForkResult, Pid, fork},
};

const TITLE: &CStr = c"obelia-proxy";

unsafe extern "C" {
    /// The C library's pointer to `argv[0]`.
    static program_invocation_name: *mut c_char;
}

/// Forks a proxy: returns its id to the caller, and `None` to the proxy. The caller becomes a subreaper, so
/// that it can clean up after a proxy that is killed.
///
/// Call it before starting any thread: a lock that another thread holds would stay locked in the proxy.
pub fn proxy() -> io::Result<Option<Pid>> {
    prctl::set_child_subreaper(true)?;
    // SAFETY: this installs no handler. Were the signal ignored, the statuses of children would be lost.
    unsafe { signal(Signal::SIGCHLD, SigHandler::SigDfl) }?;
    // SAFETY: both programs call this first thing, while they have one thread.
    match unsafe { fork() }? {
        ForkResult::Parent { child } => Ok(Some(child)),
        ForkResult::Child => Ok(None),
    }
}

/// Exits without running the destructors of libraries, which would only fault their pages in.
pub fn exit(status: u8) -> ! {
    // SAFETY: nothing of ours waits in a C buffer or for an exit handler.
    unsafe { libc::_exit(status.into()) }
}

/// Makes a fork of `mpiexec` show as the proxy, so that `pkill mpiexec` leaves it to clean up.
pub fn take_title() -> io::Result<()> {
    let length: usize = std::env::args_os().map(|argument| argument.as_bytes().len() + 1).sum();
    // SAFETY: the C library sets it before `main`, and nothing changes it.
    let start = unsafe { program_invocation_name };
    // SAFETY: the kernel lays the arguments end to end from `argv[0]`, in writable memory. Nothing borrows
    // them, since `args_os` hands out copies.
    let arguments = unsafe { std::slice::from_raw_parts_mut(start.cast::<u8>(), length) };
    let shown = TITLE.count_bytes().min(length.saturating_sub(1));
    arguments.fill(0);
    arguments[..shown].copy_from_slice(&TITLE.to_bytes()[..shown]);
    Ok(prctl::set_name(TITLE)?)
}
