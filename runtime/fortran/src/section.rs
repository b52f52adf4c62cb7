//! The buffers of `use mpi_f08`, which may be sections of arrays with gaps between their elements.
//!
//! Each `unsafe` function needs its pointer to be to gfortran's descriptor of an array, valid for the call.

use std::{
    ffi::{c_int, c_void},
    ptr, slice,
};

use crate::sentinel;

unsafe extern "C" {
    safe fn PMPI_Type_get_extent(datatype: c_int, lb: &mut isize, extent: &mut isize) -> c_int;
    safe fn PMPI_Type_commit(datatype: &mut c_int) -> c_int;
    safe fn PMPI_Type_free(datatype: &mut c_int) -> c_int;
    fn PMPI_Type_create_hindexed_block_c(
        count: i64,
        length: i64,
        at: *const i64,
        old: c_int,
        new: &mut c_int,
    ) -> c_int;
}

/// As gfortran has laid it out since version 8.
#[repr(C)]
struct Descriptor {
    base: *mut u8,
    _offset: isize,
    element_bytes: usize,
    _version: c_int,
    rank: u8,
    _kind: [u8; 3],
    _span: isize,
    dimensions: [Dimension; 0],
}

#[repr(C)]
struct Dimension {
    /// In elements.
    stride: isize,
    lower: isize,
    upper: isize,
}

impl Dimension {
    /// The last dimension of an assumed-size array seems empty.
    fn len(&self) -> usize {
        (self.upper - self.lower + 1).max(0) as usize
    }
}

struct Section<'a> {
    base: *mut u8,
    element_bytes: usize,
    dimensions: &'a [Dimension],
}

impl Section<'_> {
    unsafe fn new(descriptor: *mut c_void) -> Self {
        let descriptor: *const Descriptor = descriptor.cast();
        // SAFETY: the module's condition. As many dimensions follow as the rank says.
        unsafe {
            let dimensions = slice::from_raw_parts(
                (&raw const (*descriptor).dimensions).cast(),
                (*descriptor).rank.into(),
            );
            Self { base: (*descriptor).base, element_bytes: (*descriptor).element_bytes, dimensions }
        }
    }

    fn first(&self) -> *mut c_void {
        sentinel::buffer(self.base.cast())
    }

    fn bytes(&self) -> usize {
        self.dimensions.iter().map(Dimension::len).product::<usize>() * self.element_bytes
    }

    fn has_gaps(&self) -> bool {
        let mut dense: isize = 1;
        let mut has_gap = |dimension: &Dimension| {
            let expected: isize = dense;
            dense *= dimension.len() as isize;
            dimension.len() > 1 && dimension.stride != expected
        };
        self.dimensions.iter().any(&mut has_gap) && self.bytes() > 0
    }

    /// How far from the base the byte lies that would be at `packed` if there were no gaps.
    fn offset(&self, packed: usize) -> isize {
        let mut index: usize = packed / self.element_bytes;
        let steps = self.dimensions.iter().map(|dimension| {
            let along: usize = index % dimension.len();
            index /= dimension.len();
            along as isize * dimension.stride
        });
        steps.sum::<isize>() * self.element_bytes as isize + (packed % self.element_bytes) as isize
    }

    /// Calls `copy` with each element's place in the array and in `packed`, and its size.
    fn pair_up(&self, packed: *mut u8, mut copy: impl FnMut(*mut u8, *mut u8, usize)) {
        for at in (0..self.bytes()).step_by(self.element_bytes) {
            copy(self.base.wrapping_offset(self.offset(at)), packed.wrapping_add(at), self.element_bytes);
        }
    }
}

/// The address of the first element.
pub unsafe fn first(descriptor: *mut c_void) -> *mut c_void {
    // SAFETY: the module's condition.
    unsafe { Section::new(descriptor) }.first()
}

/// The address of an array that must have no gaps.
pub unsafe fn whole(descriptor: *mut c_void) -> *mut c_void {
    // SAFETY: the module's condition.
    let section: Section<'_> = unsafe { Section::new(descriptor) };
    if section.has_gaps() { refused() } else { section.first() }
}

/// A buffer that C refuses, so that the error reaches the call's handler.
fn refused() -> *mut c_void {
    eprintln!(
        "obelia: this nonblocking call cannot take an array section with gaps; pass a contiguous array"
    );
    ptr::null_mut()
}

/// The buffer of a blocking call. A copy stands in for a section with gaps.
pub struct Staged<'a> {
    section: Section<'a>,
    /// Aligned for any element.
    copy: Vec<u128>,
    is_output: bool,
}

impl Staged<'_> {
    pub unsafe fn new(descriptor: *mut c_void, is_output: bool) -> Self {
        // SAFETY: the module's condition.
        let section: Section<'_> = unsafe { Section::new(descriptor) };
        let mut copy: Vec<u128> = Vec::new();
        if section.has_gaps() {
            copy.resize(section.bytes().div_ceil(size_of::<u128>()), 0);
            // SAFETY: one place is an element of the array, and the other lies in the copy.
            section.pair_up(copy.as_mut_ptr().cast(), |element, packed, bytes| unsafe {
                packed.copy_from(element, bytes)
            });
        }
        Self { section, copy, is_output }
    }

    pub fn address(&mut self) -> *mut c_void {
        if self.copy.is_empty() { self.section.first() } else { self.copy.as_mut_ptr().cast() }
    }
}

impl Drop for Staged<'_> {
    fn drop(&mut self) {
        if self.is_output && !self.copy.is_empty() {
            let copy: *mut u8 = self.copy.as_mut_ptr().cast();
            // SAFETY: one place is an element of the array, and the other lies in the copy.
            self.section.pair_up(copy, |element, packed, bytes| unsafe { packed.copy_to(element, bytes) });
        }
    }
}

/// The buffer of a nonblocking call. A datatype describes a section with gaps.
pub struct View {
    pub address: *mut c_void,
    pub count: i64,
    pub datatype: c_int,
    owns_datatype: bool,
}

impl View {
    pub unsafe fn new(descriptor: *mut c_void, count: i64, datatype: c_int) -> Self {
        // SAFETY: the module's condition.
        let section: Section<'_> = unsafe { Section::new(descriptor) };
        let given: Self = Self { address: section.first(), count, datatype, owns_datatype: false };
        let (mut lb, mut extent) = (0, 0);
        if count <= 0 || !section.has_gaps() || PMPI_Type_get_extent(datatype, &mut lb, &mut extent) != 0 {
            return given;
        }
        // No item of the datatype may straddle two elements of the array, or lie beyond the last.
        let step: usize = extent.max(0) as usize;
        if lb != 0 || !section.element_bytes.is_multiple_of(step) || count as usize > section.bytes() / step {
            return Self { address: refused(), ..given };
        }
        let places: Vec<i64> = (0..count as usize).map(|item| section.offset(item * step) as i64).collect();
        let mut described: c_int = 0;
        // SAFETY: there are `count` places.
        unsafe { PMPI_Type_create_hindexed_block_c(count, 1, places.as_ptr(), datatype, &mut described) };
        PMPI_Type_commit(&mut described);
        Self { address: given.address, count: 1, datatype: described, owns_datatype: true }
    }
}

impl Drop for View {
    fn drop(&mut self) {
        if self.owns_datatype {
            PMPI_Type_free(&mut self.datatype);
        }
    }
}
