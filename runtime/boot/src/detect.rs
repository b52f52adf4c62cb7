//! Tells from the environment who started this process.

use std::env;

use obelia_pmi::MuteLauncher;
use obelia_pmi::wire::Version;
use obelia_settings::startup::{PMI, PMIX_LIBRARY, Protocol};

use crate::BootError;
use crate::launcher::Launcher;
use crate::singleton::Singleton;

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
        Protocol::Auto => {
            MuteLauncher::rule_out()?;
            Ok(Box::<Singleton>::default())
        }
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
