//! Every rank's ending: as JSON for `--report`, and as text for `-print-all-exitcodes`.

use std::{
    collections::{BTreeMap, HashMap},
    fs::File,
    io::{self, BufWriter, Write},
    time::Duration,
};

use obelia_proxy::control::{Exit, Failure, Status, WorldId};
use serde::Serialize;

use super::census::{Census, Record};
use super::verdict::Cause;

#[derive(Serialize)]
struct Report<'a> {
    status: u8,
    seconds: f64,
    failure: Option<Verdict<'a>>,
    ranks: Vec<Rank<'a>>,
}

#[derive(Serialize)]
struct Verdict<'a> {
    cause: &'static str,
    message: String,
    job: Option<WorldId>,
    rank: Option<u32>,
    host: Option<&'a str>,
    last_lines: &'a [String],
}

/// Only the first three are known of a rank that never started, or whose host was lost.
#[derive(Serialize)]
struct Rank<'a> {
    job: WorldId,
    rank: u32,
    host: &'a str,
    status: Option<u8>,
    signal: Option<i32>,
    seconds: Option<f64>,
    cpu_seconds: Option<f64>,
    peak_memory_kib: Option<u64>,
}

/// Writes the report of a job that took `elapsed`.
pub fn write(file: File, census: &Census, cause: Option<&Cause>, elapsed: Duration) -> io::Result<()> {
    let report = Report {
        status: cause.map_or(0, Cause::status),
        seconds: elapsed.as_secs_f64(),
        failure: cause.map(|cause| verdict(cause, census)),
        ranks: ranks(census).collect(),
    };
    let mut file = BufWriter::new(file);
    serde_json::to_writer_pretty(&mut file, &report)?;
    writeln!(file)?;
    file.flush()
}

/// A line for each host, with the statuses of its ranks.
pub fn exit_codes(census: &Census) -> Vec<String> {
    let mut by_host: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for Rank { job, rank, host, status, .. } in ranks(census) {
        let status = status.map_or_else(|| "unknown".to_owned(), |status| status.to_string());
        by_host.entry(host).or_default().push(format!("{}: {status}", super::verdict::rank_name(job, rank)));
    }
    by_host
        .iter()
        .map(|(host, codes)| format!("mpiexec: exit codes on {host}: {}", codes.join(", ")))
        .collect()
}

fn verdict<'a>(cause: &'a Cause, census: &'a Census) -> Verdict<'a> {
    let (job, rank, node) = match *cause {
        Cause::Failure(Failure::Rank { world, rank, .. }) => {
            (Some(world), Some(rank), Some(census.world(world).node_of(rank)))
        }
        Cause::Failure(Failure::Node(node, _)) => (None, None, Some(node)),
        _ => (None, None, None),
    };
    let host = node.map(|node| census.host_name(node));
    Verdict {
        cause: cause.kind(),
        message: cause.summary(census),
        job,
        rank,
        host,
        last_lines: cause.last_lines(),
    }
}

fn ranks(census: &Census) -> impl Iterator<Item = Rank<'_>> {
    census.worlds.iter().flat_map(move |Record { world, exits, .. }| {
        let exits: HashMap<u32, &Exit> = exits.iter().map(|exit| (exit.rank, exit)).collect();
        (0..world.size()).map(move |rank| {
            let exit = exits.get(&rank);
            Rank {
                job: world.id,
                rank,
                host: census.host_name(world.node_of(rank)),
                status: exit.map(|exit| exit.status.code()),
                signal: exit.and_then(|exit| {
                    if let Status::Killed(signal) = exit.status { Some(signal) } else { None }
                }),
                seconds: exit.map(|exit| exit.elapsed.as_secs_f64()),
                cpu_seconds: exit.map(|exit| exit.cpu.as_secs_f64()),
                peak_memory_kib: exit.map(|exit| exit.peak_kib),
            }
        })
    })
}
