//! The operands of a reduction, and a result in the making.
#![allow(unsafe_code)]

use std::ops::Range;

use obelia_datatype::Reducer;

use super::memory::{Items, Room};

/// An operation and this rank's operands. In place, the input is the output.
#[derive(Clone)]
pub struct Reduction {
    pub(super) input: Items,
    /// Empty at a rank that gets no result.
    pub(super) output: Items,
    pub(super) reducer: Reducer,
}

impl Reduction {
    /// The input, and an output that is not [`Items::NONE`], have the reducer's datatype.
    #[inline]
    pub fn new(input: Items, output: Items, reducer: Reducer) -> Self {
        Self { input, output, reducer }
    }

    /// The same operation on other operands.
    pub(super) fn on(&self, input: &Items, output: &Items) -> Self {
        Self { input: input.clone(), output: output.clone(), reducer: self.reducer.clone() }
    }

    /// Sets `out = left op right`. `out` may be one of the operands.
    #[inline]
    pub(super) fn combine(&self, left: &Items, right: &Items, out: &Items) {
        assert!(left.count() == out.count() && right.count() == out.count());
        // SAFETY: each has that many items of the reducer's type. They are whole buffers or the same part of
        // several, so they are the same or apart.
        unsafe { self.reducer.combine(left.base(), right.base(), out.base(), out.count()) }
    }
}

/// Which side of the operator another rank's operand belongs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Side {
    Left,
    Right,
}

impl Side {
    pub fn of(theirs: usize, ours: usize) -> Self {
        if theirs < ours { Self::Left } else { Self::Right }
    }
}

/// What we have reduced so far. It starts as the input and moves to the output with the first operand that
/// we absorb, so nothing is ever merely copied.
pub(super) struct Partial<'a> {
    reduction: &'a Reduction,
    has_moved: bool,
    room: Room,
    spare: Items,
}

impl<'a> Partial<'a> {
    pub fn new(reduction: &'a Reduction) -> Self {
        let has_moved: bool = reduction.input.base() == reduction.output.base();
        Self { reduction, has_moved, room: Room::new(), spare: Items::NONE }
    }

    pub fn current(&self) -> &'a Items {
        if self.has_moved { &self.reduction.output } else { &self.reduction.input }
    }

    /// Where to receive an operand for the items in `span`: the output itself while that is free.
    pub fn landing(&mut self, span: Range<usize>) -> Items {
        if !self.has_moved {
            return self.reduction.output.slice(span);
        }
        if self.spare.count() < span.len() {
            self.spare = self.room.items(span.len(), self.reduction.input.datatype());
        }
        self.spare.slice(0..span.len())
    }

    /// Combines the items in `span` with an operand. The others are no longer ours to keep.
    pub fn absorb(&mut self, span: Range<usize>, operand: &Items, side: Side) {
        let (ours, out) = (self.current().slice(span.clone()), self.reduction.output.slice(span));
        match side {
            Side::Left => self.reduction.combine(operand, &ours, &out),
            Side::Right => self.reduction.combine(&ours, operand, &out),
        }
        self.has_moved = true;
    }
}
