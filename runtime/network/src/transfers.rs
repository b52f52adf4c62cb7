//! Remote reads, writes and atomics: cut into stripes, dealt to lanes, and dealt again if a lane fails.
//!
//! A transfer counts its stripes and never its lanes. A stripe always comes back, since a transport
//! ends every operation that it began, so nothing can wait for a lane that is gone.
#![allow(unsafe_code)]

use std::collections::VecDeque;

use obelia_transport::{Action, Link, Name, Operation, Transport, TransportError};
use slotmap::{Key, KeyData, SlotMap, new_key_type};

use crate::{Peer, ledger::Lanes};

/// The least that is worth a lane of its own.
const MIN_STRIPE: usize = 128 << 10;
/// Longer transfers have longer stripes rather than more of them.
const MAX_STRIPES: usize = 16;

new_key_type! {
    struct TransferId;
    struct StripeId;
}

/// All the transfers of a process.
#[derive(Default)]
pub struct Transfers {
    transfers: SlotMap<TransferId, Transfer>,
    stripes: SlotMap<StripeId, Stripe>,
    /// Each with its peer and token, waiting to be reported.
    pub finished: Vec<(Peer, u64, Result<(), TransportError>)>,
}

struct Transfer {
    peer: Peer,
    token: u64,
    action: Action,
    /// The address of our memory.
    local: usize,
    key: Box<[u8]>,
    offset: usize,
    stripes_left: usize,
    result: Result<(), TransportError>,
}

#[derive(Clone, Copy)]
struct Stripe {
    transfer: TransferId,
    start: usize,
    len: usize,
    lane: u8,
}

/// The stripes of one peer.
#[derive(Default)]
pub struct Queue {
    waiting: VecDeque<StripeId>,
    /// The bytes in flight on each lane.
    load: [usize; Link::MAX_LANES as usize],
    /// Lanes that failed a stripe, whether or not their end has been reported yet.
    failed: Lanes,
}

impl Queue {
    pub fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub fn has_in_flight(&self) -> bool {
        self.load.iter().any(|&bytes| bytes > 0)
    }
}

impl Transfers {
    pub fn count(&self) -> usize {
        self.transfers.len()
    }

    /// Cuts an operation into stripes, which wait to be dealt.
    ///
    /// # Safety
    /// Its local memory stays valid, and is left alone, until it is among the finished.
    pub unsafe fn add(
        &mut self,
        peer: Peer,
        queue: &mut Queue,
        operation: Operation<'_>,
        token: u64,
        cut: Cut,
    ) {
        let Operation { action, local, len, key, offset } = operation;
        if len == 0 {
            return self.finished.push((peer, token, Ok(())));
        }
        let even = if cut.is_striped { len.div_ceil(MAX_STRIPES).next_multiple_of(MIN_STRIPE) } else { len };
        let step = even.min(cut.max_transfer);
        let (local, key, stripes_left) = (local.expose_provenance(), key.into(), len.div_ceil(step));
        let transfer = Transfer { peer, token, action, local, key, offset, stripes_left, result: Ok(()) };
        let transfer = self.transfers.insert(transfer);
        for start in (0..len).step_by(step) {
            let stripe = Stripe { transfer, start, len: step.min(len - start), lane: 0 };
            queue.waiting.push_back(self.stripes.insert(stripe));
        }
    }

    /// Starts waiting stripes, each on the lane that has least to do.
    pub fn deal(&mut self, queue: &mut Queue, peer: Name, live: Lanes, transport: &mut dyn Transport) {
        while let Some(&id) = queue.waiting.front() {
            let stripe = &mut self.stripes[id];
            let transfer = &self.transfers[stripe.transfer];
            // Atomics all take one lane, so that they keep their order.
            let load =
                |&lane: &u8| if transfer.action.is_atomic() { 0 } else { queue.load[usize::from(lane)] };
            let Some(lane) = live.without(queue.failed).iter().min_by_key(load) else { return };
            let operation = Operation {
                action: transfer.action,
                local: std::ptr::with_exposed_provenance_mut(transfer.local + stripe.start),
                len: stripe.len,
                key: &transfer.key,
                offset: transfer.offset.saturating_add(stripe.start),
            };
            // SAFETY: the stripe lies in the memory promised to `add`, and its transfer does not
            // finish before the transport has reported it.
            match unsafe { transport.start(Link { peer, lane }, operation, id.data().as_ffi()) } {
                Ok(()) => {
                    stripe.lane = lane;
                    queue.load[usize::from(lane)] += stripe.len;
                }
                Err(TransportError::Busy) => return,
                Err(TransportError::Broken(_)) => {
                    queue.failed.insert(lane);
                    continue;
                }
                Err(error) => self.retire(id, Err(error)),
            }
            queue.waiting.pop_front();
        }
    }

    /// Whose stripe a transport's token names.
    pub fn peer_of(&self, token: u64) -> Option<Peer> {
        self.stripes.get(KeyData::from_ffi(token).into()).map(|stripe| self.transfers[stripe.transfer].peer)
    }

    /// Takes back a stripe that a transport has ended.
    pub fn take_back(&mut self, queue: &mut Queue, token: u64, result: Result<(), TransportError>) {
        let id = KeyData::from_ffi(token).into();
        let Stripe { transfer, len, lane, .. } = self.stripes[id];
        queue.load[usize::from(lane)] -= len;
        if matches!(result, Err(TransportError::Broken(_))) {
            queue.failed.insert(lane);
            // An atomic may have taken effect, so it is never repeated.
            if !self.transfers[transfer].action.is_atomic() {
                return queue.waiting.push_front(id);
            }
        }
        self.retire(id, result);
    }

    /// Fails the stripes that wait for a peer that has no lane left.
    pub fn abandon(&mut self, queue: &mut Queue, cause: &TransportError) {
        for id in queue.waiting.drain(..) {
            self.retire(id, Err(cause.clone()));
        }
    }

    fn retire(&mut self, id: StripeId, result: Result<(), TransportError>) {
        let stripe = self.stripes.remove(id).expect("a stripe is retired once");
        let transfer = &mut self.transfers[stripe.transfer];
        transfer.stripes_left -= 1;
        if transfer.result.is_ok() {
            transfer.result = result;
        }
        if transfer.stripes_left == 0
            && let Some(Transfer { peer, token, result, .. }) = self.transfers.remove(stripe.transfer)
        {
            self.finished.push((peer, token, result));
        }
    }
}

/// How to cut a transfer.
#[derive(Clone, Copy)]
pub struct Cut {
    pub is_striped: bool,
    pub max_transfer: usize,
}
