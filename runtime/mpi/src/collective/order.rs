//! The one order in which reductions associate.
//!
//! Floating-point sums depend on where the brackets are. Every algorithm puts them in the same places,
//! whatever the size, root or transport: the first few ranks pair up so that a power of two of leaves
//! remains, and the leaves form a perfect binary tree. Operands never change sides, so this also serves
//! operations that do not commute.

use std::ops::Range;

/// The tree over some number of ranks.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tree {
    /// A power of two.
    pub leaves: usize,
    /// How many leaves hold two ranks.
    pairs: usize,
}

impl Tree {
    #[inline]
    pub fn over(ranks: usize) -> Self {
        let leaves: usize = 1 << ranks.ilog2();
        Self { leaves, pairs: ranks - leaves }
    }

    /// The lowest rank of `leaf`.
    #[inline]
    pub fn first_rank(self, leaf: usize) -> usize {
        leaf + leaf.min(self.pairs)
    }

    #[inline]
    pub fn leaf_of(self, rank: usize) -> usize {
        if rank < 2 * self.pairs { rank / 2 } else { rank - self.pairs }
    }

    /// The ranks of the subtree that has `width` leaves, a power of two, and holds `rank`.
    #[inline]
    pub fn subtree(self, rank: usize, width: usize) -> Range<usize> {
        let first: usize = self.leaf_of(rank) & !(width - 1);
        self.first_rank(first)..self.first_rank(first + width)
    }

    /// The joins on the way from `rank` to the top, each as its left and right side.
    pub fn joins(self, rank: usize) -> impl Iterator<Item = [Range<usize>; 2]> {
        let subtrees = doublings(self.leaves + 1).map(move |width| self.subtree(rank, width));
        subtrees.filter(|ranks| ranks.len() > 1).map(halves)
    }
}

/// The two sides of the subtree over `ranks`, which are at least two.
#[inline]
pub(super) fn halves(ranks: Range<usize>) -> [Range<usize>; 2] {
    let tree: Tree = Tree::over(ranks.len());
    let middle: usize = ranks.start + tree.first_rank(tree.leaves / 2);
    [ranks.start..middle, middle..ranks.end]
}

/// 1, 2, 4 and so on, below `limit`.
#[inline]
pub(super) fn doublings(limit: usize) -> impl DoubleEndedIterator<Item = usize> {
    (0..limit.next_power_of_two().ilog2()).map(|bit| 1 << bit)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The joins above `rank`, found by halving from the top.
    fn descent(ranks: Range<usize>, rank: usize) -> Vec<[Range<usize>; 2]> {
        if ranks.len() == 1 {
            return Vec::new();
        }
        let sides = halves(ranks);
        let ours = sides.iter().find(|side| side.contains(&rank)).unwrap().clone();
        [descent(ours, rank), vec![sides]].concat()
    }

    #[test]
    fn climbing_and_halving_give_the_same_tree() {
        for size in 1..=130 {
            for rank in 0..size {
                assert_eq!(Tree::over(size).joins(rank).collect::<Vec<_>>(), descent(0..size, rank));
            }
        }
    }

    #[test]
    fn the_first_ranks_pair_up() {
        assert_eq!(descent(0..6, 2), [[2..3, 3..4], [0..2, 2..4], [0..4, 4..6]]);
    }
}
