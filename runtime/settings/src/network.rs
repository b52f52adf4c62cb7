//! Settings of the transports.

use std::num::{NonZeroU8, NonZeroU16};

use crate::Switch;

settings! {
    /// The transports that may be used, separated by commas: shm, tcp, verbs, gni, fabric. Within a node
    /// shm serves; between nodes, the first of gni, verbs, fabric and tcp that both ends have.
    TRANSPORTS: String = "shm,tcp,verbs,fabric";

    /// Prints which transport was chosen for each peer, and why.
    VERBOSE: Switch = "off";

    /// The network interfaces that TCP may use, separated by commas. When empty, all that are up.
    IFACE: String = "";

    /// The most lanes to one peer. A lane is a network or an adapter's port that both ends have.
    LANES: NonZeroU8 = "4";

    /// Seconds without an acknowledgement from a peer's host after which the last TCP lane to it is
    /// given up. A lane that has a spare is given up in a quarter of that time.
    LINK_TIMEOUT: NonZeroU16 = "40";
}
