//! Runs a plan over any range of its packed bytes.
//!
//! Every function here requires that the memory which the plan describes, and the packed bytes, are valid for the
//! range given and do not overlap. An origin need not be a valid address: it is null for `MPI_BOTTOM`.

#![allow(unsafe_code)]

use super::grid::copy_each;
use super::{Plan, Shape, steps_from};
use crate::datatype::Derived;

/// Which way bytes move.
pub(crate) trait Direction {
    /// The destination and the source.
    fn orient(memory: *mut u8, packed: *mut u8) -> (*mut u8, *mut u8);
}

/// From memory to packed bytes.
pub(crate) struct Pack;
/// From packed bytes to memory.
pub(crate) struct Unpack;

impl Direction for Pack {
    #[inline(always)]
    fn orient(memory: *mut u8, packed: *mut u8) -> (*mut u8, *mut u8) {
        (packed, memory)
    }
}

impl Direction for Unpack {
    #[inline(always)]
    fn orient(memory: *mut u8, packed: *mut u8) -> (*mut u8, *mut u8) {
        (memory, packed)
    }
}

/// An address in memory, and the address of the packed bytes that go with it.
#[derive(Clone, Copy)]
struct Cursor {
    memory: *mut u8,
    packed: *mut u8,
}

impl Cursor {
    #[inline(always)]
    fn moved(self, memory: isize, packed: usize) -> Self {
        Self { memory: self.memory.wrapping_offset(memory), packed: self.packed.wrapping_add(packed) }
    }
}

/// Evenly spaced copies of a plan: `stride` bytes apart in memory, and `pitch` bytes apart when packed.
#[derive(Clone, Copy)]
struct Rows {
    count: usize,
    stride: isize,
    pitch: usize,
}

impl Rows {
    #[inline(always)]
    fn nth(self, first: Cursor, row: usize) -> Cursor {
        first.moved(self.stride.wrapping_mul(row as isize), self.pitch.wrapping_mul(row))
    }
}

/// Small items are copied field by field, this many at a time, so that each field gets a tight loop and the items
/// stay in the first-level cache between fields.
const TILE_ROWS: usize = 64;
const SMALL_ITEM_BYTES: usize = 256;
const FEW_FIELDS: usize = 16;

/// Moves `len` packed bytes, from `offset` on, of items whose displacements count from `memory`.
#[inline(never)]
pub(crate) unsafe fn copy_items<D: Direction>(
    datatype: &Derived,
    memory: *mut u8,
    offset: usize,
    packed: *mut u8,
    len: usize,
) {
    // SAFETY: passed on from the caller.
    unsafe { copy_loop::<D>(datatype.plan(), datatype.extent(), Cursor { memory, packed }, offset, len) }
}

unsafe fn copy_loop<D: Direction>(body: &Plan, stride: isize, cursor: Cursor, offset: usize, len: usize) {
    let origin = |index: usize| stride.wrapping_mul(index as isize);
    let whole = |first: usize, count: usize, cursor: Cursor| {
        // SAFETY: these copies lie within the caller's range.
        unsafe {
            copy_rows::<D>(body, cursor.moved(origin(first), 0), Rows { count, stride, pitch: body.size })
        }
    };
    // SAFETY: passed on from the caller.
    unsafe { copy_repeated::<D>(body, cursor, offset, len, origin, whole) }
}

/// Splits a range of copies of `body` into the end of one, some whole ones, and the start of another.
#[inline(always)]
unsafe fn copy_repeated<D: Direction>(
    body: &Plan,
    mut cursor: Cursor,
    offset: usize,
    mut len: usize,
    origin: impl Fn(usize) -> isize,
    whole: impl FnOnce(usize, usize, Cursor),
) {
    let (mut index, skipped) = (offset / body.size, offset % body.size);
    if skipped > 0 {
        let head = len.min(body.size - skipped);
        // SAFETY: the start of the caller's range.
        unsafe { copy_range::<D>(body, cursor.moved(origin(index), 0), skipped, head) };
        (index, cursor, len) = (index + 1, cursor.moved(0, head), len - head);
    }
    let (count, tail) = (len / body.size, len % body.size);
    if count > 0 {
        whole(index, count, cursor);
    }
    if tail > 0 {
        // SAFETY: the end of the caller's range.
        unsafe { copy_range::<D>(body, cursor.moved(origin(index + count), len - tail), 0, tail) };
    }
}

