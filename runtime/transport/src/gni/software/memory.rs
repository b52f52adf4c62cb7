//! The software NIC's registered memory, and the transactions that it carries out there.
#![allow(unsafe_code)]

use std::{
    ops::Range,
    ptr, slice,
    sync::atomic::{AtomicU64, Ordering::SeqCst},
};

use rustc_hash::FxHashMap;
use zerocopy::{FromBytes, IntoBytes};

use crate::{
    Action,
    gni::nic::{Code, MemoryHandle, Post},
};

/// Registrations are scarce on a real NIC too.
pub const SLOTS: usize = 1200;

const GET: u64 = 0;
const PUT: u64 = 1;
const FETCH_ADD: u64 = 2;
const COMPARE_SWAP: u64 = 3;

/// A transaction as it travels: kind, handle, address, length and two operands. A put's data follows.
type Request = [u64; 6];

#[derive(Default)]
pub struct Memory {
    /// The pages of each registration, and whether they are writable.
    regions: FxHashMap<u64, (Range<usize>, bool)>,
    last_handle: u64,
}

impl Memory {
    /// # Safety
    /// The memory may be accessed until it is deregistered.
    pub unsafe fn register(&mut self, pages: Range<usize>, writable: bool) -> Result<MemoryHandle, Code> {
        if pages.is_empty() {
            return Err(Code::INVALID_PARAM);
        }
        if self.regions.len() == SLOTS {
            return Err(Code::ERROR_RESOURCE);
        }
        self.last_handle += 1;
        self.regions.insert(self.last_handle, (pages, writable));
        Ok([self.last_handle, 0])
    }

    pub fn deregister(&mut self, [handle, _]: MemoryHandle) {
        self.regions.remove(&handle).expect("a registration is undone once");
    }

    /// The start of some memory, if it is registered for this.
    pub fn locate(
        &self,
        (address, [handle, _]): (u64, MemoryHandle),
        len: usize,
        writes: bool,
    ) -> Result<*mut u8, Code> {
        let (start, (pages, is_writable)) =
            (address as usize, self.regions.get(&handle).ok_or(Code::INVALID_PARAM)?);
        let is_inside = pages.start <= start && start.checked_add(len).is_some_and(|end| end <= pages.end);
        (is_inside && (*is_writable || !writes))
            .then(|| ptr::with_exposed_provenance_mut(start))
            .ok_or(Code::INVALID_PARAM)
    }

    /// Checks a post as the hardware would, and writes it down for its target.
    pub fn request(&self, post: &Post) -> Result<Vec<u8>, Code> {
        let (kind, operands, alignment) = match post.action {
            Action::Read => (GET, [0; 2], 4),
            Action::Write => (PUT, [0; 2], 1),
            _ if post.uses_engine || post.len != 8 => return Err(Code::INVALID_PARAM),
            Action::FetchAdd(amount) => (FETCH_ADD, [amount, 0], 8),
            Action::CompareSwap { expected, new } => (COMPARE_SWAP, [expected, new], 8),
        };
        if !(post.local.0 | post.remote.0 | post.len as u64).is_multiple_of(alignment) {
            return Err(Code::ALIGNMENT_ERROR);
        }
        let local = self.locate(post.local, post.len, kind != PUT)?;
        let request: Request =
            [kind, post.remote.1[0], post.remote.0, post.len as u64, operands[0], operands[1]];
        // SAFETY: the memory is registered.
        Ok([request.as_bytes(), unsafe {
            slice::from_raw_parts(local, if kind == PUT { post.len } else { 0 })
        }]
        .concat())
    }

    /// Carries out a peer's request, and returns what goes back.
    pub fn serve(&self, request: &[u8]) -> Option<Vec<u8>> {
        let ([kind, handle, address, len, first, second], data) = Request::read_from_prefix(request).ok()?;
        let len = (len as usize).min(super::MAX_POST);
        let target = self.locate((address, [handle, 0]), len, kind != GET).ok()?;
        // SAFETY: the memory is registered for this, and a word is checked to be whole and aligned.
        unsafe {
            let word = || (len == 8 && address.is_multiple_of(8)).then(|| AtomicU64::from_ptr(target.cast()));
            let previous = match kind {
                GET => return Some(slice::from_raw_parts(target, len).into()),
                PUT => {
                    target.copy_from_nonoverlapping(data.as_ptr(), len.min(data.len()));
                    return Some(Vec::new());
                }
                FETCH_ADD => word()?.fetch_add(first, SeqCst),
                _ => word()?.compare_exchange(first, second, SeqCst, SeqCst).unwrap_or_else(|actual| actual),
            };
            Some(previous.as_bytes().into())
        }
    }

    /// Stores what came back for a post.
    pub fn land(&self, post: &Post, data: &[u8]) -> Result<(), Code> {
        let local = self.locate(post.local, post.len, post.action != Action::Write)?;
        let expected = if post.action == Action::Write { 0 } else { post.len };
        (data.len() == expected).then_some(()).ok_or(Code::INVALID_PARAM)?;
        // SAFETY: the memory is registered for writing, or nothing is written.
        unsafe { local.copy_from_nonoverlapping(data.as_ptr(), data.len()) };
        Ok(())
    }
}
