//! Fortran's constants such as `MPI_IN_PLACE` are variables, which we know by their addresses.

use std::{
    ffi::{c_char, c_int, c_void},
    ptr,
};

type Status = [c_int; 5];

#[repr(C)]
struct FirstBlock {
    bottom: c_int,
    in_place: c_int,
    status_ignore: Status,
}

#[repr(C)]
struct SecondBlock {
    statuses_ignore: Status,
    errcodes_ignore: c_int,
}

// The common blocks of `mpif.h` and `use mpi`.
unsafe extern "C" {
    static mut mpipriv1_: FirstBlock;
    static mut mpipriv2_: SecondBlock;
    #[link_name = "mpiprivc_"]
    static mut NO_ARGUMENTS: [c_char; 2];
    #[link_name = "mpifcmb5_"]
    static mut UNWEIGHTED: c_int;
    #[link_name = "mpifcmb9_"]
    static mut WEIGHTS_EMPTY: c_int;
    #[link_name = "mpifcmba_"]
    static mut BUFFER_AUTOMATIC: c_int;
}

// The variables of `use mpi_f08`.
unsafe extern "C" {
    static mut MPIR_F08_MPI_BOTTOM: c_int;
    static mut MPIR_F08_MPI_IN_PLACE: c_int;
    static mut MPIR_F08_MPI_STATUS_IGNORE_OBJ: c_int;
    static mut MPIR_F08_MPI_STATUSES_IGNORE_OBJ: c_int;
    #[link_name = "__mpi_f08_link_constants_MOD_mpi_buffer_automatic"]
    static mut F08_BUFFER_AUTOMATIC: c_int;
    #[link_name = "__mpi_f08_link_constants_MOD_mpi_errcodes_ignore"]
    static mut F08_ERRCODES_IGNORE: c_int;
    #[link_name = "__mpi_f08_link_constants_MOD_mpi_unweighted"]
    static mut F08_UNWEIGHTED: c_int;
    #[link_name = "__mpi_f08_link_constants_MOD_mpi_weights_empty"]
    static mut F08_WEIGHTS_EMPTY: c_int;
    #[link_name = "__mpi_f08_link_constants_MOD_mpi_argv_null"]
    static mut F08_ARGV_NULL: c_char;
    #[link_name = "__mpi_f08_link_constants_MOD_mpi_argvs_null"]
    static mut F08_ARGVS_NULL: c_char;
}

// C's side.
unsafe extern "C" {
    safe static MPI_UNWEIGHTED: usize;
    safe static MPI_WEIGHTS_EMPTY: usize;
    static mut MPI_F_STATUS_IGNORE: *mut c_int;
    static mut MPI_F_STATUSES_IGNORE: *mut c_int;
    static mut MPI_F08_STATUS_IGNORE: *mut c_int;
    static mut MPI_F08_STATUSES_IGNORE: *mut c_int;
}

const C_IN_PLACE: usize = -1_isize as usize;
const C_BUFFER_AUTOMATIC: usize = -2_isize as usize;
const C_STATUS_IGNORE: usize = 1;

/// `given`, or C's constant if it is the address of one of Fortran's.
fn translate<T, const N: usize>(given: *mut T, constants: [([*mut c_int; 2], usize); N]) -> *mut T {
    let constant = constants.iter().find(|(addresses, _)| addresses.contains(&given.cast()));
    constant.map_or(given, |&(_, in_c)| ptr::without_provenance_mut(in_c))
}

pub fn buffer(given: *mut c_void) -> *mut c_void {
    // SAFETY: only addresses are taken.
    let (bottom, in_place) = unsafe { (&raw mut mpipriv1_.bottom, &raw mut mpipriv1_.in_place) };
    let constants = [
        ([bottom, &raw mut MPIR_F08_MPI_BOTTOM], 0),
        ([in_place, &raw mut MPIR_F08_MPI_IN_PLACE], C_IN_PLACE),
        ([&raw mut BUFFER_AUTOMATIC, &raw mut F08_BUFFER_AUTOMATIC], C_BUFFER_AUTOMATIC),
    ];
    translate(given, constants)
}

/// The sentinels for one status and for several, each in both styles.
fn ignored_statuses() -> [[*mut c_int; 2]; 2] {
    // SAFETY: only addresses are taken.
    let (one, several) = unsafe { (&raw mut mpipriv1_.status_ignore, &raw mut mpipriv2_.statuses_ignore) };
    [
        [one.cast(), &raw mut MPIR_F08_MPI_STATUS_IGNORE_OBJ],
        [several.cast(), &raw mut MPIR_F08_MPI_STATUSES_IGNORE_OBJ],
    ]
}

pub fn status(given: *mut c_int) -> *mut c_int {
    translate(given, ignored_statuses().map(|addresses| (addresses, C_STATUS_IGNORE)))
}

/// An array of weights or of error codes.
pub fn integers(given: *mut c_int) -> *mut c_int {
    // SAFETY: only an address is taken.
    let errcodes_ignore: *mut c_int = unsafe { &raw mut mpipriv2_.errcodes_ignore };
    let constants = [
        ([errcodes_ignore, &raw mut F08_ERRCODES_IGNORE], 0),
        ([&raw mut UNWEIGHTED, &raw mut F08_UNWEIGHTED], MPI_UNWEIGHTED),
        ([&raw mut WEIGHTS_EMPTY, &raw mut F08_WEIGHTS_EMPTY], MPI_WEIGHTS_EMPTY),
    ];
    translate(given, constants)
}

/// Whether it is `MPI_ARGV_NULL` or `MPI_ARGVS_NULL`.
pub fn is_no_arguments(given: *mut c_char) -> bool {
    let classic: *mut c_char = (&raw mut NO_ARGUMENTS).cast();
    [classic, classic.wrapping_add(1), &raw mut F08_ARGV_NULL, &raw mut F08_ARGVS_NULL].contains(&given)
}

/// Tells C the addresses that mean an ignored status, when the library is loaded.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn announce() {
        // SAFETY: the loader runs this before anything reads the variables.
        unsafe {
            [
                [MPI_F_STATUS_IGNORE, MPI_F08_STATUS_IGNORE],
                [MPI_F_STATUSES_IGNORE, MPI_F08_STATUSES_IGNORE],
            ] = ignored_statuses();
        }
    }
    announce
};
