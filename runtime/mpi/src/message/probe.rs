//! Looking at a message before receiving it.

use obelia_datatype::Buffer;
use obelia_protocol::{self as protocol, Envelope, Runtime};

use super::Pattern;
use crate::{Comm, Partner, Request, Result, Status, request::when};

/// A message that a matched probe took out of matching: only its holder can receive it.
#[must_use]
pub struct Message {
    runtime: &'static Runtime,
    claimed: Option<protocol::Message>,
}

impl Message {
    /// Its sender, tag and length.
    pub fn status(&self) -> Status {
        self.claimed.as_ref().map_or(Status::FROM_NOBODY, |claimed| claimed.status().into())
    }

    /// Starts receiving it.
    pub fn receive(self, into: Buffer) -> Request {
        match self.claimed {
            Some(claimed) => Request::Transfer(self.runtime.receive_claimed(claimed, into)),
            None => Request::FromNobody,
        }
    }
}

/// [`Runtime::probe`] or [`Runtime::claim`].
type Find<T> = fn(&Runtime, Envelope) -> Option<T>;

impl Comm {
    /// Waits for the message that a receive would match, and describes it.
    pub fn probe(&self, from: Partner, tag: Option<i32>) -> Result<Status> {
        let Some(pattern) = self.pattern(from, tag)? else { return Ok(Status::FROM_NOBODY) };
        self.look_until_found(pattern, Runtime::probe).map(Status::from)
    }

    /// Like [`Comm::probe`], if the message is there already.
    pub fn try_probe(&self, from: Partner, tag: Option<i32>) -> Result<Option<Status>> {
        let Some(pattern) = self.pattern(from, tag)? else { return Ok(Some(Status::FROM_NOBODY)) };
        Ok(self.look_once(pattern, Runtime::probe).map(Status::from))
    }

    /// Like [`Comm::probe`], but no other probe or receive will see the message.
    pub fn claim(&self, from: Partner, tag: Option<i32>) -> Result<Message> {
        let claimed = self.pattern(from, tag)?.map(|pattern| self.look_until_found(pattern, Runtime::claim));
        Ok(Message { runtime: self.runtime(), claimed: claimed.transpose()? })
    }

    /// Like [`Comm::claim`], if the message is there already.
    pub fn try_claim(&self, from: Partner, tag: Option<i32>) -> Result<Option<Message>> {
        let message = |claimed| Message { runtime: self.runtime(), claimed };
        let Some(pattern) = self.pattern(from, tag)? else { return Ok(Some(message(None))) };
        Ok(self.look_once(pattern, Runtime::claim).map(|claimed| message(Some(claimed))))
    }

    fn look_until_found<T>(&self, pattern: Pattern, find: Find<T>) -> Result<T> {
        self.runtime().block_on_probe(pattern.sender, pattern.envelope, pattern.arrival(self.runtime(), find))
    }

    fn look_once<T>(&self, pattern: Pattern, find: Find<T>) -> Option<T> {
        find(self.runtime(), pattern.envelope).or_else(|| {
            self.runtime().progress();
            find(self.runtime(), pattern.envelope)
        })
    }
}

impl Pattern {
    /// Waits until `find` has a message, or its sender is lost.
    pub(super) async fn arrival<T>(self, runtime: &Runtime, find: Find<T>) -> Result<T> {
        when(|| {
            // Asked first, so that whatever arrived before the loss is still found.
            let failure = self.sender.and_then(|sender| runtime.failure_of(sender));
            find(runtime, self.envelope).map(Ok).or(failure.map(|failure| Err(failure.into())))
        })
        .await
    }
}
