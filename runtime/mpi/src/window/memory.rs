//! The memory of windows, and `MPI_Alloc_mem`.
#![allow(unsafe_code)]

use std::{
    alloc::{self, Layout},
    collections::BTreeMap,
    io,
    sync::Arc,
};

use obelia_protocol::Runtime;
use obelia_segment::{Region, Segment};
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
        let suits_segment = size >= PAGE && alignment <= PAGE && allocations.len() < MOST_REGIONS;
        let segment = Runtime::get()
            .map(Runtime::segment)
            .filter(|segment| suits_segment && segment.residents().len() > 1);
        let (address, allocation) = match segment.and_then(|segment| allocate_shared(segment, size).ok()) {
            Some(region) => (region.as_ptr(), Self::Shared(Arc::new(region))),
            None => {
                let layout = Layout::from_size_align(size.max(1), alignment).ok();
                // SAFETY: the size is not zero.
                let block = layout.map(|layout| (unsafe { alloc::alloc(layout) }, Self::Private(layout)));
                let Some(block) = block.filter(|(base, _)| !base.is_null()) else {
                    fail!(NoMem, "cannot allocate {size} bytes")
                };
                block
            }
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

/// The segment is sparse and refuses no size, so the heap judges whether there is that much memory.
pub(super) fn allocate_shared(segment: &Segment, bytes: usize) -> io::Result<Region> {
    let mut trial = Vec::<u8>::new();
    trial.try_reserve_exact(bytes)?;
    drop(std::hint::black_box(trial));
    segment.allocate(bytes)
}

pub(super) fn alignment(hints: &Info) -> Result<usize> {
    let asked = hints.get("mpi_minimum_memory_alignment").unwrap_or("1");
    match asked.trim().parse::<usize>() {
        Ok(bytes) if bytes.is_power_of_two() => Ok(bytes.max(LEAST_ALIGNMENT)),
        _ => fail!(InfoValue, "mpi_minimum_memory_alignment ({asked}) is not a power of two"),
    }
}
