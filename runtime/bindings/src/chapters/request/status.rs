//! Filling in a status, and reading and setting its fields.

use obelia_mpi::{self as mpi, Completion};

use crate::{chapters::point_to_point::rank_of, prelude::*};

/// Fills in the program's status, unless it is ignored.
#[inline(always)]
pub fn describe(moved: mpi::Status, status: Option<&mut Status>) {
    if let Some(status) = status {
        status.set(rank_of(moved.source), moved.tag.unwrap_or(abi::ANY_TAG), moved.bytes);
        status.set_cancelled(moved.cancelled);
    }
}

/// Fills in the program's status, also for an operation that failed, and returns whether it did.
#[inline(always)]
pub fn report(completion: Completion, status: Option<&mut Status>) -> Result<()> {
    describe(completion.status, status);
    completion.result
}

pub fn test_cancelled(status: &Status) -> Result<bool> {
    Ok(status.is_cancelled())
}

pub fn status_set_cancelled(status: &mut Status, flag: bool) -> Result<()> {
    status.set_cancelled(flag);
    Ok(())
}

pub fn status_get_source(status: &Status) -> Result<c_int> {
    Ok(status.source)
}

pub fn status_set_source(status: &mut Status, source: c_int) -> Result<()> {
    status.source = source;
    Ok(())
}

pub fn status_get_tag(status: &Status) -> Result<c_int> {
    Ok(status.tag)
}

pub fn status_set_tag(status: &mut Status, tag: c_int) -> Result<()> {
    status.tag = tag;
    Ok(())
}

pub fn status_get_error(status: &Status) -> Result<c_int> {
    Ok(status.error)
}

pub fn status_set_error(status: &mut Status, error: c_int) -> Result<()> {
    status.error = error;
    Ok(())
}
