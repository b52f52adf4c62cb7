//! Mapped pieces of the segment.
#![allow(unsafe_code)]

use std::{
    fs::File,
    io,
    num::NonZeroUsize,
    ptr::NonNull,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use nix::{
    fcntl::{FallocateFlags, fallocate},
    sys::mman::{MapFlags, ProtFlags, mmap, munmap},
};

/// Names a region to the other ranks of the node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Place {
    /// Where in the segment it starts.
    pub offset: u64,
    /// Its length.
    pub bytes: u64,
}

impl Place {
    /// Regions are multiples of the largest page size in use on Linux.
    const PAGE: u64 = 64 << 10;

    /// The bytes that it takes in the segment. The last eight count the region's mappings.
    pub(crate) fn span(self) -> u64 {
        self.bytes.saturating_add(8).checked_next_multiple_of(Self::PAGE).unwrap_or(u64::MAX)
    }
}

/// Shared pages. They are given back when the last rank that has them mapped drops its region.
#[derive(Debug)]
pub struct Region {
    start: NonNull<u8>,
    place: Place,
    file: Arc<File>,
}

// SAFETY: a region only hands out a raw pointer, and any thread may unmap it.
unsafe impl Send for Region {}
// SAFETY: as above.
unsafe impl Sync for Region {}

impl Region {
    pub(crate) fn map(file: &Arc<File>, place: Place) -> io::Result<Self> {
        let length = NonZeroUsize::new(place.span() as usize).ok_or(io::ErrorKind::InvalidInput)?;
        let access = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: the kernel picks the address, so no existing mapping is replaced.
        let start =
            unsafe { mmap(None, length, access, MapFlags::MAP_SHARED, &**file, place.offset as i64) }?;
        let region = Self { start: start.cast(), place, file: file.clone() };
        region.mappings().fetch_add(1, Ordering::Relaxed);
        Ok(region)
    }

    fn mappings(&self) -> &AtomicU64 {
        // SAFETY: `span` sets these aligned bytes aside, and nothing else is given their address.
        unsafe { self.start.add(self.place.span() as usize - 8).cast().as_ref() }
    }

    /// What another rank passes to [`crate::Segment::map`].
    pub fn place(&self) -> Place {
        self.place
    }

    /// The first byte, which starts a page.
    #[inline]
    pub fn as_ptr(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    /// The length in bytes.
    pub fn len(&self) -> usize {
        self.place.bytes as usize
    }

    /// Whether it has no bytes.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        let is_last = self.mappings().fetch_sub(1, Ordering::AcqRel) == 1;
        // SAFETY: `map` made this mapping, and pointers into it are not used past the region's life.
        let _ = unsafe { munmap(self.start.cast(), self.place.span() as usize) };
        if is_last {
            let punch = FallocateFlags::FALLOC_FL_PUNCH_HOLE | FallocateFlags::FALLOC_FL_KEEP_SIZE;
            let _ = fallocate(&*self.file, punch, self.place.offset as i64, self.place.span() as i64);
        }
    }
}
