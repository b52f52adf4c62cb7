//! Prefix reductions. In each step a member doubles the run of members, ending at itself, whose result it has.

use super::{Team, Transfer};
use crate::collective::{
    memory::{Items, Room},
    order::doublings,
    reduction::Reduction,
};

impl Team<'_> {
    pub async fn scan(&self, reduction: &Reduction) {
        let mut room: Room = Room::new();
        let operand: Items = room.like(&reduction.input);
        reduction.output.assign(&reduction.input);
        self.scan_from(0, reduction, &operand).await;
    }

    /// Everybody hands their input to the next member, and all but the first scan what they got.
    pub async fn exscan(&self, reduction: &Reduction) {
        let mut room: Room = Room::new();
        let operand: Items = room.like(&reduction.input);
        if self.pass_up(0, 1, &reduction.input, &operand).await {
            reduction.output.assign(&operand);
            self.scan_from(1, reduction, &operand).await;
        }
    }

    /// Scans the outputs of the members from `first` on, in place.
    async fn scan_from(&self, first: usize, reduction: &Reduction, operand: &Items) {
        for distance in doublings(self.size - first) {
            if self.pass_up(first, distance, &reduction.output, operand).await {
                reduction.combine(operand, &reduction.output, &reduction.output);
            }
        }
    }

    /// Sends `ours` up by `distance`. Receives `theirs` from as far below, and says so, unless that is below `first`.
    async fn pass_up(&self, first: usize, distance: usize, ours: &Items, theirs: &Items) -> bool {
        let to: usize = self.me + distance;
        let sending: Option<Transfer> = (to < self.size).then(|| self.post_send(to, &ours.buffer()));
        let receives: bool = self.me >= first + distance;
        if receives {
            self.receive(self.me - distance, theirs.buffer()).await;
        }
        self.finish_all(sending).await;
        receives
    }
}
