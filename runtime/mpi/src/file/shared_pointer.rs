//! The pointer that all ranks of a file share: a count of the view's bytes, in a window on the first rank.
//!
//! So there is no hidden file to need a writable directory or working locks, or to be left behind.
#![allow(unsafe_code)]

use obelia_datatype::{Buffer, Builtin, Datatype};

use crate::{
    Comm, Info, Partner, Result,
    window::{Effect, Flavor, Memory, Place, Window},
};

const KEEPER: Partner = Partner::Rank(0);
const BYTES: usize = size_of::<usize>();

pub(super) struct SharedPointer(Window);

impl SharedPointer {
    /// Collective. It must be set before it is used.
    pub(super) fn new(comm: &Comm) -> Result<Self> {
        let memory: Memory = Memory { base: 0, size: if comm.rank() == 0 { BYTES } else { 0 }, unit: 1 };
        let window: Window = Window::new(comm, Flavor::Allocate, memory, &Info::new())?;
        window.lock_all(true)?;
        Ok(Self(window))
    }

    /// Moves it forward, and returns where it was.
    pub(super) fn advance(&self, bytes: usize) -> Result<usize> {
        self.update(Builtin::Sum, bytes)
    }

    pub(super) fn set(&self, bytes: usize) -> Result<()> {
        self.update(Builtin::Replace, bytes).map(drop)
    }

    /// Collective.
    pub(super) fn free(&self) -> Result<()> {
        self.0.unlock_all()?;
        self.0.free()
    }

    fn update(&self, op: Builtin, mut operand: usize) -> Result<usize> {
        let mut before: usize = 0;
        // SAFETY: the flush ends the operation, well or badly, before either variable is used again.
        let [data, previous] =
            [&raw mut operand, &raw mut before].map(|at| unsafe { Buffer::bytes(at.cast(), BYTES) });
        let place = Place { rank: KEEPER, displacement: 0, count: 1, datatype: &Datatype::UINT64 };
        self.0.access(place, &Effect::Accumulate { op, data, previous })?;
        self.0.flush(KEEPER, true)?;
        Ok(before)
    }
}
