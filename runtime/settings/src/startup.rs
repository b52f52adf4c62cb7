//! How a rank finds its job, and jobs each other.

use std::{path::PathBuf, str::FromStr};

settings! {
    /// How a rank talks to its launcher: pmi1, pmi2, pmix, or none to run as rank 0 of 1 whoever started it.
    /// With auto it goes by the launcher's variables.
    PMI: Protocol = "auto";

    /// The PMIx library, loaded by the proxy for Open MPI programs and by ranks under a PMIx launcher.
    /// If this is not set, the proxy first tries the one that the program itself is linked to.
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

/// A value of [`PMI`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// Whatever the launcher offers.
    Auto,
    /// PMI-1.
    Pmi1,
    /// PMI-2.
    Pmi2,
    /// PMIx.
    Pmix,
    /// No launcher.
    None,
}

impl FromStr for Protocol {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "pmi1" => Ok(Self::Pmi1),
            "pmi2" => Ok(Self::Pmi2),
            "pmix" => Ok(Self::Pmix),
            "none" => Ok(Self::None),
            _ => Err("expected auto, pmi1, pmi2, pmix or none"),
        }
    }
}
