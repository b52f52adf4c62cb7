//! Partitioned sends and receives.
//!
//! The nth send that a rank prepares with a tag pairs with the nth receive prepared for it, so both sides can
//! derive a private context without a handshake. Each partition leaves as soon as it is ready, as a message
//! whose tag is its index and whose source field holds the number of partitions. From these the receiver,
//! which may have cut the data differently, knows where it belongs.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use obelia_datatype::Buffer;
use obelia_protocol::{self as protocol, ANY, Context, Envelope, Mode, Peer, Runtime};
use parking_lot::Mutex;

use super::{
    Pattern,
    parcel::{Parcel, receive_part},
};
use crate::{
    Comm, Completion, Partner, Request, Result, Status,
    comm::Purpose,
    ensure, fail,
    request::{Operation, Persistent, Stage},
};

impl Comm {
    /// A persistent send of `partitions`, which are equally long.
    pub fn prepare_partitioned_send(
        &self,
        partitions: Vec<Buffer>,
        to: Partner,
        tag: i32,
    ) -> Result<Request> {
        let line: Option<(Peer, Context)> = match (self.route(to, tag)?, to) {
            (Some(route), Partner::Rank(receiver)) => Some((
                route.peer,
                self.pair_context(Purpose::PartitionsOut, self.rank() as i32, receiver, tag),
            )),
            _ => None,
        };
        let send = PartitionedSend { comm: self.clone(), line, partitions, round: Mutex::new(None) };
        Ok(Request::Operation(Arc::new(send)))
    }

    /// A persistent receive `into` memory that is cut into `partitions` equal parts.
    pub fn prepare_partitioned_receive(
        &self,
        into: Buffer,
        partitions: usize,
        from: Partner,
        tag: i32,
    ) -> Result<Request> {
        ensure!(from != Partner::Any, Rank, "source cannot be MPI_ANY_SOURCE");
        let status: Status = Status { source: from, tag: Some(tag), ..Status::of_bytes(into.len()) };
        let line: Option<Pattern> = self.pattern(from, Some(tag))?.map(|Pattern { sender, envelope }| {
            let context: Context =
                self.pair_context(Purpose::PartitionsIn, envelope.source, self.rank() as i32, tag);
            Pattern { sender, envelope: Envelope { context, source: ANY, tag: ANY } }
        });
        let missing: Box<[AtomicUsize]> = (0..partitions).map(|_| AtomicUsize::new(0)).collect();
        let target: Arc<Target> = Arc::new(Target { runtime: self.runtime(), whole: into, missing });
        let (filled, context) = (Arc::clone(&target), self.context());
        let begin =
            move || -> Result<Request> {
                let Some(line) = line else { return Ok(Request::FromNobody) };
                let target: Arc<Target> = Arc::clone(&filled);
                Ok(Request::spawn(filled.runtime, context, async move {
                    target.fill(line).await.map(|()| status)
                }))
            };
        let rounds: Box<dyn Operation> = Box::new(Persistent::new(context, begin));
        Ok(Request::Operation(Arc::new(PartitionedReceive { target, rounds })))
    }

    /// The context of the next pair between these ranks with this tag. Each `end` counts on its own.
    fn pair_context(&self, end: Purpose, sender: i32, receiver: i32, tag: i32) -> Context {
        let name: Context = [sender, receiver, tag]
            .into_iter()
            .fold(Purpose::PartitionsOut.of(self.context()), |name, part| name.derive(part as u64));
        name.derive(self.count_use(end.of(name)))
    }
}

fn check_partition(index: i32, partitions: usize) -> Result<usize> {
    let is_valid: bool = usize::try_from(index).is_ok_and(|index| index < partitions);
    ensure!(is_valid, Arg, "partition is {index}, but the request has {partitions}");
    Ok(index as usize)
}

/// The sending end.
pub struct PartitionedSend {
    comm: Comm,
    /// There is none to `MPI_PROC_NULL`.
    line: Option<(Peer, Context)>,
    partitions: Vec<Buffer>,
    round: Mutex<Option<Round>>,
}

struct Round {
    is_ready: Vec<bool>,
    unready: usize,
    leaving: Vec<protocol::Request>,
    result: Result<()>,
}

