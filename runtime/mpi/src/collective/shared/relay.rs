//! The pipeline behind every collective on a board.
#![allow(unsafe_code)]

use std::{
    ops::Range,
    task::{Poll, ready},
};

use obelia_datatype::Buffer;
use obelia_segment::{
    board::{SHEET_BYTES, SLOTS, Seat},
    copy,
};

use super::{Board, tiers::Authors};
use crate::collective::memory::within;

/// Data is cut into about this many pieces, so that readers start while the author still writes.
const PIECES: usize = 4;
/// A smaller piece does not pay for its stamp.
const LEAST_PIECE_BYTES: usize = 8 << 10;
/// From here on, a piece reaches a distant reader sooner through memory than out of our cache.
const STREAMED_BYTES: usize = 4 << 10;
/// The distance to the readers is measured in one of this many rounds. A prime falls on every part of a loop.
const ROUNDS_PER_MEASUREMENT: u64 = 17;

/// Our part in one relay. All members give the same `bytes`, `unit` and `is_personal`.
pub(super) struct Route {
    /// The length of the longest block.
    pub bytes: usize,
    /// A piece is a multiple of this.
    pub unit: usize,
    /// Whether an author has a different block for each other member, rather than one for all.
    pub is_personal: bool,
    /// Whom we post for, if anybody.
    pub readers: Range<usize>,
    /// Whom we read.
    pub authors: Authors,
}

impl Route {
    #[inline(always)]
    pub fn new(bytes: usize, readers: Range<usize>, authors: Authors) -> Self {
        Self { bytes, unit: 1, is_personal: false, readers, authors }
    }

    #[inline(always)]
    pub fn personal(self) -> Self {
        Self { is_personal: true, ..self }
    }

    #[inline(always)]
    fn cut(&self, members: usize) -> Cut {
        let lanes: usize = if self.is_personal { members - 1 } else { 1 };
        if self.bytes <= LEAST_PIECE_BYTES && self.bytes * lanes <= SHEET_BYTES {
            return Cut { lanes, piece: self.bytes, rounds: 1 };
        }
        let most: usize = (self.bytes / PIECES).max(LEAST_PIECE_BYTES).min(SHEET_BYTES / lanes);
        let piece: usize = most - most % if most >= 64 * self.unit { 64 * self.unit } else { self.unit };
        Cut { lanes, piece, rounds: self.bytes.div_ceil(piece) }
    }
}

/// How blocks are cut into notes. A note holds one piece in each of its lanes.
#[derive(Clone, Copy)]
struct Cut {
    lanes: usize,
    piece: usize,
    rounds: usize,
}

impl Cut {
    #[inline(always)]
    fn span(self, round: usize) -> Range<usize> {
        round * self.piece..(round + 1) * self.piece
    }
}

/// One round's notes, as one reader sees them.
pub(super) struct Notes<'a> {
    /// Which bytes of the blocks they hold. It may reach past the end of a block.
    pub span: Range<usize>,
    seat: &'a Seat,
    cut: Cut,
    me: usize,
}

impl Notes<'_> {
    /// The piece that `author` posted for us.
    #[inline(always)]
    pub fn of(&self, author: usize) -> &[u8] {
        let lane: usize = if self.cut.lanes == 1 { 0 } else { self.me - usize::from(self.me > author) };
        &self.seat.read(author, self.cut.lanes * self.cut.piece)[self.cut.span(lane)]
    }

    /// Copies the piece of `author` into `block`.
    #[inline(always)]
    pub fn deliver(&self, author: usize, block: &Buffer) {
        let span: Range<usize> = within(block, &self.span);
        block.unpack(span.start, &self.of(author)[..span.len()]);
    }
}

/// How far the current relay has come.
#[derive(Default)]
pub(super) struct Cursor {
    round: usize,
    /// How many rounds we have posted.
    posted: usize,
    /// How many of this round's notes we have seen.
    heard: usize,
    /// How many rounds have had their `meanwhile`.
    overlapped: usize,
}

