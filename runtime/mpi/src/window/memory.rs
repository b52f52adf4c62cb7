//! The memory of windows, and `MPI_Alloc_mem`.
#![allow(unsafe_code)]

use std::{
    alloc::{self, Layout},
    collections::BTreeMap,
    sync::Arc,
};

use obelia_protocol::Runtime;
use obelia_segment::Region;
use parking_lot::Mutex;

use crate::{Info, Result, ensure, fail};

/// A cache line, so that neighbouring blocks share none.
const LEAST_ALIGNMENT: usize = 64;
/// A region starts on a page, and takes two.
const PAGE: usize = 4096;
/// Each region is a mapping, of which Linux allows a process about 65,000.
const MOST_REGIONS: usize = 4096;

static ALLOCATIONS: Mutex<BTreeMap<usize, Allocation>> = Mutex::new(BTreeMap::new());

/// How a window got its memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    /// From the program.
    Create,
    /// From us.
    Allocate,
    /// From the program, piece by piece.
    Dynamic,
    /// From us, in one piece for all members.
    Shared,
}

/// One member's part of a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Memory {
    /// Its address.
    pub base: usize,
    /// Its length in bytes.
    pub size: usize,
    /// The bytes that one step of a displacement stands for.
    pub unit: usize,
}

/// Memory from `MPI_Alloc_mem`.
pub enum Allocation {
    /// In the node's segment, so that a window over it is reached with loads and stores.
    Shared(Arc<Region>),
    /// On the heap.
    Private(Layout),
}

impl Allocation {
    /// Allocates `size` bytes, and returns their address.
    pub fn make(size: usize, hints: &Info) -> Result<usize> {
        let (alignment, mut allocations) = (alignment(hints)?, ALLOCATIONS.lock());
        let heap = Layout::from_size_align(size.max(1), alignment).ok();
        // SAFETY: the size is not zero.
        let heap =
            heap.map(|layout| (unsafe { alloc::alloc(layout) }, layout)).filter(|(base, _)| !base.is_null());
        // The segment is sparse and refuses no size, so the heap judges whether there is that much memory.
        let Some((base, layout)) = heap else { fail!(NoMem, "cannot allocate {size} bytes") };
        let suits_segment = size >= PAGE && alignment <= PAGE && allocations.len() < MOST_REGIONS;
        let runtime =
            Runtime::get().filter(|runtime| suits_segment && runtime.segment().residents().len() > 1);
        let (address, allocation) = match runtime.and_then(|runtime| runtime.segment().allocate(size).ok()) {
            Some(region) => {
                // SAFETY: it was just allocated so, and nobody has seen it.
                unsafe { alloc::dealloc(base, layout) };
                (region.as_ptr(), Self::Shared(Arc::new(region)))
            }
            None => (base, Self::Private(layout)),
        };
        allocations.insert(address.addr(), allocation);
        Ok(address.expose_provenance())
    }

    /// Frees what [`Self::make`] returned.
    pub fn free(base: usize) -> Result<()> {
        match ALLOCATIONS.lock().remove(&base) {
            // SAFETY: `make` allocated it with this layout, and it has just left the list.
            Some(Self::Private(layout)) => unsafe {
                alloc::dealloc(std::ptr::with_exposed_provenance_mut(base), layout)
            },
            Some(Self::Shared(_)) => {}
            None => ensure!(base == 0, Base, "argument base ({base:#x}) is not from MPI_Alloc_mem"),
        }
        Ok(())
    }

    /// The region that holds all of `memory`, and where in it that starts.
    pub(super) fn region_of(memory: Memory) -> Option<(Arc<Region>, usize)> {
        let allocations = ALLOCATIONS.lock();
        let (start, Self::Shared(region)) = allocations.range(..=memory.base).next_back()? else {
            return None;
        };
        let offset = memory.base - start;
        (offset.checked_add(memory.size)? <= region.len()).then(|| (region.clone(), offset))
    }
}

pub(super) fn alignment(hints: &Info) -> Result<usize> {
    let asked = hints.get("mpi_minimum_memory_alignment").unwrap_or("1");
    match asked.trim().parse::<usize>() {
        Ok(bytes) if bytes.is_power_of_two() => Ok(bytes.max(LEAST_ALIGNMENT)),
        _ => fail!(InfoValue, "mpi_minimum_memory_alignment ({asked}) is not a power of two"),
    }
}
