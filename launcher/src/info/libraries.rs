//! Finds out whether the libraries that are loaded on first use can be.

#![allow(unsafe_code)]

use libloading::Library;

pub fn can_load(name: &str) -> bool {
    // SAFETY: these are system libraries that ranks load too, and whose initializers ask nothing of us.
    // They are never unloaded, which not all of them survive.
    unsafe { Library::new(name) }.map(std::mem::forget).is_ok()
}
