//! Which node each rank is on: the value of `PMI_process_mapping`.
//!
//! `(vector,(F,N,P),...)` gives the next P ranks to each of the N nodes from F on, and starts over while
//! ranks remain. We write only that form, since Hydra's newer ones crash other clients. We also read
//! those: a bare node number, and `[...]xR` for R repeats.

use std::collections::HashMap;
use std::fmt;
use std::hash::Hash;
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Bounds the memory that a short text full of repeats can ask for.
const MAX_BLOCKS: usize = 1 << 22;
const MAX_NESTING: usize = 16;

/// The node of every rank of a job, in memory that grows only with the irregularity of the layout.
///
/// ```
/// let map = obelia_pmi::NodeMap::from_nodes(&[0, 0, 1, 1, 0]);
/// assert_eq!(map.to_string(), "(vector,(0,2,2))");
/// assert_eq!(map.ranks_on(0), [0, 1, 4]);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "(String, u32)", try_from = "(String, u32)")]
pub struct NodeMap {
    /// Never empty.
    blocks: Vec<Block>,
    /// The first rank of each block, and at the end the number of ranks after which the blocks repeat.
    starts: Vec<u64>,
    size: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Block {
    first_node: u32,
    nodes: u32,
    per_node: u32,
}

/// A text that is not a process mapping.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("'{0:.80}' is not a process mapping")]
pub struct BadNodeMap(String);

impl NodeMap {
    /// `size` ranks on node 0.
    pub fn single_node(size: u32) -> Self {
        Self::cycle([(0, size)], size)
    }

    /// The map that puts rank `r` on node `nodes[r]`.
    pub fn from_nodes(nodes: &[u32]) -> Self {
        Self::cycle(nodes[..shortest_period(nodes)].iter().map(|&node| (node, 1)), nodes.len() as u32)
    }

    /// The map that puts ranks with equal labels, such as host names, on one node.
    pub fn from_labels<L: Eq + Hash>(labels: impl IntoIterator<Item = L>) -> Self {
        let mut numbers: HashMap<L, u32> = HashMap::new();
        let number = |label: L| {
            let next = numbers.len() as u32;
            *numbers.entry(label).or_insert(next)
        };
        Self::from_nodes(&labels.into_iter().map(number).collect::<Vec<u32>>())
    }

    /// Deals `size` ranks to `turns`, each a node and the ranks that it takes, starting over at their end.
    pub fn cycle(turns: impl IntoIterator<Item = (u32, u32)>, size: u32) -> Self {
        let mut runs: Vec<(u32, u32)> = Vec::new();
        let mut left = size;
        for (node, count) in turns {
            let count = count.min(left);
            left -= count;
            match runs.last_mut() {
                _ if count == 0 => {}
                Some((last, taken)) if *last == node => *taken += count,
                _ => runs.push((node, count)),
            }
        }
        if runs.len() <= 1 {
            runs = vec![(runs.first().map_or(0, |&(node, _)| node), size.max(1))];
        }
        let mut blocks: Vec<Block> = Vec::new();
        for (node, per_node) in runs {
            match blocks.last_mut() {
                Some(last) if last.per_node == per_node && last.first_node + last.nodes == node => {
                    last.nodes += 1
                }
                _ => blocks.push(Block { first_node: node, nodes: 1, per_node }),
            }
        }
        Self::from_blocks(blocks, size)
    }

    /// Reads the mapping of a job of `size` ranks.
    pub fn parse(text: &str, size: u32) -> Result<Self, BadNodeMap> {
        let read = || {
            let mut cursor = Cursor(text.trim().strip_prefix("(vector,")?);
            let blocks = cursor.list(0)?;
            (cursor.0 == ")").then_some(blocks)
        };
        read().map(|blocks| Self::from_blocks(blocks, size)).ok_or_else(|| BadNodeMap(text.to_owned()))
    }

    /// Drops the blocks that lie past the last rank.
    fn from_blocks(mut blocks: Vec<Block>, size: u32) -> Self {
        let mut starts = vec![0];
        let mut end = 0;
        for block in &blocks {
            end += u64::from(block.nodes) * u64::from(block.per_node);
            starts.push(end);
            if end >= u64::from(size) {
                break;
            }
        }
        blocks.truncate(starts.len() - 1);
        Self { blocks, starts, size }
    }

    fn period(&self) -> u64 {
        self.starts[self.blocks.len()]
    }

    /// The number of ranks.
    pub fn size(&self) -> u32 {
        self.size
    }

