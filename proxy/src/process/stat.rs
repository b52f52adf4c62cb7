//! What `/proc` says of a process.

use std::{fs, time::Duration};

use nix::{
    sys::signal::Signal,
    unistd::{Pid, SysconfVar, sysconf},
};

/// The kernel's unit of processor time in `/proc`.
const CLOCK_TICK: Duration = Duration::from_millis(10);

pub struct Stat {
    pub name: String,
    /// The letter that `ps` shows.
    pub state: char,
    pub parent: Pid,
    pub cpu: Duration,
    pub resident_kib: u64,
}

impl Stat {
    pub fn of(pid: Pid) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The name may hold brackets of its own.
        let (name, after_name) = stat.split_once('(')?.1.rsplit_once(')')?;
        let fields: Vec<&str> = after_name.split_whitespace().collect();
        // They are numbered as in proc(5).
        let number = |field: usize| fields.get(field - 3)?.parse::<u64>().ok();
        let page_kib = sysconf(SysconfVar::PAGE_SIZE).ok()?? as u64 >> 10;
        Some(Self {
            name: name.to_owned(),
            state: fields.first()?.parse().ok()?,
            parent: Pid::from_raw(number(4)? as i32),
            cpu: CLOCK_TICK.mul_f64((number(14)? + number(15)?) as f64),
            resident_kib: number(24)? * page_kib,
        })
    }
}

/// Whether a process has a handler for `signal`.
pub fn catches(pid: Pid, signal: Signal) -> bool {
    let status = fs::read(format!("/proc/{pid}/status")).unwrap_or_default();
    let mask = |line: &str| u64::from_str_radix(line.strip_prefix("SigCgt:")?.trim(), 16).ok();
    let caught = String::from_utf8_lossy(&status).lines().find_map(mask);
    caught.is_some_and(|mask| mask >> (signal as u32 - 1) & 1 == 1)
}
