//! `MPI_Alloc_mem`. Every transport works on any memory, so this is the ordinary heap.
#![allow(unsafe_code)]

use std::{
    alloc::{self, Layout},
    collections::BTreeMap,
};

use parking_lot::Mutex;

use crate::prelude::*;

/// A cache line, so that neighbouring blocks share none.
const ALIGNMENT: usize = 64;

static BLOCKS: Mutex<BTreeMap<usize, Layout>> = Mutex::new(BTreeMap::new());

pub fn alloc_mem(size: usize, hints: Info) -> Result<*mut u8> {
    let asked: &str = hints.get("mpi_minimum_memory_alignment").unwrap_or("1");
    let Some(alignment) = asked.trim().parse::<usize>().ok().filter(|bytes| bytes.is_power_of_two()) else {
        fail!(InfoValue, "mpi_minimum_memory_alignment ({asked}) is not a power of two")
    };
    let exhausted = || Error::new(Class::NoMem, format!("cannot allocate {size} bytes"));
    let layout: Layout =
        Layout::from_size_align(size.max(1), alignment.max(ALIGNMENT)).map_err(|_| exhausted())?;
    // SAFETY: the size is not zero.
    let base: *mut u8 = unsafe { alloc::alloc(layout) };
    if base.is_null() {
        return Err(exhausted());
    }
    BLOCKS.lock().insert(base.addr(), layout);
    Ok(base)
}

pub fn free_mem(base: Address) -> Result<()> {
    let layout: Option<Layout> = BLOCKS.lock().remove(&base.bits());
    match layout {
        // SAFETY: `alloc_mem` made this block with this layout, and it has just left the list.
        Some(layout) => unsafe { alloc::dealloc(base.as_ptr(), layout) },
        None => {
            ensure!(base.bits() == 0, Base, "argument base ({:#x}) is not from MPI_Alloc_mem", base.bits())
        }
    }
    Ok(())
}
