//! Whole jobs on a simulated cluster. `benches/scale.rs` runs the same model at full size.

mod model;

use std::time::Duration;

use model::Scenario;
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

const LOST_WITHIN: Duration = Duration::from_secs(30);

#[test]
fn the_load_at_the_root_does_not_follow_the_number_of_nodes() {
    let [small, large] =
        [100, 1000].map(|nodes| model::run(Scenario { nodes, ranks_each: 11, ..Scenario::default() }));
    assert_eq!((large.status, large.cards, large.survivors, large.widest), (0, 2000, 0, 32));
    assert!(large.at_mpiexec.0 <= small.at_mpiexec.0 + 2, "{small:?} {large:?}");
    // Each node fetches a card from across the tree: a request and an answer, in and out.
    assert!(large.at_top.0 < 5 * 1000, "{large:?}");
    assert!(large.memory.1 < 2 * small.memory.1, "{small:?} {large:?}");
}

fn scenarios() -> impl Strategy<Value = Scenario> {
    (2..40u32, 1..4u32, 1..5usize, any::<u64>()).prop_map(|(nodes, ranks_each, fan_out, seed)| Scenario {
        nodes,
        ranks_each,
        fan_out: Some(fan_out),
        seed,
        ..Scenario::default()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_card_arrives_whichever_nodes_cannot_log_in(scenario in scenarios(), barred in vec(0..40u32, 0..12)) {
        let outcome = model::run(Scenario { barred, ..scenario.clone() });
        prop_assert_eq!((outcome.status, outcome.cards, outcome.survivors), (0, 2 * scenario.nodes, 0));
    }

    #[test]
    fn a_node_that_is_cut_off_is_named_in_time_and_every_proxy_ends(scenario in scenarios(), node: u32) {
        let node = node % scenario.nodes;
        let whole = model::run(scenario.clone());
        let outcome = model::run(Scenario { cut: Some(node), ..scenario });
        let named = outcome.verdict.as_ref().is_some_and(|said| said.contains(&format!("lost the host n{node}:")));
        prop_assert!(named && outcome.survivors == 0 && outcome.elapsed < whole.elapsed + LOST_WITHIN, "{:?}", outcome);
    }

    #[test]
    fn a_node_that_never_answers_is_named_in_time(scenario in scenarios(), node: u32) {
        let node = node % scenario.nodes;
        let whole = model::run(scenario.clone());
        let outcome = model::run(Scenario { dead: Some(node), ..scenario });
        let named = outcome.verdict.as_ref().is_some_and(|said| said.contains(&format!("a proxy on n{node}:")));
        prop_assert!(named && outcome.survivors == 0 && outcome.elapsed < whole.elapsed + LOST_WITHIN, "{:?}", outcome);
    }
}
