//! Why a rank could not join its job or be served by its launcher.

use std::io;
use std::path::PathBuf;

/// A failure of [`Boot`](crate::Boot).
#[derive(Debug, thiserror::Error)]
pub enum BootError {
    /// PMI-1 or PMI-2 failed.
    #[error(transparent)]
    Pmi(#[from] obelia_pmi::ClientError),
    /// PMIx failed.
    #[error(transparent)]
    Pmix(#[from] obelia_pmix::PmixError),
    /// A setting cannot be read.
    #[error(transparent)]
    Setting(#[from] obelia_settings::SettingError),
    /// Running on would make every task rank 0 of 1.
    #[error("{0}, or set OBELIA_PMI=none to run each task as a job of its own")]
    MuteLauncher(#[from] obelia_pmi::MuteLauncher),
    /// The setting names a protocol that the launcher does not offer.
    #[error("OBELIA_PMI asks for {0}, but no launcher has set {1}")]
    NotOffered(&'static str, &'static str),
    /// The launcher returned something other than what was put.
    #[error("the launcher returned a damaged value for {0}")]
    Damaged(String),
    /// A singleton needs `mpiexec` to spawn and for names.
    #[error("cannot start {program} to serve this process: {source}")]
    NoMpiexec {
        /// What was tried.
        program: PathBuf,
        /// What went wrong.
        source: io::Error,
    },
}
