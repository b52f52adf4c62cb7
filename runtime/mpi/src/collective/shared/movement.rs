//! The collectives that only move data, or nothing at all.

use std::ops::Range;

use obelia_datatype::Buffer;

use super::{
    Board,
    relay::{Notes, Route},
    tiers::{Authors, Tiers},
};
use crate::collective::memory::{Blocks, copy_span};

impl Board<'_> {
    #[inline]
    pub(super) async fn barrier(&mut self) {
        for tier in Tiers::new(self.team.me, self.team.size, self.team.everybody()) {
            self.relay(Route::new(0, tier.readers, tier.authors), |_| Buffer::EMPTY, |_| (), |_| ()).await;
        }
    }

    #[inline]
    fn route_from(&self, root: usize, bytes: usize) -> Route {
        if self.team.me == root {
            Route::new(bytes, self.team.everybody(), Authors::NONE)
        } else {
            Route::new(bytes, 0..0, Authors::one(root))
        }
    }

    /// The copy from ourselves to ourselves, a span at a time, unless we are in place.
    #[inline]
    fn own_copy(&self, to_and_from: Option<(Buffer, Buffer)>) -> impl Fn(&Range<usize>) + use<> {
        if let Some((to, from)) = &to_and_from {
            self.team.call.check_size(self.team.rank(self.team.me) as usize, from.len(), to.len());
        }
        move |span| to_and_from.iter().for_each(|(to, from)| copy_span(to, from, span))
    }

    #[inline]
    pub(super) async fn broadcast(&mut self, buffer: &Buffer, root: usize) {
        let route: Route = self.route_from(root, buffer.len());
        self.relay(route, |_| buffer.clone(), |_| (), |notes| notes.deliver(root, buffer)).await;
    }

    #[inline]
    pub(super) async fn scatter(&mut self, own: Option<&Buffer>, blocks: &Blocks, root: usize) {
        let route: Route = self.route_from(root, blocks.size_of_each(own)).personal();
        let keep =
            self.own_copy(own.filter(|_| self.team.me == root).map(|own| (own.clone(), blocks.get(root))));
        let read = |notes: &Notes<'_>| own.into_iter().for_each(|own| notes.deliver(root, own));
        self.relay(route, |reader| blocks.get(reader), keep, read).await;
    }

    /// Gives each of the `audience` everybody's block, of which the longest has `bytes`.
    #[inline]
    pub(super) async fn gather(
        &mut self,
        own: Option<&Buffer>,
        block_of: impl Fn(usize) -> Buffer,
        bytes: usize,
        audience: Range<usize>,
    ) {
        let (me, size) = (self.team.me, self.team.size);
        let reads: bool = audience.contains(&me);
        let keep = self.own_copy(own.filter(|_| reads).map(|own| (block_of(me), own.clone())));
        let readers: Range<usize> = if audience == (me..me + 1) { 0..0 } else { audience };
        self.relay(
            Route::new(bytes, readers, if reads { Authors::all(size) } else { Authors::NONE }),
            |_| own.map_or_else(|| block_of(me), Buffer::clone),
            keep,
            |notes| others(me, size).for_each(|author| notes.deliver(author, &block_of(author))),
        )
        .await;
    }

    /// In place, each piece is posted before it is overwritten.
    #[inline]
    pub(super) async fn alltoall(&mut self, outgoing: Option<&Blocks>, incoming: &Blocks) {
        let (me, size) = (self.team.me, self.team.size);
        let keep = self.own_copy(outgoing.map(|outgoing| (incoming.get(me), outgoing.get(me))));
        self.relay(
            Route::new(incoming.longest(), 0..size, Authors::all(size)).personal(),
            |reader| outgoing.unwrap_or(incoming).get(reader),
            keep,
            |notes| others(me, size).for_each(|author| notes.deliver(author, &incoming.get(author))),
        )
        .await;
    }
}

/// Readers start at different authors, so that they do not all pull on one cache at once.
#[inline]
fn others(me: usize, size: usize) -> impl Iterator<Item = usize> {
    (me + 1..size).chain(0..me)
}
