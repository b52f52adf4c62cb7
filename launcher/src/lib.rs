//! mpiexec: starts a job and gives its verdict.

pub mod plan;
