//! One port: the queues and buffers that its connections share, and the door where greetings arrive.
#![allow(unsafe_code)]

use std::{collections::VecDeque, sync::Arc};

use rustc_hash::FxHashMap;
use zerocopy::{FromBytes, IntoBytes};

use super::{
    discovery::Outlet,
    ffi,
    objects::{Domain, Path, QueuePair, Region},
    wire::{Greeting, Header, MAX_BODY, PortAddress},
};
use crate::{TransportError, slots::Slots};

/// When these run out the adapters retry, so nothing is lost.
const RECEIVES: usize = 256;
const SEND_SLOTS: usize = 128;
const SLOT_BYTES: usize = size_of::<Header>() + MAX_BODY;
/// The most requests that await a completion. The queue has room for them and for all receives.
const MAX_SIGNALLED: usize = 1024;
/// The rest is for the errors of requests that asked for no completion.
const COMPLETIONS: usize = 8 * MAX_SIGNALLED;
/// Greetings that find no room are dropped, and sent again.
const DOOR_SLOTS: usize = 128;
/// What the adapter puts before a datagram.
const ROUTING_BYTES: usize = 40;

/// What a completion is for. It travels as the request's id.
#[derive(Clone, Copy)]
pub enum Purpose {
    Receive { slot: usize },
    GreetingIn { slot: usize },
    GreetingOut,
    Request { connection: usize, serial: u32 },
}

impl Purpose {
    pub fn id(self) -> u64 {
        match self {
            Self::Receive { slot } => (slot as u64) << 2,
            Self::GreetingIn { slot } => (slot as u64) << 2 | 1,
            Self::GreetingOut => 2,
            Self::Request { connection, serial } => u64::from(serial) << 32 | (connection as u64) << 2 | 3,
        }
    }

    pub fn of(id: u64) -> Self {
        let index = (id as u32 >> 2) as usize;
        match id & 3 {
            0 => Self::Receive { slot: index },
            1 => Self::GreetingIn { slot: index },
            2 => Self::GreetingOut,
            _ => Self::Request { connection: index, serial: (id >> 32) as u32 },
        }
    }
}

/// Slots that are registered with the port.
pub struct Buffers {
    region: Region,
    pub slots: Slots,
}

impl Buffers {
    fn new(domain: &Arc<Domain>, count: usize, bytes: usize) -> Result<Self, TransportError> {
        let slots = Slots::new(count, bytes);
        // SAFETY: the memory is ours, only the local key is used, and the region is dropped first.
        Ok(Self { region: unsafe { Region::new(domain, slots.pages(), ffi::ACCESS_LOCAL_WRITE) }?, slots })
    }

    /// At most `len` bytes of a slot, as the adapter wants them named.
    pub fn entry(&self, slot: usize, len: usize) -> ffi::ibv_sge {
        let (addr, length) =
            (self.slots.pointer(slot).addr() as u64, len.min(self.slots.slot_bytes()) as u32);
        ffi::ibv_sge { addr, length, lkey: self.region.local_key() }
    }
}

pub struct Port {
    door: QueuePair,
    /// The slot and path of each greeting that is on its way out.
    greetings_out: VecDeque<(usize, Path)>,
    greetings_in: Buffers,
    pub incoming: Buffers,
    pub outgoing: Buffers,
    pub free_slots: Vec<usize>,
    /// How many more requests may ask for a completion.
    pub free_signals: usize,
    /// The connection of each queue pair, by its number.
    pub connections: FxHashMap<u32, usize>,
    /// A completion that `arm` came upon.
    early: Option<ffi::ibv_wc>,
    pub domain: Arc<Domain>,
    pub outlet: Outlet,
    pub address: PortAddress,
}

impl Port {
    pub fn open(outlet: Outlet, index: u8) -> Result<Self, TransportError> {
        let domain = Domain::new(Arc::clone(&outlet.device), COMPLETIONS, RECEIVES)?;
        // Keys with the top bit are reserved.
        let door_key = getrandom::u32().map_err(|error| TransportError::Refused(error.to_string()))? >> 1;
        let door = QueuePair::new(&domain, ffi::QPT_UD, SEND_SLOTS, DOOR_SLOTS)?;
        let settings = ffi::ibv_qp_attr { port_num: outlet.number, qkey: door_key, ..Default::default() };
        door.enter(ffi::QPS_INIT, ffi::QP_PKEY_INDEX | ffi::QP_PORT | ffi::QP_QKEY, settings)?;
        door.enter(ffi::QPS_RTR, 0, settings)?;
        door.enter(ffi::QPS_RTS, ffi::QP_SQ_PSN, settings)?;
        let limits = &outlet.device.attributes;
        let address = PortAddress {
            gid: outlet.gid.gid,
            door: door.number().into(),
            door_key: door_key.into(),
            lid: outlet.attributes.lid.into(),
            index,
            mtu: outlet.attributes.active_mtu as u8,
            read_depth: limits.max_qp_rd_atom.min(limits.max_qp_init_rd_atom).min(16) as u8,
            is_ethernet: outlet.is_ethernet().into(),
            is_far: outlet.is_far.into(),
        };
        let port = Self {
            door,
            greetings_out: VecDeque::new(),
            greetings_in: Buffers::new(&domain, DOOR_SLOTS, ROUTING_BYTES + size_of::<Greeting>())?,
            incoming: Buffers::new(&domain, RECEIVES, SLOT_BYTES)?,
            outgoing: Buffers::new(&domain, SEND_SLOTS, SLOT_BYTES)?,
            free_slots: (0..SEND_SLOTS).collect(),
            free_signals: MAX_SIGNALLED,
            connections: FxHashMap::default(),
            early: None,
            domain,
            outlet,
            address,
        };
        (0..RECEIVES).for_each(|slot| port.offer_incoming(slot));
        (0..DOOR_SLOTS).for_each(|slot| port.offer_to_door(slot));
        Ok(port)
    }

