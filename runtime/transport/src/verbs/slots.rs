//! Registered buffers of one size, for messages.
#![allow(unsafe_code)]

use std::{
    alloc::{self, Layout},
    slice,
    sync::Arc,
};

use super::{
    ffi,
    objects::{Domain, Region},
};
use crate::TransportError;

pub struct Slots {
    /// Dropped first, which ends the adapter's access.
    region: Region,
    pages: Pages,
    slot_bytes: usize,
}

struct Pages {
    start: *mut u8,
    layout: Layout,
}

// SAFETY: it owns the memory.
unsafe impl Send for Pages {}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout.
        unsafe { alloc::dealloc(self.start, self.layout) };
    }
}

impl Slots {
    pub fn new(domain: &Arc<Domain>, count: usize, slot_bytes: usize) -> Result<Self, TransportError> {
        // Where registered pages are kept from a forked child, they must hold nothing else.
        const LARGEST_PAGE: usize = 64 << 10;
        let layout =
            Layout::from_size_align(count * slot_bytes, LARGEST_PAGE).expect("it is small").pad_to_align();
        // SAFETY: the size is not zero.
        let start = unsafe { alloc::alloc_zeroed(layout) };
        if start.is_null() {
            alloc::handle_alloc_error(layout);
        }
        let (pages, address) = (Pages { start, layout }, start.expose_provenance());
        // SAFETY: the memory is ours, and only the local key is used.
        let region =
            unsafe { Region::new(domain, address..address + layout.size(), ffi::ACCESS_LOCAL_WRITE) }?;
        Ok(Self { region, pages, slot_bytes })
    }

    /// The contents of a slot that the adapter is not using.
    pub fn bytes(&mut self, slot: usize) -> &mut [u8] {
        assert!((slot + 1) * self.slot_bytes <= self.pages.layout.size());
        // SAFETY: the slot lies within our pages, and `self` is borrowed for as long.
        unsafe { slice::from_raw_parts_mut(self.pages.start.add(slot * self.slot_bytes), self.slot_bytes) }
    }

    /// The first `len` bytes of a slot, as the adapter wants them named.
    pub fn entry(&self, slot: usize, len: usize) -> ffi::ibv_sge {
        let addr = (self.pages.start.addr() + slot * self.slot_bytes) as u64;
        ffi::ibv_sge { addr, length: len.min(self.slot_bytes) as u32, lkey: self.region.local_key() }
    }
}
