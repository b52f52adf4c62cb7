//! What a proxy is told about the job and its place in it.

use std::{ffi::OsString, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use crate::binding;
use crate::description::{Host, Output, Pmi, Section, Start, Stdin};

/// A node's number. Those of the first world are its PMI node numbers.
pub type NodeId = u32;

/// A world's number: 0 for the command line's, then one for each spawn.
pub type WorldId = u32;

/// A place for a proxy.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Node {
    /// Its number.
    pub id: NodeId,
    /// Its machine.
    pub host: Host,
}

/// What holds for every proxy of a job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setup {
    /// How proxies are started.
    pub start: Start,
    /// Where output goes.
    pub output: Output,
    /// The proxy's path on the other hosts.
    pub proxy: OsString,
    /// How many proxies one proxy starts.
    pub fan_out: usize,
    /// The ticks of silence after which a neighbour in the tree is lost.
    pub patience: u32,
    /// The ticks that a proxy has to come up.
    pub login_patience: u32,
    /// The time between the signal that ends a job and the kill.
    pub grace: Duration,
    /// Whether `mpiexec` wants the [`Exit`](super::Exit) of every rank, and not only their number.
    pub itemize: bool,
    /// Whether the other ranks run on after one has died.
    pub keep_survivors: bool,
    /// Whether proxies say what they start.
    pub verbose: bool,
}

/// The first thing that a proxy hears.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Welcome {
    /// The rules of the job.
    pub setup: Arc<Setup>,
    /// The proxy's own node.
    pub node: Node,
    /// The nodes that it has to bring in.
    pub below: Vec<Node>,
}

/// How standard input gets to the ranks that read it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum InputRoute {
    /// `mpiexec` reads it and sends it through the tree.
    Relayed,
    /// The rank inherits it, so what the rank does not read stays unread.
    Inherited,
    /// The rank inherits the terminal and joins the process group of `mpiexec`, so job control covers it.
    Terminal,
}

/// Ranks that share an `MPI_COMM_WORLD`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct World {
    /// Its number.
    pub id: WorldId,
    /// Its name, size and layout.
    pub job: obelia_pmi::Job,
    /// The node behind each of its PMI node numbers, where the two differ.
    pub seats: Option<Vec<NodeId>>,
    /// Whether the world that spawned it waits for all its ranks to call `MPI_Init`.
    pub is_awaited: bool,
    /// Its programs.
    pub sections: Vec<Section>,
    /// How its ranks are bound on hosts that have no request of their own.
    pub binding: binding::Request,
    /// How PMI is offered.
    pub pmi: Pmi,
    /// Who reads standard input.
    pub stdin: Stdin,
    /// How it gets there.
    pub input_route: InputRoute,
}

impl World {
    /// The number of ranks.
    pub fn size(&self) -> u32 {
        self.job.nodes.size()
    }

    /// The node that runs `rank`.
    pub fn node_of(&self, rank: u32) -> NodeId {
        self.node_at(self.job.nodes.node_of(rank))
    }

    /// The ranks of `node`, ascending.
    pub fn ranks_on(&self, node: NodeId) -> Vec<u32> {
        let seat = match &self.seats {
            Some(seats) => seats.iter().position(|&seated| seated == node).map(|seat| seat as u32),
            None => Some(node),
        };
        seat.map_or_else(Vec::new, |seat| self.job.nodes.ranks_on(seat))
    }

    /// How many ranks run on the nodes that `is_counted` picks.
    pub fn count_ranks(&self, is_counted: impl Fn(NodeId) -> bool) -> u32 {
        let runs = self.job.nodes.runs().filter(|&(seat, _)| is_counted(self.node_at(seat)));
        runs.map(|(_, ranks)| ranks.len() as u32).sum()
    }

    /// The index of the section that holds `rank`, which is its `appnum`.
    pub fn section_of(&self, rank: u32) -> usize {
        self.sections.partition_point(|section| section.ranks.end <= rank)
    }

    /// The node behind one of its PMI node numbers.
    pub fn node_at(&self, seat: u32) -> NodeId {
        self.seats.as_ref().map_or(seat, |seats| seats[seat as usize])
    }
}
