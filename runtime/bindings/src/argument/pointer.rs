//! Pointers to single values.
#![allow(unsafe_code)]

use std::ptr::NonNull;

use obelia_mpi::{Class, Result};

use super::{Argument, Bad, Checked, Decode, Encode};
use crate::handle::{Handle, Kind};

/// A pointer that the caller of an entry point passed. Unless it is null or a sentinel, it points to as many
/// values as the standard says, which nothing else touches during the call.
#[repr(transparent)]
pub struct Pointer<Raw>(pub(super) *mut Raw);

impl<Raw> Clone for Pointer<Raw> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Raw> Copy for Pointer<Raw> {}

impl<Raw> Pointer<Raw> {
    /// For comparing with sentinels.
    #[inline]
    pub fn address(self) -> usize {
        self.0.addr()
    }

    /// A later value of the array that this points to.
    #[inline]
    pub(crate) fn element(self, index: usize) -> Self {
        Self(self.0.wrapping_add(index))
    }
}

impl<K: Kind> Pointer<Handle<K>> {
    /// The handle that it points to, or the null handle.
    #[inline]
    pub fn handle(self) -> Handle<K> {
        Argument { value: self, name: "" }.decode().map_or(K::NULL, |handle: &Handle<K>| *handle)
    }
}

/// No memory lies below this address, and the ABIs' sentinels do.
const FIRST_PAGE_END: usize = 4096;

impl<Raw> Argument<Pointer<Raw>> {
    /// Refuses null, and a sentinel where none may be.
    #[inline]
    pub(super) fn present(self) -> Checked<NonNull<Raw>> {
        let pointer: Option<NonNull<Raw>> = NonNull::new(self.value.0);
        pointer
            .filter(|it| it.addr().get() >= FIRST_PAGE_END)
            .ok_or_else(|| absent(self.name, self.value.address()))
    }
}

#[cold]
fn absent(name: &'static str, address: usize) -> Bad {
    Bad::new(
        name,
        Class::Arg,
        if address == 0 { "is a null pointer" } else { "is a constant that it may not be" },
    )
}

impl<Raw> Decode<Pointer<Raw>> for &Raw {
    #[inline]
    fn decode(pointer: Argument<Pointer<Raw>>) -> Checked<Self> {
        // SAFETY: a `Pointer` that is present points to a value for the length of the call.
        pointer.present().map(|value| unsafe { value.as_ref() })
    }
}

impl<Raw> Decode<Pointer<Raw>> for &mut Raw {
    #[inline]
    fn decode(pointer: Argument<Pointer<Raw>>) -> Checked<Self> {
        // SAFETY: a `Pointer` that is present points to a value that only this call uses.
        pointer.present().map(|mut value| unsafe { value.as_mut() })
    }
}

/// The caller's variable for a result.
pub struct Output<Raw>(NonNull<Raw>);

impl<Raw> Decode<Pointer<Raw>> for Output<Raw> {
    #[inline]
    fn decode(pointer: Argument<Pointer<Raw>>) -> Checked<Self> {
        pointer.present().map(Self)
    }
}

impl<Raw> Output<Raw> {
    /// Gives the result to the caller.
    #[inline]
    pub fn store(self, mut result: impl Encode<Raw>) -> Result<()> {
        let verdict: Result<()> = result.verdict();
        if result.is_given() {
            let raw: Raw = result.encode()?;
            // SAFETY: it came from a `Pointer` that is present.
            unsafe { self.0.write(raw) };
        }
        verdict
    }
}
