//! Synchronization: fences, post-start-complete-wait, locks and flushes.
//!
//! A call that opens an epoch returns once its targets may be touched, so no operation is ever deferred.
//! The exception is `lock_all`, which locks a target on another node when that is first used.

use std::sync::atomic::{
    AtomicBool, AtomicU8, AtomicU32,
    Ordering::{Acquire, Relaxed, Release, SeqCst},
    fence,
};

use obelia_datatype::Buffer;
use obelia_protocol::Request;
use parking_lot::Mutex;

use super::{Control, Lock, Shared, Tag, Window, order::Kind};
use crate::{Completion, Group, Partner, Result, ensure, fail};

/// A rank may wait for a value by reading and flushing in a loop. One in this many flushes that need
/// nothing make progress for it.
const PROGRESS_EVERY: u32 = 256;

/// Why we may touch a target, apart from a fence.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Right {
    None,
    /// It has posted, and we have started.
    Started,
    Locked,
    /// The program says that nobody else wants the lock.
    Unchecked,
}

#[derive(Default)]
pub(super) struct Access(AtomicU8);

impl Access {
    #[inline(always)]
    pub fn is_open(&self) -> bool {
        !self.is(Right::None)
    }

    #[inline(always)]
    fn is(&self, right: Right) -> bool {
        self.0.load(Acquire) == right as u8
    }

    #[inline(always)]
    fn is_passive(&self) -> bool {
        self.0.load(Acquire) >= Right::Locked as u8
    }

    fn set(&self, right: Right) {
        self.0.store(right as u8, Release);
    }
}

#[derive(Default)]
pub(super) struct Epochs {
    is_fenced: AtomicBool,
    /// The right that `lock_all` gives to targets as they are first used.
    all: Access,
    /// Held while that takes a lock, so that two threads do not both take it.
    locking: Mutex<()>,
    single_locks: AtomicU32,
    started: Mutex<Option<Vec<u32>>>,
    /// A receive for each origin's word that it has completed.
    posted: Mutex<Option<Vec<Request>>>,
    idle_flushes: AtomicU32,
}

impl Window {
    /// Completes every member's operations. Unless it `is_last`, new ones may follow. Collective.
    pub fn fence(&self, is_last: bool) -> Result<()> {
        self.require_no_epoch()?;
        self.0.epochs.is_fenced.store(!is_last, Relaxed);
        self.0.flush_all().and(self.0.comm.barrier())
    }

    /// Opens our memory to `origins`. `is_unchecked` says that they know.
    pub fn post(&self, origins: &Group, is_unchecked: bool) -> Result<()> {
        let (origins, mut posted) = (self.ranks_of(origins)?, self.0.epochs.posted.lock());
        ensure!(posted.is_none(), RmaSync, "the window is already posted");
        *posted =
            Some(origins.iter().map(|&rank| self.0.receive(rank, Tag::Completed, Buffer::EMPTY)).collect());
        drop(posted);
        if is_unchecked { Ok(()) } else { self.0.signal(&origins, Tag::Posted) }
    }

    /// Waits until `targets` have posted, unless `is_unchecked` says that they have.
    pub fn start(&self, targets: &Group, is_unchecked: bool) -> Result<()> {
        let targets = self.ranks_of(targets)?;
        self.require_no_access_epoch()?;
        *self.0.epochs.started.lock() = Some(targets.clone());
        self.0.epochs.is_fenced.store(false, Relaxed);
        targets.iter().for_each(|&rank| self.0.targets[rank as usize].access.set(Right::Started));
        let posts = targets
            .iter()
            .filter(|_| !is_unchecked)
            .map(|&rank| self.0.receive(rank, Tag::Posted, Buffer::EMPTY));
        wait_all(posts.collect())
    }

    /// Completes the operations since [`Self::start`], and tells their targets.
    pub fn complete(&self) -> Result<()> {
        let Some(targets) = self.0.epochs.started.lock().take() else {
            fail!(RmaSync, "no epoch was started")
        };
        targets.iter().for_each(|&rank| self.0.targets[rank as usize].access.set(Right::None));
        self.0.drain(&targets, true).and(self.0.signal(&targets, Tag::Completed))
    }

