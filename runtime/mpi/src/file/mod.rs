//! Files: MPI-IO over POSIX.
//!
//! A [`View`] turns an offset into a `selection` of the file's bytes, and a `representation` turns the program's
//! data into a `payload`. `access` pairs the two, and moves them `independent`ly or in `two_phase`s.

mod access;
mod accord;
mod descriptor;
mod hints;
mod independent;
mod mode;
mod payload;
mod pointers;
mod representation;
mod selection;
mod shared_pointer;
mod two_phase;
mod view;
mod window;
mod worker;

use std::{path::Path, sync::Arc};

use obelia_datatype::Datatype;
use parking_lot::{Mutex, MutexGuard};

pub use self::{
    access::{Access, Items, Party, Place},
    descriptor::delete,
    mode::{AccessMode, Direction},
    pointers::{Pointer, Whence},
    representation::{Converter, register_representation},
    view::View,
};
use self::{
    accord::{agree, on_first_rank, require_same},
    descriptor::Descriptor,
    hints::Hints,
    shared_pointer::SharedPointer,
};
use crate::{Class, Comm, Context, Group, Info, Result, Status, ensure};

/// A file that a group has opened. A collective call that fails on one rank fails on all, but for data accesses.
pub struct File(Arc<Shared>);

/// Accesses under way hold on to this.
struct Shared {
    /// Our own duplicate.
    comm: Comm,
    descriptor: Descriptor,
    mode: AccessMode,
    shared_pointer: SharedPointer,
    state: Mutex<State>,
}

struct State {
    view: Arc<View>,
    hints: Hints,
    is_atomic: bool,
    /// The individual pointer, in bytes of the view.
    pointer: usize,
    /// How many collective accesses have been started.
    turns: u64,
    /// The split collective that has begun.
    split: Option<(Direction, Status)>,
}

impl File {
    /// Opens a file. Collective.
    pub fn open(comm: &Comm, name: &Path, mode: AccessMode, info: &Info) -> Result<Self> {
        let comm: Comm = comm.require_intra()?.duplicate();
        require_same(&comm, mode.bits().into(), "amode")?;
        mode.check()?;
        let hints: Hints = Hints::new(&comm).with(info, &comm);
        let open = |mode: AccessMode| Descriptor::open(name, mode, hints.permissions);
        // One rank creates the file, or the others would find that it exists.
        let created: Option<Descriptor> =
            if mode.contains(AccessMode::CREATE) { on_first_rank(&comm, || open(mode))? } else { None };
        let opened = created.map_or_else(|| open(mode - AccessMode::EXCL), Ok).and_then(|descriptor| {
            let start: u64 = if mode.contains(AccessMode::APPEND) { descriptor.size()? } else { 0 };
            Ok((descriptor, start as usize))
        });
        let (descriptor, pointer) = agree(&comm, opened)?;
        let shared_pointer: SharedPointer = SharedPointer::new(&comm)?;
        on_first_rank(&comm, || shared_pointer.set(pointer))?;
        let view: Arc<View> = Arc::new(View::new(0, &Datatype::BYTE, &Datatype::BYTE, "native")?);
        let state = Mutex::new(State { view, hints, is_atomic: false, pointer, turns: 0, split: None });
        Ok(Self(Arc::new(Shared { comm, descriptor, mode, shared_pointer, state })))
    }

    /// Does all of closing that can fail; dropping the file does the rest. Collective.
    pub fn close(&self) -> Result<()> {
        let Shared { comm, descriptor, mode, shared_pointer, .. } = &*self.0;
        // An access whose request was freed may still be under way.
        comm.runtime().wait_until(|| Arc::strong_count(&self.0) == 1);
        agree(comm, descriptor.flush())?;
        if mode.contains(AccessMode::DELETE_ON_CLOSE) {
            on_first_rank(comm, || match delete(descriptor.path()) {
                Err(error) if error.class() == Class::NoSuchFile => Ok(()),
                outcome => outcome,
            })?;
        }
        shared_pointer.free()
    }

    /// The context by which the errors of its requests find it.
    pub fn context(&self) -> Context {
        self.0.comm.context()
    }

    /// The ranks that opened it.
    pub fn group(&self) -> &Group {
        self.0.comm.group()
    }

    /// How it was opened.
    pub fn mode(&self) -> AccessMode {
        self.0.mode
    }

    /// Its length in bytes.
    pub fn size(&self) -> Result<u64> {
        self.0.descriptor.size()
    }

    /// Cuts or extends it. Collective.
    pub fn set_size(&self, size: u64) -> Result<()> {
        self.resize(size, Descriptor::set_size)
    }

    /// Reserves space for its first `size` bytes. Collective.
    pub fn preallocate(&self, size: u64) -> Result<()> {
        self.resize(size, Descriptor::preallocate)
    }

    fn resize(&self, size: u64, resize: fn(&Descriptor, u64) -> Result<()>) -> Result<()> {
        let Shared { comm, descriptor, mode, .. } = &*self.0;
        require_same(comm, size, "size")?;
        mode.allow(Direction::Write)?;
        mode.allow_random_access()?;
        on_first_rank(comm, || resize(descriptor, size)).map(drop)
    }

    /// Puts everybody's writes on the storage device. Collective.
    pub fn sync(&self) -> Result<()> {
        agree(&self.0.comm, self.0.descriptor.sync())
    }

    /// The hints in force.
    pub fn hints(&self) -> Info {
        let mut info: Info = self.state().hints.info();
        info.set("filename", &self.0.descriptor.path().to_string_lossy());
        info
    }

    /// Changes the hints that `info` names.
    pub fn set_hints(&self, info: &Info) {
        let mut state: MutexGuard<'_, State> = self.state();
        state.hints = state.hints.with(info, &self.0.comm);
    }

    /// Whether concurrent accesses behave as if one came wholly before the other.
    pub fn is_atomic(&self) -> bool {
        self.state().is_atomic
    }

    /// Turns atomic mode on or off. Collective.
    pub fn set_atomic(&self, is_atomic: bool) -> Result<()> {
        require_same(&self.0.comm, is_atomic.into(), "flag")?;
        self.state().is_atomic = is_atomic;
        Ok(())
    }

    /// The current view.
    pub fn view(&self) -> Arc<View> {
        self.state().view.clone()
    }

    /// Changes the view, and rewinds both pointers. No `displacement` means where the shared pointer is. Collective.
    pub fn set_view(
        &self,
        displacement: Option<u64>,
        etype: &Datatype,
        filetype: &Datatype,
        representation: &str,
    ) -> Result<()> {
        let Shared { comm, mode, shared_pointer, .. } = &*self.0;
        // The shared pointer is at rest only once everybody is here.
        comm.barrier()?;
        let view = || {
            let is_sequential: bool = mode.contains(AccessMode::SEQUENTIAL);
            ensure!(
                displacement.is_some() || is_sequential,
                Arg,
                "MPI_DISPLACEMENT_CURRENT needs MPI_MODE_SEQUENTIAL"
            );
            let current = || self.view().position(self.position(Pointer::Shared)?);
            View::new(displacement.map_or_else(current, Ok)?, etype, filetype, representation)
        };
        let view: Arc<View> = Arc::new(agree(comm, view())?);
        let mut state: MutexGuard<'_, State> = self.state();
        (state.view, state.pointer) = (view, 0);
        drop(state);
        on_first_rank(comm, || shared_pointer.set(0)).map(drop)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock()
    }
}
