//! Two engines on a wire that the test controls.
#![allow(unsafe_code)]

use std::{
    collections::{HashMap, VecDeque},
    ops::Range,
};

use obelia_datatype::Buffer;
use obelia_transport::{Head, SendError};
use proptest::{prelude::*, test_runner::RngSeed};

use super::Engine;
use crate::{
    Context, Envelope, Failure, Mode, Outcome, Peer, Status,
    slots::Ticket,
    wire::{Bytes, Route, Wire},
};

const EAGER: usize = 100;
const BOUND: usize = 1000;

#[derive(Default)]
struct FakeWire {
    prefers_read: bool,
    room: usize,
    frames: VecDeque<(Head, Vec<u8>)>,
    exposed: HashMap<u64, Vec<u8>>,
    exposures_made: u64,
    reads: VecDeque<(Vec<u8>, Buffer, Range<usize>, u64)>,
}

impl FakeWire {
    fn copy_out(&self, key: &[u8], into: &Buffer, range: Range<usize>) -> bool {
        let exposed = self.exposed.get(&u64::from_le_bytes(key.try_into().unwrap()));
        // Memory that is no longer exposed has been reused.
        into.unpack(range.start, &exposed.map_or(vec![0xee; range.len()], |bytes| bytes[range].to_vec()));
        true
    }
}

impl Wire for FakeWire {
    type Exposure = u64;

    fn route(&mut self, _: Peer) -> Result<Route, Failure> {
        Ok(Route {
            neighbour: None,
            eager: EAGER,
            eager_frame: 40,
            data_frame: 64,
            prefers_read: self.prefers_read,
        })
    }

    fn send(
        &mut self,
        peer: Peer,
        route: &Route,
        head: Head,
        data: &Buffer,
        offset: usize,
        length: usize,
    ) -> Result<(), SendError> {
        self.send_bytes(peer, route, head, &data.to_vec()[offset..][..length])
    }

    fn send_bytes(&mut self, _: Peer, _: &Route, head: Head, body: &[u8]) -> Result<(), SendError> {
        (self.frames.len() < self.room)
            .then(|| self.frames.push_back((head, body.to_vec())))
            .ok_or(SendError::Full)
    }

    fn expose(&mut self, _: Peer, _: &Route, data: &Buffer, key: &mut Bytes) -> Option<u64> {
        self.exposures_made += 1;
        self.exposed.insert(self.exposures_made, data.to_vec());
        key.extend(self.exposures_made.to_le_bytes());
        Some(self.exposures_made)
    }

    fn conceal(&mut self, exposure: u64) {
        self.exposed.remove(&exposure).expect("concealed twice");
    }

    fn read(&mut self, _: Peer, key: &[u8], into: &Buffer, range: Range<usize>, token: u64) -> bool {
        self.reads.push_back((key.to_vec(), into.clone(), range, token));
        true
    }
}

struct Rank {
    engine: Engine<FakeWire>,
    wire: FakeWire,
}

/// An operation and its memory.
struct Operation {
    rank: usize,
    ticket: Option<Ticket>,
    memory: Vec<u8>,
}

struct Pair([Rank; 2]);

fn envelope(tag: i32) -> Envelope {
    Envelope { context: Context::WORLD, source: 0, tag }
}

fn payload(tag: i32, length: usize) -> Vec<u8> {
    (0..length).map(|at| (at as i32 * 7 + tag) as u8).collect()
}

fn buffer(memory: &mut [u8]) -> Buffer {
    // SAFETY: each test keeps an operation's memory until the operation has ended.
    unsafe { Buffer::bytes(memory.as_mut_ptr(), memory.len()) }
}

impl Pair {
    fn new(prefers_read: bool, room: usize) -> Self {
        Self([0, 1].map(|me| Rank {
            engine: Engine::new(Peer(me), BOUND),
            wire: FakeWire { prefers_read, room, ..FakeWire::default() },
        }))
    }

    fn send(&mut self, rank: usize, tag: i32, length: usize, mode: Mode) -> Operation {
        let (Rank { engine, wire }, mut memory) = (&mut self.0[rank], payload(tag, length));
        let (to, data) = (Peer(1 - rank as u32), buffer(&mut memory));
        let has_left = mode == Mode::Standard && engine.try_send(wire, to, envelope(tag), &data);
        let ticket = if has_left { None } else { engine.send(wire, to, envelope(tag), &data, mode) };
        Operation { rank, ticket, memory }
    }

