//! Attributes, which in Fortran are integers.

use std::ffi::{c_int, c_void};

type Copy = unsafe extern "C" fn(&c_int, &c_int, &isize, &isize, &mut isize, &mut c_int, &mut c_int);
type Delete = unsafe extern "C" fn(&c_int, &c_int, &isize, &isize, &mut c_int);
type CopyProxy = extern "C" fn(Copy, c_int, c_int, isize, c_int, isize, &mut isize, &mut c_int) -> c_int;
type DeleteProxy = extern "C" fn(Delete, c_int, c_int, c_int, isize, isize) -> c_int;

/// The C functions for one kind of object.
pub struct Caching {
    create_keyval: unsafe extern "C" fn(*mut c_void, *mut c_void, *mut c_int, isize) -> c_int,
    set: unsafe extern "C" fn(c_int, c_int, isize, c_int) -> c_int,
    get: unsafe extern "C" fn(c_int, c_int, *mut isize, *mut c_int, c_int) -> c_int,
}

macro_rules! caching {
    ($name:ident: $create_keyval:ident, $set:ident, $get:ident) => {
        pub const $name: Caching = Caching { create_keyval: $create_keyval, set: $set, get: $get };

        unsafe extern "C" {
            fn $create_keyval(copy: *mut c_void, delete: *mut c_void, key: *mut c_int, state: isize)
            -> c_int;
            fn $set(object: c_int, key: c_int, value: isize, form: c_int) -> c_int;
            fn $get(object: c_int, key: c_int, value: *mut isize, flag: *mut c_int, form: c_int) -> c_int;
        }
    };
}

caching!(COMM: MPI_Comm_create_keyval, MPII_Comm_set_attr, MPII_Comm_get_attr);
caching!(TYPE: MPI_Type_create_keyval, MPII_Type_set_attr, MPII_Type_get_attr);
caching!(WIN: MPI_Win_create_keyval, MPII_Win_set_attr, MPII_Win_get_attr);

unsafe extern "C" {
    safe fn MPII_Keyval_set_proxy(key: c_int, copy: CopyProxy, delete: DeleteProxy) -> c_int;
}

/// The two widths of an attribute.
pub trait Width {
    /// How the C library is told this width.
    const FORM: c_int;
    fn widen(self) -> isize;
    fn narrow(wide: isize) -> Self;
}

impl Width for isize {
    const FORM: c_int = 1;

    fn widen(self) -> isize {
        self
    }

    fn narrow(wide: isize) -> Self {
        wide
    }
}

impl Width for c_int {
    const FORM: c_int = 3;

    fn widen(self) -> isize {
        self as isize
    }

    fn narrow(wide: isize) -> Self {
        wide as Self
    }
}

// The pointers are those that the program passed to the MPI function of the same name.
impl Caching {
    pub unsafe fn create_keyval(
        &self,
        copy: *mut c_void,
        delete: *mut c_void,
        key: *mut c_int,
        state: impl Width,
    ) -> c_int {
        // SAFETY: these are the program's arguments. C calls the functions only through the proxies.
        unsafe {
            let code: c_int = (self.create_keyval)(copy, delete, key, state.widen());
            if code == 0 { MPII_Keyval_set_proxy(*key, call_copy, call_delete) } else { code }
        }
    }

    pub fn set<T: Width>(&self, object: c_int, key: c_int, value: T) -> c_int {
        // SAFETY: it takes only integers.
        unsafe { (self.set)(object, key, value.widen(), T::FORM) }
    }

    pub unsafe fn get<T: Width>(&self, object: c_int, key: c_int, value: *mut T, flag: *mut c_int) -> c_int {
        let mut wide: isize = 0;
        // SAFETY: these are the program's arguments.
        unsafe {
            let code: c_int = (self.get)(object, key, &mut wide, flag, T::FORM);
            if code == 0 && *flag != 0 {
                value.write(T::narrow(wide));
            }
            code
        }
    }
}

// On our little-endian machines, the address of a wide integer serves callbacks of both widths.
extern "C" fn call_copy(
    function: Copy,
    object: c_int,
    key: c_int,
    state: isize,
    _form: c_int,
    value: isize,
    copy: &mut isize,
    flag: &mut c_int,
) -> c_int {
    let mut code: c_int = 0;
    // SAFETY: the program made the key with this function.
    unsafe { function(&object, &key, &state, &value, copy, flag, &mut code) };
    code
}

extern "C" fn call_delete(
    function: Delete,
    object: c_int,
    key: c_int,
    _form: c_int,
    value: isize,
    state: isize,
) -> c_int {
    let mut code: c_int = 0;
    // SAFETY: the program made the key with this function.
    unsafe { function(&object, &key, &value, &state, &mut code) };
    code
}

/// What a predefined callback does not look at.
type Unused = *const c_void;

/// `MPI_COMM_DUP_FN` and its like.
#[unsafe(no_mangle)]
extern "C" fn obelia_copy_attribute(
    _: Unused,
    _: Unused,
    _: Unused,
    value: &isize,
    copy: &mut isize,
    flag: &mut c_int,
    code: &mut c_int,
) {
    (*copy, *flag, *code) = (*value, 1, 0);
}

#[unsafe(no_mangle)]
extern "C" fn mpi_dup_fn_(
    _: Unused,
    _: Unused,
    _: Unused,
    value: &c_int,
    copy: &mut c_int,
    flag: &mut c_int,
    code: &mut c_int,
) {
    (*copy, *flag, *code) = (*value, 1, 0);
}

#[unsafe(no_mangle)]
extern "C" fn mpi_null_copy_fn_(
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    _: Unused,
    flag: &mut c_int,
    code: &mut c_int,
) {
    (*flag, *code) = (0, 0);
}

#[unsafe(no_mangle)]
extern "C" fn mpi_null_delete_fn_(_: Unused, _: Unused, _: Unused, _: Unused, code: &mut c_int) {
    *code = 0;
}
