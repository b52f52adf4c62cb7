//! Which addresses we offer, and which of a peer's we call.
//!
//! Each of the fastest networks that both hosts are on is a lane. Both ends work the lanes out from the same two
//! addresses, so they agree on their number and order without a word.

use std::{
    cmp::Reverse,
    fs,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    path::Path,
};

use nix::{ifaddrs::getifaddrs, net::if_::InterfaceFlags, sys::socket::SockaddrStorage};
use obelia_settings::network::IFACE;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, little_endian::U16};

use crate::{Link, TransportError};

/// With this many, a card still fits in an MPI port name. The fastest are kept.
const MAX_ATTACHMENTS: usize = 7;

/// One address of one interface.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Attachment {
    /// IPv4 addresses are mapped into IPv6.
    ip: [u8; 16],
    /// How many leading bits of `ip` name the network.
    prefix: u8,
    /// The same for all addresses of one interface.
    interface: u8,
    /// 0 for a virtual interface, otherwise 1 more than its speed in Gbit/s.
    merit: U16,
}

impl Attachment {
    fn new(ip: IpAddr, mask: IpAddr, interface: u8, merit: u16) -> Self {
        let mapped = |ip: IpAddr| match ip {
            IpAddr::V4(ip) => ip.to_ipv6_mapped(),
            IpAddr::V6(ip) => ip,
        };
        let prefix = 128 - mapped(mask).to_bits().trailing_zeros() as u8;
        Self { ip: mapped(ip).octets(), prefix, interface, merit: merit.into() }
    }

    fn ip(&self) -> IpAddr {
        Ipv6Addr::from(self.ip).to_canonical()
    }

    fn network(&self) -> (u128, u8) {
        let host_bits = u128::MAX.checked_shr(self.prefix.into()).unwrap_or(0);
        (u128::from_be_bytes(self.ip) & !host_bits, self.prefix)
    }
}

/// Lists our addresses, loopback aside, on the interfaces that the user allows.
pub fn attachments() -> Result<Vec<Attachment>, TransportError> {
    let setting = IFACE.get()?;
    let wanted: Vec<&str> = setting.split(',').map(str::trim).filter(|name| !name.is_empty()).collect();
    let ip = |address: Option<SockaddrStorage>| -> Option<IpAddr> {
        let address = address?;
        let v4 = address.as_sockaddr_in().map(|address| address.ip().into());
        v4.or_else(|| address.as_sockaddr_in6().map(|address| address.ip().into()))
    };
    let mut usable: Vec<String> = Vec::new();
    let mut found: Vec<Attachment> = Vec::new();
    for entry in getifaddrs().map_err(TransportError::cannot("list the network interfaces"))? {
        let (Some(address), Some(mask)) = (ip(entry.address), ip(entry.netmask)) else { continue };
        // A link-local address means nothing without the caller's own name for the link.
        let link_local = matches!(address, IpAddr::V6(address) if address.is_unicast_link_local());
        if link_local || !entry.flags.contains(InterfaceFlags::IFF_UP | InterfaceFlags::IFF_LOWER_UP) {
            continue;
        }
        let name = entry.interface_name;
        let interface = usable.iter().position(|known| *known == name).unwrap_or_else(|| {
            usable.push(name.clone());
            usable.len() - 1
        });
        if !address.is_loopback() && (wanted.is_empty() || wanted.contains(&name.as_str())) {
            found.push(Attachment::new(address, mask, interface as u8, merit(&name)));
        }
    }
    if !wanted.is_empty() && !usable.iter().any(|name| wanted.contains(&name.as_str())) {
        return Err(TransportError::Refused(format!(
            "{}={setting}: no such interface is up and has an address; this host has {}",
            IFACE.about.variable,
            usable.join(", ")
        )));
    }
    found.dedup_by_key(|attachment| (attachment.interface, attachment.network()));
    found.sort_by_key(|attachment| Reverse(attachment.merit.get()));
    found.truncate(MAX_ATTACHMENTS);
    Ok(found)
}

fn merit(interface: &str) -> u16 {
    let folder = Path::new("/sys/class/net").join(interface);
    if !folder.join("device").exists() && !folder.join("bonding").exists() {
        return 0;
    }
    let megabits = fs::read_to_string(folder.join("speed")).ok().and_then(|text| text.trim().parse().ok());
    u16::try_from(1 + megabits.unwrap_or(0_u32) / 1000).unwrap_or(1)
}

/// Where a process listens.
#[derive(Clone, Debug)]
pub struct Address {
    pub port: u16,
    /// The most lanes that it wants to any peer.
    pub lanes: u8,
    pub attachments: Vec<Attachment>,
}

/// Where to call for one lane.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Targets {
    /// Called at once.
    pub likely: Vec<SocketAddr>,
    /// Called if those fail or are slow: a network may only seem to be shared.
    pub others: Vec<SocketAddr>,
}

impl Address {
    pub fn encode(&self) -> Vec<u8> {
        [&self.port.to_le_bytes(), self.lanes.as_bytes(), self.attachments.as_bytes()].concat()
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (&[low, high, lanes], rest) = bytes.split_first_chunk()?;
        let attachments = <[Attachment]>::ref_from_bytes(rest).ok()?.to_vec();
        let address = Self { port: u16::from_le_bytes([low, high]), lanes, attachments };
        (lanes > 0 && address.attachments.len() <= MAX_ATTACHMENTS).then_some(address)
    }

