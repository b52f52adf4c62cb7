//! `-pmi-port`: ranks call a port on loopback and name themselves by their `PMI_ID`. The protocol has no
//! other proof, so that number is random.

use std::{
    collections::{BTreeMap, HashMap},
    io::{self, ErrorKind},
    net::{Ipv4Addr, SocketAddr},
    os::fd::AsRawFd,
};

use mio::{
    Interest, Registry,
    net::{TcpListener, TcpStream},
    unix::SourceFd,
};
use obelia_pmi::wire::Decoder;

use crate::source::Source;

/// Callers that may stay silent besides one for each rank. The oldest makes room for a new one.
const SPARE_CALLERS: usize = 64;

/// Longer than the first line of any client.
const GREETING_BYTES: usize = 128;

pub struct Port {
    listener: TcpListener,
    /// The index of the rank that has each `PMI_ID`.
    ranks: HashMap<u32, usize>,
    /// Connections that have yet to name a rank, oldest first.
    callers: BTreeMap<usize, TcpStream>,
    calls: usize,
}

impl Port {
    pub fn open(registry: &Registry) -> io::Result<Self> {
        let listener = TcpListener::bind(SocketAddr::from((Ipv4Addr::LOCALHOST, 0)))?;
        Source::PmiPort.watch(0, &listener, Interest::READABLE, registry)?;
        Ok(Self { listener, ranks: HashMap::new(), callers: BTreeMap::new(), calls: 0 })
    }

    /// Expects a call from the rank with this index, and returns its `PMI_PORT` and `PMI_ID`.
    pub fn admit(&mut self, index: usize) -> io::Result<(SocketAddr, u32)> {
        loop {
            // Clients read it into a C `int`.
            let id = getrandom::u32().map_err(io::Error::other)? >> 1;
            if *self.ranks.entry(id).or_insert(index) == index {
                return Ok((self.listener.local_addr()?, id));
            }
        }
    }

    /// Takes the calls that wait.
    pub fn accept(&mut self, registry: &Registry) {
        while let Ok((stream, _)) = self.listener.accept() {
            self.calls += 1;
            if Source::PmiCaller.watch(self.calls, &stream, Interest::READABLE, registry).is_ok() {
                self.callers.insert(self.calls, stream);
            }
            if self.callers.len() > self.ranks.len() + SPARE_CALLERS {
                self.callers.pop_first();
            }
        }
    }

    /// Looks at what a caller has sent. If that names a rank, returns the rank's index and the connection,
    /// with all its bytes still unread. A stranger is dropped.
    pub fn identify(&mut self, caller: usize, registry: &Registry) -> Option<(usize, TcpStream)> {
        let mut bytes = [0; GREETING_BYTES];
        let length = match self.callers.get(&caller)?.peek(&mut bytes) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return None,
            peeked => peeked.unwrap_or(0),
        };
        let mut decoder = Decoder::default();
        decoder.feed(&bytes[..length]);
        let greeting = decoder.next_message();
        if greeting == Ok(None) && (1..GREETING_BYTES).contains(&length) {
            return None;
        }
        let stream = self.callers.remove(&caller)?;
        let (_, greeting) = greeting.ok()??;
        let index = *self.ranks.get(&greeting.require("pmiid").ok()?)?;
        stream.set_nodelay(true).ok()?;
        registry
            .reregister(
                &mut SourceFd(&stream.as_raw_fd()),
                Source::Pmi.token(index),
                Interest::READABLE | Interest::WRITABLE,
            )
            .ok()?;
        Some((index, stream))
    }
}
