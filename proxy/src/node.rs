//! The proxy's own node: starts its ranks, and carries their output, input and PMI traffic.

mod access;
mod connection;
mod crew;
mod input;
mod outlet;
mod pmix;
mod port;
mod program;
mod rank;
mod survey;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque, hash_map::Entry},
    io,
    sync::Arc,
    time::Instant,
};

use mio::{Interest, Registry};
use nix::unistd::Pid;
use obelia_pmi::Answer;
use obelia_segment::handover;

use self::access::Access;
pub use self::crew::{Crew, Duty};
use self::input::Input;
use self::pmix::Pmix;
use self::program::Program;
pub(crate) use self::rank::Harness;
use self::rank::{Rank, Recruit};
use crate::binding;
use crate::control::{
    Bulletin, Down, Exit, Failure, Letter, Node, Origin, RankFault, Setup, Stream, Up, World, WorldId,
};
use crate::process::{Spawner, descendants::Reaped};
use crate::source::Source;

/// Ranks that are started before the event loop gets another turn.
const STARTS_PER_TURN: usize = 16;

/// Reads of one PMI connection before the event loop gets another turn.
const PMI_READS_PER_TURN: usize = 16;

/// A rank's index in [`Ranks::started`], and one of its outputs.
type OutletId = (usize, Stream);

/// A world's part on this node.
struct Berth {
    crew: Crew,
    /// Where each of its started ranks is in [`Ranks::started`].
    indices: HashMap<u32, usize>,
    /// By section, from when its first rank starts.
    programs: HashMap<usize, Program>,
    running: usize,
    segment: Option<handover::Host>,
    /// For each of its ranks, the number of the last long wait that was reported.
    told_waits: Vec<u64>,
}

/// All ranks of this node, of every world.
pub(crate) struct Ranks {
    setup: Arc<Setup>,
    node: Node,
    berths: BTreeMap<WorldId, Berth>,
    recruits: VecDeque<Recruit>,
    started: Vec<Rank>,
    running: HashMap<Pid, usize>,
    input: Input,
    access: Access,
    /// The outlets that may have something to read, in the order of their turns.
    readable: VecDeque<OutletId>,
    /// When outlets show the open lines that they hold.
    due: BTreeSet<(Instant, OutletId)>,
    /// The ranks whose PMI connections may have something to read.
    asking: Vec<usize>,
    is_suspended: bool,
    is_ending: bool,
    is_closing: bool,
    outbox: VecDeque<Up>,
}

impl Ranks {
    pub fn new(setup: Arc<Setup>, node: Node) -> Self {
        Self {
            setup,
            node,
            berths: BTreeMap::new(),
            recruits: VecDeque::new(),
            started: Vec::new(),
            running: HashMap::new(),
            input: Input::default(),
            access: Access::default(),
            readable: VecDeque::new(),
            due: BTreeSet::new(),
            asking: Vec::new(),
            is_suspended: false,
            is_ending: false,
            is_closing: false,
            outbox: VecDeque::new(),
        }
    }

    /// The next message for the relay.
    pub fn next_message(&mut self) -> Option<Up> {
        self.outbox.pop_front().or_else(|| self.recruits.is_empty().then(|| self.input.word())?)
    }

    /// When [`work`](Self::work) or [`read_output`](Self::read_output) is next due, if no event comes first.
    pub fn deadline(&self, now: Instant, takes_output: bool) -> Option<Instant> {
        let can_start = !self.recruits.is_empty() && !self.is_suspended;
        let is_busy = can_start || !self.asking.is_empty() || takes_output && !self.readable.is_empty();
        if is_busy { Some(now) } else { self.due.first().map(|&(due, _)| due) }
    }

