//! Credit for output. A sender may be one [`WINDOW`] ahead of its parent, so a slow reader slows the ranks,
//! no queue grows, and a signal or a heartbeat never waits behind much output.

use std::collections::{HashMap, VecDeque};

use super::ChildId;
use crate::control::Text;

/// The [cost](Text::cost) that may be under way on one link. Credit returns when half of it has been used.
pub const WINDOW: usize = 1 << 20;

/// Where a message entered a relay.
#[derive(Clone, Copy, Debug)]
pub(super) enum Sender {
    Node,
    Child(ChildId),
}

/// The output that waits in one relay.
#[derive(Default)]
pub(super) struct Flow {
    held: VecDeque<(Sender, Text)>,
    held_from_node: usize,
    /// Sent to the parent and not yet credited.
    under_way: usize,
    /// Passed on for each child and not yet credited to it.
    owed: HashMap<ChildId, usize>,
    is_unlimited: bool,
}

impl Flow {
    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    pub fn has_room_for_node(&self) -> bool {
        self.held_from_node == 0
    }

    pub fn hold(&mut self, sender: Sender, text: Text) {
        if let Sender::Node = sender {
            self.held_from_node += 1;
        }
        self.held.push_back((sender, text));
    }

    pub fn grant(&mut self, credit: usize) {
        self.under_way = self.under_way.saturating_sub(credit);
    }

    /// Lets everything through from now on, for a parent that will give no more credit.
    pub fn lift_limit(&mut self) {
        self.is_unlimited = true;
    }

    /// The next text that the parent has room for, and the credit that a child is due for it.
    pub fn release(&mut self) -> Option<(Text, Option<(ChildId, usize)>)> {
        let (sender, text) = self.held.pop_front_if(|_| self.is_unlimited || self.under_way < WINDOW)?;
        self.under_way += text.cost();
        let Sender::Child(child) = sender else {
            self.held_from_node -= 1;
            return Some((text, None));
        };
        let owed = self.owed.entry(child).or_default();
        *owed += text.cost();
        Some((text, (*owed >= WINDOW / 2).then(|| (child, std::mem::take(owed)))))
    }
}
