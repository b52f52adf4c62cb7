//! The buffers of collectives. Most matter only at some ranks, and how long they are depends on the
//! communicator, so they are checked when they are asked for.
#![allow(unsafe_code)]

use obelia_datatype::{Op, Reducer};
use obelia_mpi::collective::{Blocks, Items, Reduction, Shares};

use crate::{argument::Pointer, chapters::operations::Operator, prelude::*};

type Type = Handle<kind::Datatype>;

/// The blocks that `typed` describes the first of, one for each of `ranks` ranks.
#[inline(always)]
pub fn even(typed: Typed, ranks: usize) -> Result<Blocks> {
    let Typed { address, count: each, datatype } = typed;
    Ok(Blocks::Even { all: items(address, each.saturating_mul(ranks), &datatype)?, each })
}

#[inline(always)]
fn items(address: Address, count: usize, datatype: &Datatype) -> Result<Items> {
    address.buffer(count, datatype)?;
    // SAFETY: the standard obliges the program to keep this memory valid until the operation is complete.
    Ok(unsafe { Items::new(address.as_ptr(), count, datatype.clone()) })
}

/// `[buffer, counts, displacements, datatype]` of a `v` form, or with `datatypes` of a `w` form.
pub struct Uneven {
    address: Address,
    counts: Array<usize>,
    displacements: Array<isize>,
    types: Types,
}

enum Types {
    /// Displacements count in its extents.
    One(Checked<Ref<Datatype>>),
    /// Displacements count in bytes.
    Each(Array<Ref<Datatype>>),
}

impl Decode<Type> for Types {
    fn decode(datatype: Argument<Type>) -> Checked<Self> {
        Ok(Self::One(datatype.decode()))
    }
}

impl Decode<Pointer<Type>> for Types {
    fn decode(datatypes: Argument<Pointer<Type>>) -> Checked<Self> {
        datatypes.decode().map(Self::Each)
    }
}

type Four<Count, Displacement, T> =
    (Argument<Address>, Argument<Pointer<Count>>, Argument<Pointer<Displacement>>, Argument<T>);

impl<Count: Integer, Displacement: Integer, T> Decode<Four<Count, Displacement, T>> for Uneven
where
    Types: Decode<T>,
{
    #[inline(always)]
    fn decode(four: Argument<Four<Count, Displacement, T>>) -> Checked<Self> {
        let (address, counts, displacements, types) = four.value;
        let (counts, displacements) = (counts.decode()?, displacements.decode()?);
        Ok(Self { address: address.value, counts, displacements, types: types.decode()? })
    }
}

impl Uneven {
    pub fn is_in_place(&self) -> bool {
        self.address.is_in_place()
    }

    /// The blocks for `ranks` ranks. An empty one needs no datatype.
    pub fn blocks(&self, ranks: usize) -> Result<Blocks> {
        let block = |rank: usize| -> Result<Buffer> {
            let count: usize = self.counts.get(rank)?;
            if count == 0 {
                return Ok(Buffer::EMPTY);
            }
            let (datatype, unit): (Ref<Datatype>, isize) = match &self.types {
                &Types::One(datatype) => (datatype?, datatype?.extent()),
                Types::Each(datatypes) => (datatypes.get(rank)?, 1),
            };
            ensure!(!self.is_in_place(), Buffer, "this buffer may not be MPI_IN_PLACE");
            self.address.offset(self.displacements.get(rank)?.wrapping_mul(unit)).buffer(count, &datatype)
        };
        let mut blocks: Vec<Buffer> = Vec::with_capacity(ranks);
        for rank in 0..ranks {
            blocks.push(block(rank)?);
        }
        Ok(Blocks::Uneven(blocks))
    }
}

/// `[sendbuf, recvbuf, count, datatype, op]`. The count of a reduce-scatter is an array.
pub struct Operands<Count> {
    send: Address,
    receive: Address,
    pub count: Count,
    datatype: Checked<Ref<Datatype>>,
    op: Checked<Ref<Operator>>,
}

type Five<Count> =
    (Argument<Address>, Argument<Address>, Argument<Count>, Argument<Type>, Argument<Handle<kind::Op>>);

impl<Raw, Count: Decode<Raw>> Decode<Five<Raw>> for Operands<Count> {
    #[inline(always)]
    fn decode(five: Argument<Five<Raw>>) -> Checked<Self> {
        let (send, receive, count, datatype, op) = five.value;
        let (datatype, op) = (datatype.decode(), op.decode());
        Ok(Self { send: send.value, receive: receive.value, count: count.decode()?, datatype, op })
    }
}

impl<Count> Operands<Count> {
    /// The reduction in which we give and get these many items, where `None` says that a buffer is ignored.
    #[inline(always)]
    pub fn reduction(&self, gives: Option<usize>, gets: Option<usize>, comm: &Comm) -> Result<Reduction> {
        let datatype: Ref<Datatype> = self.datatype?;
        let is_in_place: bool = self.send.is_in_place() && !comm.is_inter();
        ensure!(!is_in_place || gets.is_some(), Buffer, "only the root's sendbuf may be MPI_IN_PLACE");
        let source: Address = if is_in_place { self.receive } else { self.send };
        let input: Items =
            if let Some(count) = gives { items(source, count, &datatype)? } else { Items::NONE };
        let output: Items =
            if let Some(count) = gets { items(self.receive, count, &datatype)? } else { Items::NONE };
        let op: Ref<Operator> = self.op?;
        // Inlined here, the choice of a predefined kernel costs a few instructions.
        let reducer: Reducer = match &*op {
            &Operator::Builtin(builtin) if builtin.is_commutative() => {
                Reducer::new(&Op::Builtin(builtin), &datatype)?
            }
            other => other.reducer(datatype)?,
        };
        Ok(Reduction::new(input, output, reducer))
    }

    pub fn is_in_place(&self) -> bool {
        self.send.is_in_place()
    }

    /// The reduction of a reduce-scatter.
    #[inline(always)]
    pub fn shared_out(&self, shares: &Shares, comm: &Comm) -> Result<Reduction> {
        let total: usize = shares.of(comm.size() as usize - 1).end;
        self.reduction(Some(total), Some(shares.of(comm.rank() as usize).len()), comm)
    }
}
