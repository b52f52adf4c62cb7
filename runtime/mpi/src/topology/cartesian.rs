//! Grids, numbered with the last dimension varying fastest.

use super::{Shape, Topology};
use crate::{Comm, Result, ensure, fail};

/// One dimension of a grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimension {
    /// How many ranks lie along it.
    pub length: u32,
    /// Whether its ends are joined.
    pub periodic: bool,
}

impl Dimension {
    /// The position that `coordinate` stands for, unless it is off the edge.
    fn wrap(self, coordinate: i64) -> Option<u32> {
        let wrapped: i64 = coordinate.rem_euclid(self.length.into());
        (self.periodic || wrapped == coordinate).then_some(wrapped as u32)
    }
}

/// A grid. One without dimensions has one rank.
#[derive(Clone, Debug)]
pub struct Cartesian {
    dimensions: Vec<Dimension>,
    size: u32,
}

impl Cartesian {
    /// A grid from the lengths that the program gave, each with whether it is periodic.
    pub fn new(lengths: impl IntoIterator<Item = (i32, bool)>) -> Result<Self> {
        let mut grid: Self = Self { dimensions: Vec::new(), size: 1 };
        for (length, periodic) in lengths {
            ensure!(length > 0, Dims, "dims[{}] is {length}", grid.dimensions.len());
            grid.dimensions.push(Dimension { length: length as u32, periodic });
            let Some(size) = grid.size.checked_mul(length as u32) else {
                fail!(Dims, "the grid is too large")
            };
            grid.size = size;
        }
        Ok(grid)
    }

    /// The dimensions, slowest first.
    pub fn dimensions(&self) -> &[Dimension] {
        &self.dimensions
    }

    /// The number of ranks.
    pub fn size(&self) -> u32 {
        self.size
    }

    /// Where `rank` lies.
    pub fn coordinates(&self, rank: u32) -> impl Iterator<Item = u32> {
        self.axes().map(move |(dimension, stride)| rank / stride % dimension.length)
    }

    /// The rank at `coordinates`, which wrap around in periodic dimensions.
    pub fn rank_at(&self, coordinates: &[i32]) -> Result<u32> {
        let terms =
            self.axes().zip(coordinates).enumerate().map(|(axis, ((dimension, stride), &coordinate))| {
                let Some(position) = dimension.wrap(coordinate.into()) else {
                    fail!(
                        Arg,
                        "coords[{axis}] is {coordinate}, but that dimension has {} ranks",
                        dimension.length
                    );
                };
                Ok(position * stride)
            });
        terms.sum()
    }

    /// The ranks that lie `steps` before and after `rank` along `axis`.
    pub fn shift(&self, rank: u32, axis: i32, steps: i32) -> Result<[Option<u32>; 2]> {
        let Some((dimension, stride)) = usize::try_from(axis).ok().and_then(|axis| self.axes().nth(axis))
        else {
            fail!(Dims, "direction is {axis}, but the grid has {} dimensions", self.dimensions.len());
        };
        Ok(either_way(rank, dimension, stride, steps.into()))
    }

    pub(super) fn neighbours(&self, rank: u32) -> Vec<Option<u32>> {
        self.axes().flat_map(|(dimension, stride)| either_way(rank, dimension, stride, 1)).collect()
    }

    /// Each dimension, with the difference in rank that one step along it makes.
    fn axes(&self) -> impl Iterator<Item = (Dimension, u32)> {
        self.dimensions.iter().scan(self.size, |stride, &dimension| {
            *stride /= dimension.length;
            Some((dimension, *stride))
        })
    }
}

fn either_way(rank: u32, dimension: Dimension, stride: u32, steps: i64) -> [Option<u32>; 2] {
    let here: u32 = rank / stride % dimension.length;
    [-steps, steps]
        .map(|steps| Some(rank - here * stride + dimension.wrap(i64::from(here) + steps)? * stride))
}

impl Comm {
    /// Lays a grid over the first ranks. The others get no communicator.
    pub fn with_grid(&self, grid: Cartesian) -> Result<Option<Self>> {
        self.with_shape(grid.size, Shape::Cartesian(grid))
    }

    /// Our grid.
    pub fn grid(&self) -> Result<&Cartesian> {
        match self.topology().map(|topology| &topology.shape) {
            Some(Shape::Cartesian(grid)) => Ok(grid),
            _ => fail!(Topology, "comm has no Cartesian topology"),
        }
    }

    /// The slice of our grid through our own rank, along the dimensions that `keep` names.
    pub fn subgrid(&self, keep: &[bool]) -> Result<Self> {
        let kept = self.grid()?.axes().zip(keep).filter_map(|(axis, &keep)| keep.then_some(axis));
        let (dimensions, strides): (Vec<Dimension>, Vec<u32>) = kept.unzip();
        let size: u32 = dimensions.iter().map(|dimension| dimension.length).product();
        let slice: Cartesian = Cartesian { dimensions, size };

        let ours = slice
            .axes()
            .zip(&strides)
            .map(|((dimension, step), outer)| self.rank() / outer % dimension.length * step);
        let rank: u32 = ours.sum();
        let offset = |rank: u32| -> u32 {
            slice.coordinates(rank).zip(&strides).map(|(at, stride)| at * stride).sum()
        };
        let corner: u32 = self.rank() - offset(rank);
        let group = self.group().select((0..size).map(|rank| corner + offset(rank)));
        Ok(self.next_child().intra_as(rank, group, Some(Topology::new(Shape::Cartesian(slice), rank))))
    }
}
