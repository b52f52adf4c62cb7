//! The protocol between `mpiexec` and the proxies: what is said, and how it crosses a byte stream.

mod failure;
pub mod frame;
pub mod greeting;
pub mod handshake;
mod link;
mod message;
mod setup;
mod sighting;

pub use failure::{Failure, NodeFault, RankFault, Stage, Status, Urgency};
pub use link::{Link, LinkError};
pub use message::{Awaited, Bulletin, Down, Exit, Letter, Origin, Step, Stream, Text, Up};
pub use setup::{InputRoute, Node, NodeId, Setup, Welcome, World, WorldId};
pub use sighting::{Life, Sighting, Vitals};
