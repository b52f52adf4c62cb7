//! The pipeline behind every collective on a board.
#![allow(unsafe_code)]

use std::{future::poll_fn, hint::spin_loop, ops::Range, task::Poll};

use obelia_datatype::Buffer;
use obelia_segment::board::{SHEET_BYTES, SLOTS, Seat, Sighting, Subject};

use super::{Board, tiers::Authors};
use crate::{
    Class, Error,
    collective::{call::Style, memory::within, signature::Signature},
};

/// Data is cut into about this many pieces, so that readers start while the author still writes.
const PIECES: usize = 4;
/// A smaller piece does not pay for its stamp.
const LEAST_PIECE_BYTES: usize = 8 << 10;
/// How often a blocking call with a core of its own looks at a stamp before it lets the runtime make progress.
const SPINS: u32 = 100;
/// How many times a note is found absent before we ask why.
const PATIENCE: u32 = 32;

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
    #[inline]
    pub fn new(bytes: usize, readers: Range<usize>, authors: Authors) -> Self {
        Self { bytes, unit: 1, is_personal: false, readers, authors }
    }

    #[inline]
    pub fn personal(self) -> Self {
        Self { is_personal: true, ..self }
    }

    #[inline]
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
    #[inline]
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
    #[inline]
    pub fn of(&self, author: usize) -> &[u8] {
        let lane: usize = if self.cut.lanes == 1 { 0 } else { self.me - usize::from(self.me > author) };
        &self.seat.read(author, self.cut.lanes * self.cut.piece)[self.cut.span(lane)]
    }

    /// Copies the piece of `author` into `block`.
    #[inline]
    pub fn deliver(&self, author: usize, block: &Buffer) {
        let span: Range<usize> = within(block, &self.span);
        block.unpack(span.start, &self.of(author)[..span.len()]);
    }
}

impl Board<'_> {
    /// Posts the `outgoing` block for each reader, and hands each round's notes to `read`.
    /// `meanwhile` is for work on the same span that needs no note, and so can hide the wait for them.
    #[inline]
    pub(super) async fn relay(
        &mut self,
        route: Route,
        outgoing: impl Fn(usize) -> Buffer,
        meanwhile: impl Fn(&Range<usize>),
        read: impl Fn(&Notes<'_>),
    ) {
        let (me, size) = (self.team.me, self.team.size);
        let (cut, subject, first) = (route.cut(size), self.subject(route.bytes), self.seat.round());
        let mut posted: usize = if route.readers.is_empty() { cut.rounds } else { 0 };
        for round in 0..cut.rounds {
            // This round's note must go up, or its readers would wait for ever. Later ones may.
            while posted < cut.rounds.min(round + SLOTS) {
                let (number, span) = (first + posted as u64, cut.span(posted));
                let write =
                    |text: &mut [u8]| fill(text, cut, &span, |lane| outgoing(lane + usize::from(lane >= me)));
                if self.seat.post(number, subject, route.readers.clone(), cut.lanes * cut.piece, write) {
                    self.wake(route.readers.clone());
                    posted += 1;
                } else if posted == round {
                    self.await_slot(number).await;
                } else {
                    break;
                }
            }
            meanwhile(&cut.span(round));
            for author in route.authors.members().filter(|&author| author != me) {
                if self.seat.look(author) != Sighting::Posted(subject) {
                    self.await_note(author, subject, route.bytes).await;
                }
            }
            if !route.authors.is_empty() && !self.team.call.has_failed() {
                read(&Notes { span: cut.span(round), seat: self.seat, cut, me });
                if let Some(depth) = route.authors.speak_for_all.filter(|_| round == 0) {
                    // SAFETY: through `depth` rounds of a tree, the authors have heard from every member.
                    unsafe { self.seat.all_have_reached(first - depth) };
                }
            }
            self.seat.finish();
            self.wake(route.authors.members());
        }
    }

    #[inline]
    fn wake(&self, members: impl Iterator<Item = usize>) {
        self.team.call.comm.runtime().wake_all(members.map(|member| self.team.peer(member)));
    }

    /// Polls `attempt` until it gives a value. It is told how many polls came to nothing.
    #[inline]
    async fn until<T>(&mut self, mut attempt: impl FnMut(&mut Seat, u32) -> Result<T, usize>) -> T {
        let runtime = self.team.call.comm.runtime();
        let mut spins: u32 =
            if self.team.call.style == Style::Blocking && !runtime.is_crowded() { SPINS } else { 0 };
        let mut polls: u32 = 0;
        poll_fn(|_| {
            for _ in 0..std::mem::take(&mut spins) {
                match attempt(self.seat, 0) {
                    Ok(value) => return Poll::Ready(value),
                    Err(_) => spin_loop(),
                }
            }
            polls = polls.saturating_add(1);
            attempt(self.seat, polls).map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    async fn await_slot(&mut self, round: u64) {
        self.until(|seat, _| seat.laggard(round).map_or(Ok(()), Err)).await;
    }

    #[inline]
    async fn await_note(&mut self, author: usize, subject: Subject, bytes: usize) {
        let look = |seat: &mut Seat, polls: u32| {
            let sighting =
                if polls < PATIENCE { seat.look(author) } else { seat.investigate(author, subject) };
            if sighting == Sighting::Absent { Err(author) } else { Ok(sighting) }
        };
        let sighting: Sighting = self.until(look).await;
        if sighting != Sighting::Posted(subject) {
            self.report(author, sighting, bytes);
        }
    }

    /// The signature, and the low bits of the size and of the call's number.
    #[inline]
    fn subject(&self, bytes: usize) -> Subject {
        let call = self.team.call;
        (bytes as u64) << SIZE_SHIFT
            | (call.number & 0x3f) << Signature::BITS
            | u64::from(call.signature.to_bits())
    }

    #[cold]
    fn report(&self, author: usize, sighting: Sighting, bytes: usize) {
        let (call, rank) = (self.team.call, self.team.rank(author) as usize);
        if let Sighting::Posted(subject) = sighting {
            let theirs: Signature = Signature::from_bits(subject as u32);
            if theirs != call.signature {
                return call.fail(call.signature.conflict(rank, theirs));
            }
            if subject as u32 == self.subject(bytes) as u32 {
                call.check_size(rank, (subject >> SIZE_SHIFT) as usize, bytes);
            }
        }
        let message = format!("collectives do not match: rank {rank} is not in our {}", call.signature);
        call.fail(Error::new(Class::NotSame, message));
    }
}

const SIZE_SHIFT: u32 = 32;

/// Writes one note: the bytes in `span` of each lane's block.
#[inline]
fn fill(text: &mut [u8], cut: Cut, span: &Range<usize>, block_of: impl Fn(usize) -> Buffer) {
    for lane in 0..cut.lanes {
        let block: Buffer = block_of(lane);
        let span: Range<usize> = within(&block, span);
        block.pack(span.start, &mut text[cut.span(lane)][..span.len()]);
    }
}
