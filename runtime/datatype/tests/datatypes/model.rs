//! Random datatypes, and their type maps spelled out entry by entry as the standard defines them.

use obelia_datatype::{
    Class, Constructor, Datatype, Distribution, Member, Order, Partition, Predefined, Slice,
};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

#[derive(Clone, Debug, Default)]
pub struct Model {
    pub entries: Vec<(isize, Predefined)>,
    /// Pairs of a lower and an upper bound: those that resizing set, and those of the parts without one.
    markers: Vec<(isize, isize)>,
    natural: Vec<(isize, isize)>,
}

impl Model {
    pub fn of(datatype: &Datatype) -> Self {
        let Some(constructor) = datatype.constructor() else {
            return Self::named(datatype.predefined().unwrap());
        };
        let in_bytes = |of: &Datatype, blocks: Vec<(usize, isize)>| Self::of(of).blocks(blocks);
        let in_extents = |of: &Datatype, blocks: Vec<(usize, isize)>| {
            in_bytes(of, blocks.into_iter().map(|(length, at)| (length, at * of.extent())).collect())
        };
        let strided =
            |count: usize, length, stride| (0..count as isize).map(|i| (length, i * stride)).collect();
        let listed = |length, ats: &[isize]| ats.iter().map(|at| (length, *at)).collect();
        match constructor {
            Constructor::Dup { of } => Self::of(of),
            Constructor::Contiguous { count, of } => in_bytes(of, vec![(*count, 0)]),
            Constructor::Vector { count, length, stride, of } => {
                in_extents(of, strided(*count, *length, *stride))
            }
            Constructor::Hvector { count, length, stride, of } => {
                in_bytes(of, strided(*count, *length, *stride))
            }
            Constructor::Indexed { blocks, of } => in_extents(of, blocks.clone()),
            Constructor::Hindexed { blocks, of } => in_bytes(of, blocks.clone()),
            Constructor::IndexedBlock { length, displacements, of } => {
                in_extents(of, listed(*length, displacements))
            }
            Constructor::HindexedBlock { length, displacements, of } => {
                in_bytes(of, listed(*length, displacements))
            }
            Constructor::Resized { lb, extent, of } => {
                Self { markers: vec![(*lb, lb + extent)], ..Self::of(of) }
            }
            Constructor::Struct { members } => {
                let mut model = Self::default();
                members
                    .iter()
                    .for_each(|member| model.add(&in_bytes(&member.of, vec![(member.length, 0)]), member.at));
                model.padded()
            }
            Constructor::Subarray { dimensions, order, of } => {
                let chosen = |axis: usize, index: usize| {
                    (dimensions[axis].start..dimensions[axis].start + dimensions[axis].length)
                        .contains(&index)
                };
                Self::of(of).array(dimensions.iter().map(|slice| slice.size).collect(), *order, chosen)
            }
            Constructor::Darray { rank, dimensions, order, of, .. } => {
                let chosen = |axis: usize, index: usize| {
                    let Partition { size, distribution, block, processes } = dimensions[axis];
                    let within: usize = dimensions[axis + 1..].iter().map(|later| later.processes).product();
                    let default =
                        if distribution == Distribution::Cyclic { 1 } else { size.div_ceil(processes) };
                    index / block.unwrap_or(default) % processes == rank / within % processes
                };
                Self::of(of).array(
                    dimensions.iter().map(|partition| partition.size).collect(),
                    *order,
                    chosen,
                )
            }
            _ => Self::named(datatype.basic().unwrap()),
        }
    }

    fn named(named: Predefined) -> Self {
        let entries = match named.class() {
            Class::Pair(value, index) => vec![(0, value), (value.size().max(index.size()) as isize, index)],
            _ => vec![(0, named)],
        };
        let end = entries.last().map(|(at, last)| at + last.size() as isize).unwrap();
        Self { entries, markers: vec![], natural: vec![(0, end)] }.padded()
    }

    fn padded(mut self) -> Self {
        let alignment = self.entries.iter().map(|(_, named)| named.size()).max().unwrap_or(1) as isize;
        let (lb, mut ub) = self.bounds();
        while (ub - lb) % alignment != 0 {
            ub += 1;
        }
        if self.markers.is_empty() && !self.natural.is_empty() {
            self.natural = vec![(lb, ub)];
        }
        self
    }

    fn add(&mut self, other: &Self, by: isize) {
        self.entries.extend(other.entries.iter().map(|(at, named)| (at + by, *named)));
        self.markers.extend(other.markers.iter().map(|(lb, ub)| (lb + by, ub + by)));
        self.natural.extend(other.natural.iter().map(|(lb, ub)| (lb + by, ub + by)));
    }

    pub fn blocks(&self, blocks: Vec<(usize, isize)>) -> Self {
        let ((lb, ub), mut model) = (self.bounds(), Self::default());
        for (length, at) in blocks {
            (0..length as isize).for_each(|item| model.add(self, at + item * (ub - lb)));
        }
        model
    }

