//! An operation in progress, as its caller holds it.

use std::{
    fmt,
    mem::ManuallyDrop,
    ops::Deref,
    pin::Pin,
    task::{self, Poll},
};

use crate::{Context, Runtime, Status, slots::Ticket};

/// An operation that was started. If this is dropped, the operation runs on.
#[must_use]
pub struct Request(pub(crate) Ticket);

impl Request {
    /// Whether it has finished. This makes no progress.
    #[inline(always)]
    pub fn is_complete(&self) -> bool {
        self.status().is_some()
    }

    /// How it finished, if it has.
    #[inline(always)]
    pub fn status(&self) -> Option<Status> {
        self.0.status()
    }

    /// The context that it was started in.
    #[inline(always)]
    pub fn context(&self) -> Context {
        self.0.about().0
    }

    /// Waits until it has finished.
    #[inline(always)]
    pub fn wait(self) -> Status {
        self.status().unwrap_or_else(|| Runtime::started().wait_for(self.0.duplicate()))
    }

    /// Asks to withdraw it. It still completes, as cancelled or as if nothing had been asked.
    pub fn cancel(&self) {
        Runtime::started()
            .operate(self.context(), |channel| channel.engine.cancel(&mut channel.links, &self.0));
    }

    /// Trades it for a number of 26 bits.
    #[inline(always)]
    pub fn into_id(self) -> u32 {
        ManuallyDrop::new(self).0.id()
    }

    /// Trades that number back, once.
    #[inline(always)]
    pub fn from_id(id: u32) -> Option<Self> {
        Ticket::from_id(id).map(Self)
    }

    /// Looks at the request that a number stands for.
    #[inline(always)]
    pub fn peek(id: u32) -> Option<Borrowed> {
        Self::from_id(id).map(|request| Borrowed(ManuallyDrop::new(request)))
    }
}

impl Drop for Request {
    #[inline(always)]
    fn drop(&mut self) {
        #[inline(never)]
        fn retire_slowly(ticket: Ticket) {
            Runtime::started().channel(ticket.about().0.channel()).lock().engine.slots.retire(&ticket);
        }
        let channel = Runtime::get().and_then(|runtime| runtime.channels[self.context().channel()].get());
        if channel
            .and_then(|channel| channel.if_favoured(|channel| channel.engine.slots.retire(&self.0)))
            .is_none()
        {
            retire_slowly(self.0.duplicate());
        }
    }
}

/// Needs no waker: whatever drives a future polls it again after every progress pass.
impl Future for Request {
    type Output = Status;

    #[inline]
    fn poll(self: Pin<&mut Self>, _: &mut task::Context<'_>) -> Poll<Status> {
        self.status().map_or(Poll::Pending, Poll::Ready)
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Request").field(&self.0.about()).field(&self.status()).finish()
    }
}

/// A request that its id still owns.
pub struct Borrowed(ManuallyDrop<Request>);

impl Deref for Borrowed {
    type Target = Request;

    #[inline(always)]
    fn deref(&self) -> &Request {
        &self.0
    }
}
