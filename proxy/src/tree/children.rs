//! A relay's children: which nodes each stands for, and how far it has come.

use std::{collections::HashMap, mem::take, sync::Arc};

use crate::control::{Awaited, Node, NodeId, Setup, Welcome, World};
use crate::description::Launcher;

/// Names a child within its relay.
pub type ChildId = usize;

/// Logins under way at once, where a proxy has more children than its fan-out.
const LOGINS_AT_ONCE: usize = 64;

/// How many of the awaited hosts are named.
const AWAITED_EXAMPLES: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Queued,
    Starting,
    Running,
    Closed,
}

struct Child {
    node: NodeId,
    state: State,
    /// Its own node and then those below it, until it has been told of them.
    unstarted: Vec<Node>,
    /// The ticks that it may take to come up.
    start_limit: u32,
    silence: u32,
    awaited: Awaited,
}

pub(super) struct Children {
    setup: Arc<Setup>,
    is_top: bool,
    all: Vec<Child>,
    routes: HashMap<NodeId, ChildId>,
    /// The first child that may still be queued.
    next: ChildId,
    starting: usize,
}

impl Children {
    pub fn new(setup: Arc<Setup>, is_top: bool) -> Self {
        Self { setup, is_top, all: Vec::new(), routes: HashMap::new(), next: 0, starting: 0 }
    }

    /// Splits `nodes` evenly among at most a fan-out of new children.
    pub fn add_subtrees(&mut self, nodes: Vec<Node>) {
        // A lower proxy gives up early, which leaves the top proxy time for a try of its own.
        let limit = self.setup.login_patience.div_ceil(if self.is_top { 1 } else { 3 });
        // A name such as `localhost` means another machine further down.
        let (local, remote): (Vec<Node>, Vec<Node>) = nodes.into_iter().partition(|node| node.host.is_local);
        local.into_iter().for_each(|node| self.add(vec![node], limit));
        let mut remote = remote.into_iter();
        for subtrees in (1..=self.setup.fan_out.min(remote.len())).rev() {
            let size = remote.len().div_ceil(subtrees);
            self.add(remote.by_ref().take(size).collect(), limit);
        }
    }

    /// Makes each of `nodes`, which a lower proxy failed to start, a child.
    pub fn adopt(&mut self, nodes: Vec<Node>) {
        let limit = self.setup.login_patience - self.setup.login_patience / 3;
        nodes.into_iter().for_each(|node| self.add(vec![node], limit));
    }

    /// Forgets the way to `nodes`.
    pub fn disown(&mut self, nodes: &[Node]) {
        for node in nodes {
            self.routes.remove(&node.id);
        }
    }

    /// The child that leads to `node`.
    pub fn route(&self, node: NodeId) -> Option<ChildId> {
        self.routes.get(&node).copied()
    }

    /// The ranks of `world` on `own` node and below it.
    pub fn count_ranks(&self, world: &World, own: NodeId) -> u32 {
        match self.routes.is_empty() {
            true => world.ranks_on(own).len() as u32,
            false => world.count_ranks(|node| node == own || self.routes.contains_key(&node)),
        }
    }

    pub fn state(&self, child: ChildId) -> State {
        self.all[child].state
    }

    pub fn node(&self, child: ChildId) -> NodeId {
        self.all[child].node
    }

    pub fn running(&self) -> Vec<ChildId> {
        (0..self.all.len()).filter(|&child| self.state(child) == State::Running).collect()
    }

    pub fn are_closed(&self) -> bool {
        self.all.iter().all(|child| child.state == State::Closed)
    }

    /// The children whose turn it is to be started.
    pub fn next_to_start(&mut self) -> Vec<(ChildId, Node)> {
        let mut due = Vec::new();
        let at_once = LOGINS_AT_ONCE.max(self.setup.fan_out);
        while self.starting < at_once && self.next < self.all.len() {
            if self.state(self.next) == State::Queued {
                self.set_state(self.next, State::Starting);
                due.push((self.next, self.all[self.next].unstarted[0].clone()));
            }
            self.next += 1;
        }
        due
    }

    /// Marks a starting child as running, and returns what it is to be told.
    pub fn welcome(&mut self, child: ChildId) -> Option<Welcome> {
        let mut nodes = self.take_unstarted(child).into_iter();
        let node = nodes.next()?;
        self.set_state(child, State::Running);
        Some(Welcome { setup: Arc::clone(&self.setup), node, below: nodes.collect() })
    }

    pub fn take_unstarted(&mut self, child: ChildId) -> Vec<Node> {
        take(&mut self.all[child].unstarted)
    }

    /// Closes the children that have not come up, and returns them.
    pub fn abandon_unstarted(&mut self) -> Vec<ChildId> {
        let is_unstarted = |&child: &ChildId| matches!(self.state(child), State::Queued | State::Starting);
        let abandoned: Vec<ChildId> = (0..self.all.len()).filter(is_unstarted).collect();
        abandoned.iter().for_each(|&child| self.close(child));
        abandoned
    }

    pub fn close(&mut self, child: ChildId) {
        self.set_state(child, State::Closed);
        self.all[child].unstarted = Vec::new();
        self.all[child].awaited = Awaited::default();
    }

    pub fn heard(&mut self, child: ChildId) {
        self.all[child].silence = 0;
    }

    pub fn note_awaited(&mut self, child: ChildId, awaited: Awaited) {
        self.all[child].awaited = awaited;
    }

    /// The nodes below that have yet to come up.
    pub fn awaited(&self) -> Awaited {
        let count = self.all.iter().map(|child| child.unstarted.len() + child.awaited.count).sum();
        let examples = self.all.iter().flat_map(|child| match child.state {
            State::Starting => std::slice::from_ref(&child.node),
            _ => &child.awaited.examples,
        });
        Awaited { count, examples: examples.take(AWAITED_EXAMPLES).copied().collect() }
    }

    /// Counts a tick against every child, and returns those whose time is up, each with the reason.
    pub fn tick(&mut self) -> Vec<(ChildId, String)> {
        let mut overdue = Vec::new();
        for (id, child) in self.all.iter_mut().enumerate() {
            let (limit, complaint) = match child.state {
                State::Running => (self.setup.patience, "nothing was heard from it for"),
                // A person may take any time to run the printed commands.
                State::Starting if self.setup.start.launcher != Launcher::Manual => {
                    (child.start_limit, "no proxy answered within")
                }
                _ => continue,
            };
            child.silence += 1;
            if child.silence > limit {
                overdue.push((id, format!("{complaint} {limit} s")));
            }
        }
        overdue
    }

    fn add(&mut self, unstarted: Vec<Node>, start_limit: u32) {
        self.routes.extend(unstarted.iter().map(|node| (node.id, self.all.len())));
        let (node, awaited) = (unstarted[0].id, Awaited::default());
        self.all.push(Child { node, state: State::Queued, unstarted, start_limit, silence: 0, awaited });
    }

    fn set_state(&mut self, child: ChildId, state: State) {
        self.starting -= usize::from(self.state(child) == State::Starting);
        self.starting += usize::from(state == State::Starting);
        self.all[child].state = state;
        self.all[child].silence = 0;
    }
}
