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
    /// For PMIx: leave a value for one reader. Answer [`Answer::Done`].
    Offer {
        /// Its name.
        key: String,
        /// The value.
        value: String,
    },
    /// For PMIx: answer with the value of this name as soon as it has been offered or published.
    Await(String),
    /// For PMIx: this node's members have arrived. Answer [`Answer::Met`] when those of all nodes have.
    Meet {
        /// Where.
        meeting: Meeting,
        /// What they bring.
        data: String,
    },
}

/// A rank of some job, or all of its ranks.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Process {
    /// The job's name.
    pub job: String,
    /// The rank, or [`Process::EVERY_RANK`].
    pub rank: u32,
}

impl Process {
    /// Stands for the whole job. The number is PMIx's.
    pub const EVERY_RANK: u32 = u32::MAX - 1;
}

/// An operation among ranks of any jobs that ends when all have called it. This names it on every node.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Meeting {
    /// What it is for, such as `connect`.
    pub name: String,
    /// Who takes part, ascending.
    pub members: Vec<Process>,
}

/// The outcome of a [`Query`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Answer {
    /// It was done, and there is nothing to return.
    Done,
    /// The value, port or job name.
    Value(String),
    /// A meeting has ended.
    Met {
        /// What all nodes brought, joined in any order.
        data: String,
        /// A number that no other meeting of the launcher has had.
        serial: u64,
    },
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
