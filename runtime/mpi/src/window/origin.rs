//! Operations on targets that we cannot address, and waiting for them.
#![allow(unsafe_code)]

use std::collections::{BTreeMap, VecDeque};

use obelia_datatype::{Buffer, Builtin, Kernel, Predefined};
use obelia_protocol::{Action, Limits, Operation, Outcome, Request};
use zerocopy::IntoBytes;

use super::{
    Effect, Flavor, Place, Shared, Tag,
    order::{DERIVED, Header, Kind, lend},
};
use crate::{Class, Error, Result};

const LONGEST_KEY: usize = 1024;

/// A transfer in flight.
struct Pending {
    request: Request,
    /// The length of a good reply. A target reports a fault with one of another length.
    reply_bytes: Option<usize>,
    _memory: Vec<u8>,
}

/// What we have in flight to one target. Marks count its transfers from the first.
#[derive(Default)]
struct Origin {
    pending: VecDeque<Pending>,
    retired: u64,
    /// The mark of the last transfer that bypassed the service.
    last_direct: u64,
    /// Whether the last order has no reply, so that we do not know when it is done.
    is_unconfirmed: bool,
    fault: Option<Error>,
    limits: Option<Option<Limits>>,
    /// Empty if the target has none to give.
    key: Option<Vec<u8>>,
}

#[derive(Default)]
pub(super) struct Origins {
    by_rank: BTreeMap<u32, Origin>,
}

impl Origin {
    fn mark(&self) -> u64 {
        self.retired + self.pending.len() as u64
    }

    fn retire(&mut self, rank: u32) {
        while let Some(status) = self.pending.front().and_then(|pending| pending.request.status()) {
            let expected = self.pending.pop_front().and_then(|pending| pending.reply_bytes);
            self.retired += 1;
            if let Outcome::Failed(failure) = status.outcome {
                self.fault.get_or_insert_with(|| failure.into());
            } else if expected.is_some_and(|bytes| status.bytes != bytes || status.outcome != Outcome::Done) {
                let message = format!("an operation reached outside the window of rank {rank}");
                self.fault.get_or_insert_with(|| Error::new(Class::RmaRange, message));
            }
        }
    }

    fn track(&mut self, request: Option<Request>, reply_bytes: Option<usize>, memory: Vec<u8>) {
        self.pending.extend(request.map(|request| Pending { request, reply_bytes, _memory: memory }));
    }
}

impl Origins {
    /// What [`Self::reached`] must be asked to wait for all that is in flight, if anything is.
    pub fn mark(&mut self, rank: u32) -> Option<u64> {
        self.by_rank
            .get(&rank)
            .filter(|origin| !origin.pending.is_empty() || origin.fault.is_some())
            .map(Origin::mark)
    }

    /// Whether every transfer up to `mark` has ended, and how.
    pub fn reached(&mut self, rank: u32, mark: u64) -> Option<Result<()>> {
        let origin = self.by_rank.entry(rank).or_default();
        origin.retire(rank);
        (origin.retired >= mark).then(|| origin.fault.take().map_or(Ok(()), Err))
    }

    /// The targets that we have ever sent an order.
    pub fn ranks(&self) -> Vec<u32> {
        self.by_rank.keys().copied().collect()
    }
}

impl Shared {
    #[inline(never)]
    pub(super) fn issue(&self, rank: u32, offset: isize, place: Place<'_>, effect: Effect) -> Result<()> {
        if self.try_network(rank, offset, place, &effect)? {
            return Ok(());
        }
        let bytes = place.datatype.packed_size(place.count)?;
        let (kind, op, data, reply) = match effect {
            Effect::Put(data) => (Kind::Put, Builtin::Replace, [data, Buffer::EMPTY], Buffer::EMPTY),
            Effect::Get(into) => (Kind::Get, Builtin::NoOp, [Buffer::EMPTY; 2], into),
            Effect::Accumulate { op, data, previous } => {
                Kernel::new(op, place.datatype)?;
                (
                    if previous.is_empty() { Kind::Accumulate } else { Kind::Fetch },
                    op,
                    [data, Buffer::EMPTY],
                    previous,
                )
            }
            Effect::CompareSwap { data, expected, previous } => {
                (Kind::CompareSwap, Builtin::Replace, [data, expected], previous)
            }
        };
        let predefined = place.datatype.predefined();
        let mut body = if predefined.is_some() { Vec::new() } else { place.datatype.encode() };
        let (datatype_bytes, data_bytes) = (body.len(), data[0].len() + data[1].len());
        let is_inline = kind == Kind::CompareSwap || Header::has_room_for(datatype_bytes + data_bytes);
        for part in data.iter().filter(|_| is_inline) {
            let start = body.len();
            body.resize(start + part.len(), 0);
            part.pack(0, &mut body[start..]);
        }
        let header = Header {
            offset,
            count: place.count,
            data_bytes,
            datatype_bytes: datatype_bytes
                .try_into()
                .map_err(|_| Error::new(Class::Type, "target_datatype is too complex"))?,
            kind,
            op: op as u8,
            datatype: predefined.map_or(DERIVED, |named: Predefined| named as u8),
            has_inline_data: is_inline.into(),
        };
        let mut origins = self.origins.lock();
        let origin = origins.by_rank.entry(rank).or_default();
        origin.retire(rank);
        self.order(origin, rank, header, body, (reply, Some(bytes)));
        if !is_inline {
            origin.track(self.send(rank, Tag::Supplement, &data[0]), None, Vec::new());
        }
        Ok(())
    }

