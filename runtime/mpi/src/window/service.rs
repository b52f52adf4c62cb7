//! Carries out other members' orders on our memory: each origin's in turn, and different origins' side by side.
#![allow(unsafe_code)]

use std::{
    collections::{BTreeMap, VecDeque},
    future::poll_fn,
    pin::Pin,
    sync::{
        Arc,
        atomic::Ordering::{Relaxed, Release},
    },
    task::Poll,
};

use obelia_datatype::{Buffer, Builtin, Datatype, Predefined};
use obelia_protocol::{ANY, Envelope, Exposed, Outcome};
use zerocopy::TryFromBytes;

use super::{
    Effect, Lock, Shared, Tag,
    order::{self, DERIVED, Header, Kind, lend},
};
use crate::{Result, ensure, fail, request::when};

/// What we keep for one origin. It passes from each of that origin's orders to the next.
#[derive(Default)]
struct Client {
    /// An order without a reply went wrong, and the next reply must say so.
    has_fault: bool,
    exposed: Option<Exposed>,
}

type Job = Pin<Box<dyn Future<Output = Client> + Send>>;

/// An origin with an order in hand, and those that wait behind it.
struct Busy {
    job: Job,
    orders: VecDeque<Vec<u8>>,
}

/// Runs until the window is freed.
pub(super) async fn run(window: Arc<Shared>) {
    let mut inbox = vec![0; order::LONGEST];
    let pattern = Envelope { source: ANY, ..window.envelope(0, Tag::Order) };
    // SAFETY: the inbox is read only between one receive and the next, and outlives the last.
    let listen = |inbox: &mut [u8]| window.runtime().receive(None, pattern, unsafe { lend(inbox) });
    let mut listening = listen(&mut inbox);
    let (mut idle, mut busy) = (BTreeMap::<u32, Client>::new(), BTreeMap::<u32, Busy>::new());
    poll_fn(|context| {
        while let Some(status) = listening.status() {
            if status.outcome == Outcome::Done && (status.source as u32) < window.comm.size() {
                let (origin, order) = (status.source as u32, inbox[..status.bytes].to_vec());
                if let Some(waiting) = busy.get_mut(&origin) {
                    waiting.orders.push_back(order);
                } else {
                    let job =
                        Box::pin(carry_out(&window, origin, order, idle.remove(&origin).unwrap_or_default()));
                    busy.insert(origin, Busy { job, orders: VecDeque::new() });
                }
            }
            listening = listen(&mut inbox);
        }
        busy.retain(|&origin, Busy { job, orders }| {
            while let Poll::Ready(client) = job.as_mut().poll(context) {
                let Some(order) = orders.pop_front() else {
                    idle.insert(origin, client);
                    return false;
                };
                *job = Box::pin(carry_out(&window, origin, order, client));
            }
            true
        });
        if busy.is_empty() && window.is_freed.load(Relaxed) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
    listening.cancel();
    listening.await;
    drop(idle);
    window.is_serving.store(false, Release);
}

fn carry_out(
    window: &Arc<Shared>,
    origin: u32,
    mut order: Vec<u8>,
    mut client: Client,
) -> impl Future<Output = Client> + use<> {
    let window = window.clone();
    async move {
        let Ok((header, _)) = Header::try_read_from_prefix(&order) else { return client };
        let (body, mut scratch) = (&mut order[size_of::<Header>()..], Vec::new());
        let reply = window.execute(origin, header, body, &mut client, &mut scratch).await;
        client.has_fault |= reply.is_err();
        if header.kind.has_reply() {
            // A reply of the wrong length reports a fault: one byte where none is due, and else none. A
            // key has no length that is due, so the fault waits for the next reply.
            let reports_fault = header.kind != Kind::Key && std::mem::take(&mut client.has_fault);
            let mut byte = [0];
            // SAFETY: it outlives the send, which we wait for.
            let wrong = unsafe { lend(&mut byte[..usize::from(header.count == 0)]) };
            let reply = reply.ok().filter(|_| !reports_fault).unwrap_or(wrong);
            if let Some(sending) = window.send(origin, Tag::Reply, &reply) {
                sending.await;
            }
        }
        client
    }
}

impl Shared {
    /// Returns the reply, which may lie in `scratch`.
    async fn execute(
        &self,
        origin: u32,
        header: Header,
        body: &mut [u8],
        client: &mut Client,
        scratch: &mut Vec<u8>,
    ) -> Result<Buffer> {
        let (own, runtime) = (self.own(), self.runtime());
        let control = own.control.expect("a rank is its own neighbour");
        match header.kind {
            Kind::LockShared | Kind::LockExclusive => {
                let lock = if header.kind == Kind::LockShared { Lock::Shared } else { Lock::Exclusive };
                when(|| control.try_lock(lock).then_some(())).await;
            }
            Kind::Unlock => self.unlock_nearby(control),
            Kind::Flush => {}
            Kind::Key => {
                let base = std::ptr::with_exposed_provenance_mut(own.memory().base);
                // SAFETY: the service ends, and drops this, before the window's memory is given back.
                let key = client
                    .exposed
                    .get_or_insert_with(|| unsafe { runtime.expose(self.comm.peer(origin), base, own.size) })
                    .key();
                *scratch = [&(key.len() as u16).to_le_bytes(), key].concat();
            }
            Kind::Put | Kind::Get | Kind::Accumulate | Kind::Fetch | Kind::CompareSwap => {
                return self.move_data(origin, header, body, scratch).await;
            }
        }
        // SAFETY: the caller keeps `scratch` until the reply has left.
        Ok(unsafe { lend(scratch) })
    }

    async fn move_data(
        &self,
        origin: u32,
        header: Header,
        body: &mut [u8],
        scratch: &mut Vec<u8>,
    ) -> Result<Buffer> {
        let inline_bytes = if header.has_inline_data != 0 { header.data_bytes } else { 0 };
        let body_bytes = inline_bytes.saturating_add(header.datatype_bytes as usize);
        let mut long_body;
        let body = if Header::has_room_for(body_bytes) {
            body
        } else {
            long_body = self.supplement(origin, body_bytes).await?;
            &mut long_body
        };
        ensure!(body.len() == body_bytes, Intern, "an order has the wrong length");
        let (description, inline) = body.split_at_mut(header.datatype_bytes as usize);
        let target = match Predefined::ALL.get(usize::from(header.datatype)) {
            Some(&named) if header.datatype != DERIVED => Ok(Datatype::named(named)),
            _ => Datatype::decode(description).map_err(Into::into),
        }
        .and_then(|datatype| {
            Ok((self.resolve(self.comm.rank(), header.offset, header.count, &datatype)?, datatype))
        });

        let mut long_data;
        let data = if header.has_inline_data != 0 {
            inline
        } else if header.kind == Kind::Put || target.is_err() {
            // The data goes straight into the window, or nowhere, but is received either way.
            let into = target.as_ref().map_or(Buffer::EMPTY, |(target, _)| target.clone());
            self.receive(origin, Tag::Supplement, into).await;
            return target.map(|_| Buffer::EMPTY);
        } else {
            long_data = self.supplement(origin, header.data_bytes).await?;
            &mut long_data
        };
        let (target, datatype) = target?;
        if header.kind == Kind::Get {
            return Ok(target);
        }
        scratch.resize(if header.kind.has_reply() { target.len() } else { 0 }, 0);
        let (data, expected) =
            data.split_at_mut(if header.kind == Kind::CompareSwap { data.len() / 2 } else { data.len() });
        // SAFETY: all three outlive the effect, and the caller keeps `scratch` until the reply has left.
        let [data, expected, previous] = [data, expected, scratch].map(|bytes| unsafe { lend(bytes) });
        let effect = match (header.kind, Builtin::ALL.get(usize::from(header.op))) {
            (Kind::Put, _) => Effect::Put(data),
            (Kind::CompareSwap, _) => Effect::CompareSwap { data, expected, previous: previous.clone() },
            (_, Some(&op)) => Effect::Accumulate { op, data, previous: previous.clone() },
            (_, None) => fail!(Op, "an order names no operation"),
        };
        effect.check(target.len())?;
        effect.apply(&target, &datatype, self.own().control.expect("a rank is its own neighbour"))?;
        Ok(previous)
    }

    async fn supplement(&self, origin: u32, bytes: usize) -> Result<Vec<u8>> {
        let mut message = Vec::new();
        let has_room = message.try_reserve_exact(bytes).is_ok();
        message.resize(if has_room { bytes } else { 0 }, 0);
        // SAFETY: we wait for the receive before we touch it.
        let status = self.receive(origin, Tag::Supplement, unsafe { lend(&mut message) }).await;
        ensure!(
            status.outcome == Outcome::Done && status.bytes == bytes,
            NoMem,
            "cannot take in {bytes} bytes"
        );
        Ok(message)
    }
}
