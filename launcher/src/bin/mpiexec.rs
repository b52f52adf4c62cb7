//! Starts a parallel job and gives its verdict.

use std::{
    env,
    io::{self, Write},
    process::ExitCode,
};

use anyhow::Result;
use obelia_launcher::{
    dry_run, job,
    options::{self, Invocation, UsageError},
    status,
};
use obelia_proxy::process::fork;

const BAD_USAGE: u8 = 2;

fn main() -> ExitCode {
    ExitCode::from(run().unwrap_or_else(|error| {
        eprintln!("mpiexec: {error:#}");
        if error.is::<UsageError>() { BAD_USAGE } else { 1 }
    }))
}

fn run() -> Result<u8> {
    let text = match options::interpret(env::args_os())? {
        Invocation::Run(plan) => fork::exit(job::run(plan)?),
        Invocation::DryRun(plan) => dry_run::describe(&plan)? + &job::describe_start(plan)?,
        Invocation::Ask(inquiry) => return status::inquire(inquiry).map(|()| 0),
        Invocation::Print(text) => text,
    };
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(0),
    }
}
