//! mpiexec: starts a job and gives its verdict.

pub mod dry_run;
mod hosts;
mod info;
pub mod job;
pub mod options;
mod placement;
pub mod plan;
mod schedulers;
pub mod status;
pub mod surroundings;
mod text_file;
