//! The few collectives that making communicators needs, by the simplest means.

use obelia_protocol::{Envelope, Mode};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::{Comm, Result, message::Parcel};

#[derive(Default)]
pub(crate) struct State {}

pub(crate) trait Plain: FromBytes + IntoBytes + Immutable + Copy {}
impl<T: FromBytes + IntoBytes + Immutable + Copy> Plain for T {}

impl Comm {
    fn with_all<T: Plain>(&self, values: &[Vec<T>]) -> Result<Vec<Vec<T>>> {
        let (State {}, runtime) = (self.collectives(), self.runtime());
        let from = |rank: u32| Envelope { context: self.collective_context(), source: rank as i32, tag: 0 };
        let send = |(peer, values): (_, &Vec<T>)| {
            Parcel::send(runtime, peer, from(self.rank()), values.as_bytes().to_vec(), Mode::Standard)
        };
        let sent: Vec<Parcel> = self.addressed().peers().zip(values.iter().cycle()).map(send).collect();
        let receive = |rank: u32| -> Result<Vec<T>> {
            let bytes: Vec<u8> = runtime.block_on(Parcel::receive(runtime, None, from(rank)))?;
            Ok(bytes.chunks(size_of::<T>()).flat_map(|bytes| T::read_from_bytes(bytes).ok()).collect())
        };
        let received = (0..self.addressed().size()).map(receive).collect();
        sent.iter().try_for_each(|parcel| runtime.block_on(parcel.left())).and(received)
    }

    pub(crate) fn alltoall_slices<T: Plain>(&self, values: &[Vec<T>]) -> Result<Vec<Vec<T>>> {
        self.local().with_all(values)
    }

    pub(crate) fn allgather_slices<T: Plain>(&self, values: &[T]) -> Result<Vec<Vec<T>>> {
        self.alltoall_slices(&[values.to_vec()])
    }

    pub(crate) fn allgather_value<T: Plain>(&self, value: T) -> Result<Vec<T>> {
        Ok(self.allgather_slices(&[value])?.concat())
    }

    pub(crate) fn broadcast_vec<T: Plain>(&self, values: Vec<T>, root: usize) -> Result<Vec<T>> {
        Ok(self.allgather_slices(&values)?.swap_remove(root))
    }

    pub(crate) fn swap_with_remote<T: Plain>(&self, values: &[T]) -> Result<Vec<T>> {
        Ok(self.with_all(&[values.to_vec()])?.swap_remove(0))
    }

    /// Returns once everybody has called it.
    pub fn barrier(&self) -> Result<()> {
        self.with_all::<u8>(&[Vec::new()]).map(drop)
    }
}
