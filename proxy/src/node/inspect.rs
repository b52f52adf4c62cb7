//! Says what a rank that still runs is doing.

use std::process::{Command, Stdio};

use nix::unistd::Pid;

use crate::control::{Origin, Stage};
use crate::process::descendants;

/// One line on the rank, and with `stacks` the lines of a debugger.
pub fn describe(origin: &Origin, pid: Pid, stage: Stage, stacks: bool) -> String {
    let state = match descendants::state_and_parent(pid) {
        Some(('R', _)) => "running",
        Some(('S' | 'I', _)) => "sleeping",
        Some(('D', _)) => "waiting for a disk or a device",
        Some(('T' | 't', _)) => "stopped",
        _ => "exiting",
    };
    let stage = match stage {
        Stage::Outside => "before MPI_Init",
        Stage::Initialized => "after MPI_Init",
        Stage::Finalized => "after MPI_Finalize",
    };
    let stack = if stacks { stack(pid) } else { String::new() };
    format!("mpiexec: rank {} on {} (pid {pid}) is {state}, {stage}{stack}", origin.rank, origin.host)
}

fn stack(pid: Pid) -> String {
    let mut debugger = Command::new("timeout");
    debugger.args([
        "-k1",
        "5",
        "gdb",
        "-nx",
        "-batch",
        "-ex",
        "thread apply all backtrace",
        "-p",
        &pid.to_string(),
    ]);
    let said = match debugger.stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => output.stdout,
        Ok(output) => output.stderr,
        Err(error) => format!("cannot run gdb: {error}").into_bytes(),
    };
    String::from_utf8_lossy(&said)
        .lines()
        .filter(|line| !line.is_empty())
        .flat_map(|line| ["\n    ", line])
        .collect()
}
