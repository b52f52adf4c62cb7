//! The table of predefined datatypes.

use std::ffi::c_char;

use Class::{Bits, Complex, Logical, Opaque, Pair, Real, Signed, Unsigned};
use Format::{Brain, Double, Extended, Half, Quad, Single};

use crate::Datatype;

/// What the bytes of a predefined type mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// A two's complement integer.
    Signed,
    /// An integer without a sign.
    Unsigned,
    /// A floating-point number.
    Real(Format),
    /// A real and an imaginary part.
    Complex(Format),
    /// False if zero, else true.
    Logical,
    /// A byte that takes only bitwise operations.
    Bits,
    /// Something that takes no arithmetic.
    Opaque,
    /// A value and an index, laid out as a C struct.
    Pair(Predefined, Predefined),
}

/// An encoding of floating-point numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// IEEE binary16.
    Half,
    /// The upper half of an IEEE binary32.
    Brain,
    /// IEEE binary32.
    Single,
    /// IEEE binary64.
    Double,
    /// The 80 bits of the x87, in 16 bytes.
    Extended,
    /// IEEE binary128.
    Quad,
}

const C_CHAR: Class = if c_char::MIN == 0 { Unsigned } else { Signed };
const LONG_DOUBLE: Format = if cfg!(target_arch = "x86_64") { Extended } else { Quad };

macro_rules! predefined {
    ($($variant:ident = $name:literal, $size:literal, $class:expr;)*) => {
        /// A datatype that the standard names. `as usize` gives its place in [`Predefined::ALL`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Predefined {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl Predefined {
            /// Every predefined type.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name in C.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The bytes of data in it, without padding.
            #[inline]
            pub const fn size(self) -> usize {
                match self { $(Self::$variant => $size,)* }
            }

            /// What its bytes mean.
            #[inline]
            pub const fn class(self) -> Class {
                match self { $(Self::$variant => $class,)* }
            }

            /// The same type as a [`Datatype`].
            #[inline]
            pub const fn datatype(self) -> &'static Datatype {
                static DATATYPES: [Datatype; Predefined::ALL.len()] = [$(Datatype::named(Predefined::$variant)),*];
                &DATATYPES[self as usize]
            }
        }
    };
}

predefined! {
    Char = "MPI_CHAR", 1, C_CHAR;
    SignedChar = "MPI_SIGNED_CHAR", 1, Signed;
    UnsignedChar = "MPI_UNSIGNED_CHAR", 1, Unsigned;
    Short = "MPI_SHORT", 2, Signed;
    UnsignedShort = "MPI_UNSIGNED_SHORT", 2, Unsigned;
    Int = "MPI_INT", 4, Signed;
    Unsigned = "MPI_UNSIGNED", 4, Unsigned;
    Long = "MPI_LONG", 8, Signed;
    UnsignedLong = "MPI_UNSIGNED_LONG", 8, Unsigned;
    LongLongInt = "MPI_LONG_LONG_INT", 8, Signed;
    UnsignedLongLong = "MPI_UNSIGNED_LONG_LONG", 8, Unsigned;
    Int8 = "MPI_INT8_T", 1, Signed;
    Int16 = "MPI_INT16_T", 2, Signed;
    Int32 = "MPI_INT32_T", 4, Signed;
    Int64 = "MPI_INT64_T", 8, Signed;
    Uint8 = "MPI_UINT8_T", 1, Unsigned;
    Uint16 = "MPI_UINT16_T", 2, Unsigned;
    Uint32 = "MPI_UINT32_T", 4, Unsigned;
    Uint64 = "MPI_UINT64_T", 8, Unsigned;
    Aint = "MPI_AINT", 8, Signed;
    Offset = "MPI_OFFSET", 8, Signed;
    Count = "MPI_COUNT", 8, Signed;
    Float = "MPI_FLOAT", 4, Real(Single);
    Double = "MPI_DOUBLE", 8, Real(Double);
    LongDouble = "MPI_LONG_DOUBLE", 16, Real(LONG_DOUBLE);
    CBool = "MPI_C_BOOL", 1, Logical;
    CFloatComplex = "MPI_C_FLOAT_COMPLEX", 8, Complex(Single);
    CDoubleComplex = "MPI_C_DOUBLE_COMPLEX", 16, Complex(Double);
    CLongDoubleComplex = "MPI_C_LONG_DOUBLE_COMPLEX", 32, Complex(LONG_DOUBLE);
    CxxBool = "MPI_CXX_BOOL", 1, Logical;
    CxxFloatComplex = "MPI_CXX_FLOAT_COMPLEX", 8, Complex(Single);
    CxxDoubleComplex = "MPI_CXX_DOUBLE_COMPLEX", 16, Complex(Double);
    CxxLongDoubleComplex = "MPI_CXX_LONG_DOUBLE_COMPLEX", 32, Complex(LONG_DOUBLE);
    Byte = "MPI_BYTE", 1, Bits;
    Packed = "MPI_PACKED", 1, Opaque;
    Wchar = "MPI_WCHAR", 4, Opaque;
    Character = "MPI_CHARACTER", 1, C_CHAR;
    Integer = "MPI_INTEGER", 4, Signed;
    Integer1 = "MPI_INTEGER1", 1, Signed;
    Integer2 = "MPI_INTEGER2", 2, Signed;
    Integer4 = "MPI_INTEGER4", 4, Signed;
    Integer8 = "MPI_INTEGER8", 8, Signed;
    Integer16 = "MPI_INTEGER16", 16, Signed;
    Real = "MPI_REAL", 4, Real(Single);
    DoublePrecision = "MPI_DOUBLE_PRECISION", 8, Real(Double);
    Real2 = "MPI_REAL2", 2, Real(Half);
    Real4 = "MPI_REAL4", 4, Real(Single);
    Real8 = "MPI_REAL8", 8, Real(Double);
    Real16 = "MPI_REAL16", 16, Real(Quad);
    Complex = "MPI_COMPLEX", 8, Complex(Single);
    DoubleComplex = "MPI_DOUBLE_COMPLEX", 16, Complex(Double);
    Complex4 = "MPI_COMPLEX4", 4, Complex(Half);
    Complex8 = "MPI_COMPLEX8", 8, Complex(Single);
    Complex16 = "MPI_COMPLEX16", 16, Complex(Double);
    Complex32 = "MPI_COMPLEX32", 32, Complex(Quad);
    Logical = "MPI_LOGICAL", 4, Logical;
    Logical1 = "MPI_LOGICAL1", 1, Logical;
    Logical2 = "MPI_LOGICAL2", 2, Logical;
    Logical4 = "MPI_LOGICAL4", 4, Logical;
    Logical8 = "MPI_LOGICAL8", 8, Logical;
    Logical16 = "MPI_LOGICAL16", 16, Logical;
    FloatInt = "MPI_FLOAT_INT", 8, Pair(Self::Float, Self::Int);
    DoubleInt = "MPI_DOUBLE_INT", 12, Pair(Self::Double, Self::Int);
    LongInt = "MPI_LONG_INT", 12, Pair(Self::Long, Self::Int);
    ShortInt = "MPI_SHORT_INT", 6, Pair(Self::Short, Self::Int);
    LongDoubleInt = "MPI_LONG_DOUBLE_INT", 20, Pair(Self::LongDouble, Self::Int);
    TwoInt = "MPI_2INT", 8, Pair(Self::Int, Self::Int);
    TwoInteger = "MPI_2INTEGER", 8, Pair(Self::Integer, Self::Integer);
    TwoReal = "MPI_2REAL", 8, Pair(Self::Real, Self::Real);
    TwoDoublePrecision = "MPI_2DOUBLE_PRECISION", 16, Pair(Self::DoublePrecision, Self::DoublePrecision);
    Lb = "MPI_LB", 0, Opaque;
    Ub = "MPI_UB", 0, Opaque;
    Float16 = "MPIX_C_FLOAT16", 2, Real(Half);
    Bfloat16 = "MPIX_BFLOAT16", 2, Real(Brain);
}

