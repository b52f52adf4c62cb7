//! The objects of one kind. Finding one takes no lock, and an object never moves.
#![allow(unsafe_code)]

use std::{
    cell::UnsafeCell,
    collections::VecDeque,
    mem::MaybeUninit,
    ptr,
    sync::atomic::{AtomicPtr, AtomicUsize, Ordering},
};

use parking_lot::{Mutex, MutexGuard};

const INDEX_BITS: u32 = 22;
const INDEX_MASK: usize = (1 << INDEX_BITS) - 1;
const GENERATIONS: usize = 15;
const PAGE_SLOTS: usize = 256;
const PAGES: usize = (1 << INDEX_BITS) / PAGE_SLOTS;
/// The indexes below belong to predefined handles. MPICH's go up to 0x2042.
const FIRST_INDEX: usize = 0x2100;
/// The last page stays absent, since a handle of all ones would match an empty slot in it.
const END_INDEX: usize = (PAGES - 1) * PAGE_SLOTS;
/// So many freed slots rest before one is used again, which keeps a stale handle stale for longer.
const RESTING: usize = 32;

/// All zeros is an empty table, so that it takes no room in the library's file.
pub struct Table<T> {
    pages: [AtomicPtr<[Slot<T>; PAGE_SLOTS]>; PAGES],
    /// Held while the table changes.
    stock: Mutex<Option<Box<Stock>>>,
}

struct Slot<T> {
    /// The complement of the handle, so that 0 means empty.
    key: AtomicUsize,
    entry: UnsafeCell<MaybeUninit<T>>,
}

#[derive(Default)]
struct Stock {
    /// How many slots have ever been used.
    used: usize,
    /// The last handles of the slots that are free again, oldest first.
    freed: VecDeque<usize>,
}

impl<T: Send + Sync> Default for Table<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Send + Sync> Table<T> {
    /// An empty table.
    pub const fn new() -> Self {
        Self { pages: [const { AtomicPtr::new(ptr::null_mut()) }; PAGES], stock: Mutex::new(None) }
    }

    /// The entry of a handle. The standard forbids freeing a handle that another call is using, so the
    /// reference holds until the current call ends or frees it.
    #[inline]
    pub(super) fn get(&self, handle: usize) -> Option<&T> {
        let slot: &Slot<T> = self.slot(handle)?;
        // Pairs with the Release in `fill`, which publishes the entry.
        if slot.key.load(Ordering::Acquire) != !handle {
            return None;
        }
        // SAFETY: a slot has a key only while it has an entry.
        Some(unsafe { slot.entry.get().cast::<T>().as_ref_unchecked() })
    }

    /// How many entries it has, apart from the predefined ones.
    pub fn made(&self) -> usize {
        self.lock().as_ref().map_or(0, |stock| stock.used - stock.freed.len())
    }

    /// Adds an entry and returns its new handle, unless the table is full.
    pub(super) fn insert(&self, tag: usize, entry: T) -> Option<usize> {
        let mut guard: MutexGuard<'_, Option<Box<Stock>>> = self.lock();
        let stock: &mut Stock = guard.get_or_insert_default();
        let fresh: usize = FIRST_INDEX + stock.used;
        let last: usize = if stock.freed.len() > RESTING || fresh == END_INDEX {
            stock.freed.pop_front()?
        } else {
            stock.used += 1;
            fresh
        };
        let generation: usize = ((last & !tag) >> INDEX_BITS) % GENERATIONS + 1;
        let handle: usize = tag | generation << INDEX_BITS | last & INDEX_MASK;
        self.fill(&guard, handle, entry);
        Some(handle)
    }

    /// Adds the entry of a predefined handle, unless another thread was quicker.
    pub(super) fn predefine(&self, handle: usize, entry: T) {
        assert!(handle & INDEX_MASK < FIRST_INDEX, "{handle:#x} is not a predefined handle");
        self.fill(&self.lock(), handle, entry);
    }

    /// Takes an entry out.
    pub(super) fn remove(&self, handle: usize) -> Option<T> {
        let mut guard: MutexGuard<'_, Option<Box<Stock>>> = self.lock();
        let slot: &Slot<T> = self.slot(handle).filter(|slot| slot.key.load(Ordering::Relaxed) == !handle)?;
        slot.key.store(0, Ordering::Relaxed);
        if handle & INDEX_MASK >= FIRST_INDEX {
            guard.get_or_insert_default().freed.push_back(handle);
        }
        // SAFETY: the slot had a key and so an entry, and with the key gone nobody else takes it.
        Some(unsafe { slot.entry.get().cast::<T>().read() })
    }

    /// The handle of the first entry that is wanted. Entries stay while they are looked at.
    pub(super) fn find(&self, mut is_wanted: impl FnMut(&T) -> bool) -> Option<usize> {
        let guard: MutexGuard<'_, Option<Box<Stock>>> = self.lock();
        let end: usize = FIRST_INDEX + guard.as_ref().map_or(0, |stock| stock.used);
        let mut handles = (0..end).filter_map(|index| Some(!self.slot(index)?.key.load(Ordering::Relaxed)));
        handles.find(|&handle| self.get(handle).is_some_and(&mut is_wanted))
    }

    #[inline]
    fn slot(&self, handle: usize) -> Option<&Slot<T>> {
        let index: usize = handle & INDEX_MASK;
        // Pairs with the Release in `fill`, which publishes the empty slots.
        let page: *mut [Slot<T>; PAGE_SLOTS] = self.pages[index / PAGE_SLOTS].load(Ordering::Acquire);
        // SAFETY: a page is never freed.
        unsafe { page.as_ref() }.map(|page| &page[index % PAGE_SLOTS])
    }

    fn fill(&self, _locked: &MutexGuard<'_, Option<Box<Stock>>>, handle: usize, entry: T) {
        if self.slot(handle).is_none() {
            let page: *mut [Slot<T>; PAGE_SLOTS] =
                Box::into_raw(Box::<[Slot<T>; PAGE_SLOTS]>::new_zeroed()).cast();
            self.pages[(handle & INDEX_MASK) / PAGE_SLOTS].store(page, Ordering::Release);
        }
        if let Some(slot) = self.slot(handle).filter(|slot| slot.key.load(Ordering::Relaxed) == 0) {
            // SAFETY: nobody reads the entry of a slot without a key, and the lock keeps other writers out.
            unsafe { slot.entry.get().cast::<T>().write(entry) };
            slot.key.store(!handle, Ordering::Release);
        }
    }

    fn lock(&self) -> MutexGuard<'_, Option<Box<Stock>>> {
        self.stock.lock()
    }
}
