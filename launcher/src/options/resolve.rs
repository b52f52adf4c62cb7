//! Turns options into a plan.

use std::{env, ffi::OsString, path::PathBuf};

use anyhow::{Context, Result, ensure};

use super::{
    environment,
    layers::Options,
    layout, mapping,
    table::{self, Global, Local},
    values::UniverseSize,
};
use crate::{
    plan::{Ending, Host, Launcher, Output, Plan, Pmi, Section, Start, Stdin},
    schedulers::Allocation,
    surroundings::Surroundings,
};

const CONNECT_ATTEMPTS: u32 = 10;

pub fn plan(options: &Options, surroundings: &Surroundings) -> Result<Plan> {
    let global = &options.global;
    let allocation = Allocation::find(global.placement.rmk.as_deref(), surroundings)?;
    let mut binding = mapping::request(&global.binding, surroundings);
    binding.cpus_per_rank = allocation.as_ref().and_then(|allocation| allocation.cpus_per_rank);

    let allocated = allocation.as_ref().map(|allocation| allocation.hosts.clone());
    let layout = layout::decide(options, allocated, &binding, surroundings)?;
    let (hosts, placement) = layout.roster.number(layout.hosts_of_ranks);
    let start = start(&global.start, allocation.as_ref(), &hosts, surroundings);

    let mut sections: Vec<Section> = Vec::new();
    for ((local, command), count) in options.sections.iter().zip(layout.counts) {
        let first = sections.last().map_or(0, |section| section.ranks.end);
        sections.push(Section {
            ranks: first..first + count,
            command: command.clone(),
            path: local.path.iter().flat_map(env::split_paths).map(OsString::from).collect(),
            directory: directory(global, local, surroundings)?.into(),
            environment: environment::of_section(global, local, start.launcher, surroundings)?,
        });
    }

    let stdin = global.streams.stdin.unwrap_or(Stdin::Rank(0));
    let reader = if let Stdin::Rank(rank) = stdin { Some(rank) } else { None };
    for (option, rank) in [("-stdin", reader), ("-output-from", global.streams.output_from)] {
        let (rank, size) = (rank.unwrap_or(0), placement.size());
        ensure!(rank < size, "{option} {rank}: the job's ranks are 0 to {}", size - 1);
    }
    let (output, ending, pmi) = (output(global), ending(&global.ending), pmi(&global.pmi, &hosts));
    Ok(Plan {
        sections,
        hosts,
        placement,
        binding,
        start,
        output,
        stdin,
        ending,
        pmi,
        verbose: global.general.verbose,
    })
}

fn directory(global: &Global, local: &Local, surroundings: &Surroundings) -> Result<PathBuf> {
    let named = local.wdir.as_ref().or(global.environment.gwdir.as_ref());
    let current = || surroundings.directory.clone().context("the current directory is gone; use -wdir");
    match named {
        Some(path) if path.is_absolute() || global.environment.hybrid_hosts => Ok(path.clone()),
        Some(path) => Ok(current()?.join(path)),
        None if global.environment.hybrid_hosts => Ok(".".into()),
        None => current(),
    }
}

fn start(
    options: &table::Start,
    allocation: Option<&Allocation>,
    hosts: &[Host],
    surroundings: &Surroundings,
) -> Start {
    let can_start = |allocation: &&Allocation| {
        options.launcher_exec.is_some() || allocation.system.is_installed(surroundings)
    };
    let by_scheduler = allocation.filter(can_start).and_then(|allocation| allocation.launcher_for(hosts));
    let launcher = options.launcher.or(by_scheduler).unwrap_or(Launcher::Ssh);
    // These start a step of their own on every host, with the resources that the job has there.
    let starts_all =
        matches!(launcher, Launcher::Slurm | Launcher::LoadLeveler | Launcher::Pbs | Launcher::Manual);
    let words = |text: &Option<String>| {
        text.iter().flat_map(|text| text.split_whitespace()).map(str::to_owned).collect()
    };
    Start {
        launcher,
        program: options.launcher_exec.clone(),
        arguments: words(&options.launcher_extra_args),
        fork_local: !starts_all && !options.no_autofork,
        forward_x11: options.enable_x,
        prefix: options.prefix.clone(),
        proxy_wrapper: words(&options.proxy_wrapper),
        interface: options.iface.clone(),
        local_name: options.localhost.clone(),
        // Hydra reads 0:0 as no restriction.
        ports: options.port_range.clone().filter(|ports| *ports.end() > 0),
        connect_attempts: options.connect_attempts.unwrap_or(CONNECT_ATTEMPTS),
    }
}

fn output(global: &Global) -> Output {
    let options = &global.streams;
    let labels = [(options.prepend_timestamp, "[%t] "), (options.prepend_rank, "[%r] ")];
    let label: String = labels.iter().filter(|(wanted, _)| *wanted).map(|&(_, label)| label).collect();
    let by_rank =
        |suffix: &str| Some(format!("{}.%r.{suffix}", options.output_filename.as_ref()?.replace('%', "%%")));
    Output {
        label: options.prepend_pattern.clone().or((!label.is_empty()).then_some(label)),
        stdout_file: options.outfile_pattern.clone().or_else(|| by_rank("out")),
        stderr_file: options.errfile_pattern.clone().or_else(|| by_rank("err")),
        merge_stderr: options.merge_stderr_to_stdout,
        only_rank: options.output_from,
        quiet: global.general.quiet,
    }
}

fn ending(options: &table::Ending) -> Ending {
    Ending {
        time_limit: options.timeout.filter(|limit| !limit.is_zero()),
        stack_traces: options.get_stack_traces,
        abort_on_deadlock: options.on_deadlock == Some(table::OnDeadlock::Abort),
        keep_survivors: options.disable_auto_cleanup,
        print_exit_codes: options.print_all_exitcodes,
        report: options.report.clone(),
    }
}

fn pmi(options: &table::Pmi, hosts: &[Host]) -> Pmi {
    Pmi {
        protocol: options.pmi.unwrap_or_default(),
        universe_size: match options.usize {
            Some(UniverseSize::Ranks(ranks)) => Some(ranks),
            Some(UniverseSize::Slots) => {
                Some(hosts.iter().map(|host| host.slots).fold(0, u32::saturating_add))
            }
            Some(UniverseSize::Infinite) | None => None,
        },
        hide_hostname: options.disable_hostname_propagation,
        over_tcp: options.pmi_port,
        name_server: options.nameserver.clone(),
        memory_alloc_kinds: options.memory_alloc_kinds.clone(),
        profile: options.profile,
    }
}