    /// Waits until the origins of [`Self::post`] have completed.
    pub fn wait(&self) -> Result<()> {
        let Some(completions) = self.0.epochs.posted.lock().take() else {
            fail!(RmaSync, "the window is not posted")
        };
        wait_all(completions)
    }

    /// Does [`Self::wait`] if that would not block, and tells whether it did.
    pub fn test(&self) -> Result<bool> {
        self.0.runtime().progress();
        let must_wait = self.0.epochs.posted.lock().iter().flatten().any(|request| !request.is_complete());
        if must_wait { Ok(false) } else { self.wait().map(|()| true) }
    }

    /// Locks a target, unless `is_unchecked` says that nobody else wants to.
    pub fn lock(&self, lock: Lock, rank: Partner, is_unchecked: bool) -> Result<()> {
        let Some(rank) = self.rank_of(rank)? else { return Ok(()) };
        let is_open = self.0.targets[rank as usize].access.is_open() || self.0.epochs.all.is_open();
        ensure!(!is_open, RmaSync, "an epoch on rank {rank} is already open");
        self.0.epochs.is_fenced.store(false, Relaxed);
        self.0.acquire(rank, lock, is_unchecked)?;
        self.0.epochs.single_locks.fetch_add(1, Relaxed);
        Ok(())
    }

    /// Completes our operations on a target, and unlocks it.
    pub fn unlock(&self, rank: Partner) -> Result<()> {
        let Some(rank) = self.rank_of(rank)? else { return Ok(()) };
        let is_locked = self.0.targets[rank as usize].access.is_passive() && !self.0.epochs.all.is_open();
        ensure!(is_locked, RmaSync, "rank {rank} is not locked");
        self.0.epochs.single_locks.fetch_sub(1, Relaxed);
        self.0.release(rank)
    }

    /// Takes a shared lock on every member.
    pub fn lock_all(&self, is_unchecked: bool) -> Result<()> {
        self.require_no_access_epoch()?;
        self.0.epochs.is_fenced.store(false, Relaxed);
        self.0.epochs.all.set(if is_unchecked { Right::Unchecked } else { Right::Locked });
        // The program may reach these with loads and stores of its own, which we would not notice.
        let mut mapped = (0..self.0.comm.size()).filter(|&rank| self.0.targets[rank as usize].base.is_some());
        mapped.try_for_each(|rank| self.0.acquire(rank, Lock::Shared, is_unchecked))
    }

    /// Completes all our operations, and ends [`Self::lock_all`].
    pub fn unlock_all(&self) -> Result<()> {
        ensure!(self.0.epochs.all.is_open(), RmaSync, "the window is not locked for all");
        self.0.epochs.all.set(Right::None);
        let locked = (0..self.0.comm.size()).filter(|&rank| self.0.targets[rank as usize].access.is_open());
        locked.map(|rank| self.0.release(rank)).fold(Ok(()), Result::and)
    }

    /// Completes our operations on a target: here and, if `remotely`, there too.
    #[inline(always)]
    pub fn flush(&self, rank: Partner, remotely: bool) -> Result<()> {
        let Some(rank) = self.rank_of(rank)? else { return Ok(()) };
        let target = &self.0.targets[rank as usize];
        ensure!(
            target.access.is_passive() || self.0.epochs.all.is_open(),
            RmaSync,
            "rank {rank} is not locked"
        );
        if target.base.is_none() {
            self.0.drain(&[rank], remotely)?;
        }
        self.0.publish(remotely);
        Ok(())
    }

    /// As [`Self::flush`], on every target.
    pub fn flush_all(&self, remotely: bool) -> Result<()> {
        let epochs = &self.0.epochs;
        ensure!(epochs.all.is_open() || epochs.single_locks.load(Relaxed) > 0, RmaSync, "no rank is locked");
        let ranks = self.0.origins.lock().ranks();
        self.0.drain(&ranks, remotely).inspect(|()| self.0.publish(remotely))
    }

    /// Orders our own loads and stores of the window against everybody's.
    #[inline]
    pub fn sync(&self) {
        self.0.publish(true);
    }

