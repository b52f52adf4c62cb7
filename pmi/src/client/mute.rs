//! Notices a launcher that started several tasks and offers them nothing to talk to.

use std::env;

const USE_MPIEXEC: &str = "start it with mpiexec";

/// Variables that hold the number of tasks in one start, with the launcher that sets each and our advice.
/// None of them is set in a batch script itself, where a plain run is a singleton.
const TASK_COUNTS: [(&str, &str, &str); 8] = [
    ("SLURM_STEP_NUM_TASKS", "srun", "start it with mpiexec or srun --mpi=pmi2"),
    ("OMPI_COMM_WORLD_SIZE", "Open MPI's mpirun", "start it with Obelia's mpiexec"),
    ("MV2_COMM_WORLD_SIZE", "MVAPICH's mpirun_rsh", USE_MPIEXEC),
    ("JSM_NAMESPACE_SIZE", "jsrun", USE_MPIEXEC),
    ("PALS_LOCAL_SIZE", "PALS", USE_MPIEXEC),
    ("FLUX_JOB_SIZE", "Flux", "start it with flux run -o pmi=simple"),
    ("MP_PROCS", "poe", USE_MPIEXEC),
    ("PMI_SIZE", "a PMI launcher", "keep PMI_FD in its environment"),
];

/// Running on without the launcher would make every one of its tasks rank 0 of 1.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("this process is one of {tasks} tasks started by {launcher}, but has no way to talk to it; {advice}")]
pub struct MuteLauncher {
    launcher: &'static str,
    tasks: u32,
    advice: &'static str,
}

impl MuteLauncher {
    /// For a process that found no server: fails unless it was really started alone.
    pub fn rule_out() -> Result<(), Self> {
        let found = TASK_COUNTS.into_iter().find_map(|(variable, launcher, advice)| {
            let tasks = env::var(variable).ok()?.parse().ok().filter(|&tasks| tasks > 1)?;
            Some(Self { launcher, tasks, advice })
        });
        found.map_or(Ok(()), Err)
    }
}
