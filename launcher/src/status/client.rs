//! `mpiexec --jobs` and `mpiexec --status`, which ask the user's other `mpiexec`s on this host.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::{self, BufReader, IsTerminal, Write},
    os::{
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixStream},
    },
    thread,
    time::Duration,
};

use anyhow::{Context, Result, bail};

use super::desk::{self, Request};
use super::{Overview, table};

/// How long a job has to answer. A survey of its ranks may wait for a silent host.
const JOB_PATIENCE: Duration = Duration::from_secs(2);
const RANKS_PATIENCE: Duration = Duration::from_secs(15);

const WATCH_INTERVAL: Duration = Duration::from_secs(1);
const CLEAR_SCREEN: &str = "\x1b[H\x1b[J";

/// A question about running jobs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inquiry {
    /// Whether the jobs are listed, and not one job's ranks.
    pub lists_jobs: bool,
    /// The job, by the process id of its `mpiexec`. It may be left out if there is only one.
    pub job: Option<u32>,
    /// Whether the answer is JSON.
    pub json: bool,
    /// Whether it is asked again every second, until the job ends.
    pub watch: bool,
}

/// Prints the answer to `inquiry`.
pub fn inquire(mut inquiry: Inquiry) -> Result<()> {
    let mut stdout = io::stdout();
    let is_redrawn = inquiry.watch && !inquiry.json && stdout.is_terminal();
    let mut text = answer(&mut inquiry)?;
    loop {
        writeln!(stdout, "{}{text}", if is_redrawn { CLEAR_SCREEN } else { "" })?;
        if !inquiry.watch {
            return Ok(());
        }
        thread::sleep(WATCH_INTERVAL);
        text = match answer(&mut inquiry) {
            Err(_) if inquiry.job.is_some_and(|job| desks().is_ok_and(|desks| !desks.contains_key(&job))) => {
                return Ok(());
            }
            outcome => outcome?,
        };
    }
}

/// Also settles which job is meant.
fn answer(inquiry: &mut Inquiry) -> Result<String> {
    let mut desks = desks()?;
    if inquiry.lists_jobs {
        let jobs: Vec<Overview> = desks.into_iter().filter_map(|(job, desk)| summary(job, desk)).collect();
        return Ok(if inquiry.json { serde_json::to_string(&jobs)? } else { table::jobs(&jobs).join("\n") });
    }
    let running: Vec<String> = desks.keys().map(u32::to_string).collect();
    let (job, desk) = match inquiry.job {
        Some(job) => {
            desks.remove_entry(&job).with_context(|| format!("you have no job {job} on this host"))?
        }
        None if running.len() > 1 => {
            bail!("name one of your jobs: {}; see mpiexec --jobs", running.join(", "))
        }
        None => desks.pop_first().context("you have no job on this host")?,
    };
    inquiry.job = Some(job);
    let overview = ask(desk, Request::Ranks, RANKS_PATIENCE);
    let overview = overview.with_context(|| format!("job {job} does not answer; it may be suspended"))?;
    if inquiry.json {
        return Ok(serde_json::to_string(&overview)?);
    }
    let heading = format!("job {job}, after {:.0} s: {}", overview.seconds, overview.command);
    Ok(Vec::from_iter([heading].into_iter().chain(table(&overview.ranks)).chain(overview.deadlock))
        .join("\n"))
}

/// A job that is suspended is still listed. One that has just ended is not.
fn summary(job: u32, desk: UnixStream) -> Option<Overview> {
    ask(desk, Request::Job, JOB_PATIENCE).map_or_else(
        |error| {
            let command = "(does not answer)".to_owned();
            let silent =
                Overview { job, command, seconds: 0.0, size: 0, hosts: 0, deadlock: None, ranks: Vec::new() };
            (error.kind() == io::ErrorKind::WouldBlock).then_some(silent)
        },
        Some,
    )
}

/// A connection to each of the user's jobs.
fn desks() -> Result<BTreeMap<u32, UnixStream>> {
    let (sockets, prefix) = (fs::read("/proc/net/unix").context("cannot list sockets")?, desk::name_prefix());
    let sockets = String::from_utf8_lossy(&sockets);
    let names = sockets.lines().filter_map(|line| Some(line.rsplit_once(" @")?.1));
    let connect = |name: &str| {
        // A listener that never accepts, whosever it is, must not hold us up.
        let desk = mio::net::UnixStream::connect_addr(&SocketAddr::from_abstract_name(name).ok()?).ok()?;
        Some((desk::own_process(&desk)?, desk.into()))
    };
    Ok(BTreeSet::from_iter(names.filter(|name| name.starts_with(&prefix)))
        .into_iter()
        .filter_map(connect)
        .collect())
}

fn ask(mut desk: UnixStream, request: Request, patience: Duration) -> io::Result<Overview> {
    desk.set_nonblocking(false)?;
    desk.set_read_timeout(Some(patience))?;
    desk.write_all(&[request as u8])?;
    Ok(serde_json::from_reader(BufReader::new(desk))?)
}
