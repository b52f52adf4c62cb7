//! One remote operation, as the posts that the NIC's rules make of it.
//!
//! A get needs both addresses and its length to be multiples of 4. What is not is fetched, with a
//! margin, into a bounce buffer. An atomic's result lands there too.
#![allow(unsafe_code)]

use std::ptr;

use super::{
    Connection, Gni,
    nic::{Code, MemoryHandle, Post, Verdict},
};
use crate::{
    Action, Event, Operation, TransportError,
    registration::{self, Lease},
};

pub const BOUNCE_BYTES: usize = 32 << 10;
const GET_ALIGNMENT: u64 = 4;
/// From these lengths on, the engine is faster than the CPU's window.
const ENGINE_GET_BYTES: usize = 2048;
const ENGINE_PUT_BYTES: usize = 4096;
/// How often a post is made again after a recoverable error.
const REPOSTS: u32 = 16;

pub struct Transfer {
    connection: usize,
    token: u64,
    action: Action,
    /// Where the rest of it starts at each end, and its length.
    local: u64,
    remote: (u64, MemoryHandle),
    len: usize,
    /// The registration of the local memory, if [`needs_registration`] says so.
    registration: Option<(MemoryHandle, Lease)>,
    bounce: (u64, MemoryHandle),
    failures: u32,
}

/// Whether any of an operation can go straight to or from the user's memory.
fn needs_registration(action: Action, local: u64, remote: u64, len: usize) -> bool {
    action == Action::Write
        || (action == Action::Read
            && len >= ENGINE_GET_BYTES
            && local % GET_ALIGNMENT == remote % GET_ALIGNMENT)
}

/// The next piece of a transfer.
enum Step {
    Direct {
        len: usize,
        memory: MemoryHandle,
    },
    /// These bytes are wanted, after `margin` that are not.
    Bounced {
        len: usize,
        margin: usize,
    },
}

impl Transfer {
    fn step(&self) -> Step {
        let margin = (self.remote.0 % GET_ALIGNMENT) as usize;
        let whole_words = self.len - self.len % GET_ALIGNMENT as usize;
        match self.registration {
            Some((memory, _)) if self.action == Action::Write => Step::Direct { len: self.len, memory },
            Some((memory, _)) if margin == 0 && whole_words > 0 => Step::Direct { len: whole_words, memory },
            Some(_) => Step::Bounced { len: self.len.min(GET_ALIGNMENT as usize - margin), margin },
            None => Step::Bounced { len: self.len.min(BOUNCE_BYTES - margin), margin },
        }
    }

    fn next_post(&self, id: u64) -> Post {
        let (local, remote, len) = match self.step() {
            Step::Direct { len, memory } => ((self.local, memory), self.remote, len),
            // Whole pages are registered, so the margins are too.
            Step::Bounced { len, margin } => {
                let remote = (self.remote.0 - margin as u64, self.remote.1);
                (self.bounce, remote, (margin + len).next_multiple_of(GET_ALIGNMENT as usize))
            }
        };
        let uses_engine =
            len >= if self.action == Action::Write { ENGINE_PUT_BYTES } else { ENGINE_GET_BYTES };
        Post { id, action: self.action, uses_engine, local, remote, len }
    }

    /// Moves past the post that has succeeded. Returns whether that was the last.
    ///
    /// # Safety
    /// The local memory and the bounce buffer are ours, and the NIC has finished with them.
    unsafe fn advance(&mut self) -> bool {
        let len = match self.step() {
            Step::Direct { len, .. } => len,
            Step::Bounced { len, margin } => {
                let from = ptr::with_exposed_provenance(self.bounce.0 as usize + margin);
                // SAFETY: our caller vouches for both, and a step lies within each.
                unsafe {
                    ptr::with_exposed_provenance_mut::<u8>(self.local as usize)
                        .copy_from_nonoverlapping(from, len)
                };
                len
            }
        };
        self.local += len as u64;
        self.remote.0 += len as u64;
        self.len -= len;
        self.failures = 0;
        self.len == 0
    }

