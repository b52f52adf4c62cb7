//! The start and the end of MPI in this process.
//!
//! `MPI_Init` and every session share one runtime, which cannot be started twice. `MPI_Finalize` ends it unless
//! a session is open. Otherwise it ends as the process exits, since another session may yet begin.
#![allow(unsafe_code)]

use std::sync::{
    OnceLock,
    atomic::{AtomicBool, Ordering},
};

use obelia_protocol::{Context, Peer, Runtime};
use parking_lot::Mutex;

use crate::{Class, Comm, Error, Group, Result, ensure, message::SendBuffer, process};

static WORLD: OnceLock<World> = OnceLock::new();
static LIFE: Mutex<Life> = Mutex::new(Life { started: None, users: 0, has_ended: false, exiting_pid: None });

struct Life {
    started: Option<Lease>,
    /// Open sessions, and the world.
    users: usize,
    has_ended: bool,
    /// The process that ends the runtime at exit. A forked child inherits the hook, and must leave it be.
    exiting_pid: Option<u32>,
}

/// The runtime, as held by the world or a session.
#[derive(Clone, Copy)]
pub(crate) struct Lease {
    pub(crate) runtime: &'static Runtime,
    pub(crate) is_threaded: bool,
}

impl Lease {
    pub(crate) fn take(is_threaded: bool) -> Result<Self> {
        let mut life = LIFE.lock();
        ensure!(!life.has_ended, Other, "MPI was finalized, and cannot start again in this process");
        let lease: Self = match life.started {
            Some(lease) => lease,
            None => Self { runtime: Runtime::start(is_threaded).map_err(other)?, is_threaded },
        };
        (life.started, life.users) = (Some(lease), life.users + 1);
        Ok(lease)
    }

    /// Leaves the runtime running until the process exits.
    pub(crate) fn give_back(self) {
        let mut life = LIFE.lock();
        life.users -= 1;
        if life.exiting_pid.replace(std::process::id()).is_none() {
            // SAFETY: the hook is a plain function. The C library runs it before it would unload our code.
            unsafe { libc::atexit(end_at_exit) };
        }
    }

    /// Ends the runtime now, unless somebody else holds it.
    fn end(self) -> Result<()> {
        let mut life = LIFE.lock();
        life.users -= 1;
        life.end_if_unused()
    }
}

impl Life {
    fn end_if_unused(&mut self) -> Result<()> {
        let Some(lease) = self.started.take_if(|_| self.users == 0) else { return Ok(()) };
        self.has_ended = true;
        let flushed: Result<()> = SendBuffer::of_process().detach().map(drop);
        process::close_all_ports(lease.runtime);
        lease.runtime.finish().map_err(other).and(flushed)
    }
}

extern "C" fn end_at_exit() {
    let Some(mut life) = LIFE.try_lock().filter(|life| life.exiting_pid == Some(std::process::id())) else {
        return;
    };
    if let Err(error) = life.end_if_unused() {
        eprintln!("obelia: while leaving the job: {error}");
    }
}

fn other(cause: impl std::error::Error) -> Error {
    Error::new(Class::Other, cause.to_string())
}

/// What `MPI_Init` gives.
pub struct World {
    lease: Lease,
    all: Comm,
    own: Comm,
    parent: Mutex<Option<Comm>>,
    is_finalized: AtomicBool,
}

impl World {
    /// Joins the job. Unless `threaded`, only one thread at a time may use MPI.
    pub fn init(threaded: bool) -> Result<&'static Self> {
        ensure!(WORLD.get().is_none(), Other, "MPI was initialized already");
        let lease: Lease = Lease::take(threaded)?;
        let runtime: &'static Runtime = lease.runtime;
        let all: Comm = Comm::predefined(runtime, Context::WORLD, runtime.rank(), everybody(runtime));
        let own: Comm = Comm::predefined(runtime, Context::SELF, 0, Group::consecutive(runtime.me(), 1));
        let parent: Mutex<Option<Comm>> = Mutex::new(all.meet_parent()?);
        Ok(WORLD.get_or_init(|| Self { lease, all, own, parent, is_finalized: AtomicBool::new(false) }))
    }

    /// The world, between [`World::init`] and [`World::finalize`].
    pub fn get() -> Option<&'static Self> {
        WORLD.get().filter(|world| !world.is_finalized.load(Ordering::Acquire))
    }

    /// `MPI_COMM_WORLD`.
    pub fn comm(&self) -> &Comm {
        &self.all
    }

    /// `MPI_COMM_SELF`.
    pub fn own(&self) -> &Comm {
        &self.own
    }

    /// Hands over the intercommunicator to the processes that spawned this job.
    pub fn take_parent(&self) -> Option<Comm> {
        self.parent.lock().take()
    }

    /// Leaves the job, together with all other ranks.
    pub fn finalize(&self) -> Result<()> {
        ensure!(!self.is_finalized.swap(true, Ordering::AcqRel), Other, "MPI was finalized already");
        let flushed: Result<()> = self.all.send_buffer().flush().and(self.own.send_buffer().flush());
        self.lease.end().and(flushed)
    }
}

/// The protocols, for a call that has no communicator to ask.
#[inline]
pub fn runtime() -> Result<&'static Runtime> {
    Runtime::get().ok_or_else(|| Error::new(Class::Other, "MPI is not initialized"))
}

/// All ranks of our job.
pub(crate) fn everybody(runtime: &Runtime) -> Group {
    Group::consecutive(Peer(0), runtime.size())
}
