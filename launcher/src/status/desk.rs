//! Where a running `mpiexec` takes questions from its owner.
//!
//! It is an abstract Unix socket, which leaves no file behind and has no permissions, so each side checks who
//! the other is. A caller writes one [`Request`] byte, and reads an [`Overview`] as JSON.

use std::{
    collections::VecDeque,
    io::{self, ErrorKind, Read, Write},
    os::{fd::AsFd, linux::net::SocketAddrExt, unix::net::SocketAddr},
};

use mio::{
    Interest, Registry, Token,
    net::{UnixListener, UnixStream},
};
use nix::{
    sys::socket::{getsockopt, sockopt},
    unistd::geteuid,
};

use super::Overview;

/// What a caller wants to know.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Request {
    Job = 0,
    Ranks = 1,
}

enum Caller {
    Silent,
    Asking(Request),
    /// What it has yet to take.
    Reading(VecDeque<u8>),
}

pub struct Desk {
    listener: UnixListener,
    callers: Vec<(UnixStream, Caller)>,
}

/// What the names of this user's desks start with.
pub fn name_prefix() -> String {
    format!("obelia-mpiexec-{}-", geteuid())
}

/// The process at the other end, if it is this user's.
pub fn own_process(socket: impl AsFd) -> Option<u32> {
    let peer = getsockopt(&socket, sockopt::PeerCredentials).ok()?;
    (peer.uid() == geteuid().as_raw()).then_some(peer.pid() as u32)
}

impl Desk {
    /// A desk that has `token` reported whenever it may pay to [attend](Self::attend).
    pub fn open(registry: &Registry, token: Token) -> io::Result<Self> {
        // Random, so that nobody can take the name first.
        let name = format!("{}{:016x}", name_prefix(), getrandom::u64().map_err(io::Error::other)?);
        let mut listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name)?)?;
        registry.register(&mut listener, token, Interest::READABLE)?;
        Ok(Self { listener, callers: Vec::new() })
    }

    /// Takes new callers and their requests, and goes on with the answers.
    pub fn attend(&mut self, registry: &Registry, token: Token) {
        while let Ok((mut stream, _)) = self.listener.accept() {
            let interest = Interest::READABLE | Interest::WRITABLE;
            if own_process(&stream).is_some() && registry.register(&mut stream, token, interest).is_ok() {
                self.callers.push((stream, Caller::Silent));
            }
        }
        self.callers.retain_mut(|(stream, caller)| caller.go_on(stream));
    }

    /// Whether somebody waits for the answer to `request`.
    pub fn is_asked(&self, request: Request) -> bool {
        self.callers.iter().any(|(_, caller)| caller.asks(request))
    }

    /// Answers all who have made `request`.
    pub fn answer(&mut self, request: Request, overview: impl FnOnce() -> Overview) -> io::Result<()> {
        if self.is_asked(request) {
            let json = serde_json::to_vec(&overview())?;
            for (_, caller) in self.callers.iter_mut().filter(|(_, caller)| caller.asks(request)) {
                *caller = Caller::Reading(json.clone().into());
            }
            self.callers.retain_mut(|(stream, caller)| caller.go_on(stream));
        }
        Ok(())
    }
}

impl Caller {
    fn asks(&self, request: Request) -> bool {
        matches!(self, Self::Asking(asked) if *asked == request)
    }

    /// Returns false once the call is over.
    fn go_on(&mut self, stream: &mut UnixStream) -> bool {
        let outcome = match self {
            Self::Silent => {
                let mut byte = [0];
                stream.read_exact(&mut byte).map(|()| {
                    *self = Self::Asking(if byte == [Request::Job as u8] {
                        Request::Job
                    } else {
                        Request::Ranks
                    });
                })
            }
            Self::Asking(_) => Ok(()),
            Self::Reading(unsent) => write_all(stream, unsent).and(Err(ErrorKind::UnexpectedEof.into())),
        };
        outcome.err().is_none_or(|error| error.kind() == ErrorKind::WouldBlock)
    }
}

fn write_all(stream: &mut UnixStream, unsent: &mut VecDeque<u8>) -> io::Result<()> {
    while !unsent.is_empty() {
        let written = stream.write(unsent.as_slices().0)?;
        unsent.drain(..written);
    }
    Ok(())
}
