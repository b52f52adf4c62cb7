//! Meeting the process at the other end of the program's own socket.

use std::{
    io::{self, Read, Write},
    os::fd::RawFd,
};

use nix::{
    errno::Errno,
    sys::socket::{MsgFlags, recv, send},
};
use obelia_protocol::{Context, Runtime};

use super::address::Address;
use crate::{Class, Comm, Error, Group, Result};

impl Comm {
    /// Joins this process to the one that calls this at the other end of `socket`, which stays open.
    pub fn join(runtime: &'static Runtime, socket: RawFd) -> Result<Self> {
        let ours: Address = Address::new(runtime)?;
        let failed =
            |cause: io::Error| Error::new(Class::Other, format!("cannot talk over fd {socket}: {cause}"));
        let theirs: Address = Socket { runtime, socket }.swap(&ours).map_err(failed)?;
        let alone: Self =
            Self::predefined(runtime, Context::random(), 0, Group::consecutive(runtime.me(), 1));
        let we_answer: bool = ours.context.to_bits() < theirs.context.to_bits();
        alone.bridge(0, || {
            if we_answer { ours.answer(runtime, Some(theirs.peer(runtime)?)) } else { theirs.dial(runtime) }
        })
    }
}

/// A socket that blocks whatever its mode, and keeps other messages moving meanwhile.
struct Socket {
    runtime: &'static Runtime,
    socket: RawFd,
}

impl Socket {
    fn swap(&mut self, ours: &Address) -> io::Result<Address> {
        let ours: Vec<u8> = ours.to_bytes();
        self.write_all(&[&(ours.len() as u16).to_le_bytes(), ours.as_slice()].concat())?;
        let mut length: [u8; 2] = [0; 2];
        self.read_exact(&mut length)?;
        let mut theirs: Vec<u8> = vec![0; u16::from_le_bytes(length).into()];
        self.read_exact(&mut theirs)?;
        Address::from_bytes(&theirs).ok_or_else(|| io::Error::other("the other end is not in MPI_Comm_join"))
    }

    fn persist(&self, mut attempt: impl FnMut(RawFd, MsgFlags) -> nix::Result<usize>) -> io::Result<usize> {
        loop {
            match attempt(self.socket, MsgFlags::MSG_DONTWAIT | MsgFlags::MSG_NOSIGNAL) {
                Err(Errno::EAGAIN) => self.runtime.progress(),
                outcome => return Ok(outcome?),
            };
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
    }
}

impl Read for Socket {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.persist(|socket, flags| recv(socket, into, flags))
    }
}

impl Write for Socket {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        self.persist(|socket, flags| send(socket, data, flags))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