    /// Gives the adapter a slot of `incoming` whose contents we are done with.
    pub fn offer_incoming(&self, slot: usize) {
        let (id, memory) = (Purpose::Receive { slot }.id(), self.incoming.entry(slot, usize::MAX));
        // SAFETY: we look at the slot only after its completion. The queue has room for every slot, so
        // this fails only on a dead device, which its news reports.
        let _ = unsafe { self.domain.post_receive(None, id, &memory) };
    }

    fn offer_to_door(&self, slot: usize) {
        let (id, memory) = (Purpose::GreetingIn { slot }.id(), self.greetings_in.entry(slot, usize::MAX));
        // SAFETY: as in `offer_incoming`.
        let _ = unsafe { self.domain.post_receive(Some(&self.door), id, &memory) };
    }

    /// Fills the start of `into` with completions, and returns how much.
    pub fn poll(&mut self, into: &mut [ffi::ibv_wc]) -> usize {
        let early = self.early.take().map(|completion| into[0] = completion).into_iter().count();
        early + self.domain.poll(&mut into[early..])
    }

    /// Makes the bell ring at the next completion. Returns false if one has come already.
    pub fn arm(&mut self) -> bool {
        self.domain.arm();
        let mut one = [ffi::ibv_wc::default()];
        self.early = (self.poll(&mut one) == 1).then_some(one[0]);
        self.early.is_none()
    }

    /// The way from this port to a peer's.
    pub fn way_to(&self, peer: &PortAddress) -> ffi::ibv_ah_attr {
        let sgid_index = self.outlet.gid.gid_index as u8;
        ffi::ibv_ah_attr {
            grh: ffi::ibv_global_route { dgid: peer.gid, sgid_index, hop_limit: 64, ..Default::default() },
            dlid: peer.lid.get(),
            is_global: self.address.is_ethernet,
            port_num: self.outlet.number,
            ..Default::default()
        }
    }

    /// Sends a greeting, which may be lost.
    pub fn greet(&mut self, peer: &PortAddress, greeting: &Greeting) -> Result<(), TransportError> {
        let path = Path::new(&self.domain, self.way_to(peer))?;
        let Some(slot) = self.free_slots.pop() else { return Ok(()) };
        let len = self.outgoing.slots.fill(slot, greeting.as_bytes(), &[]);
        let ud =
            ffi::Datagram { ah: path.raw(), remote_qpn: peer.door.get(), remote_qkey: peer.door_key.get() };
        let request = ffi::ibv_send_wr {
            wr_id: Purpose::GreetingOut.id(),
            opcode: ffi::WR_SEND,
            send_flags: ffi::SEND_SIGNALED,
            wr: ffi::Destination { ud },
            ..Default::default()
        };
        // SAFETY: the slot and the path are kept until the completion.
        let posted = unsafe { self.door.post(request, &[self.outgoing.entry(slot, len)]) };
        match posted {
            Ok(()) => self.greetings_out.push_back((slot, path)),
            Err(_) => self.free_slots.push(slot),
        }
        posted.map_err(TransportError::cannot("send a greeting"))
    }

    /// Takes the completion of the oldest greeting that we sent.
    pub fn greeted(&mut self, completion: &ffi::ibv_wc) {
        self.free_slots.extend(self.greetings_out.pop_front().map(|(slot, _)| slot));
        if completion.status != ffi::WC_SUCCESS {
            // An error stops the door's sends until this. If it stays shut, our calls time out.
            let _ = self.door.enter(ffi::QPS_RTS, 0, ffi::ibv_qp_attr::default());
        }
    }

    /// Takes the completion of a datagram that came in.
    pub fn take_greeting(&mut self, slot: usize, completion: &ffi::ibv_wc) -> Option<Greeting> {
        let datagram = self.greetings_in.slots.bytes(slot).get(ROUTING_BYTES..completion.byte_len as usize);
        let greeting = datagram.and_then(|bytes| Greeting::read_from_bytes(bytes).ok());
        // A door that has failed would hand the slot straight back, for ever.
        if completion.status != ffi::WC_WR_FLUSH_ERR {
            self.offer_to_door(slot);
        }
        greeting.filter(|_| completion.status == ffi::WC_SUCCESS)
    }
}
