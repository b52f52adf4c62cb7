//! Collectives between the two groups of an intercommunicator.
//!
//! Blocks go straight to where they belong. Whatever a whole group shares is made or spread within that
//! group, and crosses from rank 0 or to it.

use obelia_datatype::Buffer;

use super::{
    Collective, Reduction, Root,
    call::Call,
    memory::{Items, Room},
    messages::Team,
};
use crate::{Class, Error};

pub(super) async fn perform(call: &Call<'_>, collective: &Collective) {
    let (side, across) = (Team::side(call), Team::whole(call));
    let (leads, nothing) = (side.me == 0, |_: usize| Buffer::EMPTY);
    let mut room: Room = Room::new();
    match collective {
        Collective::Abstain => {}
        Collective::Barrier => {
            side.barrier().await;
            if leads {
                across.shift(0, &Buffer::EMPTY, 0, Buffer::EMPTY).await;
            }
            side.broadcast(&Buffer::EMPTY, 0).await;
        }
        Collective::Broadcast { buffer, root: Root::Local(_) } => across.send(0, buffer).await,
        Collective::Broadcast { buffer, root: Root::Remote(root) } => {
            if leads {
                across.receive(*root, buffer.clone()).await;
            }
            side.broadcast(buffer, 0).await;
        }
        Collective::Gather { blocks, root: Root::Local(_), .. } => {
            across.exchange(nothing, |from| blocks.get(from)).await;
        }
        Collective::Scatter { blocks, root: Root::Local(_), .. } => {
            across.exchange(|to| blocks.get(to), nothing).await;
        }
        Collective::Gather { own: Some(own), .. } | Collective::Scatter { own: Some(own), .. }
            if own.is_empty() => {}
        Collective::Gather { own: Some(own), root, .. } => across.send(root.rank(), own).await,
        Collective::Scatter { own: Some(own), root, .. } => across.receive(root.rank(), own.clone()).await,
        Collective::Allgather { own: Some(own), blocks } => {
            across.exchange(|_| own.clone(), |from| blocks.get(from)).await;
        }
        Collective::Alltoall { outgoing: Some(outgoing), incoming } => {
            across.exchange(|to| outgoing.get(to), |from| incoming.get(from)).await;
        }
        Collective::Reduce { reduction, root: Root::Local(_) } => {
            across.receive(0, reduction.output.buffer()).await
        }
        Collective::Reduce { reduction, root: Root::Remote(root) } => {
            if let Some(ours) = reduce_at_leader(&side, reduction, &mut room).await {
                across.send(*root, &ours.buffer()).await;
            }
        }
        Collective::Allreduce(reduction) => {
            if let Some(ours) = reduce_at_leader(&side, reduction, &mut room).await {
                across.shift(0, &ours.buffer(), 0, reduction.output.buffer()).await;
            }
            side.broadcast(&reduction.output.buffer(), 0).await;
        }
        Collective::ReduceScatter { reduction, shares } => {
            let mut their_room: Room = Room::new();
            let theirs: Items = their_room.like(&reduction.input);
            if let Some(ours) = reduce_at_leader(&side, reduction, &mut room).await {
                across.shift(0, &ours.buffer(), 0, theirs.buffer()).await;
            }
            side.scatter(Some(&reduction.output.buffer()), &shares.cut(&theirs, side.size), 0).await;
        }
        _ => {
            call.fail(Error::new(Class::Comm, format!("an intercommunicator has no such {}", call.signature)))
        }
    }
}

/// Reduces our group's inputs. Rank 0 gets the result, in `room`.
async fn reduce_at_leader(side: &Team<'_>, reduction: &Reduction, room: &mut Room) -> Option<Items> {
    let result: Option<Items> = (side.me == 0).then(|| room.like(&reduction.input));
    side.reduce(&reduction.on(&reduction.input, result.as_ref().unwrap_or(&Items::NONE)), 0).await;
    result
}
