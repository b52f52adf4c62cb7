//! One reliable connection: its set-up, its credits and the requests that it has in flight.
#![allow(unsafe_code)]

use std::{collections::VecDeque, io, ptr, time::Duration};

use zerocopy::IntoBytes;

use super::{
    ffi,
    objects::QueuePair,
    port::{Port, Purpose},
    wire::{self, Header, Offer, PortAddress},
};
use crate::{Action, Head, Link, Operation, Secret, TransportError, credits::Credits, registration::Lease};

/// The most requests in flight.
const DEPTH: usize = 64;
/// Inline sends hold nothing of ours, so one completion may speak for this many.
const SIGNAL_EVERY: u32 = 16;
/// With 7, the software device would retry for ever.
const RETRIES: u8 = 6;

/// Our attempts to open a connection.
pub struct Dial {
    pub peer: PortAddress,
    pub secret: Secret,
    pub attempts: u32,
}

/// What a request holds until its completion.
pub enum Holding {
    Nothing,
    Slot(usize),
    Transfer {
        token: u64,
        lease: Lease,
    },
    /// The previous value arrives in the slot, and goes to the address `result`.
    Atomic {
        token: u64,
        slot: usize,
        result: usize,
    },
}

pub struct Connection {
    pub link: Link,
    pub port: usize,
    index: usize,
    pair: QueuePair,
    /// The peer's greeting, once our queue pair is wired to the one that it names.
    pub peer: Option<Offer>,
    pub dial: Option<Dial>,
    /// Whether the peer's queue pair is known to be wired too. Before that, it would drop our packets.
    pub is_open: bool,
    pub said_goodbye: bool,
    /// How it ends, once that is decided: in good order, or with an error.
    pub ending: Option<Result<(), TransportError>>,
    pub credits: Credits,
    /// Each with whether it asked for a completion, the oldest first.
    in_flight: VecDeque<(Holding, bool)>,
    /// The serial number of the oldest.
    oldest: u32,
}

impl Connection {
    pub fn new(link: Link, index: usize, port: &Port) -> Result<Self, TransportError> {
        let pair = QueuePair::new(&port.domain, ffi::QPT_RC, DEPTH, 0)?;
        let has_atomics = port.outlet.device.attributes.atomic_cap != ffi::ATOMIC_NONE;
        let atomics = if has_atomics { ffi::ACCESS_REMOTE_ATOMIC } else { 0 };
        let qp_access_flags = ffi::ACCESS_REMOTE_READ | ffi::ACCESS_REMOTE_WRITE | atomics;
        let settings =
            ffi::ibv_qp_attr { port_num: port.outlet.number, qp_access_flags, ..Default::default() };
        pair.enter(ffi::QPS_INIT, ffi::QP_PKEY_INDEX | ffi::QP_PORT | ffi::QP_ACCESS_FLAGS, settings)?;
        Ok(Self {
            link,
            port: port.address.index.into(),
            index,
            pair,
            peer: None,
            dial: None,
            is_open: false,
            said_goodbye: false,
            ending: None,
            credits: Credits::default(),
            in_flight: VecDeque::new(),
            oldest: 0,
        })
    }

    pub fn number(&self) -> u32 {
        self.pair.number()
    }

