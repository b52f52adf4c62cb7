//! Parts of multidimensional arrays, built one dimension at a time from the fastest to the slowest.

use crate::Datatype;
use crate::error::{TypeError, require, scale};
use crate::typemap::{Member, TypeMap};

/// Which index of an array varies fastest in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The last.
    C,
    /// The first.
    Fortran,
}

/// One dimension of a subarray.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slice {
    /// The length of the whole array.
    pub size: usize,
    /// The length of the subarray.
    pub length: usize,
    /// The index at which the subarray starts.
    pub start: usize,
}

/// How one dimension of an array is dealt to processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    /// One block each.
    Block,
    /// Blocks in turn.
    Cyclic,
    /// Not divided.
    None,
}

/// One dimension of a distributed array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Partition {
    /// The length of the whole array.
    pub size: usize,
    /// How it is dealt.
    pub distribution: Distribution,
    /// The length of a block, or `None` for the default.
    pub block: Option<usize>,
    /// The length of the process grid.
    pub processes: usize,
}

pub(crate) fn subarray(dimensions: &[Slice], order: Order, of: &Datatype) -> Result<Datatype, TypeError> {
    nest(dimensions.to_vec(), order, of, |item, Slice { size, length, start }| {
        require(length <= size && start <= size - length, "the subarray reaches outside the array")?;
        whole_dimension(TypeMap::block(scale(start, item.extent())?, length, item), size, item)
    })
}

pub(crate) fn darray(
    size: usize,
    rank: usize,
    dimensions: &[Partition],
    order: Order,
    of: &Datatype,
) -> Result<Datatype, TypeError> {
    let grid = dimensions.iter().try_fold(1, |grid: usize, dimension| grid.checked_mul(dimension.processes));
    require(grid == Some(size), "the process grid does not have `size` processes")?;
    require(rank < size, "the rank is outside the process grid")?;
    // The process grid is in C order whatever the order of the array.
    let mut processes_within = size;
    let placed = dimensions.iter().map(|dimension| {
        processes_within /= dimension.processes;
        (dimension, rank / processes_within % dimension.processes)
    });
    nest(placed.collect(), order, of, |item, (dimension, coordinate)| dimension.share(coordinate, item))
}

impl Partition {
    fn block_length(&self) -> Result<usize, TypeError> {
        let even = self.size.div_ceil(self.processes).max(1);
        match (self.distribution, self.block) {
            (Distribution::None, _) | (Distribution::Block, None) => Ok(even),
            (_, Some(0)) => Err(TypeError::Argument("a distribution's block is empty")),
            (Distribution::Block, Some(block)) => {
                require(block >= even, "the blocks do not cover the array").map(|()| block)
            }
            (Distribution::Cyclic, block) => Ok(block.unwrap_or(1)),
        }
    }

    /// The items that the process at `coordinate` gets: some full blocks, and perhaps a short last one.
    fn share(&self, coordinate: usize, item: &Datatype) -> Result<Datatype, TypeError> {
        let block = self.block_length()?;
        let cycle = block.saturating_mul(self.processes).min(self.size.max(block));
        let first = block.saturating_mul(coordinate).min(self.size);
        let (cycles, left_over) = ((self.size - first) / cycle, (self.size - first) % cycle);
        let full =
            TypeMap { count: cycles, stride: scale(cycle, item.extent())?, ..TypeMap::block(0, block, item) };
        let members = vec![
            Member { at: scale(first, item.extent())?, length: 1, of: Datatype::unnamed(full, None)? },
            Member {
                at: scale(self.size - left_over, item.extent())?,
                length: left_over.min(block),
                of: item.clone(),
            },
        ];
        whole_dimension(TypeMap::list(members), self.size, item)
    }
}

fn nest<D>(
    mut dimensions: Vec<D>,
    order: Order,
    of: &Datatype,
    select: impl Fn(&Datatype, D) -> Result<Datatype, TypeError>,
) -> Result<Datatype, TypeError> {
    require(!dimensions.is_empty(), "an array needs at least one dimension")?;
    if order == Order::C {
        dimensions.reverse();
    }
    dimensions.into_iter().try_fold(of.clone(), |item, dimension| select(&item, dimension))
}

/// A selection of items, with the bounds of all `size` of them.
fn whole_dimension(selection: TypeMap, size: usize, item: &Datatype) -> Result<Datatype, TypeError> {
    Datatype::unnamed(selection, Some((0, scale(size, item.extent())?)))
}
