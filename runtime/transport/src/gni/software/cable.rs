//! What joins software NICs: TCP underneath and, given a seed, a network that misbehaves.

use std::{collections::VecDeque, os::fd::BorrowedFd, time::Duration};

use crate::{
    Contact, Event, Head, Link, Local, Name, Secret, SendError, Transport, TransportError, gni::nic::Station,
    tcp::Tcp,
};

/// The most runs of the NIC by which a packet is delayed. Later ones may overtake it.
const MAX_DELAY: u64 = 6;

pub struct Packet {
    /// Its destination, or its origin if it has arrived.
    pub peer: Station,
    pub head: Head,
    pub body: Vec<u8>,
}

/// The source of faults. Without a seed there are none.
pub struct Dice(Option<fastrand::Rng>);

impl Dice {
    /// True about one time in `times`.
    pub fn one_in(&mut self, times: u64) -> bool {
        self.0.as_mut().is_some_and(|random| random.u64(..times) == 0)
    }
}

pub struct Cable {
    tcp: Tcp,
    pub dice: Dice,
    /// Each with the runs that it has yet to wait.
    outbound: VecDeque<(u64, Packet)>,
    /// The stations that we found dead when sending.
    dead: Vec<Station>,
}

impl Cable {
    pub fn open(station: Station, local: Local, seed: Option<u64>) -> Result<Self, TransportError> {
        let tcp = Tcp::open(Local { name: link_to(station).peer, ..local })?;
        let dice = Dice(seed.map(|seed| fastrand::Rng::with_seed(seed ^ u64::from(local.name.rank) << 32)));
        Ok(Self { tcp, dice, outbound: VecDeque::new(), dead: Vec::new() })
    }

    pub fn route(&self) -> Vec<u8> {
        self.tcp.address()
    }

    pub fn add_route(&mut self, to: Station, secret: Secret, address: &[u8]) -> Result<(), TransportError> {
        self.tcp.connect(Contact { name: link_to(to).peer, secret, address }).map(drop)
    }

    pub fn send(&mut self, peer: Station, head: Head, body: Vec<u8>) {
        let delay = self.dice.0.as_mut().map_or(0, |random| random.u64(..=MAX_DELAY));
        self.outbound.push_back((delay, Packet { peer, head, body }));
        self.transmit();
    }

    /// Returns the packets that have arrived, and then the stations that have died.
    pub fn run(&mut self) -> (Vec<Packet>, Vec<Station>) {
        self.outbound.iter_mut().for_each(|(delay, _)| *delay = delay.saturating_sub(1));
        self.transmit();
        let mut arrived = Vec::new();
        self.tcp.poll(&mut |event| match event {
            Event::Frame { link, head, body } => {
                arrived.push(Packet { peer: station_of(link), head, body: body.into() })
            }
            Event::Lost { link, .. } | Event::Closed { link } if link.lane == 0 => {
                self.dead.push(station_of(link))
            }
            _ => {}
        });
        (arrived, std::mem::take(&mut self.dead))
    }

    pub fn needs_to_run(&self) -> bool {
        !self.outbound.is_empty() || !self.dead.is_empty() || self.tcp.holds_output()
    }

    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        self.tcp.descriptor()
    }

    pub fn arm(&mut self) -> Duration {
        let limit = self.tcp.arm().unwrap_or(Duration::MAX);
        if self.outbound.is_empty() && self.dead.is_empty() { limit } else { Duration::ZERO }
    }

    fn transmit(&mut self) {
        self.outbound.retain(|(delay, Packet { peer, head, body })| {
            *delay > 0
                || match self.tcp.send(link_to(*peer), *head, body) {
                    Ok(()) => false,
                    Err(SendError::Full) => true,
                    Err(SendError::Lost) => {
                        self.dead.push(*peer);
                        false
                    }
                }
        });
    }
}

fn link_to(station: Station) -> Link {
    Link { peer: Name { job: station.address.into(), rank: station.instance }, lane: 0 }
}

fn station_of(link: Link) -> Station {
    Station { address: link.peer.job as u32, instance: link.peer.rank }
}
