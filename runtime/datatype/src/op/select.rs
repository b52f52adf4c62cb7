//! Which operations each predefined type takes, and the loop for each such pair.

use std::cmp::Ordering;
use std::ops::{BitAnd, BitOr, BitXor};

use super::Builtin::{self, *};
use super::kernel::{keep_left, keep_right};
use super::number::{Brain, Extended, Half, Located, Quad, Ring, complex_product};
use crate::predefined::{Class, Format, Predefined};

/// Takes the left operand, the right operand, the result, and their length in bytes.
pub(super) type Loop = unsafe fn(*const u8, *const u8, *mut u8, usize);

/// Calls a generic function with the unsigned integer type of a size in bytes.
macro_rules! with_unsigned {
    ($size:expr, $function:ident($op:expr)) => {
        match $size {
            1 => $function::<u8>($op),
            2 => $function::<u16>($op),
            4 => $function::<u32>($op),
            8 => $function::<u64>($op),
            _ => $function::<u128>($op),
        }
    };
}

/// Calls a generic function with the floating-point type of a format.
macro_rules! with_real {
    ($format:expr, $function:ident($op:expr)) => {
        match $format {
            Format::Half => $function::<Half>($op),
            Format::Brain => $function::<Brain>($op),
            Format::Single => $function::<f32>($op),
            Format::Double => $function::<f64>($op),
            Format::Extended => $function::<Extended>($op),
            Format::Quad => $function::<Quad>($op),
        }
    };
}

/// Beyond the standard, and like MPICH, characters count as integers and all integers take logical operations.
pub(super) fn select(op: Builtin, of: Predefined) -> Option<Loop> {
    use Class::{Bits, Complex, Logical, Pair, Real, Signed, Unsigned};
    match (op, of.class()) {
        (Replace, _) => Some(keep_left),
        (NoOp, _) => Some(keep_right),
        (Sum | Prod, Signed | Unsigned) => with_unsigned!(of.size(), arithmetic(op)),
        (Sum | Prod, Real(format)) | (Sum, Complex(format)) => with_real!(format, arithmetic(op)),
        (Prod, Complex(format)) => with_real!(format, complex(op)),
        (Max | Min, Real(format)) => with_real!(format, ordered(op)),
        (Max | Min, Unsigned) => with_unsigned!(of.size(), ordered(op)),
        (Max | Min, Signed) => match of.size() {
            1 => ordered::<i8>(op),
            2 => ordered::<i16>(op),
            4 => ordered::<i32>(op),
            8 => ordered::<i64>(op),
            _ => ordered::<i128>(op),
        },
        (Land | Lor | Lxor, Signed | Unsigned | Logical) => with_unsigned!(of.size(), logical(op)),
        (Band | Bor | Bxor, Signed | Unsigned | Bits) => with_unsigned!(of.size(), bitwise(op)),
        (Minloc | Maxloc, Pair(value, index)) => match (value.class(), value.size(), index.class()) {
            (Real(format), _, Signed) => with_real!(format, located_by_int(op)),
            (Real(_), 4, _) => located::<f32, f32>(op),
            (Real(_), _, _) => located::<f64, f64>(op),
            (_, 2, _) => located_by_int::<i16>(op),
            (_, 4, _) => located_by_int::<i32>(op),
            _ => located_by_int::<i64>(op),
        },
        _ => None,
    }
}

fn arithmetic<T: Ring>(op: Builtin) -> Option<Loop> {
    match op {
        Sum => Some(vectorized(T::plus)),
        Prod => Some(vectorized(T::times)),
        _ => None,
    }
}

fn complex<T: Ring>(op: Builtin) -> Option<Loop> {
    (op == Prod).then(|| vectorized(complex_product::<T>))
}

fn ordered<T: Copy + PartialOrd>(op: Builtin) -> Option<Loop> {
    match op {
        Max => Some(vectorized(|a: T, b: T| if a > b { a } else { b })),
        Min => Some(vectorized(|a: T, b: T| if a < b { a } else { b })),
        _ => None,
    }
}

fn logical<T: Copy + PartialEq + From<bool>>(op: Builtin) -> Option<Loop> {
    let is_true = |value: T| value != T::from(false);
    match op {
        Land => Some(vectorized(move |a, b| T::from(is_true(a) & is_true(b)))),
        Lor => Some(vectorized(move |a, b| T::from(is_true(a) | is_true(b)))),
        Lxor => Some(vectorized(move |a, b| T::from(is_true(a) ^ is_true(b)))),
        _ => None,
    }
}

fn bitwise<T: Copy + BitAnd<Output = T> + BitOr<Output = T> + BitXor<Output = T>>(
    op: Builtin,
) -> Option<Loop> {
    match op {
        Band => Some(vectorized(T::bitand)),
        Bor => Some(vectorized(T::bitor)),
        Bxor => Some(vectorized(T::bitxor)),
        _ => None,
    }
}

fn located<V: Copy + PartialOrd, I: Copy + PartialOrd>(op: Builtin) -> Option<Loop> {
    match op {
        Minloc => Some(vectorized(|a: Located<V, I>, b| a.extreme(b, Ordering::Less))),
        Maxloc => Some(vectorized(|a: Located<V, I>, b| a.extreme(b, Ordering::Greater))),
        _ => None,
    }
}

fn located_by_int<V: Copy + PartialOrd>(op: Builtin) -> Option<Loop> {
    located::<V, i32>(op)
}

/// The loop of a function that captures nothing, compiled for the widest vectors that this processor has.
fn vectorized<T: Copy, F: Fn(T, T) -> T + Copy>(_: F) -> Loop {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        unsafe fn wide<T: Copy, F: Fn(T, T) -> T + Copy>(
            left: *const u8,
            right: *const u8,
            out: *mut u8,
            bytes: usize,
        ) {
            // SAFETY: passed on from the caller.
            unsafe { portable::<T, F>(left, right, out, bytes) }
        }
        return wide::<T, F>;
    }
    portable::<T, F>
}

/// The compiler vectorizes a loop only where it can rule out overlap, so each way to overlap has its own loop.
#[inline(always)]
unsafe fn portable<T: Copy, F: Fn(T, T) -> T + Copy>(
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    bytes: usize,
) {
    const { assert!(size_of::<F>() == 0) };
    // SAFETY: `F` has no bytes, and `vectorized` was shown a value of it, which may be copied.
    let function: F = unsafe { std::mem::zeroed() };
    let (left, right, out) = (left.cast::<T>(), right.cast::<T>(), out.cast::<T>());
    let each = |left: *const T, right: *const T| {
        for index in 0..bytes / size_of::<T>() {
            // SAFETY: the caller vouches for `bytes` at each address, and any bits are a valid `T`.
            unsafe {
                let result = function(left.add(index).read_unaligned(), right.add(index).read_unaligned());
                out.add(index).write_unaligned(result);
            }
        }
    };
    if right == out {
        each(left, out);
    } else if left == out {
        each(out, right);
    } else {
        each(left, right);
    }
}
