//! Exchanges with the neighbours in a topology.

use obelia_datatype::Buffer;
use smallvec::SmallVec;

use super::{Team, Transfer};
use crate::collective::Blocks;

impl Team<'_> {
    /// Sends each destination its `outgoing` block, and receives a block from each source.
    pub async fn with_neighbours(&self, outgoing: impl Fn(usize) -> Buffer, incoming: &Blocks) {
        let neighbours = match self.call.comm.neighbours() {
            Ok(neighbours) => neighbours,
            Err(error) => return self.call.fail(error),
        };
        let receives =
            neighbours.sources.iter().enumerate().filter_map(|(index, &source)| {
                Some(self.post_receive(source? as usize, incoming.get(index)))
            });
        // In a short periodic dimension both neighbours are one rank, and what we send up must reach it first,
        // since it comes from below.
        let order = (0..neighbours.destinations.len()).map(|index| index ^ usize::from(neighbours.cartesian));
        let sends = order.filter_map(|index| {
            Some(self.post_send(neighbours.destinations[index]? as usize, &outgoing(index)))
        });
        let transfers: SmallVec<[Transfer; 12]> = receives.chain(sends).collect();
        self.finish_all(transfers).await;
    }
}
