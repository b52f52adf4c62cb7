//! Generalized requests, whose callbacks are the program's.
#![allow(unsafe_code)]

use std::{ffi::c_void, sync::Arc};

use obelia_mpi::{
    self as mpi, Completion, Request,
    request::{Callbacks, Generalized},
    runtime,
};

use super::{RequestHandle, forget, with_operation};
use crate::{
    callback::{GrequestCancelFunction, GrequestFreeFunction, GrequestQueryFunction},
    chapters::point_to_point::{partner, unless_any},
    prelude::*,
};

struct Functions {
    query: GrequestQueryFunction,
    free: GrequestFreeFunction,
    cancel: GrequestCancelFunction,
    state: Address,
}

impl Functions {
    fn state(&self) -> *mut c_void {
        self.state.as_ptr().cast()
    }
}

impl Callbacks for Functions {
    fn query(&self) -> Completion {
        let mut filled: Status = Status::default();
        filled.set_empty();
        // SAFETY: the program gave this function and this state for this purpose.
        let code: c_int = unsafe { (self.query)(self.state(), &mut filled) };
        let (source, tag) = (partner(filled.source), unless_any(filled.tag));
        let status = mpi::Status { source, tag, bytes: filled.bytes(), cancelled: filled.is_cancelled() };
        Completion { status, result: succeeded("query_fn", code) }
    }

    fn free(&self) -> Result<()> {
        // SAFETY: as in `query`.
        succeeded("free_fn", unsafe { (self.free)(self.state()) })
    }

    fn cancel(&self, is_complete: bool) -> Result<()> {
        // SAFETY: as in `query`.
        succeeded("cancel_fn", unsafe { (self.cancel)(self.state(), is_complete.into()) })
    }
}

fn succeeded(callback: &str, code: c_int) -> Result<()> {
    if code == abi::SUCCESS { Ok(()) } else { Err(Error::from_callback(callback, code)) }
}

pub fn grequest_start(
    query: GrequestQueryFunction,
    free: GrequestFreeFunction,
    cancel: GrequestCancelFunction,
    state: Address,
) -> Result<Request> {
    Ok(Request::Operation(Arc::new(Generalized::new(runtime()?, Functions { query, free, cancel, state }))))
}

pub fn grequest_complete(request: RequestHandle) -> Result<()> {
    free_after(request, Generalized::complete)
}

/// `MPI_Request_free`. Copies of the handle stay valid, since the program has yet to complete the request.
pub(super) fn abandon(request: &mut RequestHandle) -> Result<()> {
    free_after(std::mem::replace(request, abi::REQUEST_NULL), |generalized| Ok(generalized.abandon()))
}

/// Frees the request if `event` says that it was the last.
fn free_after(mut request: RequestHandle, event: fn(&Generalized) -> Result<bool>) -> Result<()> {
    with_operation(request, "a generalized one", |generalized: &Generalized| {
        if !event(generalized)? {
            return Ok(());
        }
        forget(&mut request);
        generalized.free()
    })
}
