//! A lock that its usual thread takes with plain loads and stores.
//!
//! A locked instruction would make each send wait for the previous one's cache line. So a thread that
//! takes the mutex many times in a row is given the bias, and from then on only marks its seat as busy.
//! Any other thread takes the mutex, withdraws the bias with a heavy fence and waits for the seat to clear.
#![allow(unsafe_code)]

use std::{
    cell::UnsafeCell,
    ops::{Deref, DerefMut},
};

use obelia_segment::{
    Fences, Scope,
    sync::{
        Mutex, MutexGuard, Watched,
        atomic::{
            AtomicBool, AtomicUsize,
            Ordering::{Acquire, Relaxed, Release},
        },
        yield_now,
    },
};

/// A seat belongs to one thread for good, so a thread that lost the bias long ago cannot disturb
/// another's mark. Threads that find no seat always use the mutex.
const SEATS: usize = if cfg!(loom) { 4 } else { 32 };
/// The first seat is nobody's, and stands for no bias.
const UNBIASED: usize = 0;
/// Withdrawing the bias costs about as much as this many turns at the mutex.
const STREAK: u32 = if cfg!(loom) { 1 } else { 128 };

#[derive(Default)]
struct Seat {
    thread: AtomicUsize,
    is_busy: AtomicBool,
}

#[derive(Default)]
struct Streak {
    thread: usize,
    length: u32,
}

#[repr(C, align(128))]
pub(crate) struct BiasedLock<T> {
    favourite: AtomicUsize,
    fences: Fences,
    seats: [Seat; SEATS],
    streak: Mutex<Streak>,
    watched: Watched,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only through a guard, of which there is one at a time.
unsafe impl<T: Send> Sync for BiasedLock<T> {}

impl<T> BiasedLock<T> {
    pub fn new(value: T, fences: Fences) -> Self {
        Self {
            favourite: AtomicUsize::new(UNBIASED),
            fences,
            seats: std::array::from_fn(|_| Seat::default()),
            streak: Mutex::default(),
            watched: Watched::default(),
            value: UnsafeCell::new(value),
        }
    }

    /// The calling thread must not hold it already.
    #[inline(always)]
    pub fn lock(&self) -> Guard<'_, T> {
        let hold = self.take_seat().map_or_else(|| Hold::Mutex { _held: self.lock_slowly() }, Hold::Seat);
        Guard { lock: self, hold }
    }

    /// Runs `step` under the lock, if the calling thread has the bias.
    #[inline(always)]
    pub fn if_favoured<R>(&self, step: impl FnOnce(&mut T) -> R) -> Option<R> {
        Some(step(&mut Guard { lock: self, hold: Hold::Seat(self.take_seat()?) }))
    }

    #[inline(always)]
    fn take_seat(&self) -> Option<&Seat> {
        let favourite = self.favourite.load(Relaxed);
        let seat = &self.seats[favourite % SEATS];
        if seat.thread.load(Relaxed) != this_thread() {
            return None;
        }
        debug_assert!(!seat.is_busy.load(Relaxed), "a channel was entered twice");
        seat.is_busy.store(true, Release);
        // Pairs with the heavy fence below: either we see the bias gone, or they see us busy. There is a
        // bias only where the heavy side can pay for both, or under loom.
        if cfg!(loom) { self.fences } else { Fences::Asymmetric(Scope::Process) }.light();
        if self.favourite.load(Relaxed) != favourite {
            seat.is_busy.store(false, Release);
            return None;
        }
        Some(seat)
    }

    #[cold]
    fn lock_slowly(&self) -> MutexGuard<'_, Streak> {
        let mut streak = self.streak.lock().expect("a panic ends the process");
        let favourite = self.favourite.load(Relaxed);
        if favourite != UNBIASED {
            self.favourite.store(UNBIASED, Relaxed);
            self.fences.heavy();
            // Pairs with the favourite's release stores; brings all that it did to the value.
            while self.seats[favourite].is_busy.load(Acquire) {
                yield_now();
            }
        }
        let thread = this_thread();
        *streak =
            Streak { thread, length: if streak.thread == thread { streak.length % STREAK + 1 } else { 1 } };
        if streak.length == STREAK
            && (cfg!(loom) || self.fences != Fences::Symmetric)
            && let Some(seat) =
                (1..SEATS).find(|&seat| [0, thread].contains(&self.seats[seat].thread.load(Relaxed)))
        {
            self.seats[seat].thread.store(thread, Relaxed);
            self.favourite.store(seat, Relaxed);
        }
        streak
    }
}

enum Hold<'a> {
    Seat(&'a Seat),
    Mutex { _held: MutexGuard<'a, Streak> },
}

pub(crate) struct Guard<'a, T> {
    lock: &'a BiasedLock<T>,
    hold: Hold<'a>,
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        self.lock.watched.read();
        // SAFETY: we hold the lock.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        self.lock.watched.write();
        // SAFETY: we hold the lock.
        unsafe { &mut *self.lock.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Hold::Seat(seat) = self.hold {
            seat.is_busy.store(false, Release);
        }
    }
}

/// Not zero, and different for all living threads. In a shared library, a thread-local costs a call.
#[cfg(all(target_arch = "x86_64", not(loom)))]
#[inline(always)]
fn this_thread() -> usize {
    let control_block: usize;
    // SAFETY: the ABI puts the thread's control block at `fs`, starting with its own address.
    unsafe {
        std::arch::asm!("mov {}, fs:0", out(reg) control_block, options(nostack, pure, nomem, preserves_flags))
    };
    control_block
}

#[cfg(any(not(target_arch = "x86_64"), loom))]
#[inline(always)]
fn this_thread() -> usize {
    #[cfg(all(loom, test))]
    use loom::thread_local;
    thread_local!(static MARK: u8 = 0);
    MARK.with(|mark| std::ptr::from_ref(mark).addr())
}

#[cfg(all(loom, test))]
#[test]
fn loom_threads_that_take_the_bias_from_each_other_exclude_each_other() {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(|| {
        let lock = loom::sync::Arc::new(BiasedLock::new(0, Fences::Symmetric));
        let other = lock.clone();
        let other = loom::thread::spawn(move || (0..2).for_each(|_| *other.lock() += 1));
        (0..3).for_each(|_| *lock.lock() += 1);
        other.join().unwrap();
        assert_eq!(*lock.lock(), 5);
    });
}
