//! Brings all ranks of a collective call to the same outcome.

use crate::{Class, Comm, Error, Result, ensure};

/// Our own outcome, unless that is good and another rank's is not.
pub(super) fn agree<T>(comm: &Comm, outcome: Result<T>) -> Result<T> {
    let first_failed: u32 =
        comm.allreduce_value(if outcome.is_err() { comm.rank() } else { u32::MAX }, u32::min)?;
    if first_failed == u32::MAX {
        return outcome;
    }
    let report: Vec<u8> =
        comm.broadcast_vec(outcome.as_ref().err().map(failure).unwrap_or_default(), first_failed as usize)?;
    outcome.and_then(|ours| open(&report, first_failed).map(|_| ours))
}

/// Has the first rank do `work`, and everybody wait for its outcome. Only that rank gets the value.
pub(super) fn on_first_rank<T>(comm: &Comm, work: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
    agree(comm, (comm.rank() == 0).then(work).transpose())
}

/// Checks an argument that must be the same on all ranks. Nobody returns before everybody has called.
pub(super) fn require_same(comm: &Comm, value: u64, argument: &str) -> Result<()> {
    let [least, most] = comm.allreduce_value([value; 2], |a, b| [a[0].min(b[0]), a[1].max(b[1])])?;
    ensure!(least == most, NotSame, "argument {argument} is not the same on all ranks");
    Ok(())
}

/// The first byte of a report of success. Data may follow.
pub(super) const SUCCESS: u8 = u8::MAX;

/// A report of an error: its class and its message.
pub(super) fn failure(error: &Error) -> Vec<u8> {
    [&[error.class() as u8], error.to_string().as_bytes()].concat()
}

/// The data or the error in a report from `rank`.
pub(super) fn open(report: &[u8], rank: u32) -> Result<&[u8]> {
    match report.split_first() {
        Some((&SUCCESS, data)) => Ok(data),
        other => {
            let (class, message) = other.unwrap_or((&SUCCESS, &[]));
            let class: Class = Class::ALL.get(usize::from(*class)).copied().unwrap_or(Class::Intern);
            Err(Error::new(class, format!("on rank {rank}: {}", String::from_utf8_lossy(message))))
        }
    }
}
