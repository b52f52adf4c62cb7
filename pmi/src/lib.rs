//! The Process Management Interface, by which a parallel program learns who it is from its launcher
//! and swaps addresses with its peers.
//!
//! - [`Client`] is a rank's side, under any PMI launcher.
//! - [`wire`] frames PMI-1 and PMI-2 messages.
//! - [`Server`] serves the ranks of one job on one node. It owns no socket and no clock.
//! - [`NodeMap`] says which ranks share a node.

mod barrier;
mod client;
pub mod limits;
mod name_server;
mod names;
mod node_map;
mod query;
mod server;
pub mod wire;

pub use barrier::{Barrier, Members};
pub use client::{Client, ClientError, Identity, Link, MuteLauncher};
pub use name_server::NameServer;
pub use names::{NameService, Names};
pub use node_map::{BadNodeMap, NodeMap};
pub use query::{Answer, Meeting, Pair, Process, Program, Query, Spawn};
pub use server::{Event, Job, LocalRank, ProtocolError, Server, Ticket};

/// The key whose value is the job's [`NodeMap`].
pub const MAPPING_KEY: &str = "PMI_process_mapping";

/// The key whose value names the socket that hands out the node's shared memory.
pub const SEGMENT_KEY: &str = "obelia-segment";

/// The key under which Obelia's runtime stores `name` for the rank `owner`. The owner can be read back
/// from it, so a large job need not send such keys to every node: see [`Job::on_demand`].
pub fn owned_key(owner: u32, name: &str) -> String {
    format!("obelia-{owner}-{name}")
}

/// The rank in a key made by [`owned_key`].
fn owner_of(key: &str) -> Option<u32> {
    key.strip_prefix("obelia-")?.split_once('-')?.0.parse().ok()
}

/// A 64-bit hash (FNV-1a) of a job's or a service's name, the same in every process and every build.
pub fn fingerprint(name: &str) -> u64 {
    name.bytes()
        .fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}
