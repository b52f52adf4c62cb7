//! Collective operations. Each function checks its arguments and describes the operation, which [`run`],
//! [`start`] or [`persist`] then carries out.

mod arguments;

use obelia_mpi::{
    Request,
    collective::{Blocks, Collective, Root, Shares},
};

use self::arguments::{Operands, Uneven, even};
use crate::prelude::*;

/// An operation, and where it takes place.
type Plan<'a> = (Collective, &'a Comm);

#[inline(always)]
pub fn run((collective, comm): Plan<'_>) -> Result<()> {
    comm.run(collective)
}

#[inline(always)]
pub fn start((collective, comm): Plan<'_>) -> Result<Request> {
    Ok(comm.start(collective))
}

pub fn persist((collective, comm): Plan<'_>, _hints: Info) -> Result<Request> {
    Ok(comm.persist(collective))
}

/// Our part in a collective that has a root.
#[derive(Clone, Copy)]
struct Role {
    root: Root,
    is_root: bool,
    /// Whether we are among those that the root gathers from or sends to.
    has_block: bool,
}

impl Role {
    /// `None` for `MPI_PROC_NULL`.
    #[inline(always)]
    fn of(root: i32, comm: &Comm) -> Result<Option<Self>> {
        let (me, size) = (comm.rank() as usize, ranks(comm));
        Ok(Some(match (root, comm.is_inter()) {
            (abi::PROC_NULL, true) => return Ok(None),
            (abi::ROOT, true) => Self { root: Root::Local(me), is_root: true, has_block: false },
            _ if root as usize >= size => fail!(Root, "argument root ({root}) is not in a group of {size}"),
            (_, true) => Self { root: Root::Remote(root as usize), is_root: false, has_block: true },
            (_, false) => {
                Self { root: Root::Local(root as usize), is_root: root as usize == me, has_block: true }
            }
        }))
    }

    /// Our own block, unless we have none or it is in place.
    #[inline(always)]
    fn own(self, own: Checked<Option<Buffer>>) -> Result<Option<Buffer>> {
        let own: Option<Buffer> = if self.has_block { own? } else { None };
        ensure!(own.is_some() || self.is_root, Buffer, "only the root's buffer may be MPI_IN_PLACE");
        Ok(own)
    }

    #[inline(always)]
    fn even(self, blocks: Checked<Typed>, comm: &Comm) -> Result<Blocks> {
        if self.is_root { even(blocks?, ranks(comm)) } else { Ok(Blocks::NONE) }
    }

    fn uneven(self, blocks: &Uneven, comm: &Comm) -> Result<Blocks> {
        blocks.blocks(if self.is_root { ranks(comm) } else { 0 })
    }
}

#[inline(always)]
fn rooted(root: i32, comm: &Comm, describe: impl FnOnce(Role) -> Result<Collective>) -> Result<Plan<'_>> {
    let Some(role) = Role::of(root, comm)? else { return Ok((Collective::Abstain, comm)) };
    Ok((describe(role)?, comm))
}

/// How many blocks a collective has.
#[inline(always)]
fn ranks(comm: &Comm) -> usize {
    comm.addressed().size() as usize
}

/// Refuses `MPI_IN_PLACE` between two groups.
#[inline(always)]
fn sent<T>(outgoing: Option<T>, comm: &Comm) -> Result<Option<T>> {
    ensure!(outgoing.is_some() || !comm.is_inter(), Buffer, "an intercommunicator takes no MPI_IN_PLACE");
    Ok(outgoing)
}

#[inline(always)]
pub fn barrier(comm: &Comm) -> Result<Plan<'_>> {
    Ok((Collective::Barrier, comm))
}

#[inline(always)]
pub fn bcast(buffer: Checked<Buffer>, root: i32, comm: &Comm) -> Result<Plan<'_>> {
    rooted(root, comm, |role| Ok(Collective::Broadcast { buffer: buffer?, root: role.root }))
}

#[inline(always)]
pub fn gather(own: Checked<Option<Buffer>>, all: Checked<Typed>, root: i32, comm: &Comm) -> Result<Plan<'_>> {
    rooted(root, comm, |role| {
        Ok(Collective::Gather { own: role.own(own)?, blocks: role.even(all, comm)?, root: role.root })
    })
}

pub fn gatherv(own: Checked<Option<Buffer>>, all: Uneven, root: i32, comm: &Comm) -> Result<Plan<'_>> {
    rooted(root, comm, |role| {
        Ok(Collective::Gather { own: role.own(own)?, blocks: role.uneven(&all, comm)?, root: role.root })
    })
}

#[inline(always)]
pub fn scatter(
    all: Checked<Typed>,
    own: Checked<Option<Buffer>>,
    root: i32,
    comm: &Comm,
) -> Result<Plan<'_>> {
    rooted(root, comm, |role| {
        Ok(Collective::Scatter { own: role.own(own)?, blocks: role.even(all, comm)?, root: role.root })
    })
}

pub fn scatterv(all: Uneven, own: Checked<Option<Buffer>>, root: i32, comm: &Comm) -> Result<Plan<'_>> {
    rooted(root, comm, |role| {
        Ok(Collective::Scatter { own: role.own(own)?, blocks: role.uneven(&all, comm)?, root: role.root })
    })
}

#[inline(always)]
pub fn allgather(own: Option<Buffer>, all: Typed, comm: &Comm) -> Result<Plan<'_>> {
    Ok((Collective::Allgather { own: sent(own, comm)?, blocks: even(all, ranks(comm))? }, comm))
}

