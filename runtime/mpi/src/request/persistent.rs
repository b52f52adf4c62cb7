//! A request that can be started again and again.

use obelia_protocol::Context;
use parking_lot::Mutex;

use super::{Operation, Request, Stage};
use crate::{Completion, Result, Status, ensure};

pub(crate) struct Persistent<Begin> {
    context: Context,
    begin: Mutex<Begin>,
    /// The present round, until it is retired.
    round: Mutex<Option<Request>>,
}

impl<Begin> Persistent<Begin> {
    pub(crate) fn new(context: Context, begin: Begin) -> Self {
        Self { context, begin: Mutex::new(begin), round: Mutex::new(None) }
    }
}

impl<Begin: FnMut() -> Result<Request> + Send + 'static> Operation for Persistent<Begin> {
    fn stage(&self) -> Stage {
        match &*self.round.lock() {
            None => Stage::Inactive,
            Some(round) if round.is_complete() => Stage::Complete,
            Some(_) => Stage::Pending,
        }
    }

    fn completion(&self) -> Completion {
        self.round.lock().as_ref().and_then(Request::completion).unwrap_or(Status::EMPTY.into())
    }

    fn retire(&self) -> Completion {
        self.round.lock().take().and_then(|round| round.completion()).unwrap_or(Status::EMPTY.into())
    }

    fn context(&self) -> Option<Context> {
        Some(self.context)
    }

    fn is_persistent(&self) -> bool {
        true
    }

    fn start(&self) -> Result<()> {
        let mut round = self.round.lock();
        ensure!(round.is_none(), Request, "the request is active already");
        *round = Some(self.begin.lock()()?);
        Ok(())
    }

    fn cancel(&self) -> Result<()> {
        self.round.lock().as_ref().map_or(Ok(()), Request::cancel)
    }
}
