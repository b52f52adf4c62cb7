//! One edge of the control tree, over a socket or a pair of pipes. It never blocks.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, ErrorKind, IoSlice, Read, Write},
    os::fd::{AsRawFd, OwnedFd},
};

use bytes::{Buf, Bytes, BytesMut};
use mio::{Interest, Registry, Token, unix::SourceFd};

use super::frame::{self, Frame, FrameError, Framed};
use super::greeting::{self, GreetingError};
use crate::process::set_nonblocking;

const READ_BYTES: u64 = 256 << 10;
const PIECES_PER_WRITE: usize = 64;

/// A link can carry no more.
#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    /// The other end has gone.
    #[error("the connection to its proxy was closed")]
    Closed,
    /// The other end sent what is no message.
    #[error(transparent)]
    Frame(#[from] FrameError),
    /// The other end is not our proxy.
    #[error(transparent)]
    Greeting(#[from] GreetingError),
}

/// Both directions of an edge. Credit keeps its queues short: see [`Down::Credit`](super::Down::Credit).
pub struct Link {
    input: File,
    output: File,
    received: BytesMut,
    unsent: VecDeque<Bytes>,
}

impl Link {
    /// A link that reads from one descriptor and writes to another.
    pub fn new(input: OwnedFd, output: OwnedFd) -> io::Result<Self> {
        set_nonblocking(&input)?;
        set_nonblocking(&output)?;
        Ok(Self {
            input: input.into(),
            output: output.into(),
            received: BytesMut::new(),
            unsent: VecDeque::new(),
        })
    }

    /// A link over a connected socket.
    pub fn over(socket: impl Into<OwnedFd>) -> io::Result<Self> {
        let socket = socket.into();
        Self::new(socket.try_clone()?, socket)
    }

    /// Has `token` reported whenever it may pay to receive or to flush.
    pub fn register(&self, registry: &Registry, token: Token) -> io::Result<()> {
        registry.register(&mut SourceFd(&self.input.as_raw_fd()), token, Interest::READABLE)?;
        registry.register(&mut SourceFd(&self.output.as_raw_fd()), token, Interest::WRITABLE)
    }

    /// Queues our greeting.
    pub fn greet(&mut self) {
        self.unsent.push_back(greeting::ours().into());
    }

    /// Queues a frame for the next [`flush`](Self::flush).
    pub fn send(&mut self, frame: Frame) {
        self.unsent.extend(frame.0.into_iter().filter(|piece| !piece.is_empty()));
    }

    /// Writes what the other end will take, and says whether that was all. If it has gone, the queue is
    /// dropped: the reading side reports that, after the messages that came before.
    pub fn flush(&mut self) -> bool {
        while !self.unsent.is_empty() {
            let pieces: Vec<IoSlice<'_>> =
                self.unsent.iter().take(PIECES_PER_WRITE).map(|piece| IoSlice::new(piece)).collect();
            match self.output.write_vectored(&pieces) {
                Ok(written) => self.forget(written),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return false,
                Err(_) => self.unsent.clear(),
            }
        }
        true
    }

    /// Reads up to the end of the other side's greeting. Returns false if that has yet to come.
    pub fn await_greeting(&mut self) -> Result<bool, LinkError> {
        while !greeting::skip(&mut self.received)? {
            if !self.fill()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The next message, or `None` once there is nothing more to read for now.
    pub fn receive<M: Framed>(&mut self) -> Result<Option<M>, LinkError> {
        loop {
            let message = frame::decode(&mut self.received)?;
            if message.is_some() || !self.fill()? {
                return Ok(message);
            }
        }
    }

    fn fill(&mut self) -> Result<bool, LinkError> {
        let mut buffer = Vec::from(std::mem::take(&mut self.received));
        let before = buffer.len();
        let outcome = (&self.input).take(READ_BYTES).read_to_end(&mut buffer);
        self.received = Bytes::from(buffer).into();
        match outcome {
            _ if self.received.len() > before => Ok(true),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(false),
            _ => Err(LinkError::Closed),
        }
    }

    fn forget(&mut self, mut written: usize) {
        while let Some(piece) = self.unsent.pop_front_if(|piece| piece.len() <= written) {
            written -= piece.len();
        }
        if let Some(piece) = self.unsent.front_mut() {
            piece.advance(written);
        }
    }
}
