//! Gets one datagram to each new peer, and hears theirs.
//!
//! A wildcard is always posted. A directed post pairs either with the peer's wildcard or, if both
//! call at once, with its directed post; either way the peer has then heard it, so the two cases
//! need no telling apart.
//!
//! Probing names a finished post without claiming it, so of two threads that probe, one would find
//! no post to collect. Here probe and collect are one step under `&mut self`, and ids are never
//! used twice.

use rustc_hash::FxHashMap;

use super::nic::{Code, Datagram, Datagrams, Endpoint, Station};

/// How often a post that times out is made again.
const REPOSTS: u32 = 16;

/// What the end of a post brought.
#[derive(Debug, PartialEq, Eq)]
pub enum News {
    /// A swap, with what the peer posted.
    Swap { from: Station, datagram: Box<Datagram> },
    /// This endpoint's datagram cannot be delivered.
    Undeliverable(Endpoint),
}

pub struct Exchange {
    wildcard: Endpoint,
    posts: FxHashMap<u64, Posted>,
    last_id: u64,
}

struct Posted {
    endpoint: Endpoint,
    datagram: Datagram,
    reposts: u32,
}

impl Exchange {
    /// Starts to listen on an unbound endpoint.
    pub fn new(nic: &mut (impl Datagrams + ?Sized), wildcard: Endpoint) -> Result<Self, Code> {
        let mut exchange = Self { wildcard, posts: FxHashMap::default(), last_id: 0 };
        exchange.tell(nic, wildcard, [0; _])?;
        Ok(exchange)
    }

    /// Starts to deliver a datagram to the peer that `endpoint` is bound to. Once for each endpoint.
    pub fn tell(
        &mut self,
        nic: &mut (impl Datagrams + ?Sized),
        endpoint: Endpoint,
        datagram: Datagram,
    ) -> Result<(), Code> {
        self.post(nic, Posted { endpoint, datagram, reposts: 0 })
    }

    /// Whether anything but the wildcard is posted.
    pub fn is_telling(&self) -> bool {
        self.posts.len() > 1
    }

    /// Collects one finished post.
    pub fn poll(&mut self, nic: &mut (impl Datagrams + ?Sized)) -> Option<News> {
        let id = nic.probe_datagram()?;
        let endpoint = self.posts.get(&id)?.endpoint;
        let swap = match nic.test_datagram(endpoint, id) {
            Err(Code::NO_MATCH | Code::NOT_DONE) => return None,
            result => result.ok().flatten(),
        };
        let (posted, is_wildcard) = (self.posts.remove(&id)?, endpoint == self.wildcard);
        let is_due_again = is_wildcard || (swap.is_none() && posted.reposts < REPOSTS);
        let is_posted = is_due_again
            && self.post(nic, Posted { reposts: posted.reposts.wrapping_add(1), ..posted }).is_ok();
        match swap {
            Some((from, datagram)) => Some(News::Swap { from, datagram: datagram.into() }),
            None => (!is_posted).then_some(News::Undeliverable(endpoint)),
        }
    }

    fn post(&mut self, nic: &mut (impl Datagrams + ?Sized), posted: Posted) -> Result<(), Code> {
        self.last_id += 1;
        nic.post_datagram(posted.endpoint, self.last_id, &posted.datagram)?;
        self.posts.insert(self.last_id, posted);
        Ok(())
    }
}

#[cfg(all(test, loom))]
mod loom_tests;