    /// Takes a message from the relay.
    pub fn hear(&mut self, message: Down, spawner: &Spawner, registry: &Registry) {
        match message {
            Down::Launch(world) if !self.is_ending => self.enlist(world, spawner, registry),
            Down::Bulletin(world, bulletin) => {
                let ranks = self.started.iter().filter(|rank| rank.origin.world == world);
                match bulletin {
                    Bulletin::Dead(_) => ranks.for_each(Rank::warn_of_death),
                    Bulletin::Cancel => ranks.for_each(|rank| rank.signal(libc::SIGKILL)),
                    _ => {}
                }
                self.with_crew(world, registry, |crew| crew.hear(bulletin));
            }
            Down::Letter(_, Letter::Fetch { asker, world, ticket, key }) => {
                self.with_crew(world, registry, |crew| crew.fetch(asker, ticket, &key));
            }
            Down::Letter(_, Letter::Answer(world, ticket, answer)) if !Pmix::issued(ticket) => {
                self.with_crew(world, registry, |crew| crew.answer(ticket, answer));
            }
            Down::Letter(_, letter) => {
                self.access.pmix_letters.push_back(letter);
                self.serve_pmix(registry);
            }
            Down::Input(_, piece) => self.input.offer(&piece),
            Down::Signal { number, from_terminal } => self.signal(number, from_terminal),
            Down::Survey(round) => self.survey(round),
            Down::ShowStacks => self.show_stacks(),
            Down::End { .. } => {
                self.is_ending = true;
                self.recruits.clear();
                self.berths.values_mut().for_each(|berth| berth.crew.end());
                // A stopped rank would never handle the signal that asks it to end.
                self.signal(libc::SIGCONT, false);
            }
            _ => {}
        }
    }

    /// Notes that one of the node's descriptors has turned ready.
    pub fn wake(&mut self, source: Source, index: usize, registry: &Registry) {
        match source {
            Source::Segment => {
                let berth = self.berths.get(&(index as WorldId));
                berth.iter().flat_map(|berth| &berth.segment).for_each(handover::Host::serve);
            }
            Source::PmiPort => self.access.port.iter_mut().for_each(|port| port.accept(registry)),
            Source::PmiCaller => self.take_caller(index, registry),
            Source::Pmix => {
                self.access.pmix.iter_mut().for_each(Pmix::wake);
                self.serve_pmix(registry);
            }
            _ if index >= self.started.len() => {}
            Source::Stdin => self.input.resume(index),
            Source::Stdout => self.enqueue((index, Stream::Stdout)),
            Source::Stderr => self.enqueue((index, Stream::Stderr)),
            _ => self.asking.push(index),
        }
    }

    /// Serves PMI, starts a few ranks, and notes which open lines have waited long enough.
    pub fn work(&mut self, now: Instant, harness: &mut Harness<'_>) {
        for index in std::mem::take(&mut self.asking) {
            self.serve(index, harness.registry);
        }
        for _ in 0..STARTS_PER_TURN {
            let Some(recruit) = self.recruits.pop_front_if(|_| !self.is_suspended) else { break };
            self.start(&recruit, harness);
        }
        while let Some(&(due, outlet)) = self.due.first().filter(|(due, _)| *due <= now) {
            self.due.remove(&(due, outlet));
            self.enqueue(outlet);
        }
    }

    /// Gives one outlet its turn. Returns false if none wants one.
    pub fn read_output(&mut self, now: Instant) -> bool {
        let Some((index, stream)) = self.readable.pop_front() else { return false };
        self.started[index].outlet(stream).is_queued = false;
        self.read((index, stream), now);
        true
    }

    /// Takes the end of a child, if it is a rank.
    pub fn reaped(&mut self, child: &Reaped, registry: &Registry) {
        let Some(index) = self.running.remove(&child.pid) else { return };
        self.serve(index, registry);
        self.serve_pmix(registry);
        self.input.remove(index);
        let rank = &mut self.started[index];
        (rank.pid, rank.connection) = (None, None);
        let Reaped { status, cpu, peak_kib, .. } = *child;
        let exit = Exit { rank: rank.origin.rank, status, elapsed: rank.started.elapsed(), cpu, peak_kib };
        let world = rank.origin.world;
        self.with_crew(world, registry, |crew| crew.exited(exit));
        if let Some(berth) = self.berths.get_mut(&world) {
            berth.running -= 1;
            // A job that spawns again and again must not keep the memory of every world.
            berth.segment.take_if(|_| berth.running == 0);
        }
    }

