//! Runs one node's share of a job, and brings in the nodes below it.
//!
//! The logic is in state machines that own no socket and no clock: a [`tree::Relay`] for the control tree
//! and a [`node::Crew`] for each world's ranks. [`daemon`] drives them from one event loop.

pub mod binding;
pub mod control;
pub mod daemon;
pub mod description;
pub mod node;
mod printer;
pub mod process;
pub mod remote;
mod source;
pub mod stand_in;
pub mod tree;
