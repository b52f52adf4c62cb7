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
}

/// How blocks are cut into notes. A note holds one piece in each of its lanes.
#[derive(Clone, Copy)]
struct Cut {
    lanes: usize,
    piece: usize,
    rounds: usize,
}

impl Cut {
    fn new(bytes: usize, unit: usize, lanes: usize) -> Self {
        if bytes <= LEAST_PIECE_BYTES && bytes * lanes <= SHEET_BYTES {
            return Self { lanes, piece: bytes, rounds: 1 };
        }
        let most: usize = (bytes / PIECES).max(LEAST_PIECE_BYTES).min(SHEET_BYTES / lanes);
        let piece: usize = most - most % if most >= 64 * unit { 64 * unit } else { unit };
        Self { lanes, piece, rounds: bytes.div_ceil(piece) }
    }

    #[inline(always)]
    fn span(self, round: usize) -> Range<usize> {
        round * self.piece..(round + 1) * self.piece
    }
}

/// One round's notes, as one reader sees them.
#[derive(Clone)]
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
        let lanes: usize = if route.is_personal { self.size - 1 } else { 1 };
        if route.bytes < STREAMED_BYTES && route.bytes * lanes <= SHEET_BYTES {
            // The same steps as below, but the compiler knows that there is one round.
            ready!(self.round(
                0,
                &route,
                Cut { lanes, piece: route.bytes, rounds: 1 },
                &outgoing,
                &meanwhile,
                &read
            ));
        } else {
            let cut: Cut = Cut::new(route.bytes, route.unit, lanes);
            while self.cursor.round < cut.rounds {
                ready!(self.round(self.cursor.round, &route, cut, &outgoing, &meanwhile, &read));
                (self.cursor.round, self.cursor.heard) = (self.cursor.round + 1, 0);
            }
        }
        self.cursor = Cursor::default();
        Poll::Ready(())
    }

    #[inline(always)]
    fn round(
        &mut self,
        round: usize,
        route: &Route,
        cut: Cut,
        outgoing: &impl Fn(usize) -> Buffer,
        meanwhile: &impl Fn(&Range<usize>),
        read: &impl Fn(&Notes<'_>),
    ) -> Poll<()> {
        let (me, authors) = (self.me, &route.authors);
        if !route.readers.is_empty() {
            ready!(self.post_ahead(round, route, cut, outgoing));
        }
        if self.cursor.overlapped == round {
            meanwhile(&cut.span(round));
            self.cursor.overlapped += 1;
        }
        for place in authors.places.start + self.cursor.heard..authors.places.end {
            let author: usize = authors.member(place);
            if author != me && self.await_note(author, route.bytes).is_pending() {
                self.cursor.heard = place - authors.places.start;
                return Poll::Pending;
            }
        }
        if !authors.is_empty() && !self.visit.has_failed() {
            read(&Notes { span: cut.span(round), seat: &self.seat, cut, me });
            if let (0, Some(depth)) = (round, authors.speak_for_all) {
                // SAFETY: through `depth` rounds of a tree, the authors have heard from every member.
                unsafe { self.seat.all_have_reached(self.seat.round() - depth) };
            }
        }
        self.seat.finish();
        match authors.run() {
            Some(members) => self.wake(members),
            None => authors.clone().members().for_each(|member| self.wake(member..member + 1)),
        }
        Poll::Ready(())
    }

    /// This round's note must go up, or its readers would wait for ever. Later ones do while there is room.
    #[inline(always)]
    fn post_ahead(
        &mut self,
        round: usize,
        route: &Route,
        cut: Cut,
        outgoing: &impl Fn(usize) -> Buffer,
    ) -> Poll<()> {
        let (me, subject) = (self.me, self.visit.subject(route.bytes));
        let readers = || route.readers.start..route.readers.end;
        while self.cursor.posted < cut.rounds.min(round + SLOTS) {
            let posted: usize = self.cursor.posted;
            let number: u64 = self.seat.round() + (posted - round) as u64;
            let is_streamed: bool = cut.piece >= STREAMED_BYTES && self.is_far_from(readers(), number);
            let has_posted: bool = self.seat.post(
                number,
                subject,
                readers(),
                cut.lanes * cut.piece,
                #[inline(always)]
                |text| {
                    for lane in 0..cut.lanes {
                        let block: Buffer = outgoing(lane + usize::from(lane >= me));
                        fill(&mut text[cut.span(lane)], &block, &cut.span(posted), is_streamed);
                    }
                },
            );
            if has_posted {
                self.cursor.posted = posted + 1;
                self.wake(readers());
            } else if posted == round {
                ready!(self.await_slot(number));
            } else {
                break;
            }
        }
        Poll::Ready(())
    }

    /// On a crowded node many readers share our cache, whatever the distance to the others.
    fn is_far_from(&mut self, readers: Range<usize>, round: u64) -> bool {
        if round.is_multiple_of(ROUNDS_PER_MEASUREMENT) && !self.runtime.is_crowded() {
            let reader: usize = if readers.len() == 1 { readers.start } else { (self.me + 1) % self.size };
            self.distance.time(|| self.seat.has_news_of(reader));
        }
        self.distance.is_far()
    }

    #[inline(never)]
    fn wake(&self, members: Range<usize>) {
        self.runtime.wake_all(members.map(|member| self.members.peer(member as u32)));
    }
}

/// Writes the bytes in `span` of `block` into a lane of a note.
#[inline(always)]
fn fill(lane: &mut [u8], block: &Buffer, span: &Range<usize>, is_streamed: bool) {
    let span: Range<usize> = within(block, span);
    let lane: &mut [u8] = &mut lane[..span.len()];
    match block.contiguous() {
        Some(base) if is_streamed && !span.is_empty() => {
            // SAFETY: the span is within the block, whose maker vouched for it.
            copy::stream(lane, unsafe { std::slice::from_raw_parts(base.add(span.start), span.len()) })
        }
        _ => block.pack(span.start, lane),
    }
}
