//! The tool interface, which shows our settings and counters. It works before `MPI_Init` and after `MPI_Finalize`.

mod categories;
mod counters;
mod settings;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub use categories::*;
pub use counters::*;
pub use settings::*;

use super::environment::ThreadLevel;
use crate::{
    argument::{Pointer, Text},
    prelude::*,
};

/// One of the codes `MPI_T_ERR_*`.
pub struct Refusal(pub c_int);

pub type Outcome<T> = std::result::Result<T, Refusal>;

impl From<Error> for Refusal {
    fn from(_: Error) -> Self {
        Self(abi::T_ERR_INVALID)
    }
}

/// How many starts have not been ended.
static STARTS: AtomicUsize = AtomicUsize::new(0);

/// Every other entry point begins with this.
pub fn check_started() -> Outcome<()> {
    if STARTS.load(Relaxed) == 0 { Err(Refusal(abi::T_ERR_NOT_INITIALIZED)) } else { Ok(()) }
}

pub fn t_init_thread(level: ThreadLevel) -> Outcome<ThreadLevel> {
    STARTS.fetch_add(1, Relaxed);
    Ok(level)
}

pub fn t_finalize() -> Outcome<()> {
    let ended = STARTS.fetch_update(Relaxed, Relaxed, |starts| starts.checked_sub(1));
    ended.map(drop).map_err(|_| Refusal(abi::T_ERR_NOT_INITIALIZED))
}

/// The handle of a variable is its index plus this, which keeps it clear of the constants.
const FIRST_HANDLE: usize = 4096;
/// The null handle of every kind.
const NO_HANDLE: usize = 0;

fn at_index<T>(mut all: impl Iterator<Item = T>, index: c_int) -> Outcome<T> {
    usize::try_from(index).ok().and_then(|index| all.nth(index)).ok_or(Refusal(abi::T_ERR_INVALID_INDEX))
}

fn at_handle<T>(mut all: impl Iterator<Item = T>, handle: Address) -> Outcome<T> {
    let index: Option<usize> = handle.bits().checked_sub(FIRST_HANDLE);
    index.and_then(|index| all.nth(index)).ok_or(Refusal(abi::T_ERR_INVALID_HANDLE))
}

fn index_of<'a>(mut names: impl Iterator<Item = &'a str>, name: &str) -> Outcome<usize> {
    names.position(|known| known == name).ok_or(Refusal(abi::T_ERR_INVALID_NAME))
}

/// Copies a variable's value to the caller.
fn give(bytes: &[u8], to: Address) -> Outcome<()> {
    to.buffer(bytes.len(), &Datatype::BYTE)?.unpack(0, bytes);
    Ok(())
}

/// Room for a string, and the variable that holds the size of the room and gets the size of the string.
pub struct Label(OutText, Option<InOut<usize>>);

impl Decode<(Argument<Text>, Argument<Pointer<c_int>>)> for Label {
    fn decode(pair: Argument<(Argument<Text>, Argument<Pointer<c_int>>)>) -> Checked<Self> {
        Ok(Self(pair.value.0.decode()?, pair.value.1.decode().ok()))
    }
}

impl Label {
    fn write(self, text: &str) -> Result<()> {
        let Self(room, Some(size)) = self else { return Ok(()) };
        let capacity: usize = if room.is_null() { 0 } else { size.get()? };
        room.write(text, capacity)?;
        size.set(if capacity == 0 { text.len() + 1 } else { capacity.min(text.len() + 1) })
    }
}

/// Arguments that make no difference.
pub struct Ignored;

impl<Raw> Decode<Raw> for Ignored {
    fn decode(_: Argument<Raw>) -> Checked<Self> {
        Ok(Self)
    }
}

pub fn none() -> Outcome<usize> {
    Ok(0)
}

pub fn invalid_name(_: Ignored) -> Outcome<()> {
    Err(Refusal(abi::T_ERR_INVALID_NAME))
}

pub fn invalid_index(_: Ignored) -> Outcome<()> {
    Err(Refusal(abi::T_ERR_INVALID_INDEX))
}

pub fn invalid_handle(_: Ignored) -> Outcome<()> {
    Err(Refusal(abi::T_ERR_INVALID_HANDLE))
}
