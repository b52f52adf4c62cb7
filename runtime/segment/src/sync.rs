//! The one place that atomics and blocking come from, so that loom can replace them.
#![allow(unsafe_code)]

#[cfg(loom)]
pub use model::*;
#[cfg(not(loom))]
pub use real::*;

#[cfg(not(loom))]
mod real {
    use std::{ptr, time::Duration};
    pub use std::{
        sync::{Mutex, MutexGuard, atomic},
        thread::yield_now,
    };

    /// A word that threads of any process can sleep on.
    #[derive(Default)]
    #[repr(transparent)]
    pub struct Futex {
        /// The word itself.
        pub word: atomic::AtomicU32,
    }

    impl Futex {
        /// Sleeps unless the word differs from `expected`. May return early.
        pub fn wait(&self, expected: u32, limit: Duration) {
            let limit = libc::timespec { tv_sec: limit.as_secs() as _, tv_nsec: limit.subsec_nanos().into() };
            // SAFETY: both pointers are of live values, which the kernel only reads.
            unsafe { libc::syscall(libc::SYS_futex, &self.word, libc::FUTEX_WAIT, expected, &limit) };
        }

        /// Wakes every sleeper.
        pub fn wake(&self) {
            // SAFETY: the kernel uses the address only as a key.
            unsafe {
                libc::syscall(libc::SYS_futex, &self.word, libc::FUTEX_WAKE, i32::MAX, ptr::null::<u8>())
            };
        }
    }

    /// Stands for plain memory, so that loom can check the accesses to it. Otherwise it is nothing.
    #[derive(Default)]
    pub struct Watched(());

    impl Watched {
        /// Notes that the memory is read.
        #[inline(always)]
        pub fn read(&self) {}

        /// Notes that the memory is written.
        #[inline(always)]
        pub fn write(&self) {}
    }
}

#[cfg(loom)]
#[allow(missing_docs)]
mod model {
    pub use loom::{
        sync::{Mutex, MutexGuard, atomic},
        thread::yield_now,
    };

    /// Never times out, so a lost wake-up shows as a deadlock.
    #[derive(Default)]
    pub struct Futex {
        pub word: atomic::AtomicU32,
        queue: Mutex<()>,
        woken: loom::sync::Condvar,
    }

    impl Futex {
        pub fn wait(&self, expected: u32, _limit: std::time::Duration) {
            let queue = self.queue.lock().unwrap();
            if self.word.load(atomic::Ordering::Relaxed) == expected {
                drop(self.woken.wait(queue));
            }
        }

        pub fn wake(&self) {
            let _queue = self.queue.lock().unwrap();
            self.woken.notify_all();
        }
    }

    #[derive(Default)]
    pub struct Watched(loom::cell::UnsafeCell<()>);

    impl Watched {
        pub fn read(&self) {
            self.0.with(|_| ());
        }

        pub fn write(&self) {
            self.0.with_mut(|_| ());
        }
    }
}
