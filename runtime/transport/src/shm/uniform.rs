//! Shared memory behind the [`Transport`] trait, which holds it to the same conformance suite as the rest.

use std::{ops::ControlFlow, os::fd::BorrowedFd, time::Duration};

use obelia_segment::ring::MAX_BODY;

use super::SharedMemory;
use crate::{Contact, Event, Head, Limits, Link, Name, Route, SendError, Transport, TransportError};

/// [`SharedMemory`] for a job that has one node, so that a rank is also its index there. Such links do
/// not break, and a peer's end is known from the launcher.
pub struct Uniform {
    /// The transport.
    pub memory: SharedMemory,
    /// The job of every peer.
    pub job: u64,
}

impl Transport for Uniform {
    fn address(&self) -> Vec<u8> {
        Vec::new()
    }

    fn limits(&self) -> Limits {
        Limits {
            max_body: MAX_BODY,
            eager: super::EAGER_BYTES,
            max_transfer: 0,
            can_read: false,
            can_write: false,
            can_atomic: false,
            is_offloaded: false,
        }
    }

    fn connect(&mut self, peer: Contact<'_>) -> Result<Route, TransportError> {
        let is_here = { peer.name.job } == self.job && (peer.name.rank as usize) < self.memory.outlets.len();
        is_here
            .then(|| Route { lanes: 1, description: "the node's segment".into() })
            .ok_or(TransportError::Invalid("name"))
    }

    fn send(&mut self, link: Link, head: Head, body: &[u8]) -> Result<(), SendError> {
        let sent =
            self.memory.send(link.peer.rank as u16, head, body.len(), |to, _| to.copy_from_slice(body));
        if sent { Ok(()) } else { Err(SendError::Full) }
    }

    fn poll(&mut self, sink: &mut dyn FnMut(Event<'_>)) -> bool {
        let polled = self.memory.poll(|sender, head, body| {
            let link = Link { peer: Name { job: self.job, rank: sender.into() }, lane: 0 };
            sink(Event::Frame { link, head, body });
            ControlFlow::Continue(())
        });
        polled.unwrap_or(true)
    }

    fn holds_output(&self) -> bool {
        false
    }

    fn flush(&mut self) {}

    fn arm(&mut self) -> Option<Duration> {
        Some(Duration::ZERO)
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    fn sever(&mut self, _link: Link) {}

    fn close(&mut self) -> bool {
        true
    }
}
