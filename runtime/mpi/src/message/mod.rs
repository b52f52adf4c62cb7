//! Point-to-point messages. These functions check ranks and tags, and then get out of the protocols' way.

mod buffered;
mod exchange;
mod parcel;
mod partitioned;
mod probe;

pub use buffered::{Attachment, SendBuffer};
use obelia_datatype::Buffer;
use obelia_protocol::{self as protocol, ANY, Envelope, Peer};
pub(crate) use parcel::Parcel;
pub use partitioned::{PartitionedReceive, PartitionedSend};
pub use probe::Message;

use crate::{Class, Comm, Completion, Error, Partner, Request, Result, Status};

/// When a send is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// When its memory can be used again. A ready send is one of these.
    Standard,
    /// When a receive has matched it as well.
    Synchronous,
    /// At once: the message is copied, within the room that the program has attached.
    Buffered,
}

/// Where a message goes, checked.
#[derive(Clone, Copy)]
pub(crate) struct Route {
    pub(crate) peer: Peer,
    envelope: Envelope,
}

/// What a receive matches, checked.
#[derive(Clone, Copy)]
struct Pattern {
    sender: Option<Peer>,
    envelope: Envelope,
}

impl Comm {
    /// Sends, and returns when the send is over.
    #[inline(always)]
    pub fn send(&self, data: &Buffer, to: Partner, tag: i32, mode: Mode) -> Result<()> {
        match self.launch(self.route(to, tag)?, data, mode)? {
            None => Ok(()),
            Some(transfer) => finish_send(transfer),
        }
    }

    /// Starts a send.
    #[inline(always)]
    pub fn start_send(&self, data: &Buffer, to: Partner, tag: i32, mode: Mode) -> Result<Request> {
        self.launch(self.route(to, tag)?, data, mode).map(Request::from)
    }

    /// A persistent send.
    pub fn prepare_send(&self, data: Buffer, to: Partner, tag: i32, mode: Mode) -> Result<Request> {
        let (comm, route) = (self.clone(), self.route(to, tag)?);
        Ok(Request::persistent(self.context(), move || comm.launch(route, &data, mode).map(Request::from)))
    }

    /// Receives. No `tag` means any.
    #[inline(always)]
    pub fn receive(&self, into: Buffer, from: Partner, tag: Option<i32>) -> Result<Completion> {
        Ok(self.take(self.pattern(from, tag)?, into))
    }

    /// Starts a receive.
    #[inline(always)]
    pub fn start_receive(&self, into: Buffer, from: Partner, tag: Option<i32>) -> Result<Request> {
        Ok(self.post(self.pattern(from, tag)?, into))
    }

    /// A persistent receive.
    pub fn prepare_receive(&self, into: Buffer, from: Partner, tag: Option<i32>) -> Result<Request> {
        let (comm, pattern) = (self.clone(), self.pattern(from, tag)?);
        Ok(Request::persistent(self.context(), move || Ok(comm.post(pattern, into.clone()))))
    }

    /// Checks a destination and a tag. There is no route to nobody.
    #[inline(always)]
    pub(crate) fn route(&self, to: Partner, tag: i32) -> Result<Option<Route>> {
        if tag < 0 {
            return Err(bad_tag(tag));
        }
        match to {
            Partner::Rank(rank) if (rank as u32) < self.addressed().size() => {
                let envelope: Envelope =
                    Envelope { context: self.context(), source: self.rank() as i32, tag };
                Ok(Some(Route { peer: self.peer(rank as u32), envelope }))
            }
            Partner::Nobody => Ok(None),
            _ => Err(self.bad_partner("dest", to)),
        }
    }

    /// Checks a source and a tag. Nothing matches a message from nobody.
    #[inline(always)]
    fn pattern(&self, from: Partner, tag: Option<i32>) -> Result<Option<Pattern>> {
        if let Some(tag @ ..0) = tag {
            return Err(bad_tag(tag));
        }
        let (source, sender): (i32, Option<Peer>) = match from {
            Partner::Rank(rank) if (rank as u32) < self.addressed().size() => {
                (rank, Some(self.peer(rank as u32)))
            }
            Partner::Rank(_) => return Err(self.bad_partner("source", from)),
            Partner::Any => (ANY, None),
            Partner::Nobody => return Ok(None),
        };
        let envelope: Envelope = Envelope { context: self.context(), source, tag: tag.unwrap_or(ANY) };
        Ok(Some(Pattern { sender, envelope }))
    }

    /// Hands a message to the protocols. There is no request if the send is over already.
    #[inline(always)]
    fn launch(&self, route: Option<Route>, data: &Buffer, mode: Mode) -> Result<Option<protocol::Request>> {
        let Some(route) = route else { return Ok(None) };
        let mode: protocol::Mode = match mode {
            Mode::Standard => protocol::Mode::Standard,
            Mode::Synchronous => protocol::Mode::Synchronous,
            Mode::Buffered => return self.send_buffered(route, data).map(|()| None),
        };
        Ok(self.runtime().send(route.peer, route.envelope, data, mode))
    }

    #[inline(always)]
    fn post(&self, pattern: Option<Pattern>, into: Buffer) -> Request {
        let Some(Pattern { sender, envelope }) = pattern else { return Request::FromNobody };
        Request::Transfer(self.runtime().receive(sender, envelope, into))
    }

    #[inline(always)]
    fn take(&self, pattern: Option<Pattern>, into: Buffer) -> Completion {
        let Some(Pattern { sender, envelope }) = pattern else { return Status::FROM_NOBODY.into() };
        self.runtime().receive_now(sender, envelope, into).into()
    }

    #[cold]
    fn bad_partner(&self, argument: &str, partner: Partner) -> Error {
        let size: u32 = self.addressed().size();
        let message: String = match partner {
            Partner::Rank(rank) => format!("{argument} is {rank}, but ranks go from 0 to {}", size - 1),
            _ => format!("{argument} cannot be MPI_ANY_SOURCE"),
        };
        Error::new(Class::Rank, message)
    }
}

#[inline(never)]
fn finish_send(transfer: protocol::Request) -> Result<()> {
    Completion::from(transfer.wait()).result
}

#[cold]
fn bad_tag(tag: i32) -> Error {
    Error::new(Class::Tag, format!("tag {tag} is negative"))
}
