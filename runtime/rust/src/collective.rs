//! Operations that all ranks of a communicator call, in the same order.

use obelia_datatype::{self as datatype, Buffer, Builtin, Datatype, Predefined, Reducer};
use obelia_mpi::{
    Result,
    collective::{Blocks, Collective, Items, Reduction, Root},
    ensure,
};

use crate::{
    Communicator, Plain,
    memory::{bytes, numbers, source, target},
};

/// How a reduction combines numbers. The bitwise ones are for integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    /// `+`, which wraps around for integers.
    Sum,
    /// `*`, likewise.
    Product,
    /// The least.
    Min,
    /// The greatest.
    Max,
    /// `&`
    BitAnd,
    /// `|`
    BitOr,
    /// `^`
    BitXor,
}

/// A primitive integer or floating-point type.
pub trait Number: Plain + sealed::Number {}

pub(crate) mod sealed {
    pub trait Number {
        const KIND: obelia_datatype::Predefined;
    }
}

macro_rules! numbers {
    ($($number:ty: $kind:ident),*) => {$(
        impl Number for $number {}
        impl sealed::Number for $number {
            const KIND: Predefined = Predefined::$kind;
        }
        const _: () = assert!(Predefined::$kind.size() == size_of::<$number>());
    )*};
}

numbers!(i8: Int8, i16: Int16, i32: Int32, i64: Int64, isize: Long, f32: Float, f64: Double);
numbers!(u8: Uint8, u16: Uint16, u32: Uint32, u64: Uint64, usize: UnsignedLong);

#[inline]
pub(crate) fn reduction<T: Number>(values: &mut [T], op: Op) -> Result<Reduction> {
    let op: Builtin = match op {
        Op::Sum => Builtin::Sum,
        Op::Product => Builtin::Prod,
        Op::Min => Builtin::Min,
        Op::Max => Builtin::Max,
        Op::BitAnd => Builtin::Band,
        Op::BitOr => Builtin::Bor,
        Op::BitXor => Builtin::Bxor,
    };
    let reducer: Reducer = Reducer::new(&datatype::Op::Builtin(op), &Datatype::named(T::KIND))?;
    let items: Items = numbers(values);
    Ok(Reduction::new(items.clone(), items, reducer))
}

impl Communicator<'_> {
    /// Returns once every rank has called it.
    pub fn barrier(&self) -> Result<()> {
        self.comm.barrier()
    }

    /// Copies the root's `values` over everybody's.
    pub fn broadcast<T: Plain>(&self, values: &mut [T], root: u32) -> Result<()> {
        self.comm.run(Collective::Broadcast { buffer: target(values), root: self.root(root)? })
    }

    /// Combines everybody's `values`, index by index. All ranks get the same bits.
    #[inline]
    pub fn all_reduce<T: Number>(&self, values: &mut [T], op: Op) -> Result<()> {
        self.comm.run(Collective::Allreduce(reduction(values, op)?))
    }

    /// Like [`Communicator::all_reduce`] with any associative function, which takes the lower ranks first.
    ///
    /// ```
    /// obelia::run(|world| {
    ///     let mut best = [[world.rank() % 3, world.rank()]];
    ///     world.all_reduce_with(&mut best, |left, right| if right[0] < left[0] { right } else { left })?;
    ///     assert_eq!(best, [[0, 0]]);
    ///     Ok(())
    /// });
    /// ```
    pub fn all_reduce_with<T: Plain>(&self, values: &mut [T], combine: fn(T, T) -> T) -> Result<()> {
        self.comm.allreduce_slice(values, combine)
    }

    /// Combines the `values` of the ranks up to and including ours.
    pub fn scan<T: Number>(&self, values: &mut [T], op: Op) -> Result<()> {
        self.comm.run(Collective::Scan(reduction(values, op)?))
    }

    /// Puts everybody's `values` into the root's `all`, in the order of the ranks. Others may pass an empty slice.
    pub fn gather<T: Plain>(&self, values: &[T], all: &mut [T], root: u32) -> Result<()> {
        let blocks: Blocks =
            if self.rank() == root { self.blocks(&target(all), values)? } else { Blocks::NONE };
        self.comm.run(Collective::Gather { own: Some(source(values)), blocks, root: self.root(root)? })
    }

    /// The reverse of [`Communicator::gather`].
    pub fn scatter<T: Plain>(&self, all: &[T], into: &mut [T], root: u32) -> Result<()> {
        let blocks: Blocks =
            if self.rank() == root { self.blocks(&source(all), into)? } else { Blocks::NONE };
        self.comm.run(Collective::Scatter { own: Some(target(into)), blocks, root: self.root(root)? })
    }

    /// Puts everybody's `values` into everybody's `all`, in the order of the ranks.
    ///
    /// ```
    /// obelia::run(|world| {
    ///     let mut ranks = vec![0; world.size() as usize];
    ///     world.all_gather(&[world.rank()], &mut ranks)?;
    ///     assert!(ranks.into_iter().eq(0..world.size()));
    ///     Ok(())
    /// });
    /// ```
    pub fn all_gather<T: Plain>(&self, values: &[T], all: &mut [T]) -> Result<()> {
        self.comm.run(Collective::Allgather {
            own: Some(source(values)),
            blocks: self.blocks(&target(all), values)?,
        })
    }

    /// Everybody's `values`, which may differ in length, by rank.
    pub fn all_gather_vecs<T: Plain>(&self, values: &[T]) -> Result<Vec<Vec<T>>> {
        self.comm.allgather_slices(values)
    }

    /// Cuts `values` into equal parts, gives each rank its own, and puts those that we are given `into` a slice.
    pub fn all_to_all<T: Plain>(&self, values: &[T], into: &mut [T]) -> Result<()> {
        let part: &[T] = &values[..values.len() / self.size() as usize];
        let (outgoing, incoming) = (self.blocks(&source(values), part)?, self.blocks(&target(into), part)?);
        self.comm.run(Collective::Alltoall { outgoing: Some(outgoing), incoming })
    }

    /// Gives each rank its one of `parts`, which may differ in length, and returns what each gave us.
    pub fn all_to_all_vecs<T: Plain>(&self, parts: &[Vec<T>]) -> Result<Vec<Vec<T>>> {
        ensure!(
            parts.len() == self.size() as usize,
            Count,
            "there are {} parts for {} ranks",
            parts.len(),
            self.size()
        );
        self.comm.alltoall_slices(parts)
    }

    fn root(&self, root: u32) -> Result<Root> {
        ensure!(root < self.size(), Root, "root is {root}, but there are {} ranks", self.size());
        Ok(Root::Local(root as usize))
    }

    /// Cuts `all` into a block like `part` for each rank.
    fn blocks<T>(&self, all: &Buffer, part: &[T]) -> Result<Blocks> {
        let (each, ranks) = (size_of_val(part), self.size() as usize);
        let fits: bool = each.checked_mul(ranks) == Some(all.len());
        ensure!(fits, Count, "{ranks} ranks have {each} bytes each, but the slice for all has {}", all.len());
        Ok(Blocks::Even { all: bytes(all), each })
    }
}
