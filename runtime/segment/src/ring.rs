//! A queue of frames from one writer to one reader.
//!
//! Each frame has a slot of one cache line, which holds its stamp, its head and a short body. Longer
//! bodies lie in a circular data area, at offsets that both sides derive from the lengths alone. The
//! reader watches only the next slot's stamp, and the writer reads the reader's position only when it
//! seems to be out of room, so a short frame moves exactly one line.
#![allow(unsafe_code)]

use std::{cell::UnsafeCell, slice};

use crate::sync::{
    Watched,
    atomic::{AtomicU32, AtomicU64, Ordering},
};

const LINE: usize = 64;
const SLOTS: u32 = if cfg!(loom) { 2 } else { 256 };
const DATA_BYTES: u32 = if cfg!(loom) { 4 * LINE as u32 } else { 256 << 10 };
const DATA_LINES: usize = DATA_BYTES as usize / LINE;
/// The reader reports slots in batches, to leave its line alone while the writer may be polling it.
const REPORT_EVERY: u32 = SLOTS.div_ceil(4);

/// The longest body that shares the head's cache line.
pub const INLINE_BYTES: usize = 32;
/// The longest body. Several fit the data area, so that writer and reader overlap.
pub const MAX_BODY: usize = if cfg!(loom) { 2 * LINE } else { 32 << 10 };

/// The fixed part of a frame.
pub type Head = [u64; 3];

#[derive(Default)]
#[repr(C, align(64))]
struct Slot {
    /// One more than the number of the frame that the slot holds.
    stamp: AtomicU32,
    content: UnsafeCell<Content>,
    watched: Watched,
}

#[derive(Default)]
#[repr(C, packed(4))]
struct Content {
    length: u16,
    sender: u16,
    head: Head,
    inline: [u8; INLINE_BYTES],
}

#[repr(C, align(128))]
struct Data(UnsafeCell<[u8; DATA_BYTES as usize]>);

/// The shared memory of one queue. All zeros is an empty ring.
#[repr(C)]
pub struct Ring {
    data: Data,
    slots: [Slot; SLOTS as usize],
    /// The reader's last reported [`Position`].
    reported: AtomicU64,
    watched_data: [Watched; DATA_LINES],
}

// SAFETY: the cells are reached only through a `Writer` and a `Reader`, which pass each slot and each
// data line back and forth with release stores and acquire loads.
unsafe impl Sync for Ring {}

impl Default for Ring {
    fn default() -> Self {
        Self {
            data: Data(UnsafeCell::new([0; DATA_BYTES as usize])),
            slots: std::array::from_fn(|_| Slot::default()),
            reported: AtomicU64::default(),
            watched_data: std::array::from_fn(|_| Watched::default()),
        }
    }
}

impl Ring {
    #[inline(always)]
    fn slot(&self, frame: u32) -> &Slot {
        &self.slots[(frame % SLOTS) as usize]
    }

    /// Where the long body that starts at the running count `start` lies, and the lines it covers.
    #[inline(always)]
    fn body(&self, start: u32, length: usize) -> (*mut u8, &[Watched]) {
        let offset = (start % DATA_BYTES) as usize;
        let lines = &self.watched_data[offset / LINE..(offset + length).div_ceil(LINE)];
        (self.data.0.get().cast::<u8>().wrapping_add(offset), lines)
    }
}

/// Running counts of frames and of data bytes, which wrap around.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Position {
    frames: u32,
    bytes: u32,
}

impl Position {
    /// The counts at which a long body starts and ends. It skips the end of the area rather than wrap.
    #[inline(always)]
    fn span(self, length: usize) -> (u32, u32) {
        let padded = length.next_multiple_of(LINE) as u32;
        let left = DATA_BYTES - self.bytes % DATA_BYTES;
        let start = if padded > left { self.bytes.wrapping_add(left) } else { self.bytes };
        (start, start.wrapping_add(padded))
    }

    fn to_bits(self) -> u64 {
        u64::from(self.frames) << 32 | u64::from(self.bytes)
    }

    fn from_bits(bits: u64) -> Self {
        Self { frames: (bits >> 32) as u32, bytes: bits as u32 }
    }
}

/// What a writer remembers. All zeros suits an empty ring.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Cursor {
    written: Position,
    read: Position,
}

/// The writing end.
pub struct Writer<'a> {
    ring: &'a Ring,
    pub(crate) cursor: Cursor,
}

impl<'a> Writer<'a> {
    /// # Safety
    /// No other writer of `ring` is in use, and `cursor` is where the last one stopped.
    pub unsafe fn new(ring: &'a Ring, cursor: Cursor) -> Self {
        Self { ring, cursor }
    }

