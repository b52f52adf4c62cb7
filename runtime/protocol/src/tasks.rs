//! Operations of several steps, which progress moves along.

use std::{
    collections::VecDeque,
    pin::Pin,
    sync::{
        Mutex, MutexGuard,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    task::{Context, Waker},
};

use crate::channel::Effort;

type Task = Pin<Box<dyn Future<Output = ()> + Send>>;

/// Tasks mostly finish in the order in which they started, so a pass looks at only this many of the oldest.
/// The rest get their turn as rarely as keeps the mean cost of a pass within twice that.
const OLDEST: usize = 64;

/// Futures that progress polls outside every lock, so that they may call anything.
#[derive(Default)]
pub(crate) struct Tasks {
    /// Also counts those that a thread has taken out to poll.
    alive: AtomicUsize,
    resting: Mutex<Resting>,
}

#[derive(Default)]
struct Resting {
    tasks: VecDeque<Task>,
    /// Passes since all were polled.
    partial_passes: usize,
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
            resting.tasks.push_back(task);
            self.alive.fetch_add(1, Relaxed);
        }
    }

    /// Tells whether a task finished, or may have missed news while another thread had it.
    #[inline(always)]
    pub fn poll(&self, effort: Effort) -> bool {
        self.len() > 0 && self.poll_some(effort)
    }

    #[inline(never)]
    fn poll_some(&self, effort: Effort) -> bool {
        let (mut tasks, alive, wants_all) = {
            let mut resting = self.resting();
            let wants_all = effort == Effort::Exhaustive || resting.partial_passes >= self.len() / OLDEST;
            resting.partial_passes = if wants_all { 0 } else { resting.partial_passes + 1 };
            (std::mem::take(&mut resting.tasks), self.len(), wants_all)
        };
        let taken = tasks.len();
        if wants_all || taken <= OLDEST {
            tasks.retain_mut(is_pending);
        } else {
            let mut oldest = Vec::from_iter(tasks.drain(..OLDEST));
            oldest.retain_mut(is_pending);
            oldest.into_iter().rev().for_each(|task| tasks.push_front(task));
        }
        let finished = taken - tasks.len();
        let mut resting = self.resting();
        if finished > 0 {
            self.alive.fetch_sub(finished, Relaxed);
        }
        tasks.append(&mut resting.tasks);
        resting.tasks = tasks;
        finished > 0 || taken < alive
    }

    fn resting(&self) -> MutexGuard<'_, Resting> {
        self.resting.lock().expect("nothing panics while it holds the list")
    }
}

fn is_pending(task: &mut Task) -> bool {
    task.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending()
}
