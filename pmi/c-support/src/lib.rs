//! What `libpmi` and `libpmi2` share: the process's one client, and C's arguments and result codes.

mod arguments;
mod solo;

use std::error::Error;
use std::ffi::c_int;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use arguments::{Array, Buffer, Out, Text, output};
use obelia_pmi::wire::{Version, WireError};
use obelia_pmi::{Client, ClientError};

/// The result codes that the two libraries have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub enum Code {
    /// It was done.
    Success = 0,
    /// The launcher refused, or cannot be reached.
    Fail = -1,
    /// The library is not initialized.
    Init = 1,
    /// A null pointer, a negative count, or text that PMI cannot carry.
    InvalidArgument = 3,
    /// The key is empty or too long.
    InvalidKeyLength = 5,
    /// The value is too long.
    InvalidValueLength = 7,
    /// The caller's buffer is too small.
    InvalidLength = 8,
}

impl From<ClientError> for Code {
    fn from(error: ClientError) -> Self {
        match error {
            ClientError::Wire(WireError::Unwritable(_) | WireError::TooLong) => Self::InvalidArgument,
            _ => Self::Fail,
        }
    }
}

static CLIENT: Mutex<Option<Client>> = Mutex::new(None);

fn client() -> MutexGuard<'static, Option<Client>> {
    CLIENT.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Joins the job, unless that is done, and then calls `report`. A code cannot say why that failed, so the
/// reason goes to stderr.
pub fn initialize(version: Version, report: impl FnOnce(&mut Client) -> Result<(), Code>) -> Code {
    let connect = || -> Result<Client, Box<dyn Error>> {
        Client::from_environment(version)?.map_or_else(|| solo::client(version), Ok)
    };
    if let vacant @ None = &mut *client() {
        match connect() {
            Ok(client) => *vacant = Some(client),
            Err(error) => {
                eprintln!("obelia: {error}");
                return Code::Fail;
            }
        }
    }
    with_client(report)
}

/// Whether we are between [`initialize`] and [`finalize`].
pub fn is_initialized() -> bool {
    client().is_some()
}

/// Runs one call of the C interface. Threads take turns.
pub fn with_client(call: impl FnOnce(&mut Client) -> Result<(), Code>) -> Code {
    client().as_mut().map_or(Err(Code::Init), call).err().unwrap_or(Code::Success)
}

/// Leaves the job.
pub fn finalize() -> Code {
    let code = with_client(|client| Ok(client.finalize()?));
    *client() = None;
    code
}

/// Ends the job, without waiting for a thread that is in another call.
pub fn abort(status: c_int, message: Text) -> ! {
    let message = message.read().unwrap_or("aborted");
    eprintln!("{message}");
    if let Ok(Some(client)) = CLIENT.try_lock().as_deref_mut() {
        // If the launcher cannot be told, it learns from our exit.
        let _ = client.abort(status, message);
    }
    std::process::exit(status)
}

/// Checks a pair against the launcher's limits, which some launchers enforce by cutting it short.
pub fn checked_pair<'a>(client: &Client, key: &'a Text, value: &'a Text) -> Result<(&'a str, &'a str), Code> {
    let (key, value) = (key.read()?, value.read()?);
    if !(1..=client.identity().max_key).contains(&key.len()) {
        return Err(Code::InvalidKeyLength);
    }
    if value.len() > client.identity().max_value {
        return Err(Code::InvalidValueLength);
    }
    Ok((key, value))
}
