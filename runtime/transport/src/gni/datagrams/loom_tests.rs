//! Two processes call each other at once, while a second thread of one also probes.

use loom::{
    sync::{Arc, Mutex},
    thread,
};

use super::*;

const WILDCARD: Endpoint = Endpoint(0);
const DIRECTED: Endpoint = Endpoint(1);

struct Post {
    side: u32,
    endpoint: Endpoint,
    id: u64,
    datagram: Datagram,
    swapped_for: Option<Datagram>,
}

/// One side's view of a network on which each call, and nothing more, is atomic.
#[derive(Clone)]
struct Wire {
    side: u32,
    posts: Arc<Mutex<Vec<Post>>>,
}

impl Datagrams for Wire {
    fn post_datagram(&mut self, endpoint: Endpoint, id: u64, datagram: &Datagram) -> Result<(), Code> {
        let mut posts = self.posts.lock().unwrap();
        let waiting = posts.iter_mut().filter(|post| post.side != self.side && post.swapped_for.is_none());
        let partner = waiting
            .filter(|post| [endpoint, post.endpoint].contains(&DIRECTED))
            .max_by_key(|post| post.endpoint.0);
        let swapped_for = partner.map(|partner| {
            partner.swapped_for = Some(*datagram);
            partner.datagram
        });
        posts.push(Post { side: self.side, endpoint, id, datagram: *datagram, swapped_for });
        Ok(())
    }

    fn probe_datagram(&mut self) -> Option<u64> {
        let posts = self.posts.lock().unwrap();
        posts.iter().find(|post| post.side == self.side && post.swapped_for.is_some()).map(|post| post.id)
    }

    fn test_datagram(&mut self, _: Endpoint, id: u64) -> Result<Option<(Station, Datagram)>, Code> {
        let mut posts = self.posts.lock().unwrap();
        let at = posts.iter().position(|post| post.side == self.side && post.id == id);
        let post = posts.remove(at.expect("another thread collected the post that this one probed"));
        Ok(post.swapped_for.map(|datagram| (Station { address: 1 - self.side, instance: 0 }, datagram)))
    }
}

/// A process, under the lock that the runtime keeps its network under.
struct Side {
    wire: Wire,
    exchange: Exchange,
    has_called: bool,
    heard: u32,
}

impl Side {
    fn call(&mut self) {
        if !std::mem::replace(&mut self.has_called, true) {
            let datagram = [self.wire.side as u8 + 1; _];
            self.exchange.tell(&mut self.wire, DIRECTED, datagram).unwrap();
        }
    }

    fn poll(&mut self) {
        let Some(news) = self.exchange.poll(&mut self.wire) else { return };
        let News::Swap { from, datagram } = news else { panic!("{news:?}") };
        if u32::from(datagram[0]) == from.address + 1 {
            self.heard += 1;
            self.call();
        }
    }
}

#[test]
fn each_side_hears_the_other_once_however_calls_and_probes_interleave() {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(|| {
        let posts = Arc::new(Mutex::new(Vec::new()));
        let [a, b] = [0, 1].map(|side| {
            let mut wire = Wire { side, posts: posts.clone() };
            let exchange = Exchange::new(&mut wire, WILDCARD).unwrap();
            Arc::new(Mutex::new(Side { wire, exchange, has_called: false, heard: 0 }))
        });
        let threads = [(a.clone(), true), (a.clone(), false), (b.clone(), true)].map(|(side, calls)| {
            thread::spawn(move || {
                if calls {
                    side.lock().unwrap().call();
                }
                side.lock().unwrap().poll();
            })
        });
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        let mut sides = [a.lock().unwrap(), b.lock().unwrap()];
        (0..6).for_each(|turn| sides[turn % 2].poll());
        assert!(sides.iter().all(|side| side.heard == 1 && !side.exchange.is_telling()));
    });
}
