//! The server of one job on one node, as a state machine: bytes and news go in, [`Event`]s come out.

mod commands;
mod exchange;
mod fence;
mod reply;
mod spawn;
mod store;

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use serde::{Deserialize, Serialize};

use self::exchange::Exchange;
use self::fence::Gathering;
use self::reply::Caller;
use self::store::Store;
use crate::wire::{Decoder, Message, Version, WireError};
use crate::{Answer, Barrier, NodeMap, Pair, Query, Spawn, limits};

/// What every node knows of a job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    /// One word, unique among all jobs that may ever meet: libraries derive their world's identity from it.
    pub name: String,
    /// Where its ranks are, and so how many there are.
    pub nodes: NodeMap,
    /// `MPI_UNIVERSE_SIZE`, if it is set.
    pub universe_size: Option<u32>,
    /// The name of the job that spawned this one.
    pub parent: Option<String>,
    /// What the store holds from the start.
    pub preput: Vec<Pair>,
    /// Whether keys made by [`owned_key`](crate::owned_key) stay out of fences, to be fetched when needed.
    pub on_demand: bool,
}

impl Job {
    /// A job that nobody spawned, with an empty store.
    pub fn new(name: impl Into<String>, nodes: NodeMap) -> Self {
        let on_demand = nodes.size() > limits::ON_DEMAND_RANKS;
        Self { name: name.into(), nodes, universe_size: None, parent: None, preput: Vec::new(), on_demand }
    }
}

/// A rank on the server's node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocalRank {
    /// Its rank in the job.
    pub rank: u32,
    /// The index of its section of the command line.
    pub appnum: u32,
}

/// Names a request that waits for [`Server::answer`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Ticket(pub u64);

/// What the server's owner must do or may want to know. Handle events in order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// Write to a rank's connection.
    Reply {
        /// Whose.
        rank: u32,
        /// What.
        bytes: Vec<u8>,
    },
    /// From now on it is a fault for this rank to exit.
    Initialized {
        /// Which.
        rank: u32,
    },
    /// This rank may exit, or initialize again.
    Finalized {
        /// Which.
        rank: u32,
    },
    /// End the job.
    Abort {
        /// Who asks.
        rank: u32,
        /// The exit status it wants.
        code: i32,
        /// Its reason, perhaps empty.
        message: String,
    },
    /// Have every other node [`absorb`](Server::absorb) these pairs before the next release reaches it.
    Share(Vec<Pair>),
    /// This node's members have entered a barrier that spans nodes. When the arrivals of all nodes add up to
    /// [`Barrier::expected`], [`release`](Server::release) it everywhere.
    Fence {
        /// Which.
        barrier: Barrier,
        /// How many members this node has.
        arrived: u32,
    },
    /// What all nodes gave to [`Server::exchange`], joined.
    Exchanged(String),
    /// A barrier can never end: end the job.
    Stranded {
        /// A rank that has entered it.
        waiting: u32,
        /// A member that has exited.
        gone: u32,
    },
    /// Put a question to the launcher, and [`answer`](Server::answer) it.
    Ask {
        /// Goes with the answer.
        ticket: Ticket,
        /// The question.
        query: Query,
    },
    /// [`Answer`](Server::answer) with the value of [`SEGMENT_KEY`](crate::SEGMENT_KEY) on this node.
    Segment {
        /// Goes with the answer.
        ticket: Ticket,
    },
}

/// A rank broke the protocol so that no reply can help it. Stop reading from it and end its job.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProtocolError {
    /// Its bytes make no sense.
    #[error(transparent)]
    Wire(#[from] WireError),
    /// PMI-1 has no such command.
    #[error("{0:.40?} is not a PMI command")]
    UnknownCommand(String),
    /// The command came before `init`, after `finalize`, or in the other version's framing.
    #[error("the PMI command {0:.40?} came without an 'init' for its version")]
    OutOfOrder(String),
    /// The barrier's group lacks the caller or has ranks that the job lacks.
    #[error("a PMI barrier's group must hold its caller, and only ranks of the job")]
    ForeignBarrier,
    /// See [`limits::OPEN_REQUESTS`].
    #[error("more than {} PMI requests wait for replies", limits::OPEN_REQUESTS)]
    TooManyRequests,
    /// The server was not made with this rank.
    #[error("the rank is not on this node")]
    UnknownRank,
}

/// One rank's connection.
#[derive(Debug, Default)]
struct Session {
    appnum: u32,
    decoder: Decoder,
    /// Set between `init` and `finalize`.
    version: Option<Version>,
    open_requests: usize,
    stored_bytes: usize,
    /// The blocks of a PMI-1 spawn request that have come so far.
    spawn: Spawn,
    spawn_bytes: usize,
}

