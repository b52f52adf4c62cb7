//! Generalized requests and data representations. C calls our functions, with a state that holds Fortran's.

use std::{
    ffi::{c_char, c_int, c_void},
    ptr,
};

type Opaque = *mut c_void;

/// Runs a Fortran callback, which gives its error code in an argument.
fn code_of(call: impl FnOnce(&mut c_int)) -> c_int {
    let mut code: c_int = 0;
    call(&mut code);
    code
}

#[repr(C)]
struct Grequest {
    query: extern "C" fn(*mut isize, *mut c_int, &mut c_int),
    free: extern "C" fn(*mut isize, &mut c_int),
    cancel: extern "C" fn(*mut isize, &c_int, &mut c_int),
    state: isize,
}

unsafe extern "C" {
    fn MPI_Grequest_start(
        query: extern "C" fn(&mut Grequest, *mut c_int) -> c_int,
        free: extern "C" fn(&mut Grequest) -> c_int,
        cancel: extern "C" fn(&mut Grequest, c_int) -> c_int,
        state: Opaque,
        request: *mut c_int,
    ) -> c_int;
}

/// The arguments are those that the program passed to `MPI_Grequest_start`.
pub unsafe fn grequest_start(
    query: Opaque,
    free: Opaque,
    cancel: Opaque,
    state: isize,
    request: *mut c_int,
) -> c_int {
    extern "C" fn on_query(of: &mut Grequest, status: *mut c_int) -> c_int {
        code_of(|code| (of.query)(&mut of.state, status, code))
    }
    extern "C" fn on_free(of: &mut Grequest) -> c_int {
        // SAFETY: it is the box made below, and C calls this once and last.
        let mut of: Box<Grequest> = unsafe { Box::from_raw(of) };
        code_of(|code| (of.free)(&mut of.state, code))
    }
    extern "C" fn on_cancel(of: &mut Grequest, complete: c_int) -> c_int {
        code_of(|code| (of.cancel)(&mut of.state, &complete, code))
    }
    // SAFETY: the standard gives the three procedures these interfaces.
    unsafe {
        let ours = Grequest { query: function(query), free: function(free), cancel: function(cancel), state };
        MPI_Grequest_start(on_query, on_free, on_cancel, Box::into_raw(Box::new(ours)).cast(), request)
    }
}

/// `procedure` must have the interface `F`.
unsafe fn function<F>(procedure: Opaque) -> F {
    // SAFETY: the caller's promise.
    unsafe { std::mem::transmute_copy(&procedure) }
}

type Conversion<Count> = extern "C" fn(Opaque, &c_int, &Count, Opaque, &i64, &isize, &mut c_int);

struct Datarep<Count> {
    /// For reading, and for writing.
    conversions: [Conversion<Count>; 2],
    extent: extern "C" fn(&c_int, *mut isize, &isize, &mut c_int),
    state: isize,
}

unsafe extern "C" {
    fn MPI_Register_datarep(
        name: *mut c_char,
        read: Opaque,
        write: Opaque,
        extent: Opaque,
        state: Opaque,
    ) -> c_int;
    fn MPI_Register_datarep_c(
        name: *mut c_char,
        read: Opaque,
        write: Opaque,
        extent: Opaque,
        state: Opaque,
    ) -> c_int;
}

/// Known by its address, and never called.
#[unsafe(no_mangle)]
extern "C" fn mpi_conversion_fn_null_() {}

/// The arguments are those that the program passed to `MPI_Register_datarep`, whose counts are `Count`.
pub unsafe fn register_datarep<Count>(
    name: *mut c_char,
    read: Opaque,
    write: Opaque,
    extent: Opaque,
    state: isize,
) -> c_int {
    extern "C" fn convert<Count, const WAY: usize>(
        user: Opaque,
        datatype: c_int,
        count: Count,
        file: Opaque,
        position: i64,
        of: &Datarep<Count>,
    ) -> c_int {
        code_of(|code| of.conversions[WAY](user, &datatype, &count, file, &position, &of.state, code))
    }
    extern "C" fn measure<Count>(datatype: c_int, extent: *mut isize, of: &Datarep<Count>) -> c_int {
        code_of(|code| (of.extent)(&datatype, extent, &of.state, code))
    }
    let unless_null = |theirs: Opaque, ours: Opaque| {
        if theirs == mpi_conversion_fn_null_ as Opaque { ptr::null_mut() } else { ours }
    };
    let register =
        if size_of::<Count>() == size_of::<c_int>() { MPI_Register_datarep } else { MPI_Register_datarep_c };
    // SAFETY: the standard gives the procedures these interfaces. A representation is never unregistered.
    unsafe {
        let ours = Datarep::<Count> {
            conversions: [function(read), function(write)],
            extent: function(extent),
            state,
        };
        let (read, write) = (
            unless_null(read, convert::<Count, 0> as Opaque),
            unless_null(write, convert::<Count, 1> as Opaque),
        );
        register(name, read, write, measure::<Count> as Opaque, Box::into_raw(Box::new(ours)).cast())
    }
}
