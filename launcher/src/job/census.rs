//! The nodes and the worlds of a job, which grow in number as it spawns.

use std::{collections::HashMap, env, path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use obelia_pmi::Job;
use obelia_proxy::{
    control::{Down, Exit, InputRoute, Node, NodeId, Setup, Welcome, World, WorldId},
    remote::command::{launcher_for, starts_many},
};
use obelia_settings::launch::{FAN_OUT, GRACE_SECONDS, LOGIN_SECONDS, LOST_SECONDS};

use crate::plan::{Host, Launcher, Plan};

/// The number of the top proxy's node when it runs no ranks.
const RANKLESS_TOP: NodeId = NodeId::MAX;

/// A world and how far it has come.
pub struct Record {
    pub world: Arc<World>,
    pub started: u32,
    pub ended: u32,
    /// Whether its spawn failed, so that nothing it does counts.
    pub is_cancelled: bool,
    /// Empty unless the job itemizes.
    pub exits: Vec<Exit>,
}

pub struct Census {
    pub plan: Plan,
    pub setup: Arc<Setup>,
    pub worlds: Vec<Record>,
    /// By node number, each with whether its proxy has been asked for.
    hosts: Vec<(Host, bool)>,
    top: NodeId,
    /// Sets the job's worlds apart from those of every other job.
    name: String,
}

impl Census {
    pub fn new(plan: Plan) -> Result<Self> {
        let setup = Arc::new(setup(&plan)?);
        // A wrapper can only be put round a proxy that is a program of its own.
        let is_forked = |host: &Host| {
            host.is_local
                && launcher_for(&setup, host) == Launcher::Fork
                && plan.start.proxy_wrapper.is_empty()
        };
        Ok(Self {
            top: plan.hosts.iter().position(is_forked).map_or(RANKLESS_TOP, |node| node as NodeId),
            hosts: plan.hosts.iter().map(|host| (host.clone(), false)).collect(),
            name: format!("obelia-{:016x}", getrandom::u64().map_err(std::io::Error::other)?),
            worlds: Vec::new(),
            setup,
            plan,
        })
    }

    /// The node of the proxy that `mpiexec` forks.
    pub fn top(&self) -> NodeId {
        self.top
    }

    pub fn host_name(&self, node: NodeId) -> &str {
        self.hosts.get(node as usize).map_or("this host", |(host, _)| &host.name)
    }

    pub fn world(&self, world: WorldId) -> &World {
        &self.worlds[world as usize].world
    }

    pub fn has_ended(&self) -> bool {
        self.worlds.iter().rev().all(|record| record.ended >= record.world.size())
    }

    /// What the top proxy is told first.
    pub fn welcome(&mut self) -> Welcome {
        let host = match self.hosts.get(self.top as usize) {
            Some((host, _)) => host.clone(),
            None => Host {
                name: "localhost".into(),
                slots: 0,
                user: None,
                port: None,
                is_local: true,
                binding: None,
            },
        };
        let below = self.enlist(0..self.plan.placement.count());
        Welcome { setup: Arc::clone(&self.setup), node: Node { id: self.top, host }, below }
    }

    /// The order that starts the command line's world.
    pub fn launch(&mut self, input_route: InputRoute) -> Down {
        self.record(World { input_route, ..self.describe(&self.plan) })
    }

    /// The orders that start a world which `parent` has spawned, on new nodes if need be.
    pub fn spawn(&mut self, plan: &Plan, parent: WorldId, preput: Vec<obelia_pmi::Pair>) -> [Down; 2] {
        let known: HashMap<String, NodeId> =
            self.hosts.iter().map(|(host, _)| host.name.clone()).zip(0..).collect();
        let mut seat = |host: &Host| {
            let forked = (host.is_local && self.top != RANKLESS_TOP).then_some(self.top);
            known.get(&host.name).copied().or(forked).unwrap_or_else(|| {
                self.hosts.push((host.clone(), false));
                self.hosts.len() as NodeId - 1
            })
        };
        let seats: Vec<NodeId> = plan.used_hosts().iter().map(&mut seat).collect();
        let newcomers = self.enlist(seats.iter().copied());
        // An MPI library leaves its children the address at which it waits. A bare PMI client need not.
        let mut world = World { seats: Some(seats), is_awaited: !preput.is_empty(), ..self.describe(plan) };
        world.job.parent = Some(self.world(parent).job.name.clone());
        world.job.preput.extend(preput);
        [Down::Grow(newcomers), self.record(world)]
    }

    /// Those of `nodes` that have no proxy yet, and are now to get one.
    fn enlist(&mut self, nodes: impl Iterator<Item = NodeId>) -> Vec<Node> {
        let newcomer = |id: NodeId| {
            let (host, is_enlisted) = &mut self.hosts[id as usize];
            (!std::mem::replace(is_enlisted, true)).then(|| Node { id, host: host.clone() })
        };
        nodes.filter(|&id| id != self.top).filter_map(newcomer).collect()
    }

    fn describe(&self, plan: &Plan) -> World {
        let id = self.worlds.len() as WorldId;
        let mut job = Job::new(format!("{}-{id}", self.name), plan.placement.clone());
        job.universe_size = plan.pmi.universe_size;
        let kinds = plan.pmi.memory_alloc_kinds.clone();
        job.preput.extend(kinds.map(|kinds| ("PMI_mpi_memory_alloc_kinds".to_owned(), kinds)));
        World {
            id,
            job,
            seats: None,
            is_awaited: false,
            sections: plan.sections.clone(),
            binding: plan.binding.clone(),
            pmi: plan.pmi.clone(),
            stdin: plan.stdin,
            input_route: InputRoute::Relayed,
        }
    }

    fn record(&mut self, world: World) -> Down {
        let world = Arc::new(world);
        self.worlds.push(Record {
            world: Arc::clone(&world),
            started: 0,
            ended: 0,
            is_cancelled: false,
            exits: Vec::new(),
        });
        Down::Launch(world)
    }
}

fn setup(plan: &Plan) -> Result<Setup> {
    let proxy = match &plan.start.prefix {
        Some(prefix) => Path::new(prefix).join("bin/obelia-proxy"),
        None => env::current_exe().context("cannot find my own path")?.with_file_name("obelia-proxy"),
    };
    let fan_out = match FAN_OUT.get()? {
        // Only the top proxy's commands can be printed before any of them has been run.
        _ if plan.start.launcher == Launcher::Manual => usize::MAX,
        0 if starts_many(plan.start.launcher) => 256,
        0 => 32,
        chosen => chosen,
    };
    Ok(Setup {
        start: plan.start.clone(),
        output: plan.output.clone(),
        proxy: proxy.into(),
        fan_out,
        // The rest of the time is for ending the job. Fewer than two ticks would be one late heartbeat.
        patience: (u32::from(LOST_SECONDS.get()?) * 4 / 5).max(2),
        login_patience: LOGIN_SECONDS.get()?.into(),
        grace: Duration::from_secs(GRACE_SECONDS.get()?.into()),
        itemize: plan.ending.report.is_some() || plan.ending.print_exit_codes,
        keep_survivors: plan.ending.keep_survivors,
        verbose: plan.verbose,
    })
}