    /// Appends a frame whose body `fill` writes, unless the ring was full at the last [`Self::refresh`].
    ///
    /// # Panics
    /// If `length` is over [`MAX_BODY`].
    #[inline(always)]
    pub fn push(&mut self, sender: u16, head: Head, length: usize, fill: impl FnOnce(&mut [u8])) -> bool {
        let Cursor { written, read } = &mut self.cursor;
        if written.frames.wrapping_sub(read.frames) >= SLOTS {
            return false;
        }
        let slot = self.ring.slot(written.frames);
        if length <= INLINE_BYTES {
            slot.watched.write();
            // SAFETY: the reader has reported this slot free and touches it again only after the stamp.
            fill(unsafe { &mut (&mut (*slot.content.get()).inline)[..length] });
        } else {
            assert!(length <= MAX_BODY);
            let (start, end) = written.span(length);
            if end.wrapping_sub(read.bytes) > DATA_BYTES {
                return false;
            }
            let (body, lines) = self.ring.body(start, length);
            lines.iter().chain([&slot.watched]).for_each(Watched::write);
            // SAFETY: `span` keeps the range inside the area, and the reader has reported it free.
            fill(unsafe { slice::from_raw_parts_mut(body, length) });
            written.bytes = end;
        }
        // SAFETY: the slot is ours until the stamp, as above.
        let content = unsafe { &mut *slot.content.get() };
        (content.length, content.sender, content.head) = (length as u16, sender, head);
        written.frames = written.frames.wrapping_add(1);
        // Pairs with the reader's acquire load of the stamp; publishes the slot and the body.
        slot.stamp.store(written.frames, Ordering::Release);
        true
    }

    /// Learns how far the reader has come, and tells whether that is further than before.
    #[inline]
    pub fn refresh(&mut self) -> bool {
        // Pairs with the reader's release store; what it reports, it has finished reading.
        let read = Position::from_bits(self.ring.reported.load(Ordering::Acquire));
        read != std::mem::replace(&mut self.cursor.read, read)
    }
}

/// A frame, lent straight from the ring.
pub struct Frame<'a> {
    /// The writer's index on the node.
    pub sender: u16,
    /// The fixed part.
    pub head: Head,
    /// The rest.
    pub body: &'a [u8],
}

/// The reading end.
pub struct Reader<'a> {
    ring: &'a Ring,
    read: Position,
}

impl<'a> Reader<'a> {
    /// The most frames that can be waiting.
    pub const CAPACITY: u32 = SLOTS;

    /// # Safety
    /// `ring` has never had another reader.
    pub unsafe fn new(ring: &'a Ring) -> Self {
        Self { ring, read: Position::default() }
    }

    /// Whether a frame waits.
    #[inline(always)]
    pub fn is_ready(&self) -> bool {
        // Pairs with the writer's release store of the stamp.
        self.ring.slot(self.read.frames).stamp.load(Ordering::Acquire) == self.read.frames.wrapping_add(1)
    }

    /// Lends the next frame to `take`, and frees it. Also tells whether the writer was given room.
    #[inline(always)]
    pub fn pop<T>(&mut self, take: impl FnOnce(Frame<'_>) -> T) -> Option<(T, bool)> {
        if !self.is_ready() {
            return None;
        }
        let slot = self.ring.slot(self.read.frames);
        slot.watched.read();
        // SAFETY: the stamp says that the writer has finished, and it stays away until we report.
        let content = unsafe { &*slot.content.get() };
        let length = usize::from(content.length).min(MAX_BODY);
        let body = if length <= INLINE_BYTES {
            &content.inline[..length]
        } else {
            let start;
            (start, self.read.bytes) = self.read.span(length);
            let (body, lines) = self.ring.body(start, length);
            lines.iter().for_each(Watched::read);
            // SAFETY: `span` keeps the range inside the area, and the stamp covers the body too.
            unsafe { slice::from_raw_parts(body, length) }
        };
        let taken = take(Frame { sender: content.sender, head: content.head, body });
        self.read.frames = self.read.frames.wrapping_add(1);
        let report = length > INLINE_BYTES || self.read.frames.is_multiple_of(REPORT_EVERY);
        if report {
            // Pairs with the acquire load in `refresh`; hands back every slot and byte so far.
            self.ring.reported.store(self.read.to_bits(), Ordering::Release);
        }
        Some((taken, report))
    }
}

#[cfg(not(loom))]
const _: () = assert!(size_of::<Slot>() == LINE);
