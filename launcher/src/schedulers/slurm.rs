//! The hosts and slots of a Slurm job.

use std::iter;

use anyhow::{Context, Result, ensure};

use crate::{
    hosts::{self, Entry, HostList, MAX_HOSTS, ranges},
    surroundings::Surroundings,
};

pub const CPUS_PER_TASK: &str = "SLURM_CPUS_PER_TASK";
pub const NODE_LIST: &[&str] = &["SLURM_JOB_NODELIST", "SLURM_NODELIST"];
pub const NODE_COUNT: &[&str] = &["SLURM_JOB_NUM_NODES", "SLURM_NNODES"];
pub const TASKS: &str = "SLURM_TASKS_PER_NODE";
const CPUS: &str = "SLURM_JOB_CPUS_PER_NODE";

pub fn hosts(surroundings: &Surroundings) -> Result<HostList> {
    let (list_name, list) = surroundings.first_of(NODE_LIST).unwrap_or_default();
    let mut names = Vec::new();
    for item in ranges::items(&list) {
        names.extend(ranges::expand(item).with_context(|| format!("{list_name}={list:.200}"))?);
        ensure!(names.len() <= MAX_HOSTS, "{list_name} is past the limit of {MAX_HOSTS} hosts");
    }
    let (count_name, count) = surroundings.first_of(NODE_COUNT).unwrap_or_default();
    ensure!(
        count.parse() == Ok(names.len()),
        "{list_name} names {} hosts, but {count_name}={count}",
        names.len()
    );

    let mut slots = counts(TASKS, surroundings)?;
    if slots.len() != names.len() && surroundings.variable(CPUS).is_some() {
        // Inside a step, such as an interactive shell, the tasks are the step's and not the job's.
        let each = surroundings.variable(CPUS_PER_TASK).map_or(Ok(1), |cpus| hosts::slots(&cpus))?;
        slots = counts(CPUS, surroundings)?.into_iter().map(|cpus| (cpus / each).max(1)).collect();
    }
    ensure!(
        slots.len() == names.len(),
        "{list_name} names {} hosts, but {TASKS} counts {}",
        names.len(),
        slots.len()
    );
    let entry = |(name, slots): (&String, u32)| {
        Ok(Entry { slots: Some(slots), ..Entry::named(hosts::checked_name(name)?) })
    };
    Ok(HostList { entries: names.iter().zip(slots).map(entry).collect::<Result<_>>()? })
}

/// Reads a variable such as `2(x3),1`, which is 2, 2, 2 and 1.
fn counts(name: &str, surroundings: &Surroundings) -> Result<Vec<u32>> {
    let text = surroundings.variable(name).unwrap_or_default();
    let mut counts = Vec::new();
    for item in text.split(',') {
        let (count, repeats) =
            item.strip_suffix(')').and_then(|item| item.split_once("(x")).unwrap_or((item, "1"));
        let number = |digits: &str| hosts::slots(digits).with_context(|| format!("{name}={text:.200}"));
        counts.extend(iter::repeat_n(number(count)?, number(repeats)? as usize));
        ensure!(counts.len() <= MAX_HOSTS, "{name} is past the limit of {MAX_HOSTS} hosts");
    }
    Ok(counts)
}
