//! The innermost copy loops: many runs of one length.
//!
//! A call to `memcpy` costs more than a short run does, so the length picks a loop of fixed-size moves, once.

#![allow(unsafe_code)]

use std::mem::MaybeUninit;

/// Copies `len` bytes for each pair of a destination and a source.
///
/// # Safety
/// Each destination must be writable and each source readable for `len` bytes, and no two may overlap.
#[inline(always)]
pub(super) unsafe fn copy_each(pairs: impl Iterator<Item = (*mut u8, *mut u8)>, len: usize) {
    // SAFETY: each arm moves bytes only within the first `len`, which the caller vouches for.
    unsafe {
        match len {
            8 => pairs.for_each(|(to, from)| copy_fixed::<8>(to, from)),
            4 => pairs.for_each(|(to, from)| copy_fixed::<4>(to, from)),
            16 => pairs.for_each(|(to, from)| copy_fixed::<16>(to, from)),
            1 => pairs.for_each(|(to, from)| copy_fixed::<1>(to, from)),
            2..4 => pairs.for_each(|(to, from)| copy_ends::<2>(to, from, len)),
            5..8 => pairs.for_each(|(to, from)| copy_ends::<4>(to, from, len)),
            9..16 => pairs.for_each(|(to, from)| copy_ends::<8>(to, from, len)),
            17..=32 => pairs.for_each(|(to, from)| copy_ends::<16>(to, from, len)),
            33..=64 => pairs.for_each(|(to, from)| copy_ends::<32>(to, from, len)),
            65..=128 => pairs.for_each(|(to, from)| copy_ends::<64>(to, from, len)),
            _ => pairs.for_each(|(to, from)| to.copy_from_nonoverlapping(from, len)),
        }
    }
}

/// Copies one run. The lengths of small messages avoid the call to `memcpy`.
///
/// # Safety
/// As for [`copy_each`].
#[inline(always)]
pub(crate) unsafe fn copy_run(to: *mut u8, from: *const u8, len: usize) {
    // SAFETY: each arm moves bytes only within the first `len`, which the caller vouches for.
    unsafe {
        match len {
            8..=16 => copy_ends::<8>(to, from, len),
            4..8 => copy_ends::<4>(to, from, len),
            17..=32 => copy_ends::<16>(to, from, len),
            0 => {}
            _ => to.copy_from_nonoverlapping(from, len),
        }
    }
}

#[inline(always)]
unsafe fn copy_fixed<const N: usize>(to: *mut u8, from: *const u8) {
    // SAFETY: the caller vouches for `N` bytes at each address, and bytes need no alignment.
    unsafe { to.cast::<MaybeUninit<[u8; N]>>().write(from.cast::<MaybeUninit<[u8; N]>>().read()) }
}

/// Copies between `N` and `2 * N` bytes as two moves that may overlap.
#[inline(always)]
unsafe fn copy_ends<const N: usize>(to: *mut u8, from: *const u8, len: usize) {
    // SAFETY: the caller vouches for `len` bytes, which are at least `N`.
    unsafe {
        copy_fixed::<N>(to, from);
        copy_fixed::<N>(to.add(len - N), from.add(len - N));
    }
}
