//! Lending slices to the layers below, which keep raw pointers.
//!
//! Every caller in this crate holds its borrow of the slice until the operation is over: either it blocks, or a
//! [`Scope`](crate::Scope) that outlives the operation holds it.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use obelia_datatype::{Buffer, Datatype};
use obelia_mpi::collective::Items;

use crate::{Number, Plain};

/// Memory that is only read.
#[inline(always)]
pub(crate) fn source<T: Plain>(values: &[T]) -> Buffer {
    // SAFETY: the borrow outlasts the operation, and a `Plain` value has no padding.
    unsafe { Buffer::bytes(values.as_ptr().cast_mut().cast(), size_of_val(values)) }
}

/// Memory that is written.
#[inline(always)]
pub(crate) fn target<T: Plain>(values: &mut [T]) -> Buffer {
    // SAFETY: the unique borrow outlasts the operation, and any bytes are a valid `Plain` value.
    unsafe { Buffer::bytes(values.as_mut_ptr().cast(), size_of_val(values)) }
}

/// The bytes of a [`source`] or a [`target`], for cutting into blocks.
pub(crate) fn bytes(lent: &Buffer) -> Items {
    let first: *mut u8 = lent.contiguous().expect("a slice is contiguous");
    // SAFETY: it is the same memory, for the same operation.
    unsafe { Items::new(first, lent.len(), Datatype::BYTE) }
}

/// Numbers that are combined in place.
#[inline]
pub(crate) fn numbers<T: Number>(values: &mut [T]) -> Items {
    // SAFETY: as in `target`; `Number` is sealed, and each datatype has the size of its number.
    unsafe { Items::new(values.as_mut_ptr().cast(), values.len(), Datatype::named(T::KIND)) }
}

/// A slice that an operation is writing to. A reference to it would promise that nothing else does.
pub struct Loan<'data, T>(*mut [T], PhantomData<&'data mut [T]>);

impl<'data, T> Loan<'data, T> {
    /// Lends `values` to the operation that `start` begins.
    #[inline(always)]
    pub(crate) fn to<R>(values: &'data mut [T], start: impl FnOnce(&mut [T]) -> R) -> (Self, R) {
        let values: *mut [T] = values;
        // SAFETY: it is the slice that we were just given.
        (Self(values, PhantomData), start(unsafe { &mut *values }))
    }

    /// Ends the loan, once the operation is over.
    #[inline(always)]
    pub(crate) fn take_back(self) -> &'data mut [T] {
        // SAFETY: the loan has held the unique borrow all along, and the operation no longer uses it.
        unsafe { &mut *self.0 }
    }
}
