//! Keeps memory registered with an adapter after use, because registering is slow.
//!
//! A registration pins pages, not addresses. One that outlives its mapping would send the old
//! contents, so memory is cached only while the kernel has promised to tell us when it goes.
#![allow(unsafe_code)]

mod exposure;
mod monitor;

use std::{collections::BTreeMap, ops::Range};

use obelia_settings::network::REGISTRATIONS;
use slotmap::{SlotMap, new_key_type};

pub use self::exposure::{Entrance, target};
use self::monitor::{Monitor, page_size};
use crate::TransportError;

/// An adapter's way of registering memory.
pub trait Registrar {
    /// What it returns for a registration.
    type Handle;

    /// Registers whole pages, for local and remote reading and, if `writable`, for writing too.
    ///
    /// # Safety
    /// The pages are mapped, and the adapter is let at them only while they stay so.
    unsafe fn register(
        &mut self,
        pages: Range<usize>,
        writable: bool,
    ) -> Result<Self::Handle, TransportError>;

    /// Undoes a registration. Its pages may have been unmapped since.
    fn deregister(&mut self, handle: Self::Handle);
}

new_key_type! { struct EntryId; }

/// Keeps a registration alive. It is not `Clone`, so it is released once.
#[derive(Debug)]
#[must_use = "a lease must be released"]
pub struct Lease(EntryId);

/// The registrations of one adapter.
pub struct Cache<R: Registrar> {
    registrar: R,
    capacity: usize,
    entries: SlotMap<EntryId, Entry<R::Handle>>,
    /// The entries that may be served, by first address. None lies within another, so their ends
    /// ascend too.
    index: BTreeMap<usize, EntryId>,
    /// Those of them that nobody holds, by the time of their release.
    idle: BTreeMap<u64, EntryId>,
    clock: u64,
    /// How many of the monitor's reports we have acted on.
    reports_seen: u64,
}

struct Entry<H> {
    pages: Range<usize>,
    handle: H,
    leases: usize,
    released_at: u64,
}

impl<R: Registrar> Cache<R> {
    /// Makes an empty cache that keeps at most `limit` unused registrations, or what the user allows.
    pub fn new(registrar: R, limit: usize) -> Result<Self, TransportError> {
        let (entries, index, idle) = Default::default();
        let capacity = limit.min(REGISTRATIONS.get()?);
        Ok(Self { registrar, capacity, entries, index, idle, clock: 0, reports_seen: 0 })
    }

    /// Finds or makes a registration that covers the memory, which is not empty.
    ///
    /// # Safety
    /// The memory stays mapped until the lease is released.
    pub unsafe fn acquire(
        &mut self,
        at: *mut u8,
        len: usize,
        writable: bool,
    ) -> Result<Lease, TransportError> {
        let (start, page) = (at.expose_provenance(), page_size());
        let pages = start - start % page..(start + len).next_multiple_of(page);
        // While a report is on its way, any entry may be stale.
        let monitor =
            (self.capacity > 0).then(Monitor::get).flatten().filter(|monitor| monitor.is_up_to_date());
        if let Some(monitor) = monitor {
            self.drop_stale(monitor);
            if let Some(id) = self.covering(&pages) {
                let entry = &mut self.entries[id];
                self.idle.remove(&entry.released_at);
                entry.leases += 1;
                return Ok(Lease(id));
            }
        }
        let (handle, is_writable) = loop {
            // SAFETY: our caller keeps the memory mapped, and after that only a watched entry is served.
            match unsafe { self.register(&pages, writable) } {
                Err(_) if !self.idle.is_empty() => self.evict_down_to(self.idle.len() / 2),
                result => break result?,
            }
        };
        let id = self.entries.insert(Entry { pages: pages.clone(), handle, leases: 1, released_at: 0 });
        if is_writable && monitor.is_some_and(|monitor| monitor.watch(&pages)) {
            self.withdraw(&pages, |other| pages.start <= other.start && other.end <= pages.end);
            self.index.insert(pages.start, id);
        }
        Ok(Lease(id))
    }

