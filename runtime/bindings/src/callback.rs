//! The program's functions that we call, named after their typedefs.

use std::ffi::{c_int, c_void};

use obelia_mpi::Class;

use crate::{
    abi::Word,
    argument::{Argument, Bad, Checked, Decode},
    handle::{Handle, kind},
    status::Status,
};

/// A function pointer as C passes it.
#[repr(transparent)]
pub struct Callback<F>(Option<F>);

macro_rules! callbacks {
    ($($(#[$doc:meta])* $name:ident $(| $synonym:ident)*: fn $parameters:tt $(-> $returned:ty)?;)*) => {$(
        $(#[$doc])*
        pub type $name = unsafe extern "C" fn $parameters $(-> $returned)?;
        $(pub use $name as $synonym;)*

        impl Decode<Callback<$name>> for $name {
            fn decode(function: Argument<Callback<$name>>) -> Checked<Self> {
                function.value.0.ok_or(Bad::new(function.name, Class::Arg, "is a null pointer"))
            }
        }
    )*};
}

impl<F> Decode<Callback<F>> for Option<F> {
    fn decode(function: Argument<Callback<F>>) -> Checked<Self> {
        Ok(function.value.0)
    }
}

type Opaque = *mut c_void;
type Type = Handle<kind::Datatype>;

callbacks! {
    /// Combines its first vector into its second.
    UserFunction: fn(Opaque, Opaque, *mut c_int, *mut Type);
    /// The same with a large count.
    UserFunctionC: fn(Opaque, Opaque, *mut i64, *mut Type);
    /// The same with its arguments by value, and a state.
    UserFunctionX: fn(Opaque, Opaque, i64, Type, Opaque);
    /// Lets go of the state of a callback.
    DestructorFunction: fn(Opaque);

    /// Fills in the status of a generalized request.
    GrequestQueryFunction: fn(Opaque, *mut Status) -> c_int;
    /// Frees the state of a generalized request.
    GrequestFreeFunction: fn(Opaque) -> c_int;
    /// Cancels a generalized request, told whether it is complete.
    GrequestCancelFunction: fn(Opaque, c_int) -> c_int;

    /// Takes the object, the key, the state and the value; gives a value and whether to copy.
    CopyFunction | CommCopyAttrFunction | TypeCopyAttrFunction | WinCopyAttrFunction:
        fn(Word, c_int, usize, usize, *mut usize, *mut c_int) -> c_int;
    /// Takes the object, the key, the value and the state.
    DeleteFunction | CommDeleteAttrFunction | TypeDeleteAttrFunction | WinDeleteAttrFunction:
        fn(Word, c_int, usize, usize) -> c_int;
    /// Calls a Fortran copy function with the object, the key, the state, and the value's form and bits.
    CopyProxyFunction: fn(CopyFunction, Word, c_int, usize, c_int, usize, *mut usize, *mut c_int) -> c_int;
    /// Calls a Fortran delete function with the object, the key, the value's form and bits, and the state.
    DeleteProxyFunction: fn(DeleteFunction, Word, c_int, c_int, usize, usize) -> c_int;

    /// Takes the addresses of a handle and of an error code.
    CommErrhandlerFunction | WinErrhandlerFunction | FileErrhandlerFunction | SessionErrhandlerFunction:
        fn(*mut usize, *mut c_int, ...);
    /// Takes a handle, an error code and a state.
    CommErrhandlerFunctionX | WinErrhandlerFunctionX | FileErrhandlerFunctionX | SessionErrhandlerFunctionX:
        fn(usize, c_int, usize);

    /// Would hear of the tool interface's events, of which we have none.
    TEventCbFunction | TEventFreeCbFunction | TEventDroppedCbFunction: fn();

    /// Gives the extent of a datatype in a file.
    DatarepExtentFunction: fn(Type, *mut isize, Opaque) -> c_int;
    /// Converts between the program's buffer and the file's.
    DatarepConversionFunction: fn(Opaque, Type, c_int, Opaque, i64, Opaque) -> c_int;
    /// The same with a large count.
    DatarepConversionFunctionC: fn(Opaque, Type, i64, Opaque, i64, Opaque) -> c_int;
}
