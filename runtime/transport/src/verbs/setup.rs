//! Opens connections by datagram, and ends them.
//!
//! A link has one queue pair at each end, whoever calls. A greeting names the sender's; the
//! receiver wires its own to that, and answers a call. So two calls at once, or a repeated one,
//! come to the same thing. A caller repeats itself until it is answered.

use std::time::Duration;

use super::{
    Verbs,
    connection::{Connection, Dial},
    wire::{Greeting, Offer, PortAddress},
};
use crate::{Event, Link, Secret, TransportError};

const REDIAL_PERIOD: Duration = Duration::from_millis(200);

impl Verbs {
    /// Starts to open a link from our port with the index `port`, unless it is open or has ended.
    pub(super) fn dial(&mut self, link: Link, port: usize, peer: PortAddress, secret: Secret) {
        let Some(index) = self.find_or_make(link, port) else { return };
        let Some(connection) = self.live(index).filter(|it| !it.is_open && it.dial.is_none()) else { return };
        connection.dial = Some(Dial { peer, secret, attempts: 0 });
        self.dialling.push(index);
        self.poller.start_clock(REDIAL_PERIOD);
        self.greet(index, &peer, &secret, false);
    }

    /// Repeats the unanswered calls. Counting attempts, not time, lets a suspended job go on.
    pub(super) fn redial(&mut self) {
        for index in std::mem::take(&mut self.dialling) {
            let Some(Connection { link, dial: Some(dial), .. }) = self.live(index) else { continue };
            dial.attempts += 1;
            let (link, peer, secret, waited) = (*link, dial.peer, dial.secret, REDIAL_PERIOD * dial.attempts);
            if waited > if self.has_open_lane(link) { self.link_timeout / 4 } else { self.link_timeout } {
                let why =
                    format!("no answer for {} s; OBELIA_TRANSPORTS=shm,tcp avoids RDMA", waited.as_secs());
                self.end(index, Err(TransportError::Broken(why)));
            } else {
                self.dialling.push(index);
                self.greet(index, &peer, &secret, false);
            }
        }
        if self.dialling.is_empty() {
            self.poller.stop_clock();
        }
    }

    fn has_open_lane(&self, link: Link) -> bool {
        let indices = (0..Link::MAX_LANES).filter_map(|lane| self.indices.get(&Link { lane, ..link }));
        indices.filter_map(|&index| self.connections[index].as_ref()).any(|connection| connection.is_open)
    }

    /// Acts on a greeting that came to our port with the index `port`.
    pub(super) fn hear(&mut self, port: usize, greeting: &Greeting) -> Option<()> {
        let offer = greeting.offer;
        let (link, is_answer) = (offer.link(), offer.is_answer != 0);
        ({ offer.to } == self.local.name && link.lane < Link::MAX_LANES).then_some(())?;
        let secret = match is_answer {
            true => self.live(*self.indices.get(&link)?)?.dial.as_ref()?.secret,
            false => self.local.secret,
        };
        greeting.proves(&secret).then_some(())?;
        let index = self.find_or_make(link, port)?;
        let connection =
            self.connections[index].as_mut().filter(|it| it.ending.is_none() && it.port == port)?;
        if connection.peer.is_none()
            && let Err(error) = connection.wire(&self.ports[port], offer, self.link_timeout / 4)
        {
            self.end(index, Err(error));
        } else if is_answer {
            connection.open();
        } else {
            self.greet(index, &{ offer.port }, &secret, true);
        }
        Some(())
    }

    fn greet(&mut self, index: usize, peer: &PortAddress, secret: &Secret, is_answer: bool) {
        let Some(connection) = &self.connections[index] else { return };
        let (Link { peer: to, lane }, port) = (connection.link, &mut self.ports[connection.port]);
        let (from, pair) = (self.local.name, connection.number().into());
        let offer = Offer { from, to, lane, is_answer: is_answer.into(), pair, port: port.address };
        if let Err(error) = port.greet(peer, &Greeting::new(offer, secret)) {
            self.end(index, Err(error));
        }
    }

    fn find_or_make(&mut self, link: Link, port: usize) -> Option<usize> {
        if let Some(&index) = self.indices.get(&link) {
            return Some(index);
        }
        let index = self.connections.len();
        let make = || Connection::new(link, index, &self.ports[port]);
        let made = make().or_else(|_| {
            // Unused registrations may have taken all the memory that we may lock.
            self.cache.shed();
            make()
        });
        match made {
            Ok(connection) => {
                self.ports[port].connections.insert(connection.number(), index);
                self.indices.insert(link, index);
                self.connections.push(Some(connection));
                Some(index)
            }
            Err(error) => {
                self.bar(link, error);
                None
            }
        }
    }

    /// Ends a link that never had a connection.
    pub(super) fn bar(&mut self, link: Link, error: TransportError) {
        self.indices.insert(link, self.connections.len());
        self.connections.push(None);
        self.barred.push((link, error));
    }

    /// A connection whose end has not been decided.
    pub(super) fn live(&mut self, index: usize) -> Option<&mut Connection> {
        self.connections[index].as_mut().filter(|connection| connection.ending.is_none())
    }

    /// Decides a connection's end. A goodbye overrides an error, which is then only the peer being gone.
    pub(super) fn end(&mut self, index: usize, ending: Result<(), TransportError>) {
        let Some(connection) = &mut self.connections[index] else { return };
        if connection.ending.is_none() {
            self.ending.push(index);
        } else if ending.is_err() {
            return;
        }
        let outlet = &self.ports[connection.port].outlet;
        let ending = ending.map_err(|error| TransportError::Broken(format!("{outlet}: {error}")));
        connection.halt(if connection.said_goodbye { Ok(()) } else { ending });
    }

    /// Destroys a halted connection, all of whose arrivals have been polled, and reports its end.
    pub(super) fn bury(&mut self, index: usize, sink: &mut dyn FnMut(Event<'_>)) {
        let Some(mut connection) = self.connections[index].take() else { return };
        let (link, port, error) =
            (connection.link, connection.port, connection.ending.take().and_then(Result::err));
        let cause = error.clone().unwrap_or_else(|| TransportError::Broken("the peer has closed".into()));
        sink(Event::end_of(link, error));
        connection.destroy(&mut self.ports[port], |token, lease| {
            lease.into_iter().for_each(|lease| self.cache.release(lease));
            sink(Event::Done { token, result: Err(cause.clone()) });
        });
    }
}
