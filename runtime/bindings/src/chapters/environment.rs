//! Starting and ending MPI, and what a process can ask about its surroundings.

use std::{
    sync::OnceLock,
    thread::{self, ThreadId},
    time::Duration,
};

use nix::time::ClockId;
use obelia_mpi::World;

use crate::{argument::Argv, handler, prelude::*, profile, reports};

/// The version of the standard that we implement.
const STANDARD: (c_int, c_int) = (abi::VERSION, abi::SUBVERSION);
/// The ranks of a node share this clock, and nobody sets it.
const CLOCK: ClockId = ClockId::CLOCK_MONOTONIC;

/// How the program uses threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadLevel {
    Single,
    Funneled,
    Serialized,
    Multiple,
}

enumeration!(ThreadLevel, Class::Arg, {
    ThreadLevel::Single => abi::THREAD_SINGLE,
    ThreadLevel::Funneled => abi::THREAD_FUNNELED,
    ThreadLevel::Serialized => abi::THREAD_SERIALIZED,
    ThreadLevel::Multiple => abi::THREAD_MULTIPLE,
});

struct Start {
    level: ThreadLevel,
    main_thread: ThreadId,
}

static START: OnceLock<Start> = OnceLock::new();

pub fn init(argc: Checked<&mut c_int>, argv: Checked<&mut Argv>) -> Result<()> {
    init_thread(argc, argv, ThreadLevel::Single).map(drop)
}

pub fn init_thread(_: Checked<&mut c_int>, _: Checked<&mut Argv>, level: ThreadLevel) -> Result<ThreadLevel> {
    World::init(level == ThreadLevel::Multiple)?;
    reports::name_communicators();
    profile::start()?;
    Ok(START.get_or_init(|| Start { level, main_thread: thread::current().id() }).level)
}

pub fn finalize() -> Result<()> {
    let Some(world) = World::get() else {
        fail!(Other, "MPI {}", if initialized()? { "was finalized already" } else { "was not initialized" })
    };
    // Libraries clean up in these callbacks, and may still communicate there.
    for comm in [abi::COMM_SELF, abi::COMM_WORLD] {
        Ref::<Comm>::of(comm).map_or(Ok(()), attributes::delete_all)?;
    }
    profile::report(world.comm())?;
    world.finalize()?;
    for comm in [abi::COMM_SELF, abi::COMM_WORLD] {
        handle::retire::<Comm>(comm);
    }
    check_datatypes_are_gone()
}

/// Part of the leak check. A datatype that the program still holds is its own affair, and keeps others alive.
fn check_datatypes_are_gone() -> Result<()> {
    let is_wanted: bool = obelia_settings::messages::LEAK_CHECK.get().is_ok_and(|switch| switch.0);
    if is_wanted && handle::find::<Datatype>(|held| held.predefined().is_none()).is_none() {
        let alive: usize = obelia_datatype::live_datatypes();
        ensure!(
            alive == 0,
            Other,
            "{alive} datatypes were freed, but a request, window or file still holds them"
        );
    }
    Ok(())
}

/// Ends the whole job, whichever communicator is named.
pub fn abort(_: Handle<kind::Comm>, code: c_int) -> Result<()> {
    handler::abort(code, &format!("MPI_Abort was called with code {code}"))
}

pub fn initialized() -> Result<bool> {
    Ok(START.get().is_some())
}

pub fn finalized() -> Result<bool> {
    Ok(initialized()? && World::get().is_none())
}

pub fn query_thread() -> Result<ThreadLevel> {
    Ok(thread_level().unwrap_or(ThreadLevel::Single))
}

/// The level that `MPI_Init` gave.
pub fn thread_level() -> Option<ThreadLevel> {
    START.get().map(|start| start.level)
}

pub fn is_thread_main() -> Result<bool> {
    Ok(START.get().is_some_and(|start| start.main_thread == thread::current().id()))
}

pub fn get_version() -> Result<(c_int, c_int)> {
    Ok(STANDARD)
}

pub fn get_library_version() -> Result<(String, usize)> {
    let interface: &str = if cfg!(abi = "mpich") { "MPICH" } else { "standard" };
    let version: &str = env!("CARGO_PKG_VERSION");
    Ok(with_length(format!("Obelia {version}, MPI {}.{} with the {interface} ABI", STANDARD.0, STANDARD.1)))
}

pub fn get_processor_name() -> Result<(String, usize)> {
    let name =
        nix::unistd::gethostname().map_err(|why| Error::new(Class::Other, format!("no host name: {why}")))?;
    Ok(with_length(name.to_string_lossy().into_owned()))
}

/// The outputs of a function that also tells how long its string is.
pub fn with_length(text: String) -> (String, usize) {
    let length: usize = text.len();
    (text, length)
}

pub fn wtime() -> f64 {
    Duration::from(CLOCK.now().expect("Linux has a monotonic clock")).as_secs_f64()
}

pub fn wtick() -> f64 {
    Duration::from(CLOCK.res().expect("Linux has a monotonic clock")).as_secs_f64()
}

/// Exists for profilers to intercept.
pub fn pcontrol(_level: c_int) -> Result<()> {
    Ok(())
}
