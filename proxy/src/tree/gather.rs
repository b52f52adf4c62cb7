//! Merges the steps of one world within a subtree, so that a parent hears one message where there were many.

use std::{collections::HashMap, mem::take, sync::Arc};

use obelia_pmi::{Barrier, Members, Pair, limits::SHARE_CHUNK};

use crate::control::{Bulletin, Down, Exit, Step, World};

/// Itemized exits travel in batches of about this many.
const EXIT_BATCH: usize = 1024;

/// Ranks that have reached a point which each reaches once.
#[derive(Default)]
struct Tally {
    total: u32,
    unreported: u32,
}

impl Tally {
    fn add(&mut self, ranks: u32) {
        self.total += ranks;
        self.unreported += ranks;
    }

    fn take(&mut self) -> Option<u32> {
        Some(take(&mut self.unreported)).filter(|&ranks| ranks > 0)
    }
}

pub(super) struct Gather {
    world: Arc<World>,
    /// The world's ranks in this subtree.
    expected: u32,
    /// What a proxy that comes up late must be told. It is dropped once all ranks have started.
    history: Vec<Down>,
    started: Tally,
    ended: Tally,
    exits: Vec<Exit>,
    pairs: Vec<Pair>,
    pair_bytes: usize,
    /// Arrivals that have not been passed on. For a group's barrier only the top relay keeps any.
    arrivals: HashMap<Barrier, u32>,
    /// Whether an exit has been passed on: of a rank that had called `MPI_Init`, and of one that had not.
    told_gone: [bool; 2],
    watches_exits: bool,
}

impl Gather {
    pub fn new(world: Arc<World>, expected: u32) -> Self {
        Self {
            history: vec![Down::Launch(Arc::clone(&world))],
            world,
            expected,
            started: Tally::default(),
            ended: Tally::default(),
            exits: Vec::new(),
            pairs: Vec::new(),
            pair_bytes: 0,
            arrivals: HashMap::new(),
            told_gone: [false; 2],
            watches_exits: false,
        }
    }

    pub fn world(&self) -> &World {
        &self.world
    }

    pub fn history(&self) -> &[Down] {
        &self.history
    }

    /// Notes a bulletin on its way down.
    pub fn note(&mut self, bulletin: &Bulletin) {
        self.watches_exits |= *bulletin == Bulletin::WatchExits;
        if self.started.total < self.expected {
            self.history.push(Down::Bulletin(self.world.id, bulletin.clone()));
        }
    }

    /// Takes a step from below, and returns those that now go up.
    pub fn add(&mut self, step: Step) -> Vec<Step> {
        match step {
            Step::Started(ranks) => self.started.add(ranks),
            Step::Ended(ranks, exits) => {
                self.ended.add(ranks);
                self.exits.extend(exits);
            }
            Step::Share(pairs) => {
                self.pair_bytes += pairs.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>();
                self.pairs.extend(pairs);
            }
            Step::Fence(barrier, ranks) if barrier.members == Members::World => {
                *self.arrivals.entry(barrier).or_default() += ranks;
            }
            Step::Fence(..) => return self.take_pairs().into_iter().chain([step]).collect(),
            Step::Gone { before_init, .. } => {
                let told = std::mem::replace(&mut self.told_gone[usize::from(before_init)], true);
                return Vec::from_iter((self.watches_exits || !told).then_some(step));
            }
        }
        self.take_ripe()
    }

    /// Notes that the subtree has shrunk to `ranks`, and returns the steps that this completes.
    pub fn expect(&mut self, ranks: u32) -> Vec<Step> {
        self.expected = ranks;
        self.take_ripe()
    }

    /// At the top of the tree: what the nodes are told about a step of all of them.
    pub fn conclude(&mut self, step: Step) -> Option<Bulletin> {
        match step {
            Step::Share(pairs) => Some(Bulletin::Share(pairs)),
            Step::Gone { ranks, before_init } => Some(Bulletin::Gone { ranks, before_init }),
            Step::Fence(barrier, ranks) => {
                let arrived = self.arrivals.remove(&barrier).unwrap_or(0) + ranks;
                if arrived >= barrier.expected(self.world.size()) {
                    return Some(Bulletin::Release(barrier));
                }
                self.arrivals.insert(barrier, arrived);
                (!self.watches_exits).then_some(Bulletin::WatchExits)
            }
            Step::Started(_) | Step::Ended(..) => None,
        }
    }

    /// The exits that have not been passed on.
    pub fn take_ended(&mut self) -> Option<Step> {
        self.ended.take().map(|ranks| Step::Ended(ranks, take(&mut self.exits)))
    }

    fn take_ripe(&mut self) -> Vec<Step> {
        let mut steps = Vec::new();
        if self.started.total >= self.expected {
            self.history = Vec::new();
            steps.extend(self.started.take().map(Step::Started));
        }
        let expected = self.expected;
        let is_full =
            |barrier: &Barrier, ranks: &mut u32| barrier.members == Members::World && *ranks >= expected;
        let full: Vec<(Barrier, u32)> = self.arrivals.extract_if(is_full).collect();
        if self.pair_bytes >= SHARE_CHUNK || !full.is_empty() {
            steps.extend(self.take_pairs());
        }
        steps.extend(full.into_iter().map(|(barrier, ranks)| Step::Fence(barrier, ranks)));
        if self.ended.total >= self.expected || self.exits.len() >= EXIT_BATCH {
            steps.extend(self.take_ended());
        }
        steps
    }

    fn take_pairs(&mut self) -> Option<Step> {
        self.pair_bytes = 0;
        (!self.pairs.is_empty()).then(|| Step::Share(take(&mut self.pairs)))
    }
}
