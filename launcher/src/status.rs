//! What a running job tells its owner, and how that is shown.

mod activity;
mod client;
pub(crate) mod desk;
mod table;

use obelia_proxy::control::{Life, WorldId};
use serde::{Deserialize, Serialize};

pub(crate) use self::activity::{Activity, fold, name_ranks};
pub use self::client::{Inquiry, inquire};
pub(crate) use self::table::table;

/// A job at one moment. This is what `--json` prints.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Overview {
    /// The process id of its `mpiexec`.
    pub(crate) job: u32,
    pub(crate) command: String,
    pub(crate) seconds: f64,
    pub(crate) size: u32,
    pub(crate) hosts: usize,
    pub(crate) deadlock: Option<String>,
    /// Left out of a list of jobs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) ranks: Vec<RankStatus>,
}

/// One rank at one moment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RankStatus {
    /// 0 for the command line's ranks; spawned jobs count up.
    pub world: WorldId,
    pub rank: u32,
    pub host: String,
    pub pid: Option<i32>,
    pub cpu_seconds: Option<f64>,
    /// Over its whole life, as `ps` has it.
    pub cpu_percent: Option<f64>,
    pub memory_kib: Option<u64>,
    pub waiting_seconds: Option<f64>,
    #[serde(flatten)]
    pub activity: Activity,
}

impl RankStatus {
    /// `life` is `None` if the rank's proxy did not answer.
    pub fn new(world: WorldId, rank: u32, host: &str, life: Option<&Life>) -> Self {
        let vitals = if let Some(Life::Alive(vitals)) = life { Some(vitals) } else { None };
        Self {
            world,
            rank,
            host: host.to_owned(),
            pid: vitals.map(|vitals| vitals.pid),
            cpu_seconds: vitals.map(|vitals| vitals.cpu.as_secs_f64()),
            cpu_percent: vitals.map(|vitals| (100.0 * vitals.cpu.div_duration_f64(vitals.age)).round()),
            memory_kib: vitals.map(|vitals| vitals.resident_kib),
            waiting_seconds: vitals.and_then(|vitals| Some(vitals.wait.as_ref()?.0.as_secs_f64())),
            activity: Activity::of(life),
        }
    }
}
