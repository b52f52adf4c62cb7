//! Reading and writing without the help of other ranks.

use std::ops::Range;

use super::{descriptor::Descriptor, payload::Payload, selection::Selection, window::Window};
use crate::Result;

/// Reading this many unwanted bytes costs about as much as one more system call.
const SIEVE_PERIOD: u64 = 4096;
const SIEVE_BYTES: u64 = 1 << 20;

pub(super) fn write(file: &Descriptor, selection: &Selection, payload: &Payload) -> Result<usize> {
    payload.drain(0..selection.len(), |piece, mut bytes| {
        selection
            .part(piece)
            .runs()
            .try_for_each(|(at, len)| file.write(at, bytes.split_off(..len).unwrap_or_default()))
    })?;
    Ok(selection.len())
}

/// Returns how many bytes there were before the end of the file.
pub(super) fn read(file: &Descriptor, selection: &Selection, payload: &mut Payload) -> Result<usize> {
    let grain = selection.grain();
    if grain.runs > 2 && grain.period <= SIEVE_PERIOD && selection.is_ascending() {
        let mut window: Window = Window::default();
        payload.fill(0..selection.len(), |piece, out| sieve(file, &selection.part(piece), &mut window, out))
    } else {
        payload.fill(0..selection.len(), |piece, out| read_runs(file, &selection.part(piece), out))
    }
}

fn read_runs(file: &Descriptor, selection: &Selection, out: &mut [u8]) -> Result<usize> {
    let mut done: usize = 0;
    for (at, len) in selection.runs() {
        let read: usize = file.read(at, &mut out[done..done + len])?;
        done += read;
        if read < len {
            break;
        }
    }
    Ok(done)
}

/// Reads the gaps too, and keeps what is wanted.
fn sieve(file: &Descriptor, selection: &Selection, window: &mut Window, out: &mut [u8]) -> Result<usize> {
    let mut done: usize = 0;
    while done < selection.len() {
        let start: u64 = selection.position(done);
        let wanted: Range<u64> = start..selection.bounds().end.min(start + SIEVE_BYTES);
        let end: u64 = window.load(file, &wanted)?;
        let found: Range<usize> = done..selection.bytes_below(end);
        done = found.end;
        window.gather(&selection.part(found.clone()), &mut out[found])?;
        if end < wanted.end {
            break;
        }
    }
    Ok(done)
}