impl Board {
    /// Posts the `outgoing` block for each reader, and hands each round's notes to `read`.
    /// `meanwhile` is for work on the same span that needs no note, and so can hide the wait for them.
    #[inline(always)]
    pub(super) fn relay(
        &mut self,
        route: Route,
        outgoing: impl Fn(usize) -> Buffer,
        meanwhile: impl Fn(&Range<usize>),
        read: impl Fn(&Notes<'_>),
    ) -> Poll<()> {
        let (me, cut) = (self.me, route.cut(self.size));
        let Route { bytes, authors, .. } = &route;
        loop {
            let round: usize = self.cursor.round;
            if !route.readers.is_empty() {
                ready!(self.post_ahead(&route, cut, &outgoing));
            }
            if self.cursor.overlapped == round {
                meanwhile(&cut.span(round));
                self.cursor.overlapped += 1;
            }
            while self.cursor.heard < authors.places.len() {
                let author: usize = authors.member(authors.places.start + self.cursor.heard);
                if author != me {
                    ready!(self.await_note(author, *bytes));
                }
                self.cursor.heard += 1;
            }
            if !authors.is_empty() && !self.visit.has_failed() {
                read(&Notes { span: cut.span(round), seat: &self.seat, cut, me });
                if let Some(depth) = authors.speak_for_all.filter(|_| round == 0) {
                    // SAFETY: through `depth` rounds of a tree, the authors have heard from every member.
                    unsafe { self.seat.all_have_reached(self.seat.round() - depth) };
                }
            }
            self.seat.finish();
            self.wake(authors.members());
            if round + 1 == cut.rounds {
                self.cursor = Cursor::default();
                return Poll::Ready(());
            }
            (self.cursor.round, self.cursor.heard) = (round + 1, 0);
        }
    }

    /// This round's note must go up, or its readers would wait for ever. Later ones do while there is room.
    #[inline(always)]
    fn post_ahead(&mut self, route: &Route, cut: Cut, outgoing: &impl Fn(usize) -> Buffer) -> Poll<()> {
        let (me, round) = (self.me, self.cursor.round);
        while self.cursor.posted < cut.rounds.min(round + SLOTS) {
            let posted: usize = self.cursor.posted;
            let number: u64 = self.seat.round() + (posted - round) as u64;
            let is_streamed: bool = cut.piece >= STREAMED_BYTES && self.is_far_from(&route.readers, number);
            let write = |text: &mut [u8]| {
                for lane in 0..cut.lanes {
                    let block: Buffer = outgoing(lane + usize::from(lane >= me));
                    fill(&mut text[cut.span(lane)], &block, &cut.span(posted), is_streamed);
                }
            };
            let subject = self.visit.subject(route.bytes);
            if self.seat.post(number, subject, route.readers.clone(), cut.lanes * cut.piece, write) {
                self.wake(route.readers.clone());
                self.cursor.posted += 1;
            } else if posted == round {
                ready!(self.await_slot(number));
            } else {
                break;
            }
        }
        Poll::Ready(())
    }

    /// On a crowded node many readers share our cache, whatever the distance to the others.
    fn is_far_from(&mut self, readers: &Range<usize>, round: u64) -> bool {
        if round.is_multiple_of(ROUNDS_PER_MEASUREMENT) && !self.runtime.is_crowded() {
            let reader: usize = if readers.len() == 1 { readers.start } else { (self.me + 1) % self.size };
            self.distance.time(|| self.seat.has_news_of(reader));
        }
        self.distance.is_far()
    }

    #[inline(always)]
    fn wake(&self, members: impl Iterator<Item = usize>) {
        self.runtime.wake_all(members.map(|member| self.members.peer(member as u32)));
    }
}

/// Writes the bytes in `span` of `block` into a lane of a note.
#[inline(always)]
fn fill(lane: &mut [u8], block: &Buffer, span: &Range<usize>, is_streamed: bool) {
    let span: Range<usize> = within(block, span);
    let lane: &mut [u8] = &mut lane[..span.len()];
    match block.contiguous().filter(|_| is_streamed && !span.is_empty()) {
        // SAFETY: the span is within the block, whose maker vouched for it.
        Some(base) => {
            copy::stream(lane, unsafe { std::slice::from_raw_parts(base.add(span.start), span.len()) })
        }
        None => block.pack(span.start, lane),
    }
}
