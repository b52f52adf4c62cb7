//! A queue of frames from one writer to one reader.
//!
//! Each frame has a slot of one cache line, which holds its label, its head and a short body. Longer
//! bodies lie in a circular data area, at offsets that both sides derive from the lengths alone. The
//! reader watches only the next slot's label, and the writer reads the reader's position only when it
//! seems to be out of room, so a short frame moves exactly one line.
#![allow(unsafe_code)]

use std::{cell::UnsafeCell, slice};

use zerocopy::IntoBytes;

use crate::copy;
use crate::sync::{
    Watched,
    atomic::{AtomicU64, Ordering},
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
    /// The bits of a [`Label`].
    label: AtomicU64,
    content: UnsafeCell<Content>,
    watched: Watched,
}

/// The head, and then a short body.
type Content = [u64; 7];

/// The word of a slot that says what it holds.
#[derive(Clone, Copy)]
struct Label {
    stamp: u8,
    is_streamed: bool,
    length: u16,
    /// The sender; or, if the slot was streamed, the checksum of its content.
    extra: u32,
}

impl Label {
    #[inline(always)]
    fn to_bits(self) -> u64 {
        u64::from(self.stamp)
            | u64::from(self.is_streamed) << 8
            | u64::from(self.length) << 16
            | u64::from(self.extra) << 32
    }

    #[inline(always)]
    fn from_bits(bits: u64) -> Self {
        Self {
            stamp: bits as u8,
            is_streamed: bits >> 8 & 1 == 1,
            length: (bits >> 16) as u16,
            extra: (bits >> 32) as u32,
        }
    }
}

/// Tells a frame from the one that its slot held a lap before, and is not zero in the first lap.
#[inline(always)]
fn stamp(frame: u32) -> u8 {
    (frame / SLOTS + 1) as u8
}

