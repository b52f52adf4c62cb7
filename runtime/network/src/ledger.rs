//! Numbers, acknowledges and resends frames, so that they outlive the lane that they were sent on.
//!
//! Frames travel on the best lane that works. A lane keeps their order, so they carry no number: a
//! status frame says which number comes next on its lane, and the receiver counts from there and
//! drops what it has had. After a change of lane the sender starts again from its oldest
//! unacknowledged frame. This is a state machine, with no transport and no clock.

use std::collections::VecDeque;

use obelia_transport::{Head, Link, SendError};

/// The first word of a status frame's head.
pub const STATUS: u64 = u64::MAX;
/// The sender stops while it keeps this much.
const MAX_KEPT: usize = 4 << 20;
/// The receiver acknowledges after this much.
const ACKNOWLEDGE_AFTER: usize = MAX_KEPT / 16;
/// What a frame counts for beside its body.
const FRAME_COST: usize = 128;

/// A set of lanes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lanes(pub u8);

impl Lanes {
    pub fn first(count: u8) -> Self {
        Self(u8::MAX >> (Link::MAX_LANES - count))
    }

    pub fn insert(&mut self, lane: u8) {
        self.0 |= 1 << lane;
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn best(self) -> Option<u8> {
        (self.0 != 0).then(|| self.0.trailing_zeros() as u8)
    }

    pub fn iter(self) -> impl Iterator<Item = u8> {
        (0..Link::MAX_LANES).filter(move |lane| self.0 >> lane & 1 == 1)
    }
}

impl FromIterator<u8> for Lanes {
    fn from_iter<I: IntoIterator<Item = u8>>(lanes: I) -> Self {
        Self(lanes.into_iter().fold(0, |set, lane| set | 1 << lane))
    }
}

/// The peer's numbers are impossible.
#[derive(Debug)]
pub struct Miscount;

#[derive(Default)]
pub struct Ledger {
    /// The frames that were sent and not acknowledged.
    kept: VecDeque<(Head, Box<[u8]>)>,
    kept_cost: usize,
    /// The number of the first of them.
    acknowledged: u64,
    /// The lane in use, and the number of the next frame to put on it.
    cursor: Option<(u8, u64)>,
    /// How many frames we have delivered.
    delivered: u64,
    /// The number of the next frame to arrive, lane by lane.
    arriving: [u64; Link::MAX_LANES as usize],
    cost_since_status: usize,
    owes_status: bool,
    wants_status: bool,
    /// The lanes on which the peer has yet to hear from us. That is how it learns of them.
    to_introduce: Lanes,
}

impl Ledger {
    pub fn introduce(&mut self, lanes: Lanes) {
        self.to_introduce = lanes;
    }

    /// Sends a frame through `wire` and keeps it. Frames that must be sent again go first.
    pub fn send(
        &mut self,
        head: Head,
        body: &[u8],
        wire: impl FnOnce(u8, Head, &[u8]) -> Result<(), SendError>,
    ) -> Result<(), SendError> {
        let (lane, next) = self.cursor.filter(|&(_, next)| next == self.sent()).ok_or(SendError::Full)?;
        if self.kept_cost >= MAX_KEPT {
            return Err(SendError::Full);
        }
        // A lane that has ended is about to be replaced.
        wire(lane, head, body).map_err(|_| SendError::Full)?;
        self.cursor = Some((lane, next + 1));
        self.kept_cost += FRAME_COST + body.len();
        self.kept.push_back((head, body.into()));
        Ok(())
    }

    /// Counts a frame, and says whether it is new.
    pub fn arrive(&mut self, lane: u8, len: usize) -> Result<bool, Miscount> {
        let number = self.arriving[usize::from(lane)];
        if number > self.delivered {
            return Err(Miscount);
        }
        let is_new = number == self.delivered;
        self.arriving[usize::from(lane)] += 1;
        self.delivered += u64::from(is_new);
        self.cost_since_status += FRAME_COST + len;
        self.owes_status |= self.cost_since_status >= ACKNOWLEDGE_AFTER;
        Ok(is_new)
    }

    /// Takes in a status frame. Returns the lanes that the peer has given up.
    pub fn hear(&mut self, lane: u8, [_, next, delivered]: Head, body: &[u8]) -> Result<Lanes, Miscount> {
        let &[ended, wants_status] = body else { return Err(Miscount) };
        if delivered > self.sent() {
            return Err(Miscount);
        }
        self.arriving[usize::from(lane)] = next;
        self.owes_status |= wants_status != 0;
        let count = delivered.saturating_sub(self.acknowledged);
        self.kept_cost -=
            self.kept.drain(..count as usize).map(|(_, body)| FRAME_COST + body.len()).sum::<usize>();
        self.acknowledged += count;
        // The old lane may have delivered more than we have sent again.
        self.cursor = self.cursor.filter(|&(_, next)| next >= self.acknowledged);
        Ok(Lanes(ended))
    }

    /// A lane has ended. Any status frame may have been lost with it, so all is said again.
    pub fn note_loss(&mut self) {
        self.owes_status = true;
    }

