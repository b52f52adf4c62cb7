//! Process mappings, against a plain list of each rank's node.

use obelia_pmi::NodeMap;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

fn nodes_of(text: &str, size: u32) -> Vec<u32> {
    let map = NodeMap::parse(text, size).unwrap();
    (0..size).map(|rank| map.node_of(rank)).collect()
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_map_and_its_text_agree_with_the_list(lap in prop::collection::vec(0..4u32, 1..12), size in 1..40u32) {
        let nodes: Vec<u32> = lap.iter().copied().cycle().take(size as usize).collect();
        let map = NodeMap::from_nodes(&nodes);
        prop_assert_eq!(&nodes_of(&map.to_string(), size), &nodes);
        prop_assert_eq!(map.count(), nodes.iter().max().unwrap() + 1);
        prop_assert_eq!(&map.runs().flat_map(|(node, ranks)| ranks.map(move |_| node)).collect::<Vec<_>>(), &nodes);
        for node in 0..4 {
            let ranks: Vec<u32> = (0..size).filter(|&rank| nodes[rank as usize] == node).collect();
            prop_assert_eq!(map.ranks_on(node), ranks);
        }
    }
}

#[test]
fn a_regular_layout_is_one_triple_at_any_size() {
    let blocks = NodeMap::cycle((0..10_000).map(|node| (node, 128)), 1_280_000);
    assert_eq!(blocks.to_string(), "(vector,(0,10000,128))");
}

#[test]
fn hydras_newer_forms_are_read() {
    assert_eq!(nodes_of("(vector,(0,2,1),0)", 3), [0, 1, 0]);
    assert_eq!(nodes_of("(vector,[(0,1,2),1]x2,(0,1,2))", 8), [0, 0, 1, 0, 0, 1, 0, 0]);
}

#[test]
fn nonsense_is_refused() {
    let deep = format!("(vector,{}0{})", "[".repeat(9999), "]x1".repeat(9999));
    for text in ["", "(vector,)", "(vector,(0,0,1))", "(vector,(0,1,1)", "(vector,[[0]x99999]x99999)", &deep]
    {
        assert!(NodeMap::parse(text, 4).is_err(), "{text}");
    }
}
