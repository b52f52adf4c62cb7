//! The handles of requests, and the calls on a single one.
//!
//! The handle of a plain transfer is the protocols' id for it, and that of a request that is complete from the
//! start is a constant. Only the others take a slot in a table.

mod generalized;
mod several;
mod status;

use std::{any::Any, sync::Arc};

pub use generalized::*;
use obelia_mpi::{
    self as mpi, Completion, Context, Request,
    request::{Generalized, Operation, Stage},
    runtime,
};
use obelia_protocol as protocol;
pub use several::*;
pub use status::*;

use crate::{argument::Despite, prelude::*};

type RequestHandle = Handle<kind::Request>;

const DONE: RequestHandle = RequestHandle::reserved(1);
pub const FROM_NOBODY: RequestHandle = RequestHandle::reserved(2);

object!(Arc<dyn Operation>, kind::Request);

impl Encode<RequestHandle> for Request {
    #[inline(always)]
    fn encode(self) -> Result<RequestHandle> {
        Ok(match self {
            Self::Done => DONE,
            Self::FromNobody => FROM_NOBODY,
            Self::Transfer(transfer) => RequestHandle::of_transfer(transfer.into_id()),
            Self::Operation(operation) => handle::insert(operation),
        })
    }
}

/// What a handle stands for.
enum Held {
    Null,
    Complete(mpi::Status),
    Transfer(protocol::Borrowed),
    Operation(&'static Arc<dyn Operation>),
}

impl Held {
    #[inline(always)]
    fn of(request: RequestHandle) -> Result<Self> {
        let held: Option<Self> = match (request.transfer(), request) {
            (Some(id), _) => protocol::Request::peek(id).map(Self::Transfer),
            (_, DONE) => Some(Self::Complete(mpi::Status::EMPTY)),
            (_, FROM_NOBODY) => Some(Self::Complete(mpi::Status::FROM_NOBODY)),
            (_, abi::REQUEST_NULL) => Some(Self::Null),
            _ => handle::get(request).map(Self::Operation),
        };
        held.ok_or_else(|| refuse(request))
    }

