//! Joins the node's PMIx server to the tree. What PMIx carries is opaque, and travels as hexadecimal text.

use std::{
    collections::{HashMap, VecDeque},
    error::Error,
    ffi::OsString,
    io::{Read, Write},
    os::unix::net::UnixStream,
    path::Path,
    sync::Arc,
};

use mio::{Interest, Registry};
use obelia_pmi::{Answer, Event, Meeting, Process, Query, Spawn, Ticket};
use obelia_pmix::{Call, Completion, Outcome, Server};
use obelia_settings::startup::PMIX_LIBRARY;

use crate::control::{Letter, Node, NodeId, Up, World, WorldId};
use crate::source::Source;

/// Answers for PMIx and for PMI come the same way. Our tickets start here, where PMI's never get.
const FIRST_TICKET: u64 = 1 << 62;

/// What the service's owner must do.
pub enum Errand {
    /// Give this to the relay.
    Tell(Up),
    /// Have a world's crew treat this as if its PMI server had said it.
    Report(WorldId, Event),
    /// Have a world's crew exchange this text with all its other nodes.
    Exchange(WorldId, String),
}

/// What to make of an [`Answer::Value`].
type Reading = fn(String) -> Outcome;

pub struct Pmix {
    server: Server,
    /// Turns readable when libpmix's thread has queued a call.
    alarm: UnixStream,
    node: Node,
    /// Those that have been registered, by name.
    worlds: HashMap<String, Arc<World>>,
    exchanges: HashMap<WorldId, Completion>,
    questions: HashMap<Ticket, (Completion, Reading)>,
    /// Other nodes' requests for what our ranks have committed.
    exports: HashMap<u64, (NodeId, WorldId, Ticket)>,
    last_number: u64,
    errands: VecDeque<Errand>,
}

impl Pmix {
    /// `programs_library` is the libpmix of the first program to be served.
    pub fn start(
        node: &Node,
        programs_library: Option<&Path>,
        registry: &Registry,
    ) -> Result<Self, Box<dyn Error>> {
        let (alarm, bell) = UnixStream::pair()?;
        alarm.set_nonblocking(true)?;
        bell.set_nonblocking(true)?;
        Source::Pmix.watch(0, &alarm, Interest::READABLE, registry)?;
        let library = PMIX_LIBRARY.get()?;
        let preferred = programs_library.filter(|_| library == Path::new(PMIX_LIBRARY.about.default));
        Ok(Self {
            // A bell that is full has been rung already.
            server: Server::start(preferred, &library, &node.host.name, move || _ = (&bell).write(&[0]))?,
            alarm,
            node: node.clone(),
            worlds: HashMap::new(),
            exchanges: HashMap::new(),
            questions: HashMap::new(),
            exports: HashMap::new(),
            last_number: FIRST_TICKET,
            errands: VecDeque::new(),
        })
    }

    pub fn issued(ticket: Ticket) -> bool {
        ticket.0 > FIRST_TICKET
    }

    /// Makes a world known, if it is not yet.
    fn register(&mut self, world: &Arc<World>) -> Result<(), Box<dyn Error>> {
        if self.worlds.contains_key(&world.job.name) {
            return Ok(());
        }
        // A proxy is not told the names of other hosts, and PMIx needs them only to tell nodes apart.
        let name =
            |node| if node == self.node.id { self.node.host.name.clone() } else { format!("node#{node}") };
        let nodes: Vec<NodeId> = (0..world.job.nodes.count()).map(|seat| world.node_at(seat)).collect();
        let description = obelia_pmix::World {
            name: world.job.name.clone(),
            nodes: world.job.nodes.clone(),
            here: nodes.iter().position(|&node| node == self.node.id).map(|seat| seat as u32),
            hosts: nodes.into_iter().map(name).collect(),
            sections: world.sections.iter().map(|section| section.ranks.clone()).collect(),
            universe_size: world.job.universe_size,
        };
        self.server.register(&description)?;
        self.worlds.insert(description.name, Arc::clone(world));
        Ok(())
    }

    /// Lets a rank connect, and returns the variables by which it does.
    pub fn admit(
        &mut self,
        world: &Arc<World>,
        rank: u32,
    ) -> Result<Vec<(OsString, OsString)>, Box<dyn Error>> {
        self.register(world)?;
        Ok(self.server.admit(&Process { job: world.job.name.clone(), rank })?)
    }

    /// Takes a letter from the tree.
    pub fn hear(&mut self, letter: Letter) {
        match letter {
            Letter::Answer(_, ticket, answer) => self.answer(ticket, answer),
            Letter::Export { asker, world, ticket, owner } => self.export(asker, world, ticket, &owner),
            // Ranks that then miss it get an error from libpmix.
            Letter::Introduce(world) => _ = self.register(&world),
            Letter::Fetch { .. } => {}
        }
    }

