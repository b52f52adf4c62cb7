//! Broadcast down a tree.

use std::collections::VecDeque;

use obelia_datatype::Buffer;
use smallvec::SmallVec;

use super::{FEW, Team, Transfer};
use crate::collective::{
    memory::{Items, Room, pieces},
    order::doublings,
};

/// Long data moves in segments, so that all levels of the tree work at once.
const SEGMENT_BYTES: usize = 256 << 10;
/// How many segments a member has on their way to it, and from it.
const DEPTH: usize = 4;

/// Our place in a binomial tree, in which members count upwards from the root.
pub(super) struct Branch {
    /// The number of members in our subtree, which starts with us.
    pub reach: usize,
    pub parent: Option<usize>,
}

impl Team<'_> {
    pub(super) fn branch(&self, root: usize) -> Branch {
        let place: usize = self.below(root);
        let step: usize = place & place.wrapping_neg();
        match place {
            0 => Branch { reach: self.size, parent: None },
            _ => Branch { reach: step.min(self.size - place), parent: Some(self.below(step)) },
        }
    }

    pub async fn broadcast(&self, buffer: &Buffer, root: usize) {
        if buffer.len() > SEGMENT_BYTES && self.size > 2 {
            return Box::pin(self.broadcast_segments(buffer, root)).await;
        }
        let branch: Branch = self.branch(root);
        if let Some(parent) = branch.parent {
            self.receive(parent, buffer.clone()).await;
        }
        let sends: SmallVec<[Transfer; FEW]> =
            doublings(branch.reach).rev().map(|step| self.post_send(self.above(step), buffer)).collect();
        self.finish_all(sends).await;
    }

    /// A binary tree, in which nobody sends the data more than twice.
    async fn broadcast_segments(&self, buffer: &Buffer, root: usize) {
        let place: usize = self.below(root);
        let parent: Option<usize> = (place > 0).then(|| self.below(place - (place - 1) / 2));
        let children = (2 * place + 1..self.size).take(2).map(|child| self.above(child - place));

        // Segments end anywhere within an item, so scattered data passes through a ring of them.
        let mut room: Room = Room::new();
        let direct: Option<Items> = Items::bytes_of(buffer);
        let is_staged: bool = direct.is_none();
        let bytes: Items = direct.unwrap_or_else(|| room.bytes(2 * DEPTH * SEGMENT_BYTES));
        let segments = || {
            pieces(0..buffer.len(), SEGMENT_BYTES).map(|span| {
                let start: usize = span.start % bytes.count();
                (span.start, bytes.slice(start..start + span.len()))
            })
        };

        let mut unposted = segments();
        let (mut receives, mut sends) = (VecDeque::<Transfer>::new(), VecDeque::<Vec<Transfer>>::new());
        for (offset, segment) in segments() {
            if sends.len() == DEPTH {
                self.finish_all(sends.pop_front().unwrap_or_default()).await;
            }
            if let Some(parent) = parent {
                let next = unposted.by_ref().take(DEPTH - receives.len());
                receives.extend(next.map(|(_, segment)| self.post_receive(parent, segment.buffer())));
                self.finish_all(receives.pop_front()).await;
            }
            match parent {
                Some(_) if is_staged => segment.unpack_into(buffer, offset),
                None if is_staged => segment.pack_from(buffer, offset),
                _ => {}
            }
            sends.push_back(children.clone().map(|child| self.post_send(child, &segment.buffer())).collect());
        }
        self.finish_all(sends.into_iter().flatten()).await;
    }
}
