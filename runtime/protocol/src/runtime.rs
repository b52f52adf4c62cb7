//! The one runtime of a process, and what it knows about its peers.

use std::{
    cell::Cell,
    sync::{
        Mutex, MutexGuard, OnceLock, PoisonError,
        atomic::{AtomicBool, AtomicU8, Ordering::Relaxed},
    },
    time::Duration,
};

use obelia_boot::{Boot, NodeMap};
use obelia_network::{Identity, Network, NetworkError};
use obelia_segment::{CHANNELS, Fences, Segment};

use crate::{
    Context, Failure, Peer,
    background::Background,
    channel::Channel,
    engine::Engine,
    links::Links,
    lock::BiasedLock,
    long_wait::LongWait,
    node::Node,
    pace::Pace,
    progress::{Attendance, Counter},
    tasks::Tasks,
};

pub(crate) static RUNTIME: OnceLock<Runtime> = OnceLock::new();

thread_local! {
    /// The channels on which this thread has started something, one bit each.
    pub(crate) static INTEREST: Cell<u8> = const { Cell::new(0) };
}

/// Moves this process's messages. Any thread may use it.
pub struct Runtime {
    pub(crate) identity: Identity,
    pub(crate) boot: &'static Mutex<Boot>,
    pub(crate) nodes: NodeMap,
    pub(crate) node: &'static Node,
    pub(crate) tuning: Tuning,
    /// Whether communicators within the node are spread over all channels.
    pub(crate) is_threaded: bool,
    pub(crate) channels: [OnceLock<BiasedLock<Channel>>; CHANNELS],
    /// Those that have been made, one bit each.
    pub(crate) open_channels: AtomicU8,
    pub(crate) attendance: [Attendance; CHANNELS],
    pub(crate) has_network: AtomicBool,
    pub(crate) knows_other_jobs: AtomicBool,
    pub(crate) long_wait: LongWait,
    pub(crate) pace: Pace,
    pub(crate) fruitless_calls: Counter,
    pub(crate) tasks: Tasks,
    pub(crate) services: Tasks,
    pub(crate) background: Background,
}

/// The settings, read once.
#[derive(Clone, Copy)]
pub(crate) struct Tuning {
    /// Whether several of our threads may call at once.
    pub has_threads: bool,
    pub unexpected_bytes: usize,
    pub single_copy: bool,
    pub leak_check: bool,
    pub lock_fences: Fences,
}

