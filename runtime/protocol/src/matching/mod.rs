//! Pairs messages with receives, in the order that MPI prescribes and in constant time.
//!
//! A pattern has one of four shapes, by which of source and tag it leaves open. Receives are hashed by
//! their pattern, and a message looks up each shape of its envelope and takes the oldest hit. Messages
//! that came early are hashed under each shape that receives have ever used.

mod lists;
mod posted;
#[cfg(test)]
mod tests;
mod unexpected;

pub(crate) use posted::{Posted, PostedKey};
pub(crate) use unexpected::Unexpected;

use crate::{ANY, Envelope};

const SHAPES: usize = 4;

#[inline(always)]
fn shape_of(pattern: &Envelope) -> usize {
    usize::from(pattern.source == ANY) | usize::from(pattern.tag == ANY) << 1
}

/// The one pattern of this shape that matches `envelope`.
#[inline(always)]
fn in_shape(envelope: Envelope, shape: usize) -> Envelope {
    let source = if shape & 1 == 0 { envelope.source } else { ANY };
    let tag = if shape & 2 == 0 { envelope.tag } else { ANY };
    Envelope { source, tag, ..envelope }
}