    /// Counts a recoverable failure. An atomic may have taken effect, so it is never repeated.
    fn may_repost(&mut self) -> bool {
        self.failures += 1;
        !self.action.is_atomic() && self.failures <= REPOSTS
    }
}

impl Gni {
    /// # Safety
    /// As for [`Transport::start`](crate::Transport::start).
    pub(super) unsafe fn start_transfer(
        &mut self,
        connection: usize,
        operation: Operation<'_>,
        token: u64,
    ) -> Result<(), TransportError> {
        let (Operation { action, len, .. }, remote) = (operation, registration::target(&operation, 0)?);
        // The network reorders, so an atomic waits for the one before it.
        let precedes = |other: &Transfer| {
            other.connection == connection && other.action.is_atomic() && action.is_atomic()
        };
        let may_start =
            self.connections[connection].is_open && !self.transfers.iter().flatten().any(precedes);
        let id = self
            .transfers
            .iter()
            .position(Option::is_none)
            .filter(|_| may_start)
            .ok_or(TransportError::Busy)?;
        let local = operation.local.expose_provenance() as u64;
        // SAFETY: our caller leaves the memory to us until `Done`, before which the lease is released.
        let acquire = || unsafe { self.cache.acquire(operation.local, len, action == Action::Read) };
        let lease = needs_registration(action, local, remote.0, len).then(acquire).transpose()?;
        let registration = lease.map(|lease| (*self.cache.handle(&lease), lease));
        let bounce = (self.bounces.0.pointer(id).expose_provenance() as u64, self.bounces.1);
        self.transfers[id] = Some(Transfer {
            connection,
            token,
            action,
            local,
            remote,
            len,
            registration,
            bounce,
            failures: 0,
        });
        self.unposted.push(id);
        self.post_transfers();
        Ok(())
    }

    /// Acts on the end of a transfer's post. Returns the index of its connection.
    pub(super) fn advance(&mut self, id: usize, verdict: Verdict) -> usize {
        let transfer = self.transfers[id].as_mut().expect("a post belongs to a transfer");
        let index = transfer.connection;
        match verdict {
            // SAFETY: the caller of `start` leaves the memory to us until `finish`.
            Verdict::Success if unsafe { transfer.advance() } => self.finish(id, Ok(())),
            Verdict::Success => self.unposted.push(id),
            Verdict::Recoverable if transfer.may_repost() => self.unposted.push(id),
            Verdict::Recoverable => {
                self.finish(id, Err(TransportError::Refused(Code::TRANSACTION_ERROR.to_string())))
            }
            Verdict::Fatal => self.finish(id, Err(Code::TRANSACTION_ERROR.into())),
        }
        index
    }

    pub(super) fn post_transfers(&mut self) {
        while let Some(&id) = self.unposted.first() {
            let transfer = self.transfers[id].as_ref().expect("only transfers are listed");
            let (index, post) = (transfer.connection, transfer.next_post(id as u64));
            let Connection { endpoint, has_ended, .. } = self.connections[index];
            // SAFETY: the transfer holds its memory until the event of this post.
            match (!has_ended).then(|| unsafe { self.nic().post(endpoint, &post) }) {
                Some(Ok(())) => {}
                Some(Err(Code::ERROR_RESOURCE)) => return,
                Some(Err(code)) => {
                    self.fail(index, code.into());
                    continue;
                }
                None => self.finish(id, Err(TransportError::link_ended())),
            }
            self.unposted.remove(0);
        }
    }

    fn finish(&mut self, id: usize, result: Result<(), TransportError>) {
        let Transfer { token, registration, .. } =
            self.transfers[id].take().expect("a transfer finishes once");
        registration.into_iter().for_each(|(_, lease)| self.cache.release(lease));
        self.deferred.push(Event::Done { token, result });
    }
}
