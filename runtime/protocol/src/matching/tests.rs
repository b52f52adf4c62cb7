//! Both queues against the rule as the standard words it: search a list from its start.

use proptest::{prelude::*, test_runner::RngSeed};

use super::{Posted, Unexpected};
use crate::{ANY, Context, Envelope};

#[derive(Clone, Debug)]
enum Step {
    Arrive(Envelope),
    Receive(Envelope),
    Cancel(usize),
    Revoke(usize),
}

fn envelopes(lowest: i32) -> impl Strategy<Value = Envelope> {
    (0..2u64, lowest..3, lowest..3).prop_map(|(context, source, tag)| Envelope {
        context: Context::from_bits(context),
        source,
        tag,
    })
}

fn steps() -> impl Strategy<Value = Step> {
    prop_oneof![
        6 => envelopes(0).prop_map(Step::Arrive),
        6 => envelopes(ANY).prop_map(Step::Receive),
        1 => (0..8usize).prop_map(Step::Cancel),
        1 => (0..8usize).prop_map(Step::Revoke),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn matching_agrees_with_a_linear_search(steps in prop::collection::vec(steps(), 0..200)) {
        let (mut posted, mut unexpected) = (Posted::default(), Unexpected::default());
        let (mut receives, mut messages) = (Vec::new(), Vec::<(Envelope, usize)>::new());
        for (number, step) in steps.into_iter().enumerate() {
            match step {
                Step::Arrive(message) => {
                    let found = receives.iter().position(|(pattern, ..): &(Envelope, _, _)| pattern.matches(&message));
                    prop_assert_eq!(posted.take(message), found.map(|at| receives.remove(at).1));
                    if found.is_none() {
                        unexpected.push(message, number);
                        messages.push((message, number));
                    }
                }
                Step::Receive(pattern) => {
                    let found = messages.iter().position(|(message, _)| pattern.matches(message)).map(|at| messages.remove(at));
                    prop_assert_eq!(unexpected.peek(pattern).map(|(message, number)| (message, *number)), found);
                    prop_assert_eq!(unexpected.take(pattern), found);
                    if found.is_none() {
                        receives.push((pattern, number, posted.next_key()));
                        posted.push(pattern, number);
                    }
                }
                Step::Cancel(at) if at < receives.len() => {
                    let (pattern, number, key) = receives.remove(at);
                    prop_assert_eq!(posted.remove(key), Some((pattern, number)));
                }
                Step::Revoke(at) if at < messages.len() => {
                    let (message, number) = messages.remove(at);
                    prop_assert_eq!(unexpected.take_if(message, |other| *other == number), Some((message, number)));
                }
                Step::Cancel(_) | Step::Revoke(_) => {}
            }
            prop_assert_eq!((posted.is_empty(), unexpected.is_empty()), (receives.is_empty(), messages.is_empty()));
        }
    }
}
