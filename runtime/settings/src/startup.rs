//! How a rank finds its job, and jobs each other.

use std::path::PathBuf;

settings! {
    /// The protocol that ranks speak to a PMI launcher: 1 or 2. With 0 they speak PMI-2 to Slurm and PMI-1
    /// to all others.
    PMI_VERSION: u8 = "0";

    /// The PMIx library, loaded by the proxy for Open MPI programs and by ranks under a PMIx launcher.
    PMIX_LIBRARY: PathBuf = "libpmix.so.2";

    /// Where separately started jobs find each other's published names. A relative path starts at the
    /// user's home.
    NAME_DIRECTORY: PathBuf = ".cache/obelia";
}

/// [`NAME_DIRECTORY`] as an absolute path, unless that needs a home and the user has none.
pub fn name_directory() -> Option<PathBuf> {
    let directory = PathBuf::from(NAME_DIRECTORY.about.text());
    if directory.is_absolute() { Some(directory) } else { Some(std::env::home_dir()?.join(directory)) }
}
