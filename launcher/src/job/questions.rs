//! Answers what ranks ask of `mpiexec`: names, and new worlds.

use std::collections::HashMap;

use anyhow::Result;
use obelia_pmi::{Answer, NameServer, NameService, Names, Program, Query, Spawn, Ticket};
use obelia_proxy::control::{Down, Letter, NodeId, WorldId};

use super::census::Census;
use super::meetings::Meetings;
use crate::plan::{Plan, SpawnCommand};

/// Where an answer goes.
#[derive(Clone, Copy, Debug)]
pub struct Asker {
    pub node: NodeId,
    pub world: WorldId,
    pub ticket: Ticket,
}

impl Asker {
    pub fn reply(self, answer: Answer) -> Down {
        Down::Letter(self.node, Letter::Answer(self.world, self.ticket, answer))
    }
}

#[derive(Default)]
pub struct Questions {
    /// Made by the first question about a name.
    names: Option<Box<dyn Names>>,
    meetings: Meetings,
    /// Who waits for each world that is starting.
    spawners: HashMap<WorldId, Asker>,
}

impl Questions {
    /// The orders that answer `query`, or that start the world which it asks for.
    pub fn ask(&mut self, asker: Asker, query: Query, census: &mut Census) -> Vec<Down> {
        let mut others = Vec::new();
        let answer = match query {
            Query::Publish { service, port } => {
                others = self.meetings.announce(&service, &port);
                self.names(census).publish(&service, &port)
            }
            Query::Lookup(service) => self.look_up(&service, census),
            Query::Unpublish(service) => self.names(census).unpublish(&service),
            Query::Offer { key, value } => {
                others.extend(self.meetings.offer(key, value));
                Answer::Done
            }
            Query::Await(key) => match self.look_up(&key, census) {
                Answer::Missing => {
                    self.meetings.wait(asker, key);
                    return Vec::new();
                }
                found => found,
            },
            Query::Meet { meeting, data } => return self.meetings.arrive(asker, meeting, data, census),
            Query::Fetch { .. } => Answer::Missing,
            Query::Spawn(spawn) => match plan(&spawn, census) {
                Ok(plan) => {
                    self.spawners.insert(census.worlds.len() as WorldId, asker);
                    return census.spawn(&plan, asker.world, spawn.preput).into();
                }
                Err(error) => Answer::Failed(format!("{error:#}")),
            },
        };
        others.push(asker.reply(answer));
        others
    }

    /// The answer to whoever spawned `world`, unless they have had one.
    pub fn settle_spawn(&mut self, world: WorldId, answer: Answer) -> Option<Down> {
        self.spawners.remove(&world).map(|asker| asker.reply(answer))
    }

    fn look_up(&mut self, name: &str, census: &Census) -> Answer {
        self.meetings.take(name).map_or_else(|| self.names(census).lookup(name), Answer::Value)
    }

    fn names(&mut self, census: &Census) -> &mut dyn Names {
        let open = || -> Box<dyn Names> {
            match &census.plan.pmi.name_server {
                Some(address) => Box::new(NameServer(address.clone())),
                None => Box::new(NameService::new(obelia_settings::startup::name_directory())),
            }
        };
        self.names.get_or_insert_with(open).as_mut()
    }
}

fn plan(spawn: &Spawn, census: &Census) -> Result<Plan> {
    let command = |program: &Program| SpawnCommand {
        count: program.count,
        command: [&program.command].into_iter().chain(&program.arguments).map(Into::into).collect(),
        info: program.info.clone(),
    };
    let running = census.worlds.iter().map(|record| record.world.size().saturating_sub(record.ended)).sum();
    let mut plan = census.plan.spawned(spawn.programs.iter().map(command).collect(), running)?;
    for (section, program) in plan.sections.iter_mut().zip(&spawn.programs) {
        section
            .environment
            .set
            .extend(program.environment.iter().map(|(name, value)| (name.into(), value.into())));
    }
    Ok(plan)
}
