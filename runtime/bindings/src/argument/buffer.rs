//! The program's data, and its opaque pointers.
#![allow(unsafe_code)]

use std::ptr;

use obelia_datatype::{Buffer, Datatype};
use obelia_mpi::{Class, Result};

use super::{Argument, Bad, Checked, Decode, Encode, Integer};
use crate::{
    abi,
    handle::{Handle, Ref, kind},
};

/// `void *`
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address(usize);

impl Address {
    /// As a pointer.
    #[inline]
    pub fn as_ptr(self) -> *mut u8 {
        ptr::with_exposed_provenance_mut(self.0)
    }

    /// As a number.
    #[inline]
    pub fn bits(self) -> usize {
        self.0
    }

    /// Whether it is `MPI_IN_PLACE`.
    #[inline]
    pub fn is_in_place(self) -> bool {
        self.0 == abi::IN_PLACE
    }

    /// A part of the same buffer that starts `bytes` further on.
    #[inline]
    pub fn offset(self, bytes: isize) -> Self {
        Self(self.0.wrapping_add_signed(bytes))
    }

    /// The data here, of which the standard says that it is `count` elements.
    #[inline]
    pub fn buffer(self, count: usize, datatype: &Datatype) -> Result<Buffer> {
        Ok(Names { address: "buffer", count: "count", datatype: "datatype" }.buffer(self, count, datatype)?)
    }
}

impl Decode<Address> for Address {
    #[inline]
    fn decode(address: Argument<Self>) -> Checked<Self> {
        Ok(address.value)
    }
}

impl Encode<Address> for Address {
    fn encode(self) -> Result<Self> {
        Ok(self)
    }
}

impl Encode<Address> for usize {
    fn encode(self) -> Result<Address> {
        Ok(Address(self))
    }
}

impl<T> Encode<Address> for *mut T {
    fn encode(self) -> Result<Address> {
        Ok(Address(self.expose_provenance()))
    }
}

/// What the three arguments of a buffer are called.
#[derive(Clone, Copy)]
struct Names {
    address: &'static str,
    count: &'static str,
    datatype: &'static str,
}

impl Names {
    #[inline(always)]
    fn check(self, address: Address, count: usize, datatype: &Datatype) -> Checked<()> {
        if !datatype.is_committed() {
            return Err(Bad::new(self.datatype, Class::Type, "has not been committed"));
        }
        let Some(bytes) = count.checked_mul(datatype.size()).filter(|&bytes| bytes <= isize::MAX as usize)
        else {
            return Err(Bad::new(self.count, Class::Count, "makes the data larger than memory"));
        };
        if (address.0 == abi::BOTTOM || address.is_in_place()) && bytes > 0 {
            std::hint::cold_path();
            if address.is_in_place() {
                return Err(Bad::new(self.address, Class::Buffer, "may not be MPI_IN_PLACE"));
            } else if datatype.true_lb() == 0 {
                return Err(Bad::new(self.address, Class::Buffer, "is a null pointer"));
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn buffer(self, address: Address, count: usize, datatype: &Datatype) -> Checked<Buffer> {
        self.check(address, count, datatype)?;
        // SAFETY: the standard obliges the program to keep this memory valid until the operation is complete.
        Ok(unsafe { Buffer::new(address.as_ptr(), count, datatype) })
    }
}

/// `[buffer, count, Datatype]`
type Triple<Count> = (Argument<Address>, Argument<Count>, Argument<Handle<kind::Datatype>>);

/// A buffer that still tells what it consists of.
#[derive(Clone, Copy)]
pub struct Typed {
    /// Where it starts.
    pub address: Address,
    /// How many elements it has.
    pub count: usize,
    /// What each of them is. It is committed.
    pub datatype: Ref<Datatype>,
}

impl Typed {
    /// Its memory.
    #[inline]
    pub fn buffer(&self) -> Buffer {
        // SAFETY: the standard obliges the program to keep this memory valid until the operation is complete.
        unsafe { Buffer::new(self.address.as_ptr(), self.count, &self.datatype) }
    }
}

impl<Count: Integer> Decode<Triple<Count>> for Typed {
    #[inline(always)]
    fn decode(Argument { value: (address, count, datatype), .. }: Argument<Triple<Count>>) -> Checked<Self> {
        let names: Names = Names { address: address.name, count: count.name, datatype: datatype.name };
        let count: usize = count.decode()?;
        let datatype: Ref<Datatype> = match datatype.decode() {
            // Programs that were written for MPICH name no type when they have no data.
            Err(_) if count == 0 && datatype.value.is_null() => datatype.map(|_| abi::BYTE).decode()?,
            decoded => decoded?,
        };
        names.check(address.value, count, &datatype)?;
        Ok(Self { address: address.value, count, datatype })
    }
}

impl<Count: Integer> Decode<Triple<Count>> for Buffer {
    #[inline(always)]
    fn decode(triple: Argument<Triple<Count>>) -> Checked<Self> {
        triple.decode().map(|typed: Typed| typed.buffer())
    }
}

impl<Count: Integer, T: Decode<Triple<Count>>> Decode<Triple<Count>> for Option<T> {
    /// `MPI_IN_PLACE` is `None`, whatever the other two arguments are.
    #[inline(always)]
    fn decode(triple: Argument<Triple<Count>>) -> Checked<Self> {
        if triple.value.0.value.is_in_place() { Ok(None) } else { triple.decode().map(Some) }
    }
}
