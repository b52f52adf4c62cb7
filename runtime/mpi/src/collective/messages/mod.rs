//! Algorithms made of messages. They work among any ranks, wherever those are.

mod alltoall;
mod broadcast;
mod gather;
mod neighbours;
mod reduce;
mod scan;

use std::ops::Range;

use obelia_datatype::Buffer;
use obelia_protocol::{ANY, Context, Envelope, Mode, Outcome, Peer, Request, Status};
use smallvec::SmallVec;

use super::{Collective, call::Call, memory::pieces, order::doublings, signature::Signature};
use crate::{Class, Error, Group};

/// Set in the tag by a rank whose call has failed, so that those who depend on its data fail too.
const SPOILED: i32 = 1 << Signature::BITS;
/// How many members we send to, and receive from, at once.
const WINDOW: usize = 32;
/// Among this few members, a tree saves less than its extra steps cost.
const FEW: usize = 4;
/// Blocks this small cost little more than their envelopes, so it pays to forward them in bundles.
const SMALL_BYTES: usize = 512;

/// The ranks that run an algorithm together, numbered from 0 as its members.
#[derive(Clone, Copy)]
pub(super) struct Team<'a> {
    pub call: &'a Call<'a>,
    pub me: usize,
    pub size: usize,
    group: &'a Group,
    /// The members' ranks in the group, unless they are the whole of it.
    ranks: Option<&'a [u32]>,
    /// Set within one side of an intercommunicator, where a rank means somebody else than across it.
    is_side: bool,
}

/// A message on its way.
#[must_use]
pub(super) struct Transfer {
    request: Option<Request>,
    /// Of a receive: the number of bytes that it should bring.
    expected: Option<usize>,
}

impl<'a> Team<'a> {
    /// Everybody that the communicator addresses: in an intercommunicator, the remote group.
    #[inline]
    pub fn whole(call: &'a Call<'a>) -> Self {
        let group: &Group = call.comm.addressed();
        Self {
            call,
            me: call.comm.rank() as usize,
            size: group.size() as usize,
            group,
            ranks: None,
            is_side: false,
        }
    }

    /// The local group of an intercommunicator.
    pub fn side(call: &'a Call<'a>) -> Self {
        let group: &Group = call.comm.group();
        Self { size: group.size() as usize, group, is_side: true, ..Self::whole(call) }
    }

    /// Some `ranks`, in ascending order, if we are among them.
    pub fn among(self, ranks: &'a [u32]) -> Option<Self> {
        let me: usize = ranks.binary_search(&self.call.comm.rank()).ok()?;
        Some(Self { me, size: ranks.len(), ranks: Some(ranks), ..self })
    }

    /// Performs `collective`, whose roots and blocks count in members.
    pub async fn perform(&self, collective: &Collective) {
        match collective {
            Collective::Abstain => {}
            Collective::Barrier => self.barrier().await,
            Collective::Broadcast { buffer, root } => self.broadcast(buffer, root.rank()).await,
            Collective::Gather { own, blocks, root } => self.gather(own.as_ref(), blocks, root.rank()).await,
            Collective::Scatter { own, blocks, root } => {
                self.scatter(own.as_ref(), blocks, root.rank()).await
            }
            Collective::Allgather { own, blocks } => self.allgather(own.as_ref(), blocks).await,
            Collective::Alltoall { outgoing, incoming } => self.alltoall(outgoing.as_ref(), incoming).await,
            Collective::Reduce { reduction, root } => self.reduce(reduction, root.rank()).await,
            Collective::Allreduce(reduction) => self.allreduce(reduction).await,
            Collective::ReduceScatter { reduction, shares } => self.reduce_scatter(reduction, shares).await,
            Collective::Scan(reduction) => self.scan(reduction).await,
            Collective::Exscan(reduction) => self.exscan(reduction).await,
            Collective::NeighbourAllgather { own, blocks } => {
                self.with_neighbours(|_| own.clone(), blocks).await
            }
            Collective::NeighbourAlltoall { outgoing, incoming } => {
                self.with_neighbours(|index| outgoing.get(index), incoming).await;
            }
        }
    }

    #[inline]
    pub fn everybody(&self) -> Range<usize> {
        0..self.size
    }

    pub fn rank(&self, member: usize) -> u32 {
        self.ranks.map_or(member as u32, |ranks| ranks[member])
    }

    pub fn peer(&self, member: usize) -> Peer {
        self.group.peer(self.rank(member))
    }

    /// The member `steps` above us, going round. `steps` is at most the size.
    #[inline]
    pub fn above(&self, steps: usize) -> usize {
        let member: usize = self.me + steps;
        if member < self.size { member } else { member - self.size }
    }

