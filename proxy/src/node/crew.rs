//! The ranks of one world on one node, as a state machine with no sockets and no clock. It joins their PMI
//! server to the tree, and judges how they end.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use obelia_pmi::{Answer, Event, LocalRank, Query, Server, Ticket};

use crate::control::{
    Bulletin, Exit, Letter, NodeId, RankFault, Setup, Stage, Status, Step, Up, Urgency, World,
};

/// What a crew's owner must do. Order matters.
#[derive(Debug)]
pub enum Duty {
    /// Give this to the relay.
    Tell(Up),
    /// Write these bytes to a rank's PMI connection.
    Reply(u32, Vec<u8>),
    /// Report a rank's fault, with its last lines.
    Blame(u32, RankFault),
    /// [Answer](Crew::answer) with the name of the node's shared memory.
    NameSegment(Ticket),
    /// Give the PMIx server the result of [`Crew::exchange`].
    EndExchange(String),
}

/// See the module. After each call that takes `&mut self`, drain [`next_duty`](Self::next_duty).
pub struct Crew {
    setup: Arc<Setup>,
    world: Arc<World>,
    node: NodeId,
    server: Server,
    stages: BTreeMap<u32, Stage>,
    /// Ranks of this node that have exited, and that other nodes have not been told of.
    untold: Vec<u32>,
    watches_exits: bool,
    /// Whether an exit has been told: of a rank that had called `MPI_Init`, and of one that had not.
    told_gone: [bool; 2],
    /// Ranks, of any node, that are known to have exited without calling `MPI_Init`.
    absent: BTreeSet<u32>,
    dead: Vec<u32>,
    exits: usize,
    /// See [`expect_everybody`](Self::expect_everybody).
    expectant: Option<u32>,
    /// Faults no more urgent than this need no report.
    reported: Option<Urgency>,
    is_ending: bool,
    duties: VecDeque<Duty>,
}

impl Crew {
    /// The crew of `world` on `node`, unless it has no ranks there.
    pub fn new(setup: Arc<Setup>, world: Arc<World>, node: NodeId) -> Option<Self> {
        let ranks = Some(world.ranks_on(node)).filter(|ranks| !ranks.is_empty())?;
        let local = ranks.iter().map(|&rank| LocalRank { rank, appnum: world.section_of(rank) as u32 });
        Some(Self {
            server: Server::new(world.job.clone(), local),
            stages: ranks.into_iter().map(|rank| (rank, Stage::Outside)).collect(),
            setup,
            world,
            node,
            untold: Vec::new(),
            watches_exits: false,
            told_gone: [false; 2],
            absent: BTreeSet::new(),
            dead: Vec::new(),
            exits: 0,
            expectant: None,
            reported: None,
            is_ending: false,
            duties: VecDeque::new(),
        })
    }

    /// Its world.
    pub fn world(&self) -> &Arc<World> {
        &self.world
    }

    /// Its ranks, ascending.
    pub fn ranks(&self) -> impl ExactSizeIterator<Item = u32> {
        self.stages.keys().copied()
    }

    /// How far one of its ranks has come.
    pub fn stage(&self, rank: u32) -> Stage {
        self.stages[&rank]
    }

    /// Whether one of its ranks waits in a barrier.
    pub fn is_in_barrier(&self, rank: u32) -> bool {
        self.server.is_in_barrier(rank)
    }

    /// Whether its ranks are being ended, so that none should be started and none is to blame.
    pub fn is_ending(&self) -> bool {
        self.is_ending
    }

    /// The next thing to do.
    pub fn next_duty(&mut self) -> Option<Duty> {
        self.duties.pop_front()
    }

    /// Notes that a rank runs.
    pub fn started(&mut self) {
        self.step(Step::Started(1));
    }

    /// Notes that a rank will never run, through this fault or because the crew is ending.
    pub fn skipped(&mut self, rank: u32, fault: Option<RankFault>) {
        if let Some(fault) = fault {
            self.blame(rank, fault);
            self.end();
        }
        self.step(Step::Started(1));
        self.step(Step::Ended(1, Vec::new()));
    }

    /// Takes bytes from a rank's PMI connection. Returns false if no more should be read from it.
    pub fn receive(&mut self, rank: u32, bytes: &[u8]) -> bool {
        let outcome = self.server.receive(rank, bytes);
        self.serve();
        outcome.map_err(|error| self.blame(rank, RankFault::Protocol(error.to_string()))).is_ok()
    }

    /// Completes a rank's request.
    pub fn answer(&mut self, ticket: Ticket, answer: Answer) {
        self.server.answer(ticket, answer);
        self.serve();
    }

    /// Answers another node's request for a key.
    pub fn fetch(&mut self, asker: NodeId, ticket: Ticket, key: &str) {
        self.tell(Up::Letter(asker, Letter::Answer(self.world.id, ticket, self.server.fetch(key))));
    }

    /// Enters a fence of the whole world for PMIx.
    pub fn exchange(&mut self, text: &str) {
        self.server.exchange(text);
        self.serve();
    }

    /// Notes that `rank` cannot go on unless every rank calls `MPI_Init`, though we may see no barrier.
    pub fn expect_everybody(&mut self, rank: u32) {
        self.expectant = Some(rank);
        self.check_attendance();
    }

