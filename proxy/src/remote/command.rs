//! The commands that start proxies on other hosts, for each launcher.

use std::{env, ffi::OsString, os::unix::ffi::OsStringExt, path::PathBuf, process::Command};

use crate::control::{Node, Setup};
use crate::description::{Host, Launcher};
use crate::tree::ChildId;

/// How a started proxy reaches the one that started it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contact {
    /// Through the command's stdin and stdout, so that no port is opened.
    Stdio,
    /// It connects back, with a secret that the command passes on in its environment.
    CallWithVariable,
    /// It connects back, with a secret from a file that only the user can read.
    CallWithFile,
}

/// The launcher that starts the proxy of `host`.
pub fn launcher_for(setup: &Setup, host: &Host) -> Launcher {
    if host.is_local && setup.start.fork_local { Launcher::Fork } else { setup.start.launcher }
}

/// How the proxies that `launcher` starts make contact.
pub fn contact(launcher: Launcher) -> Contact {
    match launcher {
        Launcher::Ssh | Launcher::Rsh | Launcher::Fork | Launcher::GridEngine => Contact::Stdio,
        Launcher::Slurm | Launcher::LoadLeveler | Launcher::Lsf => Contact::CallWithVariable,
        Launcher::Pbs | Launcher::Manual => Contact::CallWithFile,
    }
}

/// Whether one command starts the proxies of many hosts.
pub fn starts_many(launcher: Launcher) -> bool {
    matches!(launcher, Launcher::Slurm | Launcher::LoadLeveler)
}

/// Splits `children` into those that one command starts, each lot with its launcher.
pub fn batches<'a>(
    setup: &'a Setup,
    children: &'a [(ChildId, Node)],
) -> impl Iterator<Item = (Launcher, &'a [(ChildId, Node)])> {
    let launcher = |(_, node): &(ChildId, Node)| launcher_for(setup, &node.host);
    let lots = children.chunk_by(move |a, b| launcher(a) == launcher(b) && starts_many(launcher(a)));
    lots.map(move |lot| (launcher(&lot[0]), lot))
}

/// The words that start a proxy on `hosts`, of which there is one unless the launcher [`starts_many`].
/// A proxy that connects back gets `callback` as its first arguments.
pub fn words(setup: &Setup, launcher: Launcher, hosts: &[&Host], callback: &[OsString]) -> Vec<OsString> {
    let (start, host) = (&setup.start, hosts[0]);
    let mut proxy: Vec<OsString> = start.proxy_wrapper.iter().map(OsString::from).collect();
    proxy.push(setup.proxy.clone());
    proxy.extend_from_slice(callback);
    proxy.extend(match launcher {
        Launcher::Slurm => vec!["--name-from".into(), "SLURMD_NODENAME,SLURM_NODEID".into()],
        Launcher::LoadLeveler => vec!["--name-from".into(), "MP_CHILD".into()],
        _ if contact(launcher) == Contact::Stdio => Vec::new(),
        _ => vec!["--name".into(), host.name.clone().into()],
    });

    let count = hosts.len().to_string();
    let names = hosts.iter().map(|host| host.name.as_str()).collect::<Vec<_>>().join(",");
    let (program, options, target): (PathBuf, Vec<String>, Vec<String>) = match launcher {
        Launcher::Fork | Launcher::Manual => return proxy,
        Launcher::Ssh => ("ssh".into(), ssh_options(setup, host), vec![login(host)]),
        Launcher::Rsh => {
            ("rsh".into(), host.user.iter().flat_map(|user| strings(["-l", user])).collect(), vec![names])
        }
        Launcher::GridEngine => (grid_engine_program(), strings(["-inherit", "-V"]), vec![names]),
        Launcher::Lsf => (folder("LSF_BINDIR").join("blaunch"), strings(["-n"]), vec![names]),
        Launcher::Pbs if uses_pbsdsh(setup) => ("pbsdsh".into(), strings(["-h", &names]), Vec::new()),
        Launcher::Pbs => ("pbs_tmrsh".into(), Vec::new(), vec![names]),
        Launcher::LoadLeveler => ("poe".into(), Vec::new(), Vec::new()),
        Launcher::Slurm => {
            let layout = strings(["-N", &count, "-n", &count, "--ntasks-per-node=1", "--nodelist", &names]);
            ("srun".into(), [layout, strings(SRUN_OPTIONS)].concat(), Vec::new())
        }
    };
    if contact(launcher) == Contact::Stdio {
        proxy = vec![shell_line(&proxy)];
    }
    let program = start.program.clone().unwrap_or(program.into());
    let options = options.into_iter().chain(start.arguments.iter().cloned()).chain(target);
    [program].into_iter().chain(options.map(OsString::from)).chain(proxy).collect()
}

