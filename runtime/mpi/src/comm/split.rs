//! Dividing a communicator by colour, and joining the two sides of one.

use super::Comm;
use crate::{Group, Info, Result};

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

    /// Splits by what the processes have in common. A resource that we do not know gives no communicator.
    pub fn split_by(&self, kind: Option<SplitType>, key: i32, info: &Info) -> Result<Option<Self>> {
        let colour: Option<u32> = match kind {
            None => None,
            Some(SplitType::Shared | SplitType::Unguided) => Some(self.node_colour()),
            Some(SplitType::Guided) => match (info.get("mpi_hw_resource_type"), info.get("mpi_pset_name")) {
                (Some("mpi_shared_memory" | "Machine" | "hwloc://Machine"), _) => Some(self.node_colour()),
                (None, Some(set)) => self.set_colour(set),
                _ => None,
            },
        };
        let part: Option<Self> = self.split(colour, key)?;
        Ok(part.filter(|part| kind != Some(SplitType::Unguided) || part.size() < self.size()))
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

    fn both_groups(&self, we_lead: bool) -> impl Iterator<Item = obelia_protocol::Peer> {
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
