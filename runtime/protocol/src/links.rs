//! The real wire: shared memory within the node, and the network beyond it.
#![allow(unsafe_code)]

use std::ops::Range;

use obelia_datatype::Buffer;
use obelia_network::{Action, Exposure, Network, Operation};
use obelia_segment::{copy, ring};
use obelia_settings::network::VERBOSE;
use obelia_transport::{
    Head, SendError,
    shm::{self, SharedMemory},
    tell_user,
};

use crate::{
    Failure, Peer, Runtime,
    long_wait::Traffic,
    node::Node,
    payload::packed,
    wire::{Bytes, Route, Wire},
};

/// Short enough that the reader of a message of a few frames starts early, long enough to copy at full speed.
const EAGER_FRAME: usize = 16 << 10;
/// One system call copies less than 2 GiB.
const SINGLE_COPY_BYTES: usize = 1 << 30;

pub(crate) struct Links {
    pub memory: SharedMemory,
    /// Only the first channel has one, and only once it is needed.
    pub network: Option<Box<Network>>,
    /// Whether the network was used since this was last cleared.
    pub used_network: bool,
    pub traffic: Traffic,
    pub node: &'static Node,
    single_copy: bool,
    /// Scattered data is packed here on its way to the network, or to a distant cache.
    staging: Vec<u8>,
}

impl Links {
    /// Each channel must be made only once.
    pub fn new(node: &'static Node, channel: usize, single_copy: bool) -> Self {
        // SAFETY: there is one node for each process, and the runtime keeps each channel in a `OnceLock`.
        let memory = unsafe { SharedMemory::new(&node.segment, node.index, channel) };
        Self {
            memory,
            network: None,
            used_network: false,
            traffic: Traffic::default(),
            node,
            single_copy,
            staging: Vec::new(),
        }
    }

    /// Copies a range of a neighbour's exposed data to the same range of `into`, at once.
    pub fn copy_from_neighbour(
        &mut self,
        peer: Peer,
        key: &[u8],
        into: &Buffer,
        range: Range<usize>,
    ) -> bool {
        let (Some(index), Ok(address), Some(to)) =
            (self.node.index_of(peer), key.try_into(), into.contiguous())
        else {
            return false;
        };
        let (sender, address) =
            (&self.node.segment.residents()[usize::from(index)], usize::from_ne_bytes(address));
        assert!(range.end <= into.len());
        range.clone().step_by(SINGLE_COPY_BYTES).all(|at| {
            // SAFETY: the range is inside a buffer that was lent to us for receiving.
            unsafe {
                sender.read(address.wrapping_add(at), to.add(at), SINGLE_COPY_BYTES.min(range.end - at))
            }
            .is_ok()
        })
    }

    #[inline(never)]
    fn send_on_network(
        &mut self,
        peer: Peer,
        head: Head,
        data: &Buffer,
        offset: usize,
        length: usize,
    ) -> Result<(), SendError> {
        let body = packed(data, offset, length, &mut self.staging);
        self.used_network = true;
        self.network.as_mut().ok_or(SendError::Lost)?.send(peer, head, body)?;
        self.traffic.with(peer).0 += 1;
        Ok(())
    }
}

impl Wire for Links {
    type Exposure = Exposure;

    fn route(&mut self, peer: Peer) -> Result<Route, Failure> {
        if let neighbour @ Some(_) = self.node.index_of(peer) {
            if VERBOSE.get().is_ok_and(|verbose| verbose.0) {
                tell_user(
                    Runtime::started().rank(),
                    &format!("to rank {}: shm, since it is on our node", peer.0),
                );
            }
            let (eager, data_frame) = (shm::EAGER_BYTES, ring::MAX_BODY);
            return Ok(Route { neighbour, eager, eager_frame: EAGER_FRAME, data_frame, prefers_read: false });
        }
        let unreachable = || Failure::new(format_args!("no transport leads to rank {}", peer.0));
        let limits = self.network.as_mut().ok_or_else(unreachable)?.limits(peer).map_err(Failure::new)?;
        let eager_frame = limits.max_body.min(limits.eager);
        Ok(Route {
            neighbour: None,
            eager: limits.eager,
            eager_frame,
            data_frame: limits.max_body,
            prefers_read: limits.can_read,
        })
    }

    #[inline(always)]
    fn send(
        &mut self,
        peer: Peer,
        route: &Route,
        head: Head,
        data: &Buffer,
        offset: usize,
        length: usize,
    ) -> Result<(), SendError> {
        let Some(neighbour) = route.neighbour else {
            return self.send_on_network(peer, head, data, offset, length);
        };
        // Bypassing the cache pays in a long pipeline, and where packing would be slowed by a distant line.
        let (staging, may_stream) = (&mut self.staging, length > EAGER_FRAME || data.contiguous().is_none());
        let sent =
            self.memory.send(neighbour, head, length, |body, streaming| match streaming && may_stream {
                true => copy::stream(body, packed(data, offset, length, staging)),
                false => data.pack(offset, body),
            });
        if sent { Ok(()) } else { Err(SendError::Full) }
    }

    fn send_bytes(&mut self, peer: Peer, route: &Route, head: Head, body: &[u8]) -> Result<(), SendError> {
        // SAFETY: the buffer is only read, and only during this call.
        self.send(
            peer,
            route,
            head,
            &unsafe { Buffer::bytes(body.as_ptr().cast_mut(), body.len()) },
            0,
            body.len(),
        )
    }

    fn expose(&mut self, peer: Peer, route: &Route, data: &Buffer, key: &mut Bytes) -> Option<Exposure> {
        let start = data.contiguous().filter(|_| !data.is_empty())?;
        if route.neighbour.is_some() && self.single_copy {
            key.extend_from_slice(&start.expose_provenance().to_ne_bytes());
        }
        let network = self.network.as_mut().filter(|_| route.prefers_read)?;
        // SAFETY: the engine conceals the memory before it completes the send.
        let exposure = unsafe { network.expose(peer, start, data.len(), false) }.ok()?;
        key.extend_from_slice(exposure.key());
        Some(exposure)
    }

    fn conceal(&mut self, exposure: Exposure) {
        self.network.as_mut().expect("an exposure comes from the network").conceal(exposure);
    }

    fn read(&mut self, peer: Peer, key: &[u8], into: &Buffer, range: Range<usize>, token: u64) -> bool {
        let (Some(network), Some(start)) = (&mut self.network, into.contiguous()) else { return false };
        assert!(range.end <= into.len());
        let local = start.wrapping_add(range.start);
        self.used_network = true;
        let read = Operation { action: Action::Read, local, len: range.len(), key, offset: range.start };
        // SAFETY: the range is inside the buffer, and the engine holds the receive until the read has ended.
        unsafe { network.start(peer, read, token) }.is_ok()
    }
}
