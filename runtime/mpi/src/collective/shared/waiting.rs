//! Waiting at a board, and noticing that the others are not in the same collective.

use std::{hint::spin_loop, task::Poll};

use obelia_segment::board::{Seat, Sighting, Subject};

use super::Board;
use crate::{
    Class, Error, Result,
    collective::{call::Style, signature::Signature},
};

/// How often a rank with a core of its own looks at a cache line before it turns to the progress engine:
/// for a few microseconds if it would only wait there, and otherwise for as long as a task takes to set up.
const BLOCKING_SPINS: u32 = 150;
const NONBLOCKING_SPINS: u32 = 16;
/// How many polls find a note absent before we ask why.
const PATIENCE: u32 = 32;

/// The collective that is on a board.
#[derive(Default)]
pub(super) struct Visit {
    /// The signature, and above it the low bits of the call's number.
    identity: u32,
    spins: u32,
    /// How many polls the current wait has taken.
    polls: u32,
    error: Option<Error>,
}

impl Visit {
    #[inline(always)]
    pub fn subject(&self, bytes: usize) -> Subject {
        (bytes as u64) << u32::BITS | u64::from(self.identity)
    }

    #[inline(always)]
    pub fn has_failed(&self) -> bool {
        self.error.is_some()
    }

    fn signature(&self) -> Signature {
        Signature::from_bits(self.identity)
    }
}

impl Board {
    /// Precedes each collective.
    #[inline(always)]
    pub fn begin(&mut self, signature: Signature, number: u64, style: Style) {
        self.visit.identity = (number as u32) << Signature::BITS | signature.to_bits();
        self.visit.spins = match style {
            _ if self.runtime.is_crowded() => 0,
            Style::Blocking => BLOCKING_SPINS,
            Style::Nonblocking => NONBLOCKING_SPINS,
        };
    }

    /// Follows each collective.
    #[inline(always)]
    pub fn outcome(&mut self) -> Result<()> {
        self.visit.error.take().map_or(Ok(()), Err)
    }

    /// Polls for `has_happened`. The first poll of a wait spins.
    #[inline(always)]
    fn watch(&mut self, has_happened: impl Fn(&mut Seat) -> bool) -> Poll<()> {
        let mut spins: u32 = if self.visit.polls == 0 { self.visit.spins } else { 0 };
        while !has_happened(&mut self.seat) {
            if spins == 0 {
                self.visit.polls = self.visit.polls.saturating_add(1);
                return Poll::Pending;
            }
            spins -= 1;
            spin_loop();
        }
        self.visit.polls = 0;
        Poll::Ready(())
    }

    pub(super) fn await_slot(&mut self, round: u64) -> Poll<()> {
        self.watch(|seat| seat.laggard(round).is_none())
    }

    /// Ready also once it is clear that the note we want will never come.
    #[inline(always)]
    pub(super) fn await_note(&mut self, author: usize, bytes: usize) -> Poll<()> {
        let wanted = Sighting::Posted(self.visit.subject(bytes));
        match self.watch(|seat| seat.look(author) == wanted) {
            Poll::Pending if self.visit.polls >= PATIENCE => self.investigate(author, bytes),
            poll => poll,
        }
    }

    #[cold]
    fn investigate(&mut self, author: usize, bytes: usize) -> Poll<()> {
        let (ours, signature) = (self.visit.subject(bytes), self.visit.signature());
        let sighting: Sighting = self.seat.investigate(author, ours);
        let error: Option<Error> = match sighting {
            Sighting::Absent => return Poll::Pending,
            Sighting::Posted(theirs) if theirs == ours => None,
            Sighting::Posted(theirs) if theirs as u32 == ours as u32 => Some(signature.size_conflict(
                self.rank_of(author),
                Some((theirs >> u32::BITS) as usize),
                bytes,
            )),
            Sighting::Posted(theirs) if Signature::from_bits(theirs as u32) != signature => {
                Some(signature.conflict(self.rank_of(author), Signature::from_bits(theirs as u32)))
            }
            _ => {
                let rank: usize = self.rank_of(author);
                Some(Error::new(
                    Class::NotSame,
                    format!("collectives do not match: rank {rank} is not in our {signature}"),
                ))
            }
        };
        (self.visit.polls, self.visit.error) = (0, self.visit.error.take().or(error));
        Poll::Ready(())
    }

    /// Notes that what we send ourselves is not what we expect.
    #[cold]
    pub(super) fn report_own_sizes(&mut self, sent: usize, expected: usize) {
        let error: Error = self.visit.signature().size_conflict(self.rank_of(self.me), Some(sent), expected);
        self.visit.error.get_or_insert(error);
    }

    fn rank_of(&self, member: usize) -> usize {
        self.group.rank_of(self.members.peer(member as u32)).expect("members are of the group") as usize
    }
}
