//! The storage of requests: slots that never move, and that an id finds without a lock.
//!
//! A slot has two holders. The [`Ticket`] reads the result and the [`Completer`] writes it. Each is
//! given up once, and the slot is free when both have been.
#![allow(unsafe_code)]

use std::{
    cell::UnsafeCell,
    ptr,
    sync::atomic::{
        AtomicPtr, AtomicU8, AtomicU32, AtomicUsize,
        Ordering::{Acquire, Relaxed, Release},
    },
};

use crate::{Context, Peer, Status, matching::PostedKey};

/// An id is a slot's index, below a generation that tells most stale ids from live ones.
const INDEX_BITS: u32 = 23;
const ID_BITS: u32 = 26;
/// Set in the id of a slot whose ticket has been given up.
const RETIRED: u32 = 1 << 31;
const CHUNK_SLOTS: usize = 256;

type Chunk = [Slot; CHUNK_SLOTS];

static CHUNKS: [AtomicPtr<Chunk>; (1 << INDEX_BITS) / CHUNK_SLOTS] =
    [const { AtomicPtr::new(ptr::null_mut()) }; _];
static CHUNKS_MADE: AtomicUsize = AtomicUsize::new(0);

/// Where to look for an operation in order to cancel it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Origin {
    Receive(PostedKey),
    Send(Peer),
    Task,
}

/// Every write happens under the lock of the slot's channel, so none needs a locked instruction.
#[repr(align(64))]
struct Slot {
    /// Set when the slot is taken, and then only decremented.
    pending: AtomicU8,
    holders: AtomicU8,
    id: AtomicU32,
    /// Written before there is a ticket.
    about: UnsafeCell<(Context, Origin)>,
    /// Written by the completer, and read once `pending` is zero.
    status: UnsafeCell<Status>,
}

// SAFETY: the comments on the cells say why no read overlaps a write.
unsafe impl Sync for Slot {}

/// The right to read an operation's result.
#[must_use]
pub(crate) struct Ticket(&'static Slot);

/// The duty to finish an operation.
#[must_use]
pub(crate) struct Completer(&'static Slot);

impl Ticket {
    #[inline(always)]
    pub fn status(&self) -> Option<Status> {
        // SAFETY: the acquire load pairs with `complete`, after which the status is not written.
        (self.0.pending.load(Acquire) == 0).then(|| unsafe { *self.0.status.get() })
    }

    #[inline(always)]
    pub fn about(&self) -> (Context, Origin) {
        // SAFETY: it is not written while there is a ticket.
        unsafe { *self.0.about.get() }
    }

    #[inline(always)]
    pub fn id(&self) -> u32 {
        self.0.id.load(Relaxed)
    }

    /// The ticket that has this id, if it has not been given up.
    #[inline(always)]
    pub fn from_id(id: u32) -> Option<Self> {
        let index = id as usize % (1 << INDEX_BITS);
        // SAFETY: the pointer is null or of a leaked chunk, which the acquire load makes visible.
        let chunk = unsafe { CHUNKS[index / CHUNK_SLOTS].load(Acquire).as_ref() }?;
        Some(Self(&chunk[index % CHUNK_SLOTS])).filter(|ticket| id < RETIRED && ticket.id() == id)
    }

    /// For a slow path, since passing a reference would keep the original out of registers.
    #[inline(always)]
    pub fn duplicate(&self) -> Self {
        Self(self.0)
    }

    pub fn is_for(&self, completer: &Completer) -> bool {
        ptr::eq(self.0, completer.0)
    }
}

/// One channel's slots.
#[derive(Default)]
pub(crate) struct Slots {
    free: Vec<&'static Slot>,
    made: usize,
}

impl Slots {
    #[inline(always)]
    pub fn open(&mut self, context: Context, origin: Origin) -> (Ticket, Completer) {
        let slot = self.free.pop().unwrap_or_else(|| self.grow());
        // SAFETY: a free slot has no holder.
        unsafe { *slot.about.get() = (context, origin) };
        slot.pending.store(1, Relaxed);
        slot.holders.store(2, Relaxed);
        slot.id.store(slot.id.load(Relaxed).wrapping_add(1 << INDEX_BITS) % (1 << ID_BITS), Relaxed);
        (Ticket(slot), Completer(slot))
    }

    #[inline(always)]
    pub fn complete(&mut self, Completer(slot): Completer, status: Status) {
        // SAFETY: there is one completer, and the ticket reads only after the store below.
        unsafe { *slot.status.get() = status };
        slot.pending.store(slot.pending.load(Relaxed) - 1, Release);
        self.let_go(slot);
    }

    /// Takes a reference because `Drop` has nothing else. Doing it again has no effect.
    #[inline(always)]
    pub fn retire(&mut self, ticket: &Ticket) {
        let id = ticket.id();
        if id < RETIRED {
            ticket.0.id.store(id | RETIRED, Relaxed);
            self.let_go(ticket.0);
        }
    }

    /// The slots that have a holder.
    pub fn live(&self) -> usize {
        self.made - self.free.len()
    }

    #[inline(always)]
    fn let_go(&mut self, slot: &'static Slot) {
        let holders = slot.holders.load(Relaxed) - 1;
        slot.holders.store(holders, Relaxed);
        if holders == 0 {
            self.free.push(slot);
        }
    }

    #[cold]
    fn grow(&mut self) -> &'static Slot {
        let number = CHUNKS_MADE.fetch_add(1, Relaxed);
        let Some(place) = CHUNKS.get(number) else {
            let message = format!("more than {} requests are alive: complete or free them", 1 << INDEX_BITS);
            crate::Runtime::started().abort(1, &message)
        };
        let chunk: &'static Chunk = Box::leak(Box::new(std::array::from_fn(|index| Slot {
            pending: AtomicU8::new(0),
            holders: AtomicU8::new(0),
            id: AtomicU32::new((number * CHUNK_SLOTS + index) as u32 | RETIRED),
            about: UnsafeCell::new((Context::SELF, Origin::Task)),
            status: UnsafeCell::new(Status::DONE),
        })));
        place.store(ptr::from_ref(chunk).cast_mut(), Release);
        self.made += CHUNK_SLOTS;
        self.free.extend(chunk[1..].iter().rev());
        &chunk[0]
    }
}
