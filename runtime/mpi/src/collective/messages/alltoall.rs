//! All-to-all exchanges.

use obelia_datatype::Buffer;

use super::{FEW, SMALL_BYTES, Team};
use crate::collective::{
    memory::{Blocks, Items, Room},
    order::doublings,
};

impl Team<'_> {
    pub async fn alltoall(&self, outgoing: Option<&Blocks>, incoming: &Blocks) {
        // Bundling forwards each block several times, so it takes more members to pay than a gather's does.
        if incoming.is_even() && self.size > 4 * FEW && incoming.longest() <= SMALL_BYTES / 2 {
            self.alltoall_bundles(outgoing.unwrap_or(incoming), incoming).await;
        } else if let Some(outgoing) = outgoing {
            self.exchange(|to| outgoing.get(to), |from| incoming.get(from)).await;
        } else {
            self.swap_in_place(incoming).await;
        }
    }

    /// Bruck's algorithm: a block that must go `steps` up takes one hop for each bit of that number.
    async fn alltoall_bundles(&self, outgoing: &Blocks, incoming: &Blocks) {
        let each: usize = incoming.longest();
        let mut room: Room = Room::new();
        let all: Items = room.bytes(2 * self.size * each);
        let [held, leaving, coming] = [0, self.size, self.size + self.size / 2];
        let part = |first: usize, count: usize| all.part(first * each..(first + count) * each);
        for steps in self.everybody() {
            self.call.copy(&part(held + steps, 1), &outgoing.get(self.above(steps)));
        }
        for bit in doublings(self.size) {
            let hopping = || self.everybody().filter(move |steps| steps & bit != 0).enumerate();
            let count: usize = hopping().count();
            hopping().for_each(|(index, steps)| part(leaving + index, 1).copy_from(&part(held + steps, 1)));
            self.shift(self.above(bit), &part(leaving, count), self.below(bit), part(coming, count)).await;
            hopping().for_each(|(index, steps)| part(held + steps, 1).copy_from(&part(coming + index, 1)));
        }
        for steps in self.everybody() {
            incoming.get(self.below(steps)).copy_from(&part(held + steps, 1));
        }
    }

    /// Members pair off, differently in each step, so that one spare block is enough.
    async fn swap_in_place(&self, blocks: &Blocks) {
        let mut room: Room = Room::new();
        let spare: Items = room.bytes(blocks.longest());
        for partner in self.everybody().map(|step| (step + self.size - self.me) % self.size) {
            let block: Buffer = blocks.get(partner);
            if partner != self.me && !block.is_empty() {
                let saved: Buffer = spare.part(0..block.len());
                saved.copy_from(&block);
                self.shift(partner, &saved, partner, block).await;
            }
        }
    }
}
