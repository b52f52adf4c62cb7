//! Dividing a communicator by colour, and joining the two sides of one.

use obelia_protocol::Peer;

use super::Comm;
use crate::{Group, Info, Result, hardware::Resource};

const RESOURCE_HINT: &str = "mpi_hw_resource_type";

/// A colour and a key. No colour is negative, so a negative one says "count me out".
type Choice = [i32; 2];

/// What `MPI_Comm_split_type` divides by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SplitType {
    /// Processes that can share memory.
    Shared,
    /// The resource or process set that a hint names.
    Guided,
    /// Any resource that gives a smaller communicator.
    Unguided,
}

impl Comm {
    /// One communicator for each colour, ordered by key and then by rank. It costs one allgather.
    pub fn split(&self, colour: Option<u32>, key: i32) -> Result<Option<Self>> {
        let origin = self.next_child();
        let colour: i32 = colour.map_or(-1, |colour| colour as i32);
        let ours: Vec<Choice> = self.allgather_value([colour, key])?;
        let theirs: Vec<Choice> = if self.is_inter() { self.swap_with_remote(&ours)? } else { Vec::new() };
        let ranks: Vec<u32> = ranks_of_colour(&ours, colour);
        let Some(rank) = ranks.iter().position(|&rank| rank == self.rank()) else { return Ok(None) };
        let local: Group = self.group().select(ranks);
        if !self.is_inter() {
            return Ok(Some(origin.intra_as(rank as u32, local, None)));
        }
        let remote: Group = self.addressed().select(ranks_of_colour(&theirs, colour));
        Ok((remote.size() > 0).then(|| origin.inter(rank as u32, local, remote, self.is_first_side())))
    }

    /// Splits by what the processes have in common. A process that spans several instances of a resource, or
    /// names one that we do not know, gets no communicator. An unguided split tells `info` what it chose.
    pub fn split_by(&self, kind: Option<SplitType>, key: i32, info: &mut Info) -> Result<Option<Self>> {
        let resource: Option<Resource> = match (kind, info.get(RESOURCE_HINT), info.get("mpi_pset_name")) {
            (Some(SplitType::Guided), None, Some(set)) => return self.split(self.set_colour(set), key),
            (Some(SplitType::Guided), name, _) => name.and_then(Resource::named),
            _ => kind.map(|_| Resource::Machine),
        };
        let node: Option<Self> = self.split(resource.map(|_| self.node_colour()), key)?;
        match node.zip(resource) {
            None => Ok(None),
            Some((node, _)) if kind == Some(SplitType::Unguided) => self.first_smaller_part(node, info),
            Some((node, Resource::Machine)) => Ok(Some(node)),
            Some((node, resource)) => node.split(resource.instance(), 0),
        }
    }

    /// Goes down from our `node` until some resource tells its ranks apart.
    fn first_smaller_part(&self, node: Self, info: &mut Info) -> Result<Option<Self>> {
        self.require_intra()?;
        if node.size() < self.size() {
            info.set(RESOURCE_HINT, "mpi_shared_memory");
            return Ok(Some(node));
        }
        for (resource, name) in Resource::ALL {
            let instance: Option<u32> = resource.instance();
            let all: Vec<u32> = node.allgather_value(instance.unwrap_or(u32::MAX))?;
            if all.iter().any(|&other| other != all[0]) {
                info.set(RESOURCE_HINT, name);
                return node.split(instance, 0);
            }
        }
        Ok(None)
    }

    /// The lowest rank that shares memory with us, counting through both groups of an intercommunicator.
    fn node_colour(&self) -> u32 {
        let runtime = self.runtime();
        let mut members = self.both_groups(self.is_first_side());
        members.position(|peer| peer == runtime.me() || runtime.shares_memory(peer)).unwrap_or_default()
            as u32
    }

    /// The rank of our first member that is in the process set `name`.
    fn set_colour(&self, name: &str) -> Option<u32> {
        let set: Group = self.group().session()?.group(name).ok()?;
        self.group().peers().position(|peer| set.contains(peer)).map(|rank| rank as u32)
    }

    /// The intracommunicator over both groups. The one that says `high` comes last.
    pub fn merge(&self, high: bool) -> Result<Self> {
        let origin = self.require_inter()?.next_child();
        let they_are_high: bool = self.swap_with_remote(&[u8::from(high)])? == [1];
        let we_lead: bool = if high == they_are_high { self.is_first_side() } else { they_are_high };
        let rank: u32 = self.rank() + if we_lead { 0 } else { self.addressed().size() };
        Ok(origin.intra_as(rank, self.group().derive(self.both_groups(we_lead)), None))
    }

    fn both_groups(&self, we_lead: bool) -> impl Iterator<Item = Peer> {
        let (ours, theirs) = (self.group(), self.addressed());
        let (first, second) = if we_lead { (ours, theirs) } else { (theirs, ours) };
        first.peers().chain(second.peers())
    }
}

fn ranks_of_colour(choices: &[Choice], colour: i32) -> Vec<u32> {
    let has_colour = |&rank: &u32| colour >= 0 && choices[rank as usize][0] == colour;
    let mut ranks: Vec<u32> = (0..choices.len() as u32).filter(has_colour).collect();
    ranks.sort_by_key(|&rank| choices[rank as usize][1]);
    ranks
}