    fn receive(&mut self, rank: usize, tag: i32, room: usize) -> Operation {
        let mut memory = vec![0; room];
        let ticket =
            self.0[rank].engine.receive(Some(Peer(1 - rank as u32)), envelope(tag), buffer(&mut memory));
        Operation { rank, ticket: Some(ticket), memory }
    }

    fn sides(&mut self, rank: usize) -> (&mut Rank, &mut Rank) {
        let [first, second] = &mut self.0;
        if rank == 0 { (first, second) } else { (second, first) }
    }

    fn take_frames(&mut self, rank: usize, most: usize) -> bool {
        let (this, other) = self.sides(rank);
        let count = most.min(other.wire.frames.len());
        other
            .wire
            .frames
            .drain(..count)
            .for_each(|(head, body)| _ = this.engine.on_frame(Peer(1 - rank as u32), head, &body));
        count > 0
    }

    fn end_read(&mut self, rank: usize, succeeds: bool) -> bool {
        let (this, other) = self.sides(rank);
        let Some((key, into, range, token)) = this.wire.reads.pop_front() else { return false };
        this.engine.on_read(token, succeeds && other.wire.copy_out(&key, &into, range));
        true
    }

    fn pump(&mut self, rank: usize) -> bool {
        let Rank { engine, wire } = &mut self.0[rank];
        engine.pump(wire)
    }

    fn rescue(&mut self, rank: usize) {
        let (this, other) = self.sides(rank);
        if let Some(key) =
            this.engine.transfers.rescue(|_, key, into, range| other.wire.copy_out(key, into, range))
        {
            self.take_frames(rank, usize::MAX);
            self.0[rank].engine.rescued(key);
        }
    }

    fn settle(&mut self) {
        while (0..2).fold(false, |moved, rank| {
            self.take_frames(rank, 3) | self.end_read(rank, true) | self.pump(rank) | moved
        }) {}
    }

    fn end(&mut self, operation: &Operation) -> Status {
        let Some(ticket) = &operation.ticket else { return Status::DONE };
        let status = ticket.status().expect("the operation hangs");
        self.0[operation.rank].engine.slots.retire(ticket);
        status
    }

    fn cancel(&mut self, operation: &Operation) {
        let Rank { engine, wire } = &mut self.0[operation.rank];
        engine.cancel(wire, operation.ticket.as_ref().unwrap());
    }

    fn assert_nothing_lives(&self) {
        for Rank { engine, wire } in &self.0 {
            assert!(engine.live().iter().all(|(_, count)| *count == 0), "{:?}", engine.live());
            assert!(wire.exposed.is_empty() && !engine.has_backlog() && engine.unexpected.is_empty());
        }
    }
}

#[test]
fn a_hundred_thousand_switches_from_reading_to_pulling_release_everything_once() {
    let mut pair = Pair::new(true, 4);
    for round in 0..50_000 {
        // Both directions at once, with equal ids, so that releasing the peer's id for ours would show.
        let sends = [0, 1].map(|rank| pair.send(rank, round, 250, Mode::Standard));
        let receives = [0, 1].map(|rank| pair.receive(rank, round, 250));
        for rank in 0..2 {
            pair.take_frames(rank, 1);
            for piece in 0..=round % 3 {
                pair.pump(rank);
                assert!(pair.end_read(rank, piece < round % 3));
            }
        }
        pair.settle();
        for operation in sends.iter().chain(&receives) {
            assert_eq!(
                (pair.end(operation).outcome, &operation.memory),
                (Outcome::Done, &payload(round, 250))
            );
        }
    }
    pair.assert_nothing_lives();
}

#[test]
fn unexpected_payload_is_bounded_and_envelopes_still_travel() {
    let mut pair = Pair::new(false, 2);
    let sends = Vec::from_iter((0..500).map(|tag| pair.send(0, tag, EAGER, Mode::Standard)));
    pair.settle();
    assert!(pair.0[1].engine.hoard.bytes <= BOUND + 3 * EAGER);
    for tag in (0..500).rev() {
        let receive = pair.receive(1, tag, EAGER);
        pair.settle();
        assert_eq!((pair.end(&receive).bytes, receive.memory), (EAGER, payload(tag, EAGER)));
    }
    sends.iter().for_each(|send| _ = pair.end(send));
    assert!(pair.send(0, 0, 40, Mode::Standard).ticket.is_none(), "the throttle was not lifted");
}

