//! Virtual topologies. Ranks are never reordered, so only a distributed graph given edge by edge needs messages.

mod cartesian;
mod dimensions;
mod distributed;
mod graph;

use std::sync::Arc;

pub use cartesian::{Cartesian, Dimension};
pub use dimensions::balance_dimensions;
pub use distributed::{Distributed, Edges};
pub use graph::Graph;

use crate::{Comm, Group, Result, ensure, fail};

/// How the ranks of a communicator are laid out.
pub struct Topology {
    /// What the program described.
    pub shape: Shape,
    neighbours: Neighbours,
}

/// The kinds of topology.
pub enum Shape {
    /// A grid.
    Cartesian(Cartesian),
    /// A graph that every rank knows whole.
    Graph(Graph),
    /// A graph of which each rank knows its own edges.
    Distributed(Distributed),
}

/// Whom neighbourhood collectives talk to, in the standard's order. `None` is `MPI_PROC_NULL`.
pub struct Neighbours {
    /// The ranks that we receive from.
    pub sources: Vec<Option<u32>>,
    /// The ranks that we send to.
    pub destinations: Vec<Option<u32>>,
    /// On a grid each dimension lists the step down and then the step up, so block `k` lands in block `k ^ 1`.
    pub cartesian: bool,
}

impl Shape {
    fn neighbours(&self, rank: u32) -> Neighbours {
        let listed = |ranks: &[u32]| -> Vec<Option<u32>> { ranks.iter().copied().map(Some).collect() };
        let (sources, destinations) = match self {
            Self::Cartesian(grid) => (grid.neighbours(rank), grid.neighbours(rank)),
            Self::Graph(graph) => (listed(graph.neighbours(rank)), listed(graph.neighbours(rank))),
            Self::Distributed(graph) => (listed(&graph.incoming.ranks), listed(&graph.outgoing.ranks)),
        };
        Neighbours { sources, destinations, cartesian: matches!(self, Self::Cartesian(_)) }
    }
}

impl Comm {
    /// Our neighbours in the topology.
    pub fn neighbours(&self) -> Result<&Neighbours> {
        let Some(topology) = self.topology() else { fail!(Topology, "comm has no topology") };
        Ok(&topology.neighbours)
    }

    /// The rank that we would have in a topology of `nodes` ranks.
    pub fn rank_among(&self, nodes: u32) -> Result<Option<u32>> {
        let size: u32 = self.require_intra()?.size();
        ensure!(nodes <= size, Arg, "the topology has {nodes} ranks, but comm has only {size}");
        Ok((self.rank() < nodes).then_some(self.rank()))
    }

    /// Lays `shape` over our first `nodes` ranks.
    fn with_shape(&self, nodes: u32, shape: Shape) -> Result<Option<Self>> {
        let rank: Option<u32> = self.rank_among(nodes)?;
        let origin = self.next_child();
        let group = || -> Group { self.group().select(0..nodes) };
        Ok(rank.map(|rank| origin.intra_as(rank, group(), Some(Topology::new(shape, rank)))))
    }
}

impl Topology {
    fn new(shape: Shape, rank: u32) -> Arc<Self> {
        Arc::new(Self { neighbours: shape.neighbours(rank), shape })
    }
}
