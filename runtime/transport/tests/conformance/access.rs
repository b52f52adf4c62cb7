//! Remote reads, writes and atomics. A transport that does not offer one must refuse it.

use obelia_transport::{Action, TransportError};
use zerocopy::IntoBytes;

use super::{Group, Open, pattern};

const EXPOSED: usize = (1 << 20) + 11;
/// Offsets and lengths, aligned and not.
const SPANS: [(usize, usize); 8] =
    [(0, 1), (0, 8), (1, 2), (3, 4093), (4, 4096), (2, 70_001), (EXPOSED - 1, 1), (0, EXPOSED)];

/// A pair whose transport offers `action`; otherwise checks that it is refused.
fn pair_that_offers(open: Open, action: Action) -> Option<Group> {
    let mut group = Group::pair(open);
    let is_offered = match action {
        Action::Read => group.limits.can_read,
        Action::Write => group.limits.can_write,
        Action::FetchAdd(_) | Action::CompareSwap { .. } => group.limits.can_atomic,
    };
    if !is_offered {
        assert!(matches!(group.start(action, &mut [0; 8], &[0; 8], 0), Err(TransportError::Unsupported)));
    }
    is_offered.then_some(group)
}

pub fn reads_copy_exactly_what_was_asked_for(open: Open) {
    let Some(mut group) = pair_that_offers(open, Action::Read) else { return };
    let mut remote = pattern(EXPOSED, 1);
    let exposure = group.members[1].expose(&mut remote);
    for (margin, (offset, len)) in (1..).zip(SPANS) {
        let len = len.min(group.limits.max_transfer);
        let mut local = vec![0xee; len + 2 * margin];
        let mut expected = local.clone();
        expected[margin..][..len].copy_from_slice(&remote[offset..][..len]);
        group.operate(Action::Read, &mut local[margin..][..len], &exposure.key, offset).unwrap();
        assert!(local == expected, "{len} bytes at {offset}");
    }
    group.members[1].transport().conceal(exposure);
}

pub fn writes_change_exactly_what_was_asked_for(open: Open) {
    let Some(mut group) = pair_that_offers(open, Action::Write) else { return };
    let mut remote = vec![0xee_u8; EXPOSED];
    let mut expected = remote.clone();
    let exposure = group.members[1].expose(&mut remote);
    for (seed, (offset, len)) in (1..).zip(SPANS) {
        let len = len.min(group.limits.max_transfer);
        let local = &mut pattern(len + 1, seed)[1..];
        expected[offset..][..len].copy_from_slice(local);
        group.operate(Action::Write, local, &exposure.key, offset).unwrap();
        assert!(remote == expected, "{len} bytes at {offset}");
    }
    group.members[1].transport().conceal(exposure);
}

pub fn atomics_return_the_previous_value(open: Open) {
    let Some(mut group) = pair_that_offers(open, Action::FetchAdd(0)) else { return };
    let mut words = vec![1_u64, 10, 3];
    let exposure = group.members[1].expose(&mut words);
    for (action, previous) in [
        (Action::FetchAdd(5), 10),
        (Action::FetchAdd(u64::MAX), 15),
        (Action::CompareSwap { expected: 99, new: 0 }, 14),
        (Action::CompareSwap { expected: 14, new: 1 << 40 }, 14),
    ] {
        let mut seen = 0_u64;
        group.operate(action, seen.as_mut_bytes(), &exposure.key, 8).unwrap();
        assert_eq!(seen, previous, "{action:?}");
    }
    group.members[1].transport().conceal(exposure);
    assert_eq!(words, [1, 1 << 40, 3]);
}

pub fn many_reads_mix_with_frames(open: Open) {
    const COUNT: usize = 600;
    const LEN: usize = 5000;
    let Some(mut group) = pair_that_offers(open, Action::Read) else { return };
    group.connect(1, 0);
    let (mut remote, mut local) = (pattern(COUNT * LEN, 2), vec![0; COUNT * LEN]);
    let exposure = group.members[1].expose(&mut remote);
    let mut tokens = Vec::new();
    for (number, part) in local.chunks_mut(LEN).enumerate() {
        tokens.push(group.start(Action::Read, part, &exposure.key, number * LEN).unwrap());
        group.send(1, group.link(0), number as u64, (number * 37).min(group.limits.max_body));
    }
    group.until(|group| group.members[0].done.len() >= COUNT);
    group.expect(0, group.link(1), COUNT);
    let mut done: Vec<u64> =
        group.members[0].done.drain(..).map(|(token, result)| result.map(|()| token).unwrap()).collect();
    done.sort_unstable();
    assert!(done == tokens && local == remote);
    group.members[1].transport().conceal(exposure);
}

pub fn an_access_outside_the_exposure_fails(open: Open) {
    let Some(mut group) = pair_that_offers(open, Action::Read) else { return };
    let (mut remote, mut local) = (pattern(4096, 3), [0; 16]);
    let exposure = group.members[1].expose(&mut remote[..100]);
    for (key, offset) in [(&exposure.key[..], 92), (&exposure.key[..], usize::MAX - 3), (&[1][..], 0)] {
        assert!(matches!(
            group.operate(Action::Read, &mut local, key, offset),
            Err(TransportError::Invalid(_))
        ));
    }
    assert_eq!(local, [0; 16]);
    group.operate(Action::Read, &mut local, &exposure.key, 84).unwrap();
    assert_eq!(local, remote[84..100]);
    group.members[1].transport().conceal(exposure);
}
