//! A program's buffer as plain bytes, for the copies to and from the wire.
#![allow(unsafe_code)]

use std::slice;

use obelia_datatype::Buffer;
use obelia_segment::copy;

/// A message of this length would not stay in the caches, so fetching its lines first is wasted.
const UNCACHED_FROM: usize = 16 << 20;

/// The bytes of a range, if they lie side by side.
#[inline(always)]
pub(crate) fn adjacent(data: &Buffer, offset: usize, length: usize) -> Option<&[u8]> {
    let start = data.contiguous().filter(|_| offset + length <= data.len())?;
    if length == 0 {
        return Some(&[]);
    }
    // SAFETY: the range is inside the buffer, whose maker vouched that it stays readable and unchanged.
    Some(unsafe { slice::from_raw_parts(start.add(offset), length) })
}

/// The bytes of a range, packed into `staging` if they are scattered.
pub(crate) fn packed<'a>(
    data: &'a Buffer,
    offset: usize,
    length: usize,
    staging: &'a mut Vec<u8>,
) -> &'a [u8] {
    adjacent(data, offset, length).unwrap_or_else(|| {
        staging.resize(length.max(staging.len()), 0);
        data.pack(offset, &mut staging[..length]);
        &staging[..length]
    })
}

/// Stores one piece of a message of `total` bytes.
pub(crate) fn store(into: &Buffer, offset: usize, piece: &[u8], total: usize) {
    match into.contiguous().filter(|_| total >= UNCACHED_FROM && offset + piece.len() <= into.len()) {
        Some(start) => {
            // SAFETY: the range is inside the buffer, whose maker lent it to us for receiving.
            copy::stream(unsafe { slice::from_raw_parts_mut(start.add(offset), piece.len()) }, piece);
        }
        None => into.unpack(offset, piece),
    }
}
