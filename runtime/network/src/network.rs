//! The network of one process: its transports, and an endpoint for each peer that has talked.
#![allow(unsafe_code)]

use std::{
    mem,
    os::fd::{AsFd, AsRawFd, RawFd},
    time::{Duration, Instant},
};

use nix::sys::epoll::EpollFlags;
use obelia_settings::network::VERBOSE;
use obelia_transport::{self as transport, Local, Name, Poller, Secret, Transport, TransportError};

use crate::{
    Action, Cards, Event, Head, Identity, Kind, Limits, NetworkError, Operation, Peer, SendError,
    card::Card,
    directory::Directory,
    endpoint::{Endpoint, Fate},
    ledger::STATUS,
    peers::Peers,
    selection,
    transfers::Cut,
};

/// How often a transport that carries no peer is polled while another is in use.
const IDLE_GAP: Duration = Duration::from_micros(200);

/// Reaches every peer outside shared memory. No method blocks, except to fetch a card.
pub struct Network {
    carriers: Vec<Carrier>,
    /// Why each allowed transport that is not among them is not.
    passed_over: Vec<String>,
    poller: Poller,
    next_idle_poll: Instant,
    peers: Peers,
    exposures: usize,
}

struct Carrier {
    kind: Kind,
    transport: Box<dyn Transport>,
    limits: Limits,
    is_used: bool,
}

/// Memory that one peer may operate on, until it is given to [`Network::conceal`].
#[derive(Debug)]
#[must_use = "exposed memory must be concealed"]
pub struct Exposure {
    carrier: usize,
    inner: transport::Exposure,
}

impl Exposure {
    /// What the peer needs in order to reach it.
    pub fn key(&self) -> &[u8] {
        &self.inner.key
    }
}

impl Network {
    /// Opens the transports that the user allows and this machine has.
    pub fn open(identity: Identity, cards: Cards) -> Result<Self, NetworkError> {
        let secret = Secret::random().map_err(|error| NetworkError::NoTransport(error.to_string()))?;
        let local =
            Local { name: Name { job: identity.job, rank: identity.rank }, secret, job_size: identity.size };
        let opened = selection::open(local)?;
        Ok(Self { passed_over: opened.passed_over, ..Self::over(opened.transports, local, cards)? })
    }

    /// Makes a network of transports that are open already, the best first.
    pub fn over(
        transports: Vec<(Kind, Box<dyn Transport>)>,
        local: Local,
        cards: Cards,
    ) -> Result<Self, NetworkError> {
        let addresses: Vec<Vec<u8>> = transports.iter().map(|(_, transport)| transport.address()).collect();
        let addresses =
            transports.iter().zip(&addresses).map(|((kind, _), address)| (*kind, &address[..])).collect();
        let card = Card { name: local.name, secret: local.secret, addresses }.encode();
        let poller = Poller::new().and_then(|poller| {
            let mut descriptors = transports.iter().filter_map(|(_, transport)| transport.descriptor());
            descriptors.try_for_each(|fd| poller.add(fd, 0, EpollFlags::EPOLLIN)).map(|()| poller)
        });
        let carrier = |(kind, transport): (Kind, Box<dyn Transport>)| Carrier {
            kind,
            limits: transport.limits(),
            transport,
            is_used: false,
        };
        let identity = Identity { job: local.name.job, rank: local.name.rank, size: local.job_size };
        Ok(Self {
            carriers: transports.into_iter().map(carrier).collect(),
            passed_over: Vec::new(),
            poller: poller.map_err(|error| NetworkError::NoTransport(error.to_string()))?,
            next_idle_poll: Instant::now(),
            peers: Peers::new(Directory::new(identity, card, cards), VERBOSE.get()?.0),
            exposures: 0,
        })
    }

    /// Our card. It holds our secret, so it is only for those who may call us.
    pub fn card(&self) -> Vec<u8> {
        self.peers.directory.own_card.clone()
    }

    /// Our card without its best transports, as far as that is needed to fit it into `bytes`.
    pub fn card_within(&self, bytes: usize) -> Vec<u8> {
        let mut card = Card::decode(&self.peers.directory.own_card).expect("we wrote it");
        while card.encode().len() > bytes && card.addresses.len() > 1 {
            card.addresses.remove(0);
        }
        card.encode()
    }

    /// A peer's card, to pass on to a third process.
    pub fn card_of(&mut self, peer: Peer) -> Result<Vec<u8>, NetworkError> {
        self.peers.directory.card(peer)
    }

