//! Gives each rank of a node its CPUs, memory policy and GPUs.

mod request;

use std::io;

use nix::{
    sched::{CpuSet, sched_getaffinity, sched_setaffinity},
    unistd::Pid,
};
pub use request::Request;

/// One rank's place on its node.
#[derive(Clone, Debug, Default)]
pub struct Binding {
    cpus: Option<CpuSet>,
    /// Variables to add to the rank's environment.
    pub environment: Vec<(String, String)>,
    /// What `--report-bindings` shows after the rank and its host, if it was asked for.
    pub report: Option<String>,
}

impl Binding {
    /// Binds the calling thread, and so whatever it starts next. It allocates nothing and may run
    /// between `fork` and `exec`.
    pub fn apply(&self) -> io::Result<()> {
        self.cpus.iter().try_for_each(|cpus| Ok(sched_setaffinity(Pid::from_raw(0), cpus)?))
    }
}

/// A request cannot be met on this node.
#[derive(Debug, thiserror::Error)]
pub enum BindingError {
    /// The kernel does not tell which CPUs we may use.
    #[error("cannot read the CPU mask: {0}")]
    Mask(#[from] nix::Error),
}

/// Returns a binding for each of a node's `ranks`, in ascending rank order.
pub fn assign(request: &Request, ranks: usize) -> Result<Vec<Binding>, BindingError> {
    let mask = sched_getaffinity(Pid::from_raw(0))?;
    let allowed: Vec<usize> = (0..CpuSet::count()).filter(|&cpu| mask.is_set(cpu) == Ok(true)).collect();
    let bind = |rank: usize| {
        let share = match ranks <= allowed.len() {
            true => &allowed[rank * allowed.len() / ranks..(rank + 1) * allowed.len() / ranks],
            false => &allowed,
        };
        let mut cpus = CpuSet::new();
        share.iter().try_for_each(|&cpu| cpus.set(cpu))?;
        let report = request.report.then(|| format!("CPUs {share:?}"));
        Ok(Binding { cpus: Some(cpus), environment: Vec::new(), report })
    };
    (0..ranks).map(bind).collect()
}
