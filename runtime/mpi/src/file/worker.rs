//! The thread that carries out large nonblocking accesses while the program computes.

use std::{
    sync::{LazyLock, mpsc},
    thread,
};

use nix::sys::signal::SigSet;

use crate::{Runtime, request::when};

type Job = Box<dyn FnOnce() + Send>;

static JOBS: LazyLock<mpsc::Sender<Job>> = LazyLock::new(|| {
    let (sender, jobs) = mpsc::channel::<Job>();
    // If the thread cannot be started, `jobs` is dropped, and each job comes back to its sender.
    let _ = thread::Builder::new().name("obelia-file".into()).spawn(move || {
        // Signals are meant for the program's own threads.
        let _ = SigSet::all().thread_block();
        jobs.into_iter().for_each(|job| job());
    });
    sender
});

/// Does `work` on the worker's thread, which is started on first need.
pub(super) async fn run<T: Send + 'static>(
    runtime: &'static Runtime,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    let (sender, result) = mpsc::sync_channel::<T>(1);
    let job: Job = Box::new(move || {
        // Nobody is listening only if the program has finalized.
        let _ = sender.send(work());
        runtime.wake(runtime.me());
    });
    JOBS.send(job).unwrap_or_else(|mpsc::SendError(job)| job());
    when(move || result.try_recv().ok()).await
}
