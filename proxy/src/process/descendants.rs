//! Finds and ends whatever a job has left running. A subreaper inherits every orphan below it, so killing
//! its children until it has none ends all its descendants, whichever group or session they moved to.
#![allow(unsafe_code)]

use std::{fs, thread, time::Duration};

use nix::{
    errno::Errno,
    sys::{
        signal::{Signal, kill},
        wait::{Id, WaitPidFlag, WaitStatus, waitid},
    },
    unistd::{Pid, getpid},
};

use super::stat::Stat;
use crate::control::Status;

/// A child that has ended.
pub struct Reaped {
    /// Which.
    pub pid: Pid,
    /// How.
    pub status: Status,
    /// Its processor time.
    pub cpu: Duration,
    /// Its largest resident set.
    pub peak_kib: u64,
}

/// Collects a child that has ended, if there is one.
pub fn reap() -> Option<Reaped> {
    wait4(-1, libc::WNOHANG)
}

/// Waits for the child `pid` to end.
pub fn wait_for(pid: Pid) -> Option<Status> {
    wait4(pid.as_raw(), 0).map(|child| child.status)
}

fn wait4(pid: libc::pid_t, options: libc::c_int) -> Option<Reaped> {
    let mut status = 0;
    // SAFETY: `rusage` holds only integers.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to locals of the right types.
    let pid = unsafe { libc::wait4(pid, &mut status, options, &mut usage) };
    let time = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    (pid > 0).then(|| Reaped {
        pid: Pid::from_raw(pid),
        status: match libc::WIFSIGNALED(status) {
            true => Status::Killed(libc::WTERMSIG(status)),
            false => Status::Exited(libc::WEXITSTATUS(status) as u8),
        },
        cpu: time(usage.ru_utime) + time(usage.ru_stime),
        peak_kib: usage.ru_maxrss as u64,
    })
}

/// A child that has newly been stopped for using a terminal that is not its to use.
pub(crate) fn next_stopped_by_terminal() -> Option<Pid> {
    loop {
        match waitid(Id::All, WaitPidFlag::WSTOPPED | WaitPidFlag::WNOHANG) {
            Ok(WaitStatus::Stopped(pid, Signal::SIGTTIN | Signal::SIGTTOU)) => return Some(pid),
            Ok(WaitStatus::Stopped(..)) => {}
            _ => return None,
        }
    }
}

/// Whether this process has any child, running or not.
pub fn any() -> bool {
    waitid(Id::All, WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT) != Err(Errno::ECHILD)
}

/// The children of this process. Their ids stay theirs until it reaps them.
pub fn children() -> Vec<Pid> {
    let entries = any().then(|| fs::read_dir("/proc")).into_iter().flatten().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(Pid::from_raw));
    let own = getpid();
    pids.filter(|&pid| Stat::of(pid).is_some_and(|stat| stat.parent == own)).collect()
}

/// Kills every child but the `spared`, and returns how many there were.
pub fn kill_children(spared: &[Pid]) -> usize {
    let doomed = children().into_iter().filter(|pid| !spared.contains(pid));
    doomed.filter(|&pid| kill(pid, Signal::SIGKILL).is_ok()).count()
}

/// Kills and reaps every descendant but the `spared` children and theirs. A process that is stuck in the
/// kernel is given up after a few seconds.
pub fn sweep(spared: &[Pid]) {
    for _ in 0..500 {
        if kill_children(spared) == 0 {
            return;
        }
        thread::sleep(Duration::from_millis(10));
        while reap().is_some() {}
    }
}
