//! The objects of MPI in plain Rust. Handles, constants and error handlers belong to the bindings.

pub mod collective;
pub mod comm;
mod error;
pub mod file;
mod group;
mod hardware;
mod info;
pub mod message;
pub mod process;
pub mod request;
mod session;
mod status;
pub mod topology;
pub mod window;
mod world;

pub use comm::Comm;
pub use error::{Class, Error, Result};
pub use group::{Group, Likeness};
pub use hardware::hardware_resources;
pub use info::Info;
pub use obelia_protocol::{Context, Peer, Runtime};
pub use request::Request;
pub use session::Session;
pub use status::{Completion, Partner, Status};
pub use world::{World, runtime};