    /// Learns of a process. It is the same peer however often, and by whomever, it is introduced.
    pub fn add_peer(&mut self, card: &[u8]) -> Result<Peer, NetworkError> {
        self.peers.directory.add(card)
    }

    /// A peer's job and rank, which are the same in every process.
    pub fn name_of(&self, peer: Peer) -> Name {
        self.peers.directory.name(peer)
    }

    /// What the transport to a peer can do. Starts to connect on first use.
    #[inline]
    pub fn limits(&mut self, peer: Peer) -> Result<Limits, NetworkError> {
        self.reach(peer).map(|(_, carrier)| carrier.limits)
    }

    /// Takes a whole frame or none of it. A frame that follows another with no poll between them
    /// may be held until the next poll or flush. The head's first word may not be `u64::MAX`.
    #[inline]
    pub fn send(&mut self, peer: Peer, head: Head, body: &[u8]) -> Result<(), SendError> {
        debug_assert_ne!(head[0], STATUS);
        let (endpoint, carrier) = self.reach(peer).map_err(|_| SendError::Lost)?;
        endpoint.send(carrier.transport.as_mut(), head, body)
    }

    /// Moves everything along and reports what happened. Returns whether anything did.
    pub fn poll(&mut self, sink: &mut dyn FnMut(Event<'_>)) -> bool {
        let includes_idle = self.carriers.len() == 1 || self.is_idle_poll_due();
        let mut moved = false;
        for (index, carrier) in self.carriers.iter_mut().enumerate() {
            if carrier.is_used || includes_idle {
                let Carrier { kind, transport, is_used, .. } = carrier;
                moved |= transport.poll(&mut |event| {
                    *is_used = true;
                    self.peers.handle(index, *kind, event, sink);
                });
            }
        }
        self.tend();
        moved | self.peers.announce(sink)
    }

    /// Whether something was taken that will not leave without a flush or poll.
    pub fn holds_output(&self) -> bool {
        !self.peers.listed.is_empty() || self.carriers.iter().any(|carrier| carrier.transport.holds_output())
    }

    /// Moves held output along, connecting if need be. Events wait for the next poll.
    pub fn flush(&mut self) {
        self.tend();
        self.carriers.iter_mut().for_each(|carrier| carrier.transport.flush());
    }

    /// What to sleep on after [`arm`](Self::arm). It never changes.
    pub fn descriptor(&self) -> RawFd {
        self.poller.as_fd().as_raw_fd()
    }

    /// Prepares for sleep. The caller polls again when the descriptor turns readable, and in any
    /// case within the time returned.
    pub fn arm(&mut self) -> Option<Duration> {
        self.next_idle_poll = Instant::now();
        let has_news = !self.peers.transfers.finished.is_empty() || !self.peers.lost.is_empty();
        let limits = self.carriers.iter_mut().filter_map(|carrier| carrier.transport.arm());
        limits.chain(has_news.then_some(Duration::ZERO)).min()
    }

    /// Takes leave of every peer. Called between polls until true: all frames have been delivered.
    pub fn close(&mut self) -> bool {
        let endpoints = self.peers.endpoints.iter_mut();
        let unsettled: Vec<Peer> =
            endpoints.filter_map(|(&peer, end)| (!end.settle()).then_some(peer)).collect();
        unsettled.iter().for_each(|&peer| self.peers.list(peer));
        self.tend();
        unsettled.is_empty()
            && self.carriers.iter_mut().fold(true, |done, carrier| carrier.transport.close() & done)
    }

    /// The number of exposures and unfinished operations, for leak checks.
    pub fn outstanding(&self) -> usize {
        self.exposures + self.peers.transfers.count()
    }

    /// Lets a peer operate on our memory.
    ///
    /// # Safety
    /// The memory stays valid until it is concealed. It need be writable only if `writable`.
    pub unsafe fn expose(
        &mut self,
        peer: Peer,
        at: *mut u8,
        len: usize,
        writable: bool,
    ) -> Result<Exposure, NetworkError> {
        let (endpoint, carrier) = self.reach(peer)?;
        let index = endpoint.carrier;
        // SAFETY: our caller makes the same promise.
        let exposed = unsafe { carrier.transport.expose(at, len, writable) };
        let inner = exposed.map_err(|cause| self.peers.access_error(peer, cause))?;
        self.exposures += 1;
        Ok(Exposure { carrier: index, inner })
    }

    /// Ends an exposure.
    pub fn conceal(&mut self, exposure: Exposure) {
        self.exposures -= 1;
        self.carriers[exposure.carrier].transport.conceal(exposure.inner);
    }

    /// Starts an operation of any length. If that succeeds, exactly one [`Event::Done`] follows.
    /// Atomics keep their order among themselves; nothing else is ordered.
    ///
    /// # Safety
    /// The local memory stays valid, and is left alone, until then.
    pub unsafe fn start(
        &mut self,
        peer: Peer,
        operation: Operation<'_>,
        token: u64,
    ) -> Result<(), NetworkError> {
        let max_transfer = self.limits(peer)?.max_transfer;
        let Peers { endpoints, transfers, .. } = &mut self.peers;
        let endpoint = endpoints.get_mut(&peer).expect("it was just reached");
        let cut = Cut { is_striped: endpoint.has_several_lanes(), max_transfer };
        // SAFETY: our caller makes the same promise, and `Done` reports the finished transfer.
        unsafe { transfers.add(peer, &mut endpoint.queue, operation, token, cut) };
        if endpoint.tend(self.carriers[endpoint.carrier].transport.as_mut(), transfers) {
            self.peers.list(peer);
        }
        Ok(())
    }

    /// Starts to read a peer's exposed memory.
    ///
    /// # Safety
    /// As for [`start`](Self::start).
    pub unsafe fn read(
        &mut self,
        peer: Peer,
        into: *mut u8,
        len: usize,
        key: &[u8],
        offset: usize,
        token: u64,
    ) -> Result<(), NetworkError> {
        // SAFETY: our caller makes the same promise.
        unsafe { self.start(peer, Operation { action: Action::Read, local: into, len, key, offset }, token) }
    }

    #[inline]
    fn reach(&mut self, peer: Peer) -> Result<(&mut Endpoint, &mut Carrier), NetworkError> {
        if !self.peers.endpoints.get(&peer).is_some_and(Endpoint::is_joined) {
            self.connect(peer)?;
        }
        let endpoint = self.peers.endpoints.get_mut(&peer).expect("connecting makes an endpoint");
        let carrier = &mut self.carriers[endpoint.carrier];
        Ok((endpoint, carrier))
    }

    /// Calls a peer over the best transport that reaches it.
    #[cold]
    fn connect(&mut self, peer: Peer) -> Result<(), NetworkError> {
        let card = self.peers.directory.card(peer)?;
        let card = Card::decode(&card)?;
        let mut passed_over = self.passed_over.clone();
        for (index, Carrier { kind, transport, is_used, .. }) in self.carriers.iter_mut().enumerate() {
            let contact =
                card.contact(*kind).ok_or_else(|| TransportError::Absent("the peer lacks it".into()));
            match contact.and_then(|contact| transport.connect(contact)) {
                Ok(route) => {
                    *is_used = true;
                    let endpoint =
                        self.peers.endpoints.entry(peer).or_insert_with(|| Endpoint::new(card.name, index));
                    endpoint.join(route.lanes);
                    passed_over.insert(0, format!("{kind}, {} lane(s): {}", route.lanes, route.description));
                    self.peers.report_choice(peer, &passed_over.join("; not "));
                    self.peers.list(peer);
                    self.tend();
                    return Ok(());
                }
                Err(error) => passed_over.push(format!("{kind}: {error}")),
            }
        }
        Err(NetworkError::Unreachable {
            peer: self.peers.directory.describe(peer),
            why: passed_over.join("; "),
        })
    }

    fn is_idle_poll_due(&mut self) -> bool {
        let now = Instant::now();
        let is_due = now >= self.next_idle_poll;
        if is_due {
            self.next_idle_poll = now + IDLE_GAP;
        }
        is_due
    }

    fn tend(&mut self) {
        let Peers { endpoints, listed, lost, transfers, .. } = &mut self.peers;
        listed.retain(|&peer| {
            let endpoint = endpoints.get_mut(&peer).expect("only endpoints are listed");
            endpoint.is_listed = endpoint.tend(self.carriers[endpoint.carrier].transport.as_mut(), transfers);
            if let Fate::Lost { is_announced } = &mut endpoint.fate
                && !endpoint.queue.has_in_flight()
                && !mem::replace(is_announced, true)
            {
                lost.push(peer);
            }
            endpoint.is_listed
        });
    }
}
