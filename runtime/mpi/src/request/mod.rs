//! Operations in flight.
//!
//! A plain send or receive is only the protocols' own request, which costs no allocation and no lock.
//! Everything richer is an [`Operation`].

mod generalized;
mod persistent;
pub(crate) mod task;

use std::{future::poll_fn, sync::Arc, task::Poll};

pub use generalized::{Callbacks, Generalized};
use obelia_protocol::{self as protocol, Context, Runtime};
pub(crate) use persistent::Persistent;

use crate::{Completion, Result, Status, fail};

/// An operation that was started, or a persistent one that can be.
#[must_use]
pub enum Request {
    /// Complete from the start, with the empty status: a send that has left, for instance.
    Done,
    /// A receive from `MPI_PROC_NULL`.
    FromNobody,
    /// A message in flight, or a future that the protocols drive.
    Transfer(protocol::Request),
    /// Anything else.
    Operation(Arc<dyn Operation>),
}

/// Where a request stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Persistent, and not started.
    Inactive,
    /// Under way.
    Pending,
    /// Over, and waiting to be retired.
    Complete,
}

/// A request that is more than one transfer. None of its methods makes progress.
pub trait Operation: std::any::Any + Send + Sync {
    /// Where it stands.
    fn stage(&self) -> Stage;

    /// How it ended. Only asked once it is complete.
    fn completion(&self) -> Completion;

    /// Like [`Operation::completion`], but for the last time: a persistent request becomes inactive.
    fn retire(&self) -> Completion {
        self.completion()
    }

    /// The context of the communicator, window or file whose handler hears of its errors.
    fn context(&self) -> Option<Context>;

    /// Whether it outlives its completion.
    fn is_persistent(&self) -> bool {
        false
    }

    /// Starts a persistent request.
    fn start(&self) -> Result<()> {
        fail!(Request, "the request is not persistent")
    }

    /// Asks it to end early, which it need not do.
    fn cancel(&self) -> Result<()> {
        Ok(())
    }
}

impl Request {
    /// Runs `work` as progress is made. Its errors go to the handler of the owner of `context`.
    pub fn spawn(
        runtime: &'static Runtime,
        context: Context,
        work: impl Future<Output = Result<Status>> + Send + 'static,
    ) -> Self {
        task::spawn(runtime, context, async { work.await.into() })
    }

    /// A persistent request: each start calls `begin`.
    pub fn persistent(context: Context, begin: impl FnMut() -> Result<Self> + Send + 'static) -> Self {
        Self::Operation(Arc::new(Persistent::new(context, begin)))
    }

    /// Whether it is no longer under way. This makes no progress.
    #[inline]
    pub fn is_complete(&self) -> bool {
        match self {
            Self::Done | Self::FromNobody => true,
            Self::Transfer(transfer) => transfer.is_complete(),
            Self::Operation(operation) => operation.stage() != Stage::Pending,
        }
    }

    /// How it ended, once it has.
    pub fn completion(&self) -> Option<Completion> {
        match self {
            Self::Done => Some(Status::EMPTY.into()),
            Self::FromNobody => Some(Status::FROM_NOBODY.into()),
            Self::Transfer(transfer) => transfer.status().map(Completion::from),
            Self::Operation(operation) => {
                (operation.stage() == Stage::Complete).then(|| operation.completion())
            }
        }
    }

    /// Makes progress until it is over.
    #[inline]
    pub fn wait(self, runtime: &Runtime) -> Completion {
        match self {
            Self::Done => Status::EMPTY.into(),
            Self::FromNobody => Status::FROM_NOBODY.into(),
            Self::Transfer(transfer) => transfer.wait().into(),
            Self::Operation(operation) => {
                runtime.wait_until(|| operation.stage() != Stage::Pending);
                operation.retire()
            }
        }
    }

    /// Waits from within a future.
    pub async fn finish(self) -> Completion {
        when(move || self.completion()).await
    }

    /// Asks it to end early, which it need not do.
    pub fn cancel(&self) -> Result<()> {
        match self {
            Self::Done | Self::FromNobody => {}
            Self::Transfer(transfer) => transfer.cancel(),
            Self::Operation(operation) => operation.cancel()?,
        }
        Ok(())
    }
}

impl From<Option<protocol::Request>> for Request {
    #[inline]
    fn from(send: Option<protocol::Request>) -> Self {
        send.map_or(Self::Done, Self::Transfer)
    }
}

/// Resolves to the first answer of `look`. Every pass of progress polls it, so it needs no waker.
pub(crate) fn when<T>(mut look: impl FnMut() -> Option<T>) -> impl Future<Output = T> {
    poll_fn(move |_| look().map_or(Poll::Pending, Poll::Ready))
}
