//! A thread that stands in for the rank while it computes or sleeps.
//!
//! It sends joined frames, answers the network and runs services. While the rank is polling, the thread
//! only glances at a counter now and then; it takes the channel when that counter stands still. It also
//! watches the sockets for a sleeping rank, which is how one wait covers them and shared memory.
#![allow(unsafe_code)]

use std::{
    io,
    os::fd::{AsFd, BorrowedFd, RawFd},
    sync::{
        Mutex, OnceLock,
        atomic::{
            AtomicBool, AtomicU32,
            Ordering::{Relaxed, SeqCst},
        },
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use nix::{
    poll::{PollFd, PollFlags, ppoll},
    sys::{
        eventfd::{EfdFlags, EventFd},
        signal::{SigSet, SigmaskHow},
    },
};

use crate::{Runtime, channel::Effort, links::Links, progress::each};

/// How often the thread looks while frames were lately held back or a service runs. Such work waits for
/// at most two of these.
const ALERT_TICK: Duration = Duration::from_micros(500);
/// How often it looks otherwise.
const IDLE_TICK: Duration = Duration::from_millis(20);
/// It stays alert for this many ticks, so that a stream of bursts need not wake it each time.
const ALERT_TICKS: u32 = 40;

#[derive(Default)]
pub(crate) struct Background {
    /// Wakes the thread, once there is one.
    kick: OnceLock<EventFd>,
    thread: Mutex<Option<JoinHandle<()>>>,
    /// Set by the rank, and cleared by the thread at each tick.
    has_work: AtomicBool,
    /// Whether the thread will see `has_work` within an alert tick.
    is_alert: AtomicBool,
    sleepers: AtomicU32,
    must_stop: AtomicBool,
}

impl Background {
    /// Call it after anything that may have sent a frame.
    #[inline(always)]
    pub fn note_output(&self, links: &Links) {
        if let Some(network) = &links.network
            && !self.has_work.load(Relaxed)
            && network.holds_output()
        {
            self.alert();
        }
    }

    #[cold]
    pub fn alert(&self) {
        // Pairs with `run`: either it sees the work, or we see that it will not look.
        self.has_work.store(true, SeqCst);
        if !self.is_alert.load(SeqCst) {
            self.kick();
        }
    }

    /// Has the thread watch the network during `sleep`.
    pub fn cover<T>(&self, runtime: &Runtime, sleep: impl FnOnce() -> T) -> T {
        self.sleepers.fetch_add(1, SeqCst);
        if runtime.has_network.load(Relaxed) {
            self.kick();
        }
        let result = sleep();
        self.sleepers.fetch_sub(1, SeqCst);
        result
    }

    /// The program's threads that sleep in a wait.
    pub fn sleepers(&self) -> usize {
        self.sleepers.load(SeqCst) as usize
    }

    /// The sleeping threads, and this one.
    pub fn idle_threads(&self) -> usize {
        self.sleepers() + usize::from(self.kick.get().is_some())
    }

    pub fn stop(&self) {
        self.must_stop.store(true, SeqCst);
        if let Some(thread) = self.thread.lock().ok().and_then(|mut thread| thread.take()) {
            self.kick();
            let _ = thread.join();
        }
    }

    pub fn kick(&self) {
        let runtime = Runtime::started();
        let cannot_start =
            |error: io::Error| runtime.abort(1, &format!("cannot start the progress thread: {error}"));
        let kick = self.kick.get_or_init(|| self.start(runtime).unwrap_or_else(cannot_start));
        let _ = kick.write(1);
    }

    fn start(&self, runtime: &'static Runtime) -> io::Result<EventFd> {
        let kick = EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK)?;
        // The thread inherits this mask, so the program's handlers never run on it.
        let signals = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
        let thread =
            thread::Builder::new().name("obelia-progress".into()).spawn(|| runtime.background.run(runtime));
        signals.thread_set_mask()?;
        *self.thread.lock().expect("nothing panics while it holds the handle") = Some(thread?);
        Ok(kick)
    }

    fn run(&self, runtime: &Runtime) {
        let kick = self.kick.wait();
        let (mut seen_passes, mut alert_ticks) = (None, 0u32);
        while !self.must_stop.load(SeqCst) {
            let passes = Some(runtime.attendance[0].passes.get());
            let is_asleep = self.sleepers.load(SeqCst) > 0;
            let is_away = is_asleep || passes == std::mem::replace(&mut seen_passes, passes);
            // A sleeping rank is woken for a service by its doorbell, and a computing one is not.
            let is_serving = runtime.services.len() > 0 && !is_asleep;
            self.is_alert.store(alert_ticks > 1, SeqCst);
            alert_ticks = if self.has_work.swap(false, SeqCst) || is_serving {
                ALERT_TICKS
            } else {
                alert_ticks.saturating_sub(1)
            };
            let tick = if alert_ticks > 0 { Some(ALERT_TICK) } else { (!is_away).then_some(IDLE_TICK) };
            let (network, limit) = if is_away { stand_in(runtime) } else { (None, None) };
            // SAFETY: the network is never dropped while this thread runs.
            let network = network.map(|descriptor| unsafe { BorrowedFd::borrow_raw(descriptor) });
            let mut watched = Vec::from_iter(
                [kick.as_fd()].into_iter().chain(network).map(|fd| PollFd::new(fd, PollFlags::POLLIN)),
            );
            let _ = ppoll(&mut watched, tick.into_iter().chain(limit).min().map(Into::into), None);
            if watched[0].any() == Some(true) {
                let _ = kick.read();
                // Whoever kicked us is in MPI.
                seen_passes = None;
            }
        }
    }
}

/// Makes one pass for the rank. Returns what to watch, and the longest that the next pass may wait.
fn stand_in(runtime: &Runtime) -> (Option<RawFd>, Option<Duration>) {
    let channels = if runtime.services.len() > 0 { runtime.open_channels.load(Relaxed) } else { 1 };
    let polled =
        each(channels).fold(false, |active, index| runtime.pass_channel(index, Effort::Thorough) | active);
    if polled | runtime.services.poll(Effort::Exhaustive) {
        runtime.node.wake_self();
        return (None, Some(Duration::ZERO));
    }
    let mut channel = runtime.channel(0).lock();
    let network = channel.links.network.as_mut();
    network.map_or((None, None), |network| (Some(network.descriptor()), network.arm()))
}