/// A streamed line arrives in one piece in practice, but no processor promises that.
#[inline(always)]
fn checksum(content: &Content) -> u32 {
    let terms = content
        .iter()
        .zip(1u64..)
        .map(|(word, at)| word.wrapping_mul(0x9e37_79b9_7f4a_7c15u64.wrapping_mul(2 * at + 1)));
    (terms.fold(0, u64::wrapping_add) >> 32) as u32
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

    /// Appends a frame of at most [`INLINE_BYTES`], unless the ring was full at the last [`Self::refresh`].
    /// Without a `sender`, the slot is streamed past the caches, for a reader that knows who writes.
    #[inline(always)]
    pub fn push_short(&mut self, sender: Option<u16>, [first, second, third]: Head, body: &[u8]) -> bool {
        let Some(slot) = self.free_slot() else { return false };
        let [a, b, c, d] = copy::to_words(body);
        let content = [first, second, third, a, b, c, d];
        let extra = sender.map_or_else(|| checksum(&content), u32::from);
        let label = self.next_label(sender.is_none(), body.len(), extra);
        #[cfg(not(loom))]
        if sender.is_none() {
            // SAFETY: the slot is one line, and ours until the label. The reader checks that it has all of it.
            unsafe { copy::stream_line(std::ptr::from_ref(slot).cast_mut().cast(), label, content) };
            return true;
        }
        // SAFETY: the reader has reported this slot free and touches it again only after the label.
        unsafe { *slot.content.get() = content };
        // Pairs with the reader's acquire load of the label; publishes the slot.
        slot.label.store(label, Ordering::Release);
        true
    }

    /// Appends a frame whose body `fill` writes, unless the ring was full at the last [`Self::refresh`].
    ///
    /// # Panics
    /// If `length` is over [`MAX_BODY`].
    #[inline]
    pub fn push(&mut self, sender: u16, head: Head, length: usize, fill: impl FnOnce(&mut [u8])) -> bool {
        if length <= INLINE_BYTES {
            let body = &mut [0; INLINE_BYTES][..length];
            fill(body);
            return self.push_short(Some(sender), head, body);
        }
        assert!(length <= MAX_BODY);
        let (start, end) = self.cursor.written.span(length);
        let has_room = end.wrapping_sub(self.cursor.read.bytes) <= DATA_BYTES;
        let Some(slot) = has_room.then(|| self.free_slot()).flatten() else { return false };
        let (body, lines) = self.ring.body(start, length);
        lines.iter().for_each(Watched::write);
        // SAFETY: `span` keeps the range inside the area, and the reader has reported it free.
        fill(unsafe { slice::from_raw_parts_mut(body, length) });
        self.cursor.written.bytes = end;
        // SAFETY: as in `push_short`. The content starts with the head.
        unsafe { slot.content.get().cast::<Head>().write(head) };
        // As in `push_short`; publishes the body too.
        slot.label.store(self.next_label(false, length, sender.into()), Ordering::Release);
        true
    }

    #[inline(always)]
    fn free_slot(&self) -> Option<&'a Slot> {
        let Cursor { written, read } = self.cursor;
        let slot =
            (written.frames.wrapping_sub(read.frames) < SLOTS).then(|| self.ring.slot(written.frames))?;
        slot.watched.write();
        Some(slot)
    }

    #[inline(always)]
    fn next_label(&mut self, is_streamed: bool, length: usize, extra: u32) -> u64 {
        let frame = self.cursor.written.frames;
        self.cursor.written.frames = frame.wrapping_add(1);
        Label { stamp: stamp(frame), is_streamed, length: length as u16, extra }.to_bits()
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
    /// The writer's index on the node, unless it left that out.
    pub sender: Option<u16>,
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
        self.next_label().is_some()
    }

    #[inline(always)]
    fn next_label(&self) -> Option<Label> {
        // Pairs with the writer's release store of the label.
        let label = Label::from_bits(self.ring.slot(self.read.frames).label.load(Ordering::Acquire));
        (label.stamp == stamp(self.read.frames)).then_some(label)
    }

    /// Starts to fetch the slots that lie this far ahead, for a reader that expects a burst.
    #[inline(always)]
    pub fn prefetch(&self, ahead: std::ops::Range<u32>) {
        ahead.for_each(|ahead| copy::prefetch(self.ring.slot(self.read.frames.wrapping_add(ahead))));
    }

    /// Lends the next frame to `take`, and frees it. Also tells whether the writer was given room.
    #[inline(always)]
    pub fn pop<T>(&mut self, take: impl FnOnce(Frame<'_>) -> T) -> Option<(T, bool)> {
        self.pop_if(
            #[inline(always)]
            |frame| Some(take(frame)),
        )
    }

    /// As [`Self::pop`], but the frame stays if `take` declines it.
    #[inline(always)]
    pub fn pop_if<T>(&mut self, take: impl FnOnce(Frame<'_>) -> Option<T>) -> Option<(T, bool)> {
        let (label, slot) = (self.next_label()?, self.ring.slot(self.read.frames));
        slot.watched.read();
        // SAFETY: the label says that the writer has finished, and it stays away until we report.
        if label.is_streamed && checksum(&unsafe { slot.content.get().read_volatile() }) != label.extra {
            return None;
        }
        // SAFETY: as above.
        let [first, second, third, inline @ ..] = unsafe { &*slot.content.get() };
        let length = usize::from(label.length).min(MAX_BODY);
        let mut end = self.read.bytes;
        let body = if length <= INLINE_BYTES {
            &inline.as_bytes()[..length]
        } else {
            let start;
            (start, end) = self.read.span(length);
            let (body, lines) = self.ring.body(start, length);
            lines.iter().for_each(Watched::read);
            // SAFETY: `span` keeps the range inside the area, and the label covers the body too.
            unsafe { slice::from_raw_parts(body, length) }
        };
        let taken = take(Frame {
            sender: (!label.is_streamed).then_some(label.extra as u16),
            head: [*first, *second, *third],
            body,
        })?;
        self.read = Position { frames: self.read.frames.wrapping_add(1), bytes: end };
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
