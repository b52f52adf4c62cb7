//! Simulates jobs of 128 ranks a node, and prints the load at the root and the memory of a proxy.
//!
//!     cargo bench -p obelia-launcher --bench scale

#[path = "../tests/simulation/model.rs"]
mod model;

use model::Scenario;

fn main() {
    for nodes in [1_000, 10_000] {
        for cut in [None, Some(nodes / 2)] {
            let outcome = model::run(Scenario { nodes, ranks_each: 128, cut, ..Scenario::default() });
            assert_eq!(outcome.survivors, 0);
            assert!(cut.is_some() || outcome.cards == 2 * nodes);
            let verdict = outcome.verdict.unwrap_or_default();
            println!(
                "{nodes} nodes: status {} after {:.1?} simulated {verdict}",
                outcome.status, outcome.elapsed
            );
            for (place, (messages, bytes)) in [("mpiexec", outcome.at_mpiexec), ("top proxy", outcome.at_top)]
            {
                println!("    at {place}: {messages} messages, {bytes} bytes");
            }
            let (top, other) = (outcome.memory.0 >> 10, outcome.memory.1 >> 10);
            println!(
                "    top proxy: {top} KiB; largest other: {other} KiB; most children: {}",
                outcome.widest
            );
        }
    }
}
