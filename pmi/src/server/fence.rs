//! Barriers: gather this node's members, tell the other nodes once, and let the members go together.

use std::collections::{BTreeMap, VecDeque};

use super::reply::Caller;
use super::{Event, ProtocolError, Server, exchange};
use crate::{Barrier, Members};

/// This node's part in the barriers of one name.
#[derive(Debug)]
pub(super) struct Gathering {
    /// How many of this node's ranks take part.
    local_members: usize,
    /// Those that have entered. Threads may enter a barrier of the same name again before the first ends.
    entered: BTreeMap<u32, VecDeque<Caller>>,
    /// Whether the other nodes have been told, and we wait for the release.
    reported: bool,
}

impl Server {
    /// Lets this node's members of `barrier` go on. All that was shared before it must have been absorbed.
    /// A node that has no part in it ignores the call.
    pub fn release(&mut self, barrier: &Barrier) {
        if *barrier == exchange::BARRIER {
            self.end_exchange();
        } else if self.gatherings.get(barrier).is_some_and(|gathering| gathering.reported) {
            self.let_go(barrier);
        }
    }

    /// Whether `rank` has entered a barrier that has not ended.
    pub fn is_in_barrier(&self, rank: u32) -> bool {
        self.gatherings.values().any(|gathering| gathering.entered.contains_key(&rank))
    }

    /// Notes that `rank`, of this node or another, has exited and so will enter no more barriers.
    /// News of a remote rank must follow the releases of the barriers that it passed.
    pub fn rank_gone(&mut self, rank: u32) {
        self.gone.insert(rank);
        let barriers: Vec<Barrier> = self.gatherings.keys().cloned().collect();
        for barrier in &barriers {
            self.report_if_stranded(barrier);
        }
        self.report_stranded_exchange();
        self.fail_hopeless_attribute_waits();
    }

    pub(super) fn enter(&mut self, caller: Caller, barrier: Barrier) -> Result<(), ProtocolError> {
        if !barrier.members.admit(caller.rank, self.size()) {
            return Err(ProtocolError::ForeignBarrier);
        }
        let gathering = self.gatherings.entry(barrier.clone()).or_insert_with(|| Gathering {
            local_members: self.sessions.keys().filter(|&&rank| barrier.members.contains(rank)).count(),
            entered: BTreeMap::new(),
            reported: false,
        });
        gathering.entered.entry(caller.rank).or_default().push_back(caller);
        self.report_if_stranded(&barrier);
        self.advance(&barrier);
        Ok(())
    }

    fn advance(&mut self, barrier: &Barrier) {
        let expected = barrier.expected(self.size()) as usize;
        let Some(gathering) = self.gatherings.get_mut(barrier) else { return };
        let arrived = gathering.entered.len();
        if gathering.reported || arrived < gathering.local_members {
            return;
        }
        if barrier.members == Members::Node || arrived == expected {
            return self.let_go(barrier);
        }
        gathering.reported = true;
        self.events.extend(std::iter::from_fn(|| self.store.next_chunk()).map(Event::Share));
        self.events.push_back(Event::Fence { barrier: barrier.clone(), arrived: arrived as u32 });
    }

    fn let_go(&mut self, barrier: &Barrier) {
        let Some(gathering) = self.gatherings.get_mut(barrier) else { return };
        let callers: Vec<Caller> = gathering.entered.values_mut().filter_map(VecDeque::pop_front).collect();
        gathering.entered.retain(|_, queue| !queue.is_empty());
        gathering.reported = false;
        if gathering.entered.is_empty() {
            self.gatherings.remove(barrier);
        }
        self.fetched = Default::default();
        for caller in callers {
            let reply = match caller.command.as_str() {
                "barrier_in" => caller.success().with("tag", barrier.tag),
                "ring" => self.ring_reply(&caller),
                _ => caller.success(),
            };
            self.reply(caller, reply);
        }
        self.advance(barrier);
    }

    fn report_if_stranded(&mut self, barrier: &Barrier) {
        let Some(Gathering { entered, .. }) = self.gatherings.get(barrier) else { return };
        let is_member = |rank: u32| match barrier.members {
            Members::Node => self.sessions.contains_key(&rank),
            ref members => members.contains(rank),
        };
        let missed = self.gone.iter().find(|&&rank| is_member(rank) && !entered.contains_key(&rank));
        if let (Some(&gone), Some(&waiting)) = (missed, entered.keys().next()) {
            self.events.push_back(Event::Stranded { waiting, gone });
        }
    }
}
