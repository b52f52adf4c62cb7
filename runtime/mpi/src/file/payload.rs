//! The data of an access, as the bytes that the file holds.
#![allow(unsafe_code)]

use std::{ops::Range, slice};

use obelia_datatype::Buffer;

use crate::Result;

/// Scattered memory passes through a stage of this size, which stays in the cache.
const STAGE_BYTES: usize = 256 << 10;

pub(super) enum Payload {
    /// The program's own memory.
    Native(Buffer),
    /// A copy in another representation.
    Converted(Vec<u8>),
}

impl Payload {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Native(buffer) => buffer.len(),
            Self::Converted(bytes) => bytes.len(),
        }
    }

    /// Copies a range to the end of `message`.
    pub(super) fn append_to(&self, message: &mut Vec<u8>, range: Range<usize>) {
        match self {
            Self::Converted(bytes) => message.extend_from_slice(&bytes[range]),
            Self::Native(buffer) => {
                message.reserve_exact(range.len());
                // SAFETY: there is room for the range after the message's end, and packing initializes all of it.
                unsafe {
                    buffer.pack_to(range.start, message.as_mut_ptr().add(message.len()), range.len());
                    message.set_len(message.len() + range.len());
                }
            }
        }
    }

    /// Sets the bytes from `offset` on.
    pub(super) fn store(&mut self, offset: usize, data: &[u8]) {
        match self {
            Self::Converted(bytes) => bytes[offset..][..data.len()].copy_from_slice(data),
            Self::Native(buffer) => buffer.unpack(offset, data),
        }
    }

    /// Shows `consume` the bytes of a range, a piece at a time, each with its own range.
    pub(super) fn drain(
        &self,
        range: Range<usize>,
        mut consume: impl FnMut(Range<usize>, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let whole: &[u8] = match self {
            _ if range.is_empty() => return Ok(()),
            Self::Converted(bytes) => bytes,
            Self::Native(buffer) => match buffer.contiguous() {
                // SAFETY: the buffer's maker vouches for these bytes, and there is at least one.
                Some(start) => unsafe { slice::from_raw_parts(start, buffer.len()) },
                None => {
                    let mut stage: Vec<u8> = vec![0; range.len().min(STAGE_BYTES)];
                    return pieces(range).try_for_each(|piece| {
                        buffer.pack(piece.start, &mut stage[..piece.len()]);
                        consume(piece.clone(), &stage[..piece.len()])
                    });
                }
            },
        };
        consume(range.clone(), &whole[range])
    }

    /// Has `produce` fill a range, a piece at a time, until it falls short. Returns how many bytes it gave.
    pub(super) fn fill(
        &mut self,
        range: Range<usize>,
        mut produce: impl FnMut(Range<usize>, &mut [u8]) -> Result<usize>,
    ) -> Result<usize> {
        let whole: &mut [u8] = match self {
            _ if range.is_empty() => return Ok(0),
            Self::Converted(bytes) => bytes,
            Self::Native(buffer) => match buffer.contiguous() {
                // SAFETY: as in `drain`, and the buffer of a read is writable and used by nothing else.
                Some(start) => unsafe { slice::from_raw_parts_mut(start, buffer.len()) },
                None => return fill_scattered(buffer, range, produce),
            },
        };
        produce(range.clone(), &mut whole[range])
    }
}

fn fill_scattered(
    buffer: &Buffer,
    range: Range<usize>,
    mut produce: impl FnMut(Range<usize>, &mut [u8]) -> Result<usize>,
) -> Result<usize> {
    let mut stage: Vec<u8> = vec![0; range.len().min(STAGE_BYTES)];
    for piece in pieces(range.clone()) {
        let given: usize = produce(piece.clone(), &mut stage[..piece.len()])?;
        buffer.unpack(piece.start, &stage[..given]);
        if given < piece.len() {
            return Ok(piece.start + given - range.start);
        }
    }
    Ok(range.len())
}

fn pieces(range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(STAGE_BYTES).map(move |start| start..range.end.min(start + STAGE_BYTES))
}
