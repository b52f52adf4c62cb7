//! The environment variables that stand for options.

use anyhow::{Context, Result};
use obelia_settings::Switch;

use super::words::Given;
use crate::surroundings::Surroundings;

/// What a variable stands for.
#[derive(Clone, Copy, Debug)]
pub enum Meaning {
    /// This option, with the variable's value.
    Value(&'static str),
    /// This option, if the variable is on.
    On(&'static str),
    /// This option, if the variable is off.
    Off(&'static str),
    /// The option whose name is this and then the variable's value.
    Suffix(&'static str),
}

use Meaning::{Off, On, Suffix, Value};

/// The variables that each meaning goes by. Of those that are set, the first counts.
pub const VARIABLES: &[(&[&str], Meaning)] = &[
    (&["MPIEXEC_TIMEOUT"], Value("timeout")),
    (&["HYDRA_HOST_FILE"], Value("default-hostfile")),
    (&["HYDRA_CONFIG_FILE"], Value("configfile")),
    (&["HYDRA_RMK"], Value("rmk")),
    (&["HYDRA_LAUNCHER", "HYDRA_BOOTSTRAP"], Value("launcher")),
    (&["HYDRA_LAUNCHER_EXEC", "HYDRA_BOOTSTRAP_EXEC"], Value("launcher-exec")),
    (&["HYDRA_LAUNCHER_EXTRA_ARGS"], Value("launcher-extra-args")),
    (&["HYDRA_LAUNCHER_AUTOFORK"], Off("no-autofork")),
    (&["HYDRA_PROXY_RETRY_COUNT"], Value("connect-attempts")),
    (&["HYDRA_IFACE"], Value("iface")),
    (
        &[
            "MPIEXEC_PORT_RANGE",
            "MPIEXEC_PORTRANGE",
            "MPICH_PORT_RANGE",
            "MPICH_PORTRANGE",
            "MPICH_CH3_PORT_RANGE",
            "MPIR_CVAR_PORT_RANGE",
            "MPIR_CVAR_PORTRANGE",
            "MPIR_CVAR_CH3_PORT_RANGE",
            "MPIR_PARAM_PORT_RANGE",
            "MPIR_PARAM_PORTRANGE",
            "MPIR_PARAM_CH3_PORT_RANGE",
        ],
        Value("port-range"),
    ),
    (&["HYDRA_BINDING"], Value("bind-to")),
    (&["HYDRA_MAPPING"], Value("map-by")),
    (&["HYDRA_MEMBIND"], Value("membind")),
    (&["HYDRA_TOPO_DEBUG"], On("report-bindings")),
    (&["HYDRA_ENV"], Suffix("genv")),
    (&["HYDRA_HOSTNAME_PROPAGATION"], Off("disable-hostname-propagation")),
    (&["HYDRA_DEBUG"], On("verbose")),
    (&["HYDRA_USE_VALGRIND"], On("proxy-wrapper=valgrind")),
    (&["HYDRA_USE_STRACE"], On("proxy-wrapper=strace -o obelia-proxy.strace -ff")),
    (&["HYDRA_USE_DDD"], On("proxy-wrapper=ddd --args")),
];

/// The options that the environment gives.
pub(super) fn given(surroundings: &Surroundings) -> Result<Vec<Given>> {
    let mut given = Vec::new();
    for (names, meaning) in VARIABLES {
        let Some((name, value)) = surroundings.first_of(names) else {
            continue;
        };
        let written = format!("{name}={value}");
        let is_on =
            || value.parse().map(|Switch(on)| on).map_err(anyhow::Error::msg).context(written.clone());
        let word = match meaning {
            Value(option) => format!("--{option}={value}"),
            Suffix(stem) => {
                let suffix = super::values::one_of(&value, &[("all", "all"), ("none", "none")]);
                format!("--{stem}{}", suffix.context(written.clone())?)
            }
            On(option) if is_on()? => format!("--{option}"),
            Off(option) if !is_on()? => format!("--{option}"),
            On(_) | Off(_) => continue,
        };
        given.push(Given { word: word.into(), written, is_typed: false });
    }
    Ok(given)
}
