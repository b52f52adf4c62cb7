//! The exported functions, which `obelia-table` generates, and the few steps that they all share.

use std::ffi::c_int;

use obelia_mpi::Result;
use obelia_protocol::note_call;

use crate::{
    abi,
    argument::{
        Address, Argument, Argv, Counted, Decode, Encode, Integer, Output, Pointer, Text, TextOutput,
    },
    callback::{self, Callback},
    handle::{Handle, kind},
    handler::{self, Owner},
    profile,
    status::Status,
};

pub(crate) use generated::TIMED;

#[allow(unsafe_code, non_snake_case, clippy::too_many_arguments)]
mod generated {
    use super::*;

    include!(concat!(env!("OUT_DIR"), "/entry_points.rs"));
}

#[inline(always)]
fn named<Raw>(value: Raw, name: &'static str) -> Argument<Raw> {
    Argument { value, name }
}

#[inline(always)]
fn counted<Raw>(first: Pointer<Raw>, length: Argument<impl Integer>) -> Counted<Raw> {
    Counted { first, length: length.map(Integer::widen) }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn take<Raw, T: Decode<Raw>>(argument: Argument<Raw>) -> Result<T> {
    Ok(T::decode(argument)?)
}

#[inline]
fn output<Raw>(variable: Pointer<Raw>, name: &'static str) -> Result<Output<Raw>> {
    take(named(variable, name))
}

/// An output that the caller may decline with a null pointer.
struct OptionalOutput<Raw>(Option<Output<Raw>>);

impl<Raw> OptionalOutput<Raw> {
    fn store(self, result: impl Encode<Raw>) -> Result<()> {
        self.0.map_or(Ok(()), |output| output.store(result))
    }
}

fn optional_output<Raw>(variable: Pointer<Raw>, name: &'static str) -> Result<OptionalOutput<Raw>> {
    Ok(OptionalOutput((variable.address() != 0).then(|| output(variable, name)).transpose()?))
}

fn text_output(text: Text, name: &'static str, capacity: c_int) -> Result<TextOutput> {
    TextOutput::new(named(text, name), capacity)
}

#[inline(always)]
fn attempt<T>(call: impl FnOnce() -> T) -> T {
    call()
}

#[inline(always)]
fn conclude(outcome: Result<()>, call: &&'static str, owner: impl Owner) -> c_int {
    match outcome {
        Ok(()) => abi::SUCCESS,
        Err(error) => handler::raise(error, call, owner),
    }
}
