//! Tells from the environment who started this process.

use std::env;

use obelia_pmi::wire::Version;
use obelia_settings::startup::{PMI, PMIX_LIBRARY, Protocol};

use crate::BootError;
use crate::launcher::Launcher;
use crate::singleton::Singleton;

const USE_MPIEXEC: &str = "start it with mpiexec";

/// Variables that hold the number of tasks in one start, with the launcher that sets each and our advice.
/// None of them is set in a batch script itself, where a plain run is a singleton.
const TASK_COUNTS: [(&str, &str, &str); 8] = [
    ("SLURM_STEP_NUM_TASKS", "srun", "start it with mpiexec, srun --mpi=pmi2 or srun --mpi=pmix"),
    ("OMPI_COMM_WORLD_SIZE", "Open MPI's mpirun", USE_MPIEXEC),
    ("MV2_COMM_WORLD_SIZE", "MVAPICH's mpirun_rsh", USE_MPIEXEC),
    ("JSM_NAMESPACE_SIZE", "jsrun", USE_MPIEXEC),
    ("PALS_LOCAL_SIZE", "PALS", USE_MPIEXEC),
    ("FLUX_JOB_SIZE", "Flux", "start it with flux run -o pmi=simple"),
    ("MP_PROCS", "poe", USE_MPIEXEC),
    ("PMI_SIZE", "a launcher that set PMI_SIZE", "keep PMI_FD in its environment"),
];

pub fn launcher() -> Result<Box<dyn Launcher>, BootError> {
    let is_set = |variable: &str| env::var_os(variable).is_some();
    match PMI.get()? {
        Protocol::Pmi1 => pmi(Version::One),
        Protocol::Pmi2 => pmi(Version::Two),
        Protocol::Pmix if !is_set("PMIX_RANK") => Err(BootError::NotOffered("PMIx", "PMIX_RANK")),
        Protocol::Pmix => pmix(),
        Protocol::None => Ok(Box::<Singleton>::default()),
        // Slurm, which alone sets the second variable, has a name service only in PMI-2.
        Protocol::Auto if is_set("PMI_FD") && is_set("PMI_JOBID") => pmi(Version::Two),
        Protocol::Auto if is_set("PMI_FD") || is_set("PMI_PORT") => pmi(Version::One),
        Protocol::Auto if is_set("PMIX_RANK") => pmix(),
        Protocol::Auto => mute_launcher().map_or_else(|| Ok(Box::<Singleton>::default() as _), Err),
    }
}

fn pmi(version: Version) -> Result<Box<dyn Launcher>, BootError> {
    Ok(Box::new(
        obelia_pmi::Client::from_environment(version)?.ok_or(BootError::NotOffered("PMI", "PMI_FD"))?,
    ))
}

fn pmix() -> Result<Box<dyn Launcher>, BootError> {
    Ok(Box::new(obelia_pmix::Client::connect(&PMIX_LIBRARY.get()?)?))
}

fn mute_launcher() -> Option<BootError> {
    TASK_COUNTS.into_iter().find_map(|(variable, launcher, advice)| {
        let tasks = env::var(variable).ok()?.parse().ok().filter(|&tasks| tasks > 1)?;
        Some(BootError::MuteLauncher { launcher, tasks, advice })
    })
}
