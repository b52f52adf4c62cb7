//! The C interface of MPI, written once for both ABIs. `docs/bindings.md` tells how a function is added.
//!
//! The chapters implement the functions on checked Rust values. The other modules turn C's arguments into
//! such values and back, and keep what only C knows of: handles, error codes, handlers and attributes.

pub mod abi;
pub mod argument;
pub mod attributes;
pub mod callback;
mod chapters;
pub mod entry;
pub mod error_code;
pub mod handle;
pub mod handler;
mod profile;
mod reports;
pub mod status;

/// What every chapter uses.
pub mod prelude {
    pub use std::ffi::{CStr, c_int};

    pub use obelia_datatype::{Buffer, Datatype};
    pub use obelia_mpi::{Class, Comm, Error, Group, Info, Result, ensure, fail};

    pub use crate::{
        abi,
        argument::{
            Address, Argument, Array, Bad, Checked, Decode, Encode, IfAny, InOut, InOutArray, Integer,
            OutArray, OutText, Typed,
        },
        attributes, callback, enumeration, error_code,
        handle::{self, Handle, Object, Ref, kind},
        object,
        status::{Status, Statuses},
    };
}
