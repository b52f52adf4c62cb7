//! Fortran's strings, which have a fixed length and are padded with blanks.
//!
//! Each `unsafe` function needs its pointer to lead to strings of `length` bytes, as many as it reads.

use std::{
    ffi::{CString, c_char, c_int},
    ptr, slice,
};

use crate::sentinel;

fn terminated(bytes: &[u8]) -> CString {
    CString::new(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).unwrap_or_default()
}

/// Without the blanks at its end.
pub unsafe fn trimmed_end(text: *mut c_char, length: usize) -> CString {
    // SAFETY: the module's condition.
    terminated(unsafe { slice::from_raw_parts(text.cast::<u8>(), length) }.trim_ascii_end())
}

/// Without the blanks at both ends.
pub unsafe fn trimmed(text: *mut c_char, length: usize) -> CString {
    // SAFETY: the module's condition.
    terminated(unsafe { trimmed_end(text, length) }.as_bytes().trim_ascii_start())
}

/// Room for a string that C may write, which then reaches Fortran's variable.
pub struct Padded<'a> {
    in_fortran: &'a mut [u8],
    in_c: Vec<u8>,
}

impl Padded<'_> {
    /// No string of MPI is longer than `MPI_MAX_LIBRARY_VERSION_STRING`.
    const LONGEST: usize = 8192;
    /// Not in UTF-8, which is all that C writes.
    const UNWRITTEN: u8 = 0xff;

    pub unsafe fn new(text: *mut c_char, length: usize) -> Self {
        // SAFETY: the module's condition.
        let in_fortran: &mut [u8] = unsafe { slice::from_raw_parts_mut(text.cast(), length) };
        Self { in_fortran, in_c: vec![Self::UNWRITTEN; length.max(Self::LONGEST) + 1] }
    }

    pub fn as_ptr(&mut self) -> *mut c_char {
        self.in_c.as_mut_ptr().cast()
    }
}

impl Drop for Padded<'_> {
    fn drop(&mut self) {
        if self.in_c[0] != Self::UNWRITTEN {
            let padded = self.in_c.iter().take_while(|&&byte| byte != 0).chain([&b' '].into_iter().cycle());
            self.in_fortran.iter_mut().zip(padded).for_each(|(place, byte)| *place = *byte);
        }
    }
}

/// C's array of strings, with a null pointer after the last.
pub struct Strings {
    _owned: Vec<CString>,
    pointers: Vec<*mut c_char>,
}

impl Strings {
    fn new(strings: impl Iterator<Item = CString>) -> Self {
        let owned: Vec<CString> = strings.collect();
        let pointers =
            owned.iter().map(|string| string.as_ptr().cast_mut()).chain([ptr::null_mut()]).collect();
        Self { _owned: owned, pointers }
    }

    /// `count` consecutive strings.
    pub unsafe fn row(first: *mut c_char, length: usize, count: c_int) -> Self {
        // SAFETY: the module's condition.
        Self::new(
            (0..count.max(0) as usize).map(|index| unsafe { trimmed(first.add(index * length), length) }),
        )
    }

    /// Every `step`th string, up to a blank one.
    pub unsafe fn argv(first: *mut c_char, length: usize, step: usize) -> Self {
        let indexes = (0..).step_by(step).take_while(|_| !sentinel::is_no_arguments(first));
        // SAFETY: the module's condition.
        let strings = indexes.map(|index: usize| unsafe { trimmed(first.add(index * length), length) });
        Self::new(strings.take_while(|string| !string.is_empty()))
    }

    pub fn as_ptr(&mut self) -> *mut *mut c_char {
        self.pointers.as_mut_ptr()
    }
}

/// The arguments of several commands. In Fortran each command has a row of a matrix.
pub struct Argvs {
    _owned: Vec<Strings>,
    pointers: Vec<*mut *mut c_char>,
}

impl Argvs {
    pub unsafe fn new(first: *mut c_char, length: usize, count: c_int) -> Self {
        let count: usize = if sentinel::is_no_arguments(first) { 0 } else { count.max(0) as usize };
        // SAFETY: the module's condition.
        let row = |index: usize| unsafe { Strings::argv(first.add(index * length), length, count) };
        let mut owned: Vec<Strings> = (0..count).map(row).collect();
        Self { pointers: owned.iter_mut().map(Strings::as_ptr).collect(), _owned: owned }
    }

    pub fn as_ptr(&mut self) -> *mut *mut *mut c_char {
        if self.pointers.is_empty() { ptr::null_mut() } else { self.pointers.as_mut_ptr() }
    }
}
