//! Handles, and the objects that they stand for.
//!
//! A handle of ours is 31 bits: 5 for its kind, 4 for a generation that is never 0, and 22 for an index into
//! the table of its kind. The predefined handles of both ABIs differ in their low 22 bits too, so they sit in
//! the same tables and are decoded the same way.

pub mod kind;
mod lent;
mod object;
mod table;

use std::{ffi::c_int, fmt::Debug, hash::Hash};

pub use lent::Lent;
use obelia_mpi::{Class, Result};
pub use object::{Holds, Notes, Object, Ref, find, get, insert, release, retire};
pub use table::Table;

use crate::argument::{Argument, Bad, Checked, Decode, Encode, Show, Shown};

/// The bits of a handle that tell its kind.
const KIND_BITS: usize = !0 << 26;

/// A kind of handle.
pub trait Kind: Copy + Debug + Eq + Hash + Send + Sync + 'static {
    /// The integer that is passed like the C type.
    type Word: Copy + Debug + Eq + Hash + Send + Sync;
    /// The null handle.
    const NULL: Handle<Self>;
    /// The high bits of the handles that we make.
    const TAG: usize;
    /// The class of the error that a bad handle is.
    const CLASS: Class;
    /// What is said of a value that is no such handle.
    const MISMATCH: &str;

    /// Widens a word.
    fn bits(word: Self::Word) -> usize;
    /// Narrows to a word.
    fn word(bits: usize) -> Self::Word;
}

/// A handle as C has it. It may be anything at all.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handle<K: Kind>(pub(crate) K::Word);

impl<K: Kind> Handle<K> {
    /// Whether it is the null handle.
    #[inline]
    pub fn is_null(self) -> bool {
        self == K::NULL
    }

    /// Its value.
    #[inline]
    pub fn bits(self) -> usize {
        K::bits(self.0)
    }

    /// The handle with this value.
    #[inline]
    pub fn from_bits(bits: usize) -> Self {
        Self(K::word(bits))
    }

    /// Its value as an `int`, which is also the handle in Fortran.
    pub fn to_int(self) -> c_int {
        self.bits() as c_int
    }

    /// The reverse of [`Handle::to_int`].
    pub fn from_int(int: c_int) -> Self {
        Self::from_bits(int.cast_unsigned() as usize)
    }

    /// Whether it has the form of one that we make, as a predefined one has not.
    #[inline]
    pub fn is_made(self) -> bool {
        self.bits() & KIND_BITS == K::TAG && !self.is_null()
    }
}

impl Handle<kind::Request> {
    /// The high bits of the handle of a plain transfer.
    const TRANSFER: usize = 0x7000_0000;

    /// The handle of a request that the protocols know by this id of 26 bits.
    #[inline]
    pub fn of_transfer(id: u32) -> Self {
        Self::from_bits(Self::TRANSFER | id as usize)
    }

    /// The reverse of [`Handle::of_transfer`].
    #[inline]
    pub fn transfer(self) -> Option<u32> {
        (self.bits() & KIND_BITS == Self::TRANSFER).then_some((self.bits() & !KIND_BITS) as u32)
    }

    /// A handle that no object ever gets, for a small `number` above 0.
    pub const fn reserved(number: crate::abi::Word) -> Self {
        Self(kind::Request::TAG as crate::abi::Word | number)
    }
}

impl<K: Kind> Argument<Handle<K>> {
    /// Says why it stands for no object.
    #[inline]
    pub fn refuse_handle(self) -> Bad {
        self.refuse(K::CLASS, self.value.fault())
    }
}

impl<K: Kind> Handle<K> {
    #[cold]
    #[inline(never)]
    fn fault(self) -> &'static str {
        let is_world: bool =
            [crate::abi::COMM_WORLD.bits(), crate::abi::COMM_SELF.bits()].contains(&self.bits());
        match self {
            handle if handle.is_null() => "is the null handle",
            handle if handle.is_made() => "has been freed",
            _ if is_world && K::CLASS == Class::Comm => {
                "cannot be used before MPI_Init or after MPI_Finalize"
            }
            _ => K::MISMATCH,
        }
    }
}

impl<K: Kind> Show for Handle<K> {
    fn show(self) -> Shown {
        Shown::Bits(self.bits())
    }
}

impl<K: Kind> Decode<Self> for Handle<K> {
    #[inline]
    fn decode(handle: Argument<Self>) -> Checked<Self> {
        Ok(handle.value)
    }
}

impl<K: Kind> Encode<Self> for Handle<K> {
    #[inline]
    fn encode(self) -> Result<Self> {
        Ok(self)
    }
}

impl<K: Kind, T: Encode<Handle<K>>> Encode<Handle<K>> for Option<T> {
    #[inline]
    fn encode(self) -> Result<Handle<K>> {
        self.map_or(Ok(K::NULL), T::encode)
    }
}

impl<K: Kind, T: Decode<Handle<K>>> Decode<Handle<K>> for Option<T> {
    #[inline]
    fn decode(handle: Argument<Handle<K>>) -> Checked<Self> {
        if handle.value.is_null() { Ok(None) } else { handle.decode().map(Some) }
    }
}