/// Moves part of one copy of a plan. The cursor's packed address is that of the byte at `offset`.
unsafe fn copy_range<D: Direction>(plan: &Plan, cursor: Cursor, offset: usize, len: usize) {
    let cursor = cursor.moved(plan.at, 0);
    match &plan.shape {
        // SAFETY: the caller's range, within one run.
        Shape::Run => unsafe { copy_runs::<D>([cursor.moved(offset as isize, 0)].into_iter(), len) },
        // SAFETY: passed on from the caller.
        Shape::Loop(looped) => unsafe { copy_loop::<D>(&looped.body, looped.stride, cursor, offset, len) },
        Shape::Scatter(scatter) => {
            let (body, origins) = (&scatter.body, &scatter.origins);
            let whole = |first: usize, count: usize, cursor: Cursor| {
                let origins = origins[first..first + count].iter().enumerate();
                // SAFETY: these copies lie within the caller's range.
                unsafe {
                    copy_whole::<D>(body, origins.map(|(index, &at)| cursor.moved(at, index * body.size)))
                }
            };
            // SAFETY: passed on from the caller.
            unsafe { copy_repeated::<D>(body, cursor, offset, len, |index| origins[index], whole) }
        }
        Shape::Sequence(steps) => {
            let end = offset + len;
            for step in steps_from(steps, offset).iter().take_while(|step| step.start < end) {
                let (from, to) = (offset.max(step.start), end.min(step.start + step.plan.size));
                let cursor = cursor.moved(0, from - offset);
                // SAFETY: the part of the caller's range that falls in this step.
                unsafe {
                    if to - from == step.plan.size {
                        copy_whole::<D>(&step.plan, [cursor].into_iter());
                    } else {
                        copy_range::<D>(&step.plan, cursor, from - step.start, to - from);
                    }
                }
            }
        }
    }
}

unsafe fn copy_rows<D: Direction>(plan: &Plan, first: Cursor, rows: Rows) {
    let by_field = plan.size <= SMALL_ITEM_BYTES && (1..=FEW_FIELDS.min(rows.count)).contains(&fields(plan));
    if !by_field {
        // SAFETY: passed on from the caller.
        return unsafe { copy_whole::<D>(plan, (0..rows.count).map(|row| rows.nth(first, row))) };
    }
    for row in (0..rows.count).step_by(TILE_ROWS) {
        let tile = Rows { count: TILE_ROWS.min(rows.count - row), ..rows };
        let corner = rows.nth(first, row).moved(plan.at, 0);
        for index in 0..fields(plan) {
            let (field, cursor) = match &plan.shape {
                Shape::Run => (plan, corner),
                Shape::Loop(looped) => (
                    &looped.body,
                    corner.moved(looped.stride.wrapping_mul(index as isize), index * looped.body.size),
                ),
                Shape::Scatter(scatter) => {
                    (&scatter.body, corner.moved(scatter.origins[index], index * scatter.body.size))
                }
                Shape::Sequence(steps) => (&steps[index].plan, corner.moved(0, steps[index].start)),
            };
            // SAFETY: one field of some of the caller's rows.
            unsafe { copy_rows::<D>(field, cursor, tile) };
        }
    }
}

/// How many plans lie directly inside this one.
fn fields(plan: &Plan) -> usize {
    match &plan.shape {
        Shape::Run => 0,
        Shape::Loop(looped) => looped.count,
        Shape::Scatter(scatter) => scatter.origins.len(),
        Shape::Sequence(steps) => steps.len(),
    }
}

/// Moves all of a plan at each cursor.
#[inline(always)]
unsafe fn copy_whole<D: Direction>(plan: &Plan, cursors: impl Iterator<Item = Cursor>) {
    let (at, size) = (plan.at, plan.size);
    // SAFETY: passed on from the caller.
    unsafe {
        if plan.is_run() {
            copy_runs::<D>(cursors.map(|cursor| cursor.moved(at, 0)), size);
        } else {
            cursors.for_each(|cursor| copy_range::<D>(plan, cursor, 0, size));
        }
    }
}

#[inline(always)]
unsafe fn copy_runs<D: Direction>(cursors: impl Iterator<Item = Cursor>, len: usize) {
    // SAFETY: passed on from the caller.
    unsafe { copy_each(cursors.map(|cursor| D::orient(cursor.memory, cursor.packed)), len) }
}
