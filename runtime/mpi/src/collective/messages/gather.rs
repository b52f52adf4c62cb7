//! Gather, scatter and allgather. Small blocks of many members travel in bundles; all others go straight
//! to where they belong.

use std::ops::Range;

use obelia_datatype::Buffer;

use super::{FEW, SMALL_BYTES, Team, broadcast::Branch};
use crate::collective::{
    memory::{Blocks, Items, Room},
    order::doublings,
};

impl Team<'_> {
    /// The size of each block of a gather or scatter, if they should travel in bundles.
    fn bundled_size(&self, own: Option<&Buffer>, blocks: &Blocks) -> Option<usize> {
        let each: usize = blocks.size_of_each(own);
        (blocks.is_even() && self.size > 2 * FEW && each <= SMALL_BYTES).then_some(each)
    }

    /// The block that the root exchanges with `member`. In place, its own does not move.
    fn block_of(&self, member: usize, own: Option<&Buffer>, blocks: &Blocks) -> Buffer {
        if member == self.me && own.is_none() { Buffer::EMPTY } else { blocks.get(member) }
    }

    fn only_ours(&self, member: usize, own: Option<&Buffer>) -> Buffer {
        own.filter(|_| member == self.me).cloned().unwrap_or(Buffer::EMPTY)
    }

    pub async fn gather(&self, own: Option<&Buffer>, blocks: &Blocks, root: usize) {
        if let Some(each) = self.bundled_size(own, blocks) {
            self.gather_bundles(own, blocks, each, self.branch(root)).await;
        } else if self.me == root {
            self.exchange(|to| self.only_ours(to, own), |from| self.block_of(from, own, blocks)).await;
        } else if let Some(own) = own.filter(|own| !own.is_empty()) {
            self.send(root, own).await;
        }
    }

    pub async fn scatter(&self, own: Option<&Buffer>, blocks: &Blocks, root: usize) {
        if let Some(each) = self.bundled_size(own, blocks) {
            self.scatter_bundles(own, blocks, each, self.branch(root)).await;
        } else if self.me == root {
            self.exchange(|to| self.block_of(to, own, blocks), |from| self.only_ours(from, own)).await;
        } else if let Some(own) = own.filter(|own| !own.is_empty()) {
            self.receive(root, own.clone()).await;
        }
    }

    async fn gather_bundles(&self, own: Option<&Buffer>, blocks: &Blocks, each: usize, branch: Branch) {
        let mut room: Room = Room::new();
        let bundle: Items = room.bytes(branch.reach * each);
        let part = |steps: Range<usize>| bundle.part(steps.start * each..steps.end.min(branch.reach) * each);
        part(0..1).copy_from(own.unwrap_or(&Buffer::EMPTY));
        for step in doublings(branch.reach) {
            self.receive(self.above(step), part(step..2 * step)).await;
        }
        match branch.parent {
            Some(parent) => self.send(parent, &bundle.buffer()).await,
            None => (usize::from(own.is_none())..self.size)
                .for_each(|step| self.call.copy(&blocks.get(self.above(step)), &part(step..step + 1))),
        }
    }

    async fn scatter_bundles(&self, own: Option<&Buffer>, blocks: &Blocks, each: usize, branch: Branch) {
        let mut room: Room = Room::new();
        let bundle: Items = room.bytes(branch.reach * each);
        let part = |steps: Range<usize>| bundle.part(steps.start * each..steps.end.min(branch.reach) * each);
        match branch.parent {
            Some(parent) => self.receive(parent, bundle.buffer()).await,
            None => (0..self.size)
                .for_each(|step| self.call.copy(&part(step..step + 1), &blocks.get(self.above(step)))),
        }
        for step in doublings(branch.reach).rev() {
            self.send(self.above(step), &part(step..2 * step)).await;
        }
        own.unwrap_or(&Buffer::EMPTY).copy_from(&part(0..1));
    }

    pub async fn allgather(&self, own: Option<&Buffer>, blocks: &Blocks) {
        let ours: Buffer = own.cloned().unwrap_or_else(|| blocks.get(self.me));
        if self.size > FEW && blocks.longest() <= 8 * SMALL_BYTES {
            return self.allgather_bundles(&ours, blocks).await;
        }
        let outgoing = |to: usize| if to == self.me { self.only_ours(to, own) } else { ours.clone() };
        self.exchange(outgoing, |from| self.block_of(from, own, blocks)).await;
    }

    /// Bruck's algorithm: we hold the blocks from ours upwards, and each step doubles their number.
    async fn allgather_bundles(&self, ours: &Buffer, blocks: &Blocks) {
        let length = |step: usize| blocks.get(self.above(step)).len();
        let bytes_of = |steps: Range<usize>| -> usize { steps.map(length).sum() };
        let mut room: Room = Room::new();
        let bundle: Items = room.bytes(bytes_of(0..self.size));
        let mut held: usize = length(0);
        self.call.copy(&bundle.part(0..held), ours);
        for distance in doublings(self.size) {
            let count: usize = distance.min(self.size - distance);
            let (leaving, coming) = (bytes_of(0..count), bytes_of(distance..distance + count));
            let (to, from) = (self.below(distance), self.above(distance));
            self.shift(to, &bundle.part(0..leaving), from, bundle.part(held..held + coming)).await;
            held += coming;
        }
        let mut start: usize = 0;
        for block in (0..self.size).map(|step| blocks.get(self.above(step))) {
            block.copy_from(&bundle.part(start..start + block.len()));
            start += block.len();
        }
    }
}
