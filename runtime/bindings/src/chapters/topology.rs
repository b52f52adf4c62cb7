//! Virtual topologies.

use std::{ffi::c_void, iter};

use obelia_mpi::{
    Partner,
    topology::{Cartesian, Distributed, Edges, Graph, Shape, balance_dimensions},
};

use super::communicator::hinted;
use crate::prelude::*;

pub fn topo_test(comm: &Comm) -> Result<c_int> {
    Ok(match comm.topology().map(|topology| &topology.shape) {
        Some(Shape::Cartesian(_)) => abi::CART,
        Some(Shape::Graph(_)) => abi::GRAPH,
        Some(Shape::Distributed(_)) => abi::DIST_GRAPH,
        None => abi::UNDEFINED,
    })
}

pub fn dims_create(nodes: i32, lengths: &mut [c_int]) -> Result<()> {
    balance_dimensions(nodes, lengths)
}

pub fn cart_create(
    comm: &Comm,
    lengths: Vec<i32>,
    periods: Vec<bool>,
    _reorder: bool,
) -> Result<Option<Comm>> {
    comm.with_grid(Cartesian::new(iter::zip(lengths, periods))?)
}

pub fn cart_map(comm: &Comm, lengths: Vec<i32>, periods: Vec<bool>) -> Result<Option<u32>> {
    comm.rank_among(Cartesian::new(iter::zip(lengths, periods))?.size())
}

pub fn cart_sub(comm: &Comm, keep: Array<bool>) -> Result<Comm> {
    comm.subgrid(&keep.read(cartdim_get(comm)?)?)
}

pub fn cartdim_get(comm: &Comm) -> Result<usize> {
    Ok(comm.grid()?.dimensions().len())
}

pub fn cart_get(
    comm: &Comm,
    room: usize,
    lengths: OutArray<u32>,
    periods: OutArray<bool>,
    coordinates: OutArray<u32>,
) -> Result<()> {
    cart_coords(comm, comm.rank() as i32, room, coordinates)?;
    lengths.write(comm.grid()?.dimensions().iter().map(|dimension| dimension.length))?;
    periods.write(comm.grid()?.dimensions().iter().map(|dimension| dimension.periodic))
}

pub fn cart_rank(comm: &Comm, coordinates: Array<i32>) -> Result<u32> {
    comm.grid()?.rank_at(&coordinates.read(cartdim_get(comm)?)?)
}

pub fn cart_coords(comm: &Comm, rank: i32, room: usize, coordinates: OutArray<u32>) -> Result<()> {
    let needed: usize = cartdim_get(comm)?;
    ensure!(room >= needed, Arg, "maxdims is {room}, but the grid has {needed} dimensions");
    coordinates.write(comm.grid()?.coordinates(comm.group().check_rank(rank)?))
}

pub fn cart_shift(comm: &Comm, axis: i32, steps: i32) -> Result<(Partner, Partner)> {
    let ends: [Option<u32>; 2] = comm.grid()?.shift(comm.rank(), axis, steps)?;
    Ok(ends.map(|end| end.map_or(Partner::Nobody, |rank| Partner::Rank(rank as i32))).into())
}

fn graph(index: &[c_int], edges: &Array<i32>) -> Result<Graph> {
    Graph::new(index, &edges.read(index.last().map_or(0, |&end| end.max(0) as usize))?)
}

pub fn graph_create(comm: &Comm, index: &[c_int], edges: Array<i32>, _reorder: bool) -> Result<Option<Comm>> {
    comm.with_graph(graph(index, &edges)?)
}

pub fn graph_map(comm: &Comm, index: &[c_int], edges: Array<i32>) -> Result<Option<u32>> {
    comm.rank_among(graph(index, &edges)?.index().len() as u32)
}

pub fn graphdims_get(comm: &Comm) -> Result<(usize, usize)> {
    comm.graph().map(|graph| (graph.index().len(), graph.edges().len()))
}

pub fn graph_get(comm: &Comm, _: usize, _: usize, index: OutArray<u32>, edges: OutArray<u32>) -> Result<()> {
    index.write(comm.graph()?.index().iter().copied())?;
    edges.write(comm.graph()?.edges().iter().copied())
}

pub fn graph_neighbors_count(comm: &Comm, rank: i32) -> Result<usize> {
    Ok(comm.graph()?.neighbours(comm.group().check_rank(rank)?).len())
}

pub fn graph_neighbors(comm: &Comm, rank: i32, _: usize, neighbours: OutArray<u32>) -> Result<()> {
    neighbours.write(comm.graph()?.neighbours(comm.group().check_rank(rank)?).iter().copied())
}

fn is_unweighted(weights: *const c_void) -> bool {
    weights.addr() == abi::UNWEIGHTED
}

fn edges(comm: &Comm, ranks: &[c_int], weights: &Array<i32>) -> Result<Edges> {
    if is_unweighted(weights.as_ptr()) {
        return comm.edges(ranks, None);
    }
    let is_missing: bool = weights.as_ptr().addr() == abi::WEIGHTS_EMPTY && !ranks.is_empty();
    ensure!(!is_missing, Arg, "the weights are MPI_WEIGHTS_EMPTY, but there are edges");
    comm.edges(ranks, Some(&weights.read(ranks.len())?))
}

pub fn dist_graph_create_adjacent(
    comm: &Comm,
    sources: &[c_int],
    source_weights: Array<i32>,
    destinations: &[c_int],
    destination_weights: Array<i32>,
    info: Info,
    _reorder: bool,
) -> Result<Comm> {
    let incoming: Edges = edges(comm, sources, &source_weights)?;
    let outgoing: Edges = edges(comm, destinations, &destination_weights)?;
    Ok(hinted(comm.with_adjacent(Distributed { incoming, outgoing })?, &info))
}

pub fn dist_graph_create(
    comm: &Comm,
    sources: Vec<i32>,
    degrees: Vec<usize>,
    destinations: Array<i32>,
    weights: Array<i32>,
    info: Info,
    _reorder: bool,
) -> Result<Comm> {
    let edges: Edges = edges(comm, &destinations.read(degrees.iter().sum())?, &weights)?;
    let starts = iter::zip(sources, degrees).flat_map(|(source, degree)| iter::repeat_n(source, degree));
    Ok(hinted(comm.with_edges(starts, &edges)?, &info))
}

pub fn dist_graph_neighbors_count(comm: &Comm) -> Result<(usize, usize, bool)> {
    let Distributed { incoming, outgoing } = comm.distributed_graph()?;
    Ok((incoming.ranks.len(), outgoing.ranks.len(), incoming.weights.is_some() || outgoing.weights.is_some()))
}

pub fn dist_graph_neighbors(
    comm: &Comm,
    _: usize,
    sources: OutArray<u32>,
    source_weights: OutArray<i32>,
    _: usize,
    destinations: OutArray<u32>,
    destination_weights: OutArray<i32>,
) -> Result<()> {
    let write = |edges: &Edges, ranks: OutArray<u32>, weights: OutArray<i32>| -> Result<()> {
        ranks.write(edges.ranks.iter().copied())?;
        weights.write(edges.weights.iter().filter(|_| !is_unweighted(weights.as_ptr())).flatten().copied())
    };
    let Distributed { incoming, outgoing } = comm.distributed_graph()?;
    write(incoming, sources, source_weights).and(write(outgoing, destinations, destination_weights))
}
