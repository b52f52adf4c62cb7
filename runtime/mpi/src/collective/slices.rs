//! Collectives on Rust slices, for the runtime's own use. In an intercommunicator they act within the local group.
#![allow(unsafe_code)]

use obelia_datatype::{Buffer, Constructor, Datatype, Op, Reducer};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{Blocks, Collective, Items, Reduction, Root, Strand};
use crate::{Comm, Result};

/// A value that travels as its bytes.
pub trait Plain: FromBytes + IntoBytes + Immutable + Copy + Send + Sync + 'static {}

impl<T: FromBytes + IntoBytes + Immutable + Copy + Send + Sync + 'static> Plain for T {}

// Every method here finishes its collective before it touches or drops the slices that it lent to these two.

fn source<T: Plain>(values: &[T]) -> Items {
    // SAFETY: see above; the bytes are only read.
    unsafe { Items::new(values.as_ptr().cast_mut().cast(), size_of_val(values), Datatype::BYTE) }
}

fn target<T: Plain>(values: &mut [T]) -> Items {
    // SAFETY: see above; any bytes are a valid `T`.
    unsafe { Items::new(values.as_mut_ptr().cast(), size_of_val(values), Datatype::BYTE) }
}

fn zeroed<T: Plain>(count: usize) -> Vec<T> {
    vec![T::new_zeroed(); count]
}

/// Room for lists of these lengths, and its blocks.
fn lists<T: Plain>(lengths: Vec<u64>) -> (Vec<Vec<T>>, Blocks) {
    let mut lists: Vec<Vec<T>> = lengths.into_iter().map(|length| zeroed(length as usize)).collect();
    let blocks = Blocks::Uneven(lists.iter_mut().map(|list| target(list).buffer()).collect());
    (lists, blocks)
}

/// Gathers into `all`, where our own value stands at every index.
fn allgather_in_place<T: Plain>(all: &mut [T]) -> Collective {
    Collective::Allgather { own: None, blocks: Blocks::Even { all: target(all), each: size_of::<T>() } }
}

impl Comm {
    /// Copies the root's `values` over everybody's.
    pub fn broadcast_slice<T: Plain>(&self, values: &mut [T], root: usize) -> Result<()> {
        self.local().run(Collective::Broadcast { buffer: target(values).buffer(), root: Root::Local(root) })
    }

    /// The root's `values`, whose number only it knows.
    pub fn broadcast_vec<T: Plain>(&self, mut values: Vec<T>, root: usize) -> Result<Vec<T>> {
        let mut length: [u64; 1] = [values.len() as u64];
        self.broadcast_slice(&mut length, root)?;
        values.resize(length[0] as usize, T::new_zeroed());
        self.broadcast_slice(&mut values, root)?;
        Ok(values)
    }

    /// Everybody's value, by rank.
    pub fn allgather_value<T: Plain>(&self, value: T) -> Result<Vec<T>> {
        let mut all: Vec<T> = vec![value; self.size() as usize];
        self.local().run(allgather_in_place(&mut all))?;
        Ok(all)
    }

    /// Everybody's values, of any lengths, by rank.
    pub fn allgather_slices<T: Plain>(&self, values: &[T]) -> Result<Vec<Vec<T>>> {
        let (all, blocks) = lists(self.allgather_value(values.len() as u64)?);
        self.local().run(Collective::Allgather { own: Some(source(values).buffer()), blocks })?;
        Ok(all)
    }

    /// Combines everybody's `values`, index by index and in the order of the ranks.
    pub fn allreduce_slice<T: Plain>(&self, values: &mut [T], combine: fn(T, T) -> T) -> Result<()> {
        let op = Op::user(false, move |input: *const u8, inout: *mut u8, count: usize| {
            for index in 0..count {
                // SAFETY: both hold `count` items of the datatype below, which is the bytes of a `T`.
                unsafe {
                    let (left, right) = (input.cast::<T>().add(index), inout.cast::<T>().add(index));
                    right.write_unaligned(combine(left.read_unaligned(), right.read_unaligned()));
                }
            }
        });
        let datatype = Datatype::new(Constructor::Contiguous { count: size_of::<T>(), of: Datatype::BYTE })
            .expect("a Rust value is not too large for a datatype");
        let reducer: Reducer = Reducer::new(&op, &datatype)?;
        // SAFETY: as in `target`.
        let items: Items = unsafe { Items::new(values.as_mut_ptr().cast(), values.len(), datatype) };
        self.local().run(Collective::Allreduce(Reduction::new(items.clone(), items, reducer)))
    }

    /// Combines everybody's value, in the order of the ranks.
    pub fn allreduce_value<T: Plain>(&self, mut value: T, combine: fn(T, T) -> T) -> Result<T> {
        self.allreduce_slice(std::slice::from_mut(&mut value), combine)?;
        Ok(value)
    }

    /// Gives each rank its one of `values`, and returns what each gave us.
    pub fn alltoall_values<T: Plain>(&self, values: &[T]) -> Result<Vec<T>> {
        let mut received: Vec<T> = zeroed(self.size() as usize);
        let [outgoing, incoming] =
            [source(values), target(&mut received)].map(|all| Blocks::Even { all, each: size_of::<T>() });
        self.local().run(Collective::Alltoall { outgoing: Some(outgoing), incoming })?;
        Ok(received)
    }

    /// Gives each rank its one of `values`, of any lengths, and returns what each gave us.
    pub fn alltoall_slices<T: Plain>(&self, values: &[Vec<T>]) -> Result<Vec<Vec<T>>> {
        let lengths: Vec<u64> = values.iter().map(|list| list.len() as u64).collect();
        let (received, incoming) = lists(self.alltoall_values(&lengths)?);
        let outgoing = Blocks::Uneven(values.iter().map(|list| source(list).buffer()).collect());
        self.local().run(Collective::Alltoall { outgoing: Some(outgoing), incoming })?;
        Ok(received)
    }

    /// In an intercommunicator, the `values` of the remote group's rank 0.
    pub fn swap_with_remote<T: Plain>(&self, values: &[T]) -> Result<Vec<T>> {
        let mut length: [u64; 1] = [0];
        self.swap(source(&[values.len() as u64]).buffer(), target(&mut length).buffer())?;
        let mut theirs: Vec<T> = zeroed(length[0] as usize);
        self.swap(source(values).buffer(), target(&mut theirs).buffer())?;
        Ok(theirs)
    }

    /// Each group's rank 0 broadcasts to the other group.
    fn swap(&self, ours: Buffer, theirs: Buffer) -> Result<()> {
        let leads = || Collective::Broadcast { buffer: ours, root: Root::Local(0) };
        let mut turns: [Collective; 2] = [
            if self.rank() == 0 { leads() } else { Collective::Abstain },
            Collective::Broadcast { buffer: theirs, root: Root::Remote(0) },
        ];
        turns.rotate_left(usize::from(self.is_first_side()));
        turns.into_iter().try_for_each(|turn| self.run(turn))
    }
}

impl Strand {
    /// Everybody's value, by rank, in an intracommunicator. Once polled, the future must run to its end.
    pub async fn allgather_value<T: Plain>(&self, value: T) -> Result<Vec<T>> {
        let mut all: Vec<T> = vec![value; self.comm.size() as usize];
        self.perform(&allgather_in_place(&mut all)).await?;
        Ok(all)
    }
}
