//! Settings of the transports.

use crate::Switch;

settings! {
    /// The transports that may be used, separated by commas: shm, tcp, verbs, gni, fabric.
    TRANSPORTS: String = "shm,tcp,verbs,fabric";

    /// Prints which transport was chosen for each peer, and why.
    VERBOSE: Switch = "off";
}
