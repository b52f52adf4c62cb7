//! The registration cache, over an adapter that only counts.
#![allow(unsafe_code)]

use std::{
    cell::RefCell,
    ops::Range,
    ptr,
    rc::Rc,
    sync::{Mutex, MutexGuard, PoisonError},
};

use obelia_transport::{
    TransportError,
    registration::{Cache, Registrar},
};

/// A multiple of every page size.
const LEN: usize = 64 << 10;

#[derive(Default)]
struct Counts {
    made: usize,
    live: usize,
}

/// Its handles are serial numbers.
struct Adapter {
    counts: Rc<RefCell<Counts>>,
    slots: usize,
}

impl Registrar for Adapter {
    type Handle = usize;

    unsafe fn register(&mut self, _: Range<usize>, _: bool) -> Result<usize, TransportError> {
        let mut counts = self.counts.borrow_mut();
        if counts.live == self.slots {
            return Err(TransportError::Refused("no slot is free".into()));
        }
        counts.live += 1;
        counts.made += 1;
        Ok(counts.made)
    }

    fn deregister(&mut self, _: usize) {
        self.counts.borrow_mut().live -= 1;
    }
}

struct Bench {
    cache: Cache<Adapter>,
    counts: Rc<RefCell<Counts>>,
    /// While another test unmaps, the cache rightly serves nothing.
    _alone: MutexGuard<'static, ()>,
}

impl Bench {
    fn new(limit: usize, slots: usize) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let (counts, _alone) = (Rc::default(), TURN.lock().unwrap_or_else(PoisonError::into_inner));
        Self {
            cache: Cache::new(Adapter { counts: Rc::clone(&counts), slots }, limit).unwrap(),
            counts,
            _alone,
        }
    }

    /// Uses some memory once, and returns the serial number of its registration.
    fn serial(&mut self, at: *mut u8, len: usize) -> usize {
        // SAFETY: the adapter never touches the memory.
        let lease = unsafe { self.cache.acquire(at, len, true) }.unwrap();
        let serial = *self.cache.handle(&lease);
        self.cache.release(lease);
        serial
    }

    fn live(&self) -> usize {
        self.counts.borrow().live
    }
}

/// Maps and touches memory, in place of what is at `at` unless that is null.
fn map(at: *mut u8, len: usize, sharing: i32) -> *mut u8 {
    let flags =
        sharing | libc::MAP_ANONYMOUS | libc::MAP_POPULATE | if at.is_null() { 0 } else { libc::MAP_FIXED };
    // SAFETY: `at` is null or a mapping that the test made.
    let mapped = unsafe { libc::mmap(at.cast(), len, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
    assert_ne!(mapped, libc::MAP_FAILED);
    mapped.cast()
}

fn fresh(len: usize) -> *mut u8 {
    map(ptr::null_mut(), len, libc::MAP_PRIVATE)
}

#[test]
fn a_registration_serves_all_that_it_covers() {
    let (mut bench, memory) = (Bench::new(8, 8), fresh(4 * LEN));
    let first = bench.serial(memory.wrapping_add(LEN), 2 * LEN);
    assert_eq!(bench.serial(memory.wrapping_add(LEN + 5), LEN), first, "is userfaultfd allowed here?");
    assert_ne!(bench.serial(memory.wrapping_add(LEN), 2 * LEN + 1), first);
    let whole = bench.serial(memory, 4 * LEN);
    assert_eq!((bench.serial(memory.wrapping_add(LEN), LEN), bench.live()), (whole, 1));
}

#[test]
fn memory_that_was_replaced_moved_or_discarded_is_registered_anew() {
    let mut bench = Bench::new(8, 8);
    let replace = |page: *mut u8| _ = map(page, LEN, libc::MAP_PRIVATE);
    // SAFETY: the page belongs to this test.
    let discard =
        |page: *mut u8| assert_eq!(unsafe { libc::madvise(page.cast(), LEN, libc::MADV_DONTNEED) }, 0);
    let move_away = |page: *mut u8| {
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED | libc::MREMAP_DONTUNMAP;
        // SAFETY: both places belong to this test.
        assert_ne!(unsafe { libc::mremap(page.cast(), LEN, LEN, flags, fresh(LEN)) }, libc::MAP_FAILED);
    };
    for change in [replace, discard, move_away] {
        let memory = fresh(3 * LEN);
        let before = bench.serial(memory, 3 * LEN);
        change(memory.wrapping_add(LEN));
        assert_ne!(bench.serial(memory, 3 * LEN), before);
    }
    assert_eq!(bench.live(), 3);
}

#[test]
fn more_changes_than_the_log_holds_are_not_missed() {
    let (mut bench, memory, other) = (Bench::new(8, 8), fresh(LEN), fresh(LEN));
    let before = bench.serial(memory, LEN);
    bench.serial(other, LEN);
    map(memory, LEN, libc::MAP_PRIVATE);
    for _ in 0..1000 {
        // SAFETY: the memory belongs to this test.
        unsafe { libc::madvise(other.cast(), LEN, libc::MADV_DONTNEED) };
    }
    assert_ne!(bench.serial(memory, LEN), before);
}

#[test]
fn shared_memory_is_never_kept() {
    let mut bench = Bench::new(8, 8);
    bench.serial(map(ptr::null_mut(), LEN, libc::MAP_SHARED), LEN);
    assert_eq!(bench.live(), 0);
}

#[test]
fn the_least_recently_used_goes_first() {
    let (mut bench, [a, b, c]) = (Bench::new(2, 8), [LEN; 3].map(fresh));
    let serials = [a, b, a, c, a, b].map(|memory| bench.serial(memory, LEN));
    assert_eq!((serials, bench.live()), ([1, 2, 1, 3, 1, 4], 2));
}

#[test]
fn a_full_adapter_gets_back_unused_registrations_and_no_others() {
    let (mut bench, [a, b, c]) = (Bench::new(8, 2), [LEN; 3].map(fresh));
    bench.serial(a, LEN);
    // SAFETY: the adapter never touches the memory.
    let [b, c, a] = [b, c, a].map(|memory| unsafe { bench.cache.acquire(memory, LEN, true) });
    assert!(a.is_err() && bench.cache.leased() == 2);
    [b, c].into_iter().for_each(|lease| bench.cache.release(lease.unwrap()));
    assert_eq!(bench.cache.leased(), 0);
    drop(bench.cache);
    assert_eq!(bench.counts.borrow().live, 0);
}