    /// Points our queue pair at the peer's. The adapter will retry a packet for about `patience`.
    pub fn wire(&mut self, port: &Port, peer: Offer, patience: Duration) -> Result<(), TransportError> {
        const SEQUENCE_MASK: u32 = 0xff_ffff;
        let (near, far) = (port.address, peer.port);
        // Each attempt waits 4.096 us times a power of two.
        let units = patience.as_nanos() / 4096 / u128::from(RETRIES + 1);
        let settings = ffi::ibv_qp_attr {
            ah_attr: port.way_to(&far),
            path_mtu: near.mtu.min(far.mtu).into(),
            dest_qp_num: peer.pair.get(),
            rq_psn: far.door_key.get() & SEQUENCE_MASK,
            sq_psn: near.door_key.get() & SEQUENCE_MASK,
            max_dest_rd_atomic: near.read_depth,
            max_rd_atomic: near.read_depth.min(far.read_depth),
            timeout: units.max(2).ilog2().min(31) as u8,
            retry_cnt: RETRIES,
            // A receiver without buffers is asked again every 0.64 ms, for ever: it may be computing.
            min_rnr_timer: 12,
            rnr_retry: 7,
            ..Default::default()
        };
        let path = ffi::QP_AV | ffi::QP_PATH_MTU | ffi::QP_DEST_QPN;
        let receiving = ffi::QP_RQ_PSN | ffi::QP_MAX_DEST_RD_ATOMIC | ffi::QP_MIN_RNR_TIMER;
        self.pair.enter(ffi::QPS_RTR, path | receiving, settings)?;
        let retrying = ffi::QP_TIMEOUT | ffi::QP_RETRY_CNT | ffi::QP_RNR_RETRY;
        self.pair.enter(ffi::QPS_RTS, retrying | ffi::QP_SQ_PSN | ffi::QP_MAX_QP_RD_ATOMIC, settings)?;
        self.peer = Some(peer);
        Ok(())
    }

    pub fn open(&mut self) {
        (self.is_open, self.dial) = (true, None);
    }

    /// Stops the queue pair. What has arrived can still be polled.
    pub fn halt(&mut self, ending: Result<(), TransportError>) {
        (self.ending, self.dial) = (Some(ending), None);
        // It fails only on a dead device, which has stopped anyway.
        let _ = self.pair.enter(ffi::QPS_ERR, 0, ffi::ibv_qp_attr::default());
    }

    /// Whether one more request can be posted.
    pub fn has_room(&self, port: &Port) -> bool {
        self.is_open && self.in_flight.len() < DEPTH && port.free_signals > 0 && !port.free_slots.is_empty()
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight.is_empty()
    }

    /// Whether credits should be returned without waiting for a frame to carry them.
    pub fn owes_credits(&self) -> bool {
        self.credits.are_due() && self.ending.is_none() && !self.said_goodbye
    }

    /// Sends a message. There must be room, and for a frame a credit.
    pub fn send(&mut self, port: &mut Port, kind: u32, head: Head, body: &[u8]) -> io::Result<()> {
        let header = Header { kind, credits: self.credits.spend(kind == wire::FRAME), head };
        let (header, len) = (header.as_bytes(), size_of::<Header>() + body.len());
        let mut request = ffi::ibv_send_wr { opcode: ffi::WR_SEND, ..Default::default() };
        if len <= self.pair.max_inline {
            let is_signalled = kind == wire::GOODBYE || self.next_serial().is_multiple_of(SIGNAL_EVERY);
            request.send_flags = ffi::SEND_INLINE;
            let entry = |bytes: &[u8]| ffi::ibv_sge {
                addr: bytes.as_ptr().expose_provenance() as u64,
                length: bytes.len() as u32,
                lkey: 0,
            };
            let memory = &[entry(header), entry(body)][..if body.is_empty() { 1 } else { 2 }];
            // SAFETY: an inline send is copied before the call returns.
            return unsafe { self.post(port, request, memory, Holding::Nothing, is_signalled) };
        }
        let slot = port.free_slots.pop().expect("there is room");
        port.outgoing.slots.fill(slot, header, body);
        // SAFETY: the request holds the slot.
        unsafe { self.post(port, request, &[port.outgoing.entry(slot, len)], Holding::Slot(slot), true) }
    }

    /// Starts a read or write at the peer's `target`. There must be room.
    ///
    /// # Safety
    /// `lease` covers the local memory under `lkey`, and that is the adapter's until the completion.
    pub unsafe fn transfer(
        &mut self,
        port: &mut Port,
        operation: &Operation<'_>,
        (remote_addr, rkey): (u64, u32),
        (lease, lkey): (Lease, u32),
        token: u64,
    ) -> io::Result<()> {
        let opcode = if operation.action == Action::Read { ffi::WR_RDMA_READ } else { ffi::WR_RDMA_WRITE };
        let wr = ffi::Destination { rdma: ffi::Rdma { remote_addr, rkey } };
        let memory = ffi::ibv_sge { addr: operation.local.addr() as u64, length: operation.len as u32, lkey };
        let request = ffi::ibv_send_wr { opcode, wr, ..Default::default() };
        // SAFETY: our caller vouches for the memory.
        unsafe { self.post(port, request, &[memory], Holding::Transfer { token, lease }, true) }
    }