pub fn allgatherv(own: Option<Buffer>, all: Uneven, comm: &Comm) -> Result<Plan<'_>> {
    Ok((Collective::Allgather { own: sent(own, comm)?, blocks: all.blocks(ranks(comm))? }, comm))
}

#[inline(always)]
pub fn alltoall(outgoing: Option<Typed>, incoming: Typed, comm: &Comm) -> Result<Plan<'_>> {
    let outgoing: Option<Blocks> = match sent(outgoing, comm)? {
        Some(typed) => Some(even(typed, ranks(comm))?),
        None => None,
    };
    Ok((Collective::Alltoall { outgoing, incoming: even(incoming, ranks(comm))? }, comm))
}

pub fn alltoallv(outgoing: Uneven, incoming: Uneven, comm: &Comm) -> Result<Plan<'_>> {
    let outgoing: Option<&Uneven> = sent((!outgoing.is_in_place()).then_some(&outgoing), comm)?;
    let outgoing: Option<Blocks> = outgoing.map(|outgoing| outgoing.blocks(ranks(comm))).transpose()?;
    Ok((Collective::Alltoall { outgoing, incoming: incoming.blocks(ranks(comm))? }, comm))
}

#[inline(always)]
pub fn reduce(operands: Operands<usize>, root: i32, comm: &Comm) -> Result<Plan<'_>> {
    rooted(root, comm, |role| {
        let (gives, gets) =
            (role.has_block.then_some(operands.count), role.is_root.then_some(operands.count));
        Ok(Collective::Reduce { reduction: operands.reduction(gives, gets, comm)?, root: role.root })
    })
}

#[inline(always)]
pub fn allreduce(operands: Operands<usize>, comm: &Comm) -> Result<Plan<'_>> {
    Ok((Collective::Allreduce(operands.reduction(Some(operands.count), Some(operands.count), comm)?), comm))
}

#[inline(always)]
pub fn reduce_scatter_block(operands: Operands<usize>, comm: &Comm) -> Result<Plan<'_>> {
    let fits: bool = operands.count.checked_mul(comm.size() as usize).is_some();
    ensure!(fits, Count, "argument recvcount makes the data larger than memory");
    let shares: Shares = Shares::Even(operands.count);
    Ok((Collective::ReduceScatter { reduction: operands.shared_out(&shares, comm)?, shares }, comm))
}

pub fn reduce_scatter(operands: Operands<Array<usize>>, comm: &Comm) -> Result<Plan<'_>> {
    let mut end: usize = 0;
    let ends = (0..comm.size() as usize).map(|rank| {
        end = end.saturating_add(operands.count.get(rank)?);
        Ok(end)
    });
    let shares: Shares = Shares::Ends(ends.collect::<Checked<_>>()?);
    Ok((Collective::ReduceScatter { reduction: operands.shared_out(&shares, comm)?, shares }, comm))
}

pub fn scan(operands: Operands<usize>, comm: &Comm) -> Result<Plan<'_>> {
    let count: Option<usize> = Some(operands.count);
    Ok((Collective::Scan(operands.reduction(count, count, comm.require_intra()?)?), comm))
}

pub fn exscan(operands: Operands<usize>, comm: &Comm) -> Result<Plan<'_>> {
    let gets: Option<usize> = (comm.rank() > 0 || operands.is_in_place()).then_some(operands.count);
    Ok((Collective::Exscan(operands.reduction(Some(operands.count), gets, comm.require_intra()?)?), comm))
}

/// How many neighbours we send to and receive from.
fn degrees(comm: &Comm) -> Result<(usize, usize)> {
    comm.neighbours().map(|neighbours| (neighbours.destinations.len(), neighbours.sources.len()))
}

/// A rank without neighbours on one side need not give a buffer for it.
fn even_if_any(typed: Checked<Typed>, neighbours: usize) -> Result<Blocks> {
    if neighbours == 0 { Ok(Blocks::NONE) } else { even(typed?, neighbours) }
}

pub fn neighbor_allgather(own: Buffer, all: Checked<Typed>, comm: &Comm) -> Result<Plan<'_>> {
    Ok((Collective::NeighbourAllgather { own, blocks: even_if_any(all, degrees(comm)?.1)? }, comm))
}

pub fn neighbor_allgatherv(own: Buffer, all: Uneven, comm: &Comm) -> Result<Plan<'_>> {
    Ok((Collective::NeighbourAllgather { own, blocks: all.blocks(degrees(comm)?.1)? }, comm))
}

pub fn neighbor_alltoall(
    outgoing: Checked<Typed>,
    incoming: Checked<Typed>,
    comm: &Comm,
) -> Result<Plan<'_>> {
    let (destinations, sources) = degrees(comm)?;
    let (outgoing, incoming) = (even_if_any(outgoing, destinations)?, even_if_any(incoming, sources)?);
    Ok((Collective::NeighbourAlltoall { outgoing, incoming }, comm))
}

pub fn neighbor_alltoallv(outgoing: Uneven, incoming: Uneven, comm: &Comm) -> Result<Plan<'_>> {
    let (destinations, sources) = degrees(comm)?;
    let (outgoing, incoming) = (outgoing.blocks(destinations)?, incoming.blocks(sources)?);
    Ok((Collective::NeighbourAlltoall { outgoing, incoming }, comm))
}