    fn array(&self, sizes: Vec<usize>, order: Order, chosen: impl Fn(usize, usize) -> bool) -> Self {
        let ((lb, ub), total) = (self.bounds(), sizes.iter().product());
        let is_chosen = |item: &usize| {
            (0..sizes.len()).all(|axis| {
                let faster = if order == Order::C { &sizes[axis + 1..] } else { &sizes[..axis] };
                chosen(axis, item / faster.iter().product::<usize>() % sizes[axis])
            })
        };
        let blocks = (0..total).filter(is_chosen).map(|item| (1, item as isize * (ub - lb))).collect();
        Self { markers: vec![(0, total as isize * (ub - lb))], ..self.blocks(blocks) }
    }

    pub fn bounds(&self) -> (isize, isize) {
        let all = if self.markers.is_empty() { &self.natural } else { &self.markers };
        (all.iter().map(|pair| pair.0).min().unwrap_or(0), all.iter().map(|pair| pair.1).max().unwrap_or(0))
    }

    /// The displacement of each packed byte.
    pub fn bytes(&self) -> Vec<isize> {
        self.entries.iter().flat_map(|(at, named)| *at..at + named.size() as isize).collect()
    }
}

pub fn datatypes() -> impl Strategy<Value = Datatype> {
    use Predefined::*;
    let named =
        prop::sample::select(&[Char, Short, Int, Double, LongDouble, ShortInt, DoubleInt, TwoInt][..]);
    let derived = |inner| constructors(inner).prop_map(|constructor| Datatype::new(constructor).unwrap());
    let tree = named.prop_map(Datatype::named).prop_recursive(3, 12, 3, derived);
    tree.prop_filter("too large to spell out", |datatype| {
        datatype.size() < 20_000 && datatype.true_extent() < 1 << 20
    })
}

fn constructors(of: BoxedStrategy<Datatype>) -> impl Strategy<Value = Constructor> {
    let order = || prop::sample::select(&[Order::C, Order::Fortran][..]);
    let count = || prop_oneof![4 => 0..5usize, 1 => 5..80usize];
    let slice = (0..3usize, 0..4usize, 0..3usize).prop_map(|(start, length, after)| Slice {
        size: start + length + after,
        length,
        start,
    });
    let partition =
        (1..9usize, 0..4u8, 1..4usize, 1..4usize).prop_map(|(size, kind, block, processes)| match kind {
            0 => Partition { size, distribution: Distribution::None, block: None, processes: 1 },
            1 => Partition { size, distribution: Distribution::Block, block: None, processes },
            2 => Partition {
                size,
                distribution: Distribution::Block,
                block: Some(size / processes + block),
                processes,
            },
            _ => Partition { size, distribution: Distribution::Cyclic, block: Some(block), processes },
        });
    let member = (-20..60isize, 0..4usize, of.clone()).prop_map(|(at, length, of)| Member { at, length, of });
    prop_oneof![
        of.clone().prop_map(|of| Constructor::Dup { of }),
        (count(), of.clone()).prop_map(|(count, of)| Constructor::Contiguous { count, of }),
        (count(), 0..6usize, -6..8isize, of.clone())
            .prop_map(|(count, length, stride, of)| Constructor::Vector { count, length, stride, of }),
        (count(), 0..4usize, -40..40isize, of.clone())
            .prop_map(|(count, length, stride, of)| Constructor::Hvector { count, length, stride, of }),
        (vec((0..3usize, -4..8isize), 0..6), of.clone())
            .prop_map(|(blocks, of)| Constructor::Indexed { blocks, of }),
        (vec((0..3usize, -30..60isize), 0..4), of.clone())
            .prop_map(|(blocks, of)| Constructor::Hindexed { blocks, of }),
        (0..3usize, vec(-4..8isize, 0..20), of.clone())
            .prop_map(|(length, displacements, of)| Constructor::IndexedBlock { length, displacements, of }),
        (0..3usize, vec(-30..60isize, 0..4), of.clone())
            .prop_map(|(length, displacements, of)| Constructor::HindexedBlock { length, displacements, of }),
        vec(member, 0..4).prop_map(|members| Constructor::Struct { members }),
        (-9..9isize, -9..40isize, of.clone()).prop_map(|(lb, extent, of)| Constructor::Resized {
            lb,
            extent,
            of
        }),
        (vec(slice, 1..4), order(), of.clone()).prop_map(|(dimensions, order, of)| Constructor::Subarray {
            dimensions,
            order,
            of
        }),
        (vec(partition, 1..3), any::<usize>(), order(), of).prop_map(|(dimensions, rank, order, of)| {
            let size = dimensions.iter().map(|partition| partition.processes).product();
            Constructor::Darray { size, rank: rank % size, dimensions, order, of }
        }),
    ]
}
