//! Processes of different jobs meet through their cards.

use std::time::{Duration, Instant};

use obelia_network::{Event, Identity, Network, Peer};

fn alone(job: u64) -> Network {
    Network::open(Identity { job, rank: 0, size: 1 }, Box::new(|_| unreachable!())).unwrap()
}

/// Sends a frame, and returns whom the receiver takes it to be from.
fn deliver(sender: &mut Network, to: Peer, receiver: &mut Network) -> Peer {
    let (deadline, mut is_sent, mut from) = (Instant::now() + Duration::from_secs(60), false, None);
    while from.is_none() && Instant::now() < deadline {
        is_sent = is_sent || sender.send(to, [1, 2, 3], b"hello").is_ok();
        sender.poll(&mut |event| panic!("{event:?}"));
        receiver.poll(&mut |event| match event {
            Event::Frame { peer, head: [1, 2, 3], body: b"hello" } => from = Some(peer),
            other => panic!("{other:?}"),
        });
    }
    from.unwrap()
}

#[test]
fn a_caller_is_answered_without_its_card_and_stays_the_same_peer_with_it() {
    let (mut client, mut server) = (alone(1), alone(2));
    let card = server.card_within(180);
    assert!(card.len() <= 180);
    let to_server = client.add_peer(&card).unwrap();
    let to_client = deliver(&mut client, to_server, &mut server);
    assert_eq!(deliver(&mut server, to_client, &mut client), to_server);

    assert!(server.card_of(to_client).is_err());
    assert_eq!(server.add_peer(&client.card()).unwrap(), to_client);
    assert_eq!(server.card_of(to_client).unwrap(), client.card());
    assert_eq!(server.add_peer(&server.card()).unwrap(), Peer(0));
    assert!(server.add_peer(b"no card").is_err());
}
