//! The contiguous runs of a plan, in packed order.

use super::{Plan, Shape, steps_from};

/// Bytes that are adjacent both in memory and when packed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    /// The displacement of the first.
    pub at: isize,
    /// How many there are.
    pub len: usize,
}

/// The longest runs that make up a range of packed bytes; see [`Datatype::runs`](crate::Datatype::runs).
#[derive(Clone, Debug)]
pub struct Runs<'a> {
    plan: &'a Plan,
    extent: isize,
    offset: usize,
    end: usize,
    /// The piece at `offset`, if it has been found already.
    ahead: Option<Run>,
}

impl<'a> Runs<'a> {
    pub(crate) fn new(plan: &'a Plan, extent: isize, offset: usize, len: usize) -> Self {
        let end = if plan.size == 0 { offset } else { offset.saturating_add(len) };
        Self { plan, extent, offset, end, ahead: None }
    }

    fn piece(&self) -> Option<Run> {
        let left = Some(self.end - self.offset).filter(|&left| left > 0)?;
        let (mut plan, mut offset) = (self.plan, self.offset);
        if plan.is_run() && self.extent == plan.size as isize {
            return Some(Run { at: plan.at.wrapping_add_unsigned(offset), len: left });
        }
        let mut at = self.extent.wrapping_mul((offset / plan.size) as isize);
        offset %= plan.size;
        loop {
            at = at.wrapping_add(plan.at);
            let origin;
            (origin, plan, offset) = match &plan.shape {
                Shape::Run => {
                    return Some(Run {
                        at: at.wrapping_add_unsigned(offset),
                        len: left.min(plan.size - offset),
                    });
                }
                Shape::Loop(looped) => {
                    let body = &looped.body;
                    (looped.stride.wrapping_mul((offset / body.size) as isize), body, offset % body.size)
                }
                Shape::Scatter(scatter) => {
                    let body = &scatter.body;
                    (scatter.origins[offset / body.size], body, offset % body.size)
                }
                Shape::Sequence(steps) => {
                    let step = &steps_from(steps, offset)[0];
                    (0, &step.plan, offset - step.start)
                }
            };
            at = at.wrapping_add(origin);
        }
    }
}

impl Iterator for Runs<'_> {
    type Item = Run;

    fn next(&mut self) -> Option<Run> {
        let mut run = self.ahead.or_else(|| self.piece())?;
        self.offset += run.len;
        loop {
            self.ahead = self.piece();
            let Some(piece) = self.ahead.filter(|piece| piece.at == run.at.wrapping_add_unsigned(run.len))
            else {
                return Some(run);
            };
            run.len += piece.len;
            self.offset += piece.len;
        }
    }
}
