//! What verbs peers tell each other: addresses, greetings, frame headers and keys.

use std::net::Ipv6Addr;

use zerocopy::{
    FromBytes, Immutable, IntoBytes, KnownLayout,
    little_endian::{U16, U32},
};

use super::ffi::Gid;
use crate::{Head, Link, Name, Secret};

pub const MAX_BODY: usize = 8192;

/// How to reach one port of a process. A transport's address is a list of these.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct PortAddress {
    pub gid: Gid,
    /// The queue pair that takes greetings.
    pub door: U32,
    /// Random. The adapter drops datagrams that lack it, and packets are numbered from it.
    pub door_key: U32,
    pub lid: U16,
    /// Its place in the list.
    pub index: u8,
    pub mtu: u8,
    /// How many reads and atomics it serves at once on a connection.
    pub read_depth: u8,
    pub is_ethernet: u8,
    pub is_far: u8,
}

impl PortAddress {
    /// The InfiniBand subnet, or a guess at the IP network.
    fn network(&self) -> &[u8] {
        &self.gid[..if Ipv6Addr::from(self.gid).to_ipv4_mapped().is_some() { 15 } else { 8 }]
    }
}

/// Pairs ports into lanes, as indices into the two lists. Both ends pass the lower name's first.
///
/// Ports on one network are preferred to routed ones, and then those near their ranks.
pub fn pair_ports(low: &[PortAddress], high: &[PortAddress]) -> Vec<(usize, usize)> {
    let cost = |&(a, b): &(usize, usize)| {
        let (a, b) = (&low[a], &high[b]);
        let is_routed = a.network() != b.network();
        let can_talk = a.is_ethernet == b.is_ethernet && (a.is_ethernet != 0 || !is_routed);
        can_talk.then_some((is_routed, u16::from(a.is_far) + u16::from(b.is_far)))
    };
    let pairs = (0..low.len()).flat_map(|a| (0..high.len()).map(move |b| (a, b)));
    let least = pairs.clone().filter_map(|pair| cost(&pair)).min();
    let mut lanes: Vec<(usize, usize)> = Vec::new();
    for (a, b) in pairs.filter(|pair| least.is_some() && cost(pair) == least) {
        if lanes.iter().all(|lane| lane.0 != a && lane.1 != b) {
            lanes.push((a, b));
        }
    }
    lanes
}

/// A datagram that names the sender's queue pair for a link. It proves the callee's secret.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Greeting {
    pub offer: Offer,
    proof: [u8; 32],
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C, packed)]
pub struct Offer {
    pub from: Name,
    pub to: Name,
    pub lane: u8,
    /// An answer also says that the queue pair is ready to receive.
    pub is_answer: u8,
    pub pair: U32,
    pub port: PortAddress,
}

impl Offer {
    pub fn link(&self) -> Link {
        Link { peer: self.from, lane: self.lane }
    }
}

impl Greeting {
    pub fn new(offer: Offer, secret: &Secret) -> Self {
        Self { offer, proof: secret.prove(offer.as_bytes()) }
    }

    pub fn proves(&self, secret: &Secret) -> bool {
        secret.accepts(self.offer.as_bytes(), &self.proof)
    }
}

/// What starts every message on a connection.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Header {
    pub kind: u32,
    /// How many more frames the receiver of this may send.
    pub credits: u32,
    pub head: Head,
}

pub const FRAME: u32 = 0;
pub const CREDITS: u32 = 1;
pub const GOODBYE: u32 = 2;

#[cfg(test)]
mod tests {
    use super::*;

    fn port(gid: &str, is_ethernet: u8, is_far: u8) -> PortAddress {
        PortAddress {
            gid: gid.parse::<Ipv6Addr>().unwrap().octets(),
            is_ethernet,
            is_far,
            ..Default::default()
        }
    }

    #[test]
    fn ports_of_one_subnet_pair_near_with_near() {
        let ports = [port("fe80::1", 0, 0), port("fe80::2", 0, 0), port("fe80::3", 0, 1)];
        assert_eq!(pair_ports(&ports, &ports), [(0, 0), (1, 1)]);
    }

    #[test]
    fn separate_rails_pair_by_network_even_if_that_is_far() {
        let low = [port("::ffff:10.0.0.1", 1, 0), port("::ffff:10.0.1.1", 1, 1)];
        let high = [port("::ffff:10.0.1.2", 1, 0), port("::ffff:10.0.0.2", 1, 1)];
        assert_eq!(pair_ports(&low, &high), [(0, 1), (1, 0)]);
    }

    #[test]
    fn only_ethernet_is_routed() {
        assert_eq!(pair_ports(&[port("::ffff:10.0.0.1", 1, 0)], &[port("::ffff:10.9.0.1", 1, 0)]), [(0, 0)]);
        assert_eq!(pair_ports(&[port("fe80::1", 0, 0)], &[port("fec0::1", 0, 0), port("fe80::2", 1, 0)]), []);
    }
}
