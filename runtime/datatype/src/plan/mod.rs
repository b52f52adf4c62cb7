//! Copy plans: where a datatype's bytes lie, with the types forgotten and the regularities found.
//!
//! Adjacent runs merge, nested loops with matching strides become one, and a list of evenly spaced equal parts
//! becomes a loop. Plans share their parts, so one is no larger than the calls that described it.

mod copy;
mod grid;
mod runs;

use std::sync::Arc;

pub(crate) use copy::{Pack, Unpack, copy_items};
pub(crate) use grid::copy_run;
pub use runs::{Run, Runs};

use crate::predefined::{Class, Predefined};
use crate::typemap::TypeMap;

/// `size` bytes arranged in a shape whose origin is at the displacement `at`.
///
/// Displacements wrap: a checked layout bounds their sums, though not each term.
#[derive(Clone, Debug)]
pub(crate) struct Plan {
    at: isize,
    size: usize,
    shape: Shape,
}

/// No plan inside a shape is empty.
#[derive(Clone, Debug)]
enum Shape {
    Run,
    Loop(Arc<Loop>),
    Scatter(Arc<Scatter>),
    Sequence(Arc<[Step]>),
}

/// A body at evenly spaced origins.
#[derive(Debug)]
struct Loop {
    count: usize,
    stride: isize,
    body: Plan,
}

/// A body at listed origins.
#[derive(Debug)]
struct Scatter {
    origins: Vec<isize>,
    body: Plan,
}

/// A part of a sequence, and the number of packed bytes before it.
#[derive(Debug)]
struct Step {
    start: usize,
    plan: Plan,
}

impl Plan {
    const EMPTY: Self = Self::run(0, 0);

    const fn run(at: isize, size: usize) -> Self {
        Self { at, size, shape: Shape::Run }
    }

    pub fn of(named: Predefined) -> Self {
        match named.class() {
            Class::Pair(value, index) => {
                let index_at = value.size().next_multiple_of(index.size()) as isize;
                Self::sequence([Self::run(0, value.size()), Self::run(index_at, index.size())].into_iter())
            }
            _ => Self::run(0, named.size()),
        }
    }

    pub fn compile(map: &TypeMap) -> Self {
        // Neighbours that differ only in displacement share a plan, so that `sequence` sees that they are alike.
        let alike = map.members.chunk_by(|a, b| a.length == b.length && a.of == b.of);
        let parts = alike.flat_map(|members| {
            let first = &members[0];
            let block = first.of.plan().clone().repeated(first.length, first.of.extent());
            members.iter().map(move |member| block.clone().moved(member.at))
        });
        Self::sequence(parts).repeated(map.count, map.stride)
    }

    /// Whether all the bytes are adjacent and in order.
    #[inline]
    pub fn is_run(&self) -> bool {
        matches!(self.shape, Shape::Run)
    }

    fn moved(self, by: isize) -> Self {
        Self { at: self.at.wrapping_add(by), ..self }
    }

    fn repeated(self, count: usize, stride: isize) -> Self {
        let (at, size) = (self.at, self.size * count);
        let looped = |count: usize, stride: isize, body: Self| Self {
            at,
            size,
            shape: Shape::Loop(Arc::new(Loop { count, stride, body })),
        };
        match &self.shape {
            _ if size == 0 => Self::EMPTY,
            _ if count == 1 => self,
            Shape::Run if stride == self.size as isize => Self::run(at, size),
            Shape::Loop(inner) if inner.stride.checked_mul(inner.count as isize) == Some(stride) => {
                looped(count * inner.count, inner.stride, inner.body.clone())
            }
            _ => looped(count, stride, Self { at: 0, ..self }),
        }
    }

    fn sequence(parts: impl Iterator<Item = Self>) -> Self {
        let mut parts: Vec<Self> = parts.filter(|part| part.size > 0).collect();
        if let Some(uniform) = Self::uniform(&parts) {
            return uniform;
        }
        parts.dedup_by(|next, last| {
            let adjacent =
                last.is_run() && next.is_run() && last.at.wrapping_add(last.size as isize) == next.at;
            last.size += if adjacent { next.size } else { 0 };
            adjacent
        });
        Self::uniform(&parts).unwrap_or_else(|| {
            let mut size = 0;
            let steps = parts.into_iter().map(|plan| {
                size += plan.size;
                Step { start: size - plan.size, plan }
            });
            let shape = Shape::Sequence(steps.collect());
            Self { at: 0, size, shape }
        })
    }

    /// The plan of parts that differ only in displacement, unless merging them would do better.
    fn uniform(parts: &[Self]) -> Option<Self> {
        /// Merging pays once it leaves this many times fewer runs.
        const WORTH_MERGING: usize = 4;
        let Some(first) = parts.first() else { return Some(Self::EMPTY) };
        if !parts.iter().all(|part| part.is_like(first)) {
            return None;
        }
        let mut gaps = parts.windows(2).map(|pair| pair[1].at.wrapping_sub(pair[0].at));
        let breaks = gaps.clone().filter(|&gap| !first.is_run() || gap != first.size as isize).count();
        let stride = gaps.next().unwrap_or(0);
        if gaps.all(|gap| gap == stride) {
            return Some(first.clone().repeated(parts.len(), stride));
        }
        (breaks * WORTH_MERGING >= parts.len() - 1).then(|| {
            let origins = parts.iter().map(|part| part.at).collect();
            let shape = Shape::Scatter(Arc::new(Scatter { origins, body: Self { at: 0, ..first.clone() } }));
            Self { at: 0, size: first.size * parts.len(), shape }
        })
    }

    fn is_like(&self, other: &Self) -> bool {
        match (&self.shape, &other.shape) {
            (Shape::Run, Shape::Run) => self.size == other.size,
            (Shape::Loop(ours), Shape::Loop(theirs)) => Arc::ptr_eq(ours, theirs),
            (Shape::Scatter(ours), Shape::Scatter(theirs)) => Arc::ptr_eq(ours, theirs),
            (Shape::Sequence(ours), Shape::Sequence(theirs)) => Arc::ptr_eq(ours, theirs),
            _ => false,
        }
    }
}

/// The steps from the one that holds the packed byte `offset`.
fn steps_from(steps: &[Step], offset: usize) -> &[Step] {
    &steps[steps.partition_point(|step| step.start <= offset) - 1..]
}
