//! PMIx, the start-up protocol of Open MPI and of `srun --mpi=pmix`.
//!
//! Its wire format is private to libpmix, so both sides go through that library. It is loaded on first
//! use: one build runs with or without it, and other jobs pay nothing.

mod abi;
mod client;
mod data;
mod library;
mod linkage;
mod server;

pub use client::Client;
pub use library::PmixError;
pub use linkage::OpenMpi;
pub use server::{Call, Completion, Outcome, Server, World};