impl Predefined {
    /// The named pair of these two types, if there is one.
    pub fn pair(value: Self, index: Self) -> Option<Self> {
        Self::ALL.iter().copied().find(|pair| pair.class() == Pair(value, index))
    }

    /// Its size in the external32 representation, which is never more than [`Predefined::size`].
    pub const fn external32_size(self) -> usize {
        match (self, self.class()) {
            (Self::Long | Self::UnsignedLong, _) => 4,
            (Self::Wchar, _) => 2,
            (_, Pair(value, index)) => value.external32_size() + index.external32_size(),
            _ => self.size(),
        }
    }

    /// Whether C leaves a gap in or after it.
    #[inline]
    pub const fn is_padded(self) -> bool {
        matches!(self, Self::DoubleInt | Self::LongInt | Self::ShortInt | Self::LongDoubleInt)
    }

    pub(crate) const fn alignment(self) -> usize {
        match self.class() {
            Complex(_) => self.size() / 2,
            Pair(value, index) if value.size() > index.size() => value.size(),
            Pair(_, index) => index.size(),
            _ => self.size().next_power_of_two(),
        }
    }

    /// The Fortran `REAL` of at least this decimal precision and exponent range.
    pub(crate) fn real_kind(precision: u32, range: u32) -> Option<Self> {
        match (precision, range) {
            (..=6, ..=37) => Some(Self::Real4),
            (..=15, ..=307) => Some(Self::Real8),
            (..=18, ..=4931) => Some(Self::LongDouble),
            (..=33, ..=4931) => Some(Self::Real16),
            _ => None,
        }
    }

    /// The Fortran `COMPLEX` of at least this decimal precision and exponent range.
    pub(crate) fn complex_kind(precision: u32, range: u32) -> Option<Self> {
        Some(match Self::real_kind(precision, range)? {
            Self::Real4 => Self::Complex8,
            Self::Real8 => Self::Complex16,
            Self::LongDouble => Self::CLongDoubleComplex,
            _ => Self::Complex32,
        })
    }

    /// The Fortran `INTEGER` of at least this many decimal digits.
    pub(crate) fn integer_kind(range: u32) -> Option<Self> {
        match range {
            0..=2 => Some(Self::Integer1),
            3..=4 => Some(Self::Integer2),
            5..=9 => Some(Self::Integer4),
            10..=18 => Some(Self::Integer8),
            19..=38 => Some(Self::Integer16),
            _ => None,
        }
    }
}
