//! Names everything that can wake a proxy's event loop.

use std::{
    io,
    os::fd::{AsFd, AsRawFd},
};

use mio::{Interest, Registry, Token, unix::SourceFd};

/// A kind of descriptor. An index tells those of one kind apart, and is never used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Parent,
    Signals,
    Printer,
    /// The socket that proxies connect back to.
    Listener,
    /// A connection to it that has yet to prove itself.
    Caller,
    /// The link to a child.
    Child,
    /// The stderr of a command that starts proxies.
    Command,
    Stdin,
    Stdout,
    Stderr,
    Pmi,
    /// The listener of `-pmi-port`.
    PmiPort,
    /// A connection to it that has yet to name its rank.
    PmiCaller,
    /// The alarm that libpmix's thread rings.
    Pmix,
    /// The socket that hands out a world's shared memory.
    Segment,
}

impl Source {
    /// In the order of their declaration.
    const ALL: &[Self] = &[
        Self::Parent,
        Self::Signals,
        Self::Printer,
        Self::Listener,
        Self::Caller,
        Self::Child,
        Self::Command,
        Self::Stdin,
        Self::Stdout,
        Self::Stderr,
        Self::Pmi,
        Self::PmiPort,
        Self::PmiCaller,
        Self::Pmix,
        Self::Segment,
    ];

    pub fn token(self, index: usize) -> Token {
        Token(index * Self::ALL.len() + self as usize)
    }

    pub fn of(token: Token) -> (Self, usize) {
        (Self::ALL[token.0 % Self::ALL.len()], token.0 / Self::ALL.len())
    }

    /// Has the loop woken whenever `descriptor` turns ready, until it is closed.
    pub fn watch(
        self,
        index: usize,
        descriptor: impl AsFd,
        interest: Interest,
        registry: &Registry,
    ) -> io::Result<()> {
        registry.register(&mut SourceFd(&descriptor.as_fd().as_raw_fd()), self.token(index), interest)
    }
}