impl PartitionedSend {
    /// Sends the partition with `index`.
    pub fn mark_ready(&self, index: i32) -> Result<()> {
        let at: usize = check_partition(index, self.partitions.len())?;
        let runtime: &Runtime = self.comm.runtime();
        let mut round = self.round.lock();
        let Some(round) = round.as_mut() else { fail!(Request, "the request is not started") };
        ensure!(!std::mem::replace(&mut round.is_ready[at], true), Arg, "partition {index} is ready already");
        if let Some((peer, context)) = self.line {
            let envelope: Envelope = Envelope { context, source: self.partitions.len() as i32, tag: index };
            round.leaving.extend(runtime.send(peer, envelope, &self.partitions[at], Mode::Standard));
        }
        round.unready -= 1;
        runtime.wake(runtime.me());
        Ok(())
    }
}

impl Operation for PartitionedSend {
    fn stage(&self) -> Stage {
        let mut round = self.round.lock();
        let Some(round) = round.as_mut() else { return Stage::Inactive };
        while let Some(status) = round.leaving.last().and_then(protocol::Request::status) {
            round.leaving.pop();
            round.result = round.result.clone().and(Completion::from(status).result);
        }
        if round.unready == 0 && round.leaving.is_empty() { Stage::Complete } else { Stage::Pending }
    }

    fn completion(&self) -> Completion {
        let result: Result<()> = self.round.lock().as_ref().map_or(Ok(()), |round| round.result.clone());
        Completion { status: Status::EMPTY, result }
    }

    fn retire(&self) -> Completion {
        Completion {
            status: Status::EMPTY,
            result: self.round.lock().take().map_or(Ok(()), |round| round.result),
        }
    }

    fn context(&self) -> Option<Context> {
        Some(self.comm.context())
    }

    fn is_persistent(&self) -> bool {
        true
    }

    fn start(&self) -> Result<()> {
        let mut round = self.round.lock();
        ensure!(round.is_none(), Request, "the request is active already");
        let unready: usize = self.partitions.len();
        *round = Some(Round { is_ready: vec![false; unready], unready, leaving: Vec::new(), result: Ok(()) });
        Ok(())
    }
}

/// The receiving end.
pub struct PartitionedReceive {
    target: Arc<Target>,
    rounds: Box<dyn Operation>,
}

struct Target {
    runtime: &'static Runtime,
    whole: Buffer,
    /// How many bytes each of our partitions still lacks. An empty one waits for the end of the round.
    missing: Box<[AtomicUsize]>,
}

impl Target {
    /// One round: takes the sender's partitions in the order in which they come.
    async fn fill(&self, line: Pattern) -> Result<()> {
        let ours: usize = self.whole.len() / self.missing.len();
        self.missing.iter().for_each(|missing| missing.store(ours.max(1), Ordering::Relaxed));
        let mut result: Result<()> = Ok(());
        for taken in 1.. {
            let message: protocol::Message = line.arrival(self.runtime, Runtime::claim).await?;
            let partitions: i32 = message.status().source;
            result = result.and(self.place(message, ours).await);
            if taken >= partitions {
                break;
            }
        }
        result
    }

    async fn place(&self, message: protocol::Message, ours: usize) -> Result<()> {
        let protocol::Status { source: partitions, tag: index, bytes, .. } = message.status();
        let (sent, room) = (bytes.saturating_mul(partitions as usize), self.whole.len());
        if sent != room || index >= partitions {
            Parcel::receive_claimed(self.runtime, message).await?;
            fail!(Truncate, "the partitioned send has {sent} bytes, but the receive has {room}");
        }
        let (mut at, end) = (index as usize * bytes, (index as usize + 1) * bytes);
        receive_part(self.runtime, message, &self.whole, at).await?;
        while at < end {
            let covered: usize = (ours - at % ours).min(end - at);
            // Publishes the data to `has_arrived`.
            self.missing[at / ours].fetch_sub(covered, Ordering::Release);
            at += covered;
        }
        Ok(())
    }
}

impl PartitionedReceive {
    /// Whether the partition with `index` is there. It is, if the request is not active.
    pub fn has_arrived(&self, index: i32) -> Result<bool> {
        let missing: &AtomicUsize = &self.target.missing[check_partition(index, self.target.missing.len())?];
        self.target.runtime.progress();
        Ok(missing.load(Ordering::Acquire) == 0 || self.stage() != Stage::Pending)
    }
}

impl Operation for PartitionedReceive {
    fn stage(&self) -> Stage {
        self.rounds.stage()
    }

    fn completion(&self) -> Completion {
        self.rounds.completion()
    }

    fn retire(&self) -> Completion {
        self.rounds.retire()
    }

    fn context(&self) -> Option<Context> {
        self.rounds.context()
    }

    fn is_persistent(&self) -> bool {
        true
    }

    fn start(&self) -> Result<()> {
        self.rounds.start()
    }
}
