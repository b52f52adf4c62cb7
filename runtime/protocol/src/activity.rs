//! Which MPI call this process is in, for reports.
#![allow(unsafe_code)]

use std::{
    ptr,
    sync::atomic::{AtomicPtr, Ordering::Relaxed},
};

static CALL: AtomicPtr<&'static str> = AtomicPtr::new(ptr::null_mut());

/// Notes the call that is about to run, with one plain store.
#[inline(always)]
pub fn note_call(name: &'static &'static str) {
    CALL.store(ptr::from_ref(name).cast_mut(), Relaxed);
}

/// The call that any thread last noted.
pub fn current_call() -> Option<&'static str> {
    // SAFETY: the pointer is null or came from a static reference.
    unsafe { CALL.load(Relaxed).as_ref().copied() }
}
