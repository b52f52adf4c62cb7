//! Asking for and moving a file's two pointers.

use super::{
    File, Shared, View,
    accord::{on_first_rank, require_same},
};
use crate::{Result, fail};

/// One of a file's two pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pointer {
    /// This rank's own.
    Individual,
    /// The one that all ranks move.
    Shared,
}

/// What the offset of a seek counts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Whence {
    /// The start of the view.
    Start,
    /// Where the pointer is.
    Current,
    /// The end of the file.
    End,
}

impl File {
    /// Where a pointer is, in etypes.
    pub fn position(&self, pointer: Pointer) -> Result<usize> {
        let bytes: usize = match pointer {
            Pointer::Individual => self.0.mode.allow_random_access().map(|()| self.state().pointer)?,
            Pointer::Shared => self.0.shared_pointer.advance(0)?,
        };
        Ok(self.view().etypes(bytes))
    }

    /// Moves a pointer by `offset` etypes. Moving the shared one is collective.
    pub fn seek(&self, pointer: Pointer, offset: isize, whence: Whence) -> Result<()> {
        let Shared { comm, mode, shared_pointer, .. } = &*self.0;
        mode.allow_random_access()?;
        let target = || self.target(pointer, offset, whence);
        match pointer {
            Pointer::Individual => target().map(|bytes| self.state().pointer = bytes),
            Pointer::Shared => {
                require_same(comm, offset as u64, "offset")?;
                on_first_rank(comm, || shared_pointer.set(target()?)).map(drop)
            }
        }
    }

    /// Where a seek leads, in bytes of the view.
    fn target(&self, pointer: Pointer, offset: isize, whence: Whence) -> Result<usize> {
        let view: &View = &self.view();
        let base: usize = match whence {
            Whence::Start => 0,
            Whence::Current => self.position(pointer)?,
            Whence::End => view.end(self.size()?)?,
        };
        match base.checked_add_signed(offset) {
            Some(etypes) => view.bytes(etypes),
            None => fail!(Arg, "offset {offset} from {base} lies before the start of the view"),
        }
    }

    /// Gives each rank the next `len` bytes at the shared pointer, in the order of the ranks. Collective.
    pub(super) fn claim_in_order(&self, len: usize) -> Result<usize> {
        let Shared { comm, shared_pointer, .. } = &*self.0;
        let lengths: Vec<usize> = comm.allgather_value(len)?;
        let before = |rank: u32| lengths[..rank as usize].iter().copied().fold(0, usize::saturating_add);
        let mut start: [usize; 1] =
            [if comm.rank() == 0 { shared_pointer.advance(before(comm.size()))? } else { 0 }];
        comm.broadcast_slice(&mut start, 0)?;
        Ok(start[0].saturating_add(before(comm.rank())))
    }
}
