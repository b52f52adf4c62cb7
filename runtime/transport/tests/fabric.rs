//! The conformance suite on the libfabric provider that `FI_PROVIDER` names.

pub mod conformance;

use obelia_transport::{Local, Transport, fabric::Fabric};

fn open(locals: &[Local]) -> Vec<Box<dyn Transport>> {
    locals.iter().map(|&local| Box::new(Fabric::open(local).unwrap()) as Box<dyn Transport>).collect()
}

conformance!(open);

#[test]
fn a_peer_that_never_answers_is_lost_in_the_end() {
    let mut group = conformance::Group::pair(open);
    let (link, _silent) = (group.link(1), group.members[1].transport.take());
    group.until(|group| {
        let _ = group.members[0].transport().send(link, [0; 3], &[]);
        group.members[0].lost == [link]
    });
}
