use std::time::{Duration, SystemTime};

use obelia_proxy::control::{Life, Stage, Vitals};
use obelia_segment::notice::{Communicator, Notice, Posted, Subject, Transfer};

use super::{Survey, deadlock, explanation};

const WORLD: u64 = 1;

fn notice(call: &str, subject: Subject, size: u32) -> Notice {
    Notice {
        call: call.to_owned(),
        since: SystemTime::UNIX_EPOCH,
        subject,
        pending: Vec::new(),
        lists_all: true,
        unmatched: Vec::new(),
        communicators: vec![Communicator {
            context: WORLD,
            name: "world".into(),
            members: vec![(0, size - 1)],
        }],
        traffic: Vec::new(),
        is_open_ended: false,
    }
}

fn from(peer: Option<u32>) -> Transfer {
    Transfer { is_send: false, peer, context: WORLD, tag: Some(0), bytes: 8 }
}

/// A receive in a world of three.
fn receive(peer: u32) -> Option<Notice> {
    Some(notice("MPI_Recv", Subject::Transfer(from(Some(peer))), 3))
}

/// Ranks with no notice compute.
fn survey(notices: &[Option<Notice>], number: u64, looks: u64) -> Survey {
    let life = |notice: &Option<Notice>| {
        Life::Alive(Box::new(Vitals {
            pid: 1,
            state: 'S',
            age: Duration::ZERO,
            cpu: Duration::ZERO,
            resident_kib: 0,
            stage: Stage::Initialized,
            is_in_barrier: false,
            is_ours: true,
            wait: notice.clone().map(|notice| (Duration::ZERO, Posted { number, looks, notice })),
        }))
    };
    (0..).map(|rank| (0, rank)).zip(notices.iter().map(life)).collect()
}

fn stuck(notices: &[Option<Notice>]) -> Vec<u32> {
    let (earlier, later) = (survey(notices, 1, 0), survey(notices, 1, 2));
    deadlock::find(0, notices.len() as u32, &later, Some(&earlier)).unwrap_or_default().into_keys().collect()
}

#[test]
fn a_cycle_is_stuck_whatever_others_do_and_a_chain_to_a_busy_rank_is_not() {
    assert_eq!(stuck(&[receive(1), receive(0), None]), [0, 1]);
    assert_eq!(stuck(&[receive(1), receive(0), receive(1)]), [0, 1, 2]);
    assert!(stuck(&[receive(1), receive(2), None]).is_empty());
}

#[test]
fn one_rank_that_could_release_a_wait_is_enough() {
    let any_source = notice("MPI_Recv", Subject::Transfer(from(None)), 3);
    let barrier = notice("MPI_Barrier", Subject::Collective(WORLD), 3);
    let several =
        Notice { pending: vec![from(Some(1)), from(Some(2))], ..notice("MPI_Waitany", Subject::Other, 3) };
    let unlisted = Notice { pending: vec![from(Some(1))], lists_all: false, ..several.clone() };
    let internal = notice("MPI_Win_lock", Subject::Transfer(Transfer { context: 9, ..from(Some(1)) }), 3);
    for wait in [any_source, barrier, several, unlisted, internal] {
        assert!(stuck(&[Some(wait.clone()), receive(0), None]).is_empty(), "{wait:?}");
        assert_eq!(stuck(&[Some(wait), receive(0), receive(0)]), [0, 1, 2]);
    }
}

#[test]
fn a_rank_in_finalize_helps_nobody_and_is_no_deadlock_by_itself() {
    let finalize = || Some(notice("MPI_Finalize", Subject::Finalize, 3));
    assert_eq!(stuck(&[receive(1), finalize(), None]), [0, 1]);
    assert!(stuck(&[finalize(), finalize(), None]).is_empty());
}

#[test]
fn a_frame_on_its_way_or_another_thread_clears_the_suspicion() {
    let with = |traffic, peer| receive(peer).map(|notice| Notice { traffic: vec![traffic], ..notice });
    assert_eq!(stuck(&[with((1, 5, 2), 1), with((0, 2, 5), 0), None]), [0, 1]);
    assert!(stuck(&[with((1, 5, 2), 1), with((0, 2, 4), 0), None]).is_empty());
    assert!(stuck(&[with((1, 1, 0), 1), receive(0), None]).is_empty());
    assert!(
        stuck(&[receive(1).map(|notice| Notice { is_open_ended: true, ..notice }), receive(0), None])
            .is_empty()
    );
}

#[test]
fn ranks_must_have_stood_still_and_kept_looking() {
    let notices = [receive(1), receive(0), None];
    let earlier = survey(&notices, 1, 0);
    for later in [survey(&notices, 3, 9), survey(&notices, 1, 1)] {
        assert!(deadlock::find(0, 3, &later, None).is_some());
        assert!(deadlock::find(0, 3, &later, Some(&earlier)).is_none());
    }
}

#[test]
fn a_ring_of_ten_thousand_is_told_in_a_few_lines() {
    const SIZE: u32 = 10_000;
    let wait = |rank: u32| Some(notice("MPI_Recv", Subject::Transfer(from(Some((rank + 1) % SIZE))), SIZE));
    let ring = survey(&Vec::from_iter((0..SIZE).map(wait)), 1, 0);
    let report = explanation::of(0, &deadlock::find(0, SIZE, &ring, None).unwrap());
    let lines: Vec<&str> = report.split("\n    ").collect();
    assert_eq!(lines[0], "deadlock: ranks 0-9999 can never go on");
    assert_eq!(lines[1], "rank 9999: in MPI_Recv, receiving from rank 0, tag 0, on world");
    assert_eq!(lines[2], "ranks 0-9998: in MPI_Recv, receiving from own rank+1, tag 0, on world");
    assert!(lines[3].ends_with("rank 7 -> 9992 more -> rank 0.") && lines.len() == 4);
}
