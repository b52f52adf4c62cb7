//! Sending, receiving and probing.

use obelia_mpi::{
    Partner, Request,
    message::{Message, Mode},
};

use super::request::{FROM_NOBODY, describe, report};
use crate::prelude::*;

object!(Message, kind::Message);

impl Decode<c_int> for Partner {
    #[inline(always)]
    fn decode(rank: Argument<c_int>) -> Checked<Self> {
        Ok(partner(rank.value))
    }
}

impl Encode<c_int> for Partner {
    #[inline(always)]
    fn encode(self) -> Result<c_int> {
        Ok(rank_of(self))
    }
}

#[inline(always)]
pub fn partner(rank: c_int) -> Partner {
    match rank {
        0.. => Partner::Rank(rank),
        abi::ANY_SOURCE => Partner::Any,
        abi::PROC_NULL => Partner::Nobody,
        _ => Partner::Rank(rank),
    }
}

#[inline(always)]
pub fn rank_of(partner: Partner) -> c_int {
    match partner {
        Partner::Rank(rank) => rank,
        Partner::Any => abi::ANY_SOURCE,
        Partner::Nobody => abi::PROC_NULL,
    }
}

#[inline(always)]
pub fn unless_any(tag: c_int) -> Option<i32> {
    (tag != abi::ANY_TAG).then_some(tag)
}

/// A rank and a tag.
pub struct End(Partner, i32);

impl Decode<(Argument<c_int>, Argument<c_int>)> for End {
    #[inline(always)]
    fn decode(pair: Argument<(Argument<c_int>, Argument<c_int>)>) -> Checked<Self> {
        let (rank, tag) = pair.value;
        Ok(Self(partner(rank.value), tag.value))
    }
}

/// The arguments of a send, whichever way it is carried out.
pub struct Outgoing<'a> {
    data: Buffer,
    dest: Partner,
    tag: i32,
    comm: &'a Comm,
    mode: Mode,
}

#[inline(always)]
pub fn standard(data: Buffer, dest: Partner, tag: i32, comm: &Comm) -> Result<Outgoing<'_>> {
    Ok(Outgoing { data, dest, tag, comm, mode: Mode::Standard })
}

#[inline(always)]
pub fn synchronous(data: Buffer, dest: Partner, tag: i32, comm: &Comm) -> Result<Outgoing<'_>> {
    Ok(Outgoing { data, dest, tag, comm, mode: Mode::Synchronous })
}

#[inline(always)]
pub fn buffered(data: Buffer, dest: Partner, tag: i32, comm: &Comm) -> Result<Outgoing<'_>> {
    Ok(Outgoing { data, dest, tag, comm, mode: Mode::Buffered })
}

#[inline(always)]
pub fn send(Outgoing { data, dest, tag, comm, mode }: Outgoing<'_>) -> Result<()> {
    comm.send(&data, dest, tag, mode)
}

#[inline(always)]
pub fn start_send(Outgoing { data, dest, tag, comm, mode }: Outgoing<'_>) -> Result<Request> {
    comm.start_send(&data, dest, tag, mode)
}

pub fn prepare_send(Outgoing { data, dest, tag, comm, mode }: Outgoing<'_>) -> Result<Request> {
    comm.prepare_send(data, dest, tag, mode)
}

#[inline(always)]
pub fn recv(into: Buffer, source: Partner, tag: i32, comm: &Comm, status: Option<&mut Status>) -> Result<()> {
    report(comm.receive(into, source, unless_any(tag))?, status)
}

#[inline(always)]
pub fn irecv(into: Buffer, source: Partner, tag: i32, comm: &Comm) -> Result<Request> {
    comm.start_receive(into, source, unless_any(tag))
}

pub fn recv_init(into: Buffer, source: Partner, tag: i32, comm: &Comm) -> Result<Request> {
    comm.prepare_receive(into, source, unless_any(tag))
}

#[inline]
pub fn sendrecv(
    data: Buffer,
    to: End,
    into: Buffer,
    from: End,
    comm: &Comm,
    status: Option<&mut Status>,
) -> Result<()> {
    report(comm.exchange((&data, to.0, to.1), (into, from.0, unless_any(from.1)))?, status)
}

pub fn isendrecv(data: Buffer, to: End, into: Buffer, from: End, comm: &Comm) -> Result<Request> {
    comm.start_exchange((&data, to.0, to.1), (into, from.0, unless_any(from.1)))
}

pub fn sendrecv_replace(
    data: Buffer,
    to: End,
    from: End,
    comm: &Comm,
    status: Option<&mut Status>,
) -> Result<()> {
    report(isendrecv_replace(data, to, from, comm)?.wait(comm.runtime()), status)
}

pub fn isendrecv_replace(data: Buffer, to: End, from: End, comm: &Comm) -> Result<Request> {
    comm.start_replace(data, (to.0, to.1), (from.0, unless_any(from.1)))
}

pub fn probe(source: Partner, tag: i32, comm: &Comm, status: Option<&mut Status>) -> Result<()> {
    describe(comm.probe(source, unless_any(tag))?, status);
    Ok(())
}

pub fn iprobe(source: Partner, tag: i32, comm: &Comm, status: Option<&mut Status>) -> Result<bool> {
    Ok(comm.try_probe(source, unless_any(tag))?.map(|found| describe(found, status)).is_some())
}

pub fn mprobe(
    source: Partner,
    tag: i32,
    comm: &Comm,
    status: Option<&mut Status>,
) -> Result<Handle<kind::Message>> {
    Ok(hand_over(comm.claim(source, unless_any(tag))?, status))
}

pub fn improbe(
    source: Partner,
    tag: i32,
    comm: &Comm,
    status: Option<&mut Status>,
) -> Result<(bool, Option<Handle<kind::Message>>)> {
    let message: Option<Message> = comm.try_claim(source, unless_any(tag))?;
    Ok((message.is_some(), message.map(|message| hand_over(message, status))))
}

fn hand_over(message: Message, status: Option<&mut Status>) -> Handle<kind::Message> {
    describe(message.status(), status);
    if message.status().source == Partner::Nobody { abi::MESSAGE_NO_PROC } else { handle::insert(message) }
}

pub fn mrecv(into: Buffer, message: &mut Handle<kind::Message>, status: Option<&mut Status>) -> Result<()> {
    super::request::wait(&mut imrecv(into, message)?, status)
}

pub fn imrecv(into: Buffer, message: &mut Handle<kind::Message>) -> Result<Handle<kind::Request>> {
    if *message == abi::MESSAGE_NO_PROC {
        *message = abi::MESSAGE_NULL;
        return Ok(FROM_NOBODY);
    }
    handle::release::<Message>(message)?.receive(into).encode()
}
