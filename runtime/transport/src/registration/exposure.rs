//! Exposures of registered memory, and the keys that describe them to peers.
#![allow(unsafe_code)]

use slotmap::{Key, KeyData};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use super::{Cache, EntryId, Lease, Registrar};
use crate::{Action, Exposure, Operation, TransportError};

/// The start of a key. The adapter's own key follows.
#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C, packed)]
struct Window {
    start: u64,
    len: u64,
    takes_writes: u8,
    takes_atomics: u8,
}

/// How an adapter lets peers into a registration.
pub struct Entrance {
    /// The address by which they name its first byte, if that is not ours.
    pub origin: Option<u64>,
    /// The adapter's own key.
    pub key: Vec<u8>,
    /// Whether atomics are safe there.
    pub takes_atomics: bool,
}

impl<R: Registrar> Cache<R> {
    /// Registers memory for peers.
    ///
    /// # Safety
    /// The memory stays mapped until it is concealed.
    pub unsafe fn expose(
        &mut self,
        at: *mut u8,
        len: usize,
        writable: bool,
        entrance: impl FnOnce(&R::Handle) -> Entrance,
    ) -> Result<Exposure, TransportError> {
        if len == 0 {
            return Ok(Exposure { id: EntryId::null().data().as_ffi(), key: vec![0; size_of::<Window>()] });
        }
        // SAFETY: our caller keeps it mapped until `conceal`, which releases the lease.
        let Lease(id) = unsafe { self.acquire(at, len, writable) }?;
        let entry = &self.entries[id];
        let Entrance { origin, key, takes_atomics } = entrance(&entry.handle);
        let window = Window {
            start: origin.map_or(at.addr() as u64, |origin| origin + (at.addr() - entry.pages.start) as u64),
            len: len as u64,
            takes_writes: writable.into(),
            takes_atomics: (writable && takes_atomics).into(),
        };
        Ok(Exposure { id: id.data().as_ffi(), key: [window.as_bytes(), &key].concat() })
    }

    /// Ends an exposure.
    pub fn conceal(&mut self, exposure: Exposure) {
        let id: EntryId = KeyData::from_ffi(exposure.id).into();
        if !id.is_null() {
            self.release(Lease(id));
        }
    }
}

/// Checks an operation against its key, since an adapter would do so by breaking the link. Returns
/// the remote address, and the adapter's own key or the part of it with the given index.
pub fn target<K: FromBytes>(operation: &Operation<'_>, index: usize) -> Result<(u64, K), TransportError> {
    let invalid = || TransportError::Invalid("key");
    let (window, keys) = Window::read_from_prefix(operation.key).map_err(|_| invalid())?;
    let key = keys.chunks_exact(size_of::<K>()).nth(index).and_then(|key| K::read_from_bytes(key).ok());
    let end = operation.offset.checked_add(operation.len).ok_or_else(invalid)?;
    let address = window.start.wrapping_add(operation.offset as u64);
    let is_allowed = match operation.action {
        Action::Read => true,
        Action::Write => window.takes_writes != 0,
        _ if window.takes_atomics == 0 => return Err(TransportError::Unsupported),
        _ => operation.len == 8 && address.is_multiple_of(8),
    };
    key.filter(|_| is_allowed && end as u64 <= window.len).map(|key| (address, key)).ok_or_else(invalid)
}
