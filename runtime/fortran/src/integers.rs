//! The integers that are not the same in C.

use std::{ffi::c_int, slice};

/// Indexes that C counts from 0, and Fortran from 1.
pub struct Indexes {
    first: *mut c_int,
    /// Where C says how many it wrote. Null for one.
    count: *mut c_int,
}

impl Indexes {
    /// # Safety
    /// Both pointers stay valid, and C puts in `count` no more than `first` has room for.
    pub unsafe fn new(first: *mut c_int, count: *mut c_int) -> Self {
        // SAFETY: the caller's promise. It stays so if the call fails.
        unsafe { count.write(0) };
        Self { first, count }
    }

    /// # Safety
    /// The pointer stays valid.
    pub unsafe fn one(first: *mut c_int) -> Self {
        Self { first, count: std::ptr::null_mut() }
    }

    pub fn as_ptr(&self) -> *mut c_int {
        self.first
    }
}

impl Drop for Indexes {
    fn drop(&mut self) {
        // SAFETY: the promise of whoever made this. `MPI_UNDEFINED` is negative, as a count and as an index.
        let indexes: &mut [c_int] = unsafe {
            slice::from_raw_parts_mut(
                self.first,
                self.count.as_ref().map_or(1, |&count| count.max(0) as usize),
            )
        };
        indexes.iter_mut().filter(|index| **index >= 0).for_each(|index| *index = index.wrapping_add(1));
    }
}

/// A file's handle, which in C is as wide as a pointer.
pub struct FileVariable<'a> {
    in_fortran: &'a mut c_int,
    in_c: usize,
}

impl FileVariable<'_> {
    /// # Safety
    /// The pointer stays valid.
    pub unsafe fn new(variable: *mut c_int) -> Self {
        // SAFETY: the caller's promise.
        let in_fortran: &mut c_int = unsafe { &mut *variable };
        Self { in_c: *in_fortran as usize, in_fortran }
    }

    pub fn as_ptr(&mut self) -> *mut usize {
        &mut self.in_c
    }
}

impl Drop for FileVariable<'_> {
    fn drop(&mut self) {
        *self.in_fortran = self.in_c as c_int;
    }
}
