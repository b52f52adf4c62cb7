//! What the runtime needs of whoever started it.

use obelia_pmi::{NodeMap, Spawn};

use crate::BootError;

/// A rank's place in its job.
pub struct Place {
    pub rank: u32,
    pub size: u32,
    pub job: u64,
    pub appnum: Option<u32>,
    pub universe_size: Option<u32>,
    pub is_spawned: bool,
    pub is_singleton: bool,
}

/// [`Boot`](crate::Boot) documents the methods that it shares with this trait.
pub trait Launcher: Send {
    fn place(&mut self) -> Result<Place, BootError>;
    fn node_map(&mut self) -> Result<Option<NodeMap>, BootError>;

    fn put(&mut self, key: &str, value: &[u8]) -> Result<(), BootError>;
    fn fence(&mut self) -> Result<(), BootError>;
    fn get(&mut self, owner: u32, key: &str) -> Result<Option<Vec<u8>>, BootError>;
    fn launcher_value(&mut self, key: &str) -> Result<Option<String>, BootError>;

    fn spawn(&mut self, spawn: &Spawn) -> Result<(), BootError>;
    fn publish(&mut self, service: &str, port: &str) -> Result<(), BootError>;
    fn lookup(&mut self, service: &str) -> Result<Option<String>, BootError>;
    fn unpublish(&mut self, service: &str) -> Result<(), BootError>;

    fn abort(&mut self, code: i32, message: &str) -> Result<(), BootError>;
    fn finalize(&mut self) -> Result<(), BootError>;

    fn shows_abort_messages(&self) -> bool {
        false
    }
}
