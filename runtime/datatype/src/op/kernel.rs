//! Predefined operations on packed bytes.

use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use super::select::{Loop, select};
use super::{Builtin, OpError};
use crate::buffer::STAGE_BYTES;
use crate::{Buffer, Datatype, Predefined};

/// A predefined operation on packed values of one predefined type, at any alignment.
#[derive(Clone, Copy, Debug)]
pub struct Kernel {
    run: Loop,
    unit: usize,
}

impl Kernel {
    /// The kernel for the one predefined type that `datatype` is made of.
    #[inline(always)]
    pub fn new(op: Builtin, datatype: &Datatype) -> Result<Self, OpError> {
        match (op, datatype.basic()) {
            (_, Some(basic)) => Ok(Self {
                run: remembered(op, basic).ok_or(OpError::Undefined(op, basic))?,
                unit: basic.size(),
            }),
            (Builtin::Replace, None) => Ok(Self { run: keep_left, unit: 1 }),
            (Builtin::NoOp, None) => Ok(Self { run: keep_right, unit: 1 }),
            (_, None) if datatype.size() == 0 => Ok(Self { run: keep_right, unit: 1 }),
            (_, None) => Err(OpError::Mixed(op)),
        }
    }

    /// The packed size of one value. Lengths and offsets must be multiples of it.
    #[inline]
    pub fn unit(&self) -> usize {
        self.unit
    }

    /// Sets `out = left op right` for `bytes` packed bytes. `MPI_REPLACE` gives `left` and `MPI_NO_OP` gives `right`.
    ///
    /// # Safety
    /// All three must be valid for `bytes`. `out` may be the same as one operand, and otherwise overlaps neither.
    #[inline]
    pub unsafe fn combine(&self, left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
        // SAFETY: passed on from the caller; `select` checked that the processor can run this loop.
        unsafe { (self.run)(left, right, out, bytes) }
    }

    /// Sets `target = packed op target` for the packed bytes of `target` from `offset` on.
    #[inline]
    pub fn accumulate(&self, target: &Buffer, offset: usize, packed: &[u8]) {
        target.check_range(offset, packed.len());
        match target.contiguous().map(|base| base.wrapping_add(offset)) {
            // SAFETY: the range is within the buffer, which a shared slice cannot overlap.
            Some(inout) => unsafe { self.combine(packed.as_ptr(), inout, inout, packed.len()) },
            None => self.in_stages(packed.len(), |done, len, [stage, _]| {
                // SAFETY: the stage holds `len` bytes, and `packed` has that many after `done`.
                unsafe {
                    target.pack_to(offset + done, stage, len);
                    self.combine(packed.as_ptr().add(done), stage, stage, len);
                    target.unpack_from(offset + done, stage, len);
                }
            }),
        }
    }

    /// Sets `out = left op right` for as many bytes as the shortest has. `out` may be one of the operands.
    #[inline(always)]
    pub fn combine_buffers(&self, left: &Buffer, right: &Buffer, out: &Buffer) {
        let bytes = out.len().min(left.len()).min(right.len());
        match (left.contiguous(), right.contiguous(), out.contiguous()) {
            // SAFETY: the buffers' makers vouched for them.
            (Some(left), Some(right), Some(out)) => unsafe { self.combine(left, right, out, bytes) },
            _ => self.combine_scattered([left.clone(), right.clone(), out.clone()], bytes),
        }
    }

    #[inline(never)]
    fn combine_scattered(self, [left, right, out]: [Buffer; 3], bytes: usize) {
        self.in_stages(bytes, |done, len, [left_stage, right_stage]| {
            // SAFETY: each stage holds `len` bytes.
            unsafe {
                left.pack_to(done, left_stage, len);
                right.pack_to(done, right_stage, len);
                self.combine(left_stage, right_stage, right_stage, len);
                out.unpack_from(done, right_stage, len);
            }
        });
    }

    /// Cuts `bytes` into pieces of whole values, and gives `step` the offset and length of each and two places for it.
    #[inline(never)]
    fn in_stages(&self, bytes: usize, step: impl Fn(usize, usize, [*mut u8; 2])) {
        let mut stages = [MaybeUninit::<[u8; STAGE_BYTES]>::uninit(); 2];
        let piece = STAGE_BYTES - STAGE_BYTES % self.unit;
        for done in (0..bytes).step_by(piece) {
            step(done, piece.min(bytes - done), stages.each_mut().map(|stage| stage.as_mut_ptr().cast()));
        }
    }
}

/// Choosing costs more than reducing a few values does.
#[inline(always)]
fn remembered(op: Builtin, of: Predefined) -> Option<Loop> {
    static CHOSEN: [[AtomicPtr<()>; Predefined::ALL.len()]; Builtin::ALL.len()] =
        [const { [const { AtomicPtr::new(null_mut()) }; _] }; _];
    let chosen = &CHOSEN[op as usize][of as usize];
    // SAFETY: the pointer is null, or a `Loop` that was stored below.
    let known = unsafe { std::mem::transmute::<*mut (), Option<Loop>>(chosen.load(Relaxed)) };
    known.or_else(|| select(op, of).inspect(|run| chosen.store(*run as *mut (), Relaxed)))
}

pub(super) unsafe fn keep_left(left: *const u8, _: *const u8, out: *mut u8, bytes: usize) {
    if left != out {
        // SAFETY: `Kernel::combine` requires that they are valid, and apart unless they are the same.
        unsafe { out.copy_from_nonoverlapping(left, bytes) }
    }
}

pub(super) unsafe fn keep_right(left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
    // SAFETY: the requirements are the same for both operands.
    unsafe { keep_left(right, left, out, bytes) }
}
