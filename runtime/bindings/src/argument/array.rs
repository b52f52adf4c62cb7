//! Arrays, and variables whose C type differs between the `int` and the `_c` form.
#![allow(unsafe_code)]

use std::{ffi::c_void, slice};

use obelia_mpi::Result;

use super::{Argument, Checked, Decode, Encode, Output, Pointer};

/// An array, with the argument that gives its length.
pub struct Counted<Raw> {
    pub(crate) first: Pointer<Raw>,
    pub(crate) length: Argument<i64>,
}

impl<Raw> Decode<Counted<Raw>> for &mut [Raw] {
    #[inline]
    fn decode(array: Argument<Counted<Raw>>) -> Checked<Self> {
        let length: usize = array.value.length.decode()?;
        if length == 0 {
            return Ok(&mut []);
        }
        let first: *mut Raw = array.map(|counted| counted.first).present()?.as_ptr();
        // SAFETY: the table says that the array has this length, and only this call uses it.
        Ok(unsafe { slice::from_raw_parts_mut(first, length) })
    }
}

impl<Raw> Decode<Counted<Raw>> for &[Raw] {
    #[inline]
    fn decode(array: Argument<Counted<Raw>>) -> Checked<Self> {
        let length: usize = array.value.length.decode()?;
        elements(array.map(|counted| counted.first), length)
    }
}

impl<Raw: Copy, T: Decode<Raw>> Decode<Counted<Raw>> for Vec<T> {
    fn decode(array: Argument<Counted<Raw>>) -> Checked<Self> {
        let length: usize = array.value.length.decode()?;
        array.map(|counted| counted.first).decode::<Array<T>>()?.read(length)
    }
}

#[inline]
fn elements<'a, Raw>(array: Argument<Pointer<Raw>>, length: usize) -> Checked<&'a [Raw]> {
    if length == 0 {
        return Ok(&[]);
    }
    let first: *mut Raw = array.present()?.as_ptr();
    // SAFETY: the length is the one that the standard gives the array.
    Ok(unsafe { slice::from_raw_parts(first, length) })
}

/// An array argument with its element type hidden.
type Erased = Argument<*mut c_void>;

/// An input array whose length only the implementation knows.
pub struct Array<T> {
    first: Erased,
    get: fn(Erased, usize) -> Checked<T>,
}

impl<Raw: Copy, T: Decode<Raw>> Decode<Pointer<Raw>> for Array<T> {
    #[inline]
    fn decode(array: Argument<Pointer<Raw>>) -> Checked<Self> {
        let get = |first: Erased, index: usize| {
            let raw: &[Raw] = elements(first.map(|first| Pointer(first.cast())), index + 1)?;
            first.map(|_| raw[index]).decode()
        };
        Ok(Self { first: array.map(|first| first.0.cast()), get })
    }
}

impl<Raw: Copy, T: Decode<Raw>> Decode<Counted<Raw>> for Array<T> {
    fn decode(array: Argument<Counted<Raw>>) -> Checked<Self> {
        array.map(|counted| counted.first).decode()
    }
}

impl<T> Array<T> {
    /// Decodes the elements. `length` is at most what the standard says the array holds.
    pub fn read(&self, length: usize) -> Checked<Vec<T>> {
        (0..length).map(|index| self.get(index)).collect()
    }

    /// Decodes one element, which the standard says the array holds.
    #[inline]
    pub fn get(&self, index: usize) -> Checked<T> {
        (self.get)(self.first, index)
    }

    /// For comparing with sentinels.
    pub fn as_ptr(&self) -> *const c_void {
        self.first.value
    }
}

/// An output array.
pub struct OutArray<T> {
    first: Erased,
    capacity: usize,
    store: fn(Erased, usize, T) -> Result<()>,
}

impl<Raw, T: Encode<Raw>> Decode<Pointer<Raw>> for OutArray<T> {
    #[inline]
    fn decode(array: Argument<Pointer<Raw>>) -> Checked<Self> {
        let store = |first: Erased, index: usize, value: T| {
            let first: Argument<Pointer<Raw>> = first.map(|first| Pointer(first.cast()));
            first.present()?;
            first.map(|first| first.element(index)).decode::<Output<Raw>>()?.store(value)
        };
        Ok(Self { first: array.map(|first| first.0.cast()), capacity: usize::MAX, store })
    }
}

impl<Raw, T: Encode<Raw>> Decode<Counted<Raw>> for OutArray<T> {
    #[inline]
    fn decode(array: Argument<Counted<Raw>>) -> Checked<Self> {
        let capacity: usize = array.value.length.decode()?;
        Ok(Self { capacity, ..array.map(|counted| counted.first).decode()? })
    }
}

impl<T> OutArray<T> {
    /// Stores values from the start, as many as the table's length allows. Where the table gives none, they
    /// are at most as many as the standard says the array holds.
    pub fn write(&self, values: impl IntoIterator<Item = T>) -> Result<()> {
        let mut values = values.into_iter().take(self.capacity).enumerate();
        values.try_for_each(|(index, value)| (self.store)(self.first, index, value))
    }

    /// For comparing with sentinels.
    pub fn as_ptr(&self) -> *const c_void {
        self.first.value
    }
}

/// An array that is read and then written.
pub struct InOutArray<T>(Array<T>, OutArray<T>);

impl<Raw: Copy, T: Decode<Raw> + Encode<Raw>> Decode<Pointer<Raw>> for InOutArray<T> {
    fn decode(array: Argument<Pointer<Raw>>) -> Checked<Self> {
        Ok(Self(array.decode()?, array.decode()?))
    }
}

impl<T> InOutArray<T> {
    /// See [`Array::read`].
    pub fn read(&self, length: usize) -> Checked<Vec<T>> {
        self.0.read(length)
    }

    /// See [`OutArray::write`].
    pub fn write(&self, values: impl IntoIterator<Item = T>) -> Result<()> {
        self.1.write(values)
    }
}

/// A variable that is read and then written.
pub struct InOut<T> {
    value: Checked<T>,
    place: OutArray<T>,
}

impl<Raw: Copy, T: Decode<Raw> + Encode<Raw>> Decode<Pointer<Raw>> for InOut<T> {
    #[inline]
    fn decode(variable: Argument<Pointer<Raw>>) -> Checked<Self> {
        let raw: &Raw = variable.decode()?;
        Ok(Self { value: variable.map(|_| *raw).decode(), place: variable.decode()? })
    }
}

impl<T: Clone> InOut<T> {
    /// The value that the caller passed.
    pub fn get(&self) -> Checked<T> {
        self.value.clone()
    }

    /// Gives the caller a new one.
    pub fn set(&self, value: T) -> Result<()> {
        self.place.write([value])
    }
}
