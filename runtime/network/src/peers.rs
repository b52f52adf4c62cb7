//! Turns what transports report about links into what the protocols hear about peers.

use std::mem;

use obelia_transport::{self as transport, Link, TransportError, tell_user};
use rustc_hash::FxHashMap;

use crate::{
    Event, Kind, NetworkError, Peer, directory::Directory, endpoint::Endpoint, ledger::STATUS,
    transfers::Transfers,
};

pub struct Peers {
    pub directory: Directory,
    pub endpoints: FxHashMap<Peer, Endpoint>,
    /// The endpoints that have something to do.
    pub listed: Vec<Peer>,
    /// The endpoints whose loss is to be announced.
    pub lost: Vec<Peer>,
    pub transfers: Transfers,
    is_verbose: bool,
}

impl Peers {
    pub fn new(directory: Directory, is_verbose: bool) -> Self {
        let (endpoints, listed, lost, transfers) = Default::default();
        Self { directory, endpoints, listed, lost, transfers, is_verbose }
    }

    /// Marks an endpoint as having something to do.
    pub fn list(&mut self, peer: Peer) {
        if self.endpoints.get_mut(&peer).is_some_and(|endpoint| !mem::replace(&mut endpoint.is_listed, true))
        {
            self.listed.push(peer);
        }
    }

    /// Takes in an event of the transport with the index `carrier`.
    #[inline]
    pub fn handle(
        &mut self,
        carrier: usize,
        kind: Kind,
        event: transport::Event<'_>,
        sink: &mut dyn FnMut(Event<'_>),
    ) {
        match event {
            transport::Event::Frame { link, head, body } => {
                let (peer, endpoint) = self.endpoint(carrier, link);
                let is_first = !endpoint.is_joined();
                if endpoint.receive(link.lane, head, body) {
                    sink(Event::Frame { peer, head, body });
                }
                if head[0] == STATUS || endpoint.is_due() {
                    self.list(peer);
                }
                if is_first {
                    self.report_choice(peer, &format!("{kind}, over which it called"));
                }
            }
            transport::Event::Done { token, result } => {
                let peer = self.transfers.peer_of(token).expect("a transport ends an operation once");
                let endpoint = self.endpoints.get_mut(&peer).expect("an operation has an endpoint");
                self.transfers.take_back(&mut endpoint.queue, token, result);
                self.list(peer);
            }
            transport::Event::Closed { link } => {
                let (peer, endpoint) = self.endpoint(carrier, link);
                endpoint.note_closed();
                self.list(peer);
            }
            transport::Event::Lost { link, error } => {
                let (peer, endpoint) = self.endpoint(carrier, link);
                if endpoint.carrier == carrier && endpoint.lose_lane(link.lane, error.clone()) {
                    let news = format!(
                        "lost {kind} lane {} to {}: {error}",
                        link.lane,
                        self.directory.describe(peer)
                    );
                    tell_user(self.directory.identity.rank, &news);
                }
                self.list(peer);
            }
        }
    }

    /// Reports finished transfers, and then lost peers. Returns whether there were any.
    #[inline]
    pub fn announce(&mut self, sink: &mut dyn FnMut(Event<'_>)) -> bool {
        if self.transfers.finished.is_empty() && self.lost.is_empty() {
            return false;
        }
        for (peer, token, result) in mem::take(&mut self.transfers.finished) {
            sink(Event::Done { token, result: result.map_err(|cause| self.access_error(peer, cause)) });
        }
        for peer in self.lost.drain(..) {
            let error = NetworkError::Lost {
                peer: self.directory.describe(peer),
                cause: self.endpoints[&peer].cause(),
            };
            sink(Event::Lost { peer, error });
        }
        true
    }

    pub fn access_error(&self, peer: Peer, cause: TransportError) -> NetworkError {
        NetworkError::Access { peer: self.directory.describe(peer), cause }
    }

    pub fn report_choice(&self, peer: Peer, choice: &str) {
        if self.is_verbose {
            tell_user(
                self.directory.identity.rank,
                &format!("to {}: {choice}", self.directory.describe(peer)),
            );
        }
    }

    #[inline]
    fn endpoint(&mut self, carrier: usize, link: Link) -> (Peer, &mut Endpoint) {
        let peer = self.directory.peer(link.peer);
        (peer, self.endpoints.entry(peer).or_insert_with(|| Endpoint::new(link.peer, carrier)))
    }
}
