//! A launcher that speaks PMIx.

use std::env;

use obelia_pmi::{NodeMap, Spawn, fingerprint};
use obelia_pmix::Client;

use crate::launcher::{Launcher, Place};
use crate::{BootError, PARENT_PORT_KEY};

/// PMIx cannot fill a new job's store, so a parent leaves its values in the children's environment.
fn preput_variable(key: &str) -> String {
    format!("PREPUT_{key}")
}

impl Launcher for Client {
    fn place(&mut self) -> Result<Place, BootError> {
        Ok(Place {
            rank: self.rank(),
            size: self.size()?,
            job: fingerprint(&self.job()),
            appnum: self.appnum(),
            universe_size: self.universe_size(),
            is_spawned: self.launcher_value(PARENT_PORT_KEY)?.is_some(),
            is_singleton: false,
        })
    }

    fn node_map(&mut self) -> Result<Option<NodeMap>, BootError> {
        Ok(Client::node_map(self))
    }

    fn put(&mut self, key: &str, value: &[u8]) -> Result<(), BootError> {
        Ok(Client::put(self, key, value)?)
    }

    fn fence(&mut self) -> Result<(), BootError> {
        Ok(Client::fence(self)?)
    }

    fn get(&mut self, owner: u32, key: &str) -> Result<Option<Vec<u8>>, BootError> {
        Ok(Client::get(self, owner, key)?)
    }

    fn launcher_value(&mut self, key: &str) -> Result<Option<String>, BootError> {
        Ok(env::var(preput_variable(key)).ok())
    }

    fn spawn(&mut self, spawn: &Spawn) -> Result<(), BootError> {
        let mut programs = spawn.programs.clone();
        for program in &mut programs {
            program
                .environment
                .extend(spawn.preput.iter().map(|(key, value)| (preput_variable(key), value.clone())));
        }
        Ok(Client::spawn(self, &programs)?)
    }

    fn publish(&mut self, service: &str, port: &str) -> Result<(), BootError> {
        Ok(Client::publish(self, service, port)?)
    }

    fn lookup(&mut self, service: &str) -> Result<Option<String>, BootError> {
        Ok(Client::lookup(self, service)?)
    }

    fn unpublish(&mut self, service: &str) -> Result<(), BootError> {
        Ok(Client::unpublish(self, service)?)
    }

    fn abort(&mut self, code: i32, message: &str) -> Result<(), BootError> {
        Ok(Client::abort(self, code, message)?)
    }

    fn finalize(&mut self) -> Result<(), BootError> {
        Ok(Client::finalize(self)?)
    }
}
