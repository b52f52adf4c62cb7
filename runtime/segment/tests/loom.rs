//! Every interleaving of the rings, and of sleep and wake-up.
#![cfg(loom)]
#![allow(unsafe_code)]

use std::time::Duration;

use loom::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
};
use obelia_segment::{
    Doorbell, Fences, Inbox,
    ring::{Cursor, Reader, Ring, Writer},
};

fn model(preemptions: usize, body: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(body);
}

fn shared<T: Default>() -> &'static T {
    Box::leak(Box::default())
}

fn ends(ring: &Ring) -> (Writer<'_>, Reader<'_>) {
    // SAFETY: the ring is new, and these are its only ends.
    unsafe { (Writer::new(ring, Cursor::default()), Reader::new(ring)) }
}

fn try_push(writer: &mut Writer<'_>, sender: u16, number: usize, length: usize) -> bool {
    writer.refresh();
    writer.push(sender, [number as u64; 3], length, |body| body.fill(number as u8))
}

fn try_pop(reader: &mut Reader<'_>) -> Option<(u16, usize, usize)> {
    let popped = reader.pop(|frame| {
        assert!(frame.body.iter().all(|&byte| u64::from(byte) == frame.head[2]));
        (frame.sender.unwrap(), frame.head[0] as usize, frame.body.len())
    });
    popped.map(|(frame, _)| frame)
}

fn retry<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    loop {
        match attempt() {
            Some(value) => return value,
            None => thread::yield_now(),
        }
    }
}

fn sleep_until<T>(bell: &Doorbell, mut attempt: impl FnMut() -> Option<T>) -> T {
    loop {
        let ticket = bell.arm(Fences::Symmetric);
        match attempt() {
            Some(value) => return value,
            None => bell.sleep(ticket, Duration::MAX),
        };
    }
}

#[test]
fn loom_frames_arrive_whole_and_in_order_while_slots_and_data_wrap() {
    model(3, || {
        const LENGTHS: [usize; 5] = [40, 128, 8, 100, 64];
        let (mut writer, mut reader) = ends(shared());
        thread::spawn(move || {
            for (number, length) in LENGTHS.into_iter().enumerate() {
                retry(|| try_push(&mut writer, 0, number, length).then_some(()));
            }
        });
        for (number, length) in LENGTHS.into_iter().enumerate() {
            assert_eq!(retry(|| try_pop(&mut reader)), (0, number, length));
        }
    });
}

#[test]
fn loom_writers_that_share_an_inbox_never_overwrite_each_other() {
    model(3, || {
        let inbox: &Inbox = shared();
        let writers = [0, 1].map(|sender| {
            thread::spawn(move || {
                inbox.writer().is_some_and(|mut turn| try_push(&mut turn, sender, sender.into(), 70))
            })
        });
        // SAFETY: this is the inbox's only reader.
        let mut reader = unsafe { Reader::new(&inbox.ring) };
        let mut frames = Vec::from_iter(try_pop(&mut reader));
        let pushed = writers.map(|writer| writer.join().unwrap());
        frames.extend(std::iter::from_fn(|| try_pop(&mut reader)));
        frames.sort();
        let expected = (0..2).filter(|&sender| pushed[sender]).map(|sender| (sender as u16, sender, 70));
        assert_eq!(frames, Vec::from_iter(expected));
        assert!(!frames.is_empty());
    });
}

#[test]
fn loom_a_sleeping_reader_and_a_sleeping_writer_always_wake_each_other() {
    model(3, || {
        let (mut writer, mut reader) = ends(shared());
        let (writer_bell, reader_bell): (&Doorbell, &Doorbell) = (shared(), shared());
        thread::spawn(move || {
            for number in 0..3 {
                sleep_until(writer_bell, || try_push(&mut writer, 0, number, 1).then_some(()));
                reader_bell.ring(Fences::Symmetric);
            }
        });
        for number in 0..3 {
            assert_eq!(sleep_until(reader_bell, || try_pop(&mut reader)), (0, number, 1));
            writer_bell.ring(Fences::Symmetric);
        }
    });
}

#[test]
fn loom_one_ring_wakes_every_sleeping_thread() {
    model(3, || {
        let (bell, done): (&Doorbell, &AtomicBool) = (shared(), shared());
        let sleepers =
            [(); 2].map(|()| thread::spawn(move || sleep_until(bell, || done.load(Relaxed).then_some(()))));
        done.store(true, Relaxed);
        bell.ring(Fences::Symmetric);
        sleepers.into_iter().for_each(|sleeper| sleeper.join().unwrap());
    });
}

#[test]
fn loom_two_wakers_at_once_lose_no_wake_up() {
    model(3, || {
        let bell: &Doorbell = shared();
        let flags: [&AtomicBool; 2] = [shared(), shared()];
        for flag in flags {
            thread::spawn(move || {
                flag.store(true, Relaxed);
                bell.ring(Fences::Symmetric);
            });
        }
        sleep_until(bell, || flags.iter().all(|flag| flag.load(Relaxed)).then_some(()));
    });
}