    /// The adapter's handle for a lease.
    pub fn handle(&self, lease: &Lease) -> &R::Handle {
        &self.entries[lease.0].handle
    }

    /// The adapter, for its other duties.
    pub fn registrar(&self) -> &R {
        &self.registrar
    }

    /// As [`registrar`](Self::registrar).
    pub fn registrar_mut(&mut self) -> &mut R {
        &mut self.registrar
    }

    /// Gives a lease back.
    pub fn release(&mut self, Lease(id): Lease) {
        let entry = &mut self.entries[id];
        entry.leases -= 1;
        if entry.leases > 0 {
            return;
        }
        if self.index.get(&entry.pages.start) != Some(&id) {
            return self.destroy(id);
        }
        self.clock += 1;
        entry.released_at = self.clock;
        self.idle.insert(self.clock, id);
        self.evict_down_to(self.capacity);
    }

    /// Frees the pages that were unmapped and that only we still pin. For a process about to idle.
    pub fn sweep(&mut self) {
        if let Some(monitor) = (!self.index.is_empty()).then(Monitor::get).flatten() {
            self.drop_stale(monitor);
        }
    }

    /// The number of registrations in use, for leak checks.
    pub fn leased(&self) -> usize {
        self.entries.len() - self.idle.len()
    }

    /// Registers for writing if it can, so that one entry serves sends and receives alike.
    unsafe fn register(
        &mut self,
        pages: &Range<usize>,
        must_write: bool,
    ) -> Result<(R::Handle, bool), TransportError> {
        // SAFETY: our caller makes the same promise.
        let mut register =
            |writable| Ok((unsafe { self.registrar.register(pages.clone(), writable) }?, writable));
        register(true).or_else(|error| if must_write { Err(error) } else { register(false) })
    }

    fn covering(&self, pages: &Range<usize>) -> Option<EntryId> {
        let (_, &id) = self.index.range(..=pages.start).next_back()?;
        (self.entries[id].pages.end >= pages.end).then_some(id)
    }

    fn drop_stale(&mut self, monitor: &Monitor) {
        while let Some(gone) = monitor.next_report(&mut self.reports_seen) {
            self.withdraw(&gone, |_| true);
        }
    }

    /// Stops serving those entries that overlap `pages` and are `chosen`.
    fn withdraw(&mut self, pages: &Range<usize>, chosen: impl Fn(&Range<usize>) -> bool) {
        let below = self.index.range(..pages.end).rev().map(|(_, &id)| (id, &self.entries[id].pages));
        let overlapping = below.take_while(|(_, other)| other.end > pages.start);
        let ids: Vec<EntryId> = overlapping.filter(|(_, other)| chosen(other)).map(|(id, _)| id).collect();
        for id in ids {
            let entry = &self.entries[id];
            self.index.remove(&entry.pages.start);
            if self.idle.remove(&entry.released_at).is_some() {
                self.destroy(id);
            }
        }
    }

    /// Gives up every registration that is not in use.
    pub fn shed(&mut self) {
        self.evict_down_to(0);
    }

    fn evict_down_to(&mut self, count: usize) {
        while self.idle.len() > count
            && let Some((_, id)) = self.idle.pop_first()
        {
            let pages = self.entries[id].pages.clone();
            self.index.remove(&pages.start);
            self.destroy(id);
            Monitor::get().inspect(|monitor| monitor.unwatch(&pages));
        }
    }

    fn destroy(&mut self, id: EntryId) {
        self.registrar.deregister(self.entries.remove(id).expect("an entry is destroyed once").handle);
    }
}

impl<R: Registrar> Drop for Cache<R> {
    fn drop(&mut self) {
        self.evict_down_to(0);
        for (_, entry) in self.entries.drain() {
            self.registrar.deregister(entry.handle);
        }
    }
}
