//! How the ranks of a communicator are spread over nodes.

use std::{collections::HashMap, ops::Range};

use obelia_protocol::Peer;

use crate::Comm;

/// All ranks find the same variant.
pub(super) enum Spread {
    /// Everybody is on our node.
    OneNode,
    /// No two ranks share a node, or some are of another job and we cannot tell.
    Apart,
    Nested(Box<Nodes>),
}

/// Nodes with several ranks. They are numbered in the order of their leaders, their lowest ranks.
pub(super) struct Nodes {
    /// The ranks of our node, ascending.
    pub ours: Vec<u32>,
    pub leaders: Vec<u32>,
    /// Whether each node's ranks follow one another.
    pub are_consecutive: bool,
    /// Our number for each of the job's nodes.
    numbers: HashMap<u32, u32>,
}

impl Spread {
    /// Looks at every rank, the first time.
    #[inline]
    pub fn of(comm: &Comm) -> &Self {
        comm.collectives().spread.get_or_init(|| Self::survey(comm))
    }

    fn survey(comm: &Comm) -> Self {
        if comm.is_on_node() {
            return Self::OneNode;
        }
        let runtime = comm.runtime();
        let home: Option<u32> = runtime.node_of(runtime.me());
        let mut nodes =
            Nodes { ours: Vec::new(), leaders: Vec::new(), are_consecutive: true, numbers: HashMap::new() };
        for (peer, rank) in comm.group().peers().zip(0..) {
            let Some(node) = runtime.node_of(peer) else { return Self::Apart };
            let number: u32 = *nodes.numbers.entry(node).or_insert_with(|| {
                nodes.leaders.push(rank);
                nodes.leaders.len() as u32 - 1
            });
            nodes.are_consecutive &= number as usize + 1 == nodes.leaders.len();
            nodes.ours.extend((Some(node) == home).then_some(rank));
        }
        match nodes.leaders.len() {
            1 => Self::OneNode,
            count if count == comm.size() as usize => Self::Apart,
            _ => Self::Nested(Box::new(nodes)),
        }
    }
}

impl Nodes {
    /// The number of the node of `rank`.
    pub fn number_of(&self, comm: &Comm, rank: usize) -> usize {
        let peer: Peer = comm.peer(rank as u32);
        let node: u32 = comm.runtime().node_of(peer).expect("the survey found a node for every rank");
        self.numbers[&node] as usize
    }

    /// Where `rank` stands among the ranks of our node, if it is there.
    pub fn position_of(&self, rank: usize) -> Option<usize> {
        self.ours.binary_search(&(rank as u32)).ok()
    }

    /// The ranks of a node, if they [`Nodes::are_consecutive`].
    pub fn ranks_of(&self, comm: &Comm, number: usize) -> Range<usize> {
        self.leaders[number] as usize..self.leaders.get(number + 1).map_or(comm.size(), |&next| next) as usize
    }
}
