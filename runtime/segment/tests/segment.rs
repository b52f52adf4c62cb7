//! The segment as two processes would see it, through two mappings.
#![cfg(not(loom))]
#![allow(unsafe_code)]

use std::thread;

use obelia_segment::{
    Place, Region, Segment, copy,
    handover::{Host, fetch},
};

fn fetched(host: &Host, ranks: usize) -> std::io::Result<Segment> {
    thread::scope(|scope| {
        let rank = scope.spawn(|| fetch(host.name(), ranks));
        while !rank.is_finished() {
            host.serve();
            thread::yield_now();
        }
        rank.join().unwrap()
    })
}

#[test]
fn a_region_is_shared_until_its_last_user_drops_it() {
    let host = Host::new(2).unwrap();
    let other = fetched(&host, 2).unwrap();
    let region = host.segment().allocate(100_000).unwrap();
    let view = other.map(region.place()).unwrap();
    // SAFETY: the offset is inside the region.
    unsafe { region.as_ptr().add(99_999).write_volatile(7) };
    // SAFETY: as above.
    let last_byte = |view: Region| unsafe { view.as_ptr().add(99_999).read_volatile() };
    let place = region.place();
    drop(region);
    assert_eq!(last_byte(view), 7);
    assert_eq!(last_byte(other.map(place).unwrap()), 0);
}

#[test]
fn a_segment_for_another_number_of_ranks_is_refused() {
    let host = Host::new(3).unwrap();
    assert!(fetched(&host, 2).is_err());
    assert!(fetched(&host, 4).is_err());
}

#[test]
fn a_place_outside_the_segment_is_refused() {
    let segment = Segment::create(1).unwrap();
    assert!(segment.map(Place { offset: 1 << 40, bytes: 1 }).is_err());
    assert!(segment.map(Place { offset: u64::MAX, bytes: 2 }).is_err());
}

#[test]
fn only_an_attached_rank_passes_the_cookie_check() {
    let segment = Segment::create(2).unwrap();
    segment.attach(0, false).unwrap();
    assert_eq!(
        segment.residents()[0].verified_pid().map(|pid| pid.as_raw() as u32),
        Some(std::process::id())
    );
    assert_eq!(segment.residents()[1].verified_pid(), None);
}

#[test]
fn streaming_copies_are_exact_at_every_length_and_alignment() {
    let source = Vec::from_iter((0..400).map(|at| (at % 251 + 1) as u8));
    for (start, length) in (0..65).flat_map(|start| (0..260).map(move |length| (start, length))) {
        let (mut copied, mut expected) = ([0; 400], [0; 400]);
        copy::stream(&mut copied[start..][..length], &source[3..][..length]);
        expected[start..][..length].copy_from_slice(&source[3..][..length]);
        assert_eq!(copied, expected);
    }
}
