//! A notice board, on which the ranks of one communicator and node run their collectives.
//!
//! All members count the same rounds. In each, a member may post one note at its own desk, for readers
//! that it names, and read the notes that were posted for it. A desk holds the notes of [`SLOTS`] rounds,
//! and a slot is used again once its readers have finished that round. Every word has one writer, so
//! nothing here takes a lock or a locked instruction, and nothing here waits.
#![allow(unsafe_code)]

use std::{cell::UnsafeCell, ops::Range, slice};

use crate::{
    Region,
    sync::{
        Watched,
        atomic::{
            AtomicU64,
            Ordering::{Acquire, Relaxed, Release},
        },
    },
};

/// How many rounds an author may be ahead of its readers.
pub const SLOTS: usize = if cfg!(loom) { 2 } else { 8 };
/// The longest note. Author and reader each keep one in their first-level cache.
pub const SHEET_BYTES: usize = if cfg!(loom) { 128 } else { 32 << 10 };
/// A note this short travels with its stamp, in the pair of cache lines that processors fetch together.
const SHORT_BYTES: usize = 112;

/// One member's part of the board. All zeros is its initial state.
#[repr(C)]
pub struct Desk {
    slots: [Slot; SLOTS],
    progress: Progress,
    sheets: [Sheet; SLOTS],
}

#[repr(C, align(128))]
struct Slot {
    /// The round of the note. Rounds count from 1.
    stamp: AtomicU64,
    subject: AtomicU64,
    short: UnsafeCell<[u8; SHORT_BYTES]>,
    text: Watched,
}

#[derive(Default)]
#[repr(C, align(128))]
struct Progress {
    /// The member has read all that it will of this round and those before.
    finished: AtomicU64,
    /// The last round in which the member had to wait for long, and that round's subject.
    stalled_round: AtomicU64,
    stalled_subject: AtomicU64,
}

#[cfg_attr(not(loom), repr(C, align(4096)))]
struct Sheet(UnsafeCell<[u8; SHEET_BYTES]>);

// SAFETY: stamps and `finished` order all access to the notes; see `Seat::new`.
unsafe impl Sync for Desk {}

impl Default for Desk {
    fn default() -> Self {
        let slot = |_| Slot {
            stamp: AtomicU64::new(0),
            subject: AtomicU64::new(0),
            short: UnsafeCell::new([0; SHORT_BYTES]),
            text: Watched::default(),
        };
        Self {
            slots: std::array::from_fn(slot),
            progress: Progress::default(),
            sheets: std::array::from_fn(|_| Sheet(UnsafeCell::new([0; SHEET_BYTES]))),
        }
    }
}

impl Desk {
    #[inline]
    fn slot(&self, round: u64) -> &Slot {
        &self.slots[round as usize % SLOTS]
    }

    /// Where the note of `round` lies if it has `bytes` bytes.
    #[inline]
    fn text(&self, round: u64, bytes: usize) -> *mut u8 {
        assert!(bytes <= SHEET_BYTES);
        if bytes <= SHORT_BYTES {
            self.slot(round).short.get().cast()
        } else {
            self.sheets[round as usize % SLOTS].0.get().cast()
        }
    }
}

/// What a round is for, in the members' own code. They should all give the same.
pub type Subject = u64;

/// What a reader finds at an author's desk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sighting {
    /// Nothing yet.
    Absent,
    /// The author is in this round, or was, with this subject.
    Posted(Subject),
    /// The author went past this round without posting for us.
    Skipped,
}

/// A round, and the members that must finish it or are known to have.
#[derive(Clone, Default)]
struct Readership {
    round: u64,
    members: Range<usize>,
}

/// One member's hold on the board.
pub struct Seat {
    desks: &'static [Desk],
    me: usize,
    /// The round that we are reading.
    round: u64,
    /// Who was to read the last note in each of our slots.
    awaited: [Readership; SLOTS],
    /// The last thing that we learnt of others' progress. It saves fetching their cache lines.
    known: Readership,
    /// What [`Seat::has_news_of`] last saw.
    glimpsed: u64,
    /// Keeps `desks` mapped.
    _region: Option<Region>,
}

impl Seat {
    /// Sits down as member `me`.
    ///
    /// # Safety
    /// The desks are new and nobody else takes this seat. A member reads a note only after it has seen
    /// it [`Sighting::Posted`], and only if the author named it as a reader.
    pub unsafe fn new(desks: &'static [Desk], me: usize) -> Self {
        Self {
            desks,
            me,
            round: 1,
            awaited: Default::default(),
            known: Readership::default(),
            glimpsed: 0,
            _region: None,
        }
    }

