//! The parts of a node that this thread is bound to.
//!
//! The kernel is asked directly, so that ranks need not load hwloc. The names are hwloc's, as the standard suggests.

use std::{fs, path::Path};

use nix::{
    sched::{CpuSet, sched_getaffinity},
    unistd::Pid,
};

use crate::Info;

/// A kind of part.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Resource {
    Machine,
    Package,
    NumaNode,
    Cache(u8),
    Core,
    Thread,
}

impl Resource {
    /// All kinds with their names, largest first.
    pub(crate) const ALL: [(Self, &str); 8] = [
        (Self::Machine, "hwloc://Machine"),
        (Self::Package, "hwloc://Package"),
        (Self::NumaNode, "hwloc://NUMANode"),
        (Self::Cache(3), "hwloc://L3Cache"),
        (Self::Cache(2), "hwloc://L2Cache"),
        (Self::Cache(1), "hwloc://L1Cache"),
        (Self::Core, "hwloc://Core"),
        (Self::Thread, "hwloc://PU"),
    ];

    /// The kind called `name`, in any case, and with or without its prefix.
    pub(crate) fn named(name: &str) -> Option<Self> {
        let name: &str =
            if name == "mpi_shared_memory" { "Machine" } else { name.trim_start_matches("hwloc://") };
        let is_it = |(_, known): &(Self, &str)| known["hwloc://".len()..].eq_ignore_ascii_case(name);
        Self::ALL.into_iter().find(is_it).map(|(resource, _)| resource)
    }

    /// The number of the one part of this kind that holds all our CPUs, if there is one.
    pub(crate) fn instance(self) -> Option<u32> {
        let mask: CpuSet = sched_getaffinity(Pid::from_raw(0)).ok()?;
        let mut parts =
            (0..CpuSet::count()).filter(|&cpu| mask.is_set(cpu) == Ok(true)).map(|cpu| self.holding(cpu));
        let first: u32 = parts.next()??;
        parts.all(|part| part == Some(first)).then_some(first)
    }

    /// The part that holds `cpu`. Most are known by the first of their CPUs.
    fn holding(self, cpu: usize) -> Option<u32> {
        let folder: &Path = &Path::new("/sys/devices/system/cpu").join(format!("cpu{cpu}"));
        let entries = |within: &str| Some(fs::read_dir(folder.join(within)).ok()?.flatten());
        match self {
            Self::Machine => Some(0),
            Self::Package => first_number(&folder.join("topology/core_siblings_list")),
            Self::NumaNode => {
                entries("")?.find_map(|entry| entry.file_name().to_str()?.strip_prefix("node")?.parse().ok())
            }
            Self::Cache(level) => entries("cache")?
                .find(|cache| first_number(&cache.path().join("level")) == Some(level.into()))
                .and_then(|cache| first_number(&cache.path().join("shared_cpu_list"))),
            Self::Core => first_number(&folder.join("topology/thread_siblings_list")),
            Self::Thread => Some(cpu as u32),
        }
    }
}

fn first_number(file: &Path) -> Option<u32> {
    fs::read_to_string(file).ok()?.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}

/// `MPI_Get_hw_resource_info`: for each kind of part, whether we are confined to one.
pub fn hardware_resources() -> Info {
    let is_confined = |resource: Resource| if resource.instance().is_some() { "true" } else { "false" };
    Resource::ALL.into_iter().map(|(resource, name)| (name, is_confined(resource))).collect()
}
