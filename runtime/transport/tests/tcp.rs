//! The conformance suite on TCP, and how its port treats callers that lack the secret.

pub mod conformance;

use std::{
    io::{Read, Write},
    net::{Ipv4Addr, TcpStream},
};

use conformance::{Group, pattern};
use obelia_transport::{Contact, Local, Secret, Transport, tcp::Tcp};

fn open(locals: &[Local]) -> Vec<Box<dyn Transport>> {
    locals.iter().map(|&local| Box::new(Tcp::open(local).unwrap()) as Box<dyn Transport>).collect()
}

conformance!(open);

#[test]
fn garbage_and_silence_on_the_port_change_nothing() {
    let mut group = Group::new(open, 2);
    let port = u16::from_le_bytes(*group.members[1].address.first_chunk().unwrap());
    let stranger = |len: usize| {
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
        stream.write_all(&pattern(len, len as u64)).unwrap();
        group.members[1].poll();
        stream
    };
    let strangers: Vec<TcpStream> = [0, 1, 63, 64, 5000].repeat(40).into_iter().map(stranger).collect();
    group.connect(0, 1);
    (0..10).for_each(|number| group.send(0, group.link(1), number, 100));
    group.expect(1, group.link(0), 10);
    assert!(group.members[1].frames.len() == 10 && group.members[1].lost.is_empty());
    for mut stranger in strangers {
        stranger.set_nonblocking(true).unwrap();
        assert_eq!(stranger.read(&mut [0]).unwrap_or(0), 0, "a stranger is told nothing");
    }
}

#[test]
fn a_caller_with_the_wrong_secret_is_turned_away_and_bars_nobody() {
    let mut group = Group::new(open, 2);
    let (link, address) = (group.link(1), group.members[1].address.clone());
    let contact = Contact { name: link.peer, secret: Secret::random().unwrap(), address: &address };
    group.members[0].transport().connect(contact).unwrap();
    group.send(0, link, 7, 8);
    group.until(|group| group.members[0].lost == [link]);
    assert!(group.members[1].frames.is_empty() && group.members[1].lost.is_empty());

    group.members[0].transport = open(&[group.members[0].local]).pop();
    group.connect(0, 1);
    group.send(0, link, 0, 8);
    group.expect(1, group.link(0), 1);
}

#[test]
fn flushing_alone_opens_the_connection() {
    let mut group = Group::pair(open);
    group.send(0, group.link(1), 0, 8);
    let mut sender = group.members[0].transport.take().unwrap();
    group.until(|_| {
        sender.flush();
        !sender.holds_output()
    });
    group.expect(1, group.link(0), 1);
}

#[test]
fn a_caller_that_closes_without_sending_is_not_lost() {
    let mut group = Group::pair(open);
    group.members[0].poll();
    assert!(group.members[0].transport.take().unwrap().close());
    group.until(|group| group.members[1].closed.len() + group.members[1].lost.len() > 0);
    assert_eq!(group.members[1].closed, [group.link(0)]);
}
