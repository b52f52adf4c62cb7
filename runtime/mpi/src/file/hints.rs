//! The hints that a file takes, under the names that the standard reserves.

use std::collections::HashSet;

use crate::{Comm, Info};

/// A hint with a value that makes no sense is ignored, as the standard allows.
#[derive(Clone, Copy)]
pub(super) struct Hints {
    /// `file_perm`: the permissions of a new file, in octal, before the umask.
    pub(super) permissions: u32,
    /// `collective_buffering`: whether collective accesses may pass through aggregators.
    pub(super) buffering: bool,
    /// `cb_buffer_size`: how much of the file an aggregator holds at once.
    pub(super) window_bytes: u64,
    /// `cb_nodes`: how many ranks are aggregators.
    pub(super) aggregators: u32,
    /// Longer runs cost less to write one by one than to send to an aggregator. No hint sets it.
    pub(super) short_run: usize,
}

impl Hints {
    /// Within a node a window should stay in the cache; a parallel file system wants long writes.
    const NODE_WINDOW: u64 = 1 << 20;
    const CLUSTER_WINDOW: u64 = 16 << 20;
    const NODE_SHORT_RUN: usize = 1 << 10;
    const CLUSTER_SHORT_RUN: usize = 16 << 10;
    const SMALLEST_WINDOW: u64 = 256;
    const LARGEST_WINDOW: u64 = 1 << 30;
    /// Each node gets an aggregator, and a job on few nodes gets at least this many.
    const FEWEST_AGGREGATORS: u32 = 8;

    pub(super) fn new(comm: &Comm) -> Self {
        let nodes: HashSet<Option<u32>> =
            comm.group().peers().map(|peer| comm.runtime().node_of(peer)).collect();
        Self {
            permissions: 0o666,
            buffering: true,
            short_run: if comm.is_on_node() { Self::NODE_SHORT_RUN } else { Self::CLUSTER_SHORT_RUN },
            window_bytes: if comm.is_on_node() { Self::NODE_WINDOW } else { Self::CLUSTER_WINDOW },
            aggregators: (nodes.len() as u32).max(Self::FEWEST_AGGREGATORS).min(comm.size()),
        }
    }

    pub(super) fn with(self, info: &Info, comm: &Comm) -> Self {
        let value = |key: &str| info.get(key).map(str::trim);
        let number =
            |key: &str, radix: u32| u64::from_str_radix(value(key)?, radix).ok().filter(|&number| number > 0);
        Self {
            permissions: number("file_perm", 8).map_or(self.permissions, |bits| bits as u32 & 0o7777),
            buffering: value("collective_buffering")
                .and_then(|flag| flag.parse().ok())
                .unwrap_or(self.buffering),
            window_bytes: number("cb_buffer_size", 10)
                .map_or(self.window_bytes, |bytes| bytes.clamp(Self::SMALLEST_WINDOW, Self::LARGEST_WINDOW)),
            aggregators: number("cb_nodes", 10)
                .map_or(self.aggregators, |count| count.min(comm.size().into()) as u32),
            ..self
        }
    }

    pub(super) fn info(&self) -> Info {
        let mut info: Info = Info::from_iter([Info::MEMORY_KINDS]);
        info.set("file_perm", &format!("{:04o}", self.permissions));
        info.set("collective_buffering", &self.buffering.to_string());
        info.set("cb_buffer_size", &self.window_bytes.to_string());
        info.set("cb_nodes", &self.aggregators.to_string());
        info
    }
}
