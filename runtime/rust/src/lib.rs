//! A small, safe MPI for Rust programs. It needs only cargo, and runs under any `mpiexec` or alone.
//!
//! ```
//! obelia::run(|world| {
//!     let (next, previous) = ((world.rank() + 1) % world.size(), (world.rank() + world.size() - 1) % world.size());
//!     let mut token = [0];
//!     world.exchange((&[world.rank()], next), (&mut token, previous), 0)?;
//!     assert_eq!(token, [previous]);
//!
//!     let mut total = [1.0];
//!     world.all_reduce(&mut total, obelia::Op::Sum)?;
//!     assert_eq!(total, [f64::from(world.size())]);
//!     Ok(())
//! });
//! ```
//!
//! Messages are slices of [`Plain`] values: numbers, arrays of them, and structs that derive zerocopy's
//! `FromBytes`, `IntoBytes` and `Immutable`. Any bytes make a valid one, so ranks that disagree about a type get
//! wrong numbers or an error, and never undefined behaviour.

mod collective;
mod communicator;
mod memory;
mod message;
mod scope;

use std::{
    fmt::Display,
    panic::{self, AssertUnwindSafe},
    process,
};

pub use collective::{Number, Op};
pub use communicator::Communicator;
pub use memory::Loan;
pub use message::{Received, Tag};
use obelia_mpi::World;
pub use obelia_mpi::{Class, Error, Result, collective::Plain};
pub use scope::{Inbox, Pending, Scope};

/// Joins the job, calls `main` with the communicator of all ranks, and leaves the job. It can be called once.
///
/// If `main` fails or panics, the whole job ends with that message, since the other ranks could wait for this
/// one for ever.
pub fn run<T>(main: impl FnOnce(Communicator<'_>) -> Result<T, Box<dyn std::error::Error>>) -> T {
    let world: &World = World::init(true).unwrap_or_else(|error| abort(error));
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| main(Communicator::new(world.comm().clone()))));
    let value: T =
        outcome.unwrap_or_else(|_| abort("the program panicked")).unwrap_or_else(|error| abort(error));
    world.finalize().unwrap_or_else(|error| abort(error));
    value
}

fn abort(cause: impl Display) -> ! {
    if let Ok(runtime) = obelia_mpi::runtime() {
        runtime.abort(1, &cause.to_string());
    }
    eprintln!("obelia: {cause}");
    process::exit(1)
}
