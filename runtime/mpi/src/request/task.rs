//! A future as a request. The protocols drive it; its result, which may be any error, waits here.

use std::sync::{Arc, OnceLock};

use obelia_protocol::{self as protocol, Context, Runtime};

use super::{Operation, Request, Stage};
use crate::Completion;

struct Task {
    /// Completes after `completion` is set.
    driver: protocol::Request,
    completion: Arc<OnceLock<Completion>>,
}

pub(crate) fn spawn(
    runtime: &'static Runtime,
    context: Context,
    work: impl Future<Output = Completion> + Send + 'static,
) -> Request {
    let completion: Arc<OnceLock<Completion>> = Arc::default();
    let outlet: Arc<OnceLock<Completion>> = Arc::clone(&completion);
    let driver: protocol::Request = runtime.spawn(context, async move {
        let completion: Completion = work.await;
        outlet.get_or_init(|| completion);
        protocol::Status::DONE
    });
    Request::Operation(Arc::new(Task { driver, completion }))
}

impl Operation for Task {
    fn stage(&self) -> Stage {
        if self.driver.is_complete() { Stage::Complete } else { Stage::Pending }
    }

    fn completion(&self) -> Completion {
        self.completion.wait().clone()
    }

    fn context(&self) -> Option<Context> {
        Some(self.driver.context())
    }
}