    /// Stops waiting for more output, as no process is left to write any. Returns whether all has been read.
    pub fn close(&mut self) -> bool {
        if !std::mem::replace(&mut self.is_closing, true) {
            for index in 0..self.started.len() {
                self.enqueue((index, Stream::Stdout));
                self.enqueue((index, Stream::Stderr));
            }
        }
        self.readable.is_empty() && self.outbox.is_empty()
    }

    fn enlist(&mut self, world: Arc<World>, spawner: &Spawner, registry: &Registry) {
        let Some(crew) = Crew::new(Arc::clone(&self.setup), Arc::clone(&world), self.node.id) else { return };
        let ranks: Vec<u32> = crew.ranks().collect();
        let berth = Berth {
            crew,
            indices: HashMap::new(),
            programs: HashMap::new(),
            running: 0,
            segment: None,
            told_waits: Vec::new(),
        };
        self.berths.insert(world.id, berth);
        spawner.reserve_descriptors(4 * (self.running.len() + ranks.len()));
        let bindings =
            match binding::assign(self.node.host.binding.as_ref().unwrap_or(&world.binding), ranks.len()) {
                Ok(bindings) => bindings,
                Err(error) => {
                    let mut fault = Some(RankFault::Unstartable { code: 1, why: error.to_string() });
                    let skip_all =
                        |crew: &mut Crew| ranks.iter().for_each(|&rank| crew.skipped(rank, fault.take()));
                    return self.with_crew(world.id, registry, skip_all);
                }
            };
        let host: Arc<str> = self.node.host.name.as_str().into();
        for (nth, (&rank, binding)) in ranks.iter().zip(bindings).enumerate() {
            self.outbox.extend(
                binding.report.iter().map(|text| Up::Notice(format!("rank {rank} on {host}: {text}"))),
            );
            let origin = Origin { world: world.id, rank, node: self.node.id, host: Arc::clone(&host) };
            self.recruits.push_back(Recruit { origin, local: (nth, ranks.len()), binding });
        }
    }

