//! Which node runs which rank, in a form whose size follows the layout and not the job.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Consecutive nodes that each take the next `ranks_each` ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Block {
    /// The first of the nodes.
    pub first_node: u32,
    /// How many nodes there are.
    pub nodes: u32,
    /// The ranks that each takes.
    pub ranks_each: u32,
}

/// A list of blocks that starts over until every rank has a node, as in `PMI_process_mapping`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placement {
    blocks: Vec<Block>,
    size: u32,
}

impl Placement {
    /// Deals `size` ranks to `turns`, each a node and the ranks that it takes, starting over at their end.
    pub fn cycle(turns: impl IntoIterator<Item = (u32, u32)>, size: u32) -> Self {
        let mut runs: Vec<(u32, u32)> = Vec::new();
        let mut left = size;
        for (node, count) in turns.into_iter().filter(|&(_, count)| count > 0) {
            if left == 0 {
                break;
            }
            let count = count.min(left);
            left -= count;
            match runs.last_mut() {
                Some((last, taken)) if *last == node => *taken += count,
                _ => runs.push((node, count)),
            }
        }
        if let [(_, only)] = &mut runs[..] {
            *only = size;
        }
        let mut blocks: Vec<Block> = Vec::new();
        for (node, count) in runs {
            match blocks.last_mut() {
                Some(last) if last.ranks_each == count && last.first_node + last.nodes == node => {
                    last.nodes += 1
                }
                _ => blocks.push(Block { first_node: node, nodes: 1, ranks_each: count }),
            }
        }
        Self { blocks, size }
    }

    /// The number of ranks.
    pub fn size(&self) -> u32 {
        self.size
    }

    /// The number of nodes. In a plan each of them has a rank.
    pub fn nodes(&self) -> u32 {
        self.blocks.iter().map(|block| block.first_node + block.nodes).max().unwrap_or(0)
    }

    /// One lap of the list.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// Every run of consecutive ranks with its node, in rank order.
    pub fn runs(&self) -> impl Iterator<Item = (u32, Range<u32>)> {
        let turns = self.blocks.iter().cycle().flat_map(|block| {
            (block.first_node..block.first_node + block.nodes).map(|node| (node, block.ranks_each))
        });
        turns.scan(0, |next: &mut u32, (node, count)| {
            let ranks = *next..next.saturating_add(count).min(self.size);
            *next = ranks.end;
            (!ranks.is_empty()).then_some((node, ranks))
        })
    }

    /// The ranks of `node`, ascending.
    pub fn ranks_on(&self, node: u32) -> Vec<u32> {
        let mut in_lap = Vec::new();
        let mut lap = 0;
        for block in &self.blocks {
            if let Some(nth) = node.checked_sub(block.first_node).filter(|&nth| nth < block.nodes) {
                let first = lap + nth * block.ranks_each;
                in_lap.extend(first..first + block.ranks_each);
            }
            lap += block.nodes * block.ranks_each;
        }
        let laps = (0..self.size).step_by(lap.max(1) as usize);
        let ranks = laps.flat_map(|start| in_lap.iter().map(move |rank| start + rank));
        ranks.take_while(|&rank| rank < self.size).collect()
    }

    /// The node of `rank`, if the job has such a rank.
    pub fn node_of(&self, rank: u32) -> Option<u32> {
        let lap: u32 = self.blocks.iter().map(|block| block.nodes * block.ranks_each).sum();
        let mut offset = rank.checked_rem(lap).filter(|_| rank < self.size)?;
        self.blocks.iter().find_map(|block| {
            let nth = offset / block.ranks_each;
            offset = offset.saturating_sub(block.nodes * block.ranks_each);
            (nth < block.nodes).then(|| block.first_node + nth)
        })
    }
}
