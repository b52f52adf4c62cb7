//! Frames: the part that no transport may leave out.

use std::{os::fd::AsRawFd, time::Duration};

use obelia_transport::{Link, SendError};

use super::{Group, Open, pattern};

pub fn frames_of_every_length_arrive_whole_and_in_order(open: Open) {
    let mut group = Group::pair(open);
    let max = group.limits.max_body;
    let around_powers = (7..24).flat_map(|power| [(1 << power) - 1, 1 << power, (1 << power) + 1]);
    let lengths: Vec<usize> =
        (0..100).chain(around_powers).filter(|&len| len < max).chain([max, 0, max]).collect();
    for (number, &len) in (0..).zip(&lengths) {
        group.send(0, group.link(1), number, len);
    }
    group.expect(1, group.link(0), lengths.len());
}

pub fn both_ends_may_call_at_once(open: Open) {
    // Each round gives one end a longer start.
    for round in 0..8 {
        let mut group = Group::new(open, 2);
        let (early, late) = (round % 2, 1 - round % 2);
        group.connect(early, late);
        for _ in 0..round / 2 {
            group.members.iter_mut().for_each(|member| _ = member.poll());
        }
        group.connect(late, early);
        for number in 0..20 {
            group.send(0, group.link(1), number, 40);
            group.send(1, group.link(0), number, 40);
        }
        group.expect(0, group.link(1), 20);
        group.expect(1, group.link(0), 20);
        assert!(group.members.iter().all(|member| member.lost.is_empty()));
    }
}

pub fn the_callee_answers_without_calling(open: Open) {
    let mut group = Group::pair(open);
    for number in 0..50 {
        group.send(0, group.link(1), number, 8);
        group.expect(1, group.link(0), number as usize + 1);
        group.send(1, group.link(0), number, 8);
        group.expect(0, group.link(1), number as usize + 1);
    }
}

pub fn a_full_link_refuses_frames_and_recovers(open: Open) {
    let mut group = Group::pair(open);
    let (link, len) = (group.link(1), group.limits.max_body);
    group.send(0, link, 0, len);
    group.expect(1, group.link(0), 1);
    let mut number: u64 = 1;
    while group.members[0].transport().send(link, [number, !number, len as u64], &pattern(len, number))
        != Err(SendError::Full)
    {
        group.members[0].poll();
        number += 1;
        assert!(number as usize * len < 256 << 20, "a peer that does not poll must stop the sender");
    }
    group.send(0, link, number, len);
    group.expect(1, group.link(0), number as usize + 1);
}

pub fn many_senders_keep_their_own_order(open: Open) {
    let mut group = Group::new(open, 6);
    (1..6).for_each(|sender| _ = group.connect(sender, 0));
    for number in 0..300 {
        (1..6).for_each(|sender| group.send(sender, group.link(0), number, number as usize % 90));
    }
    (1..6).for_each(|sender| group.expect(0, group.link(sender), 300));
}

pub fn every_lane_carries_its_own_frames(open: Open) {
    let mut group = Group::new(open, 2);
    let lanes = group.connect(0, 1);
    assert_eq!(group.connect(1, 0), lanes);
    for number in 0..10 {
        (0..lanes).for_each(|lane| group.send(0, Link { lane, ..group.link(1) }, number, 64));
    }
    (0..lanes).for_each(|lane| group.expect(1, Link { lane, ..group.link(0) }, 10));
}

pub fn flushing_alone_delivers_a_burst(open: Open) {
    let mut group = Group::pair(open);
    group.send(0, group.link(1), 0, 8);
    group.expect(1, group.link(0), 1);
    (1..4).for_each(|number| group.send(0, group.link(1), number, 8));
    let mut sender = group.members[0].transport.take().unwrap();
    group.until(|group| {
        if sender.holds_output() {
            sender.flush();
        }
        group.members[1].frames.len() == 4
    });
    group.expect(1, group.link(0), 4);
}

pub fn a_sleeper_is_woken_by_a_frame(open: Open) {
    let mut group = Group::pair(open);
    for number in 0..10 {
        group.send(0, group.link(1), number, 8);
        group.expect(1, group.link(0), number as usize + 1);
    }
    let mut sleeper = group.members.remove(1);
    let link = Link { peer: sleeper.local.name, lane: 0 };
    let mut time_limit = sleeper.transport().arm();
    group.send(0, link, 10, 8);
    group.until(|group| !group.members[0].transport().holds_output());
    while sleeper.frames.len() < 11 {
        let fd = sleeper.transport().descriptor().map_or(-1, |fd| fd.as_raw_fd());
        let milliseconds = time_limit.unwrap_or(Duration::from_secs(60)).as_millis() as i32;
        // SAFETY: one valid entry.
        let ready = unsafe {
            libc::poll(&mut libc::pollfd { fd, events: libc::POLLIN, revents: 0 }, 1, milliseconds)
        };
        assert!(ready == 1 || time_limit.is_some(), "the sleeper was never woken");
        group.members[0].poll();
        sleeper.poll();
        time_limit = sleeper.transport().arm();
    }
}
