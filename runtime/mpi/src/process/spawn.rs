//! Starting another job through the launcher, and meeting it.

use std::{
    env,
    path::{Path, PathBuf},
};

use obelia_boot::{BootError, PARENT_PORT_KEY, Program, Spawn};
use obelia_protocol::Runtime;

use super::address::Address;
use crate::{Class, Comm, Error, Info, Result, ensure, fail};

/// `count` processes of a job to spawn. They start in our working directory, unless `info` names another.
pub fn program(command: String, arguments: Vec<String>, count: u32, info: &Info) -> Result<Program> {
    ensure!(count > 0, Arg, "maxprocs is 0");
    let ours: Option<PathBuf> = env::current_dir().ok();
    let directory = ours.as_deref().and_then(Path::to_str).map(|directory| ("wdir", directory));
    let hints: Info = directory.into_iter().chain(info.iter()).collect();
    let info = hints.iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
    Ok(Program { command, arguments, count, info, environment: Vec::new() })
}

impl Comm {
    /// Starts a job and joins it to ours. Only `root` is asked for the `programs` that make it up.
    pub fn spawn(&self, root: u32, programs: impl FnOnce() -> Result<Vec<Program>>) -> Result<Self> {
        let runtime: &'static Runtime = self.runtime();
        self.bridge(root, || {
            let (programs, ours): (Vec<Program>, Address) = (programs()?, Address::new(runtime)?);
            let preput = vec![(PARENT_PORT_KEY.into(), ours.to_string())];
            runtime.boot().spawn(&Spawn { programs, preput }).map_err(not_spawned)?;
            ours.answer(runtime, None)
        })
    }

    /// Joins this world to the processes that spawned it, if any did.
    pub(crate) fn meet_parent(&self) -> Result<Option<Self>> {
        let runtime: &'static Runtime = self.runtime();
        if !runtime.boot().is_spawned() {
            return Ok(None);
        }
        let dial = || {
            let Some(port) = runtime.boot().launcher_value(PARENT_PORT_KEY).map_err(not_spawned)? else {
                fail!(Spawn, "this job was spawned, but not by a program that runs on Obelia");
            };
            port.parse::<Address>()?.dial(runtime)
        };
        self.bridge(0, dial).map(Some)
    }
}

fn not_spawned(cause: BootError) -> Error {
    Error::new(Class::Spawn, cause.to_string())
}
