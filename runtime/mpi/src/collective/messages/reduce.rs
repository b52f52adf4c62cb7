//! Reductions. They all follow the tree of [`order`](crate::collective::order).

use std::ops::Range;

use obelia_datatype::Buffer;

use super::{FEW, SMALL_BYTES, Team};
use crate::collective::{
    memory::{Items, Room, Shares, pieces},
    order::{Tree, doublings, halves},
    reduction::{Partial, Reduction, Side},
};

/// Longer vectors are reduced a segment at a time, which bounds the scratch space and keeps it in the cache.
const SEGMENT_BYTES: usize = 1 << 20;
/// From here on, halving the vector in each step is worth twice the steps.
const HALVING_BYTES: usize = 32 << 10;

/// The items of `vector`, a segment at a time.
fn segments(vector: &Items) -> impl Iterator<Item = Range<usize>> + use<> {
    pieces(0..vector.count(), (SEGMENT_BYTES / vector.datatype().size().max(1)).max(1))
}

impl Team<'_> {
    pub async fn reduce(&self, reduction: &Reduction, root: usize) {
        let mut room: Room = Room::new();
        let mut spare: Option<Items> = None;
        for span in segments(&reduction.input) {
            let input: Items = reduction.input.slice(span.clone());
            let output: Items = if self.me == root {
                reduction.output.slice(span)
            } else {
                spare.get_or_insert_with(|| room.like(&input)).slice(0..span.len())
            };
            self.reduce_segment(&reduction.on(&input, &output), root).await;
        }
    }

    /// A subtree's result is held by the root if that is in it, or else by its first member.
    async fn reduce_segment(&self, reduction: &Reduction, root: usize) {
        let holder = |members: Range<usize>| if members.contains(&root) { root } else { members.start };
        let mut partial: Partial<'_> = Partial::new(reduction);
        for [left, right] in Tree::over(self.size).joins(self.me) {
            let winner: usize = holder(left.start..right.end);
            if winner != self.me {
                return self.send(winner, &partial.current().buffer()).await;
            }
            let from: usize = holder(if left.contains(&self.me) { right } else { left });
            self.absorb(&mut partial, from).await;
        }
        reduction.output.assign(partial.current());
    }

    async fn absorb(&self, partial: &mut Partial<'_>, from: usize) {
        let all: Range<usize> = 0..partial.current().count();
        let operand: Items = partial.landing(all.clone());
        self.receive(from, operand.buffer()).await;
        partial.absorb(all, &operand, Side::of(from, self.me));
    }

    pub async fn allreduce(&self, reduction: &Reduction) {
        for span in segments(&reduction.input) {
            let (input, output) = (reduction.input.slice(span.clone()), reduction.output.slice(span));
            self.allreduce_segment(&reduction.on(&input, &output)).await;
        }
    }

    /// Recursive doubling among the leaves. A long vector is halved in each step and put together again on
    /// the way back, which is Rabenseifner's algorithm.
    async fn allreduce_segment(&self, reduction: &Reduction) {
        let Reduction { input, output, .. } = reduction;
        let tree: Tree = Tree::over(self.size);
        let (leaf, leaf_members) = (tree.leaf_of(self.me), tree.subtree(self.me, 1));
        if self.me != leaf_members.start {
            self.send(leaf_members.start, &input.buffer()).await;
            return self.receive(leaf_members.start, output.buffer()).await;
        }
        let mut partial: Partial<'_> = Partial::new(reduction);
        let companion: Option<usize> = leaf_members.clone().nth(1);
        if let Some(companion) = companion {
            self.absorb(&mut partial, companion).await;
        }

        // Between two leaves, halving moves as many bytes as not halving.
        let is_halved: bool = tree.leaves > 2 && input.bytes() >= HALVING_BYTES;
        let span_of = |leaf: usize, bit: usize| -> Range<usize> {
            let steps = doublings(if is_halved { 2 * bit } else { 0 });
            steps.fold(0..input.count(), |span, bit| {
                let middle: usize = span.start.midpoint(span.end);
                if leaf & bit == 0 { span.start..middle } else { middle..span.end }
            })
        };
        for bit in doublings(tree.leaves) {
            let (partner, kept) = (tree.first_rank(leaf ^ bit), span_of(leaf, bit));
            let given: Buffer = partial.current().part(span_of(leaf ^ bit, bit));
            let operand: Items = partial.landing(kept.clone());
            self.shift(partner, &given, partner, operand.buffer()).await;
            partial.absorb(kept, &operand, Side::of(partner, self.me));
        }
        output.assign(partial.current());
        for bit in doublings(tree.leaves).rev().filter(|_| is_halved) {
            let partner: usize = tree.first_rank(leaf ^ bit);
            let (ours, theirs) = (output.part(span_of(leaf, bit)), output.part(span_of(leaf ^ bit, bit)));
            self.shift(partner, &ours, partner, theirs).await;
        }
        if let Some(companion) = companion {
            self.send(companion, &output.buffer()).await;
        }
    }

    pub async fn reduce_scatter(&self, reduction: &Reduction, shares: &Shares) {
        let Reduction { input, output, .. } = reduction;
        let mut room: Room = Room::new();
        if self.size > FEW && input.bytes() <= self.size * SMALL_BYTES {
            let whole: Items = room.like(input);
            self.reduce(&reduction.on(input, &whole), 0).await;
            return self.scatter(Some(&output.buffer()), &shares.cut(&whole, self.size), 0).await;
        }
        // Everybody sends us our share of their input, and we combine those ourselves.
        let count: usize = output.count();
        let operands: Items = room.items(self.size * count, input.datatype());
        let operand = |member: usize| operands.slice(member * count..(member + 1) * count);
        self.exchange(|to| input.part(shares.of(to)), |from| operand(from).buffer()).await;
        output.assign(&fold(reduction, self.everybody(), &operand));
    }
}

/// Combines the operands of `members`, and leaves the result in the last of them.
fn fold(reduction: &Reduction, members: Range<usize>, operand: &dyn Fn(usize) -> Items) -> Items {
    if members.len() == 1 {
        return operand(members.start);
    }
    let [left, right] = halves(members).map(|side| fold(reduction, side, operand));
    reduction.combine(&left, &right, &right);
    right
}
