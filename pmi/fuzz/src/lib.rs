//! What both fuzz targets do with their input.

use obelia_pmi::wire::{Decoder, Version};
use obelia_pmi::{Answer, Event, Job, LocalRank, NodeMap, Server};

/// Checks that whatever is decoded from `bytes`, and can be encoded, is decoded to the same again.
pub fn check_codec(bytes: &[u8]) {
    let mut decoder = Decoder::default();
    decoder.feed(bytes);
    while let Ok(Some((version, message))) = decoder.next_message() {
        if let Ok(encoded) = message.encode(version) {
            let mut again = Decoder::default();
            again.feed(&encoded);
            assert_eq!(again.next_message(), Ok(Some((version, message))));
        }
    }
}

/// Deals `pieces` in turn to two ranks of a node, and checks that every reply is a whole message.
pub fn check_server(version: Version, pieces: impl Iterator<Item = Vec<u8>>) {
    let job = Job { on_demand: true, ..Job::new("job", NodeMap::from_nodes(&[0, 0, 1])) };
    let mut server = Server::new(job, [0, 1].map(|rank| LocalRank { rank, appnum: 0 }));
    let init = format!("cmd=init pmi_version={}\n", if version == Version::One { 1 } else { 2 }).into_bytes();
    for (rank, piece) in [0, 1].into_iter().cycle().zip([init.clone(), init].into_iter().chain(pieces)) {
        if server.receive(rank, &piece).is_err() {
            server.rank_gone(rank);
        }
        while let Some(event) = server.next_event() {
            play_launcher(&mut server, event);
        }
    }
}

fn play_launcher(server: &mut Server, event: Event) {
    match event {
        Event::Reply { bytes, .. } => {
            let mut decoder = Decoder::default();
            decoder.feed(&bytes);
            assert!(matches!(decoder.next_message(), Ok(Some(_))));
            assert_eq!(decoder.next_message(), Ok(None));
        }
        Event::Share(pairs) => server.absorb(pairs),
        Event::Fence { barrier, .. } => server.release(&barrier),
        Event::Ask { ticket, query } => server.answer(ticket, Answer::Value(format!("{query:?}"))),
        Event::Segment { ticket } => server.answer(ticket, Answer::Missing),
        _ => {}
    }
}
