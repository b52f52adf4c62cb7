//! The constants of the ABI that is being built.

use std::ffi::c_int;

use obelia_mpi::Class;

use crate::handle::{Handle, kind};

/// What holds a handle, other than a file's.
#[cfg(abi = "mpich")]
pub type Word = u32;
/// What holds a handle.
#[cfg(abi = "standard")]
pub type Word = usize;

include!(concat!(env!("OUT_DIR"), "/constants.rs"));

/// The address that `MPI_UNWEIGHTED` stands for.
pub const UNWEIGHTED: usize = 10;
/// The address that `MPI_WEIGHTS_EMPTY` stands for.
pub const WEIGHTS_EMPTY: usize = 11;
/// The handle that `MPI_T_PVAR_ALL_HANDLES` stands for.
pub const T_PVAR_ALL_HANDLES: usize = 1;

/// What MPICH's header declares as variables rather than constants.
#[cfg(abi = "mpich")]
#[allow(unsafe_code, non_upper_case_globals)]
mod variables {
    use std::{ffi::c_int, sync::atomic::AtomicUsize};

    // A program may get copies of these when it is loaded, so the library itself never reads them.
    #[unsafe(no_mangle)]
    static MPI_UNWEIGHTED: usize = super::UNWEIGHTED;
    #[unsafe(no_mangle)]
    static MPI_WEIGHTS_EMPTY: usize = super::WEIGHTS_EMPTY;
    #[unsafe(no_mangle)]
    static MPI_T_PVAR_ALL_HANDLES: usize = super::T_PVAR_ALL_HANDLES;
    #[unsafe(no_mangle)]
    static MPIR_fortran_true: c_int = 1;
    #[unsafe(no_mangle)]
    static MPIR_fortran_false: c_int = 0;

    // The Fortran library stores the addresses of its sentinels here.
    #[unsafe(no_mangle)]
    static MPI_F_STATUS_IGNORE: AtomicUsize = AtomicUsize::new(0);
    #[unsafe(no_mangle)]
    static MPI_F_STATUSES_IGNORE: AtomicUsize = AtomicUsize::new(0);
    #[unsafe(no_mangle)]
    static MPI_F08_STATUS_IGNORE: AtomicUsize = AtomicUsize::new(0);
    #[unsafe(no_mangle)]
    static MPI_F08_STATUSES_IGNORE: AtomicUsize = AtomicUsize::new(0);
}
