//! Graphs that every rank knows whole.

use super::Shape;
use crate::{Comm, Result, ensure, fail};

/// A graph as `MPI_Graph_create` describes it.
#[derive(Clone, Debug)]
pub struct Graph {
    ends: Vec<u32>,
    edges: Vec<u32>,
}

impl Graph {
    /// `edges` lists each node's neighbours in turn, and `index` says where each list ends.
    pub fn new(index: &[i32], edges: &[i32]) -> Result<Self> {
        let is_rising: bool = index.is_sorted() && index.first().is_none_or(|&end| end >= 0);
        ensure!(is_rising, Arg, "index must not be negative or decrease");
        ensure!(index.last().map_or(0, |&end| end as usize) == edges.len(), Arg, "index does not fit edges");
        if let Some(stray) = edges.iter().find(|&&node| node as usize >= index.len()) {
            fail!(Rank, "edges holds {stray}, but the graph has {} nodes", index.len());
        }
        let unsigned =
            |numbers: &[i32]| -> Vec<u32> { numbers.iter().map(|&number| number as u32).collect() };
        Ok(Self { ends: unsigned(index), edges: unsigned(edges) })
    }

    /// Where each node's neighbours end in [`Graph::edges`].
    pub fn index(&self) -> &[u32] {
        &self.ends
    }

    /// The neighbours of all nodes in turn.
    pub fn edges(&self) -> &[u32] {
        &self.edges
    }

    /// The neighbours of `node`, which must be one of the graph's.
    pub fn neighbours(&self, node: u32) -> &[u32] {
        let start: u32 = node.checked_sub(1).map_or(0, |previous| self.ends[previous as usize]);
        &self.edges[start as usize..self.ends[node as usize] as usize]
    }
}

impl Comm {
    /// Lays a graph over the first ranks. The others get no communicator.
    pub fn with_graph(&self, graph: Graph) -> Result<Option<Self>> {
        self.with_shape(graph.ends.len() as u32, Shape::Graph(graph))
    }

    /// Our graph.
    pub fn graph(&self) -> Result<&Graph> {
        match self.topology().map(|topology| &topology.shape) {
            Some(Shape::Graph(graph)) => Ok(graph),
            _ => fail!(Topology, "comm has no graph topology"),
        }
    }
}
