//! A stretch of a file held in memory, so that many short runs cost one system call.
#![allow(unsafe_code)]

use std::ops::Range;

use obelia_datatype::Buffer;

use super::{descriptor::Descriptor, selection::Selection};
use crate::{Result, ensure};

/// Bytes that were read from a file, or that will be written to it.
#[derive(Default)]
pub(super) struct Window {
    start: u64,
    bytes: Vec<u8>,
}

impl Window {
    /// Reads these positions, or as many as the file has. Returns where the bytes that were read end.
    pub(super) fn load(&mut self, file: &Descriptor, positions: &Range<u64>) -> Result<u64> {
        self.cover(positions);
        let read: usize = file.read(self.start, &mut self.bytes)?;
        self.bytes.truncate(read);
        Ok(self.start + read as u64)
    }

    /// Copies out the selected bytes.
    pub(super) fn gather(&mut self, selection: &Selection, out: &mut [u8]) -> Result<()> {
        self.with(selection, out.len(), |buffer, offset| buffer.pack(offset, out))
    }

    fn scatter(&mut self, selection: &Selection, packed: &[u8]) -> Result<()> {
        self.with(selection, packed.len(), |buffer, offset| buffer.unpack(offset, packed))
    }

    fn cover(&mut self, positions: &Range<u64>) {
        self.start = positions.start;
        self.bytes.resize((positions.end - positions.start) as usize, 0);
    }

    /// Lays the selection's pattern over the window, so that its copy plan does the work.
    fn with(&mut self, selection: &Selection, len: usize, copy: impl FnOnce(Buffer, usize)) -> Result<()> {
        let Range { start, end } = selection.bounds();
        let inside: bool = len == 0 || (self.start <= start && end <= self.start + self.bytes.len() as u64);
        ensure!(inside && len == selection.len(), Intern, "a rank's part of the file is outside its window");
        let (pattern, origin, tiles, offset) = selection.tiling();
        let base: *mut u8 = self.bytes.as_mut_ptr().wrapping_add(origin.wrapping_sub(self.start) as usize);
        // SAFETY: `copy` touches only the selected bytes, which were just seen to lie in the window.
        copy(unsafe { Buffer::new(base, tiles, pattern) }, offset);
        Ok(())
    }
}

/// Collects the writes of several ranks to one stretch of a file.
///
/// The gaps are never written, not even with their old contents: somebody else may be writing there.
#[derive(Default)]
pub(super) struct Assembly {
    data: Window,
    /// Holds `FILLED` wherever `data` has been set, and zero elsewhere.
    marks: Window,
    filled: Vec<u8>,
}

impl Assembly {
    const FILLED: u8 = 1;

    /// Starts afresh at these positions.
    pub(super) fn cover(&mut self, positions: &Range<u64>) {
        self.data.cover(positions);
        self.marks.bytes.clear();
        self.marks.cover(positions);
    }

    pub(super) fn add(&mut self, selection: &Selection, packed: &[u8]) -> Result<()> {
        self.filled.resize(self.filled.len().max(packed.len()), Self::FILLED);
        self.data.scatter(selection, packed)?;
        self.marks.scatter(selection, &self.filled[..packed.len()])
    }

    pub(super) fn store(&self, file: &Descriptor) -> Result<()> {
        let marks: &[u8] = &self.marks.bytes;
        let find = |mark: u8, from: usize| memchr::memchr(mark, &marks[from..]).map(|found| from + found);
        let mut end: usize = 0;
        while let Some(start) = find(Self::FILLED, end) {
            end = find(0, start).unwrap_or(marks.len());
            file.write(self.data.start + start as u64, &self.data.bytes[start..end])?;
        }
        Ok(())
    }
}
