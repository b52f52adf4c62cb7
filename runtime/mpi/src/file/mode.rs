//! How a file is opened.

use crate::{Result, ensure};

bitflags::bitflags! {
    /// The `MPI_MODE_*` flags of a file.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct AccessMode: u16 {
        /// Only reading is allowed.
        const RDONLY = 1;
        /// Only writing is allowed.
        const WRONLY = 1 << 1;
        /// Both are allowed.
        const RDWR = 1 << 2;
        /// The file is made if it is missing.
        const CREATE = 1 << 3;
        /// It is an error if the file that is to be made exists.
        const EXCL = 1 << 4;
        /// Closing the file deletes it.
        const DELETE_ON_CLOSE = 1 << 5;
        /// Nobody else has the file open.
        const UNIQUE_OPEN = 1 << 6;
        /// Only the shared pointer is used.
        const SEQUENTIAL = 1 << 7;
        /// All pointers start at the end.
        const APPEND = 1 << 8;
    }
}

/// Which way data moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From the file to memory.
    Read,
    /// From memory to the file.
    Write,
}

impl AccessMode {
    pub(super) fn check(self) -> Result<()> {
        let rights: Self = self & (Self::RDONLY | Self::WRONLY | Self::RDWR);
        ensure!(
            rights.bits().is_power_of_two(),
            Amode,
            "amode needs exactly one of MPI_MODE_RDONLY, MPI_MODE_WRONLY and MPI_MODE_RDWR"
        );
        ensure!(
            rights != Self::RDONLY || !self.intersects(Self::CREATE | Self::EXCL),
            Amode,
            "amode has MPI_MODE_RDONLY with MPI_MODE_CREATE or MPI_MODE_EXCL"
        );
        ensure!(
            !self.contains(Self::RDWR | Self::SEQUENTIAL),
            Amode,
            "amode has MPI_MODE_RDWR with MPI_MODE_SEQUENTIAL"
        );
        Ok(())
    }

    pub(super) fn allow(self, direction: Direction) -> Result<()> {
        match direction {
            Direction::Read => {
                ensure!(!self.contains(Self::WRONLY), Access, "the file is open only for writing")
            }
            Direction::Write => {
                ensure!(!self.contains(Self::RDONLY), ReadOnly, "the file is open only for reading")
            }
        }
        Ok(())
    }

    pub(super) fn allow_random_access(self) -> Result<()> {
        ensure!(
            !self.contains(Self::SEQUENTIAL),
            UnsupportedOperation,
            "the file is open for sequential access"
        );
        Ok(())
    }
}
