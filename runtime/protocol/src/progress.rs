//! Making progress, and waiting while doing so.
//!
//! A thread polls the channels that it has used itself. It takes on another only when that one's own
//! threads have been away for a while, so busy threads never touch each other's locks.

use std::{
    pin::pin,
    sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed},
    task::{self, Poll, Waker},
    time::{Duration, Instant},
};

use obelia_segment::CHANNELS;

use crate::{
    Context, Envelope, Peer, Request, Runtime, Status,
    channel::Effort,
    long_wait::Subject,
    runtime::INTEREST,
    slots::{Origin, Ticket},
};

/// Passes before the first yield: about ten microseconds, either way.
const SPINS: u32 = 2000;
const SPINS_WITH_NETWORK: u32 = 100;
/// One in this many passes of a spin is thorough.
const THOROUGH_EVERY: u32 = 32;
/// A channel that nobody has polled for this long is anybody's.
const NEGLECT_MICROS: u64 = 200;
/// After one such sleep a wait counts as long, and each further one confirms its notice.
const LONGEST_SLEEP: Duration = Duration::from_millis(400);

/// A count on a cache line of its own. Threads may lose each other's steps, which only delays a guess.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Counter(AtomicU32);

impl Counter {
    #[inline(always)]
    pub fn get(&self) -> u32 {
        self.0.load(Relaxed)
    }

    #[inline(always)]
    fn step(&self) -> u32 {
        let count = self.get().wrapping_add(1);
        self.0.store(count, Relaxed);
        count
    }
}

/// Shows whether any thread is polling a channel.
#[derive(Default)]
pub(crate) struct Attendance {
    pub passes: Counter,
    seen_passes: AtomicU32,
    seen_at: AtomicU64,
}

impl Attendance {
    fn is_neglected(&self, now_micros: u64) -> bool {
        let passes = self.passes.get();
        if self.seen_passes.load(Relaxed) != passes {
            self.seen_passes.store(passes, Relaxed);
            self.seen_at.store(now_micros, Relaxed);
        }
        now_micros.saturating_sub(self.seen_at.load(Relaxed)) > NEGLECT_MICROS
    }
}

impl Runtime {
    /// Makes one pass over everything. A caller that keeps finding nothing lets others use the core.
    pub fn progress(&self) {
        let channels = self.interest();
        if self.pass(channels, Effort::Thorough) | self.tend_neglected(channels) {
            return;
        }
        let every = if self.pace.is_shared() { 2 } else { 512 };
        if self.fruitless_calls.step().is_multiple_of(every) {
            self.pace.try_yield(&mut None);
        }
    }

    /// Makes progress until `is_done` holds. Whatever changes its answer, other than a request that
    /// completes, must be followed by [`Self::wake`].
    #[inline]
    pub fn wait_until(&self, mut is_done: impl FnMut() -> bool) {
        if !is_done() {
            self.wait(Subject::Other, &mut is_done);
        }
    }

