//! Where ranks of any worlds find each other for PMIx: collectives other than a world's fence, and values
//! that one rank leaves for another.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    sync::Arc,
};

use obelia_pmi::{Answer, Meeting, Process};
use obelia_proxy::control::{Down, Letter, NodeId, World};

use super::census::Census;
use super::questions::Asker;

/// For each node of a meeting, its arrivals with their data. Threads may enter one meeting again and again.
type Arrivals = HashMap<NodeId, VecDeque<(Asker, String)>>;

#[derive(Default)]
pub struct Meetings {
    open: HashMap<Meeting, Arrivals>,
    /// How many have ended.
    serial: u64,
    /// Values that nobody has read yet.
    offers: HashMap<String, VecDeque<String>>,
    readers: HashMap<String, VecDeque<Asker>>,
}

impl Meetings {
    /// Notes a node's arrival. The last one ends the meeting, and each node learns of the members' worlds.
    pub fn arrive(&mut self, asker: Asker, meeting: Meeting, data: String, census: &Census) -> Vec<Down> {
        let Some((worlds, nodes)) = seating(&meeting.members, census) else {
            // PMIx has no way to give the rank a reason.
            let why = "a rank tried to connect through PMIx to one that another mpiexec started";
            return vec![Down::Say(format!("mpiexec: {why}")), asker.reply(Answer::Failed(why.to_owned()))];
        };
        let mut arrivals = self.open.remove(&meeting).unwrap_or_default();
        arrivals.entry(asker.node).or_default().push_back((asker, data));
        let mut orders = Vec::new();
        if arrivals.len() >= nodes.len() {
            let (askers, data): (Vec<Asker>, String) =
                arrivals.values_mut().filter_map(VecDeque::pop_front).unzip();
            arrivals.retain(|_, queue| !queue.is_empty());
            self.serial += 1;
            for asker in askers {
                let strangers = worlds.iter().filter(|world| world.ranks_on(asker.node).is_empty());
                orders.extend(
                    strangers.map(|world| Down::Letter(asker.node, Letter::Introduce(Arc::clone(world)))),
                );
                orders.push(asker.reply(Answer::Met { data: data.clone(), serial: self.serial }));
            }
        }
        self.open.extend((!arrivals.is_empty()).then_some((meeting, arrivals)));
        orders
    }

    /// Hands a value to its first reader, now or when one comes.
    pub fn offer(&mut self, key: String, value: String) -> Option<Down> {
        let Some(reader) = pop(&mut self.readers, &key) else {
            self.offers.entry(key).or_default().push_back(value);
            return None;
        };
        Some(reader.reply(Answer::Value(value)))
    }

    /// Hands a published value to all who wait for it.
    pub fn announce(&mut self, key: &str, value: &str) -> Vec<Down> {
        let readers = self.readers.remove(key).unwrap_or_default();
        readers.into_iter().map(|reader| reader.reply(Answer::Value(value.to_owned()))).collect()
    }

    /// Takes a value that has been offered.
    pub fn take(&mut self, key: &str) -> Option<String> {
        pop(&mut self.offers, key)
    }

    /// Has `reader` answered by the next offer or announcement of `key`.
    pub fn wait(&mut self, reader: Asker, key: String) {
        self.readers.entry(key).or_default().push_back(reader);
    }
}

fn pop<T>(queues: &mut HashMap<String, VecDeque<T>>, key: &str) -> Option<T> {
    let queue = queues.get_mut(key)?;
    let first = queue.pop_front();
    if queue.is_empty() {
        queues.remove(key);
    }
    first
}

/// The worlds and the nodes of `members`, unless one of them does not exist.
fn seating<'a>(members: &[Process], census: &'a Census) -> Option<(Vec<&'a Arc<World>>, BTreeSet<NodeId>)> {
    let (mut worlds, mut nodes) = (Vec::new(), BTreeSet::new());
    for of_one_job in members.chunk_by(|left, right| left.job == right.job) {
        let world = &census.worlds.iter().find(|record| record.world.job.name == of_one_job[0].job)?.world;
        for member in of_one_job {
            match member.rank {
                Process::EVERY_RANK => {
                    nodes.extend((0..world.job.nodes.count()).map(|seat| world.node_at(seat)))
                }
                rank if rank < world.size() => _ = nodes.insert(world.node_of(rank)),
                _ => return None,
            }
        }
        worlds.push(world);
    }
    Some((worlds, nodes))
}
