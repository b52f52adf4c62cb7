//! The connection to the launcher: one request, then its reply.
#![allow(unsafe_code)]

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::os::fd::{BorrowedFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

use super::ClientError;
use crate::wire::{Decoder, Message, Version};

/// A connection to a PMI server.
#[derive(Debug)]
pub struct Link {
    /// Any stream socket: only `send` and `recv` are used.
    socket: UnixStream,
    decoder: Decoder,
}

impl From<UnixStream> for Link {
    fn from(socket: UnixStream) -> Self {
        Self { socket, decoder: Decoder::default() }
    }
}

impl Link {
    /// Uses a copy of the descriptor, so that the process can initialize again after finalizing.
    pub(super) fn inherit(descriptor: RawFd) -> io::Result<Self> {
        // A program that this rank starts must not speak in its name.
        // SAFETY: F_SETFD touches no memory, and fails for a descriptor that is not open.
        if unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) } != 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the call above found it open, and the launcher gave it to the PMI client alone.
        let socket = UnixStream::from(unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned()?);
        // Fails for a file or a pipe that merely has the same number.
        socket.take_error()?;
        socket.set_nonblocking(false)?;
        Ok(socket.into())
    }

    pub(super) fn dial(address: &str) -> io::Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true)?;
        Ok(UnixStream::from(OwnedFd::from(stream)).into())
    }

    /// Gives up the socket. Call it only when no message is on its way here.
    pub fn into_socket(self) -> UnixStream {
        self.socket
    }

    /// Sends nothing unless all of `messages` can be encoded.
    pub fn send(&mut self, version: Version, messages: &[Message]) -> Result<(), ClientError> {
        let frames: Vec<Vec<u8>> =
            messages.iter().map(|message| message.encode(version)).collect::<Result<_, _>>()?;
        Ok(frames.iter().try_for_each(|frame| self.socket.write_all(frame))?)
    }

    /// The next message, if it reports success.
    pub(super) fn receive(&mut self) -> Result<Message, ClientError> {
        let mut bytes = [0; 4096];
        let reply = loop {
            if let Some((_, reply)) = self.decoder.next_message()? {
                break reply;
            }
            match self.socket.read(&mut bytes) {
                Ok(0) => return Err(ClientError::Closed),
                Ok(count) => self.decoder.feed(&bytes[..count]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        };
        if reply.get("rc").is_none_or(|code| code == "0") {
            return Ok(reply);
        }
        let reason = reply.get("errmsg").or(reply.get("msg")).unwrap_or("it gave no reason");
        Err(ClientError::Refused(reason.to_owned()))
    }

    /// Sends a request and returns its reply, if that reports success.
    pub fn call(&mut self, version: Version, request: &Message) -> Result<Message, ClientError> {
        self.send(version, std::slice::from_ref(request))?;
        self.receive()
    }
}