    fn answer(&mut self, ticket: Ticket, answer: Answer) {
        let Some((done, read)) = self.questions.remove(&ticket) else { return };
        let outcome = match answer {
            Answer::Done => Outcome::Done,
            Answer::Value(text) => read(text),
            Answer::Met { data, serial } => gathered(&data, serial),
            Answer::Missing => Outcome::Missing,
            Answer::Failed(_) => Outcome::Failed,
        };
        self.server.finish(done, outcome);
    }

    /// Completes a world's fence.
    pub fn exchanged(&mut self, world: WorldId, text: &str) {
        if let Some(done) = self.exchanges.remove(&world) {
            self.server.finish(done, gathered(text, 0));
        }
    }

    /// Answers another node's request for what `owner` has committed, once it has.
    fn export(&mut self, asker: NodeId, world: WorldId, ticket: Ticket, owner: &Process) {
        let token = self.next_number();
        self.exports.insert(token, (asker, world, ticket));
        if self.server.export(owner, token).is_err() {
            self.take(Call::Exported { token, data: None });
        }
    }

    /// Silences the alarm, so that the next call rings it anew.
    pub fn wake(&mut self) {
        while self.alarm.read(&mut [0; 256]).is_ok_and(|count| count > 0) {}
    }

    /// The next thing to do.
    pub fn next_errand(&mut self) -> Option<Errand> {
        while self.errands.is_empty() {
            let call = self.server.next_call()?;
            self.take(call);
        }
        self.errands.pop_front()
    }

    fn take(&mut self, call: Call) {
        match call {
            Call::Connected(Process { job, rank }) => self.report(&job, Event::Initialized { rank }),
            Call::Finalized { process: Process { job, rank }, done } => {
                self.report(&job, Event::Finalized { rank });
                self.server.finish(done, Outcome::Done);
            }
            Call::Abort { process: Process { job, rank }, code, message } => {
                self.report(&job, Event::Abort { rank, code, message });
            }
            Call::Gather { meeting, data, done } => self.gather(meeting, hex::encode(data), done),
            Call::Import { owner, done } => self.import(owner, done),
            Call::Exported { token, data } => {
                let Some((asker, world, ticket)) = self.exports.remove(&token) else { return };
                let answer = data.map(hex::encode).map_or(Answer::Missing, Answer::Value);
                self.errands
                    .push_back(Errand::Tell(Up::Letter(asker, Letter::Answer(world, ticket, answer))));
            }
            Call::Name { query, done } => self.ask(0, query, done, Outcome::Found),
            Call::Spawn { parent, programs, done } => {
                let world = self.worlds.get(&parent.job).map_or(0, |world| world.id);
                // A parent that leaves its name is known to wait for the children.
                let preput = vec![("parent".to_owned(), parent.job)];
                self.ask(world, Query::Spawn(Spawn { programs, preput }), done, Outcome::Spawned);
            }
        }
    }

    /// A fence of one whole world is merged in the tree. All others are rare or small, and meet at `mpiexec`.
    fn gather(&mut self, meeting: Meeting, data: String, done: Completion) {
        let whole_world = match &meeting.members[..] {
            [Process { job, rank: Process::EVERY_RANK }] if done.is_fence() => self.worlds.get(job),
            _ => None,
        };
        match whole_world.map(|world| world.id).filter(|world| !self.exchanges.contains_key(world)) {
            Some(world) => {
                self.exchanges.insert(world, done);
                self.errands.push_back(Errand::Exchange(world, data));
            }
            None => self.ask(0, Query::Meet { meeting, data }, done, |_| Outcome::Failed),
        }
    }

    fn import(&mut self, owner: Process, done: Completion) {
        let Some(world) = self.worlds.get(&owner.job).filter(|world| owner.rank < world.size()).cloned()
        else {
            return self.server.finish(done, Outcome::Missing);
        };
        let ticket = self.hold(done, |text| hex::decode(text).map_or(Outcome::Failed, Outcome::Data));
        let home = world.node_of(owner.rank);
        let letter = Letter::Export { asker: self.node.id, world: world.id, ticket, owner };
        self.errands.push_back(Errand::Tell(Up::Letter(home, letter)));
    }

    fn ask(&mut self, world: WorldId, query: Query, done: Completion, read: Reading) {
        let ticket = self.hold(done, read);
        self.errands.push_back(Errand::Tell(Up::Ask { node: self.node.id, world, ticket, query }));
    }

    fn report(&mut self, job: &str, event: Event) {
        self.errands.extend(self.worlds.get(job).map(|world| Errand::Report(world.id, event)));
    }

    fn hold(&mut self, done: Completion, read: Reading) -> Ticket {
        let ticket = Ticket(self.next_number());
        self.questions.insert(ticket, (done, read));
        ticket
    }

    fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }
}

fn gathered(text: &str, serial: u64) -> Outcome {
    hex::decode(text).map_or(Outcome::Failed, |data| Outcome::Gathered { data, serial })
}