#[test]
fn a_synchronous_send_waits_for_its_receive_and_can_be_cancelled_until_then() {
    let mut pair = Pair::new(false, 4);
    let [kept, cancelled] = [1, 2].map(|tag| pair.send(0, tag, 8, Mode::Synchronous));
    pair.cancel(&cancelled);
    pair.settle();
    assert_eq!(pair.end(&cancelled).outcome, Outcome::Cancelled);
    assert_eq!(kept.ticket.as_ref().unwrap().status(), None);
    let [served, unserved] = [1, 2].map(|tag| pair.receive(1, tag, 8));
    pair.cancel(&unserved);
    pair.settle();
    assert_eq!(
        [&kept, &served, &unserved].map(|operation| pair.end(operation).outcome),
        [Outcome::Done, Outcome::Done, Outcome::Cancelled]
    );
    pair.assert_nothing_lives();
}

#[test]
fn losing_a_peer_fails_what_waits_for_it_but_not_while_a_read_writes_the_buffer() {
    let mut pair = Pair::new(true, 1);
    let _theirs = pair.send(1, 0, 250, Mode::Standard);
    let reading = pair.receive(0, 0, 250);
    pair.take_frames(0, 1);
    pair.pump(0);
    let waiting =
        [pair.send(0, 1, 250, Mode::Standard), pair.send(0, 2, 8, Mode::Standard), pair.receive(0, 3, 8)];
    let failure = Failure::new("cut");
    pair.0[0].engine.lose(Peer(1), failure);
    pair.pump(0);
    assert_eq!(reading.ticket.as_ref().unwrap().status(), None);
    pair.end_read(0, false);
    let later = [pair.send(0, 4, 8, Mode::Standard), pair.receive(0, 5, 8)];
    pair.pump(0);
    for operation in waiting.iter().chain(&later).chain([&reading]) {
        assert_eq!(pair.end(operation).outcome, Outcome::Failed(failure));
    }
    assert!(pair.0[0].wire.exposed.is_empty());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn messages_arrive_whole_and_in_order_under_any_schedule(
        prefers_read: bool,
        room in 1..6usize,
        messages in prop::collection::vec((0..2i32, 0..400usize, 0..500usize, any::<bool>()), 1..20),
        schedule in prop::collection::vec((0..8u8, 0..2usize), 0..400),
    ) {
        let mut pair = Pair::new(prefers_read, room);
        let (mut sends, mut receives) = (Vec::new(), Vec::new());
        let the_rest = messages.iter().flat_map(|_| [(0, 0), (1, 0)]);
        for (step, rank) in schedule.into_iter().chain(the_rest) {
            match step {
                0 => if let Some(&(tag, length, _, synchronous)) = messages.get(sends.len()) {
                    sends.push(pair.send(0, tag, length, if synchronous { Mode::Synchronous } else { Mode::Standard }));
                },
                1 => if let Some(&(tag, _, room, _)) = messages.get(receives.len()) {
                    receives.push(pair.receive(1, tag, room));
                },
                2 | 3 => _ = pair.take_frames(rank, step.into()),
                4 => _ = pair.end_read(1, rank == 0),
                5 => pair.rescue(1),
                _ => _ = pair.pump(rank),
            }
        }
        pair.settle();
        for ((send, receive), (tag, length, room, _)) in sends.iter().zip(&receives).zip(messages) {
            prop_assert_eq!(pair.end(send).outcome, Outcome::Done);
            prop_assert_eq!(pair.end(receive), Status::received(envelope(tag), length, room));
            let mut expected = payload(tag, length);
            expected.resize(room, 0);
            prop_assert_eq!(&receive.memory, &expected);
        }
        pair.assert_nothing_lives();
    }

    #[test]
    fn no_frame_from_a_peer_panics_or_leaves_a_request_hanging(
        frames in prop::collection::vec((0..12u64, 0..300u64, 0..3u64, 0..300u64, 0..80usize), 1..12),
    ) {
        let mut pair = Pair::new(false, 4);
        let operations = [pair.send(0, 0, 250, Mode::Standard), pair.receive(0, 0, 50), pair.receive(0, 0, 250)];
        for (kind, first, value, second, length) in frames {
            let words = if first % 2 == 0 { envelope(0).to_words() } else { [first / 2, second] };
            let value = if kind == 1 { second } else { value };
            pair.0[0].engine.on_frame(Peer(1), [words[0], words[1], value << 8 | kind], &vec![1; length]);
            pair.pump(0);
        }
        pair.0[0].engine.lose(Peer(1), Failure::new("enough"));
        pair.pump(0);
        operations.iter().for_each(|operation| _ = pair.end(operation));
    }
}
