//! `MPI_Status`, which is written where the program keeps it.

use std::ffi::c_int;

use zerocopy::{FromBytes, IntoBytes};

use crate::{
    abi,
    argument::{Argument, Checked, Counted, Decode, Pointer},
};

/// The C type. Its constants are the ABI's.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes)]
pub struct Status {
    #[cfg(abi = "mpich")]
    hidden: [u32; 2],
    /// `MPI_SOURCE`
    pub source: c_int,
    /// `MPI_TAG`
    pub tag: c_int,
    /// `MPI_ERROR`, which only the calls that complete several requests may set.
    pub error: c_int,
    #[cfg(abi = "standard")]
    hidden: [u32; 5],
}

// The hidden words are laid out as MPICH's are: the low half of the length, then its high half above a
// bit that says whether the operation was cancelled.
impl Status {
    /// Describes a message that was not cancelled.
    #[inline]
    pub fn set(&mut self, source: c_int, tag: c_int, bytes: usize) {
        (self.source, self.tag, self.hidden[1]) = (source, tag, 0);
        self.set_bytes(bytes);
    }

    /// Makes it what the standard calls an empty status.
    #[inline]
    pub fn set_empty(&mut self) {
        self.set(abi::ANY_SOURCE, abi::ANY_TAG, 0);
        self.error = abi::SUCCESS;
    }

    /// The length of the message.
    #[inline]
    pub fn bytes(&self) -> usize {
        (self.hidden[1] as usize >> 1) << 32 | self.hidden[0] as usize
    }

    /// Changes only the length.
    #[inline]
    pub fn set_bytes(&mut self, bytes: usize) {
        self.hidden[0] = bytes as u32;
        self.hidden[1] = ((bytes >> 32) as u32) << 1 | self.hidden[1] & 1;
    }

    /// Whether the operation was cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.hidden[1] & 1 == 1
    }

    /// Changes only whether the operation was cancelled.
    #[inline]
    pub fn set_cancelled(&mut self, cancelled: bool) {
        self.hidden[1] = self.hidden[1] & !1 | u32::from(cancelled);
    }
}

impl Decode<Pointer<Status>> for Option<&mut Status> {
    #[inline]
    fn decode(status: Argument<Pointer<Status>>) -> Checked<Self> {
        if status.value.address() == abi::STATUS_IGNORE { Ok(None) } else { status.decode().map(Some) }
    }
}

/// An array of statuses to fill, or `MPI_STATUSES_IGNORE`.
pub struct Statuses(Option<Argument<Pointer<Status>>>);

impl Statuses {
    /// The status at `index`, which is below the number of requests, unless statuses are ignored.
    #[inline]
    pub fn get(&mut self, index: usize) -> Option<&mut Status> {
        self.0?.map(|first| first.element(index)).decode().ok()
    }
}

impl Decode<Pointer<Status>> for Statuses {
    /// A null pointer is taken as ignored too: it is what an empty C++ vector gives.
    #[inline]
    fn decode(statuses: Argument<Pointer<Status>>) -> Checked<Self> {
        Ok(Self(Some(statuses).filter(|it| ![abi::STATUSES_IGNORE, 0].contains(&it.value.address()))))
    }
}

impl Decode<Counted<Status>> for Statuses {
    #[inline]
    fn decode(statuses: Argument<Counted<Status>>) -> Checked<Self> {
        statuses.map(|counted| counted.first).decode()
    }
}
