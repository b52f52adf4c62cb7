//! Choosing the sides of a grid.

use crate::{Result, ensure};

/// `MPI_Dims_create`: fills the zeroes in `lengths`, largest first and as even as can be, to make `nodes` ranks.
pub fn balance_dimensions(nodes: i32, lengths: &mut [i32]) -> Result<()> {
    ensure!(nodes > 0, Arg, "nnodes is {nodes}");
    let mut rest: i32 = nodes;
    for (axis, &length) in lengths.iter().enumerate().filter(|(_, length)| **length != 0) {
        ensure!(length > 0, Dims, "dims[{axis}] is {length}");
        ensure!(rest % length == 0, Dims, "the lengths in dims do not divide {nodes} ranks");
        rest /= length;
    }
    let free: usize = lengths.iter().filter(|&&length| length == 0).count();
    ensure!(free > 0 || rest == 1, Dims, "the lengths in dims do not make {nodes} ranks");

    let small = (1..=rest.isqrt()).filter(|divisor| rest % divisor == 0);
    let mut divisors: Vec<i32> =
        small.flat_map(|divisor| [divisor, rest / divisor]).filter(|&divisor| divisor > 1).collect();
    divisors.sort_unstable();
    divisors.dedup();
    let mut search: Search =
        Search { divisors, sides: free, chosen: Vec::new(), best: Vec::new(), spread: i32::MAX };
    search.extend(rest);

    let mut best = search.best.into_iter();
    lengths.iter_mut().filter(|length| **length == 0).for_each(|length| *length = best.next().unwrap_or(1));
    Ok(())
}

/// Tries descending lists of factors, smallest first, and keeps the first whose ends lie closest together.
struct Search {
    divisors: Vec<i32>,
    sides: usize,
    /// Sides beyond these have length one.
    chosen: Vec<i32>,
    best: Vec<i32>,
    spread: i32,
}

impl Search {
    fn extend(&mut self, rest: i32) {
        let open: u32 = (self.sides - self.chosen.len()) as u32;
        if rest == 1 {
            let shortest: i32 = self.chosen.last().copied().filter(|_| open == 0).unwrap_or(1);
            let spread: i32 = self.chosen.first().map_or(0, |longest| longest - shortest);
            if spread < self.spread {
                (self.spread, self.best) = (spread, self.chosen.clone());
            }
            return;
        }
        for at in 0..self.divisors.len() {
            let side: i32 = self.divisors[at];
            if self.chosen.last().is_some_and(|&last| side > last) {
                break;
            }
            let can_finish: bool = rest % side == 0 && side.saturating_pow(open) >= rest;
            let can_improve: bool = self.chosen.first().is_none_or(|longest| longest - side < self.spread);
            if can_finish && can_improve {
                self.chosen.push(side);
                self.extend(rest / side);
                self.chosen.pop();
            }
        }
    }
}
