//! Temporary memory laid out as a datatype says.

use crate::error::{add, scale};
use crate::{Datatype, TypeError};

/// Room for some items of a datatype, gaps included, as a user's reduction function expects to find them.
#[derive(Debug)]
pub struct Storage {
    /// Only the capacity is used. Its element type aligns it for every predefined type.
    memory: Vec<u128>,
    /// The displacement of the first byte of `memory`.
    start: isize,
}

impl Storage {
    /// Uninitialized room for `count` items, including the padding at the end of each.
    pub fn new(count: usize, datatype: &Datatype) -> Result<Self, TypeError> {
        const WORD: isize = size_of::<u128>() as isize;
        let span = datatype.span(count)?;
        let start = span.start - span.start.rem_euclid(WORD);
        let end = span.end.max(add(span.start, scale(count, datatype.extent())?)?);
        let mut memory = Vec::new();
        memory.try_reserve_exact(end.abs_diff(start).div_ceil(WORD as usize)).or(Err(TypeError::TooLarge))?;
        Ok(Self { memory, start })
    }

    /// The address that displacements count from. It stays valid when the storage is moved.
    pub fn base(&mut self) -> *mut u8 {
        self.memory.as_mut_ptr().cast::<u8>().wrapping_offset(self.start.wrapping_neg())
    }
}
