//! An engine joined to its links.

use std::{
    ops::ControlFlow,
    time::{Duration, Instant},
};

use obelia_datatype::Buffer;
use obelia_network::Event;

use crate::{
    Envelope, Failure, Outcome, Peer, Runtime, Status,
    engine::Engine,
    frame::{Frame, Inbound, Outbound},
    links::Links,
    remote::RemoteOperations,
};

/// For this many passes after it was used, even a quick pass polls the network.
const NETWORK_WARM_PASSES: u32 = 1000;
/// One in this many blocking receives makes a whole pass, so that one busy peer cannot starve the rest.
const PASS_EVERY: u32 = 64;
/// A sender that has not answered a pull for this long is taken to be computing.
const STALL: Duration = Duration::from_micros(200);

/// How hard a pass looks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effort {
    /// Leaves out system calls that are unlikely to find anything.
    Quick,
    Thorough,
    /// Leaves out nothing, since the thread will sleep next.
    Exhaustive,
}

pub(crate) struct Channel {
    pub engine: Engine<Links>,
    pub links: Links,
    pub remote: RemoteOperations,
    /// Bytes sent since the last pass. A rank that only sends must still hear that it is throttled.
    pub unheard_bytes: usize,
    intercepts: u32,
    network_warmth: u32,
    stalled_since: Option<Instant>,
}

impl Channel {
    pub fn new(engine: Engine<Links>, links: Links) -> Self {
        Self {
            engine,
            links,
            remote: RemoteOperations::default(),
            unheard_bytes: 0,
            intercepts: 0,
            network_warmth: 0,
            stalled_since: None,
        }
    }

    /// The fast path: a standard send of one cache line to a neighbour. Tells whether the message has left.
    #[inline(always)]
    pub fn send_short(&mut self, to: Peer, envelope: Envelope, body: &[u8]) -> bool {
        let Some(neighbour) = self.engine.clear_route(to).and_then(|route| route.neighbour) else {
            return false;
        };
        self.links.memory.send_short(neighbour, Outbound::Whole(envelope).encode(), body)
    }

    /// The fast path of a blocking receive: if the next frame is its whole message, no request is made.
    #[inline(always)]
    pub fn intercept(&mut self, pattern: Envelope, into: &Buffer, looks: u32) -> Option<Status> {
        self.intercepts = self.intercepts.wrapping_add(1);
        if self.intercepts.is_multiple_of(PASS_EVERY)
            || !self.engine.is_at_rest()
            || self.links.network.is_some()
        {
            return None;
        }
        self.links.memory.intercept(
            looks,
            #[inline(always)]
            |head, body| match Inbound::decode(head)? {
                Frame::Whole(envelope) if pattern.matches(&envelope) && body.len() <= into.len() => {
                    into.unpack(0, body);
                    Some(Status::received(envelope, body.len(), into.len()))
                }
                _ => None,
            },
        )
    }

    /// Takes in what has come and sends what is queued. Tells whether anything happened.
    #[inline(always)]
    pub fn pass(&mut self, effort: Effort) -> bool {
        let mut active = self.poll_memory(ControlFlow::Break(()));
        if self.links.network.is_some() {
            active |= self.poll_network(effort);
        }
        if active {
            self.stalled_since = None;
        } else if effort != Effort::Quick && self.engine.transfers.has_rescuable() {
            active = self.watch_for_stall();
        }
        self.pump() | active
    }

    #[inline(always)]
    pub fn pump(&mut self) -> bool {
        self.engine.has_backlog() && self.engine.pump(&mut self.links)
    }

    /// Whether work is waiting for something that will not ring our doorbell.
    pub fn needs_watching(&self) -> bool {
        self.engine.has_backlog() || self.engine.transfers.has_rescuable()
    }

    #[inline(always)]
    fn poll_memory(&mut self, when_satisfied: ControlFlow<()>) -> bool {
        let (engine, node) = (&mut self.engine, self.links.node);
        let polled = self.links.memory.poll(
            #[inline(always)]
            |sender, head, body| {
                let is_satisfied = node.peer_at(sender).is_some_and(
                    #[inline(always)]
                    |peer| engine.on_frame(peer, head, body),
                );
                if is_satisfied { when_satisfied } else { ControlFlow::Continue(()) }
            },
        );
        polled.unwrap_or_else(|error| {
            Runtime::started().abort(1, &format!("cannot map a peer's ring: {error}"))
        })
    }

    #[inline(never)]
    fn poll_network(&mut self, effort: Effort) -> bool {
        let Self { engine, links, remote, network_warmth, .. } = self;
        *network_warmth =
            if links.used_network { NETWORK_WARM_PASSES } else { network_warmth.saturating_sub(1) };
        let is_due = effort != Effort::Quick || *network_warmth > 0 || !links.node.has_neighbours();
        let Some(network) = links.network.as_mut().filter(|_| is_due) else { return false };
        links.used_network = network.poll(&mut |event| match event {
            Event::Frame { peer, head, body } => {
                links.traffic.with(peer).1 += 1;
                engine.on_frame(peer, head, body);
            }
            Event::Done { token, result } => match remote.take(token) {
                Some(completer) => {
                    let outcome =
                        result.map_or_else(|error| Outcome::Failed(Failure::new(error)), |()| Outcome::Done);
                    engine.slots.complete(completer, Status { outcome, ..Status::DONE });
                }
                None => engine.on_read(token, result.is_ok()),
            },
            Event::Lost { peer, error } => engine.lose(peer, Failure::new(error)),
        });
        links.used_network
    }

    /// Two pipelined copies beat the kernel's one, but only while the sender takes part.
    #[inline(never)]
    fn watch_for_stall(&mut self) -> bool {
        if self.stalled_since.get_or_insert_with(Instant::now).elapsed() < STALL {
            return false;
        }
        let links = &mut self.links;
        if let Some(key) = self
            .engine
            .transfers
            .rescue(|peer, key, into, range| links.copy_from_neighbour(peer, key, into, range))
        {
            std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
            self.poll_memory(ControlFlow::Continue(()));
            self.engine.rescued(key);
        }
        if !self.engine.transfers.has_rescuable() {
            self.stalled_since = None;
        }
        true
    }
}
