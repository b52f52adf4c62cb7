//! One link: its socket, both directions of its traffic, and its health.

use std::{
    io,
    net::Shutdown,
    time::{Duration, Instant},
};

use slotmap::KeyData;
use socket2::Socket;

use super::{
    inbox::{Arrival, Inbox, Intake, SharedBuffer},
    kernel,
    outbox::{Exposures, Outbox},
    wire::Record,
};
use crate::{Event, Link};

pub enum Phase {
    /// Frames are stored until the switchboard has a socket.
    Dialling,
    Open(Socket),
    Ended,
}

pub struct Connection {
    pub link: Link,
    pub phase: Phase,
    pub inbox: Inbox,
    pub outbox: Outbox,
    /// The pass in which we last wrote, and when that was.
    pub last_write: (u64, Instant),
    /// Whether the socket was full, so that we wait to hear that it has room.
    pub is_blocked: bool,
    /// Whether it is in the transport's list of those with output.
    pub is_holding: bool,
    /// Whether it is in the transport's list of those whose output may be unacknowledged.
    pub is_watched: bool,
    pub said_goodbye: bool,
    /// Why we can no longer write. What the peer sent before is still read, and may be a goodbye.
    pub write_error: Option<io::Error>,
    unanswered_since: Option<Instant>,
}

impl Connection {
    pub fn new(link: Link) -> Self {
        Self {
            link,
            phase: Phase::Dialling,
            inbox: Inbox::default(),
            outbox: Outbox::default(),
            last_write: (0, Instant::now()),
            is_blocked: false,
            is_holding: false,
            is_watched: false,
            said_goodbye: false,
            write_error: None,
            unanswered_since: None,
        }
    }

    pub fn socket(&self) -> Option<&Socket> {
        match &self.phase {
            Phase::Open(socket) => Some(socket),
            Phase::Dialling | Phase::Ended => None,
        }
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.phase, Phase::Ended)
    }

    pub fn takes_output(&self) -> bool {
        !self.has_ended() && !self.said_goodbye && self.write_error.is_none()
    }

    /// Writes the outbox and then `body`, as far as the open socket takes them.
    pub fn write(&mut self, exposures: &Exposures, body: &[u8]) -> bool {
        let Phase::Open(socket) = &self.phase else { return false };
        self.outbox.write(socket, exposures, body).unwrap_or_else(|error| {
            // Reading then comes to an end, whatever the cause was.
            let _ = socket.shutdown(Shutdown::Both);
            self.write_error = Some(error);
            self.outbox = Outbox::default();
            true
        })
    }

    /// Reads once, reports what came, and queues the answers to the peer's reads.
    pub fn receive(
        &mut self,
        buffer: &mut SharedBuffer,
        exposures: &Exposures,
        sink: &mut dyn FnMut(Event<'_>),
    ) -> io::Result<Intake> {
        let can_answer = self.takes_output();
        let Self { link, phase: Phase::Open(socket), inbox, outbox, .. } = self else {
            return Ok(Intake::Nothing);
        };
        inbox.receive(socket, buffer, |arrival| {
            match arrival {
                Arrival::Frame { head, body } => sink(Event::Frame { link: *link, head, body }),
                Arrival::ReadDone { token, result } => sink(Event::Done { token, result }),
                Arrival::ReadRequest { .. } if !can_answer => {}
                Arrival::ReadRequest { exposure, offset, len } => {
                    let exposure = KeyData::from_ffi(exposure).into();
                    match exposures.get(exposure).and_then(|whole| whole.part(offset as usize, len as usize))
                    {
                        Some(memory) => outbox.push_data(exposure, memory)?,
                        None => outbox.push(Record::Refusal, &[]),
                    }
                }
            }
            Ok(())
        })
    }

    /// Whether the peer's host has all that we were given to send.
    pub fn is_delivered(&self) -> bool {
        self.outbox.is_empty() && self.socket().is_none_or(kernel::is_drained)
    }

    /// For how long we have seen the peer's host fail to acknowledge our output.
    pub fn silence(&mut self) -> Duration {
        let Some(since_last_answer) = self.socket().and_then(kernel::unanswered_for) else {
            self.unanswered_since = None;
            return Duration::ZERO;
        };
        self.unanswered_since.get_or_insert_with(Instant::now).elapsed().min(since_last_answer)
    }
}