/// Keeps `command`, which starts `proxies`, from laying them out as the batch job would its ranks.
pub(super) fn adjust_environment(launcher: Launcher, proxies: usize, command: &mut Command) {
    if launcher == Launcher::LoadLeveler {
        command.env("MP_PROCS", proxies.to_string()).env("MP_TASKS_PER_NODE", "1");
    }
    if launcher == Launcher::Slurm {
        for name in SRUN_VARIABLES {
            command.env_remove(name);
        }
    }
}

/// `words` as one line that a shell splits into the same words.
pub fn shell_line(words: &[OsString]) -> OsString {
    let quoter = shlex::bytes::Quoter::new().allow_nul(true);
    OsString::from_vec(quoter.join(words.iter().map(|word| word.as_encoded_bytes())).unwrap_or_default())
}

/// The step shares the allocation with others and has all its CPUs, which the proxy then divides. The loss
/// of one proxy is ours to report, so Slurm is not to end the others for it.
const SRUN_OPTIONS: [&str; 8] = [
    "--overlap",
    "--whole",
    "--cpu-bind=none",
    "--mpi=none",
    "--input=none",
    "--export=ALL",
    "--kill-on-bad-exit=0",
    "--wait=0",
];

/// What srun reads as options that no option of ours overrides.
const SRUN_VARIABLES: [&str; 9] = [
    "SLURM_CPU_BIND",
    "SLURM_CPUS_PER_TASK",
    "SLURM_DISTRIBUTION",
    "SLURM_EXACT",
    "SLURM_GPUS_PER_TASK",
    "SLURM_HOSTFILE",
    "SLURM_LABELIO",
    "SLURM_TRES_PER_TASK",
    "SRUN_CPUS_PER_TASK",
];

fn ssh_options(setup: &Setup, host: &Host) -> Vec<String> {
    let mut options = strings([if setup.start.forward_x11 { "-X" } else { "-x" }]);
    // A terminal would garble the messages, and a connection master that we started would end with the job,
    // under whoever else had come to use it. A user's stand-in for ssh may not know these options.
    if setup.start.program.is_none() {
        options.extend(strings(["-T", "-oControlMaster=no"]));
    }
    options.extend(host.port.iter().flat_map(|port| strings(["-p", &port.to_string()])));
    options
}

fn login(host: &Host) -> String {
    host.user.as_ref().map_or(host.name.clone(), |user| format!("{user}@{}", host.name))
}

/// PBS Professional has `pbs_tmrsh`. Torque has only `pbsdsh`, which there can name a host.
fn uses_pbsdsh(setup: &Setup) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    let exists = |name: &str| env::split_paths(&path).any(|folder| folder.join(name).is_file());
    match &setup.start.program {
        Some(program) => PathBuf::from(program).ends_with("pbsdsh"),
        None => !exists("pbs_tmrsh") && exists("pbsdsh"),
    }
}

fn grid_engine_program() -> PathBuf {
    let installed = folder("SGE_ROOT").join("bin").join(folder("ARC")).join("qrsh");
    if installed.is_file() { installed } else { "qrsh".into() }
}

fn folder(variable: &str) -> PathBuf {
    env::var_os(variable).unwrap_or_default().into()
}

fn strings<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(str::to_owned).into()
}
