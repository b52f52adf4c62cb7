//! The layout of a node's shared memory, which the proxy makes and the node's ranks map.
//!
//! The segment is one sparse memfd. It starts with a header, a [`Resident`] record for each rank, and
//! an [`Inbox`] for each rank and channel. Beyond those, ranks append [`Region`]s as they need them.
//! Zeroed memory is the initial state of everything, and only pages that are touched cost anything.

pub mod board;
pub mod copy;
mod distance;
mod doorbell;
mod fence;
pub mod handover;
mod inbox;
mod layout;
pub mod notice;
mod region;
mod resident;
pub mod ring;
pub mod sync;

pub use distance::Distance;
pub use doorbell::{Doorbell, Ticket};
pub use fence::{Fences, Scope};
pub use inbox::{Inbox, SharedWriter};
pub use layout::{CHANNELS, MAX_RANKS, Segment};
pub use region::{Place, Region};
pub use resident::Resident;
