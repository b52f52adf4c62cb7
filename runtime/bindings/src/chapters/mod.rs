//! The functions of MPI. Each module implements the table of the same name in `runtime/table/functions`.

pub(crate) mod caching;
pub(crate) mod collective;
pub(crate) mod communicator;
pub(crate) mod datatypes;
pub(crate) mod environment;
pub(crate) mod errors;
#[cfg(abi = "mpich")]
pub(crate) mod extensions;
pub(crate) mod files;
pub(crate) mod group;
pub(crate) mod info;
pub(crate) mod languages;
pub(crate) mod memory;
pub(crate) mod operations;
pub(crate) mod partitioned;
pub(crate) mod point_to_point;
pub(crate) mod process;
pub(crate) mod request;
pub(crate) mod send_buffer;
pub(crate) mod session;
pub(crate) mod tool;
pub(crate) mod topology;
pub(crate) mod window;
