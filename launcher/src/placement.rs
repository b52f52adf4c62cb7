//! Deals ranks to hosts.

use std::collections::{HashMap, VecDeque};

use anyhow::{Context, Result, bail, ensure};
use obelia_pmi::NodeMap;
use obelia_proxy::binding::Request;

use crate::{
    hosts::{Entry, HostList},
    plan::Host,
    surroundings::Surroundings,
};

/// More than the largest machines have cores.
pub const MAX_RANKS: u32 = 1 << 24;

pub fn check_size(ranks: u64) -> Result<()> {
    ensure!(ranks <= MAX_RANKS.into(), "a job of {ranks} ranks is past the limit of {MAX_RANKS}");
    Ok(())
}

/// The distinct hosts of a job, in the order of their first mention.
pub struct Roster<'a> {
    pub hosts: Vec<Host>,
    /// Two ports of one name may well be two containers.
    indices: HashMap<(String, Option<u16>), u32>,
    request: &'a Request,
    surroundings: &'a Surroundings,
}

impl<'a> Roster<'a> {
    pub fn new(request: &'a Request, surroundings: &'a Surroundings) -> Self {
        Self { hosts: Vec::new(), indices: HashMap::new(), request, surroundings }
    }

    /// Adds a mention of a host, and returns the host's index.
    pub fn enroll(&mut self, entry: &Entry) -> u32 {
        let Entry { name, port, .. } = entry.clone();
        let index = *self.indices.entry((name.clone(), port)).or_insert_with(|| {
            self.hosts.push(Host { name, slots: 0, user: None, port, is_local: false, binding: None });
            self.hosts.len() as u32 - 1
        });
        let host = &mut self.hosts[index as usize];
        host.slots = host.slots.saturating_add(entry.slots());
        host.user = host.user.take().or_else(|| entry.user.clone());
        host.is_local = host.user.is_none() && port.is_none() && self.surroundings.is_this_host(&host.name);
        let own_request = || Some(Request { bind: entry.bind.clone()?, ..self.request.clone() });
        host.binding = host.binding.take().or_else(own_request);
        index
    }

    /// Refuses a host with more ranks than slots.
    pub fn check_slots(&self, hosts_of_ranks: &[u32]) -> Result<()> {
        let mut ranks = vec![0; self.hosts.len()];
        hosts_of_ranks.iter().for_each(|&host| ranks[host as usize] += 1);
        match self.hosts.iter().zip(ranks).find(|(host, ranks)| *ranks > host.slots) {
            Some((host, ranks)) => {
                bail!("{} would get {ranks} ranks, but has {} slots", host.name, host.slots)
            }
            None => Ok(()),
        }
    }

    /// Gives hosts their node numbers, in the order of their first ranks. Those without ranks come last.
    pub fn number(self, mut hosts_of_ranks: Vec<u32>) -> (Vec<Host>, NodeMap) {
        let mut numbers: Vec<Option<u32>> = vec![None; self.hosts.len()];
        let mut used = 0;
        for host in &mut hosts_of_ranks {
            *host = *numbers[*host as usize].get_or_insert_with(|| {
                used += 1;
                used - 1
            });
        }
        let mut numbered: Vec<(Option<u32>, Host)> = numbers.into_iter().zip(self.hosts).collect();
        numbered.sort_by_key(|(number, _)| number.unwrap_or(u32::MAX));
        (numbered.into_iter().map(|(_, host)| host).collect(), NodeMap::from_nodes(&hosts_of_ranks))
    }
}

/// A host's index, and the ranks that it takes before the list starts over.
#[derive(Clone, Copy)]
struct Turn {
    host: u32,
    slots: u32,
}

/// Yields the host of one rank after another, starting over when the slots run out.
pub struct Dealer {
    lap: Vec<Turn>,
    rest_of_lap: VecDeque<Turn>,
    /// The ranks that hosts with `max_slots` can still take.
    room: HashMap<u32, u32>,
    /// Whether a host takes one rank a turn, and does not fill its slots first.
    by_host: bool,
}

impl Dealer {
    pub fn new(list: &HostList, roster: &mut Roster, by_host: bool) -> Self {
        let mut room = HashMap::new();
        let turn = |entry: &Entry| {
            let host = roster.enroll(entry);
            room.extend(entry.max_slots.map(|most| (host, most)));
            Turn { host, slots: entry.slots() }
        };
        Self { lap: list.entries.iter().map(turn).collect(), rest_of_lap: VecDeque::new(), room, by_host }
    }

    pub fn deal(&mut self, ranks: usize) -> Result<Vec<u32>> {
        let full = || format!("the hosts' max_slots leave no room for {ranks} ranks");
        (0..ranks).map(|_| self.next().with_context(full)).collect()
    }
}

impl Iterator for Dealer {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        loop {
            if self.rest_of_lap.is_empty() {
                self.lap.retain(|turn| self.room.get(&turn.host) != Some(&0));
                self.rest_of_lap.extend(&self.lap);
            }
            let Turn { host, slots } = self.rest_of_lap.pop_front()?;
            match self.room.get_mut(&host) {
                Some(0) => continue,
                Some(room) => *room -= 1,
                None => {}
            }
            match slots - 1 {
                0 => {}
                slots if self.by_host => self.rest_of_lap.push_back(Turn { host, slots }),
                slots => self.rest_of_lap.push_front(Turn { host, slots }),
            }
            return Some(host);
        }
    }
}

/// Renumbers ranks so that hosts take them in turn, each keeping its count.
pub fn number_across_hosts(hosts_of_ranks: &mut [u32]) {
    let mut earlier: HashMap<u32, u32> = HashMap::new();
    let round = |&host: &u32| (*earlier.entry(host).and_modify(|ranks| *ranks += 1).or_default(), host);
    let mut rounds: Vec<(u32, u32)> = hosts_of_ranks.iter().map(round).collect();
    rounds.sort_unstable();
    hosts_of_ranks.iter_mut().zip(rounds).for_each(|(host, (_, next))| *host = next);
}
