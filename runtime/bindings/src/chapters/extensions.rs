//! MPICH's extensions, which programs and Fortran libraries that were built against it import.
#![allow(unsafe_code)]

use crate::{
    callback::{CommErrhandlerFunctionX, DestructorFunction},
    handle::Kind,
    handler::Handler,
    prelude::*,
};

/// An error handler with a state of its own.
struct Closure {
    function: CommErrhandlerFunctionX,
    destructor: Option<DestructorFunction>,
    state: Address,
}

impl Closure {
    fn call(&self, object: usize, code: c_int) {
        // SAFETY: the program gave this function and this state for this purpose.
        unsafe { (self.function)(object, code, self.state.bits()) }
    }
}

impl Drop for Closure {
    fn drop(&mut self) {
        if let Some(destructor) = self.destructor {
            // SAFETY: as in `call`, and this is the last use of the state.
            unsafe { destructor(self.state.as_ptr().cast()) }
        }
    }
}

pub fn create_errhandler<K: Kind>(
    function: CommErrhandlerFunctionX,
    destructor: Option<DestructorFunction>,
    state: Address,
) -> Result<Handle<kind::Errhandler>> {
    let closure: Closure = Closure { function, destructor, state };
    Ok(Handler::create::<K>(move |object, code| closure.call(object, code)))
}

pub fn gpu_query_support(_gpu_type: c_int) -> Result<c_int> {
    Ok(has_gpu_support())
}

pub fn has_gpu_support() -> c_int {
    0
}

pub fn unsupported() -> Result<()> {
    fail!(UnsupportedOperation, "Obelia does not have this extension of MPICH")
}
