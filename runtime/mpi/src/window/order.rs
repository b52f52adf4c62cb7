//! The message that asks a target's service for something.
//!
//! A header is followed by a body: the target's datatype, if it is derived, and then the data, if that
//! is short. A body that does not fit follows as a message of its own, and so does long data.
#![allow(unsafe_code)]

use obelia_datatype::Buffer;
use zerocopy::{Immutable, IntoBytes, TryFromBytes};

/// The longest order, and so the size of the service's one posted receive.
pub(super) const LONGEST: usize = 8 << 10;
/// In place of a predefined type's number.
pub(super) const DERIVED: u8 = u8::MAX;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, TryFromBytes, IntoBytes, Immutable)]
#[repr(u8)]
pub(super) enum Kind {
    Put,
    Get,
    Accumulate,
    /// An accumulate that replies with what was there.
    Fetch,
    /// The data is the new value and then the expected one.
    CompareSwap,
    LockShared,
    LockExclusive,
    Unlock,
    #[default]
    Flush,
    /// Asks for a key by which the network can reach the window.
    Key,
}

impl Kind {
    /// Orders are carried out in turn, so a reply also confirms all that came before.
    pub fn has_reply(self) -> bool {
        !matches!(self, Self::Put | Self::Accumulate)
    }
}

#[derive(Clone, Copy, Default, TryFromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Header {
    pub offset: isize,
    pub count: usize,
    pub data_bytes: usize,
    pub datatype_bytes: u32,
    pub kind: Kind,
    /// Indices into the lists of all predefined operations and types.
    pub op: u8,
    pub datatype: u8,
    pub has_inline_data: u8,
}

impl Header {
    pub fn of(kind: Kind) -> Self {
        Self { kind, ..Self::default() }
    }

    pub fn has_room_for(bytes: usize) -> bool {
        bytes <= LONGEST - size_of::<Self>()
    }
}

/// Lends `bytes` to a transfer.
///
/// # Safety
/// They stay where they are, and are left alone, until it has completed.
pub(super) unsafe fn lend(bytes: &mut [u8]) -> Buffer {
    // SAFETY: passed on from the caller.
    unsafe { Buffer::bytes(bytes.as_mut_ptr(), bytes.len()) }
}
