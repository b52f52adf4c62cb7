//! Settings of the transports.

use std::{
    fmt,
    num::{NonZeroU8, NonZeroU16},
    str::FromStr,
};

use crate::Switch;

settings! {
    /// The transports that may be used, separated by commas: shm, tcp, verbs, gni, fabric. Within a node
    /// shm serves; between nodes, the first of gni, fabric, verbs and tcp that both ends have.
    TRANSPORTS: Selection = "shm,tcp,verbs,fabric";

    /// Prints which transport was chosen for each peer, and why.
    VERBOSE: Switch = "off";

    /// The network interfaces that TCP and libfabric may use, separated by commas. When empty, all that are up.
    IFACE: String = "";

    /// The InfiniBand or RoCE devices or ports to use, in order and separated by commas, as in
    /// mlx5_0,mlx5_1:2. When empty, the fastest that are up, those nearest the rank first.
    VERBS_PORTS: String = "";

    /// The most lanes to one peer. A lane is a network or an adapter's port that both ends have.
    LANES: NonZeroU8 = "4";

    /// Seconds without an answer after which the last lane to a peer is given up. A lane that has a
    /// spare, and an open verbs connection, are given up in a quarter of that time.
    LINK_TIMEOUT: NonZeroU16 = "40";

    /// The most buffers that stay registered with a network adapter after use. 0 keeps none.
    REGISTRATIONS: usize = "1024";

    /// Unless 0, makes the software NIC of the gni transport delay, reorder and fail operations, for tests.
    GNI_FAULT_SEED: u64 = "0";
}

/// A transport between nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Cray uGNI.
    Gni,
    /// libfabric.
    Fabric,
    /// InfiniBand or RoCE.
    Verbs,
    /// TCP.
    Tcp,
}

impl Kind {
    /// In order of preference, which must be the same at both ends.
    pub const ALL: [Self; 4] = [Self::Gni, Self::Fabric, Self::Verbs, Self::Tcp];
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Gni => "gni",
            Self::Fabric => "fabric",
            Self::Verbs => "verbs",
            Self::Tcp => "tcp",
        })
    }
}

/// The transports that the user allows.
#[derive(Clone, Debug)]
pub struct Selection {
    /// Whether the ranks of a node may talk through shared memory.
    pub shared_memory: bool,
    /// Those between nodes, the best first.
    pub kinds: Vec<Kind>,
}

impl FromStr for Selection {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let words: Vec<String> = text.split(',').map(|word| word.trim().to_ascii_lowercase()).collect();
        let is_known = |word: &str| word == "shm" || Kind::ALL.iter().any(|kind| kind.to_string() == word);
        if let Some(word) = words.iter().find(|word| !word.is_empty() && !is_known(word)) {
            return Err(format!("`{word}` is none of shm, tcp, verbs, gni and fabric"));
        }
        let kinds = Kind::ALL.into_iter().filter(|kind| words.contains(&kind.to_string())).collect();
        Ok(Self { shared_memory: words.iter().any(|word| word == "shm"), kinds })
    }
}