    fn start(&mut self, recruit: &Recruit, harness: &mut Harness<'_>) {
        let (Origin { world, rank, .. }, index) = (recruit.origin.clone(), self.started.len());
        let Some(berth) = self.berths.get_mut(&world) else { return };
        let mut attempt = || {
            let section = berth.crew.world().section_of(rank);
            let program = match berth.programs.entry(section) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => place.insert(Program::new(&berth.crew.world().sections[section])?),
            };
            let variables =
                self.access.admit((recruit, index), &self.node, berth.crew.world(), program, harness)?;
            Rank::start(recruit, index, berth.crew.world(), program, variables, harness)
        };
        match (!berth.crew.is_ending()).then(&mut attempt) {
            Some(Ok((started, stdin))) => {
                berth.crew.started();
                berth.indices.insert(rank, index);
                berth.running += 1;
                self.running.extend(started.pid.map(|pid| (pid, index)));
                self.outbox.extend(started.claim_files(&self.setup.output));
                self.started.push(started);
                stdin.into_iter().for_each(|pipe| self.input.add(index, pipe));
            }
            skipped => berth.crew.skipped(rank, skipped.and_then(Result::err)),
        }
        self.do_duties(world, harness.registry);
    }

    fn signal(&mut self, number: i32, from_terminal: bool) {
        self.is_suspended = number == libc::SIGSTOP || self.is_suspended && number != libc::SIGCONT;
        let ranks = self.started.iter().filter(|rank| !(from_terminal && rank.shares_terminal));
        ranks.for_each(|rank| rank.signal(number));
    }

    fn serve(&mut self, index: usize, registry: &Registry) {
        let mut buffer = [0; 4096];
        let Origin { world, rank, .. } = self.started[index].origin;
        for _ in 0..PMI_READS_PER_TURN {
            let connection = self.started[index].connection.as_mut();
            let Some(bytes) = connection.and_then(|connection| connection.receive(&mut buffer)) else {
                return;
            };
            let mut is_sound = true;
            self.with_crew(world, registry, |crew| is_sound = crew.receive(rank, bytes));
            self.started[index].connection.take_if(|_| !is_sound);
        }
        self.asking.push(index);
    }

    fn with_crew(&mut self, world: WorldId, registry: &Registry, act: impl FnOnce(&mut Crew)) {
        if let Some(berth) = self.berths.get_mut(&world) {
            act(&mut berth.crew);
            self.do_duties(world, registry);
        }
    }

    fn do_duties(&mut self, world: WorldId, registry: &Registry) {
        while let Some(berth) = self.berths.get_mut(&world)
            && let Some(duty) = berth.crew.next_duty()
        {
            match duty {
                Duty::Tell(message) => self.outbox.push_back(message),
                Duty::Reply(rank, bytes) => {
                    let rank = berth.indices.get(&rank).map(|&index| &mut self.started[index]);
                    if let Some(connection) = rank.and_then(|rank| rank.connection.as_mut()) {
                        connection.send(bytes);
                    }
                }
                Duty::Blame(rank, fault) => {
                    let index = berth.indices.get(&rank).copied();
                    let last_lines = index.map(|index| self.last_lines(index)).unwrap_or_default();
                    self.outbox.push_back(Up::Failed(Failure::Rank { world, rank, fault, last_lines }));
                }
                Duty::EndExchange(text) => {
                    self.access.pmix.iter_mut().for_each(|pmix| pmix.exchanged(world, &text))
                }
                Duty::NameSegment(ticket) => {
                    let name = berth.segment_name(registry);
                    berth.crew.answer(
                        ticket,
                        name.map_or_else(|error| Answer::Failed(error.to_string()), Answer::Value),
                    );
                }
            }
        }
    }

    /// One turn empties a pipe, so this reads a little past the credit at most.
    fn last_lines(&mut self, index: usize) -> Vec<String> {
        self.read((index, Stream::Stdout), Instant::now());
        self.read((index, Stream::Stderr), Instant::now());
        self.started[index].last_lines()
    }

    fn enqueue(&mut self, (index, stream): OutletId) {
        let outlet = self.started[index].outlet(stream);
        if outlet.is_open() && !std::mem::replace(&mut outlet.is_queued, true) {
            self.readable.push_back((index, stream));
        }
    }

    fn read(&mut self, id @ (index, stream): OutletId, now: Instant) {
        let rank = &mut self.started[index];
        let outlet = rank.outlet(stream);
        if let Some(due) = outlet.due {
            self.due.remove(&(due, id));
        }
        let turn = outlet.read(now, self.is_closing);
        self.due.extend(outlet.due.map(|due| (due, id)));
        if !turn.ready.is_empty() {
            self.outbox.extend(rank.output(stream, turn.ready, &self.setup.output));
        }
        if turn.has_more {
            self.enqueue(id);
        }
    }
}

impl Berth {
    /// The segment is made when a rank first asks for it, so that other programs pay nothing.
    fn segment_name(&mut self, registry: &Registry) -> io::Result<String> {
        let host = match &self.segment {
            Some(host) => host,
            None => {
                let host = handover::Host::new(self.crew.ranks().len())?;
                Source::Segment.watch(self.crew.world().id as usize, &host, Interest::READABLE, registry)?;
                self.segment.insert(host)
            }
        };
        Ok(host.name().to_owned())
    }
}
