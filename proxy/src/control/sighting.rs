//! What a proxy sees of a rank, in answer to a [survey](super::Down::Survey).

use std::time::Duration;

use obelia_segment::notice::Posted;
use serde::{Deserialize, Serialize};

use super::{Stage, WorldId};

/// One rank at one moment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sighting {
    /// Its world.
    pub world: WorldId,
    /// Its number there.
    pub rank: u32,
    /// How it is.
    pub life: Life,
}

/// Whether a rank has a process.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Life {
    /// Not yet.
    Unborn,
    /// Yes.
    Alive(Box<Vitals>),
    /// No longer.
    Over,
}

/// A rank's process.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Vitals {
    /// Its id on its host.
    pub pid: i32,
    /// The letter that `ps` shows.
    pub state: char,
    /// The time since it was started.
    pub age: Duration,
    /// Its processor time.
    pub cpu: Duration,
    /// Its resident set.
    pub resident_kib: u64,
    /// How far it has come with PMI.
    pub stage: Stage,
    /// Whether it waits in a PMI barrier.
    pub is_in_barrier: bool,
    /// Whether it runs on our runtime, and so would post a long wait.
    pub is_ours: bool,
    /// How long it has waited in MPI, and for what.
    pub wait: Option<(Duration, Posted)>,
}

impl Vitals {
    /// Whether a signal or a debugger holds it.
    pub fn is_stopped(&self) -> bool {
        matches!(self.state, 'T' | 't')
    }
}