/// Serves PMI-1 and PMI-2 to the ranks of one job on one node.
///
/// After each call that takes `&mut self`, drain [`next_event`](Self::next_event).
///
/// ```
/// use obelia_pmi::{Event, Job, LocalRank, NodeMap, Server};
///
/// let job = Job::new("example", NodeMap::single_node(1));
/// let mut server = Server::new(job, [LocalRank { rank: 0, appnum: 0 }]);
/// server.receive(0, b"cmd=init pmi_version=1 pmi_subversion=1\n")?;
/// assert_eq!(server.next_event(), Some(Event::Initialized { rank: 0 }));
/// assert!(matches!(server.next_event(), Some(Event::Reply { rank: 0, .. })));
/// # Ok::<(), obelia_pmi::ProtocolError>(())
/// ```
#[derive(Debug)]
pub struct Server {
    job: Job,
    mapping: String,
    sessions: BTreeMap<u32, Session>,
    store: Store,
    /// Values fetched on demand. Their owners may replace them before the next barrier, which empties this.
    fetched: Store,
    node_attributes: Store,
    attribute_waits: HashMap<String, Vec<Caller>>,
    gatherings: BTreeMap<Barrier, Gathering>,
    exchange: Exchange,
    gone: BTreeSet<u32>,
    /// Who waits for each answer, and the key to cache it under.
    tickets: HashMap<Ticket, (Caller, Option<String>)>,
    tickets_issued: u64,
    requests_served: u64,
    events: VecDeque<Event>,
}

impl Server {
    /// A server for those `ranks` of `job` that are on this node.
    pub fn new(mut job: Job, ranks: impl IntoIterator<Item = LocalRank>) -> Self {
        let preput = std::mem::take(&mut job.preput);
        let session = |local: LocalRank| (local.rank, Session { appnum: local.appnum, ..Session::default() });
        let mut server = Self {
            mapping: job.nodes.to_string(),
            job,
            sessions: ranks.into_iter().map(session).collect(),
            store: Store::default(),
            fetched: Store::default(),
            node_attributes: Store::default(),
            attribute_waits: HashMap::new(),
            gatherings: BTreeMap::new(),
            exchange: Exchange::default(),
            gone: BTreeSet::new(),
            tickets: HashMap::new(),
            tickets_issued: 0,
            requests_served: 0,
            events: VecDeque::new(),
        };
        server.absorb(preput);
        server
    }

    /// Takes bytes that were read from `rank`, cut anywhere.
    pub fn receive(&mut self, rank: u32, bytes: &[u8]) -> Result<(), ProtocolError> {
        self.session(rank)?.decoder.feed(bytes);
        while let Some((version, request)) = self.session(rank)?.decoder.next_message()? {
            let session = self.session(rank)?;
            let needs_no_init = matches!(request.command.as_str(), "init" | "initack" | "abort");
            if !(session.version == Some(version) || version == Version::One && needs_no_init) {
                return Err(ProtocolError::OutOfOrder(request.command));
            }
            session.open_requests += 1;
            if session.open_requests > limits::OPEN_REQUESTS {
                return Err(ProtocolError::TooManyRequests);
            }
            self.requests_served += 1;
            self.execute(Caller::new(rank, version, &request), &request)?;
        }
        Ok(())
    }

    /// The next thing to do.
    pub fn next_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// Stores pairs that another node shared, or that the launcher defines.
    pub fn absorb(&mut self, pairs: impl IntoIterator<Item = Pair>) {
        for (key, value) in pairs {
            if Exchange::carries(&key) {
                self.exchange.absorb(key, &value);
            } else {
                self.store.set(key, value);
            }
        }
    }

    /// Completes the request behind an [`Event::Ask`] or an [`Event::Segment`].
    pub fn answer(&mut self, ticket: Ticket, answer: Answer) {
        let Some((caller, cache_key)) = self.tickets.remove(&ticket) else { return };
        self.reply_with(caller, &answer);
        if let (Some(key), Answer::Value(value)) = (cache_key, answer) {
            self.fetched.set(key, value);
        }
    }

    /// The answer to another node's [`Query::Fetch`].
    pub fn fetch(&self, key: &str) -> Answer {
        self.store.get(key).into()
    }

    /// How many requests the ranks have made.
    pub fn requests_served(&self) -> u64 {
        self.requests_served
    }

    fn size(&self) -> u32 {
        self.job.nodes.size()
    }

    fn session(&mut self, rank: u32) -> Result<&mut Session, ProtocolError> {
        self.sessions.get_mut(&rank).ok_or(ProtocolError::UnknownRank)
    }

    fn hold(&mut self, caller: Caller, cache_key: Option<String>) -> Ticket {
        self.tickets_issued += 1;
        let ticket = Ticket(self.tickets_issued);
        self.tickets.insert(ticket, (caller, cache_key));
        ticket
    }

    fn ask(&mut self, caller: Caller, query: Query) -> Result<(), ProtocolError> {
        let cache_key = match &query {
            Query::Fetch { key, .. } => Some(key.clone()),
            _ => None,
        };
        let ticket = self.hold(caller, cache_key);
        self.events.push_back(Event::Ask { ticket, query });
        Ok(())
    }

    fn reply_with(&mut self, caller: Caller, answer: &Answer) {
        let reply = caller.answer(answer);
        self.reply(caller, reply);
    }

    /// A value that came in one framing may not fit the other; its reader then gets an error.
    fn reply(&mut self, caller: Caller, reply: Message) {
        let Caller { rank, version, .. } = caller;
        if let Ok(session) = self.session(rank) {
            session.open_requests -= 1;
        }
        let encoded =
            reply.encode(version).or_else(|error| caller.failure(&error.to_string()).encode(version));
        self.events.extend(encoded.map(|bytes| Event::Reply { rank, bytes }));
    }
}