    /// Takes news of the world.
    pub fn hear(&mut self, bulletin: Bulletin) {
        match bulletin {
            Bulletin::Share(pairs) => self.server.absorb(pairs),
            Bulletin::Release(barrier) => self.server.release(&barrier),
            Bulletin::Gone { ranks, before_init } => {
                ranks.into_iter().for_each(|rank| self.miss(rank, before_init));
            }
            Bulletin::WatchExits => {
                self.watches_exits = true;
                let ranks = std::mem::take(&mut self.untold);
                self.step(Step::Gone { ranks, before_init: false });
            }
            Bulletin::Dead(rank) => {
                self.dead.push(rank);
                let list: Vec<String> = self.dead.iter().map(u32::to_string).collect();
                self.server.absorb([("PMI_dead_processes".to_owned(), list.join(","))]);
            }
            Bulletin::Cancel => self.end(),
        }
        self.serve();
    }

    /// Notes the end of a rank. All that it wrote to its PMI connection must have been received.
    pub fn exited(&mut self, exit: Exit) {
        let (rank, stage) = (exit.rank, self.stage(exit.rank));
        if exit.status != Status::SUCCESS || stage == Stage::Initialized {
            self.blame(rank, RankFault::Ended(exit.status, stage));
        }
        let before_init = stage == Stage::Outside;
        if before_init && self.world.is_awaited {
            self.blame(rank, RankFault::NeverJoined);
        }
        let told = std::mem::replace(&mut self.told_gone[usize::from(before_init)], true);
        if self.watches_exits || !told {
            self.step(Step::Gone { ranks: vec![rank], before_init });
        }
        // Even one that was told: a relay passes on only the first exit of its subtree.
        self.untold.push(rank);
        self.miss(rank, before_init);
        self.serve();
        self.exits += 1;
        if self.world.pmi.profile && self.exits == self.stages.len() {
            let (calls, world, node) = (self.server.requests_served(), self.world.id, self.node);
            self.tell(Up::Notice(format!("mpiexec: job {world} made {calls} PMI calls on node {node}")));
        }
        self.step(Step::Ended(1, Vec::from_iter(self.setup.itemize.then_some(exit))));
    }

    /// Notes that whatever its ranks do from now on was provoked.
    pub fn end(&mut self) {
        self.is_ending = true;
    }

    fn miss(&mut self, rank: u32, before_init: bool) {
        self.absent.extend(before_init.then_some(rank));
        self.server.rank_gone(rank);
        self.check_attendance();
    }

    fn check_attendance(&mut self) {
        if let (Some(waiting), Some(&gone)) = (self.expectant, self.absent.first()) {
            self.blame(gone, RankFault::Missed { waiting, before_init: true });
        }
    }

    fn serve(&mut self) {
        while let Some(event) = self.server.next_event() {
            self.handle(event);
        }
    }

    /// Acts on an event of its PMI server, or of the PMIx server.
    pub fn handle(&mut self, event: Event) {
        match event {
            Event::Reply { rank, bytes } => self.duties.push_back(Duty::Reply(rank, bytes)),
            Event::Initialized { rank } => _ = self.stages.insert(rank, Stage::Initialized),
            Event::Finalized { rank } => _ = self.stages.insert(rank, Stage::Finalized),
            Event::Abort { rank, code, message } => self.blame(rank, RankFault::Aborted { code, message }),
            Event::Share(pairs) => self.step(Step::Share(pairs)),
            Event::Fence { barrier, arrived } => self.step(Step::Fence(barrier, arrived)),
            Event::Stranded { waiting, gone } => {
                self.blame(gone, RankFault::Missed { waiting, before_init: self.absent.contains(&gone) });
            }
            Event::Ask { ticket, query } => self.ask(ticket, query),
            Event::Exchanged(text) => self.duties.push_back(Duty::EndExchange(text)),
            // Obelia's runtime asks for it in `MPI_Init`, and on one node enters no barrier.
            Event::Segment { ticket } => {
                if let Some((&rank, _)) = self.stages.iter().find(|(_, stage)| **stage == Stage::Initialized)
                {
                    self.expect_everybody(rank);
                }
                self.duties.push_back(Duty::NameSegment(ticket));
            }
        }
    }

    fn ask(&mut self, ticket: Ticket, query: Query) {
        let (node, world) = (self.node, self.world.id);
        self.tell(match query {
            Query::Fetch { owner, key } => {
                Up::Letter(self.world.node_of(owner), Letter::Fetch { asker: node, world, ticket, key })
            }
            query => Up::Ask { node, world, ticket, query },
        });
    }

    fn blame(&mut self, rank: u32, fault: RankFault) {
        let urgency = Some(fault.urgency());
        if !self.is_ending && (urgency > self.reported || self.setup.keep_survivors) {
            self.reported = urgency;
            self.duties.push_back(Duty::Blame(rank, fault));
        }
    }

    fn step(&mut self, step: Step) {
        self.tell(Up::Step(self.world.id, step));
    }

    fn tell(&mut self, message: Up) {
        self.duties.push_back(Duty::Tell(message));
    }
}
