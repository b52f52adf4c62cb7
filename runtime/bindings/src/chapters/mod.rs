//! The functions of MPI. Each module implements the table of the same name in `runtime/table/functions`.

pub(crate) mod caching;
pub(crate) mod datatypes;
pub(crate) mod environment;
pub(crate) mod errors;
pub(crate) mod info;
pub(crate) mod languages;
pub(crate) mod memory;
pub(crate) mod operations;
