//! Batch systems: how each is noticed, where it lists a job's hosts, and which variables are a node's own.

mod slurm;

use std::{collections::HashSet, env, num::NonZeroUsize, path::Path};

use anyhow::{Context, Result, ensure};
use obelia_proxy::binding::GPU_LISTS;

use crate::{
    hosts::{self, Entry, HostList},
    plan::{Host, Launcher},
    surroundings::Surroundings,
    text_file::TextFile,
};

pub struct Scheduler {
    /// Its name for `-rmk`.
    pub name: &'static str,
    /// The commands by which it can start proxies.
    starters: &'static [&'static str],
    /// We are in one of its jobs if a variable of each group is set.
    signs: &'static [&'static [&'static str]],
    hosts: Source,
    launcher: Launcher,
    /// Names, and prefixes with a star, that it sets on each node.
    node_variables: &'static [&'static str],
}

/// Where a job's hosts are found.
enum Source {
    Slurm,
    /// This variable names a host file.
    HostFile(&'static str),
    /// This variable holds hosts and their slots by turns.
    Pairs(&'static str),
    /// This variable names a file whose first columns are a host and its slots.
    Columns(&'static str),
}

/// In the order in which they are looked for, which is Hydra's.
pub static SCHEDULERS: [Scheduler; 6] = [
    Scheduler {
        name: "slurm",
        starters: &["srun"],
        signs: &[slurm::NODE_LIST, slurm::NODE_COUNT, &[slurm::TASKS]],
        hosts: Source::Slurm,
        launcher: Launcher::Slurm,
        node_variables: &["SLURM_*", "SLURMD_*", "SBATCH_*", "SRUN_*"],
    },
    Scheduler {
        name: "ll",
        starters: &["poe"],
        signs: &[&["LOADL_HOSTFILE"], &["MP_CHILD"]],
        hosts: Source::HostFile("LOADL_HOSTFILE"),
        launcher: Launcher::LoadLeveler,
        node_variables: &["LOADL_*", "MP_*"],
    },
    Scheduler {
        name: "lsf",
        starters: &["blaunch"],
        signs: &[&["LSF_BINDIR"], &["LSB_MCPU_HOSTS"]],
        hosts: Source::Pairs("LSB_MCPU_HOSTS"),
        launcher: Launcher::Lsf,
        node_variables: &["LSB_*", "LSF_*", "LS_JOBPID", "LS_SUBCWD", "EGO_*"],
    },
    Scheduler {
        name: "sge",
        starters: &["qrsh"],
        signs: &[&["SGE_ROOT"], &["ARC"], &["PE_HOSTFILE"]],
        hosts: Source::Columns("PE_HOSTFILE"),
        launcher: Launcher::GridEngine,
        node_variables: &["SGE_*", "ARC", "JOB_ID", "NHOSTS", "NSLOTS", "PE_HOSTFILE", "QUEUE", "TMP"],
    },
    Scheduler {
        name: "pbs",
        starters: &["pbs_tmrsh", "pbsdsh"],
        signs: &[&["PBS_NODEFILE"]],
        hosts: Source::HostFile("PBS_NODEFILE"),
        launcher: Launcher::Pbs,
        node_variables: &["PBS_*"],
    },
    Scheduler {
        name: "cobalt",
        starters: &[],
        signs: &[&["COBALT_NODEFILE"]],
        hosts: Source::HostFile("COBALT_NODEFILE"),
        launcher: Launcher::Ssh,
        node_variables: &[],
    },
];

impl Scheduler {
    /// Whether we run in one of its jobs.
    pub fn is_present(&self, surroundings: &Surroundings) -> bool {
        self.signs.iter().all(|names| surroundings.first_of(names).is_some())
    }

    /// Whether it can start proxies from here. In a container its variables often come without its commands.
    pub fn is_installed(&self, surroundings: &Surroundings) -> bool {
        let path = surroundings.variable("PATH").unwrap_or_default();
        let is_in_path =
            |command: &&str| env::split_paths(&path).any(|folder| folder.join(command).is_file());
        let names_its_folder = matches!(self.launcher, Launcher::Lsf | Launcher::GridEngine);
        (names_its_folder && self.is_present(surroundings)) || self.starters.iter().any(is_in_path)
    }

    fn hosts(&self, surroundings: &Surroundings) -> Result<HostList> {
        let value = |name: &str| surroundings.variable(name).unwrap_or_default();
        let mut list = HostList::default();
        let mut add = |words: &[String]| {
            let slots =
                hosts::slots(words.get(1).with_context(|| format!("{} has no number of slots", words[0]))?)?;
            list.push(Entry { slots: Some(slots), ..Entry::named(hosts::checked_name(&words[0])?) })
        };
        match self.hosts {
            Source::Slurm => return slurm::hosts(surroundings),
            Source::HostFile(name) => {
                return HostList::read(Path::new(&value(name)), &HostList::default()).context(name);
            }
            Source::Pairs(name) => {
                let words: Vec<String> = value(name).split_whitespace().map(str::to_owned).collect();
                words.chunks(2).try_for_each(add).context(name)?;
            }
            Source::Columns(name) => {
                TextFile::read(Path::new(&value(name)))
                    .and_then(|file| file.for_each_record(&mut add))
                    .context(name)?;
            }
        }
        ensure!(!list.entries.is_empty(), "{} gives the job no host", self.name);
        Ok(list)
    }
}

/// The variables that each node has for itself when proxies are started by `launcher`.
pub fn node_variables(launcher: Launcher) -> impl Iterator<Item = &'static str> {
    let system = SCHEDULERS.iter().find(|system| system.launcher == launcher && launcher != Launcher::Ssh);
    let of_all = ["TMPDIR", "GPU_DEVICE_ORDINAL"].into_iter().chain(GPU_LISTS);
    system.map(|system| system.node_variables.iter().copied().chain(of_all)).into_iter().flatten()
}

/// What a batch system gave the job that we run in.
pub struct Allocation {
    pub hosts: HostList,
    pub cpus_per_rank: Option<NonZeroUsize>,
    pub system: &'static Scheduler,
}

impl Allocation {
    /// Asks the system that `-rmk` names, or else the first that is present.
    pub fn find(named: Option<&str>, surroundings: &Surroundings) -> Result<Option<Self>> {
        let system = match named {
            Some("user") => None,
            Some(name) => {
                let system = SCHEDULERS.iter().find(|system| system.name == name);
                let names = || SCHEDULERS.each_ref().map(|system| system.name).join(", ");
                let system =
                    system.with_context(|| format!("-rmk {name}: expected one of user, {}", names()))?;
                let unset = system.signs.iter().find(|names| surroundings.first_of(names).is_none());
                unset.map_or(Ok(()), |names| {
                    anyhow::bail!("-rmk {name}: {} is not set, so this is no job of it", names[0])
                })?;
                Some(system)
            }
            None => SCHEDULERS.iter().find(|system| system.is_present(surroundings)),
        };
        let Some(system) = system else { return Ok(None) };
        let cpus = surroundings.variable(slurm::CPUS_PER_TASK).filter(|_| system.launcher == Launcher::Slurm);
        Ok(Some(Self {
            hosts: system.hosts(surroundings)?,
            cpus_per_rank: cpus.map(|cpus| cpus.parse()).transpose().context(slurm::CPUS_PER_TASK)?,
            system,
        }))
    }

    /// The system's own means of starting proxies, which reach only the hosts that it gave.
    pub fn launcher_for(&self, hosts: &[Host]) -> Option<Launcher> {
        let given: HashSet<&String> = self.hosts.entries.iter().map(|entry| &entry.name).collect();
        hosts.iter().all(|host| given.contains(&host.name)).then_some(self.system.launcher)
    }
}