    /// Runs a future to its end.
    #[inline]
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.drive(Subject::Other, future)
    }

    /// As [`Self::block_on`], for a future that waits for the other members of the communicator with `context`.
    #[inline]
    pub fn block_on_collective<T>(&self, context: Context, future: impl Future<Output = T>) -> T {
        self.drive(Subject::Collective(context), future)
    }

    /// As [`Self::block_on`], for a future that waits for a message that matches `pattern`.
    #[inline]
    pub fn block_on_probe<T>(
        &self,
        from: Option<Peer>,
        pattern: Envelope,
        future: impl Future<Output = T>,
    ) -> T {
        self.drive(Subject::Probe(&(from, pattern)), future)
    }

    #[inline]
    fn drive<T>(&self, subject: Subject<'_>, future: impl Future<Output = T>) -> T {
        let (mut future, mut output) = (pin!(future), Poll::Pending);
        let mut is_done = || {
            output = future.as_mut().poll(&mut task::Context::from_waker(Waker::noop()));
            output.is_ready()
        };
        if !is_done() {
            self.wait(subject, &mut is_done);
        }
        let Poll::Ready(output) = output else { unreachable!("the wait ends with the future") };
        output
    }

    /// Starts a future that progress will run to its end, outside all locks.
    pub fn spawn(
        &'static self,
        context: Context,
        future: impl Future<Output = Status> + Send + 'static,
    ) -> Request {
        let channel = self.channel(context.channel());
        let (ticket, completer) = channel.lock().engine.slots.open(context, Origin::Task);
        self.tasks.add(Box::pin(async move {
            let status = future.await;
            channel.lock().engine.slots.complete(completer, status);
        }));
        self.node.wake_self();
        Request(ticket)
    }

    /// As [`Self::spawn`], but it also runs while the rank computes, so it must not call the user's code.
    pub fn serve(&self, future: impl Future<Output = ()> + Send + 'static) {
        self.services.add(Box::pin(future));
        self.background.alert();
    }

    #[inline(never)]
    pub(crate) fn wait_for(&self, ticket: Ticket) -> Status {
        self.wait(Subject::Request(&ticket), &mut || ticket.status().is_some());
        ticket.status().expect("a request stays complete")
    }

    #[inline]
    fn wait(&self, subject: Subject<'_>, is_done: &mut impl FnMut() -> bool) {
        let channel = subject.context().map(Context::channel);
        let spins = if self.has_network.load(Relaxed) { SPINS_WITH_NETWORK } else { SPINS };
        let (mut passes, mut idle_passes, mut idle_since) = (0u32, 0, None);
        loop {
            passes = passes.wrapping_add(1);
            let active = if idle_since.is_none() && !passes.is_multiple_of(THOROUGH_EVERY) {
                self.pass(channel.map_or_else(|| self.interest(), |channel| 1 << channel), Effort::Quick)
            } else {
                self.pass_thoroughly(
                    channel,
                    idle_since.is_some() || passes.is_multiple_of(SPINS.next_power_of_two()),
                )
            };
            if is_done() {
                return;
            }
            if active {
                (idle_passes, idle_since) = (0, None);
            } else if idle_passes < spins && !self.pace.is_shared() {
                idle_passes += 1;
            } else if self.pace.try_yield(&mut idle_since) {
                if is_done() {
                    return;
                }
            } else if self.sleep(subject, is_done) {
                return;
            } else {
                (idle_passes, idle_since) = (0, None);
            }
        }
    }

    #[inline(never)]
    fn pass_thoroughly(&self, channel: Option<usize>, with_neglected: bool) -> bool {
        let channels = channel.map_or_else(|| self.interest(), |channel| 1 << channel);
        self.pass(channels, Effort::Thorough) | (with_neglected && self.tend_neglected(channels))
    }

    /// Sleeps until something happens. Tells whether that ended the wait.
    #[cold]
    fn sleep(&self, subject: Subject<'_>, is_done: &mut dyn FnMut() -> bool) -> bool {
        let (doorbell, sleepers) = (self.node.own_doorbell(), self.node.segment.sleepers());
        let start = Instant::now();
        sleepers.fetch_add(1, Relaxed);
        let is_done = loop {
            let ticket = doorbell.arm(self.node.fences);
            let channels = self.open_channels.load(Relaxed);
            let active = self.pass(channels, Effort::Exhaustive);
            if is_done() {
                break true;
            }
            if !active && start.elapsed() >= LONGEST_SLEEP {
                self.note_long_wait(subject, start.elapsed());
            }
            // Room in a peer's shared inbox rings no bell, so we look again, ever more rarely.
            let nap = (start.elapsed() / 8).clamp(Duration::from_micros(100), Duration::from_millis(50));
            let is_watching = each(channels).any(|index| self.channel(index).lock().needs_watching());
            if active
                || self
                    .background
                    .cover(self, || doorbell.sleep(ticket, if is_watching { nap } else { LONGEST_SLEEP }))
            {
                break false;
            }
        };
        self.end_long_wait();
        sleepers.fetch_sub(1, Relaxed);
        if self.services.len() > 0 {
            // The background thread stopped looking after them while we slept.
            self.background.alert();
        }
        is_done
    }

    #[inline(always)]
    fn interest(&self) -> u8 {
        if self.is_threaded { INTEREST.get() } else { 1 }
    }

    /// Polls these channels and all tasks. Tells whether anything happened.
    #[inline(always)]
    fn pass(&self, channels: u8, effort: Effort) -> bool {
        let mut active = false;
        for index in each(channels) {
            self.attendance[index].passes.step();
            active |= self.pass_channel(index, effort);
        }
        active |= self.tasks.poll(effort) | self.services.poll(effort);
        if active {
            self.node.wake_self();
        }
        active
    }

    #[inline(never)]
    pub(crate) fn pass_channel(&self, index: usize, effort: Effort) -> bool {
        let mut channel = self.channel(index).lock();
        let active = channel.pass(effort);
        self.background.note_output(&channel.links);
        active
    }

    fn tend_neglected(&self, polled: u8) -> bool {
        let others = self.open_channels.load(Relaxed) & !polled;
        if others == 0 {
            return false;
        }
        let now = self.pace.micros(Instant::now());
        let neglected = each(others).filter(|&index| self.attendance[index].is_neglected(now));
        let active =
            neglected.fold(false, |active, index| self.pass_channel(index, Effort::Thorough) | active);
        if active {
            self.node.wake_self();
        }
        active
    }
}

/// The channels of a mask.
#[inline(always)]
pub(crate) fn each(mut channels: u8) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = channels.trailing_zeros() as usize;
        channels &= channels.wrapping_sub(1);
        (index < CHANNELS).then_some(index)
    })
}
