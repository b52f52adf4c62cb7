//! How links end, in good order and otherwise.

use obelia_transport::{Action, Contact, Local, SendError};

use super::{Group, Open, pattern};

pub fn closing_loses_nothing(open: Open) {
    let mut group = Group::pair(open);
    (0..200).for_each(|number| group.send(0, group.link(1), number, group.limits.max_body.min(3000)));
    group.until(|group| group.members[0].transport().close());
    group.members[0].transport = None;
    let link = group.link(0);
    group.until(|group| group.members[1].closed.contains(&link));
    assert_eq!(group.members[1].frames.len(), 200);
    group.expect(1, link, 200);
    assert!(!group.members[1].lost.contains(&link));
    assert_eq!(group.members[1].transport().send(link, [0; 3], &[]), Err(SendError::Lost));
    group.until(|group| group.members[1].transport().close());
}

pub fn both_ends_may_close_at_once(open: Open) {
    let mut group = Group::pair(open);
    group.send(0, group.link(1), 0, 8);
    group.expect(1, group.link(0), 1);
    group.until(|group| {
        for member in &mut group.members {
            member.transport.take_if(|transport| transport.close());
        }
        group.members.iter().all(|member| member.transport.is_none())
    });
    assert!(
        !group.members[0].lost.contains(&group.link(1)) && !group.members[1].lost.contains(&group.link(0))
    );
}

pub fn talking_to_a_dead_peer_ends_in_lost(open: Open) {
    let mut group = Group::pair(open);
    let link = group.link(1);
    group.send(0, link, 0, 8);
    group.expect(1, group.link(0), 1);
    group.members[1].transport = None;
    group.until(|group| {
        let _ = group.members[0].transport().send(link, [0; 3], &[0; 8]);
        group.members[0].lost.contains(&link)
    });
    assert_eq!(group.members[0].transport().send(link, [0; 3], &[]), Err(SendError::Lost));
    group.until(|group| group.members[0].transport().close());
    assert_eq!(group.members[0].lost.iter().filter(|&&lost| lost == link).count(), 1);
}

pub fn severing_ends_every_operation_once(open: Open) {
    let mut group = Group::pair(open);
    let link = group.link(1);
    group.send(0, link, 0, 8);
    group.expect(1, group.link(0), 1);
    let (mut remote, mut local) = (pattern(1 << 15, 4), vec![0; 4 << 15]);
    let exposure = group.limits.can_read.then(|| group.members[1].expose(&mut remote));
    let mut tokens = Vec::new();
    for (part, exposure) in local.chunks_mut(1 << 15).zip(exposure.iter().cycle()) {
        tokens.push(group.start(Action::Read, part, &exposure.key, 0).unwrap());
    }
    group.members[0].transport().sever(link);
    group.until(|group| group.members[0].lost.contains(&link) && group.members[0].done.len() >= tokens.len());
    let mut done: Vec<u64> = group.members[0].done.iter().map(|&(token, _)| token).collect();
    done.sort_unstable();
    assert_eq!(done, tokens);
    assert_eq!(group.members[0].transport().send(link, [0; 3], &[]), Err(SendError::Lost));
    exposure.into_iter().for_each(|exposure| group.members[1].transport().conceal(exposure));
}

pub fn a_damaged_address_is_refused(open: Open) {
    let mut group = Group::new(open, 2);
    let Local { name, secret, .. } = group.members[1].local;
    for address in [&[][..], &[0xff]] {
        assert!(group.members[0].transport().connect(Contact { name, secret, address }).is_err());
    }
}