impl Runtime {
    /// The runtime, once [`Runtime::start`] has succeeded.
    #[inline(always)]
    pub fn get() -> Option<&'static Self> {
        RUNTIME.get()
    }

    /// For code that only a runtime can have called.
    #[inline(always)]
    pub(crate) fn started() -> &'static Self {
        Self::get().expect("the runtime has started")
    }

    /// Our rank in our job.
    #[inline]
    pub fn rank(&self) -> u32 {
        self.identity.rank
    }

    /// The number of ranks in our job.
    #[inline]
    pub fn size(&self) -> u32 {
        self.identity.size
    }

    /// This process.
    #[inline]
    pub fn me(&self) -> Peer {
        Peer(self.rank())
    }

    /// Our line to the launcher. Do not send, receive or wait while holding it.
    pub fn boot(&self) -> MutexGuard<'_, Boot> {
        self.boot.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the ranks that we share memory with outnumber their CPUs. They all get the same answer.
    #[inline]
    pub fn is_crowded(&self) -> bool {
        self.node.is_crowded
    }

    /// The node of a rank of our job.
    #[inline]
    pub fn node_of(&self, peer: Peer) -> Option<u32> {
        (peer.0 < self.size()).then(|| self.nodes.node_of(peer.0))
    }

    /// Whether `peer` has our segment. Either all the ranks of a node share one, or each has its own.
    #[inline]
    pub fn shares_memory(&self, peer: Peer) -> bool {
        self.node.index_of(peer).is_some()
    }

    /// The node's segment.
    #[inline]
    pub fn segment(&self) -> &Segment {
        &self.node.segment
    }

    /// The segment's record of a peer that shares it.
    pub fn resident(&self, peer: Peer) -> Option<&obelia_segment::Resident> {
        self.node.index_of(peer).map(|index| &self.node.segment.residents()[usize::from(index)])
    }

    /// Whether non-temporal stores paid when we last sent this neighbour a lot.
    pub fn is_far(&self, peer: Peer) -> bool {
        self.node.index_of(peer).is_some_and(|index| self.channel(0).lock().links.memory.is_far(index))
    }

    /// Call it after writing to shared memory that `peer`, or with [`Self::me`] one of our threads, waits on.
    #[inline]
    pub fn wake(&self, peer: Peer) {
        self.node.wake([peer]);
    }

    /// As [`Self::wake`] for each of them. It is one load while nobody on the node sleeps.
    #[inline]
    pub fn wake_all(&self, peers: impl IntoIterator<Item = Peer>) {
        self.node.wake(peers);
    }

    /// Gives a new communicator's context its channel. `turn` counts the parent's children, and
    /// `on_node` says that all members share memory: the network is on the first channel only.
    pub fn place(&self, context: Context, turn: u64, on_node: bool) -> Context {
        let is_free = self.is_threaded && on_node;
        let context =
            context.on_channel(if is_free { (context.channel() + 1).wrapping_add(turn as usize) } else { 0 });
        self.channel(context.channel());
        context
    }

    /// What a process of another job needs to reach `peer`. In a job of one node, that must be us.
    pub fn card_of(&self, peer: Peer) -> Result<Vec<u8>, Failure> {
        self.with_network(|network| network.card_of(peer))
    }

    /// Our own card, cut down to about `bytes` by leaving transports out.
    pub fn card_within(&self, bytes: usize) -> Result<Vec<u8>, Failure> {
        self.with_network(|network| Ok(network.card_within(bytes)))
    }

    /// Learns of a process from its card.
    pub fn add_peer(&self, card: &[u8]) -> Result<Peer, Failure> {
        self.with_network(|network| network.add_peer(card))
    }

    /// The job and rank of a peer, which unlike its number are the same everywhere.
    pub fn name_of(&self, peer: Peer) -> (u64, u32) {
        let foreign = || self.channel(0).lock().links.network.as_ref().map(|network| network.name_of(peer));
        let name = if peer.0 < self.size() { None } else { foreign() };
        name.map_or((self.identity.job, peer.0), |name| (name.job, name.rank))
    }

    /// Why `peer` can no longer be reached, if so.
    pub fn failure_of(&self, peer: Peer) -> Option<Failure> {
        Failure::has_occurred().then(|| self.channel(0).lock().engine.failure_of(peer))?
    }

    /// Ends the job with this exit status and message.
    pub fn abort(&self, code: i32, message: &str) -> ! {
        if Failure::has_occurred() {
            // A peer that died is the cause and we are its effect, so let the launcher hear of it first.
            std::thread::sleep(Duration::from_millis(300));
        }
        self.boot().abort(code, message)
    }

    #[inline(always)]
    pub(crate) fn channel(&self, index: usize) -> &BiasedLock<Channel> {
        self.channels[index].get_or_init(|| {
            self.open_channels.fetch_or(1 << index, Relaxed);
            let engine = Engine::new(self.me(), self.tuning.unexpected_bytes);
            let links = Links::new(self.node, index, self.tuning.single_copy);
            BiasedLock::new(Channel::new(engine, links), self.tuning.lock_fences)
        })
    }

    /// Runs a step that may complete or queue something, and then tells the threads that should know.
    #[inline]
    pub(crate) fn operate<T>(&self, context: Context, step: impl FnOnce(&mut Channel) -> T) -> T {
        self.take_interest(context);
        let mut channel = self.channel(context.channel()).lock();
        let result = step(&mut channel);
        channel.pump();
        self.background.note_output(&channel.links);
        drop(channel);
        self.node.wake_self();
        result
    }

    #[inline(always)]
    pub(crate) fn take_interest(&self, context: Context) {
        if self.is_threaded {
            INTEREST.with(|interest| interest.set(interest.get() | 1 << context.channel()));
        }
    }

    /// For dealings with other jobs, which a job of one node opens the network for.
    fn with_network<T>(
        &self,
        step: impl FnOnce(&mut Network) -> Result<T, NetworkError>,
    ) -> Result<T, Failure> {
        self.knows_other_jobs.store(true, Relaxed);
        let mut channel = self.channel(0).lock();
        let network = match &mut channel.links.network {
            Some(network) => network,
            none => self
                .adopt(none, crate::startup::open_network(self.identity, self.boot).map_err(Failure::new)?),
        };
        step(network).map_err(Failure::new)
    }

    pub(crate) fn adopt<'a>(&self, place: &'a mut Option<Box<Network>>, network: Network) -> &'a mut Network {
        self.has_network.store(true, Relaxed);
        // A peer that calls while we compute should not have to wait for us.
        self.background.kick();
        place.insert(Box::new(network))
    }
}