    pub(super) fn require_no_epoch(&self) -> Result<()> {
        ensure!(self.0.epochs.posted.lock().is_none(), RmaSync, "the window is still posted");
        self.require_no_access_epoch()
    }

    fn require_no_access_epoch(&self) -> Result<()> {
        let epochs = &self.0.epochs;
        ensure!(
            !epochs.all.is_open() && epochs.single_locks.load(Relaxed) == 0,
            RmaSync,
            "a rank is still locked"
        );
        ensure!(epochs.started.lock().is_none(), RmaSync, "an epoch was started and not completed");
        Ok(())
    }

    fn ranks_of(&self, group: &Group) -> Result<Vec<u32>> {
        let ranks: Option<Vec<u32>> = group.peers().map(|peer| self.group().rank_of(peer)).collect();
        ranks.map_or_else(|| fail!(Group, "the group has a process that is not in the window"), Ok)
    }
}

impl Shared {
    /// For a target that has no epoch of its own.
    #[inline(always)]
    pub(super) fn open_on_first_use(&self, rank: u32) -> Result<()> {
        if self.epochs.is_fenced.load(Relaxed) { Ok(()) } else { self.lock_for_all(rank) }
    }

    #[inline(never)]
    fn lock_for_all(&self, rank: u32) -> Result<()> {
        ensure!(
            self.epochs.all.is_open(),
            RmaSync,
            "no epoch is open on rank {rank}: fence, start or lock first"
        );
        let _locking = self.epochs.locking.lock();
        if self.targets[rank as usize].access.is_open() {
            return Ok(());
        }
        self.acquire(rank, Lock::Shared, self.epochs.all.is(Right::Unchecked))
    }

    fn acquire(&self, rank: u32, lock: Lock, is_unchecked: bool) -> Result<()> {
        let target = &self.targets[rank as usize];
        match (target.control, lock) {
            _ if is_unchecked => {}
            (Some(control), _) => self.runtime().wait_until(|| control.try_lock(lock)),
            (None, Lock::Shared) => self.synchronize(rank, Kind::LockShared)?,
            (None, Lock::Exclusive) => self.synchronize(rank, Kind::LockExclusive)?,
        }
        target.access.set(if is_unchecked { Right::Unchecked } else { Right::Locked });
        Ok(())
    }

    fn release(&self, rank: u32) -> Result<()> {
        let target = &self.targets[rank as usize];
        let is_locked = target.access.is(Right::Locked);
        target.access.set(Right::None);
        if is_locked && target.control.is_none() {
            return self.synchronize(rank, Kind::Unlock);
        }
        let drained = if target.base.is_none() { self.drain(&[rank], true) } else { Ok(()) };
        target.control.filter(|_| is_locked).into_iter().for_each(|control| self.unlock_nearby(control));
        self.publish(true);
        drained
    }

    /// Any neighbour may be waiting for the lock, for itself or for an origin that it serves.
    pub(super) fn unlock_nearby(&self, control: &Control) {
        control.unlock();
        self.runtime().wake_all(self.comm.group().peers());
    }

    pub(super) fn flush_all(&self) -> Result<()> {
        let ranks = self.origins.lock().ranks();
        self.drain(&ranks, true)
    }

    /// Completes loads and stores.
    #[inline(always)]
    fn publish(&self, remotely: bool) {
        if remotely {
            fence(SeqCst);
        }
        let flushes = self.epochs.idle_flushes.load(Relaxed).wrapping_add(1);
        self.epochs.idle_flushes.store(flushes, Relaxed);
        if flushes.is_multiple_of(PROGRESS_EVERY) {
            self.runtime().progress();
        }
    }

    fn signal(&self, ranks: &[u32], tag: Tag) -> Result<()> {
        wait_all(ranks.iter().filter_map(|&rank| self.send(rank, tag, &Buffer::EMPTY)).collect())
    }
}

fn wait_all(requests: Vec<Request>) -> Result<()> {
    requests.into_iter().map(|request| Completion::from(request.wait()).result).fold(Ok(()), Result::and)
}
