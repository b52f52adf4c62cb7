//! The conformance suite on the software NIC, and a mixed load under its faults.

pub mod conformance;

use std::cell::Cell;

use conformance::{Group, pattern};
use obelia_transport::{Action, Local, Transport, gni::Gni};
use zerocopy::IntoBytes;

thread_local! {
    static SEED: Cell<Option<u64>> = const { Cell::new(None) };
}

fn open(locals: &[Local]) -> Vec<Box<dyn Transport>> {
    locals
        .iter()
        .map(|&local| Box::new(Gni::simulated(local, SEED.get()).unwrap()) as Box<dyn Transport>)
        .collect()
}

conformance!(open);

#[test]
fn a_thousand_fault_seeds_lose_and_repeat_nothing() {
    for seed in 1..=1000 {
        SEED.set(Some(seed));
        let outcome = std::panic::catch_unwind(|| survive_faults(seed as usize));
        assert!(outcome.is_ok(), "seed {seed}");
    }
}

fn survive_faults(seed: usize) {
    const FRAMES: usize = 20;
    const ADDITIONS: u64 = 4;
    let mut group = Group::pair(open);
    if seed.is_multiple_of(2) {
        (0..seed % 7).for_each(|turn| _ = group.members[turn % 2].poll());
        group.connect(1, 0);
    }
    for number in 0..FRAMES {
        group.send(0, group.link(1), number as u64, number * seed % 300);
    }
    group.expect(1, group.link(0), FRAMES);

    let (mut remote, mut counter) = (pattern(6000, 1), [0_u64]);
    let [bytes, word] = [group.members[1].expose(&mut remote), group.members[1].expose(&mut counter)];
    let (offset, shift, len) = (seed % 4, seed / 4 % 4, 1 + seed * 5);
    let (written, read) = (&mut pattern(len, 2), &mut vec![0; shift + len][shift..]);
    group.operate(Action::Write, written, &bytes.key, offset).unwrap();
    group.operate(Action::Read, read, &bytes.key, offset).unwrap();
    assert!(read == written);
    // This NIC loses only answers, so each addition takes effect: twice, if it were posted again.
    for expected in 0..ADDITIONS {
        let mut previous = u64::MAX;
        let result = group.operate(Action::FetchAdd(1), previous.as_mut_bytes(), &word.key, 0);
        assert!(result.is_err() || previous == expected);
    }
    [bytes, word].into_iter().for_each(|exposure| group.members[1].transport().conceal(exposure));
    assert_eq!(counter, [ADDITIONS]);

    (0..FRAMES).for_each(|number| group.send(1, group.link(0), number as u64, 8));
    group.until(|group| group.members[1].transport().close());
    group.members[1].transport = None;
    group.until(|group| !group.members[0].closed.is_empty());
    group.expect(0, group.link(1), FRAMES);
    assert!(group.members.iter().all(|member| member.lost.is_empty()));
}