    /// Sits down at the desks that fill `region`.
    ///
    /// # Safety
    /// As for [`Seat::new`], and the region was allocated for this board.
    pub unsafe fn in_region(region: Region, me: usize) -> Self {
        // SAFETY: fresh pages are aligned and zeroed. The slice is never lent for longer than the seat, and
        // so the region, lives.
        let desks =
            unsafe { slice::from_raw_parts(region.as_ptr().cast(), region.len() / size_of::<Desk>()) };
        // SAFETY: passed on from the caller.
        Self { _region: Some(region), ..unsafe { Self::new(desks, me) } }
    }

    /// The round that we are reading.
    #[inline]
    pub fn round(&self) -> u64 {
        self.round
    }

    /// A member that has yet to read the note whose slot `round` will take.
    #[inline]
    pub fn laggard(&mut self, round: u64) -> Option<usize> {
        let (awaited, known) = (&self.awaited[round as usize % SLOTS], &self.known);
        let is_covered =
            known.members.start <= awaited.members.start && awaited.members.end <= known.members.end;
        if is_covered && awaited.round <= known.round {
            return None;
        }
        let mut slowest: u64 = u64::MAX;
        for member in awaited.members.clone() {
            // Pairs with the store in `finish`: the member's reads precede our next write.
            slowest = slowest.min(self.desks[member].progress.finished.load(Acquire));
            if slowest < awaited.round {
                return Some(member);
            }
        }
        self.known = Readership { round: slowest, members: awaited.members.clone() };
        None
    }

    /// Posts the note of `round`, this one or a later, if no [`Seat::laggard`] is in the way.
    #[inline(always)]
    pub fn post(
        &mut self,
        round: u64,
        subject: Subject,
        readers: Range<usize>,
        bytes: usize,
        write: impl FnOnce(&mut [u8]),
    ) -> bool {
        if self.laggard(round).is_some() {
            return false;
        }
        let desk: &Desk = &self.desks[self.me];
        let slot: &Slot = desk.slot(round);
        slot.text.write();
        // SAFETY: only we write at our desk, and the slot's last readers have finished with it.
        write(unsafe { slice::from_raw_parts_mut(desk.text(round, bytes), bytes) });
        slot.subject.store(subject, Relaxed);
        // Pairs with the load in `look`; publishes the text and the subject.
        slot.stamp.store(round, Release);
        self.awaited[round as usize % SLOTS] = Readership { round, members: readers };
        true
    }

    /// Looks for `author`'s note of this round.
    #[inline]
    pub fn look(&self, author: usize) -> Sighting {
        let slot: &Slot = self.desks[author].slot(self.round);
        if slot.stamp.load(Acquire) == self.round {
            Sighting::Posted(slot.subject.load(Relaxed))
        } else {
            Sighting::Absent
        }
    }

    /// Like [`Seat::look`], but also finds out if the note will never come: the author has gone past this
    /// round, or is itself stalled in it with another subject. It costs the author a cache miss.
    #[cold]
    pub fn investigate(&self, author: usize, subject: Subject) -> Sighting {
        let (ours, theirs) = (&self.desks[self.me].progress, &self.desks[author].progress);
        if ours.stalled_round.load(Relaxed) != self.round {
            ours.stalled_subject.store(subject, Release);
            ours.stalled_round.store(self.round, Release);
        }
        let is_past: bool = theirs.finished.load(Acquire) >= self.round;
        let is_stalled: bool = theirs.stalled_round.load(Acquire) == self.round;
        let their_subject: Subject = theirs.stalled_subject.load(Acquire);
        // Looked at last: if those loads saw a later round, this sees whatever was posted in ours.
        match self.look(author) {
            Sighting::Absent if is_stalled && their_subject != subject => Sighting::Posted(their_subject),
            Sighting::Absent if is_past => Sighting::Skipped,
            sighting => sighting,
        }
    }

    /// The text of `author`'s note of this round, which has `bytes` bytes.
    #[inline]
    pub fn read(&self, author: usize, bytes: usize) -> &[u8] {
        let desk: &Desk = &self.desks[author];
        desk.slot(self.round).text.read();
        // SAFETY: the author leaves the note alone until we finish the round, which ends this borrow.
        unsafe { slice::from_raw_parts(desk.text(self.round, bytes), bytes) }
    }

    /// Fetches the progress of `member`. If it is news, the line came from that member's cache.
    pub fn has_news_of(&mut self, member: usize) -> bool {
        let finished: u64 = self.desks[member].progress.finished.load(Relaxed);
        std::mem::replace(&mut self.glimpsed, finished) != finished && finished != self.known.round
    }

    /// Lets go of this round's notes and moves to the next round.
    #[inline]
    pub fn finish(&mut self) {
        self.desks[self.me].progress.finished.store(self.round, Release);
        self.round += 1;
    }

    /// Takes note that every member has finished the rounds before `round`.
    ///
    /// # Safety
    /// Notes that we have seen, at first hand or through others, prove it.
    #[inline]
    pub unsafe fn all_have_reached(&mut self, round: u64) {
        self.known = Readership { round: round - 1, members: 0..self.desks.len() };
    }
}
