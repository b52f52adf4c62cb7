//! Integers, truth values and enumerations.

use std::ffi::c_int;

use obelia_mpi::{Class, Error, Result};

use super::{Argument, Bad, Checked, Decode, Encode, Show, Shown};
use crate::abi;

/// `int`, `MPI_Aint`, or `MPI_Count` and `MPI_Offset`.
pub trait Integer: Copy + TryFrom<i64> + 'static {
    /// Loses nothing.
    fn widen(self) -> i64;
}

impl Integer for c_int {
    #[inline]
    fn widen(self) -> i64 {
        self.into()
    }
}

impl Integer for isize {
    #[inline]
    fn widen(self) -> i64 {
        self as i64
    }
}

impl Integer for i64 {
    #[inline]
    fn widen(self) -> i64 {
        self
    }
}

impl<Raw: Integer> Show for Raw {
    #[inline]
    fn show(self) -> Shown {
        Shown::Number(self.widen())
    }
}

// Cold functions take what fits in registers. A larger argument would be stored on the hot path.
#[cold]
#[inline(never)]
fn out_of_range(value: i64, name: &'static str) -> Bad {
    let class: Class = if name.contains("count") { Class::Count } else { Class::Arg };
    Argument { value, name }.refuse(class, if value < 0 { "is negative" } else { "is too large" })
}

#[cold]
#[inline(never)]
fn too_large(result: i128) -> Error {
    Error::new(Class::ValueTooLarge, format!("the result, {result}, is too large for its argument"))
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl<Raw: Integer> Decode<Raw> for $number {
            #[inline]
            fn decode(number: Argument<Raw>) -> Checked<Self> {
                let value: i64 = number.value.widen();
                i128::from(value).try_into().map_err(|_| out_of_range(value, number.name))
            }
        }

        impl<Raw: Integer> Encode<Raw> for $number {
            #[inline]
            fn encode(self) -> Result<Raw> {
                let fitting: Option<Raw> = i64::try_from(self as i128).ok().and_then(|wide| wide.try_into().ok());
                fitting.ok_or_else(|| too_large(self as i128))
            }
        }
    )*};
}

numbers!(i32, i64, isize, u32, u64, usize);

/// `None` is `MPI_UNDEFINED`, and so is a result that does not fit.
macro_rules! optional_numbers {
    ($($number:ty),*) => {$(
        impl<Raw: Integer> Decode<Raw> for Option<$number> {
            #[inline]
            fn decode(number: Argument<Raw>) -> Checked<Self> {
                if number.value.widen() == i64::from(abi::UNDEFINED) { Ok(None) } else { number.decode().map(Some) }
            }
        }

        impl<Raw: Integer> Encode<Raw> for Option<$number> {
            #[inline]
            fn encode(self) -> Result<Raw> {
                self.and_then(|number| number.encode().ok()).map_or_else(|| abi::UNDEFINED.encode(), Ok)
            }
        }
    )*};
}

optional_numbers!(u32, usize);

impl Decode<c_int> for bool {
    #[inline]
    fn decode(flag: Argument<c_int>) -> Checked<Self> {
        Ok(flag.value != 0)
    }
}

impl Encode<c_int> for bool {
    #[inline]
    fn encode(self) -> Result<c_int> {
        Ok(self.into())
    }
}

impl Decode<[c_int; 3]> for [c_int; 3] {
    fn decode(range: Argument<Self>) -> Checked<Self> {
        Ok(range.value)
    }
}

/// Lets an enum stand for constants: `enumeration!(Order, Class::Arg, { Order::C => abi::ORDER_C, .. })`.
/// Any other value is refused with the class.
#[macro_export]
macro_rules! enumeration {
    ($type:ty, $class:expr, { $($variant:path => $constant:path),+ $(,)? }) => {
        impl $crate::argument::Decode<std::ffi::c_int> for $type {
            #[inline]
            fn decode(constant: $crate::argument::Argument<std::ffi::c_int>) -> $crate::argument::Checked<Self> {
                match constant.value {
                    $($constant => Ok($variant),)+
                    _ => Err(constant.refuse($class, "is none of the constants that it may be")),
                }
            }
        }

        impl $crate::argument::Encode<std::ffi::c_int> for $type {
            #[inline]
            fn encode(self) -> obelia_mpi::Result<std::ffi::c_int> {
                Ok(match self {
                    $($variant => $constant,)+
                })
            }
        }
    };
}
