//! Sessions: a use of MPI that needs no `MPI_Init`, and begins with a named set of processes.

use std::sync::Arc;

use obelia_protocol::{Peer, Runtime};

use crate::{
    Group, Info, Result, fail,
    message::SendBuffer,
    world::{Lease, everybody},
};

/// A session. Clones share it.
#[derive(Clone)]
pub struct Session(Arc<Shared>);

struct Shared {
    lease: Lease,
    send_buffer: SendBuffer,
}

impl Session {
    /// The names of the process sets: the job, the caller alone, and the job's ranks on the caller's node.
    pub const SETS: [&str; 3] = ["mpi://WORLD", "mpi://SELF", "obelia://node"];

    /// Opens a session. It allows threads, unless `MPI_Init` came first and ruled them out.
    pub fn init() -> Result<Self> {
        Ok(Self(Arc::new(Shared { lease: Lease::take(true)?, send_buffer: SendBuffer::default() })))
    }

    /// The protocols beneath.
    pub fn runtime(&self) -> &'static Runtime {
        self.0.lease.runtime
    }

    /// The hints in force.
    pub fn hints(&self) -> Info {
        let level: &str =
            if self.0.lease.is_threaded { "MPI_THREAD_MULTIPLE" } else { "MPI_THREAD_SERIALIZED" };
        Info::from_iter([("thread_level", level), Info::MEMORY_KINDS])
    }

    /// The members of the process set called `name`.
    pub fn group(&self, name: &str) -> Result<Group> {
        let runtime: &Runtime = self.runtime();
        let is_near = |&peer: &Peer| runtime.node_of(peer) == runtime.node_of(runtime.me());
        let group: Group = match Self::SETS.map(|set| set.eq_ignore_ascii_case(name)) {
            [true, ..] => everybody(runtime),
            [_, true, _] => Group::consecutive(runtime.me(), 1),
            [.., true] => everybody(runtime).peers().filter(is_near).collect(),
            _ => fail!(Arg, "there is no process set {name}; there are {}", Self::SETS.join(", ")),
        };
        Ok(group.within(Some(self)))
    }

    /// The buffer that can be attached to this session.
    pub fn send_buffer(&self) -> &SendBuffer {
        &self.0.send_buffer
    }

    /// Closes the session, once the messages in its buffer have left.
    pub fn finalize(self) -> Result<()> {
        let flushed: Result<()> = self.send_buffer().detach().map(drop);
        self.0.lease.give_back();
        flushed
    }
}
