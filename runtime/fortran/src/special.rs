//! The functions that differ in Fortran, as `runtime/table/fortran/functions.txt` lists them.
//!
//! Each `unsafe` one needs the arguments that the program passed to the MPI function of its name.

use std::{
    ffi::{c_char, c_int, c_void},
    ptr::null_mut,
    slice,
};

pub use crate::{
    caching::{COMM, TYPE, WIN},
    callbacks::{grequest_start, register_datarep},
};

unsafe extern "C" {
    fn MPI_Init(argc: *mut c_int, argv: *mut c_void) -> c_int;
    fn MPI_Init_thread(argc: *mut c_int, argv: *mut c_void, required: c_int, provided: *mut c_int) -> c_int;
    fn MPI_Info_create_env(argc: c_int, argv: *mut c_void, info: *mut c_int) -> c_int;
    fn MPI_Info_get_string(
        info: c_int,
        key: *mut c_char,
        room: &mut c_int,
        value: *mut c_char,
        flag: *mut c_int,
    ) -> c_int;
    fn MPI_Session_get_nth_pset(
        session: c_int,
        info: c_int,
        n: c_int,
        room: &mut c_int,
        name: *mut c_char,
    ) -> c_int;
    safe fn MPI_Type_extent(datatype: c_int, extent: &mut isize) -> c_int;
    safe fn MPI_Type_lb(datatype: c_int, displacement: &mut isize) -> c_int;
    safe fn MPI_Type_ub(datatype: c_int, displacement: &mut isize) -> c_int;
    fn MPI_Type_hvector(count: c_int, length: c_int, stride: isize, old: c_int, new: *mut c_int) -> c_int;
    fn MPI_Type_hindexed(
        count: c_int,
        lengths: *mut c_int,
        at: *const isize,
        old: c_int,
        new: *mut c_int,
    ) -> c_int;
    fn MPI_Type_struct(
        count: c_int,
        lengths: *mut c_int,
        at: *const isize,
        types: *mut c_int,
        new: *mut c_int,
    ) -> c_int;
}

pub fn init() -> c_int {
    // SAFETY: both may be null.
    unsafe { MPI_Init(null_mut(), null_mut()) }
}

pub unsafe fn init_thread(required: c_int, provided: *mut c_int) -> c_int {
    // SAFETY: the module's condition.
    unsafe { MPI_Init_thread(null_mut(), null_mut(), required, provided) }
}

pub unsafe fn info_create_env(info: *mut c_int) -> c_int {
    // SAFETY: the module's condition.
    unsafe { MPI_Info_create_env(0, null_mut(), info) }
}

/// The compiler cannot know that this does nothing, which is its purpose.
pub fn f_sync_reg(_: *mut c_void) {}

/// Lets C count the terminator in a length, where Fortran has none.
fn with_terminator(length: &mut c_int, call: impl FnOnce(&mut c_int) -> c_int) -> c_int {
    let mut room: c_int = if *length > 0 { length.saturating_add(1) } else { *length };
    let code: c_int = call(&mut room);
    *length = if room > 0 { room - 1 } else { room };
    code
}

pub unsafe fn info_get_string(
    info: c_int,
    key: *mut c_char,
    length: *mut c_int,
    value: *mut c_char,
    flag: *mut c_int,
) -> c_int {
    // SAFETY: the module's condition, and `value` has a byte more than Fortran's variable.
    unsafe { with_terminator(&mut *length, |room| MPI_Info_get_string(info, key, room, value, flag)) }
}

pub unsafe fn session_get_nth_pset(
    session: c_int,
    info: c_int,
    n: c_int,
    length: *mut c_int,
    name: *mut c_char,
) -> c_int {
    // SAFETY: the module's condition, and `name` has a byte more than Fortran's variable.
    unsafe { with_terminator(&mut *length, |room| MPI_Session_get_nth_pset(session, info, n, room, name)) }
}

/// Keeps the low half of the address. Differences between nearby ones are still right.
pub unsafe fn address(location: *mut c_void, address: *mut c_int) -> c_int {
    // SAFETY: the module's condition.
    unsafe { address.write(location.addr() as c_int) };
    0
}

macro_rules! narrowed {
    ($($name:ident: $in_c:ident;)*) => {$(
        pub unsafe fn $name(datatype: c_int, bytes: *mut c_int) -> c_int {
            let mut wide: isize = 0;
            let code: c_int = $in_c(datatype, &mut wide);
            // SAFETY: the module's condition.
            unsafe { bytes.write(wide as c_int) };
            code
        }
    )*};
}

narrowed! {
    type_extent: MPI_Type_extent;
    type_lb: MPI_Type_lb;
    type_ub: MPI_Type_ub;
}

pub unsafe fn type_hvector(count: c_int, length: c_int, stride: c_int, old: c_int, new: *mut c_int) -> c_int {
    // SAFETY: the module's condition.
    unsafe { MPI_Type_hvector(count, length, stride as isize, old, new) }
}

/// `first` must lead to `count` integers.
unsafe fn widened(first: *mut c_int, count: c_int) -> Vec<isize> {
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts(first, count.max(0) as usize) }.iter().map(|&at| at as isize).collect()
}

pub unsafe fn type_hindexed(
    count: c_int,
    lengths: *mut c_int,
    at: *mut c_int,
    old: c_int,
    new: *mut c_int,
) -> c_int {
    // SAFETY: the module's condition.
    unsafe { MPI_Type_hindexed(count, lengths, widened(at, count).as_ptr(), old, new) }
}

pub unsafe fn type_struct(
    count: c_int,
    lengths: *mut c_int,
    at: *mut c_int,
    types: *mut c_int,
    new: *mut c_int,
) -> c_int {
    // SAFETY: the module's condition.
    unsafe { MPI_Type_struct(count, lengths, widened(at, count).as_ptr(), types, new) }
}