    /// Starts an atomic at the peer's `target`. There must be room.
    ///
    /// # Safety
    /// The 8 bytes of local memory may be written until the completion.
    pub unsafe fn atomic(
        &mut self,
        port: &mut Port,
        operation: &Operation<'_>,
        (remote_addr, rkey): (u64, u32),
        token: u64,
    ) -> io::Result<()> {
        let (opcode, compare_add, swap) = match operation.action {
            Action::CompareSwap { expected, new } => (ffi::WR_ATOMIC_CMP_AND_SWP, expected, new),
            Action::FetchAdd(amount) => (ffi::WR_ATOMIC_FETCH_AND_ADD, amount, 0),
            Action::Read | Action::Write => unreachable!("these are transfers"),
        };
        let wr = ffi::Destination { atomic: ffi::Atomic { remote_addr, compare_add, swap, rkey } };
        let slot = port.free_slots.pop().expect("there is room");
        let holding = Holding::Atomic { token, slot, result: operation.local.expose_provenance() };
        let request = ffi::ibv_send_wr { opcode, wr, ..Default::default() };
        // SAFETY: the request holds the slot.
        unsafe { self.post(port, request, &[port.outgoing.entry(slot, 8)], holding, true) }
    }

    /// Even a request that is refused counts as in flight. It is retired when the connection ends.
    unsafe fn post(
        &mut self,
        port: &mut Port,
        mut request: ffi::ibv_send_wr,
        memory: &[ffi::ibv_sge],
        holding: Holding,
        is_signalled: bool,
    ) -> io::Result<()> {
        request.wr_id = Purpose::Request { connection: self.index, serial: self.next_serial() }.id();
        request.send_flags |= if is_signalled { ffi::SEND_SIGNALED } else { 0 };
        port.free_signals -= usize::from(is_signalled);
        self.in_flight.push_back((holding, is_signalled));
        // SAFETY: our caller vouches for the memory.
        unsafe { self.pair.post(request, memory) }
    }

    fn next_serial(&self) -> u32 {
        self.oldest.wrapping_add(self.in_flight.len() as u32)
    }

    /// Retires the requests up to `serial`, which succeeded. `done` gets each operation's token and lease.
    pub fn complete(&mut self, port: &mut Port, serial: u32, mut done: impl FnMut(u64, Option<Lease>)) {
        let count = (serial.wrapping_sub(self.oldest) as usize + 1).min(self.in_flight.len());
        self.oldest = serial.wrapping_add(1);
        for (holding, is_signalled) in self.in_flight.drain(..count) {
            if let Holding::Atomic { slot, result, .. } = holding {
                let previous = port.outgoing.slots.pointer(slot);
                // SAFETY: the caller of `atomic` lets us write there until now.
                unsafe {
                    ptr::with_exposed_provenance_mut::<u8>(result).copy_from_nonoverlapping(previous, 8)
                };
            }
            retire(port, holding, is_signalled, &mut done);
        }
    }

    /// Destroys the queue pair, and then retires the requests that it never completed.
    pub fn destroy(self, port: &mut Port, mut failed: impl FnMut(u64, Option<Lease>)) {
        port.connections.remove(&self.pair.number());
        drop(self.pair);
        for (holding, is_signalled) in self.in_flight {
            retire(port, holding, is_signalled, &mut failed);
        }
    }
}

fn retire(
    port: &mut Port,
    holding: Holding,
    is_signalled: bool,
    report: &mut impl FnMut(u64, Option<Lease>),
) {
    port.free_signals += usize::from(is_signalled);
    match holding {
        Holding::Nothing => {}
        Holding::Slot(slot) => port.free_slots.push(slot),
        Holding::Transfer { token, lease } => report(token, Some(lease)),
        Holding::Atomic { token, slot, .. } => {
            port.free_slots.push(slot);
            report(token, None);
        }
    }
}
