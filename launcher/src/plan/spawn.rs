//! The plan of a job that `MPI_Comm_spawn` asks for.

use std::{env, ffi::OsString, path::Path};

use anyhow::{Context, Result, ensure};
use obelia_proxy::binding::{Bind, Request};

use super::{Host, Plan, Section, Stdin};
use crate::{
    hosts::{Entry, HostList},
    placement::{self, Dealer, Roster},
    surroundings::Surroundings,
};

/// One program of a spawn.
#[derive(Clone, Debug)]
pub struct SpawnCommand {
    /// Its ranks.
    pub count: u32,
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// Its info. The keys that count are `host`, `hosts`, `hostfile`, `wdir`, `path` and `env`.
    pub info: Vec<(String, String)>,
}

impl SpawnCommand {
    fn info(&self, key: &str) -> Option<&str> {
        self.info.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }
}

impl Plan {
    /// The plan of a spawned job. Ranks that name no host take the slots after the `started` ones.
    pub fn spawned(&self, commands: Vec<SpawnCommand>, started: u32) -> Result<Self> {
        let size: u64 = commands.iter().map(|command| u64::from(command.count)).sum();
        ensure!(size > 0, "a spawn needs at least one rank");
        placement::check_size(size)?;

        // Its ranks would be given the CPUs that the first job's ranks have.
        let binding = Request { bind: Bind::None, ..self.binding.clone() };
        let surroundings = Surroundings::of_this_process();
        let mut roster = Roster::new(&binding, &surroundings);
        let own = HostList { entries: self.hosts.iter().map(entry_of).collect() };
        let mut free_slots = Dealer::new(&own, &mut roster, false);
        free_slots.deal((u64::from(started) % own.slots()) as usize)?;

        let (mut sections, mut hosts_of_ranks) = (Vec::new(), Vec::new());
        for command in commands {
            let first = hosts_of_ranks.len() as u32;
            let section = self.spawned_section(&command, first);
            let named = match (command.info("host").or(command.info("hosts")), command.info("hostfile")) {
                (Some(text), _) => {
                    Some(HostList::parse(text, &own).with_context(|| format!("host {text:.200}"))?)
                }
                (None, Some(path)) => Some(HostList::read(&Path::new(&section.directory).join(path), &own)?),
                (None, None) => None,
            };
            let mut dealer = named.map(|list| Dealer::new(&list.with_details_from(&own), &mut roster, false));
            hosts_of_ranks.extend(dealer.as_mut().unwrap_or(&mut free_slots).deal(command.count as usize)?);
            sections.push(section);
        }
        let (hosts, placement) = roster.number(hosts_of_ranks);
        Ok(Self { sections, hosts, placement, binding, stdin: Stdin::Nobody, ..self.clone() })
    }

    fn spawned_section(&self, command: &SpawnCommand, first: u32) -> Section {
        let mut section = Section {
            ranks: first..first + command.count,
            command: command.command.clone(),
            ..self.sections[0].clone()
        };
        if let Some(directory) = command.info("wdir") {
            section.directory = Path::new(&section.directory).join(directory).into();
        }
        section
            .path
            .splice(..0, command.info("path").into_iter().flat_map(env::split_paths).map(OsString::from));
        for (name, value) in
            command.info("env").into_iter().flat_map(str::lines).filter_map(|line| line.split_once('='))
        {
            section.environment.unset.retain(|other| other != name);
            section.environment.set.retain(|(other, _)| other != name);
            section.environment.set.push((name.into(), value.into()));
        }
        section
    }
}

fn entry_of(host: &Host) -> Entry {
    Entry {
        slots: Some(host.slots),
        user: host.user.clone(),
        port: host.port,
        ..Entry::named(host.name.clone())
    }
}
