//! Surveys the ranks, for those who ask and to find deadlocks, as a state machine with no sockets and no clock.
//!
//! A healthy job is never surveyed: a proxy first has to say that one of its ranks waits long. If that survey
//! looks like a deadlock, a second one has to prove it.

mod deadlock;
mod explanation;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use obelia_proxy::control::{Down, Life, Sighting, WorldId};

use super::census::Census;

/// The least time between surveys that nobody asked for. A waiting rank looks for work at least twice in it.
const PAUSE: Duration = Duration::from_millis(1200);

/// What each rank adds to that pause, so that surveys stay a small load on a large job.
const PAUSE_PER_RANK: Duration = Duration::from_micros(50);

/// How long a survey waits for the next node.
const PATIENCE: Duration = Duration::from_secs(2);

/// The ranks that answered a survey, by world and rank.
pub type Survey = BTreeMap<(WorldId, u32), Life>;

/// A survey that is under way.
struct Round {
    seen: Survey,
    expected: usize,
    deadline: Instant,
}

#[derive(Default)]
pub struct Hangs {
    rounds: u64,
    round: Option<Round>,
    /// When the next survey is due.
    next: Option<Instant>,
    /// Before this time, no survey is made unasked.
    rest_until: Option<Instant>,
    /// The last survey, if it looked like a deadlock.
    suspect: Option<Survey>,
    /// What the user was told of the deadlock, if one has been found.
    pub deadlock: Option<String>,
}

/// What has come of a survey.
pub struct Findings {
    pub survey: Survey,
    /// Whether it has just proven a deadlock.
    pub is_deadlocked: bool,
}

impl Hangs {
    /// Notes that some rank waits long.
    pub fn suspect(&mut self, now: Instant) {
        if self.deadlock.is_none() {
            self.next = self.next.or(self.rest_until.max(Some(now)));
        }
    }

    /// Has a survey made at once, unless one is under way.
    pub fn request(&mut self, now: Instant) {
        if self.round.is_none() {
            self.next = Some(now);
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.round.as_ref().map(|round| round.deadline).or(self.next)
    }

    /// The message that starts a survey, if one is due.
    pub fn start(&mut self, census: &Census, now: Instant) -> Option<Down> {
        self.next.take_if(|next| *next <= now && self.round.is_none())?;
        let expected = census.worlds.iter().map(|record| record.world.size() as usize).sum();
        self.round = Some(Round { seen: Survey::new(), expected, deadline: now + PATIENCE });
        self.rounds += 1;
        Some(Down::Survey(self.rounds))
    }

    /// Takes one node's answer.
    pub fn hear(&mut self, number: u64, sightings: Vec<Sighting>, now: Instant) {
        if let Some(round) = self.round.as_mut().filter(|_| number == self.rounds) {
            round.seen.extend(sightings.into_iter().map(|each| ((each.world, each.rank), each.life)));
            round.deadline = if round.seen.len() >= round.expected { now } else { now + PATIENCE };
        }
    }

    /// Ends the survey, if all have answered or the time is up.
    pub fn finish(&mut self, census: &Census, now: Instant) -> Option<Findings> {
        let Round { seen: survey, expected, .. } = self.round.take_if(|round| round.deadline <= now)?;
        let rest_until = now + PAUSE + PAUSE_PER_RANK * expected as u32;
        self.rest_until = Some(rest_until);
        self.next = self.next.map(|_| rest_until);
        let earlier = self.suspect.take();
        if self.deadlock.is_some() {
            return Some(Findings { survey, is_deadlocked: false });
        }
        // A node that did not answer may hold the rest of a deadlock.
        let mut is_suspect = survey.len() < expected;
        for world in census.worlds.iter().map(|record| &record.world) {
            let find = |earlier| deadlock::find(world.id, world.size(), &survey, earlier);
            if find(None).is_some() {
                is_suspect = true;
                let stuck = earlier.as_ref().and_then(|earlier| find(Some(earlier)));
                self.deadlock = self.deadlock.take().or(stuck.map(|stuck| explanation::of(world.id, &stuck)));
            }
        }
        if is_suspect && self.deadlock.is_none() {
            (self.suspect, self.next) = (Some(survey.clone()), Some(rest_until));
        }
        Some(Findings { survey, is_deadlocked: self.deadlock.is_some() })
    }
}
