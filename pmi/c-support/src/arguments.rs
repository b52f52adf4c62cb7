//! C's pointer arguments. Rust cannot construct these types: one exists only because a C caller passed
//! it, and that caller vouches for it for the length of the call.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int};
use std::mem::MaybeUninit;

use obelia_pmi::Spawn;

use crate::Code;

/// `int *`, to be filled in.
pub type Out<'a> = Option<&'a mut MaybeUninit<c_int>>;

/// Fills in an [`Out`].
pub fn output(out: Out<'_>, value: impl TryInto<c_int>) -> Result<(), Code> {
    out.ok_or(Code::InvalidArgument)?.write(value.try_into().map_err(|_| Code::Fail)?);
    Ok(())
}

/// `const char *`
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    /// Whether it is the null pointer.
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// The text, which must be UTF-8.
    pub fn read(&self) -> Result<&str, Code> {
        if self.is_null() {
            return Err(Code::InvalidArgument);
        }
        // SAFETY: it is not null, so the C caller passed a string.
        unsafe { CStr::from_ptr(self.0) }.to_str().map_err(|_| Code::InvalidArgument)
    }

    /// A copy of the text.
    pub fn copy(&self) -> Result<String, Code> {
        self.read().map(str::to_owned)
    }
}

/// `const T[]`
#[repr(transparent)]
pub struct Array<T>(*const T);

impl<T> Array<T> {
    /// Its address, for interfaces in which small addresses have meanings.
    pub fn address(&self) -> usize {
        self.0.addr()
    }

    /// The items. A null array has none.
    ///
    /// # Safety
    /// `length` is what the C caller gave for this array.
    pub unsafe fn items(&self, length: c_int) -> Result<&[T], Code> {
        let length = usize::try_from(length).map_err(|_| Code::InvalidArgument)?;
        // SAFETY: it is not null, so the C caller passed that many.
        Ok(if self.0.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(self.0, length) } })
    }
}

impl<T> Array<Array<T>> {
    /// One of `rows` arrays whose lengths are in `lengths`. It is empty if either outer array is null.
    ///
    /// # Safety
    /// `lengths` and `rows` are what the C caller gave for this array.
    pub unsafe fn row(&self, lengths: &Array<c_int>, rows: c_int, index: usize) -> Result<&[T], Code> {
        // SAFETY: as the caller says.
        unsafe {
            let row = self.items(rows)?.get(index).zip(lengths.items(rows)?.get(index));
            row.map_or(Ok(&[]), |(row, &length)| row.items(length))
        }
    }
}

impl Array<Text> {
    /// Copies of the strings before the null pointer that ends the array.
    ///
    /// # Safety
    /// The C caller ends this array so, if it is not itself null.
    pub unsafe fn until_null(&self) -> Result<Vec<String>, Code> {
        if self.0.is_null() {
            return Ok(Vec::new());
        }
        // SAFETY: nothing past the null pointer is read.
        let items = (0..).map(|index| unsafe { &*self.0.add(index) });
        items.take_while(|text| !text.is_null()).map(Text::copy).collect()
    }
}

/// `T[]`, to be filled in.
#[repr(transparent)]
pub struct Buffer<T>(*mut T);

impl<T: Copy> Buffer<T> {
    /// Writes `items` at its start.
    ///
    /// # Safety
    /// `capacity` is what the C caller gave for this buffer.
    pub unsafe fn fill(&self, capacity: c_int, items: &[T]) -> Result<(), Code> {
        if self.0.is_null() {
            return Err(Code::InvalidArgument);
        }
        if items.len() > usize::try_from(capacity).unwrap_or(0) {
            return Err(Code::InvalidLength);
        }
        // SAFETY: they fit, and are our own memory.
        unsafe { self.0.copy_from_nonoverlapping(items.as_ptr(), items.len()) };
        Ok(())
    }
}

impl Buffer<c_int> {
    /// Reports that `spawn` went well, unless the buffer is null. Callers differ on whether it has an entry
    /// for each process or for each program, so only the latter, which is never more, are written.
    ///
    /// # Safety
    /// This is the array of error codes that came with `spawn`.
    pub unsafe fn clear_errors(&self, spawn: &Spawn) {
        if !self.0.is_null() {
            // SAFETY: it has at least an entry for each program.
            unsafe { self.0.write_bytes(0, spawn.programs.len()) };
        }
    }
}

impl Buffer<u8> {
    /// Writes `text` and a NUL.
    ///
    /// # Safety
    /// As for [`fill`](Self::fill).
    pub unsafe fn fill_text(&self, capacity: c_int, text: &str) -> Result<(), Code> {
        // SAFETY: as the caller says.
        unsafe { self.fill(capacity, &[text.as_bytes(), b"\0"].concat()) }
    }
}
