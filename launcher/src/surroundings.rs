//! What a plan depends on besides options and files.

use std::{collections::BTreeMap, env, ffi::OsString, net::IpAddr, path::PathBuf};

/// The environment, directory and host of an `mpiexec`.
#[derive(Clone, Debug, Default)]
pub struct Surroundings {
    /// Its environment.
    pub variables: BTreeMap<OsString, OsString>,
    /// Its working directory, unless that was removed.
    pub directory: Option<PathBuf>,
    /// What its host calls itself.
    pub host_name: String,
}

impl Surroundings {
    /// Those of this process.
    pub fn of_this_process() -> Self {
        let host_name = nix::unistd::gethostname().ok().and_then(|name| name.into_string().ok());
        Self {
            variables: env::vars_os().collect(),
            directory: env::current_dir().ok(),
            host_name: host_name.filter(|name| !name.is_empty()).unwrap_or_else(|| "localhost".to_owned()),
        }
    }

    /// The value of a variable, unless it is unset or empty.
    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        let value = self.variables.get(std::ffi::OsStr::new(name)).filter(|value| !value.is_empty())?;
        Some(value.to_string_lossy().into_owned())
    }

    /// The first of these variables that has a value, and that value.
    pub(crate) fn first_of<'a>(&self, names: &[&'a str]) -> Option<(&'a str, String)> {
        names.iter().find_map(|&name| Some((name, self.variable(name)?)))
    }

    /// Looks no name up. A name of ours that is missed here only costs a login to ourselves.
    pub(crate) fn is_this_host(&self, name: &str) -> bool {
        let short = self.host_name.split('.').next().unwrap_or_default();
        ["localhost", &self.host_name, short].iter().any(|own| own.eq_ignore_ascii_case(name))
            || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    }
}
