//! Partitioned sends and receives.

use obelia_mpi::{
    Partner, Request,
    message::{PartitionedReceive, PartitionedSend},
};

use super::request::with_operation;
use crate::prelude::*;

/// The data of a partitioned operation.
pub struct Partitions<'a> {
    address: Address,
    partitions: usize,
    count: usize,
    datatype: &'a Datatype,
}

type Raw = (Argument<Address>, Argument<c_int>, Argument<i64>, Argument<Handle<kind::Datatype>>);

impl Decode<Raw> for Partitions<'_> {
    fn decode(
        Argument { value: (address, partitions, count, datatype), .. }: Argument<Raw>,
    ) -> Checked<Self> {
        if partitions.value < 1 {
            return Err(partitions.refuse(Class::Arg, "is not positive"));
        }
        let (partitions, count, datatype) = (partitions.decode()?, count.decode()?, datatype.decode()?);
        Ok(Self { address: address.value, partitions, count, datatype })
    }
}

impl Partitions<'_> {
    fn whole(&self) -> Result<Buffer> {
        self.address.buffer(self.count.saturating_mul(self.partitions), self.datatype)
    }

    fn each(&self) -> Result<Vec<Buffer>> {
        self.whole()?;
        let start = |index: usize| {
            self.address.offset(self.datatype.extent().wrapping_mul((index * self.count) as isize))
        };
        (0..self.partitions).map(|index| start(index).buffer(self.count, self.datatype)).collect()
    }
}

pub fn psend_init(data: Partitions<'_>, dest: Partner, tag: i32, comm: &Comm, _: Info) -> Result<Request> {
    comm.prepare_partitioned_send(data.each()?, dest, tag)
}

pub fn precv_init(into: Partitions<'_>, source: Partner, tag: i32, comm: &Comm, _: Info) -> Result<Request> {
    comm.prepare_partitioned_receive(into.whole()?, into.partitions, source, tag)
}

pub fn pready(partition: i32, request: Handle<kind::Request>) -> Result<()> {
    mark_ready([partition], request)
}

pub fn pready_range(low: i32, high: i32, request: Handle<kind::Request>) -> Result<()> {
    mark_ready(low..=high, request)
}

pub fn pready_list(partitions: Vec<i32>, request: Handle<kind::Request>) -> Result<()> {
    mark_ready(partitions, request)
}

fn mark_ready(partitions: impl IntoIterator<Item = i32>, request: Handle<kind::Request>) -> Result<()> {
    with_operation(request, "a partitioned send", |send: &PartitionedSend| {
        partitions.into_iter().try_for_each(|partition| send.mark_ready(partition))
    })
}

pub fn parrived(request: Handle<kind::Request>, partition: i32) -> Result<bool> {
    if request.is_null() {
        return Ok(true);
    }
    with_operation(request, "a partitioned receive", |receive: &PartitionedReceive| {
        receive.has_arrived(partition)
    })
}
