//! InfiniBand and RoCE, through libibverbs.
//!
//! A link is a reliable connection, made on demand. The connections of a port share one receive
//! queue and one completion queue, so an idle poll costs the same however many peers there are.
#![allow(unsafe_code)]

mod connection;
mod discovery;
mod ffi;
mod objects;
mod port;
mod setup;
mod wire;

use std::{
    io, mem,
    ops::Range,
    os::fd::{AsFd, BorrowedFd},
    sync::Arc,
    time::{Duration, Instant},
};

use nix::sys::epoll::EpollFlags;
use obelia_settings::network::LINK_TIMEOUT;
use rustc_hash::FxHashMap;
use zerocopy::{FromBytes, IntoBytes};

use self::{
    connection::Connection,
    objects::{Domain, Region},
    port::{Port, Purpose},
    wire::{Header, MAX_BODY, PortAddress},
};
use crate::{
    Action, Contact, Event, Exposure, Head, Limits, Link, Local, Operation, Poller, Route, SendError,
    Transport, TransportError,
    registration::{self, Cache, Entrance, Registrar},
};

/// The most completions that one poll takes from a port.
const BATCH: usize = 16;
/// How often a process that never sleeps looks at its clock and at the devices' news.
const SURVEY_GAP: Duration = Duration::from_millis(5);
/// The token of a port's bell is its index; that of its device's news has this bit too.
const NEWS: u64 = 1 << 8;

/// The verbs transport of one process.
pub struct Verbs {
    local: Local,
    limits: Limits,
    link_timeout: Duration,
    /// `None` once ended. Indices are never used again, so a late completion harms nothing.
    connections: Vec<Option<Connection>>,
    indices: FxHashMap<Link, usize>,
    dialling: Vec<usize>,
    /// The connections that may owe credits.
    owing: Vec<usize>,
    /// The connections that are halted, and not yet destroyed.
    ending: Vec<usize>,
    /// The links that ended without a connection, until that is reported.
    barred: Vec<(Link, TransportError)>,
    cache: Cache<AllPorts>,
    ports: Vec<Port>,
    poller: Poller,
    next_survey: Instant,
}

/// Registers memory with every port, so that any lane can reach it.
struct AllPorts {
    domains: Vec<Arc<Domain>>,
    write_access: u32,
}

impl Registrar for AllPorts {
    type Handle = Vec<Region>;

    unsafe fn register(
        &mut self,
        pages: Range<usize>,
        writable: bool,
    ) -> Result<Vec<Region>, TransportError> {
        let access = ffi::ACCESS_REMOTE_READ | if writable { self.write_access } else { 0 };
        // SAFETY: our caller makes the same promise.
        self.domains.iter().map(|domain| unsafe { Region::new(domain, pages.clone(), access) }).collect()
    }

    fn deregister(&mut self, regions: Vec<Region>) {
        drop(regions);
    }
}

impl Verbs {
    /// Loads libibverbs, if this machine has a device, and opens the best ports.
    pub fn open(local: Local) -> Result<Self, TransportError> {
        let outlets = discovery::outlets()?.into_iter().zip(0..);
        let ports: Vec<Port> =
            outlets.map(|(outlet, index)| Port::open(outlet, index)).collect::<Result<_, _>>()?;
        let limits = limits_of(&ports);
        let atomics = if limits.can_atomic { ffi::ACCESS_REMOTE_ATOMIC } else { 0 };
        let registrar = AllPorts {
            domains: ports.iter().map(|port| Arc::clone(&port.domain)).collect(),
            write_access: ffi::ACCESS_LOCAL_WRITE | ffi::ACCESS_REMOTE_WRITE | atomics,
        };
        Ok(Self {
            local,
            limits,
            link_timeout: Duration::from_secs(LINK_TIMEOUT.get()?.get().into()),
            connections: Vec::new(),
            indices: FxHashMap::default(),
            dialling: Vec::new(),
            owing: Vec::new(),
            ending: Vec::new(),
            barred: Vec::new(),
            cache: Cache::new(registrar, usize::MAX)?,
            poller: watch(&ports).map_err(TransportError::cannot("watch the adapters"))?,
            ports,
            next_survey: Instant::now(),
        })
    }

