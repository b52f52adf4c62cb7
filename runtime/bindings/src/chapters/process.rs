//! Spawning, ports and service names.

use std::{iter, sync::OnceLock};

use obelia_mpi::{
    Context, World,
    process::{self, Program},
    runtime,
};

use super::communicator::hinted;
use crate::{
    argument::{Argv, Text},
    prelude::*,
};

/// A pointer that only the root may follow, since the others may pass anything.
pub struct AtRoot<Raw>(Argument<Raw>);

impl<Raw> Decode<Raw> for AtRoot<Raw> {
    fn decode(pointer: Argument<Raw>) -> Checked<Self> {
        Ok(Self(pointer))
    }
}

impl<Raw> AtRoot<Raw> {
    fn decode<T: Decode<Raw>>(self) -> Result<T> {
        Ok(self.0.decode()?)
    }
}

pub fn comm_spawn(
    command: AtRoot<Text>,
    arguments: AtRoot<Argv>,
    count: Checked<u32>,
    info: Checked<Info>,
    root: i32,
    comm: &Comm,
    codes: OutArray<c_int>,
) -> Result<Comm> {
    spawn(comm, root, &codes, || {
        Ok(vec![process::program(command.decode()?, arguments.decode()?, count?, &info?)?])
    })
}

#[expect(clippy::too_many_arguments, reason = "they are the standard's")]
pub fn comm_spawn_multiple(
    sections: Checked<usize>,
    commands: Array<String>,
    arguments: Array<Vec<String>>,
    counts: Array<u32>,
    infos: Array<Info>,
    root: i32,
    comm: &Comm,
    codes: OutArray<c_int>,
) -> Result<Comm> {
    spawn(comm, root, &codes, || {
        let sections: usize = sections?;
        ensure!(sections > 0, Arg, "count is 0");
        let has_arguments: bool = arguments.as_ptr().addr() != abi::ARGVS_NULL;
        let arguments: Vec<Vec<String>> =
            if has_arguments { arguments.read(sections)? } else { vec![vec![]; sections] };
        let (commands, counts, infos) =
            (commands.read(sections)?, counts.read(sections)?, infos.read(sections)?);
        iter::zip(iter::zip(commands, arguments), iter::zip(counts, infos))
            .map(|((command, arguments), (count, info))| process::program(command, arguments, count, &info))
            .collect()
    })
}

/// All processes start or none does. Of a failed spawn, only the root knows how many there were to be.
fn spawn(
    comm: &Comm,
    root: i32,
    codes: &OutArray<c_int>,
    programs: impl FnOnce() -> Result<Vec<Program>>,
) -> Result<Comm> {
    let mut asked: usize = 0;
    let count = |programs: &Vec<Program>| asked = programs.iter().map(|program| program.count as usize).sum();
    let children: Result<Comm> = comm.spawn(check_root(comm, root)?, || programs().inspect(count));
    if codes.as_ptr().addr() != abi::ERRCODES_IGNORE {
        codes.write(match &children {
            Ok(children) => iter::repeat_n(abi::SUCCESS, children.addressed().size() as usize),
            Err(_) => iter::repeat_n(abi::ERR_SPAWN, asked),
        })?;
    }
    children
}

fn check_root(comm: &Comm, root: i32) -> Result<u32> {
    ensure!((root as u32) < comm.size(), Root, "root is {root}, but comm has {} ranks", comm.size());
    Ok(root as u32)
}

/// Always the same handle, until the program frees it.
pub fn comm_get_parent() -> Result<Option<Handle<kind::Comm>>> {
    static PARENT: OnceLock<Option<(Context, Handle<kind::Comm>)>> = OnceLock::new();
    let Some(world) = World::get() else { return Ok(None) };
    let parent = PARENT.get_or_init(|| {
        let parent: Ref<Comm> = Ref::of(handle::insert(world.take_parent()?))?;
        parent.set_name("MPI_COMM_PARENT".to_owned());
        Some((parent.context(), parent.handle()))
    });
    let is_alive =
        |&(context, parent): &_| handle::get::<Comm>(parent).is_some_and(|comm| comm.context() == context);
    Ok(parent.filter(is_alive).map(|(_, parent)| parent))
}

pub fn open_port(_: Info) -> Result<String> {
    let name: String = process::open_port(runtime()?)?;
    if name.len() >= abi::MAX_PORT_NAME as usize {
        process::close_port(runtime()?, &name)?;
        fail!(Port, "this process has too many network addresses for MPI_MAX_PORT_NAME");
    }
    Ok(name)
}

pub fn close_port(name: String) -> Result<()> {
    process::close_port(runtime()?, &name)
}

pub fn comm_accept(name: AtRoot<Text>, info: Checked<Info>, root: i32, comm: &Comm) -> Result<Comm> {
    Ok(hinted(comm.accept(check_root(comm, root)?, || name.decode())?, &info.unwrap_or_default()))
}

pub fn comm_connect(name: AtRoot<Text>, info: Checked<Info>, root: i32, comm: &Comm) -> Result<Comm> {
    Ok(hinted(comm.connect(check_root(comm, root)?, || name.decode())?, &info.unwrap_or_default()))
}

pub fn comm_join(socket: c_int) -> Result<Comm> {
    Comm::join(runtime()?, socket)
}

pub fn comm_disconnect(comm: &mut Handle<kind::Comm>) -> Result<()> {
    handle::release::<Comm>(comm)?.disconnect()
}

pub fn publish_name(service: String, _: Info, port: String) -> Result<()> {
    process::publish_name(runtime()?, &service, &port)
}

pub fn unpublish_name(service: String, _: Info, _port: String) -> Result<()> {
    process::unpublish_name(runtime()?, &service)
}

pub fn lookup_name(service: String, _: Info) -> Result<String> {
    process::lookup_name(runtime()?, &service)
}
