//! One descriptor that stands for many, and for a clock.

use std::{
    io,
    os::fd::{AsFd, BorrowedFd},
    time::Duration,
};

use nix::sys::{
    epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout},
    timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags},
};

/// The most descriptors served in one look. The kernel takes turns among the rest.
const BATCH: usize = 32;

/// A level-triggered set of descriptors. It is itself readable while any of them is ready.
pub struct Poller {
    epoll: Epoll,
    clock: TimerFd,
    period: Option<Duration>,
}

impl Poller {
    /// The token of the clock.
    pub const TICK: u64 = u64::MAX;

    /// Makes an empty set, with the clock stopped.
    pub fn new() -> io::Result<Self> {
        let clock =
            TimerFd::new(ClockId::CLOCK_MONOTONIC, TimerFlags::TFD_NONBLOCK | TimerFlags::TFD_CLOEXEC)?;
        let poller = Self { epoll: Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?, clock, period: None };
        poller.add(&poller.clock, Self::TICK, EpollFlags::EPOLLIN)?;
        Ok(poller)
    }

    /// Starts to watch a descriptor.
    pub fn add(&self, fd: impl AsFd, token: u64, interest: EpollFlags) -> io::Result<()> {
        Ok(self.epoll.add(fd, EpollEvent::new(interest, token))?)
    }

    /// Changes what a descriptor is watched for.
    pub fn change(&self, fd: impl AsFd, token: u64, interest: EpollFlags) -> io::Result<()> {
        Ok(self.epoll.modify(fd, &mut EpollEvent::new(interest, token))?)
    }

    /// Stops watching a descriptor. Closing it is not enough while a forked child has a copy.
    pub fn remove(&self, fd: impl AsFd) {
        // It fails only if the descriptor was not watched.
        let _ = self.epoll.delete(fd);
    }

    /// Runs the clock, unless it runs already.
    pub fn start_clock(&mut self, period: Duration) {
        if self.period.replace(period).is_none() {
            let interval = Expiration::Interval(period.into());
            self.clock.set(interval, TimerSetTimeFlags::empty()).expect("a timer takes any period");
        }
    }

    /// Stops the clock, so that an idle process is not woken.
    pub fn stop_clock(&mut self) {
        if self.period.take().is_some() {
            self.clock.unset().expect("a timer can be stopped");
        }
    }

    /// The tokens of what is ready now.
    pub fn ready(&self) -> impl Iterator<Item = u64> + use<> {
        let mut events = [EpollEvent::empty(); BATCH];
        let count = self.epoll.wait(&mut events, EpollTimeout::ZERO).unwrap_or(0);
        if events[..count].iter().any(|event| event.data() == Self::TICK) {
            // Only the reading matters: it makes the clock quiet until its next tick.
            let _ = self.clock.wait();
        }
        events.into_iter().take(count).map(|event| event.data())
    }
}

impl AsFd for Poller {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.epoll.0.as_fd()
    }
}
