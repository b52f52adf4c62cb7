//! Runs one node's share of a job.

pub mod binding;
pub mod description;
