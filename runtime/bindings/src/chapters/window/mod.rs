//! Making and describing windows.

mod access;
mod synchronization;

pub use access::*;
use obelia_mpi::{
    Partner,
    window::{Flavor, Memory, Window},
};
pub use synchronization::*;

use crate::{attributes::Value, prelude::*};

object!(Window, kind::Win, context: Window::context);

/// Returns the window's base too.
fn make(
    comm: &Comm,
    flavor: Flavor,
    (base, size, unit): (usize, isize, isize),
    hints: &Info,
) -> Result<(usize, Handle<kind::Win>)> {
    ensure!(size >= 0, Size, "argument size ({size}) is negative");
    let window =
        Window::new(comm, flavor, Memory { base, size: size as usize, unit: unit.max(0) as usize }, hints)?;
    let Memory { base, .. } = window.memory();
    let handle = handle::insert(window);
    let flavor = match flavor {
        Flavor::Create => abi::WIN_FLAVOR_CREATE,
        Flavor::Allocate => abi::WIN_FLAVOR_ALLOCATE,
        Flavor::Dynamic => abi::WIN_FLAVOR_DYNAMIC,
        Flavor::Shared => abi::WIN_FLAVOR_SHARED,
    };
    for (key, value) in [
        (abi::WIN_BASE, Value::Pointer(base)),
        (abi::WIN_SIZE, Value::Aint(size)),
        (abi::WIN_DISP_UNIT, Value::Int(unit.try_into().unwrap_or(abi::UNDEFINED))),
        (abi::WIN_CREATE_FLAVOR, Value::Int(flavor)),
        (abi::WIN_MODEL, Value::Int(abi::WIN_UNIFIED)),
    ] {
        attributes::preset(handle, key, value);
    }
    Ok((base, handle))
}

pub fn win_create(
    base: Address,
    size: isize,
    unit: isize,
    hints: Info,
    comm: &Comm,
) -> Result<Handle<kind::Win>> {
    make(comm, Flavor::Create, (base.bits(), size, unit), &hints).map(|(_, handle)| handle)
}

pub fn win_allocate(
    size: isize,
    unit: isize,
    hints: Info,
    comm: &Comm,
) -> Result<(usize, Handle<kind::Win>)> {
    make(comm, Flavor::Allocate, (0, size, unit), &hints)
}

pub fn win_allocate_shared(
    size: isize,
    unit: isize,
    hints: Info,
    comm: &Comm,
) -> Result<(usize, Handle<kind::Win>)> {
    make(comm, Flavor::Shared, (0, size, unit), &hints)
}

pub fn win_create_dynamic(hints: Info, comm: &Comm) -> Result<Handle<kind::Win>> {
    make(comm, Flavor::Dynamic, (0, 0, 1), &hints).map(|(_, handle)| handle)
}

pub fn win_shared_query(window: &Window, rank: Partner) -> Result<(usize, usize, usize)> {
    window.memory_of(rank).map(|Memory { base, size, unit }| (size, unit, base))
}

pub fn win_attach(window: &Window, base: Address, size: usize) -> Result<()> {
    window.attach(base.bits(), size)
}

pub fn win_detach(window: &Window, base: Address) -> Result<()> {
    window.detach(base.bits())
}

pub fn win_free(handle: &mut Handle<kind::Win>) -> Result<()> {
    Argument { value: *handle, name: "win" }.decode::<&Window>()?.free()?;
    handle::release::<Window>(handle).map(drop)
}

pub fn win_get_group(window: &Window) -> Result<Group> {
    Ok(window.group().clone())
}

pub fn win_set_info(window: &Window, hints: Info) -> Result<()> {
    window.set_hints(&hints);
    Ok(())
}

pub fn win_get_info(window: &Window) -> Result<Info> {
    Ok(window.hints())
}

pub fn win_set_name(window: Ref<Window>, name: String) -> Result<()> {
    window.set_name(name);
    Ok(())
}

pub fn win_get_name(window: Option<Ref<Window>>) -> Result<(String, usize)> {
    let name = window.map_or(Some("MPI_WIN_NULL".to_owned()), Ref::name).unwrap_or_default();
    let length = name.len();
    Ok((name, length))
}