    /// The lock on `origin` keeps orders, supplements and the receives of replies in one sequence.
    fn order(
        &self,
        origin: &mut Origin,
        rank: u32,
        header: Header,
        body: Vec<u8>,
        (reply, reply_bytes): (Buffer, Option<usize>),
    ) {
        let receive = header.kind.has_reply().then(|| self.receive(rank, Tag::Reply, reply));
        let (first, rest) = match Header::has_room_for(body.len()) {
            true => ([header.as_bytes(), &body].concat(), None),
            false => (header.as_bytes().to_vec(), Some((Tag::Supplement, body))),
        };
        for (tag, mut message) in [(Tag::Order, first)].into_iter().chain(rest) {
            // SAFETY: the message is kept with its request.
            origin.track(self.send(rank, tag, &unsafe { lend(&mut message) }), None, message);
        }
        origin.is_unconfirmed = receive.is_none();
        origin.track(receive, reply_bytes, Vec::new());
    }

    /// Has the network do a plain put or get, where it does that better than the service.
    fn try_network(&self, rank: u32, offset: isize, place: Place<'_>, effect: &Effect) -> Result<bool> {
        let (action, data) = match effect {
            Effect::Put(data) => (Action::Write, data),
            Effect::Get(into) => (Action::Read, into),
            _ => return Ok(false),
        };
        let is_plain = self.flavor != Flavor::Dynamic && place.datatype.is_contiguous() && !data.is_empty();
        let Some(local) = data.contiguous().filter(|_| is_plain) else { return Ok(false) };
        let (peer, len) = (self.comm.peer(rank), data.len().min(place.datatype.packed_size(place.count)?));
        let mut origins = self.origins.lock();
        let origin = origins.by_rank.entry(rank).or_default();
        let limits = *origin.limits.get_or_insert_with(|| self.runtime().network_limits(peer));
        let is_better = |limits: Limits| limits.is_offloaded || len > limits.eager;
        if !limits.is_some_and(|limits| limits.can_read && limits.can_write && is_better(limits)) {
            return Ok(false);
        }
        let Some(key) = &origin.key else {
            drop(origins);
            self.fetch_key(rank)?;
            return self.try_network(rank, offset, place, effect);
        };
        let operation =
            Operation { action, local, len, key, offset: (offset + place.datatype.true_lb()) as usize };
        // SAFETY: the program leaves the buffer to us until a flush, which waits for this request.
        let started = (!key.is_empty())
            .then(|| unsafe { self.runtime().start_remote(self.comm.context(), peer, operation) });
        let Some(request) = started.flatten() else { return Ok(false) };
        origin.track(Some(request), None, Vec::new());
        origin.last_direct = origin.mark();
        Ok(true)
    }

    /// A key comes behind its length.
    fn fetch_key(&self, rank: u32) -> Result<()> {
        let mut reply = vec![0; LONGEST_KEY];
        // SAFETY: we wait for the reply before we touch it.
        let mark = self.ask(rank, Kind::Key, (unsafe { lend(&mut reply) }, None));
        self.wait_for(rank, mark)?;
        let length = usize::from(u16::from_le_bytes([reply[0], reply[1]]));
        self.origins.lock().by_rank.entry(rank).or_default().key =
            Some(reply[2..].get(..length).unwrap_or_default().to_vec());
        Ok(())
    }

    fn ask(&self, rank: u32, kind: Kind, reply: (Buffer, Option<usize>)) -> u64 {
        let mut origins = self.origins.lock();
        let origin = origins.by_rank.entry(rank).or_default();
        self.order(origin, rank, Header::of(kind), Vec::new(), reply);
        origin.mark()
    }

    fn wait_for(&self, rank: u32, mark: u64) -> Result<()> {
        let mut result = None;
        self.runtime().wait_until(|| {
            result = self.origins.lock().reached(rank, mark);
            result.is_some()
        });
        result.unwrap_or(Ok(()))
    }

    /// Has a target's service take or release its lock for us, and waits for that.
    pub(super) fn synchronize(&self, rank: u32, kind: Kind) -> Result<()> {
        let direct = self.origins.lock().by_rank.get(&rank).map_or(0, |origin| origin.last_direct);
        let before = self.wait_for(rank, direct);
        before.and(self.wait_for(rank, self.ask(rank, kind, (Buffer::EMPTY, Some(0)))))
    }

    /// Waits until our operations on these targets are complete here and, if `remotely`, there.
    #[inline(never)]
    pub(super) fn drain(&self, ranks: &[u32], remotely: bool) -> Result<()> {
        for &rank in ranks.iter().filter(|_| remotely) {
            if self.origins.lock().by_rank.get(&rank).is_some_and(|origin| origin.is_unconfirmed) {
                self.ask(rank, Kind::Flush, (Buffer::EMPTY, Some(0)));
            }
        }
        let drain_one = |&rank: &u32| {
            let mark = self.origins.lock().mark(rank);
            mark.map_or(Ok(()), |mark| self.wait_for(rank, mark))
        };
        ranks.iter().map(drain_one).fold(Ok(()), Result::and)
    }
}
