//! Lays out ranks and jobs in columns.

use std::collections::HashSet;

use super::activity::{abridge, fold, ranges};
use super::{Overview, RankStatus};

/// A heading, and a line for each group of ranks that do the same. `ranks` are in the order of world and rank.
pub fn table(ranks: &[RankStatus]) -> Vec<String> {
    let mut rows = vec![["RANKS", "HOST", "PID", "CPU%", "MEMORY", "WAITED", "STATE"].map(str::to_owned)];
    for world in ranks.chunk_by(|one, next| one.world == next.world) {
        let job = if world[0].world == 0 { String::new() } else { format!("job {}: ", world[0].world) };
        for (group, state) in fold(world.iter().map(|status| (status.rank, &status.activity))) {
            let members = || group.iter().filter_map(|&rank| world.get(rank as usize));
            let mut seen = HashSet::new();
            let hosts: Vec<&String> =
                members().map(|each| &each.host).filter(|&host| seen.insert(host)).collect();
            let pids: Vec<i32> = members().filter_map(|each| each.pid).collect();
            rows.push([
                format!("{job}{}", ranges(&group)),
                abridge(hosts.iter(), ","),
                abridge(pids.iter(), ","),
                spread(members().filter_map(|each| each.cpu_percent), ""),
                spread(members().filter_map(|each| Some(each.memory_kib? as f64 / 1024.0)), " MiB"),
                spread(members().filter_map(|each| each.waiting_seconds), " s"),
                state,
            ]);
        }
    }
    columns(&rows)
}

/// A heading, and a line for each job.
pub fn jobs(jobs: &[Overview]) -> Vec<String> {
    let row = |job: &Overview| {
        let note = if job.deadlock.is_some() { " (deadlocked)" } else { "" };
        let (time, command) = (format!("{:.0} s", job.seconds), format!("{}{note}", job.command));
        [job.job.to_string(), job.size.to_string(), job.hosts.to_string(), time, command]
    };
    let heading = ["JOB", "RANKS", "HOSTS", "TIME", "COMMAND"].map(str::to_owned);
    columns(&Vec::from_iter([heading].into_iter().chain(jobs.iter().map(row))))
}

/// The least and the most of `values`.
fn spread(values: impl Iterator<Item = f64>, unit: &str) -> String {
    let rounded: Vec<u64> = values.map(|value| value.round() as u64).collect();
    match rounded.iter().min().zip(rounded.iter().max()) {
        None => String::new(),
        Some((least, most)) if least == most => format!("{least}{unit}"),
        Some((least, most)) => format!("{least}-{most}{unit}"),
    }
}

fn columns<const N: usize>(rows: &[[String; N]]) -> Vec<String> {
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells: Vec<String> =
            row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        cells.join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}
