//! The one trait, and the values that cross it.
#![allow(unsafe_code)]

use std::{os::fd::BorrowedFd, time::Duration};

use crate::{Contact, Link, SendError, TransportError};

/// Carries frames between this process and its peers. No method blocks.
pub trait Transport: Send {
    /// What a peer needs in order to call us.
    fn address(&self) -> Vec<u8>;
    /// What this transport can do, on every link.
    fn limits(&self) -> Limits;
    /// Starts to open those lanes to a peer that it has not opened itself. Both may call at once.
    fn connect(&mut self, peer: Contact<'_>) -> Result<Route, TransportError>;
    /// Takes a whole frame or none of it. A link on which something arrived needs no `connect`.
    fn send(&mut self, link: Link, head: Head, body: &[u8]) -> Result<(), SendError>;
    /// Moves everything along and reports what happened. Returns whether anything did.
    fn poll(&mut self, sink: &mut dyn FnMut(Event<'_>)) -> bool;
    /// Whether frames were taken that will not leave without a `flush` or `poll`.
    fn holds_output(&self) -> bool;
    /// Moves held frames along. Events wait for the next `poll`.
    fn flush(&mut self);
    /// Prepares for sleep. The caller polls again when [`descriptor`](Self::descriptor) turns
    /// readable, and in any case within the time returned.
    fn arm(&mut self) -> Option<Duration>;
    /// What to sleep on, if anything. It never changes.
    fn descriptor(&self) -> Option<BorrowedFd<'_>>;
    /// Gives up a link, which then ends as if it had broken.
    fn sever(&mut self, link: Link);
    /// Takes leave of every peer. Called between polls until true: all frames have been delivered.
    fn close(&mut self) -> bool;

    /// Lets peers operate on memory, over any lane.
    ///
    /// # Safety
    /// The memory stays valid until it is concealed. It need be writable only if `writable`.
    unsafe fn expose(
        &mut self,
        _at: *mut u8,
        _len: usize,
        _writable: bool,
    ) -> Result<Exposure, TransportError> {
        Err(TransportError::Unsupported)
    }
    /// Ends an exposure.
    fn conceal(&mut self, _exposure: Exposure) {}
    /// Starts an operation. If that succeeds, exactly one [`Event::Done`] follows, come what may.
    ///
    /// # Safety
    /// The local memory stays valid, and is left alone, until then.
    unsafe fn start(
        &mut self,
        _link: Link,
        _operation: Operation<'_>,
        _token: u64,
    ) -> Result<(), TransportError> {
        Err(TransportError::Unsupported)
    }
}

/// The part of a frame that every frame has. Transports do not look inside.
pub type Head = [u64; 3];

/// What a transport can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The longest body of a frame.
    pub max_body: usize,
    /// The longest message that is better sent in frames than read remotely.
    pub eager: usize,
    /// The longest single read or write.
    pub max_transfer: usize,
    /// Whether it offers [`Action::Read`].
    pub can_read: bool,
    /// Whether it offers [`Action::Write`].
    pub can_write: bool,
    /// Whether it offers the atomic actions.
    pub can_atomic: bool,
    /// Whether those actions complete without the CPU of their target.
    pub is_offloaded: bool,
}

/// How a transport reaches a peer.
#[derive(Clone, Debug)]
pub struct Route {
    /// How many links lead there: at least 1, at most [`Link::MAX_LANES`], the best first. Both ends
    /// number them alike.
    pub lanes: u8,
    /// The devices or addresses, for people to read.
    pub description: String,
}

/// What a poll found.
#[derive(Debug)]
pub enum Event<'a> {
    /// A frame arrived.
    Frame {
        /// Where it came from.
        link: Link,
        /// As sent.
        head: Head,
        /// As sent. It may lie at any alignment.
        body: &'a [u8],
    },
    /// An operation ended. After a success its effect is complete at both ends.
    Done {
        /// As given to [`Transport::start`].
        token: u64,
        /// [`TransportError::Broken`] says that the link ended, which is also reported.
        result: Result<(), TransportError>,
    },
    /// The peer closed in good order, and all its frames on this link have been reported.
    Closed {
        /// It carries nothing more.
        link: Link,
    },
    /// A link broke or could not be opened. The frames that arrived are a prefix of those sent.
    Lost {
        /// It carries nothing more, and is never opened again.
        link: Link,
        /// The cause.
        error: TransportError,
    },
}

impl Event<'_> {
    /// The end of a link: in good order, unless there is an error.
    pub(crate) fn end_of(link: Link, error: Option<TransportError>) -> Self {
        error.map_or(Self::Closed { link }, |error| Self::Lost { link, error })
    }
}

/// Memory that peers may operate on. It is not `Clone`, so it is concealed once.
#[derive(Debug)]
#[must_use = "exposed memory must be concealed"]
pub struct Exposure {
    /// The transport's own name for it.
    pub id: u64,
    /// What a peer needs in order to reach it.
    pub key: Vec<u8>,
}

/// An access to a peer's exposed memory.
#[derive(Clone, Copy, Debug)]
pub struct Operation<'a> {
    /// What to do.
    pub action: Action,
    /// Our side of it, at any alignment. An atomic leaves the previous value here.
    pub local: *mut u8,
    /// Its length: not 0, and 8 for an atomic.
    pub len: usize,
    /// The peer's [`Exposure::key`]. It came off the wire, so it must be checked.
    pub key: &'a [u8],
    /// Where in the exposure to begin. An atomic's target must be aligned to 8.
    pub offset: usize,
}

/// What an [`Operation`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Copies from the peer.
    Read,
    /// Copies to the peer.
    Write,
    /// Adds to a word, wrapping around.
    FetchAdd(u64),
    /// Replaces a word if it holds the expected value.
    CompareSwap {
        /// What the word must hold.
        expected: u64,
        /// What it then becomes.
        new: u64,
    },
}

impl Action {
    /// Whether it works on one word, and so must never be repeated.
    pub fn is_atomic(self) -> bool {
        !matches!(self, Self::Read | Self::Write)
    }
}
