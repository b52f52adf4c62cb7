//! MPI for Fortran: entry points that `obelia-table` generates, which call the C functions of MPICH's ABI.
//!
//! In that ABI a handle and a status are the same in both languages, and so are gfortran's logicals. The
//! modules convert the rest. All of it works on the caller's pointers, which the standard vouches for.
#![allow(unsafe_code)]

mod caching;
mod callbacks;
mod integers;
mod section;
mod sentinel;
mod special;
mod text;

// The C functions are declared here with Fortran's types, which differ in what pointers point to.
#[allow(clashing_extern_declarations, unused_unsafe, clippy::too_many_arguments, clippy::useless_conversion)]
mod generated {
    use std::ffi::{c_char, c_int, c_void};

    use crate::{
        integers::{FileVariable, Indexes},
        section::{self, Staged, View},
        sentinel, special,
        text::{self, Argvs, Padded, Strings},
    };

    /// `ierror` is null where it is optional and absent, and otherwise the caller's variable.
    unsafe fn report(code: c_int, ierror: *mut c_int) {
        // SAFETY: the caller's promise.
        if let Some(ierror) = unsafe { ierror.as_mut() } {
            *ierror = code;
        }
    }

    include!(concat!(env!("OUT_DIR"), "/entry_points.rs"));
}