    /// Asks the peer to acknowledge at once from now on. Returns whether it has acknowledged all.
    pub fn settle(&mut self) -> bool {
        self.owes_status |= !self.kept.is_empty() && !self.wants_status;
        self.wants_status = true;
        self.kept.is_empty()
    }

    pub fn owes_status(&self) -> bool {
        self.owes_status
    }

    /// Sends through `wire` whatever is due. An error means that something still is.
    pub fn pump(
        &mut self,
        live: Lanes,
        ended: Lanes,
        mut wire: impl FnMut(u8, Head, &[u8]) -> Result<(), SendError>,
    ) -> Result<(), SendError> {
        let lane = live.best().ok_or(SendError::Lost)?;
        let opening = [STATUS, self.acknowledged, self.delivered];
        // A spare that is still connecting must not hold up the lane in use.
        let spares = self.to_introduce.without(ended).iter().filter(|&spare| spare != lane);
        self.to_introduce =
            spares.filter(|&spare| wire(spare, opening, &[ended.0, 0]) == Err(SendError::Full)).collect();
        self.cursor = self.cursor.filter(|&(in_use, _)| in_use == lane);
        if self.cursor.is_none() {
            wire(lane, opening, &[ended.0, 0])?;
            self.cursor = Some((lane, self.acknowledged));
            self.owes_status |= self.wants_status;
        }
        while let Some((_, next)) = self.cursor
            && let Some((head, body)) = self.kept.get((next - self.acknowledged) as usize)
        {
            wire(lane, *head, body)?;
            self.cursor = Some((lane, next + 1));
        }
        if self.owes_status {
            let wants_status = self.wants_status && !self.kept.is_empty();
            wire(lane, [STATUS, self.sent(), self.delivered], &[ended.0, wants_status.into()])?;
            (self.owes_status, self.cost_since_status) = (false, 0);
        }
        self.to_introduce.best().map_or(Ok(()), |_| Err(SendError::Full))
    }

    fn sent(&self) -> u64 {
        self.acknowledged + self.kept.len() as u64
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    const LANES: u8 = 3;
    const FRAMES: u64 = 100;

    #[derive(Default)]
    struct End {
        ledger: Ledger,
        ended: Lanes,
        /// What it has put on each lane, and the other end has not taken.
        wires: [VecDeque<(Head, Vec<u8>)>; LANES as usize],
        sent: u64,
        received: u64,
    }

    impl End {
        fn act(&mut self) {
            let mut wire = |lane: u8, head, body: &[u8]| {
                let wire = &mut self.wires[usize::from(lane)];
                (wire.len() < 8).then(|| wire.push_back((head, body.to_vec()))).ok_or(SendError::Full)
            };
            let _ = self.ledger.pump(Lanes::first(LANES).without(self.ended), self.ended, &mut wire);
            if self.sent == FRAMES {
                self.ledger.settle();
            } else if self.ledger.send([self.sent, 0, 0], &[0; 60_000], wire).is_ok() {
                self.sent += 1;
            }
        }

        fn lose(&mut self, lanes: Lanes) {
            if lanes.without(self.ended) != Lanes::default() {
                self.ended.0 |= lanes.0;
                self.ledger.note_loss();
            }
        }

        fn take(&mut self, from: &mut Self, lane: u8) {
            let Some((head, body)) = from.wires[usize::from(lane)].pop_front() else { return };
            if self.ended.iter().any(|ended| ended == lane) {
                // Talking into a dead lane is how the other end finds out.
                from.lose(Lanes(1 << lane));
            } else if head[0] == STATUS {
                let ended = self.ledger.hear(lane, head, &body).unwrap();
                self.lose(ended);
            } else if self.ledger.arrive(lane, body.len()).unwrap() {
                assert_eq!(head[0], self.received, "a frame was lost or repeated");
                self.received += 1;
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

        #[test]
        fn every_frame_arrives_once_and_in_order_whenever_lanes_fail(
            steps in vec((any::<bool>(), 0..200_u8, 0..LANES), 0..1500),
        ) {
            let (mut a, mut b) = (End::default(), End::default());
            for (swap, choice, lane) in steps {
                let (near, far) = if swap { (&mut a, &mut b) } else { (&mut b, &mut a) };
                match choice {
                    0 if lane < LANES - 1 => near.lose(Lanes(1 << lane)),
                    0..60 => near.act(),
                    _ => near.take(far, lane),
                }
            }
            for lane in (0..LANES).cycle().take(3000) {
                a.act();
                b.act();
                a.take(&mut b, lane);
                b.take(&mut a, lane);
            }
            prop_assert_eq!((a.received, b.received), (FRAMES, FRAMES));
            prop_assert!(a.ledger.settle() && b.ledger.settle());
        }
    }

    #[test]
    fn impossible_numbers_are_refused() {
        let mut ledger = Ledger::default();
        assert!(ledger.hear(0, [STATUS, 0, 1], &[0, 0]).is_err());
        assert!(ledger.hear(0, [STATUS, 0, 0], &[]).is_err());
        ledger.hear(0, [STATUS, 5, 0], &[0, 0]).unwrap();
        assert!(ledger.arrive(0, 0).is_err());
    }
}
