//! The name of a barrier, which is the same on every node that takes part.

use serde::{Deserialize, Serialize};

/// Who takes part in a barrier.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Members {
    /// Every rank of the job.
    World,
    /// The caller's node. Such a barrier never leaves the server.
    Node,
    /// These ranks, ascending and each once.
    Ranks(Vec<u32>),
}

impl Members {
    /// The given ranks, in any order.
    pub fn of(mut ranks: Vec<u32>) -> Self {
        ranks.sort_unstable();
        ranks.dedup();
        Self::Ranks(ranks)
    }

    /// Whether `rank` may enter: it is a member, and so are only ranks of a job of `size`.
    pub fn admit(&self, rank: u32, size: u32) -> bool {
        self.contains(rank) && !matches!(self, Self::Ranks(ranks) if ranks.last() >= Some(&size))
    }

    /// Whether `rank` takes part. A node's members are known only to that node.
    pub fn contains(&self, rank: u32) -> bool {
        match self {
            Self::World | Self::Node => true,
            Self::Ranks(ranks) => ranks.binary_search(&rank).is_ok(),
        }
    }
}

/// A barrier. A node has at most one of each name under way between nodes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Barrier {
    /// Who takes part.
    pub members: Members,
    /// Tells apart the barriers that threads hold at once.
    pub tag: u32,
}

impl Barrier {
    /// The ordinary barrier of a whole job.
    pub const WORLD: Self = Self { members: Members::World, tag: 0 };

    /// How many ranks must arrive, in a job of `size`.
    pub fn expected(&self, size: u32) -> u32 {
        match &self.members {
            Members::World | Members::Node => size,
            Members::Ranks(ranks) => ranks.len() as u32,
        }
    }

    /// Reads PMI 1.2's `group` field, such as `WORLD:0` or `0,2:17`.
    pub(crate) fn parse(group: &str) -> Option<Self> {
        let (members, tag) = group.split_once(':').unwrap_or((group, "0"));
        let members = match members {
            "WORLD" => Members::World,
            "NODE" => Members::Node,
            list => Members::of(list.split(',').map(|rank| rank.parse().ok()).collect::<Option<_>>()?),
        };
        Some(Self { members, tag: tag.parse::<i32>().ok()?.try_into().ok()? })
    }
}

impl std::fmt::Display for Barrier {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let members = match &self.members {
            Members::World => "WORLD".to_owned(),
            Members::Node => "NODE".to_owned(),
            Members::Ranks(ranks) => ranks.iter().map(u32::to_string).collect::<Vec<_>>().join(","),
        };
        write!(out, "{members}:{}", self.tag)
    }
}
