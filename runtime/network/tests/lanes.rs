//! Operations on a peer whose lanes fail, over a transport that does what the test tells it.
#![allow(unsafe_code)]

use std::{
    os::fd::BorrowedFd,
    ptr,
    sync::{Arc, Mutex},
    time::Duration,
};

use obelia_network::{Action, Event, Head, Kind, Limits, Name, Network, Operation, Peer, SendError};
use obelia_transport::{self as transport, Contact, Link, Local, Route, Secret, Transport, TransportError};

const PEER: Peer = Peer(1);
const PEER_NAME: Name = Name { job: 1, rank: 1 };
const MEBIBYTE: usize = 1 << 20;

/// An operation that the transport has begun.
struct Begun {
    lane: u8,
    token: u64,
    offset: usize,
    len: usize,
}

#[derive(Default)]
struct Script {
    begun: Vec<Begun>,
    events: Vec<transport::Event<'static>>,
}

struct Puppet(Arc<Mutex<Script>>);

impl Transport for Puppet {
    fn address(&self) -> Vec<u8> {
        Vec::new()
    }
    fn limits(&self) -> Limits {
        let (can_read, can_write, can_atomic, is_offloaded) = (true, true, true, true);
        Limits {
            max_body: 64,
            eager: 64,
            max_transfer: MEBIBYTE,
            can_read,
            can_write,
            can_atomic,
            is_offloaded,
        }
    }
    fn connect(&mut self, _: Contact<'_>) -> Result<Route, TransportError> {
        Ok(Route { lanes: 2, description: String::new() })
    }
    fn send(&mut self, _: Link, _: Head, _: &[u8]) -> Result<(), SendError> {
        Ok(())
    }
    fn poll(&mut self, sink: &mut dyn FnMut(transport::Event<'_>)) -> bool {
        self.0.lock().unwrap().events.drain(..).for_each(sink);
        true
    }
    fn holds_output(&self) -> bool {
        false
    }
    fn flush(&mut self) {}
    fn arm(&mut self) -> Option<Duration> {
        None
    }
    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }
    fn sever(&mut self, _: Link) {}
    fn close(&mut self) -> bool {
        true
    }
    unsafe fn start(
        &mut self,
        link: Link,
        operation: Operation<'_>,
        token: u64,
    ) -> Result<(), TransportError> {
        let Operation { offset, len, .. } = operation;
        self.0.lock().unwrap().begun.push(Begun { lane: link.lane, token, offset, len });
        Ok(())
    }
}

struct Stage {
    network: Network,
    script: Arc<Mutex<Script>>,
}

impl Stage {
    fn new() -> Self {
        let script = Arc::default();
        let network = |name: Name, cards| {
            let local = Local { name, secret: Secret::random().unwrap(), job_size: 2 };
            Network::over(vec![(Kind::Verbs, Box::new(Puppet(Arc::clone(&script))))], local, cards).unwrap()
        };
        let card = network(PEER_NAME, Box::new(|_| unreachable!())).card();
        Self { network: network(Name { job: 1, rank: 0 }, Box::new(move |_| Ok(card.clone()))), script }
    }

    fn start(&mut self, action: Action, len: usize, token: u64) {
        let operation = Operation { action, local: ptr::dangling_mut(), len, key: &[], offset: 0 };
        // SAFETY: the puppet touches no memory.
        unsafe { self.network.start(PEER, operation, token) }.unwrap();
    }

    /// Ends all that is in flight on a lane, and returns the offsets and lengths.
    fn end_all(&mut self, lane: u8, result: Result<(), TransportError>) -> Vec<(usize, usize)> {
        let Script { begun, events } = &mut *self.script.lock().unwrap();
        let ended: Vec<Begun> = begun.extract_if(.., |begun| begun.lane == lane).collect();
        events.extend(
            ended.iter().map(|it| transport::Event::Done { token: it.token, result: result.clone() }),
        );
        ended.iter().map(|it| (it.offset, it.len)).collect()
    }

    fn report_loss(&mut self, lane: u8) {
        let link = Link { peer: PEER_NAME, lane };
        self.script.lock().unwrap().events.push(transport::Event::Lost { link, error: cut() });
    }

    fn poll(&mut self) -> Vec<String> {
        let mut heard = Vec::new();
        self.network.poll(&mut |event| match event {
            Event::Done { token, result: Ok(()) } => heard.push(format!("{token} done")),
            Event::Done { token, result: Err(error) } => heard.push(format!("{token}: {error}")),
            Event::Lost { error, .. } => heard.push(error.to_string()),
            Event::Frame { .. } => unreachable!(),
        });
        heard
    }
}

fn cut() -> TransportError {
    TransportError::Broken("cut".into())
}

#[test]
fn the_stripes_of_a_failed_lane_move_to_the_other() {
    let mut stage = Stage::new();
    stage.start(Action::Write, 40 * MEBIBYTE + 1, 7);
    let moved = stage.end_all(0, Err(cut())).len();
    stage.report_loss(0);
    assert!(stage.poll().is_empty() && moved >= 20);

    let mut stripes = stage.end_all(1, Ok(()));
    stripes.sort_unstable();
    let end = stripes
        .iter()
        .try_fold(0, |end, &(offset, len)| (offset == end && len <= MEBIBYTE).then_some(end + len));
    assert_eq!(end, Some(40 * MEBIBYTE + 1));
    assert_eq!((stage.poll(), stage.network.outstanding()), (vec!["7 done".into()], 0));
}

/// A flush is a wait for these tokens.
#[test]
fn nothing_waits_for_lanes_that_no_longer_exist() {
    let mut stage = Stage::new();
    (1..=2).for_each(|token| stage.start(Action::Write, MEBIBYTE, token));
    stage.end_all(0, Err(cut()));
    (0..2).for_each(|lane| stage.report_loss(lane));
    assert!(stage.poll().is_empty(), "the adapter still has the memory of lane 1");

    stage.end_all(1, Err(cut()));
    stage.start(Action::Read, 8, 3);
    let mut heard = stage.poll();
    assert_eq!(heard.pop().unwrap(), "lost the connection to rank 1: cut");
    heard.sort();
    assert_eq!(heard, [1, 2, 3].map(|token| format!("{token}: remote access with rank 1 failed: cut")));
    assert_eq!(
        (stage.network.send(PEER, [0; 3], &[]), stage.network.outstanding()),
        (Err(SendError::Lost), 0)
    );
}

#[test]
fn an_atomic_on_a_failed_lane_is_never_repeated() {
    let mut stage = Stage::new();
    stage.start(Action::FetchAdd(1), 8, 1);
    stage.end_all(0, Err(cut()));
    stage.report_loss(0);
    assert_eq!(stage.poll(), ["1: remote access with rank 1 failed: cut"]);
    assert!(stage.script.lock().unwrap().begun.is_empty());

    stage.start(Action::FetchAdd(1), 8, 2);
    stage.end_all(1, Ok(()));
    assert_eq!(stage.poll(), ["2 done"]);
}

#[test]
fn a_peer_that_closed_is_not_lost() {
    let mut stage = Stage::new();
    stage.network.send(PEER, [0; 3], &[]).unwrap();
    assert!(!stage.network.close(), "the frame is not acknowledged");
    stage.report_loss(1);
    stage
        .script
        .lock()
        .unwrap()
        .events
        .push(transport::Event::Closed { link: Link { peer: PEER_NAME, lane: 0 } });
    assert!(stage.poll().is_empty() && stage.network.close());
}
