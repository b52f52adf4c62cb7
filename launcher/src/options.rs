//! What `mpiexec` is asked to do, by its command line, config file and environment.

mod environment;
mod layers;
mod layout;
mod mapping;
mod resolve;
pub mod table;
mod values;
pub mod variables;
mod words;

use std::ffi::OsString;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, Command};
pub use words::names;

use crate::{info, plan::Plan, status::Inquiry, surroundings::Surroundings};

/// One run of `mpiexec`.
#[derive(Debug)]
pub enum Invocation {
    /// Run a job.
    Run(Plan),
    /// Only describe it.
    DryRun(Plan),
    /// Ask about jobs that run already.
    Ask(Inquiry),
    /// Write this to stdout.
    Print(String),
}

/// An option, a file or a variable is wrong. As text it is the whole message.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct UsageError(anyhow::Error);

/// Reads a command line, which starts with the name of `mpiexec`.
pub fn interpret(arguments: impl IntoIterator<Item = OsString>) -> Result<Invocation, UsageError> {
    interpret_in(arguments.into_iter().skip(1).collect(), &Surroundings::of_this_process())
        .map_err(UsageError)
}

/// Reads the arguments of an `mpiexec` in other surroundings than those of this process.
pub fn interpret_in(arguments: Vec<OsString>, surroundings: &Surroundings) -> Result<Invocation> {
    if arguments.first().is_some_and(|first| first == "-pmi_args") {
        return adopt(&arguments[1..], surroundings);
    }
    let options = layers::read(arguments.into_iter(), surroundings)?;
    let general = &options.global.general;
    Ok(if general.help {
        Invocation::Print(command().render_help().to_string())
    } else if general.version {
        Invocation::Print(info::version())
    } else if general.info {
        Invocation::Print(info::describe(surroundings))
    } else if general.jobs || general.status {
        Invocation::Ask(inquiry(&options)?)
    } else {
        ensure!(!general.json && !general.watch, "--json and --watch go with --status or --jobs");
        ensure!(!options.sections.is_empty(), "no program is given; see mpiexec -help");
        let plan = resolve::plan(&options, surroundings)?;
        if general.dry_run { Invocation::DryRun(plan) } else { Invocation::Run(plan) }
    })
}

/// A job's number stands where a program would, and so takes the options after it for arguments.
fn inquiry(options: &layers::Options) -> Result<Inquiry> {
    let general = &options.global.general;
    let mut inquiry =
        Inquiry { lists_jobs: general.jobs, job: None, json: general.json, watch: general.watch };
    for word in options.sections.iter().take(1).flat_map(|(_, command)| command) {
        match word.to_string_lossy().trim_start_matches('-') {
            "json" => inquiry.json = true,
            "watch" => inquiry.watch = true,
            job => {
                let number = job.parse().ok().filter(|_| general.status && inquiry.job.is_none());
                inquiry.job = Some(
                    number
                        .with_context(|| format!("expected no more than the number of a job, not {job}"))?,
                );
            }
        }
    }
    Ok(inquiry)
}

/// All options as one command, for the help, the manual page and completions.
pub fn command() -> Command {
    table::Global::augment_args(table::Local::augment_args(Command::new("mpiexec")))
        .no_binary_name(false)
        .about("Starts an MPI job")
        .override_usage("mpiexec [OPTIONS] PROGRAM [ARGUMENTS] [: [OPTIONS] PROGRAM [ARGUMENTS]]...")
        .after_help("Every option can be written with one dash or two. See also mpiexec(1).")
        .term_width(110)
}

/// The job of a program that was started without `mpiexec` and now wants one. Its one rank stands in for it.
fn adopt(arguments: &[OsString], surroundings: &Surroundings) -> Result<Invocation> {
    let [address, _interface, _key, pid] = arguments else {
        bail!("-pmi_args must be followed by PORT INTERFACE KEY PID")
    };
    let here =
        ["-rmk", "user", "-launcher", "fork", "-hosts", &surroundings.host_name, "-stdin", "none", "-n", "1"];
    let proxy = std::env::current_exe().context("cannot find my own path")?.with_file_name("obelia-proxy");
    let stand_in = [proxy.into(), "--stand-in".into(), address.clone(), "--pid".into(), pid.clone()];
    let words = here.into_iter().map(OsString::from).chain(stand_in);
    Ok(Invocation::Run(resolve::plan(&layers::read(words, surroundings)?, surroundings)?))
}
