//! Error handlers, and finding the one that an error goes to.

use std::{ffi::c_int, process, sync::Arc};

use obelia_mpi::{Class, Comm, Context, Error, Result, Runtime};
use parking_lot::{Mutex, MutexGuard};

use crate::{
    abi,
    argument::{Argument, Checked, Decode, Encode},
    error_code,
    handle::{self, Handle, Holds, Kind, Lent, Object, Ref, kind},
    object,
};

/// What happens after an error.
#[derive(Clone)]
pub enum Handler {
    /// The job ends.
    Fatal,
    /// The job ends too, since we cannot end only a part of it.
    Abort,
    /// The call returns the code.
    Return,
    /// A function of the program runs, and then the call returns the code.
    Custom(Arc<Custom>),
}

/// A handler that the program made.
pub struct Custom {
    handle: Handle<kind::Errhandler>,
    /// The class of the kind of handle that it is for.
    subject: Class,
    call: Box<dyn Fn(usize, c_int) + Send + Sync>,
}

object!(Lent<Custom>, kind::Errhandler);

impl Drop for Custom {
    fn drop(&mut self) {
        handle::retire::<Lent<Self>>(self.handle);
    }
}

impl Handler {
    /// Makes a handler for objects of one kind. `call` gets the bits of a handle and an error code.
    pub fn create<K: Kind>(call: impl Fn(usize, c_int) + Send + Sync + 'static) -> Handle<kind::Errhandler> {
        Lent::create(|handle| Custom { handle, subject: K::CLASS, call: Box::new(call) })
    }

    /// Whether it may be set on this kind of object.
    pub fn suits<K: Kind>(&self) -> bool {
        !matches!(self, Self::Custom(custom) if custom.subject != K::CLASS)
    }

    /// Deals with an error of the object whose handle has these bits.
    pub fn handle(&self, object: usize, code: c_int) {
        match self {
            Self::Return => {}
            Self::Custom(custom) => (custom.call)(object, code),
            Self::Fatal | Self::Abort => {
                let codes = error_code::codes();
                let (class, text) = (codes.class(code), codes.text(code).filter(|text| !text.is_empty()));
                drop(codes);
                let status: c_int = class.filter(|class| (1..128).contains(class)).unwrap_or(1);
                abort(status, &text.unwrap_or_else(|| format!("error code {code}")))
            }
        }
    }
}

impl Decode<Handle<kind::Errhandler>> for Handler {
    fn decode(handle: Argument<Handle<kind::Errhandler>>) -> Checked<Self> {
        match handle.value {
            abi::ERRORS_ARE_FATAL => Ok(Self::Fatal),
            abi::ERRORS_ABORT => Ok(Self::Abort),
            abi::ERRORS_RETURN => Ok(Self::Return),
            made => handle::get(made)
                .and_then(Lent::object)
                .map(Self::Custom)
                .ok_or_else(|| handle.refuse_handle()),
        }
    }
}

impl Encode<Handle<kind::Errhandler>> for Handler {
    fn encode(self) -> Result<Handle<kind::Errhandler>> {
        Ok(match self {
            Self::Fatal => abi::ERRORS_ARE_FATAL,
            Self::Abort => abi::ERRORS_ABORT,
            Self::Return => abi::ERRORS_RETURN,
            Self::Custom(custom) => {
                handle::get::<Lent<Custom>>(custom.handle).into_iter().for_each(Lent::lend);
                custom.handle
            }
        })
    }
}

/// The handler of `MPI_FILE_NULL`, which new files start with.
pub fn of_null_file() -> MutexGuard<'static, Handler> {
    static HANDLER: Mutex<Handler> = Mutex::new(Handler::Return);
    HANDLER.lock()
}

/// An argument that decides where a call's errors go.
pub trait Owner: Copy {
    /// Its handler, with the bits of the handle to tell that handler. `None` if the argument is bad.
    fn handler(self) -> Option<(Handler, usize)>;
}

impl<K: Holds> Owner for Handle<K> {
    fn handler(self) -> Option<(Handler, usize)> {
        match K::CLASS {
            // The call makes an object that is to have this handler.
            Class::Errhandler => {
                let value: Handle<kind::Errhandler> = Handle::from_bits(self.bits());
                let handler: Handler = Argument { value, name: "errhandler" }.decode().ok()?;
                let is_for_sessions: bool = !handler.suits::<kind::Comm>();
                Some((
                    handler,
                    if is_for_sessions { abi::SESSION_NULL.bits() } else { abi::COMM_NULL.bits() },
                ))
            }
            Class::File if Ref::<K::Object>::of(self).is_none() => {
                Some((of_null_file().clone(), abi::FILE_NULL.bits()))
            }
            _ => Some((
                Ref::<K::Object>::of(self)?.notes().handler.clone().unwrap_or(Handler::Fatal),
                self.bits(),
            )),
        }
    }
}

/// Gives a new object the handler of the call that made it.
pub fn inherit<K: Holds>(owner: impl Owner, heir: Handle<K>) {
    if let (Some(heir), Some((handler, _))) = (Ref::<K::Object>::of(heir), owner.handler()) {
        heir.notes().handler.get_or_insert(if handler.suits::<K>() { handler } else { Handler::Fatal });
    }
}

/// Hands the error of a call to its handler, and returns its code if that returns.
#[cold]
#[inline(never)]
pub fn raise(error: Error, call: &&'static str, owner: impl Owner) -> c_int {
    dispatch(&error, call, owner.handler())
}

fn dispatch(error: &Error, call: &str, of_call: Option<(Handler, usize)>) -> c_int {
    let (handler, object) = error.context().and_then(of_context).or(of_call).unwrap_or_else(of_process);
    let message: String = format!("{call}: {error}");
    if let Handler::Fatal | Handler::Abort = handler {
        let (class, name) = error_code::value_and_name(error.class());
        abort(class, &format!("{message} ({name})"));
    }
    let code: c_int = error_code::with_message(error, message);
    handler.handle(object, code);
    code
}

/// The handler of the object on which a request was started.
fn of_context(context: Context) -> Option<(Handler, usize)> {
    fn among<K: Holds>(context: Context) -> Option<(Handler, usize)> {
        handle::find(|object: &K::Object| object.error_context() == Some(context))?.handler()
    }
    among::<kind::Comm>(context)
        .or_else(|| among::<kind::Win>(context))
        .or_else(|| among::<kind::File>(context))
}

/// The handler for errors that belong to no object. That is `MPI_COMM_SELF`'s since MPI 4.0, and was
/// `MPI_COMM_WORLD`'s before, so the second stands in while the first has not been set.
fn of_process() -> (Handler, usize) {
    let if_set =
        |comm: Handle<kind::Comm>| Some((Ref::<Comm>::of(comm)?.notes().handler.clone()?, comm.bits()));
    if_set(abi::COMM_SELF)
        .or_else(|| if_set(abi::COMM_WORLD))
        .unwrap_or((Handler::Fatal, abi::COMM_SELF.bits()))
}

/// Ends the job with a message.
#[cold]
pub fn abort(status: c_int, message: &str) -> ! {
    match Runtime::get() {
        Some(runtime) => runtime.abort(status, message),
        None => {
            eprintln!("obelia: {message}");
            process::exit(status)
        }
    }
}
