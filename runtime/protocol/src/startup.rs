//! Joining the job, and leaving it.

use std::{
    io,
    os::fd::AsFd,
    sync::{Mutex, OnceLock, PoisonError, atomic::Ordering::Relaxed},
    thread,
};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use obelia_boot::{Boot, BootError, SEGMENT_KEY};
use obelia_datatype::Buffer;
use obelia_network::{Identity, Network, NetworkError};
use obelia_segment::{
    Fences, Scope, Segment,
    handover::{self, Host},
};
use obelia_settings::{SettingError, messages, network};

use crate::{
    Context, Envelope, Failure, Mode, Outcome, Peer, Runtime,
    node::Node,
    pace::Pace,
    progress::each,
    runtime::{RUNTIME, Tuning},
};

const CARD_KEY: &str = "card";
const HOST_KEY: &str = "segment";

/// Why the runtime could not start, or did not end well.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// A setting is wrong.
    #[error(transparent)]
    Setting(#[from] SettingError),
    /// The launcher failed us.
    #[error(transparent)]
    Boot(#[from] BootError),
    /// There is no way to other nodes.
    #[error(transparent)]
    Network(#[from] NetworkError),
    /// The system gives us no shared memory at all.
    #[error("cannot set up shared memory: {0}")]
    Memory(#[from] io::Error),
    /// A peer was lost before it finished.
    #[error(transparent)]
    Peer(#[from] Failure),
    /// The leak check found something.
    #[error("still alive at the end: {0}")]
    Leak(String),
}

impl Runtime {
    /// Joins the job, once for each process, and returns when all its ranks have. `threaded` says that
    /// several threads will communicate at once.
    pub fn start(threaded: bool) -> Result<&'static Self, StartError> {
        static STARTING: Mutex<()> = Mutex::new(());
        let _starting = STARTING.lock();
        if let Some(runtime) = Self::get() {
            return Ok(runtime);
        }
        let tuning = Tuning {
            has_threads: threaded,
            unexpected_bytes: messages::UNEXPECTED_BYTES.get()?,
            single_copy: messages::SINGLE_COPY.get()?.0,
            leak_check: messages::LEAK_CHECK.get()?.0,
            lock_fences: Fences::register(Scope::Process),
        };
        let boot = Boot::connect()?;
        let (identity, nodes) =
            (Identity { job: boot.job(), rank: boot.rank(), size: boot.size() }, boot.nodes().clone());
        let boot: &Mutex<Boot> = Box::leak(Box::new(Mutex::new(boot)));
        let (node, network) = meet(identity, boot, threaded)?;
        let node: &Node = Box::leak(Box::new(node));
        let runtime = RUNTIME.get_or_init(|| Self {
            identity,
            boot,
            nodes,
            node,
            tuning,
            is_threaded: node.segment.is_threaded(),
            channels: [const { OnceLock::new() }; _],
            open_channels: 0.into(),
            attendance: Default::default(),
            has_network: false.into(),
            knows_other_jobs: false.into(),
            long_wait: Default::default(),
            pace: Pace::new(node.is_crowded),
            fruitless_calls: Default::default(),
            tasks: Default::default(),
            services: Default::default(),
            background: Default::default(),
        });
        let mut channel = runtime.channel(0).lock();
        network.into_iter().for_each(|network| _ = runtime.adopt(&mut channel.links.network, network));
        Ok(runtime)
    }

    /// Waits until every rank of the job has called this, and takes leave of them and of the launcher.
    pub fn finish(&self) -> Result<(), StartError> {
        self.barrier()?;
        self.background.stop();
        let leaks = self.leaks();
        let mut idle_since = None;
        while self.channel(0).lock().links.network.as_mut().is_some_and(|network| !network.close()) {
            self.progress();
            if !self.pace.try_yield(&mut idle_since) {
                thread::sleep(std::time::Duration::from_micros(200));
            }
        }
        // Some providers of libfabric leave files behind unless they are closed.
        drop(self.channel(0).lock().links.network.take());
        self.boot().finalize()?;
        if leaks.is_empty() { Ok(()) } else { Err(StartError::Leak(leaks.join(", "))) }
    }

    /// Until every rank is here, one may still need us for a send whose request it freed.
    fn barrier(&self) -> Result<(), Failure> {
        let (rank, size) = (u64::from(self.rank()), u64::from(self.size()));
        let at = |offset: u64| Peer(((rank + offset) % size) as u32);
        for distance in (0..u32::BITS).map(|round| 1 << round).take_while(|&distance| distance < size) {
            let envelope = Envelope { context: Context::FINISH, source: 0, tag: distance as i32 };
            let sent = self.send(at(distance), envelope, &Buffer::EMPTY, Mode::Standard);
            let received = self.receive_now(Some(at(size - distance)), envelope, Buffer::EMPTY);
            for status in [received].into_iter().chain(sent.map(|request| request.wait())) {
                if let Outcome::Failed(failure) = status.outcome {
                    return Err(failure);
                }
            }
        }
        Ok(())
    }

    fn leaks(&self) -> Vec<String> {
        let channels =
            each(self.open_channels.load(Relaxed)).flat_map(|index| self.channel(index).lock().engine.live());
        let remote = self.channel(0).lock().links.network.as_ref().map_or(0, |network| network.outstanding());
        let alive = channels
            .chain([("tasks", self.tasks.len()), ("registrations and remote operations", remote)])
            .filter(|(_, count)| self.tuning.leak_check && *count > 0);
        alive.map(|(what, count)| format!("{count} {what}")).collect()
    }
}

/// Finds the node's segment and, if any rank will need them, swaps cards.
fn meet(
    identity: Identity,
    boot: &'static Mutex<Boot>,
    threaded: bool,
) -> Result<(Node, Option<Network>), StartError> {
    let launcher = &mut *boot.lock().unwrap_or_else(PoisonError::into_inner);
    let may_share = network::TRANSPORTS.get()?.shared_memory && identity.size > 1;
    let neighbours = launcher.nodes().ranks_on(launcher.nodes().node_of(identity.rank));
    let index = neighbours.partition_point(|&rank| rank < identity.rank);
    let shared = if may_share { find_segment(launcher, &neighbours, index)? } else { None };
    let shared = shared.filter(|segment| segment.attach(index, threaded).is_ok());

    let publish = |launcher: &mut Boot| -> Result<Network, StartError> {
        let network = open_network(identity, boot)?;
        launcher.put(CARD_KEY, &network.card())?;
        Ok(network)
    };
    let is_spread = identity.size as usize > if may_share { neighbours.len() } else { 1 };
    let mut network = is_spread.then(|| publish(launcher)).transpose()?;
    launcher.fence()?;
    if let Some(segment) = shared.filter(Segment::is_complete) {
        return Ok((Node::new(segment, neighbours, index as u16), network));
    }
    // If one rank of the node could not reach the segment, they all see that, and all use the network.
    if network.is_none() && identity.size > 1 {
        network = Some(publish(launcher)?);
        launcher.fence()?;
    }
    let own = Segment::create(1)?;
    own.attach(0, threaded)?;
    Ok((Node::new(own, vec![identity.rank], 0), network))
}

/// Our proxy hosts the segment. Under another launcher, the node's first rank does.
fn find_segment(
    launcher: &mut Boot,
    neighbours: &[u32],
    index: usize,
) -> Result<Option<Segment>, StartError> {
    let fetch = |name: &str| handover::fetch(name, neighbours.len()).ok();
    if let Some(name) = launcher.launcher_value(SEGMENT_KEY)? {
        return Ok(fetch(&name));
    }
    // While we have one thread, this takes no time.
    Fences::register(Scope::Node);
    let host = (index == 0).then(|| Host::new(neighbours.len()).ok()).flatten();
    let (has_ended, running) = io::pipe()?;
    thread::scope(|scope| {
        let _running = running;
        if let Some(host) = &host {
            launcher.put(HOST_KEY, host.name().as_bytes())?;
            let mut watched = [host.as_fd(), has_ended.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
            thread::Builder::new().spawn_scoped(scope, move || {
                while poll(&mut watched, PollTimeout::NONE).is_err() || watched[1].any() != Some(true) {
                    host.serve();
                }
            })?;
        }
        launcher.fence()?;
        let segment =
            launcher.get(neighbours[0], HOST_KEY)?.and_then(|name| fetch(&String::from_utf8_lossy(&name)));
        launcher.fence()?;
        Ok(segment)
    })
}

pub(crate) fn open_network(identity: Identity, boot: &'static Mutex<Boot>) -> Result<Network, NetworkError> {
    let card_of =
        move |rank: u32| match boot.lock().unwrap_or_else(PoisonError::into_inner).get(rank, CARD_KEY) {
            Ok(card) => card.ok_or_else(|| "it has published no card".to_owned()),
            Err(error) => Err(error.to_string()),
        };
    Network::open(identity, Box::new(card_of))
}
