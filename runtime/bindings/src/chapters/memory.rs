//! `MPI_Alloc_mem`.

use obelia_mpi::window::Allocation;

use crate::prelude::*;

pub fn alloc_mem(size: usize, hints: Info) -> Result<usize> {
    Allocation::make(size, &hints)
}

pub fn free_mem(base: Address) -> Result<()> {
    Allocation::free(base.bits())
}
