//! Buffers of one size that an adapter may use behind our back.
#![allow(unsafe_code)]

use std::{
    alloc::{self, Layout},
    ops::Range,
    slice,
};

/// Where registered pages are kept from a forked child, they must hold nothing else.
const LARGEST_PAGE: usize = 64 << 10;

/// Zeroed at first. Its owner ends the adapter's access before dropping it.
pub struct Slots {
    start: *mut u8,
    layout: Layout,
    slot_bytes: usize,
}

// SAFETY: it owns the memory.
unsafe impl Send for Slots {}

impl Slots {
    /// Each slot starts on a cache line, and has at least `bytes`.
    pub fn new(count: usize, bytes: usize) -> Self {
        let slot_bytes = bytes.next_multiple_of(64);
        let layout = Layout::from_size_align((count * slot_bytes).max(1), LARGEST_PAGE);
        let layout = layout.expect("slots are few and small").pad_to_align();
        // SAFETY: the size is not zero.
        let start = unsafe { alloc::alloc_zeroed(layout) };
        if start.is_null() {
            alloc::handle_alloc_error(layout);
        }
        Self { start, layout, slot_bytes }
    }

    /// What to register.
    pub fn pages(&self) -> Range<usize> {
        self.start.expose_provenance()..self.start.addr() + self.layout.size()
    }

    pub fn slot_bytes(&self) -> usize {
        self.slot_bytes
    }

    pub fn pointer(&self, slot: usize) -> *mut u8 {
        assert!((slot + 1) * self.slot_bytes <= self.layout.size());
        self.start.wrapping_add(slot * self.slot_bytes)
    }

    /// The contents of a slot that the adapter is not using.
    pub fn bytes(&mut self, slot: usize) -> &mut [u8] {
        // SAFETY: the slot lies within our pages, and `self` is borrowed for as long.
        unsafe { slice::from_raw_parts_mut(self.pointer(slot), self.slot_bytes) }
    }

    /// Fills a slot with a header and a body, and returns their length.
    pub fn fill(&mut self, slot: usize, header: &[u8], body: &[u8]) -> usize {
        let (front, back) = self.bytes(slot).split_at_mut(header.len());
        front.copy_from_slice(header);
        back[..body.len()].copy_from_slice(body);
        header.len() + body.len()
    }
}

impl Drop for Slots {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout.
        unsafe { alloc::dealloc(self.start, self.layout) };
    }
}
