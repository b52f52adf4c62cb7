//! What the user asked for, in terms that fit any node.

use serde::{Deserialize, Serialize};

/// How the ranks of a node are to be bound. The default splits the allowed CPUs evenly.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    /// Whether each binding comes with a picture.
    pub report: bool,
}