    /// The node of `rank`.
    pub fn node_of(&self, rank: u32) -> u32 {
        let position = u64::from(rank) % self.period();
        let index = self.starts.partition_point(|&start| start <= position) - 1;
        let block = self.blocks[index];
        block.first_node + (position - self.starts[index]) as u32 / block.per_node
    }

    /// The ranks on `node`, ascending.
    pub fn ranks_on(&self, node: u32) -> Vec<u32> {
        let size = u64::from(self.size);
        let mut first_round: Vec<u64> = Vec::new();
        for (block, start) in self.blocks.iter().zip(&self.starts) {
            if (block.first_node..block.first_node + block.nodes).contains(&node) {
                let first = start + u64::from(node - block.first_node) * u64::from(block.per_node);
                first_round.extend(first..size.min(first + u64::from(block.per_node)));
            }
        }
        (0..size)
            .step_by(self.period() as usize)
            .flat_map(|round| first_round.iter().map(move |rank| round + rank))
            .take_while(|&rank| rank < size)
            .map(|rank| rank as u32)
            .collect()
    }

    /// Every run of consecutive ranks with its node, in rank order.
    pub fn runs(&self) -> impl Iterator<Item = (u32, Range<u32>)> {
        let turns = self.blocks.iter().cycle().flat_map(|block| {
            (block.first_node..block.first_node + block.nodes).map(|node| (node, block.per_node))
        });
        turns.scan(0, |next: &mut u32, (node, count)| {
            let ranks = *next..next.saturating_add(count).min(self.size);
            *next = ranks.end;
            (!ranks.is_empty()).then_some((node, ranks))
        })
    }

    /// One more than the highest node that has a rank.
    pub fn count(&self) -> u32 {
        let ends = self.blocks.iter().zip(&self.starts).map(|(block, start)| {
            let reached = (u64::from(self.size) - start).div_ceil(u64::from(block.per_node));
            block.first_node + block.nodes.min(reached as u32)
        });
        ends.max().unwrap_or(0)
    }
}

/// The length of the shortest prefix whose repetition gives `items`, by the Knuth-Morris-Pratt table.
fn shortest_period(items: &[u32]) -> usize {
    let mut borders = vec![0; items.len()];
    let mut border = 0;
    for (index, item) in items.iter().enumerate().skip(1) {
        while border > 0 && items[border] != *item {
            border = borders[border - 1];
        }
        border += usize::from(items[border] == *item);
        borders[index] = border;
    }
    items.len() - border
}

impl fmt::Display for NodeMap {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "(vector")?;
        for Block { first_node, nodes, per_node } in &self.blocks {
            write!(out, ",({first_node},{nodes},{per_node})")?;
        }
        write!(out, ")")
    }
}

impl From<NodeMap> for (String, u32) {
    fn from(map: NodeMap) -> Self {
        (map.to_string(), map.size)
    }
}

impl TryFrom<(String, u32)> for NodeMap {
    type Error = BadNodeMap;

    fn try_from((text, size): (String, u32)) -> Result<Self, BadNodeMap> {
        Self::parse(&text, size)
    }
}

/// The text that is still to be read.
struct Cursor<'a>(&'a str);

impl Cursor<'_> {
    fn skip(&mut self, prefix: &str) -> Option<()> {
        self.0 = self.0.strip_prefix(prefix)?;
        Some(())
    }

    fn number_after(&mut self, prefix: &str) -> Option<u32> {
        self.skip(prefix)?;
        let (digits, rest) = self.0.split_at(self.0.find(|c: char| !c.is_ascii_digit())?);
        self.0 = rest;
        digits.parse().ok()
    }

    fn list(&mut self, depth: usize) -> Option<Vec<Block>> {
        let mut blocks = Vec::new();
        loop {
            if depth < MAX_NESTING && self.skip("[").is_some() {
                let repeated = self.list(depth + 1)?;
                let repeats = self.number_after("]x")? as usize;
                if repeats == 0 || blocks.len() + repeated.len() * repeats > MAX_BLOCKS {
                    return None;
                }
                blocks.extend(repeated.repeat(repeats));
            } else {
                blocks.push(self.block()?);
            }
            if self.skip(",").is_none() {
                return Some(blocks);
            }
        }
    }

    fn block(&mut self) -> Option<Block> {
        let block = if self.0.starts_with('(') {
            let (first_node, nodes, per_node) =
                (self.number_after("(")?, self.number_after(",")?, self.number_after(",")?);
            self.skip(")")?;
            Block { first_node, nodes, per_node }
        } else {
            Block { first_node: self.number_after("")?, nodes: 1, per_node: 1 }
        };
        block.first_node.checked_add(block.nodes)?;
        (block.nodes > 0 && block.per_node > 0).then_some(block)
    }
}