    /// The index of a connection that takes requests, or will once it has room.
    fn usable(&mut self, link: Link) -> Option<usize> {
        let index = *self.indices.get(&link)?;
        self.live(index).filter(|connection| !connection.said_goodbye).map(|_| index)
    }

    /// Posts a request if there is room for it. A refusal ends the connection.
    fn post(
        &mut self,
        index: usize,
        post: impl FnOnce(&mut Connection, &mut Port) -> io::Result<()>,
    ) -> bool {
        let Some(connection) = &mut self.connections[index] else { return false };
        let port = &mut self.ports[connection.port];
        let has_room = connection.has_room(port);
        if has_room && let Err(error) = post(connection, port) {
            self.end(index, Err(TransportError::cannot("post a request")(error)));
        }
        has_room
    }

    fn handle(&mut self, port: usize, completion: &ffi::ibv_wc, sink: &mut dyn FnMut(Event<'_>)) {
        match Purpose::of(completion.wr_id) {
            Purpose::Receive { slot } => {
                if let Some(&index) = self.ports[port].connections.get(&completion.qp_num) {
                    match self
                        .check(port, completion)
                        .and_then(|()| self.receive(index, slot, completion, sink))
                    {
                        Ok(wire::GOODBYE) => self.end(index, Ok(())),
                        Ok(_) => {}
                        Err(error) => self.end(index, Err(error)),
                    }
                }
                self.ports[port].offer_incoming(slot);
            }
            Purpose::Request { connection: index, serial } => {
                match (self.check(port, completion), &mut self.connections[index]) {
                    (Ok(()), Some(connection)) => {
                        connection.complete(&mut self.ports[port], serial, |token, lease| {
                            lease.into_iter().for_each(|lease| self.cache.release(lease));
                            sink(Event::Done { token, result: Ok(()) });
                        })
                    }
                    (Ok(()), None) => {}
                    (Err(error), _) => self.end(index, Err(error)),
                }
            }
            Purpose::GreetingIn { slot } => {
                self.ports[port]
                    .take_greeting(slot, completion)
                    .and_then(|greeting| self.hear(port, &greeting));
            }
            Purpose::GreetingOut => self.ports[port].greeted(completion),
        }
    }

    fn check(&self, port: usize, completion: &ffi::ibv_wc) -> Result<(), TransportError> {
        match completion.status {
            ffi::WC_SUCCESS => Ok(()),
            status => Err(TransportError::Broken(self.ports[port].domain.describe_status(status))),
        }
    }

    /// Takes in a message, and returns its kind.
    fn receive(
        &mut self,
        index: usize,
        slot: usize,
        completion: &ffi::ibv_wc,
        sink: &mut dyn FnMut(Event<'_>),
    ) -> Result<u32, TransportError> {
        let connection = self.connections[index].as_mut().expect("a port lists only connections that exist");
        let message =
            self.ports[connection.port].incoming.slots.bytes(slot).get(..completion.byte_len as usize);
        let parts = message.and_then(|message| Header::read_from_prefix(message).ok());
        let (header, body) = parts.ok_or(TransportError::Invalid("message"))?;
        let owed_before = connection.owes_credits();
        connection.open();
        connection.credits.receive(header.kind == wire::FRAME, header.credits);
        if connection.owes_credits() && !owed_before {
            self.owing.push(index);
        }
        if header.kind == wire::FRAME {
            sink(Event::Frame { link: connection.link, head: header.head, body });
        }
        Ok(header.kind)
    }

    fn return_credits(&mut self) {
        let mut owing = mem::take(&mut self.owing);
        owing.retain(|&index| {
            self.live(index).is_some_and(|connection| connection.owes_credits())
                && !self.post(index, |connection, port| connection.send(port, wire::CREDITS, [0; 3], &[]))
        });
        self.owing = owing;
    }

    /// Serves the descriptors that are ready.
    fn survey(&mut self) {
        for token in self.poller.ready() {
            match token {
                Poller::TICK => self.redial(),
                news if news & NEWS != 0 => self.take_news((news & !NEWS) as usize),
                port => self.ports[port as usize].domain.silence_bell(),
            }
        }
    }

    fn take_news(&mut self, port: usize) {
        let device = Arc::clone(&self.ports[port].outlet.device);
        if device.take_news() {
            self.poller.remove(device.news());
            let ports = self.ports.iter().filter(|port| Arc::ptr_eq(&port.outlet.device, &device));
            let victims: Vec<usize> = ports.flat_map(|port| port.connections.values().copied()).collect();
            for index in victims {
                self.end(index, Err(TransportError::Broken("the adapter has failed".into())));
            }
        }
    }
}

fn limits_of(ports: &[Port]) -> Limits {
    let devices = || ports.iter().map(|port| &port.outlet.device);
    // Most adapters are atomic only with themselves, and peers may enter by any of ours.
    let is_one_device = devices().all(|device| Arc::ptr_eq(device, &ports[0].outlet.device));
    let can_atomic = devices().all(|device| match device.attributes.atomic_cap {
        ffi::ATOMIC_NONE => false,
        reach => reach == ffi::ATOMIC_GLOB || is_one_device,
    });
    let max_transfer =
        ports.iter().fold(1 << 30, |least, port| least.min(port.outlet.attributes.max_msg_sz)) as usize;
    Limits {
        max_body: MAX_BODY,
        eager: MAX_BODY,
        max_transfer,
        can_read: true,
        can_write: true,
        can_atomic,
        is_offloaded: true,
    }
}

fn watch(ports: &[Port]) -> io::Result<Poller> {
    let poller = Poller::new()?;
    for (index, port) in ports.iter().enumerate() {
        poller.add(port.domain.bell(), index as u64, EpollFlags::EPOLLIN)?;
        if !ports[..index].iter().any(|earlier| Arc::ptr_eq(&earlier.outlet.device, &port.outlet.device)) {
            poller.add(port.outlet.device.news(), index as u64 | NEWS, EpollFlags::EPOLLIN)?;
        }
    }
    Ok(poller)
}

impl Transport for Verbs {
    fn address(&self) -> Vec<u8> {
        self.ports.iter().flat_map(|port| port.address.as_bytes()).copied().collect()
    }

    fn limits(&self) -> Limits {
        self.limits
    }

    fn connect(&mut self, peer: Contact<'_>) -> Result<Route, TransportError> {
        let theirs = <[PortAddress]>::ref_from_bytes(peer.address).ok();
        let theirs = theirs.filter(|ports| ports.len() <= Link::MAX_LANES.into());
        let theirs = theirs.ok_or(TransportError::Invalid("verbs address"))?;
        let ours: Vec<PortAddress> = self.ports.iter().map(|port| port.address).collect();
        let lanes = match self.local.name <= peer.name {
            true => wire::pair_ports(&ours, theirs),
            false => wire::pair_ports(theirs, &ours).into_iter().map(|(far, near)| (near, far)).collect(),
        };
        if lanes.is_empty() {
            return Err(TransportError::Absent("none of our ports is on a network of the peer's".into()));
        }
        for (lane, &(near, far)) in (0..).zip(&lanes) {
            self.dial(Link { peer: peer.name, lane }, near, theirs[far], peer.secret);
        }
        let names: Vec<String> = lanes.iter().map(|&(near, _)| self.ports[near].outlet.to_string()).collect();
        Ok(Route { lanes: lanes.len() as u8, description: names.join(", ") })
    }

    fn send(&mut self, link: Link, head: Head, body: &[u8]) -> Result<(), SendError> {
        assert!(body.len() <= MAX_BODY, "the body exceeds the transport's limit");
        let index = self.usable(link).ok_or(SendError::Lost)?;
        let is_taken = self.live(index).is_some_and(|connection| connection.credits.allow_frame())
            && self.post(index, |connection, port| connection.send(port, wire::FRAME, head, body));
        is_taken.then_some(()).ok_or(SendError::Full)
    }

    fn poll(&mut self, sink: &mut dyn FnMut(Event<'_>)) -> bool {
        let now = Instant::now();
        if now >= self.next_survey {
            self.next_survey = now + SURVEY_GAP;
            self.survey();
        }
        let halted = self.ending.len();
        let (mut moved, mut is_drained) = (halted > 0 || !self.barred.is_empty(), true);
        let mut completions = [ffi::ibv_wc::default(); BATCH];
        for port in 0..self.ports.len() {
            let count = self.ports[port].poll(&mut completions);
            completions[..count].iter().for_each(|completion| self.handle(port, completion, sink));
            (moved, is_drained) = (moved || count > 0, is_drained && count < BATCH);
        }
        self.return_credits();
        if is_drained && halted > 0 {
            let indices: Vec<usize> = self.ending.drain(..halted).collect();
            indices.into_iter().for_each(|index| self.bury(index, sink));
        }
        self.barred.drain(..).for_each(|(link, error)| sink(Event::Lost { link, error }));
        moved
    }

    fn holds_output(&self) -> bool {
        false
    }

    fn flush(&mut self) {}

    fn arm(&mut self) -> Option<Duration> {
        self.cache.sweep();
        self.next_survey = Instant::now();
        let can_sleep =
            self.ending.is_empty() && self.barred.is_empty() && self.ports.iter_mut().all(Port::arm);
        (!can_sleep).then_some(Duration::ZERO)
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        Some(self.poller.as_fd())
    }

    fn sever(&mut self, link: Link) {
        let error = TransportError::severed();
        match self.indices.get(&link) {
            Some(&index) => self.end(index, Err(error)),
            None => self.bar(link, error),
        }
    }

    fn close(&mut self) -> bool {
        let mut is_done = true;
        for index in 0..self.connections.len() {
            if self.live(index).is_some_and(|connection| !connection.said_goodbye) {
                self.post(index, |connection, port| {
                    connection.said_goodbye = true;
                    connection.send(port, wire::GOODBYE, [0; 3], &[])
                });
            }
            is_done &= self.live(index).is_none_or(|it| !it.is_open || (it.said_goodbye && it.is_idle()));
        }
        is_done
    }

    unsafe fn expose(&mut self, at: *mut u8, len: usize, writable: bool) -> Result<Exposure, TransportError> {
        let entrance = |regions: &Vec<Region>| Entrance {
            origin: None,
            key: regions.iter().flat_map(|region| region.remote_key().to_ne_bytes()).collect(),
            takes_atomics: self.limits.can_atomic,
        };
        // SAFETY: our caller makes the same promise.
        unsafe { self.cache.expose(at, len, writable, entrance) }
    }

    fn conceal(&mut self, exposure: Exposure) {
        self.cache.conceal(exposure);
    }

    unsafe fn start(
        &mut self,
        link: Link,
        operation: Operation<'_>,
        token: u64,
    ) -> Result<(), TransportError> {
        let is_transfer = !operation.action.is_atomic();
        if !is_transfer && !self.limits.can_atomic {
            return Err(TransportError::Unsupported);
        }
        let index = self.usable(link).ok_or_else(TransportError::link_ended)?;
        let ready = self.connections[index].as_ref().filter(|it| it.has_room(&self.ports[it.port]));
        let Some(&Connection { port, peer: Some(peer), .. }) = ready else {
            return Err(TransportError::Busy);
        };
        let target = registration::target(&operation, peer.port.index.into())?;
        if is_transfer {
            // SAFETY: our caller leaves the memory to us until `Done`, before which the lease is released.
            let lease = unsafe {
                self.cache.acquire(operation.local, operation.len, operation.action == Action::Read)
            }?;
            let key = self.cache.handle(&lease)[port].local_key();
            // SAFETY: as above.
            self.post(index, |connection, port| unsafe {
                connection.transfer(port, &operation, target, (lease, key), token)
            });
        } else {
            // SAFETY: our caller leaves the memory to us until `Done`.
            self.post(index, |connection, port| unsafe {
                connection.atomic(port, &operation, target, token)
            });
        }
        Ok(())
    }
}
