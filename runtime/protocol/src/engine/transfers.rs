//! The receiver's side of a rendezvous. It chooses between reading and pulling, and may change its mind.
//!
//! Progress is counted in bytes from the start, whichever way they came, so either way can take over
//! from the other at any point.

use std::{collections::VecDeque, ops::Range};

use obelia_datatype::Buffer;
use rustc_hash::FxHashMap;

use super::{Engine, Violation, endpoint::Outgoing, receiving::Receive};
use crate::{
    Envelope, Failure, Outcome, Peer, Status,
    frame::{Frame, Outbound, PeerSendId},
    payload,
    wire::{Bytes, Route, Wire},
};

/// One remote read. A failure costs at most this much again.
const READ_BYTES: usize = if cfg!(test) { 100 } else { 16 << 20 };

pub(crate) type TransferKey = (Peer, PeerSendId);

struct Transfer {
    receive: Receive,
    envelope: Envelope,
    /// What it will complete with; its `bytes` are those that we want.
    status: Status,
    received: usize,
    /// Empty if the sender's memory cannot be read.
    key: Bytes,
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// A `Fetch` is in the endpoint's queue.
    Queued,
    /// The wire is writing to the buffer, and will report.
    Reading,
    Pulling,
}

#[derive(Default)]
pub(crate) struct Transfers {
    by_key: FxHashMap<TransferKey, Transfer>,
    /// Reads in flight, by token, with where each will have got to.
    reads: FxHashMap<u64, (TransferKey, usize)>,
    last_token: u64,
    /// Pulls that we could finish without the sender, oldest first. The first is always alive.
    rescuable: VecDeque<TransferKey>,
}

impl Transfers {
    pub fn len(&self) -> usize {
        self.by_key.len()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Envelope, &Receive)> {
        self.by_key.values().map(|transfer| (transfer.envelope, &transfer.receive))
    }

    pub fn is_reading(&self) -> bool {
        !self.reads.is_empty()
    }

    #[inline(always)]
    pub fn has_rescuable(&self) -> bool {
        !self.rescuable.is_empty()
    }

    /// Has `read` copy what is missing of the oldest such pull from its sender's memory.
    ///
    /// The sender may meanwhile have sent the rest and reused its buffer. So the caller takes in every
    /// waiting frame, which overwrites what was read, before it calls [`Engine::rescued`].
    pub fn rescue(
        &mut self,
        read: impl FnOnce(Peer, &[u8], &Buffer, Range<usize>) -> bool,
    ) -> Option<TransferKey> {
        let key = self.rescuable.pop_front()?;
        self.trim();
        let transfer = self.by_key.get(&key)?;
        read(key.0, &transfer.key, &transfer.receive.buffer, transfer.received..transfer.status.bytes)
            .then_some(key)
    }

    fn trim(&mut self) {
        while self.rescuable.pop_front_if(|key| !self.by_key.contains_key(key)).is_some() {}
    }
}

impl<W: Wire> Engine<W> {
    pub(super) fn start_transfer(
        &mut self,
        (peer, send): TransferKey,
        key: Bytes,
        receive: Receive,
        envelope: Envelope,
        total: usize,
    ) {
        let status = Status::received(envelope, total, receive.buffer.len());
        let transfer = Transfer { receive, envelope, status, received: 0, key, state: State::Queued };
        if let Some(replaced) = self.transfers.by_key.insert((peer, send), transfer) {
            let failure = Failure::new(format_args!("rank {} announced one message twice", peer.0));
            self.slots.complete(
                replaced.receive.completer,
                Status { outcome: Outcome::Failed(failure), ..replaced.status },
            );
        }
        self.endpoints.busy(peer).queue.push_back(Outgoing::Fetch(send));
    }

    /// Takes a queued transfer one step further, and returns the frame to send for that, if any.
    pub(super) fn fetch(
        &mut self,
        wire: &mut W,
        peer: Peer,
        route: &Route,
        send: PeerSendId,
    ) -> Option<Outbound> {
        let transfers = &mut self.transfers;
        let transfer =
            transfers.by_key.get_mut(&(peer, send)).filter(|transfer| transfer.state == State::Queued)?;
        let (from, to) = (transfer.received, transfer.status.bytes);
        if from == to {
            self.end_transfer((peer, send), None);
            return Some(Frame::Done(send));
        }
        let is_readable = !transfer.key.is_empty() && transfer.receive.buffer.contiguous().is_some();
        if is_readable && route.prefers_read {
            let end = to.min(from + READ_BYTES);
            transfers.last_token += 1;
            if wire.read(peer, &transfer.key, &transfer.receive.buffer, from..end, transfers.last_token) {
                transfer.state = State::Reading;
                transfers.reads.insert(transfers.last_token, ((peer, send), end));
                return None;
            }
        } else if is_readable {
            transfers.rescuable.push_back((peer, send));
        }
        transfer.state = State::Pulling;
        Some(Frame::Pull { send, from, to })
    }

    /// A read has ended. After a failure, the rest is pulled.
    pub fn on_read(&mut self, token: u64, succeeded: bool) {
        let Some((key, end)) = self.transfers.reads.remove(&token) else { return };
        let Some(transfer) = self.transfers.by_key.get_mut(&key) else { return };
        if succeeded {
            transfer.received = end;
        } else {
            transfer.key.clear();
        }
        transfer.state = State::Queued;
        self.endpoints.busy(key.0).queue.push_back(Outgoing::Fetch(key.1));
    }

    pub(super) fn on_data(
        &mut self,
        peer: Peer,
        send: PeerSendId,
        offset: usize,
        body: &[u8],
    ) -> Result<(), Violation> {
        // Frames that were on their way when we finished by ourselves find nothing.
        let Some(transfer) = self.transfers.by_key.get_mut(&(peer, send)) else { return Ok(()) };
        if transfer.state != State::Pulling
            || offset != transfer.received
            || body.len() > transfer.status.bytes - offset
        {
            return Err(Violation);
        }
        payload::store(&transfer.receive.buffer, offset, body, transfer.status.bytes);
        transfer.received += body.len();
        if transfer.received == transfer.status.bytes {
            self.end_transfer((peer, send), None);
        }
        Ok(())
    }

    /// Completes what [`Transfers::rescue`] read, unless frames have done so since.
    pub fn rescued(&mut self, key: TransferKey) {
        if self.end_transfer(key, None) {
            self.endpoints.tell(key.0, Frame::Done(key.1));
        }
    }

    /// One that is being read fails after the wire has reported, when its buffer is safe to hand back.
    pub(super) fn fail_transfers(&mut self, peer: Peer, failure: Failure) {
        let theirs = self
            .transfers
            .by_key
            .iter()
            .filter(|(key, transfer)| key.0 == peer && transfer.state != State::Reading);
        for key in Vec::from_iter(theirs.map(|(key, _)| *key)) {
            self.end_transfer(key, Some(failure));
        }
    }

    fn end_transfer(&mut self, key: TransferKey, failure: Option<Failure>) -> bool {
        let Some(Transfer { receive, status, .. }) = self.transfers.by_key.remove(&key) else { return false };
        self.transfers.trim();
        self.slots.complete(
            receive.completer,
            Status { outcome: failure.map_or(status.outcome, Outcome::Failed), ..status },
        );
        true
    }
}
