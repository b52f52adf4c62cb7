//! The process that `mpiexec` starts on every other host of a job.

use std::{env, fs, io, path::PathBuf, process::ExitCode};

use clap::Parser;
use nix::unistd::{Pid, gethostname};
use obelia_proxy::{
    control::{Link, Status, handshake::Secret},
    daemon,
    remote::{SECRET_VARIABLE, caller},
    stand_in,
};

/// Runs one node's share of a job. It is started by mpiexec, and talks to it over stdin and stdout unless it
/// is told where to call.
#[derive(Parser)]
#[command(name = "obelia-proxy", version)]
struct Arguments {
    /// The names or addresses of the host to connect back to
    #[arg(long, value_name = "HOSTS", value_delimiter = ',', requires = "port")]
    call: Vec<String>,
    /// Its port
    #[arg(long, requires = "call")]
    port: Option<u16>,
    /// How often to try
    #[arg(long, default_value_t = 1)]
    attempts: u32,
    /// The file that holds the secret, if the environment does not
    #[arg(long, value_name = "FILE")]
    secret_file: Option<PathBuf>,
    /// This node's name in the job
    #[arg(long)]
    name: Option<String>,
    /// The variables that may hold that name, or the node's position
    #[arg(long, value_name = "VARIABLES", value_delimiter = ',')]
    name_from: Vec<String>,
    /// Run as a rank, in place of a singleton that waits at this port or socket
    #[arg(long, value_name = "ADDRESS", requires = "pid")]
    stand_in: Option<String>,
    /// The singleton's process
    #[arg(long, requires = "stand_in", value_parser = clap::value_parser!(i32).range(1..))]
    pid: Option<i32>,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let outcome = match arguments.stand_in.as_ref().zip(arguments.pid) {
        Some((address, pid)) => {
            stand_in::run(address, Pid::from_raw(pid)).map(|()| Status::SUCCESS).map_err(io::Error::other)
        }
        None => daemon::run_remote(|| arguments.connect()),
    };
    match outcome {
        Ok(Status::Exited(code)) => code.into(),
        Ok(killed) => {
            eprintln!("obelia-proxy {killed}");
            killed.code().into()
        }
        Err(error) => {
            eprintln!("obelia-proxy: {error}");
            ExitCode::FAILURE
        }
    }
}

impl Arguments {
    fn connect(&self) -> io::Result<Link> {
        let Some(port) = self.port else { return daemon::link_over_stdio() };
        let secret = match &self.secret_file {
            Some(path) => fs::read_to_string(path)
                .map_err(|error| io::Error::other(format!("cannot read {}: {error}", path.display())))?,
            None => env::var(SECRET_VARIABLE)
                .map_err(|_| io::Error::other(format!("the launcher did not pass on {SECRET_VARIABLE}")))?,
        };
        let secret =
            Secret::from_hex(&secret).ok_or_else(|| io::Error::other("the job's secret is garbled"))?;
        Link::over(caller::call(&self.call, port, self.attempts, &secret, &self.names())?)
    }

    /// All that may tell which node this is, the most reliable first. A position is least so.
    fn names(&self) -> String {
        let told =
            self.name.iter().cloned().chain(self.name_from.iter().filter_map(|name| env::var(name).ok()));
        let mut names: Vec<String> =
            told.chain(gethostname().ok().and_then(|name| name.into_string().ok())).collect();
        names.sort_by_key(|name| self.name.is_none() && name.parse::<u32>().is_ok());
        names.join(" ")
    }
}