    #[inline(always)]
    fn stage(&self) -> Stage {
        match self {
            Self::Null => Stage::Inactive,
            Self::Transfer(transfer) if !transfer.is_complete() => Stage::Pending,
            Self::Complete(_) | Self::Transfer(_) => Stage::Complete,
            Self::Operation(operation) => operation.stage(),
        }
    }
}

#[cold]
fn refuse(request: RequestHandle) -> Error {
    let argument: Argument<RequestHandle> = Argument { value: request, name: "request" };
    match request.transfer() {
        Some(_) => argument.refuse(Class::Request, "has been completed or freed").into(),
        None => argument.refuse_handle().into(),
    }
}

/// Sends an error to the handler of the object on which its request was started.
#[inline(always)]
fn within<T>(context: Option<Context>, result: Result<T>) -> Result<T> {
    result.map_err(|error| context.into_iter().fold(error, Error::within))
}

/// Calls `action` on a request that must be a `T`, which is described as `wanted`.
pub fn with_operation<T: Operation, R>(
    request: RequestHandle,
    wanted: &str,
    action: impl FnOnce(&T) -> Result<R>,
) -> Result<R> {
    // Another thread may complete the request, and free its handle, while `action` is still returning.
    let Held::Operation(operation) = Held::of(request)? else {
        fail!(Request, "the request is not {wanted}")
    };
    let operation: Arc<dyn Operation> = Arc::clone(operation);
    let wrong_kind = || Err(Error::new(Class::Request, format!("the request is not {wanted}")));
    within(operation.context(), (&*operation as &dyn Any).downcast_ref().map_or_else(wrong_kind, action))
}

/// Whether a request is no longer under way, after one step of progress if it still was.
#[inline]
fn has_ended(request: RequestHandle) -> Result<bool> {
    let held: Held = Held::of(request)?;
    if held.stage() == Stage::Pending {
        runtime()?.progress();
    }
    Ok(held.stage() != Stage::Pending)
}

#[inline(always)]
pub fn wait(request: &mut RequestHandle, status: Option<&mut Status>) -> Result<()> {
    if let Some(transfer) = request.transfer().and_then(protocol::Request::from_id) {
        *request = abi::REQUEST_NULL;
        let context: Context = transfer.context();
        within(Some(context), report(transfer.wait().into(), status))
    } else if *request == DONE {
        *request = abi::REQUEST_NULL;
        report(mpi::Status::EMPTY.into(), status)
    } else {
        wait_for_other(request, status)
    }
}

fn wait_for_other(request: &mut RequestHandle, status: Option<&mut Status>) -> Result<()> {
    match Held::of(*request)? {
        Held::Operation(operation) if operation.stage() != Stage::Inactive => {
            if operation.stage() == Stage::Pending {
                runtime()?.wait_until(|| operation.stage() != Stage::Pending);
            }
            let result: Result<()> = within(operation.context(), report(operation.retire(), status));
            if !operation.is_persistent() {
                forget(request);
            }
            result
        }
        _ => {
            inspect(*request, status)?;
            if *request == FROM_NOBODY {
                *request = abi::REQUEST_NULL;
            }
            Ok(())
        }
    }
}

/// Reports on a request that has ended, and leaves it as it is.
fn inspect(request: RequestHandle, status: Option<&mut Status>) -> Result<()> {
    let held: Held = Held::of(request)?;
    let (context, completion): (Option<Context>, Option<Completion>) = match &held {
        Held::Complete(complete) => (None, Some((*complete).into())),
        Held::Transfer(transfer) => (Some(transfer.context()), transfer.status().map(Completion::from)),
        Held::Operation(operation) if held.stage() == Stage::Complete => {
            (operation.context(), Some(operation.completion()))
        }
        Held::Null | Held::Operation(_) => (None, None),
    };
    match completion {
        Some(completion) => within(context, report(completion, status)),
        None => {
            status.into_iter().for_each(Status::set_empty);
            Ok(())
        }
    }
}

/// Gives up a handle. What it stands for runs on.
fn forget(request: &mut RequestHandle) {
    match request.transfer() {
        Some(id) => drop(protocol::Request::from_id(id)),
        None => drop(handle::retire::<Arc<dyn Operation>>(*request)),
    }
    *request = abi::REQUEST_NULL;
}

/// The flag of a test, which goes on to `end` its requests if it holds.
#[inline]
fn provided(flag: bool, end: impl FnOnce() -> Result<()>) -> Despite<bool> {
    Despite(flag, if flag { end() } else { Ok(()) })
}

#[inline]
pub fn test(request: &mut RequestHandle, status: Option<&mut Status>) -> Result<Despite<bool>> {
    Ok(provided(has_ended(*request)?, || wait(request, status)))
}

pub fn request_get_status(request: RequestHandle, status: Option<&mut Status>) -> Result<Despite<bool>> {
    Ok(provided(has_ended(request)?, || inspect(request, status)))
}

pub fn start(request: &mut RequestHandle) -> Result<()> {
    match Held::of(*request)? {
        Held::Operation(operation) => within(operation.context(), operation.start()),
        _ => fail!(Request, "the request is not persistent"),
    }
}

pub fn startall(requests: &mut [RequestHandle]) -> Result<()> {
    requests.iter_mut().try_for_each(start)
}

pub fn cancel(request: &RequestHandle) -> Result<()> {
    match Held::of(*request)? {
        Held::Null => return Err(refuse(*request)),
        Held::Complete(_) => {}
        Held::Transfer(transfer) => transfer.cancel(),
        Held::Operation(operation) => within(operation.context(), Arc::clone(operation).cancel())?,
    }
    Ok(())
}

pub fn request_free(request: &mut RequestHandle) -> Result<()> {
    match Held::of(*request)? {
        Held::Null => Err(refuse(*request)),
        Held::Operation(operation) if (&**operation as &dyn Any).is::<Generalized>() => abandon(request),
        _ => {
            forget(request);
            Ok(())
        }
    }
}
