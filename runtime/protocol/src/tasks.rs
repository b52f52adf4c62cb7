//! Operations of several steps, which progress moves along.

use std::{
    pin::Pin,
    sync::{
        Mutex, MutexGuard,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    task::{Context, Waker},
};

type Task = Pin<Box<dyn Future<Output = ()> + Send>>;

/// Futures that are all polled on every pass, outside every lock, so that they may call anything.
#[derive(Default)]
pub(crate) struct Tasks {
    /// Also counts those that a thread has taken out to poll.
    alive: AtomicUsize,
    resting: Mutex<Vec<Task>>,
}

impl Tasks {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.alive.load(Relaxed)
    }

    /// Polls `task`, and keeps it if it has not finished.
    pub fn add(&self, mut task: Task) {
        if is_pending(&mut task) {
            let mut resting = self.resting();
            resting.push(task);
            self.alive.fetch_add(1, Relaxed);
        }
    }

    /// Tells whether a task finished, or may have missed news while another thread had it.
    #[inline(always)]
    pub fn poll(&self) -> bool {
        self.len() > 0 && self.poll_all()
    }

    #[inline(never)]
    fn poll_all(&self) -> bool {
        let (mut tasks, alive) = {
            let mut resting = self.resting();
            (std::mem::take(&mut *resting), self.len())
        };
        let taken = tasks.len();
        tasks.retain_mut(is_pending);
        let finished = taken - tasks.len();
        let mut resting = self.resting();
        if finished > 0 {
            self.alive.fetch_sub(finished, Relaxed);
        }
        tasks.append(&mut resting);
        *resting = tasks;
        finished > 0 || taken < alive
    }

    fn resting(&self) -> MutexGuard<'_, Vec<Task>> {
        self.resting.lock().expect("nothing panics while it holds the list")
    }
}

fn is_pending(task: &mut Task) -> bool {
    task.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending()
}
