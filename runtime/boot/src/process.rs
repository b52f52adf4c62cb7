//! What only the C library knows about this process.
#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr;

/// Writes out what the program's `printf` has buffered.
pub fn flush_c_streams() {
    // SAFETY: a null stream stands for all streams.
    unsafe { libc::fflush(ptr::null_mut()) };
}

/// The file that this code was loaded from.
pub fn library_path() -> Option<PathBuf> {
    let mut found = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` takes any address, and on success fills in `found`.
    if unsafe { libc::dladdr(library_path as *const libc::c_void, found.as_mut_ptr()) } == 0 {
        return None;
    }
    // SAFETY: it succeeded, and the name is a C string that lives as long as we are loaded.
    let name = unsafe { CStr::from_ptr(found.assume_init().dli_fname) };
    std::fs::canonicalize(OsStr::from_bytes(name.to_bytes())).ok()
}
