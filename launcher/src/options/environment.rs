//! What ranks find in their environment.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
};

use anyhow::{Result, ensure};

use super::{
    table::{Global, Local},
    words::split_at_equals,
};
use crate::{
    plan::{Environment, Launcher},
    schedulers,
    surroundings::Surroundings,
};

/// What belongs to a host, its logins or its network card, however it was reached.
const OF_EVERY_HOST: &[&str] = &[
    "DISPLAY",
    "HOSTNAME",
    "KRB5CCNAME",
    "SSH_AUTH_SOCK",
    "SSH_CLIENT",
    "SSH_CONNECTION",
    "SSH_TTY",
    "XAUTHORITY",
    "XDG_RUNTIME_DIR",
    "XDG_SESSION_*",
    "ALPS_*",
    "PALS_*",
    "PMI_GNI_*",
    "SLINGSHOT_*",
];

/// A rank that inherits nothing still has these, as any login does.
const OF_EVERY_LOGIN: &[&str] = &["HOME", "LOGNAME", "PATH", "USER"];

/// A pattern is a name, or a prefix and a star.
fn matches(pattern: &OsStr, name: &OsStr) -> bool {
    let prefix = pattern.as_encoded_bytes().strip_suffix(b"*");
    prefix.map_or(pattern == name, |prefix| name.as_encoded_bytes().starts_with(prefix))
}

pub fn of_section(
    global: &Global,
    local: &Local,
    launcher: Launcher,
    surroundings: &Surroundings,
) -> Result<Environment> {
    let options = &global.environment;
    let only: Option<&str> = match local {
        Local { envlist: Some(names), .. } => Some(names),
        Local { envnone: true, .. } => Some(""),
        Local { envall: true, .. } => None,
        _ => options.genvlist.as_deref().or(options.genvnone.then_some("")),
    };
    let listed = only.iter().flat_map(|names| names.split(',')).map(|name| OsStr::new(name.trim()));
    let asked_for: Vec<&OsStr> = listed.chain(options.export.iter().map(OsString::as_os_str)).collect();
    let of_the_node: Vec<&str> =
        OF_EVERY_HOST.iter().copied().chain(schedulers::node_variables(launcher)).collect();

    // gfortran would hold output back when it goes to a pipe.
    let mut set: BTreeMap<OsString, OsString> =
        [("GFORTRAN_UNBUFFERED_PRECONNECTED".into(), "y".into())].into();
    let mut unset = Vec::new();
    for (name, value) in &surroundings.variables {
        let is_in = |patterns: &[&str]| patterns.iter().any(|pattern| matches(pattern.as_ref(), name));
        // srun must not see this one, or it would confine a node's ranks to one task's CPUs.
        let is_withheld_from_srun = only.is_none() && name == "SLURM_CPUS_PER_TASK";
        let is_asked_for = is_withheld_from_srun || asked_for.iter().any(|pattern| matches(pattern, name));
        if is_asked_for || (only.is_none() && !is_in(&of_the_node)) {
            set.insert(name.clone(), value.clone());
        } else if !is_in(&of_the_node) && !is_in(OF_EVERY_LOGIN) {
            unset.push(name.clone());
        }
    }

    // The runtime listens on the same interface and ports as the launcher.
    let ports = global.start.port_range.as_ref().map(|ports| format!("{}:{}", ports.start(), ports.end()));
    let network = [("OBELIA_IFACE", global.start.iface.clone()), ("MPIEXEC_PORT_RANGE", ports)];
    set.extend(network.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))));

    set.extend(global.pmi.profile.then(|| ("OBELIA_PROFILE".into(), "on".into())));

    let assignments = [
        ("OMPI_MCA_", &options.mca),
        ("PMIX_MCA_", &options.pmixmca),
        ("", &options.export),
        ("", &options.genv),
        ("", &local.env),
    ];
    for (prefix, words) in assignments {
        for word in words {
            let (name, value) = split_at_equals(word);
            ensure!(!name.is_empty(), "the variable in '{}' has no name", word.display());
            set.extend(value.map(|value| ([prefix.as_ref(), name].into_iter().collect(), value.to_owned())));
        }
    }
    unset.retain(|name| !set.contains_key(name));
    Ok(Environment { unset, set: set.into_iter().collect() })
}
