//! The values that predefined operations work on. Every bit pattern of each is a valid value.

use std::cmp::Ordering;
use std::marker::PhantomData;
use std::ops::{Add, Mul, Sub};

use rustc_apfloat::Float;
use rustc_apfloat::ieee;

/// Addition and multiplication. Integers wrap.
pub(super) trait Ring: Copy {
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
}

macro_rules! ring {
    ($($number:ty),* => $plus:ident, $minus:ident, $times:ident) => {$(
        impl Ring for $number {
            #[inline(always)]
            fn plus(self, other: Self) -> Self { Self::$plus(self, other) }
            #[inline(always)]
            fn minus(self, other: Self) -> Self { Self::$minus(self, other) }
            #[inline(always)]
            fn times(self, other: Self) -> Self { Self::$times(self, other) }
        }
    )*};
}

ring!(u8, u16, u32, u64, u128 => wrapping_add, wrapping_sub, wrapping_mul);
ring!(f32, f64 => add, sub, mul);

pub(super) trait Bits: Copy + Default + Into<u128> + TryFrom<u128> {}
impl Bits for u16 {}
impl Bits for u128 {}

/// A floating-point number of a format `F` that Rust has no type for, stored in the bits of `B`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Soft<F, B>(B, PhantomData<F>);

pub(super) type Half = Soft<ieee::Half, u16>;
pub(super) type Brain = Soft<ieee::BFloat, u16>;
pub(super) type Extended = Soft<ieee::X87DoubleExtended, u128>;
pub(super) type Quad = Soft<ieee::Quad, u128>;

impl<F: Float, B: Bits> Soft<F, B> {
    fn value(self) -> F {
        F::from_bits(self.0.into() & (u128::MAX >> (u128::BITS as usize - F::BITS)))
    }

    fn stored(value: F) -> Self {
        Self(B::try_from(value.to_bits()).unwrap_or_default(), PhantomData)
    }
}

impl<F: Float, B: Bits> Ring for Soft<F, B> {
    fn plus(self, other: Self) -> Self {
        Self::stored((self.value() + other.value()).value)
    }

    fn minus(self, other: Self) -> Self {
        Self::stored((self.value() - other.value()).value)
    }

    fn times(self, other: Self) -> Self {
        Self::stored((self.value() * other.value()).value)
    }
}

impl<F: Float, B: Bits> PartialEq for Soft<F, B> {
    fn eq(&self, other: &Self) -> bool {
        self.value() == other.value()
    }
}

impl<F: Float, B: Bits> PartialOrd for Soft<F, B> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.value().partial_cmp(&other.value())
    }
}

#[inline(always)]
pub(super) fn complex_product<T: Ring>([a, b]: [T; 2], [c, d]: [T; 2]) -> [T; 2] {
    [a.times(c).minus(b.times(d)), a.times(d).plus(b.times(c))]
}

/// A value and its index as they are packed: without a gap.
#[derive(Clone, Copy)]
#[repr(C, packed)]
pub(super) struct Located<V, I> {
    value: V,
    index: I,
}

impl<V: Copy + PartialOrd, I: Copy + PartialOrd> Located<V, I> {
    /// The one whose value lies further in the `wanted` direction; of equal values, the one with the lower index.
    #[inline(always)]
    pub fn extreme(self, other: Self, wanted: Ordering) -> Self {
        let (value, index, other_value, other_index) = (self.value, self.index, other.value, other.index);
        match value.partial_cmp(&other_value) {
            Some(Ordering::Equal) if index < other_index => self,
            Some(order) if order == wanted => self,
            _ => other,
        }
    }
}
