//! Graphs of which each rank knows only its own edges.

use super::{Shape, Topology};
use crate::{Comm, Result, ensure, fail};

/// The edges at one rank.
#[derive(Clone, Debug)]
pub struct Distributed {
    /// Those that end here.
    pub incoming: Edges,
    /// Those that start here.
    pub outgoing: Edges,
}

/// Edges in one direction.
#[derive(Clone, Debug)]
pub struct Edges {
    /// Their far ends.
    pub ranks: Vec<u32>,
    /// Their weights, if the graph has any.
    pub weights: Option<Vec<i32>>,
}

/// Tells a rank of one of its edges: the direction, the far end and the weight.
type Notice = [i32; 3];
const INCOMING: i32 = 0;
const OUTGOING: i32 = 1;

impl Comm {
    /// Checks the far ends and weights that the program gave.
    pub fn edges(&self, ranks: &[i32], weights: Option<&[i32]>) -> Result<Edges> {
        ensure!(
            weights.is_none_or(|weights| weights.iter().all(|&weight| weight >= 0)),
            Arg,
            "a weight is negative"
        );
        let ranks: Vec<u32> =
            ranks.iter().map(|&rank| self.group().check_rank(rank)).collect::<Result<_>>()?;
        Ok(Edges { ranks, weights: weights.map(<[i32]>::to_vec) })
    }

    /// A graph in which each rank names its own edges.
    pub fn with_adjacent(&self, graph: Distributed) -> Result<Self> {
        let topology = Topology::new(Shape::Distributed(graph), self.rank());
        Ok(self.require_intra()?.next_child().intra_as(self.rank(), self.group().clone(), Some(topology)))
    }

    /// A graph in which any rank may name any edge: the nth of `edges` starts at the nth of `sources`.
    pub fn with_edges(&self, sources: impl IntoIterator<Item = i32>, edges: &Edges) -> Result<Self> {
        let mut notices: Vec<Vec<Notice>> = vec![Vec::new(); self.require_intra()?.size() as usize];
        for (at, (source, &destination)) in sources.into_iter().zip(&edges.ranks).enumerate() {
            let weight: i32 = edges.weights.as_ref().map_or(1, |weights| weights[at]);
            notices[self.group().check_rank(source)? as usize].push([OUTGOING, destination as i32, weight]);
            notices[destination as usize].push([INCOMING, source, weight]);
        }
        let ours: Vec<Notice> = self.alltoall_slices(&notices)?.concat();
        let gather = |direction: i32| -> Edges {
            let notices = ours.iter().filter(|notice| notice[0] == direction);
            let (ranks, weights) = notices.map(|&[_, rank, weight]| (rank as u32, weight)).unzip();
            Edges { ranks, weights: edges.weights.is_some().then_some(weights) }
        };
        self.with_adjacent(Distributed { incoming: gather(INCOMING), outgoing: gather(OUTGOING) })
    }

    /// Our edges in a distributed graph.
    pub fn distributed_graph(&self) -> Result<&Distributed> {
        match self.topology().map(|topology| &topology.shape) {
            Some(Shape::Distributed(graph)) => Ok(graph),
            _ => fail!(Topology, "comm has no distributed graph topology"),
        }
    }
}
