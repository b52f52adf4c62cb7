//! The memory of a message, seen as a string of packed bytes.

#![allow(unsafe_code)]

use std::mem::{ManuallyDrop, MaybeUninit};
use std::sync::Arc;

use crate::Datatype;
use crate::datatype::{Derived, Kind};
use crate::plan::{Pack, Unpack, copy_items, copy_run};

/// Data that is scattered on both sides passes through this many bytes of stack, which stay in the cache.
pub(crate) const STAGE_BYTES: usize = 4096;

/// The memory that a message occupies. It does not own the memory, and any range of it can be copied at any time.
#[derive(Debug)]
pub struct Buffer {
    /// The first byte of contiguous data, else the address that displacements count from.
    base: *mut u8,
    len: usize,
    /// Present only if the data is not contiguous. It is one word, so that a buffer travels in registers.
    scattered: ManuallyDrop<Option<Arc<Derived>>>,
}

const _: () = assert!(size_of::<Buffer>() == 3 * size_of::<usize>());

// SAFETY: whoever makes a buffer vouches for its memory, whichever thread uses it.
unsafe impl Send for Buffer {}
// SAFETY: as for `Send`.
unsafe impl Sync for Buffer {}

impl Clone for Buffer {
    #[inline(always)]
    fn clone(&self) -> Self {
        Self {
            base: self.base,
            len: self.len,
            scattered: ManuallyDrop::new(self.scattered.as_ref().map(Arc::clone)),
        }
    }
}

impl Drop for Buffer {
    /// `Arc`'s own drop takes the field's address, which would keep every buffer out of registers.
    #[inline(always)]
    fn drop(&mut self) {
        #[inline(never)]
        fn release(_: Arc<Derived>) {}
        if let Some(datatype) = self.scattered.take() {
            release(datatype);
        }
    }
}

const CONTIGUOUS: ManuallyDrop<Option<Arc<Derived>>> = ManuallyDrop::new(None);

impl Buffer {
    /// No bytes.
    pub const EMPTY: Self = Self { base: std::ptr::dangling_mut(), len: 0, scattered: CONTIGUOUS };

    /// `count` items of a datatype, with displacements counted from `base`.
    ///
    /// # Safety
    /// While the buffer or a clone is used, the data must stay readable, and writable if it is unpacked into, and
    /// nothing else may write to the bytes being copied.
    #[inline(always)]
    pub unsafe fn new(base: *mut u8, count: usize, datatype: &Datatype) -> Self {
        match datatype.0 {
            Kind::Named(named) if !named.is_padded() => {
                Self { base, len: count * named.size(), scattered: CONTIGUOUS }
            }
            _ => {
                let (skip, scattered) = Self::plan(count, datatype);
                Self {
                    base: base.wrapping_offset(skip),
                    len: count * datatype.size(),
                    scattered: ManuallyDrop::new(scattered),
                }
            }
        }
    }

    /// Where contiguous data starts, or else how it is scattered.
    #[inline(never)]
    fn plan(count: usize, datatype: &Datatype) -> (isize, Option<Arc<Derived>>) {
        if count * datatype.size() == 0
            || datatype.is_contiguous()
            || (count == 1 && datatype.plan().is_run())
        {
            (datatype.true_lb(), None)
        } else {
            (0, Some(datatype.as_derived()))
        }
    }

    /// `len` adjacent bytes.
    ///
    /// # Safety
    /// As for [`Buffer::new`].
    #[inline]
    pub const unsafe fn bytes(ptr: *mut u8, len: usize) -> Self {
        Self { base: ptr, len, scattered: CONTIGUOUS }
    }

    /// The number of packed bytes.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no bytes.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The first byte, if all are adjacent and in order. It may be null if there are none.
    #[inline]
    pub fn contiguous(&self) -> Option<*mut u8> {
        self.scattered.is_none().then_some(self.base)
    }

    /// Fills `out` with the packed bytes from `offset` on. Panics if they reach past the end.
    #[inline(always)]
    pub fn pack(&self, offset: usize, out: &mut [u8]) {
        // SAFETY: a unique slice is writable, and overlaps nothing in use.
        unsafe { self.pack_to(offset, out.as_mut_ptr(), out.len()) }
    }

    /// Stores `packed` as the bytes from `offset` on. Panics if they reach past the end.
    #[inline(always)]
    pub fn unpack(&self, offset: usize, packed: &[u8]) {
        // SAFETY: a shared slice is readable, and overlaps nothing that may be written.
        unsafe { self.unpack_from(offset, packed.as_ptr(), packed.len()) }
    }

    /// All the packed bytes.
    pub fn to_vec(&self) -> Vec<u8> {
        let mut packed = vec![0; self.len];
        self.pack(0, &mut packed);
        packed
    }

    /// [`Buffer::pack`] into memory that need not be initialized.
    ///
    /// # Safety
    /// `out` must be writable for `len` bytes, none of them part of this buffer.
    #[inline(always)]
    pub unsafe fn pack_to(&self, offset: usize, out: *mut u8, len: usize) {
        self.check_range(offset, len);
        // SAFETY: the range is within the memory that our maker vouched for; the caller vouches for `out`.
        unsafe {
            match &*self.scattered {
                None => copy_run(out, self.base.wrapping_add(offset), len),
                Some(of) => copy_items::<Pack>(of, self.base, offset, out, len),
            }
        }
    }

    /// [`Buffer::unpack`] from a raw address.
    ///
    /// # Safety
    /// `packed` must be readable for `len` bytes, none of them part of this buffer.
    #[inline(always)]
    pub unsafe fn unpack_from(&self, offset: usize, packed: *const u8, len: usize) {
        self.check_range(offset, len);
        // SAFETY: the range is within the memory that our maker vouched for; the caller vouches for `packed`.
        unsafe {
            match &*self.scattered {
                None => copy_run(self.base.wrapping_add(offset), packed, len),
                Some(of) => copy_items::<Unpack>(of, self.base, offset, packed.cast_mut(), len),
            }
        }
    }

    /// Copies as many bytes as the shorter buffer has.
    #[inline(always)]
    pub fn copy_from(&self, source: &Self) {
        let len = self.len.min(source.len);
        // SAFETY: each buffer's maker vouched for at least `len` bytes, and that nothing else writes to them.
        unsafe {
            match (self.contiguous(), source.contiguous()) {
                (Some(to), Some(from)) if to.addr().abs_diff(from.addr()) >= len => copy_run(to, from, len),
                (Some(to), Some(from)) => to.copy_from(from, len),
                (Some(to), None) => source.pack_to(0, to, len),
                (None, Some(from)) => self.unpack_from(0, from, len),
                (None, None) => self.clone().copy_staged(&source.clone(), len),
            }
        }
    }

    fn copy_staged(&self, source: &Self, len: usize) {
        let mut stage = MaybeUninit::<[u8; STAGE_BYTES]>::uninit();
        for offset in (0..len).step_by(STAGE_BYTES) {
            let piece = STAGE_BYTES.min(len - offset);
            // SAFETY: the stage is ours and holds a piece.
            unsafe {
                source.pack_to(offset, stage.as_mut_ptr().cast(), piece);
                self.unpack_from(offset, stage.as_ptr().cast(), piece);
            }
        }
    }

    #[inline]
    pub(crate) fn check_range(&self, offset: usize, len: usize) {
        assert!(offset <= self.len && len <= self.len - offset, "a copy reaches past the end of its buffer");
    }
}
