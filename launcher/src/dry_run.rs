//! What `--dry-run` shows of a plan.

use std::{collections::VecDeque, env, fmt::Write, os::unix::ffi::OsStrExt, path::Path};

use anyhow::{Context, Result};
use obelia_proxy::binding::{self, Binding};

use crate::plan::{Plan, Section};

/// A line for each rank, with its host, CPUs and command. Every host is taken to have this one's topology.
pub fn describe(plan: &Plan) -> Result<String> {
    let mut counts = vec![0; plan.used_hosts().len()];
    plan.placement.runs().for_each(|(node, ranks)| counts[node as usize] += ranks.len());
    let mut bindings: Vec<VecDeque<Binding>> = Vec::new();
    for ((node, host), ranks) in (0..).zip(plan.used_hosts()).zip(counts) {
        bindings
            .push(binding::assign(plan.binding_of(node), ranks).with_context(|| host.name.clone())?.into());
    }

    let mut rows = vec![["rank", "host", "CPUs", "command"].map(str::to_owned)];
    for section in &plan.sections {
        let (directory, command) = (change_of_directory(section), command_line(section));
        for rank in section.ranks.clone() {
            let node = plan.placement.node_of(rank) as usize;
            let binding = bindings[node].pop_front().unwrap_or_default();
            let variables: String =
                binding.environment.iter().map(|(name, value)| format!("{name}={value} ")).collect();
            let cpus = binding.report.clone().unwrap_or_else(|| binding.to_string());
            rows.push([
                rank.to_string(),
                plan.hosts[node].name.clone(),
                cpus,
                format!("{directory}{variables}{command}"),
            ]);
        }
    }

    let [rank_width, host_width, cpus_width] =
        [0, 1, 2].map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    let mut table = String::new();
    for [rank, host, cpus, command] in rows {
        writeln!(table, "{rank:rank_width$}  {host:host_width$}  {cpus:cpus_width$}  {command}")?;
    }
    Ok(table)
}

fn change_of_directory(section: &Section) -> String {
    match env::current_dir().is_ok_and(|here| here == Path::new(&section.directory)) {
        true => String::new(),
        false => format!("cd {} && ", quoted(section.directory.as_bytes())),
    }
}

fn command_line(section: &Section) -> String {
    section.command.iter().map(|word| quoted(word.as_bytes())).collect::<Vec<_>>().join(" ")
}

fn quoted(word: &[u8]) -> String {
    String::from_utf8_lossy(&shlex::bytes::try_quote(word).unwrap_or_default()).into_owned()
}
