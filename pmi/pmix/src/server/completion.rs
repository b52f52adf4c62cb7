//! Hands the result of a [`Call`](super::Call) back to libpmix.
#![allow(unsafe_code)]

use std::any::Any;
use std::ffi::c_void;
use std::ptr;

use crate::abi::{self, DataDone, InfoDone, LookupDone, Proc, SUCCESS, SimplyDone, SpawnDone, key};
use crate::data::{Datum, Infos, fixed};

/// How a call ended.
#[derive(Debug)]
pub enum Outcome {
    /// It was done.
    Done,
    /// All members have arrived.
    Gathered {
        /// The parts of all nodes, joined in any order.
        data: Vec<u8>,
        /// A number that no other collective of the launcher has had.
        serial: u64,
    },
    /// What a rank committed.
    Data(Vec<u8>),
    /// The value of a name.
    Found(String),
    /// The new job's name.
    Spawned(String),
    /// There is no such name or rank.
    Missing,
    /// It failed.
    Failed,
}

pub(super) enum Callback {
    Simple(SimplyDone),
    Data(DataDone),
    /// With the members.
    Group(InfoDone, Vec<Proc>),
    /// With the name that was looked up.
    Lookup(LookupDone, String),
    Spawn(SpawnDone),
}

/// A call of libpmix that waits for its outcome.
#[must_use]
pub struct Completion {
    callback: Callback,
    context: *mut c_void,
}

// SAFETY: we only hand the context back, and libpmix takes its callbacks from any thread.
unsafe impl Send for Completion {}

impl std::fmt::Debug for Completion {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Completion").finish_non_exhaustive()
    }
}

impl Completion {
    /// Whether a [`Call::Gather`](super::Call::Gather) is a fence, which needs no serial number.
    pub fn is_fence(&self) -> bool {
        matches!(self.callback, Callback::Data(_))
    }

    pub(super) fn new(callback: Callback, context: *mut c_void) -> Self {
        Self { callback, context }
    }
}

impl super::Server {
    /// Ends a call. Data is lent to libpmix until it releases it; all else it copies at once.
    pub fn finish(&self, Completion { callback, context }: Completion, outcome: Outcome) {
        let status = match outcome {
            Outcome::Missing => abi::ERR_NOT_FOUND,
            Outcome::Failed => abi::ERROR,
            _ => SUCCESS,
        };
        // SAFETY: libpmix is running, gave us this callback with this context, and gets each back once.
        unsafe {
            match (callback, outcome) {
                (Callback::Simple(done), _) => done(status, context),
                (Callback::Data(done), Outcome::Gathered { data, .. } | Outcome::Data(data))
                    if !data.is_empty() =>
                {
                    done(status, data.as_ptr(), data.len(), context, Some(release), lend(data));
                }
                (Callback::Data(done), _) => done(status, ptr::null(), 0, context, None, ptr::null_mut()),
                (Callback::Group(done, members), Outcome::Gathered { serial, .. }) => {
                    let results = Infos::default()
                        .with(key::GROUP_CONTEXT, Datum::Size(serial as usize))
                        .with(key::GROUP_MEMBERS, Datum::procs(members));
                    done(status, results.as_ptr(), results.len(), context, Some(release), lend(results));
                }
                (Callback::Group(done, _), _) => done(status, ptr::null(), 0, context, None, ptr::null_mut()),
                (Callback::Lookup(done, service), Outcome::Found(value)) => {
                    let value = Datum::from_name_value(&value);
                    let found = abi::Published {
                        publisher: Proc::new("", 0),
                        key: fixed(&service),
                        value: value.view(),
                    };
                    done(status, &found, 1, context);
                }
                (Callback::Lookup(done, _), _) => done(status, ptr::null(), 0, context),
                (Callback::Spawn(done), Outcome::Spawned(job)) => done(status, &fixed(&job), context),
                (Callback::Spawn(done), _) => done(status, &fixed(""), context),
            }
        }
    }
}

/// Keeps `owner` alive until libpmix passes the result to [`release`].
fn lend(owner: impl Any) -> *mut c_void {
    Box::into_raw(Box::<Box<dyn Any>>::new(Box::new(owner))).cast()
}

unsafe extern "C" fn release(lent: *mut c_void) {
    // SAFETY: it came from `lend`, and libpmix releases it once.
    drop(unsafe { Box::from_raw(lent.cast::<Box<dyn Any>>()) });
}
