//! The performance variables: levels that are always measured, and can only be read.

use std::collections::BTreeSet;

use parking_lot::Mutex;

use super::{FIRST_HANDLE, Ignored, Label, NO_HANDLE, Outcome, Refusal, at_handle, at_index, give, index_of};
use crate::{handle::Holds, prelude::*};

pub(super) struct Counter {
    name: &'static str,
    description: &'static str,
    read: fn() -> usize,
}

const fn counter(name: &'static str, description: &'static str, read: fn() -> usize) -> Counter {
    Counter { name, description, read }
}

fn handles<K: Holds>() -> usize {
    K::table().made()
}

pub(super) const COUNTERS: &[Counter] = &[
    counter("communicators", "Communicators that the program has not freed", handles::<kind::Comm>),
    counter("groups", "Groups that the program has not freed", handles::<kind::Group>),
    counter("datatypes", "Datatypes that the program has not freed", handles::<kind::Datatype>),
    counter("operations", "Operations that the program has not freed", handles::<kind::Op>),
    counter("infos", "Info objects that the program has not freed", handles::<kind::Info>),
    counter("windows", "Windows that the program has not freed", handles::<kind::Win>),
];

static SESSIONS: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

fn check(session: Address) -> Outcome<()> {
    if SESSIONS.lock().contains(&session.bits()) { Ok(()) } else { Err(Refusal(abi::T_ERR_INVALID_SESSION)) }
}

fn find(session: Address, handle: Address) -> Outcome<&'static Counter> {
    check(session).and_then(|()| at_handle(COUNTERS.iter(), handle))
}

/// No counter can be changed. Asked to change all that can be, we succeed.
fn refuse_change(session: Address, handle: Address, code: c_int) -> Outcome<()> {
    if handle.bits() == abi::T_PVAR_ALL_HANDLES {
        check(session)
    } else {
        find(session, handle).and(Err(Refusal(code)))
    }
}

pub fn t_pvar_get_num() -> Outcome<usize> {
    Ok(COUNTERS.len())
}

pub fn t_pvar_get_index(name: String, class: c_int) -> Outcome<usize> {
    index_of(COUNTERS.iter().filter(|_| class == abi::T_PVAR_CLASS_LEVEL).map(|counter| counter.name), &name)
}

/// The verbosity, class, datatype, enumeration and binding, and whether it is read-only, continuous and atomic.
type Details = (c_int, c_int, Handle<kind::Datatype>, usize, c_int, bool, bool, bool);

pub fn t_pvar_get_info(index: c_int, name: Label, description: Label) -> Outcome<Details> {
    let counter: &Counter = at_index(COUNTERS.iter(), index)?;
    name.write(counter.name)?;
    description.write(counter.description)?;
    let (verbosity, class) = (abi::T_VERBOSITY_USER_BASIC, abi::T_PVAR_CLASS_LEVEL);
    Ok((verbosity, class, abi::UNSIGNED_LONG, NO_HANDLE, abi::T_BIND_NO_OBJECT, true, true, false))
}

pub fn t_pvar_session_create() -> Outcome<usize> {
    let mut sessions = SESSIONS.lock();
    let session: usize = sessions.last().map_or(FIRST_HANDLE, |last| last + 1);
    sessions.insert(session);
    Ok(session)
}

pub fn t_pvar_session_free(session: &mut Address) -> Outcome<()> {
    check(*session)?;
    SESSIONS.lock().remove(&session.bits());
    *session = NO_HANDLE.encode()?;
    Ok(())
}

pub fn t_pvar_handle_alloc(session: Address, index: c_int, _object: Ignored) -> Outcome<(usize, usize)> {
    check(session)?;
    at_index(COUNTERS.iter(), index)?;
    Ok((FIRST_HANDLE + index as usize, 1))
}

pub fn t_pvar_handle_free(session: Address, handle: &mut Address) -> Outcome<()> {
    find(session, *handle)?;
    *handle = NO_HANDLE.encode()?;
    Ok(())
}

pub fn t_pvar_read(session: Address, handle: Address, into: Address) -> Outcome<()> {
    give(&(find(session, handle)?.read)().to_ne_bytes(), into)
}

pub fn t_pvar_switch(session: Address, handle: Address) -> Outcome<()> {
    refuse_change(session, handle, abi::T_ERR_PVAR_NO_STARTSTOP)
}

pub fn t_pvar_reset(session: Address, handle: Address) -> Outcome<()> {
    refuse_change(session, handle, abi::T_ERR_PVAR_NO_WRITE)
}

pub fn t_pvar_write(session: Address, handle: Address, _value: Ignored) -> Outcome<()> {
    find(session, handle).and(Err(Refusal(abi::T_ERR_PVAR_NO_WRITE)))
}