    /// Plans the lanes to `peer`. There is at least one.
    pub fn lanes_to(&self, peer: &Self) -> Vec<Targets> {
        // An address that both have, like that of docker0, would lead back to our own host.
        let (ours, theirs) = (self.apart_from(peer), peer.apart_from(self));
        let at = |ip: IpAddr| SocketAddr::new(ip, peer.port);
        if theirs.is_empty() || (ours.is_empty() && !self.attachments.is_empty()) {
            return vec![Targets { likely: vec![at(Ipv4Addr::LOCALHOST.into())], others: Vec::new() }];
        }
        let mut shared = shared_networks(&ours, &theirs);
        shared.truncate(self.lanes.min(peer.lanes).min(Link::MAX_LANES).into());
        let others = theirs.iter().map(Attachment::ip).filter(|ip| !shared.contains(ip)).map(at).collect();
        let lane = |&ip: &IpAddr| Targets { likely: vec![at(ip)], others: Vec::new() };
        let mut lanes: Vec<Targets> = shared.iter().map(lane).collect();
        match lanes.first_mut() {
            Some(first) => first.others = others,
            None => lanes.push(Targets { likely: others, others: Vec::new() }),
        }
        lanes
    }

    fn apart_from(&self, other: &Self) -> Vec<Attachment> {
        let is_own = |ours: &&Attachment| other.attachments.iter().all(|theirs| theirs.ip != ours.ip);
        self.attachments.iter().filter(is_own).copied().collect()
    }
}

/// The peer's address on each of the fastest networks that we share. No interface serves twice.
fn shared_networks(ours: &[Attachment], theirs: &[Attachment]) -> Vec<IpAddr> {
    let mut pairs: Vec<(&Attachment, &Attachment)> =
        ours.iter().flat_map(|near| theirs.iter().map(move |far| (near, far))).collect();
    pairs.retain(|(near, far)| near.network() == far.network());
    // A stripe on a slower network would hold up the whole message.
    let merit = |(near, far): &(&Attachment, &Attachment)| near.merit.get().min(far.merit.get());
    let best = pairs.iter().map(merit).max();
    pairs.retain(|pair| Some(merit(pair)) == best);
    // The order is the same when the two ends swap places.
    pairs.sort_by_key(|(near, far)| (near.ip.min(far.ip), near.ip.max(far.ip)));
    let mut chosen: Vec<(&Attachment, &Attachment)> = Vec::new();
    for (near, far) in pairs {
        let overlaps = |(a, b): &(&Attachment, &Attachment)| {
            a.interface == near.interface || b.interface == far.interface || a.network() == near.network()
        };
        if !chosen.iter().any(overlaps) {
            chosen.push((near, far));
        }
    }
    chosen.iter().map(|(_, far)| far.ip()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each entry is an interface number, an address and a merit.
    fn host(entries: &[(u8, &str, u16)]) -> Address {
        let attach = |&(interface, ip, merit): &(u8, &str, u16)| {
            let ip: IpAddr = ip.parse().unwrap();
            let mask = if ip.is_ipv4() { "255.255.255.0" } else { "ffff:ffff:ffff:ffff::" };
            Attachment::new(ip, mask.parse().unwrap(), interface, merit)
        };
        let address = Address { port: 7, lanes: 4, attachments: entries.iter().map(attach).collect() };
        Address::decode(&address.encode()).unwrap()
    }

    fn likely(from: &Address, to: &Address) -> Vec<String> {
        let ips = |lane: &Targets| lane.likely.iter().map(|at| at.ip().to_string()).collect::<Vec<_>>();
        from.lanes_to(to).iter().map(|lane| ips(lane).join(" ")).collect()
    }

    #[test]
    fn ranks_of_one_machine_use_loopback() {
        let machine = host(&[(0, "10.0.0.1", 2), (1, "10.1.0.1", 2)]);
        assert_eq!(likely(&machine, &machine), ["127.0.0.1"]);
        assert_eq!(likely(&host(&[]), &host(&[])), ["127.0.0.1"]);
    }

    #[test]
    fn an_address_that_both_hosts_have_is_never_called() {
        let a = host(&[(0, "172.17.0.1", 9), (1, "10.0.0.1", 2)]);
        let b = host(&[(0, "172.17.0.1", 9), (1, "10.0.0.2", 2)]);
        assert_eq!(a.lanes_to(&b), [Targets { likely: vec!["10.0.0.2:7".parse().unwrap()], others: vec![] }]);
    }

    #[test]
    fn both_ends_number_the_shared_networks_alike() {
        let a = host(&[(0, "10.0.0.1", 2), (0, "fd00::1", 2), (1, "10.1.0.9", 2)]);
        let b = host(&[(0, "10.1.0.2", 2), (1, "fd00::2", 2), (1, "10.0.0.2", 2)]);
        assert_eq!(likely(&a, &b), ["10.0.0.2", "10.1.0.2"]);
        assert_eq!(likely(&b, &a), ["10.0.0.1", "10.1.0.9"]);
    }

    #[test]
    fn a_slower_network_is_only_a_fallback() {
        let a = host(&[(0, "10.0.0.1", 2), (1, "10.1.0.1", 101)]);
        let b = host(&[(0, "10.0.0.2", 2), (1, "10.1.0.2", 101)]);
        assert_eq!(likely(&a, &b), ["10.1.0.2"]);
        assert_eq!(a.lanes_to(&b)[0].others, ["10.0.0.2:7".parse().unwrap()]);
    }

    #[test]
    fn a_routed_peer_is_called_at_all_its_addresses() {
        let b = host(&[(0, "10.2.0.2", 2), (1, "fd00::2", 2)]);
        assert_eq!(likely(&host(&[(0, "10.0.0.1", 2)]), &b), ["10.2.0.2 fd00::2"]);
    }

    #[test]
    fn a_damaged_address_is_refused() {
        let bytes = host(&[(0, "10.0.0.1", 2)]).encode();
        assert!(Address::decode(&bytes[..bytes.len() - 1]).is_none());
        assert!(Address::decode(&[7, 0, 0]).is_none());
    }
}
