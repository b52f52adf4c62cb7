//! The collectives that only move data, or nothing at all.

use std::{future::poll_fn, ops::Range, task::Poll};

use obelia_datatype::Buffer;

use super::{
    Board,
    relay::{Notes, Route},
    tiers::{Authors, Tier, Tiers},
};
use crate::collective::memory::{Blocks, copy_span};

impl Board {
    pub(super) async fn barrier(&mut self) {
        for tier in Tiers::new(self.me, self.size, 0..self.size) {
            poll_fn(|_| self.meet(tier.clone())).await;
        }
    }

    #[inline(never)]
    pub(super) fn meet_at_once(&mut self) -> Poll<()> {
        self.meet(self.only_tier(0..self.size))
    }

    #[inline(always)]
    fn meet(&mut self, tier: Tier) -> Poll<()> {
        self.relay(Route::new(0, tier.readers, tier.authors), |_| Buffer::EMPTY, |_| (), |_| ())
    }

    /// The tier in which `audience` reads everybody at first hand.
    #[inline(always)]
    pub(super) fn only_tier(&self, audience: Range<usize>) -> Tier {
        Tier::new(self.me, true, audience, Authors::all(self.size))
    }

    #[inline(always)]
    fn route_from(&self, root: usize, bytes: usize) -> Route {
        if self.me == root {
            Route::new(bytes, 0..self.size, Authors::NONE)
        } else {
            Route::new(bytes, 0..0, Authors::one(root))
        }
    }

    /// The copy from ourselves to ourselves, a span at a time, unless we are in place.
    #[inline(always)]
    fn own_copy(&mut self, to_and_from: Option<(Buffer, Buffer)>) -> impl Fn(&Range<usize>) + use<> {
        if let Some((to, from)) = &to_and_from
            && to.len() != from.len()
        {
            self.report_own_sizes(from.len(), to.len());
        }
        move |span| {
            if let Some((to, from)) = &to_and_from {
                copy_span(to, from, span);
            }
        }
    }

    #[inline(never)]
    pub(super) fn broadcast(&mut self, buffer: &Buffer, root: usize) -> Poll<()> {
        let route: Route = self.route_from(root, buffer.len());
        self.relay(
            route,
            |_| buffer.clone(),
            |_| (),
            #[inline(always)]
            |notes| notes.deliver(root, buffer),
        )
    }

    #[inline(never)]
    pub(super) fn scatter(&mut self, own: Option<&Buffer>, blocks: &Blocks, root: usize) -> Poll<()> {
        let route: Route = self.route_from(root, blocks.size_of_each(own)).personal();
        let keep = self.own_copy(own.filter(|_| self.me == root).map(|own| (own.clone(), blocks.get(root))));
        let read = |notes: &Notes<'_>| own.into_iter().for_each(|own| notes.deliver(root, own));
        self.relay(route, |reader| blocks.get(reader), keep, read)
    }

    /// Gives each of the `audience` everybody's block, of which the longest has `bytes`.
    #[inline(never)]
    pub(super) fn gather(
        &mut self,
        own: Option<&Buffer>,
        block_of: impl Fn(usize) -> Buffer,
        bytes: usize,
        audience: Range<usize>,
    ) -> Poll<()> {
        let (me, size, Tier { readers, authors }) = (self.me, self.size, self.only_tier(audience));
        let keep = self.own_copy(own.filter(|_| !authors.is_empty()).map(|own| (block_of(me), own.clone())));
        self.relay(
            Route::new(bytes, readers, authors),
            |_| own.map_or_else(|| block_of(me), Buffer::clone),
            keep,
            |notes| others(me, size).for_each(|author| notes.deliver(author, &block_of(author))),
        )
    }

    /// In place, each piece is posted before it is overwritten.
    #[inline(never)]
    pub(super) fn alltoall(&mut self, outgoing: Option<&Blocks>, incoming: &Blocks) -> Poll<()> {
        let (me, size) = (self.me, self.size);
        let keep = self.own_copy(outgoing.map(|outgoing| (incoming.get(me), outgoing.get(me))));
        self.relay(
            Route::new(incoming.longest(), 0..size, Authors::all(size)).personal(),
            |reader| outgoing.unwrap_or(incoming).get(reader),
            keep,
            |notes| others(me, size).for_each(|author| notes.deliver(author, &incoming.get(author))),
        )
    }
}

/// Readers start at different authors, so that they do not all pull on one cache at once.
#[inline]
fn others(me: usize, size: usize) -> impl Iterator<Item = usize> {
    (me + 1..me + size).map(move |member| if member < size { member } else { member - size })
}
