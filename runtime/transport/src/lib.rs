//! Transports move bytes between processes and state their limits.
//!
//! All that a [`Transport`] must do is carry short frames, reliably and in order, on each [`Link`].
//! Remote reads, writes and atomics are optional. Matching, rendezvous and fail-over are written
//! once, above this crate.

mod contract;
mod credits;
mod error;
pub mod fabric;
mod foreign;
pub mod gni;
mod identity;
mod poller;
pub mod registration;
pub mod shm;
mod slots;
pub mod tcp;
pub mod verbs;
mod watchdog;

pub use contract::{Action, Event, Exposure, Head, Limits, Operation, Route, Transport};
pub use error::{SendError, TransportError, tell_user};
pub use identity::{Contact, Link, Local, Name, Secret};
pub use poller::Poller;