    #[inline]
    pub fn below(&self, steps: usize) -> usize {
        self.above(self.size - steps)
    }

    fn context(&self) -> Context {
        if self.is_side { self.call.context().derive(0) } else { self.call.context() }
    }

    pub fn post_send(&self, to: usize, buffer: &Buffer) -> Transfer {
        let Call { comm, signature, .. } = self.call;
        let tag: i32 = signature.to_bits() as i32 | if self.call.has_failed() { SPOILED } else { 0 };
        let envelope = Envelope { context: self.context(), source: comm.rank() as i32, tag };
        Transfer {
            request: comm.runtime().send(self.peer(to), envelope, buffer, Mode::Standard),
            expected: None,
        }
    }

    /// Within a call, the messages between two ranks match in the order of their posting.
    pub fn post_receive(&self, from: usize, buffer: Buffer) -> Transfer {
        let pattern = Envelope { context: self.context(), source: self.rank(from) as i32, tag: ANY };
        let expected: Option<usize> = Some(buffer.len());
        Transfer {
            request: Some(self.call.comm.runtime().receive(Some(self.peer(from)), pattern, buffer)),
            expected,
        }
    }

    pub async fn finish(&self, transfer: Transfer) {
        if let Some(request) = transfer.request {
            self.check(&request.await, transfer.expected);
        }
    }

    pub async fn finish_all(&self, transfers: impl IntoIterator<Item = Transfer>) {
        for transfer in transfers {
            self.finish(transfer).await;
        }
    }

    fn check(&self, status: &Status, expected: Option<usize>) {
        let (call, rank) = (self.call, status.source as usize);
        if let Outcome::Failed(failure) = status.outcome {
            return call.fail(failure.into());
        }
        let Some(expected) = expected else { return };
        let theirs: Signature = Signature::from_bits(status.tag as u32);
        if theirs != call.signature {
            call.fail(call.signature.conflict(rank, theirs));
        } else if matches!(status.outcome, Outcome::Truncated) {
            call.fail(call.signature.size_conflict(rank, None, expected));
        } else if call.check_size(rank, status.bytes, expected) && status.tag & SPOILED != 0 {
            call.fail(Error::new(Class::Other, format!("the {theirs} failed at rank {rank}")));
        }
    }

    pub async fn send(&self, to: usize, buffer: &Buffer) {
        self.finish(self.post_send(to, buffer)).await;
    }

    pub async fn receive(&self, from: usize, buffer: Buffer) {
        self.finish(self.post_receive(from, buffer)).await;
    }

    /// Sends and receives at once.
    pub async fn shift(&self, to: usize, outgoing: &Buffer, from: usize, incoming: Buffer) {
        let sending: Transfer = self.post_send(to, outgoing);
        self.receive(from, incoming).await;
        self.finish(sending).await;
    }

    /// Sends each member its `outgoing` block and receives its `incoming` one. Empty blocks do not travel.
    ///
    /// In each step everybody sends to a different member, also across the groups of an intercommunicator.
    pub async fn exchange(&self, outgoing: impl Fn(usize) -> Buffer, incoming: impl Fn(usize) -> Buffer) {
        let is_across: bool = self.call.comm.is_inter() && !self.is_side;
        let circle: usize = if is_across { self.size.max(self.call.comm.size() as usize) } else { self.size };
        let mut own_block_waits: bool = !is_across;
        for steps in pieces(usize::from(own_block_waits)..circle, WINDOW) {
            let mut transfers: SmallVec<[Transfer; 2 * FEW]> = SmallVec::new();
            let round = Self { size: circle, ..*self };
            for from in steps.clone().map(|step| round.below(step)).filter(|&from| from < self.size) {
                let block: Buffer = incoming(from);
                transfers.extend((!block.is_empty()).then(|| self.post_receive(from, block)));
            }
            for to in steps.map(|step| round.above(step)).filter(|&to| to < self.size) {
                let block: Buffer = outgoing(to);
                transfers.extend((!block.is_empty()).then(|| self.post_send(to, &block)));
            }
            if std::mem::take(&mut own_block_waits) {
                self.call.copy(&incoming(self.me), &outgoing(self.me));
            }
            self.finish_all(transfers).await;
        }
        if own_block_waits {
            self.call.copy(&incoming(self.me), &outgoing(self.me));
        }
    }

    /// Dissemination: after each step we have heard, at some remove, from twice as many members.
    pub async fn barrier(&self) {
        for distance in doublings(self.size) {
            self.shift(self.above(distance), &Buffer::EMPTY, self.below(distance), Buffer::EMPTY).await;
        }
    }
}
