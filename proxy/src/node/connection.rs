//! A rank's PMI socket.

use std::{
    fs::File,
    io::{ErrorKind, Read, Write},
    os::fd::OwnedFd,
};

pub struct Connection {
    socket: File,
    unsent: Vec<u8>,
}

impl Connection {
    /// Takes a socket that does not block.
    pub fn new(socket: impl Into<OwnedFd>) -> Self {
        Self { socket: socket.into().into(), unsent: Vec::new() }
    }

    pub fn send(&mut self, bytes: Vec<u8>) {
        self.unsent.extend(bytes);
        self.flush();
    }

    /// Reads requests into `buffer`. A rank that does not take its replies is not read, so they cannot pile up.
    pub fn receive<'a>(&mut self, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
        let length = self.flush().then(|| self.socket.read(buffer).ok())??;
        Some(&buffer[..length]).filter(|bytes| !bytes.is_empty())
    }

    fn flush(&mut self) -> bool {
        while !self.unsent.is_empty() {
            match self.socket.write(&self.unsent) {
                Ok(written) => drop(self.unsent.drain(..written)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return false,
                Err(_) => self.unsent.clear(),
            }
        }
        true
    }
}
