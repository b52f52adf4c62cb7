//! What a node cannot settle alone and asks of the launcher.

use serde::{Deserialize, Serialize};

/// A key and its value.
pub type Pair = (String, String);

/// A rank's request that the launcher must answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Query {
    /// Make a port known under a name. Answer [`Answer::Done`].
    Publish {
        /// The name.
        service: String,
        /// What a lookup of the name returns.
        port: String,
    },
    /// Find a published name. Answer with its port, or [`Answer::Missing`].
    Lookup(String),
    /// Withdraw a published name. Answer [`Answer::Done`], or [`Answer::Missing`].
    Unpublish(String),
    /// Start another job. Answer with its name once its processes have started.
    Spawn(Spawn),
    /// Read a key that stayed on its owner's node. Answer with [`Server::fetch`](crate::Server::fetch) of
    /// that node.
    Fetch {
        /// The rank that put the key.
        owner: u32,
        /// The key.
        key: String,
    },
}

/// The outcome of a [`Query`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Answer {
    /// It was done, and there is nothing to return.
    Done,
    /// The value, port or job name.
    Value(String),
    /// There is no such key or name.
    Missing,
    /// It failed for this reason.
    Failed(String),
}

impl From<Option<&str>> for Answer {
    fn from(value: Option<&str>) -> Self {
        value.map_or(Self::Missing, |value| Self::Value(value.to_owned()))
    }
}

/// A job to start.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spawn {
    /// Its sections, in the order of their application numbers.
    pub programs: Vec<Program>,
    /// What its store holds from the start, such as the parent's port.
    pub preput: Vec<Pair>,
}

/// One section of a [`Spawn`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    /// The executable.
    pub command: String,
    /// Its arguments, without its own name.
    pub arguments: Vec<String>,
    /// How many processes run it; at least one.
    pub count: u32,
    /// Hints such as `wdir`, `path`, `host` and `hostfile`.
    pub info: Vec<Pair>,
    /// Variables to add to its environment.
    pub environment: Vec<Pair>,
}
