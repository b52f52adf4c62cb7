//! Waiting for and testing any, all or some of an array of requests, in the program's own array.

use obelia_mpi::{request::Stage, runtime};

use super::{Held, RequestHandle, inspect, provided, wait};
use crate::{argument::Despite, prelude::*};

/// How long to look.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Patience {
    Once,
    Forever,
}

/// What a look for one complete request finds.
#[derive(Clone, Copy)]
enum Found {
    At(usize),
    NoneYet,
    NoneActive,
}

fn first_complete(requests: &[RequestHandle]) -> Result<Found> {
    let mut found: Found = Found::NoneActive;
    for (index, &request) in requests.iter().enumerate() {
        match Held::of(request)?.stage() {
            Stage::Complete => return Ok(Found::At(index)),
            Stage::Pending => found = Found::NoneYet,
            Stage::Inactive => {}
        }
    }
    Ok(found)
}

fn find_complete(requests: &[RequestHandle], patience: Patience) -> Result<Found> {
    let mut found: Result<Found> = first_complete(requests);
    let is_settled = |found: &Result<Found>| !matches!(found, Ok(Found::NoneYet));
    if patience == Patience::Once && !matches!(found, Ok(Found::NoneActive)) {
        // Also when one is complete: a program that only inspects would otherwise never see a second.
        runtime()?.progress();
        found = first_complete(requests);
    } else if !is_settled(&found) {
        runtime()?.wait_until(|| {
            found = first_complete(requests);
            is_settled(&found)
        });
    }
    found
}

/// Ends the request that was `found`. Returns its index, and whether there is nothing more to wait for.
fn any(
    found: Found,
    status: Option<&mut Status>,
    end: impl FnOnce(usize, Option<&mut Status>) -> Result<()>,
) -> (Option<usize>, Despite<bool>) {
    match found {
        Found::At(at) => (Some(at), Despite(true, end(at, status))),
        Found::NoneActive => (None, Despite(true, inspect(abi::REQUEST_NULL, status))),
        Found::NoneYet => (None, Despite(false, Ok(()))),
    }
}

pub fn waitany(
    requests: &mut [RequestHandle],
    status: Option<&mut Status>,
) -> Result<Despite<Option<usize>>> {
    let found: Found = find_complete(requests, Patience::Forever)?;
    let (index, Despite(_, verdict)) = any(found, status, |at, status| wait(&mut requests[at], status));
    Ok(Despite(index, verdict))
}

pub fn testany(
    requests: &mut [RequestHandle],
    status: Option<&mut Status>,
) -> Result<(Option<usize>, Despite<bool>)> {
    Ok(any(find_complete(requests, Patience::Once)?, status, |at, status| wait(&mut requests[at], status)))
}

pub fn request_get_status_any(
    requests: &[RequestHandle],
    status: Option<&mut Status>,
) -> Result<(Option<usize>, Despite<bool>)> {
    Ok(any(find_complete(requests, Patience::Once)?, status, |at, status| inspect(requests[at], status)))
}

/// Ends `count` requests, each with its own status. Their error fields are set only if one of them fails.
#[inline(always)]
fn each(
    count: usize,
    mut statuses: Statuses,
    mut end: impl FnMut(usize, Option<&mut Status>) -> Result<()>,
) -> Result<()> {
    let mut failures: Vec<(usize, Error)> = Vec::new();
    for at in 0..count {
        if let Err(error) = end(at, statuses.get(at)) {
            std::hint::cold_path();
            failures.push((at, error));
        }
    }
    if failures.is_empty() { Ok(()) } else { Err(in_statuses(&failures, count, statuses)) }
}

#[cold]
fn in_statuses(failures: &[(usize, Error)], count: usize, mut statuses: Statuses) -> Error {
    let successes = (0..count).map(|at| (at, abi::SUCCESS));
    for (at, code) in successes.chain(failures.iter().map(|(at, error)| (*at, error_code::of(error)))) {
        statuses.get(at).into_iter().for_each(|status| status.error = code);
    }
    let (at, first) = &failures[0];
    first
        .context()
        .into_iter()
        .fold(Error::new(Class::InStatus, format!("status {at}: {first}")), Error::within)
}

#[inline]
pub fn waitall(requests: &mut [RequestHandle], statuses: Statuses) -> Result<()> {
    each(requests.len(), statuses, |at, status| wait(&mut requests[at], status))
}

fn have_all_ended(requests: &[RequestHandle]) -> Result<bool> {
    let mut has_progressed: bool = false;
    for &request in requests {
        let held: Held = Held::of(request)?;
        while held.stage() == Stage::Pending {
            if std::mem::replace(&mut has_progressed, true) {
                return Ok(false);
            }
            runtime()?.progress();
        }
    }
    Ok(true)
}

pub fn testall(requests: &mut [RequestHandle], statuses: Statuses) -> Result<Despite<bool>> {
    Ok(provided(have_all_ended(requests)?, || waitall(requests, statuses)))
}

pub fn request_get_status_all(requests: &[RequestHandle], statuses: Statuses) -> Result<Despite<bool>> {
    let inspect_all = || each(requests.len(), statuses, |at, status| inspect(requests[at], status));
    Ok(provided(have_all_ended(requests)?, inspect_all))
}

/// The indices of the complete requests, unless none is active.
fn list_complete(requests: &[RequestHandle], patience: Patience) -> Result<Option<Vec<usize>>> {
    let is_complete = |&at: &usize| Held::of(requests[at]).is_ok_and(|held| held.stage() == Stage::Complete);
    Ok(match find_complete(requests, patience)? {
        Found::At(first) => Some((first..requests.len()).filter(is_complete).collect()),
        Found::NoneYet => Some(Vec::new()),
        Found::NoneActive => None,
    })
}

/// How many requests a call has ended, unless none was active.
type Count = Despite<Option<usize>>;

fn some(
    complete: Option<Vec<usize>>,
    indices: &OutArray<usize>,
    statuses: Statuses,
    mut end: impl FnMut(usize, Option<&mut Status>) -> Result<()>,
) -> Result<Count> {
    let Some(complete) = complete else { return Ok(Despite(None, Ok(()))) };
    indices.write(complete.iter().copied())?;
    Ok(Despite(
        Some(complete.len()),
        each(complete.len(), statuses, |nth, status| end(complete[nth], status)),
    ))
}

pub fn waitsome(
    requests: &mut [RequestHandle],
    indices: OutArray<usize>,
    statuses: Statuses,
) -> Result<Count> {
    let complete: Option<Vec<usize>> = list_complete(requests, Patience::Forever)?;
    some(complete, &indices, statuses, |at, status| wait(&mut requests[at], status))
}

pub fn testsome(
    requests: &mut [RequestHandle],
    indices: OutArray<usize>,
    statuses: Statuses,
) -> Result<Count> {
    let complete: Option<Vec<usize>> = list_complete(requests, Patience::Once)?;
    some(complete, &indices, statuses, |at, status| wait(&mut requests[at], status))
}

pub fn request_get_status_some(
    requests: &[RequestHandle],
    indices: OutArray<usize>,
    statuses: Statuses,
) -> Result<Count> {
    let complete: Option<Vec<usize>> = list_complete(requests, Patience::Once)?;
    some(complete, &indices, statuses, |at, status| inspect(requests[at], status))
}
