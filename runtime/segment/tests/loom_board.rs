//! Every interleaving of the notice board of collectives, whose desks have two slots under loom.
#![cfg(loom)]
#![allow(unsafe_code)]

use std::ops::Range;

use loom::thread;
use obelia_segment::board::{Desk, SHEET_BYTES, Seat, Sighting};

/// Runs `first` with the first seat and, on another thread, `others` with the rest. A third thread would let two
/// that wait yield to each other for ever.
fn model_sides(
    members: usize,
    first: impl Fn(&mut Seat) + Copy + Send + Sync + 'static,
    others: impl Fn(&mut [Seat]) + Copy + Send + Sync + 'static,
) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(move || {
        let desks: &'static [Desk] = (0..members).map(|_| Desk::default()).collect::<Vec<_>>().leak();
        // SAFETY: the desks are new, and each seat is taken once.
        let seat = move |me| unsafe { Seat::new(desks, me) };
        let thread = thread::spawn(move || others(&mut (1..members).map(seat).collect::<Vec<_>>()));
        first(&mut seat(0));
        thread.join().unwrap();
    });
}

fn model(member: fn(usize, &mut Seat)) {
    model_sides(2, move |seat| member(0, seat), move |seats| member(1, &mut seats[0]));
}

/// Short and long notes take turns.
fn length(round: u64) -> usize {
    if round % 3 == 0 { SHEET_BYTES } else { 8 }
}

fn post(seat: &mut Seat, readers: Range<usize>) {
    let round = seat.round();
    while !seat.post(round, round * 10, readers.clone(), length(round), |text| text.fill(round as u8)) {
        thread::yield_now();
    }
}

fn await_note(seat: &Seat, author: usize, subject: u64) -> Sighting {
    loop {
        match seat.investigate(author, subject) {
            Sighting::Absent => thread::yield_now(),
            sighting => return sighting,
        }
    }
}

fn read(seat: &Seat, author: usize) {
    let round = seat.round();
    while seat.look(author) == Sighting::Absent {
        thread::yield_now();
    }
    assert_eq!(seat.look(author), Sighting::Posted(round * 10));
    assert!(seat.read(author, length(round)).iter().all(|&byte| byte == round as u8));
}

#[test]
fn loom_an_author_never_overwrites_a_note_that_is_being_read() {
    model(|me, seat| {
        for _ in 0..5 {
            if me == 0 {
                post(seat, 1..2)
            } else {
                read(seat, 0)
            }
            seat.finish();
        }
    });
}

#[test]
fn loom_the_progress_of_one_reader_says_nothing_of_another() {
    let author = |seat: &mut Seat| {
        for reader in [1, 2, 1, 2] {
            post(seat, reader..reader + 1);
            seat.finish();
        }
    };
    // The first reader is through before the second starts.
    model_sides(3, author, |readers| {
        for (index, seat) in readers.iter_mut().enumerate() {
            for round in 0..4 {
                if round % 2 == index {
                    read(seat, 0);
                }
                seat.finish();
            }
        }
    });
}

#[test]
fn loom_hearing_from_everybody_frees_the_older_slots() {
    model(|me, seat| {
        for round in 1..=4 {
            post(seat, 0..2);
            read(seat, 1 - me);
            // SAFETY: the only other member posted after it finished the round before.
            unsafe { seat.all_have_reached(round) };
            seat.finish();
        }
    });
}

#[test]
fn loom_members_that_agree_are_never_accused() {
    model(|me, seat| {
        for (round, author) in [(1, 0), (2, 1)] {
            if me == author {
                post(seat, 0..2);
            } else {
                assert_eq!(await_note(seat, author, round * 10), Sighting::Posted(round * 10));
            }
            seat.finish();
        }
    });
}

#[test]
fn loom_members_that_wait_for_each_other_both_find_out() {
    model(|me, seat| {
        assert_eq!(await_note(seat, 1 - me, 7 + me as u64), Sighting::Posted(8 - me as u64));
        seat.finish();
    });
}
