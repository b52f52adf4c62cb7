//! Puts, gets and accumulates.
#![allow(unsafe_code)]

use obelia_datatype::Builtin;
use obelia_mpi::{
    Partner, Request,
    window::{Effect, Place, Window},
};

use crate::{chapters::operations::Operator, prelude::*};

/// An operation, whichever way it is completed.
pub struct Access<'a>(&'a Window, Place<'a>, Effect);

#[inline(always)]
fn at<'a>(window: &'a Window, place: Place<'a>, effect: Effect) -> Result<Access<'a>> {
    ensure!(place.datatype.is_committed(), Type, "argument target_datatype has not been committed");
    Ok(Access(window, place, effect))
}

#[inline(always)]
fn builtin(op: &Operator) -> Result<Builtin> {
    let Operator::Builtin(builtin) = op else { fail!(Op, "one-sided calls take only predefined operations") };
    Ok(*builtin)
}

#[inline(always)]
pub fn access(Access(window, place, effect): Access<'_>) -> Result<()> {
    window.access(place, &effect)
}

pub fn request(Access(window, place, effect): Access<'_>) -> Result<Request> {
    window.request(place, &effect)
}

#[inline(always)]
pub fn put<'a>(
    data: Buffer,
    rank: Partner,
    displacement: isize,
    count: usize,
    datatype: &'a Datatype,
    window: &'a Window,
) -> Result<Access<'a>> {
    at(window, Place { rank, displacement, count, datatype }, Effect::Put(data))
}

#[inline(always)]
pub fn get<'a>(
    into: Buffer,
    rank: Partner,
    displacement: isize,
    count: usize,
    datatype: &'a Datatype,
    window: &'a Window,
) -> Result<Access<'a>> {
    at(window, Place { rank, displacement, count, datatype }, Effect::Get(into))
}

#[inline(always)]
pub fn accumulate<'a>(
    data: Buffer,
    rank: Partner,
    displacement: isize,
    count: usize,
    datatype: &'a Datatype,
    op: &Operator,
    window: &'a Window,
) -> Result<Access<'a>> {
    get_accumulate(Ok(data), Buffer::EMPTY, rank, displacement, count, datatype, op, window)
}

#[expect(clippy::too_many_arguments, reason = "they are the standard's")]
#[inline(always)]
pub fn get_accumulate<'a>(
    data: Checked<Buffer>,
    previous: Buffer,
    rank: Partner,
    displacement: isize,
    count: usize,
    datatype: &'a Datatype,
    op: &Operator,
    window: &'a Window,
) -> Result<Access<'a>> {
    let op = builtin(op)?;
    let data = if op == Builtin::NoOp { Buffer::EMPTY } else { data? };
    at(window, Place { rank, displacement, count, datatype }, Effect::Accumulate { op, data, previous })
}

#[inline(always)]
pub fn fetch_and_op(
    data: Address,
    previous: Address,
    datatype: &Datatype,
    rank: Partner,
    displacement: isize,
    op: &Operator,
    window: &Window,
) -> Result<()> {
    let (place, op) = (Place { rank, displacement, count: 1, datatype }, builtin(op)?);
    // SAFETY: the standard obliges the program to pass one value in each, and `MPI_NO_OP` reads no data.
    let done = unsafe { window.try_fetch_and_op(place, op, data.as_ptr(), previous.as_ptr()) };
    done.map_or_else(|| fetch_and_op_anywhere(data, previous, (rank, displacement), datatype, op, window), Ok)
}

#[inline(never)]
fn fetch_and_op_anywhere(
    data: Address,
    previous: Address,
    (rank, displacement): (Partner, isize),
    datatype: &Datatype,
    op: Builtin,
    window: &Window,
) -> Result<()> {
    let (data, previous) =
        (data.buffer(usize::from(op != Builtin::NoOp), datatype)?, previous.buffer(1, datatype)?);
    window
        .access(Place { rank, displacement, count: 1, datatype }, &Effect::Accumulate { op, data, previous })
}

pub fn compare_and_swap(
    data: Address,
    expected: Address,
    previous: Address,
    datatype: &Datatype,
    rank: Partner,
    displacement: isize,
    window: &Window,
) -> Result<()> {
    let [data, expected, previous] = [data, expected, previous].map(|value| value.buffer(1, datatype));
    let effect = Effect::CompareSwap { data: data?, expected: expected?, previous: previous? };
    window.access(Place { rank, displacement, count: 1, datatype }, &effect)
}
