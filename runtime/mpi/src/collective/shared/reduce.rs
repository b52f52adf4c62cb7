//! Reductions that take their operands straight from the notes.
#![allow(unsafe_code)]

use std::{mem::MaybeUninit, ops::Range};

use obelia_datatype::{Buffer, Kernel};

use super::{
    Board,
    relay::{Notes, Route},
    tiers::{Authors, FLAT, Tiers},
};
use crate::collective::{
    memory::{Items, Room, Shares, pieces, within},
    order::halves,
    reduction::Reduction,
};

/// Reading this much more costs a member about what a second relay does.
const REDUNDANT_BYTES: usize = 32 << 10;
/// Many operands are combined a strip at a time, so that partial results stay in the first-level cache.
/// The size of every predefined type divides it.
const STRIP_BYTES: usize = 1920;

impl Board<'_> {
    /// Gives the result to each of the `audience`.
    #[inline]
    pub(super) async fn reduce(&mut self, reduction: &Reduction, audience: Range<usize>) {
        let mut rooms: [Room; 2] = [Room::new(), Room::new()];
        let (me, size, kernel) = (self.team.me, self.team.size, kernel_of(reduction));
        let [input_room, result_room] = &mut rooms;
        let input: Items = packed(&reduction.input, input_room);
        let is_small: bool = (size.min(FLAT) - 2) * input.count() <= REDUNDANT_BYTES;
        let output: Option<Buffer> = audience.contains(&me).then(|| reduction.output.buffer());
        let direct: Option<Items> = output.as_ref().and_then(Items::bytes_of);
        let staged: Option<&Buffer> = output.as_ref().filter(|_| direct.is_none());
        let result: Items = match direct {
            Some(direct) => direct,
            None if staged.is_none() && is_small && size <= FLAT => Items::NONE,
            None => result_room.like(&input),
        };
        if is_small {
            let mut operand: &Items = &input;
            for tier in Tiers::new(me, size, audience) {
                let fold = Fold { kernel, authors: tier.authors.clone(), me, own: operand, out: &result };
                let route =
                    Route { unit: kernel.unit(), ..Route::new(input.count(), tier.readers, tier.authors) };
                self.relay(route, |_| operand.buffer(), |_| (), |notes| fold.apply(notes)).await;
                operand = &result;
            }
        } else {
            // Each member reduces a share, and the audience gathers those.
            let each: usize = input.count().div_ceil(size).next_multiple_of(kernel.unit());
            let share =
                |member: usize| (member * each).min(input.count())..((member + 1) * each).min(input.count());
            self.reduce_shares(kernel, &input, share, each, &result.slice(share(me))).await;
            self.gather(None, |member| result.part(share(member)), each, audience).await;
        }
        staged.into_iter().for_each(|output| result.unpack_into(output, 0));
    }

    #[inline]
    pub(super) async fn reduce_scatter(&mut self, reduction: &Reduction, shares: &Shares) {
        let mut rooms: [Room; 2] = [Room::new(), Room::new()];
        let [input_room, result_room] = &mut rooms;
        let (input, output) = (packed(&reduction.input, input_room), reduction.output.buffer());
        let item: usize = reduction.input.datatype().size();
        let share = |member: usize| shares.of(member).start * item..shares.of(member).end * item;
        let longest: usize = self.team.everybody().map(|member| share(member).len()).max().unwrap_or(0);
        // In place, our share of the result would run into our share of the input.
        let is_in_place: bool = reduction.input.base() == reduction.output.base();
        let direct: Option<Items> = Items::bytes_of(&output).filter(|_| !is_in_place);
        let result: Items = direct.clone().unwrap_or_else(|| result_room.bytes(output.len()));
        self.reduce_shares(kernel_of(reduction), &input, share, longest, &result).await;
        if direct.is_none() {
            result.unpack_into(&output, 0);
        }
    }

    /// Reduces our `share` of everybody's `input` into `out`.
    #[inline]
    async fn reduce_shares(
        &mut self,
        kernel: Kernel,
        input: &Items,
        share: impl Fn(usize) -> Range<usize>,
        longest: usize,
        out: &Items,
    ) {
        let (me, size) = (self.team.me, self.team.size);
        let fold = Fold { kernel, authors: Authors::all(size), me, own: &input.slice(share(me)), out };
        let route =
            Route { unit: kernel.unit(), ..Route::new(longest, 0..size, Authors::all(size)).personal() };
        self.relay(route, |reader| input.part(share(reader)), |_| (), |notes| fold.apply(notes)).await;
    }
}

#[inline]
fn kernel_of(reduction: &Reduction) -> Kernel {
    reduction.reducer.kernel().expect("only predefined operations suit a board")
}

/// The packed bytes of `items`: themselves, or a copy if they have gaps.
#[inline]
fn packed(items: &Items, room: &mut Room) -> Items {
    let buffer: Buffer = items.buffer();
    Items::bytes_of(&buffer).unwrap_or_else(|| {
        let copy: Items = room.bytes(buffer.len());
        copy.pack_from(&buffer, 0);
        copy
    })
}

/// Combines the authors' operands, ours among them if we are one.
struct Fold<'a> {
    kernel: Kernel,
    authors: Authors,
    me: usize,
    /// Packed bytes, like `out`, which may be the same.
    own: &'a Items,
    out: &'a Items,
}

impl Fold<'_> {
    #[inline]
    fn apply(&self, notes: &Notes<'_>) {
        assert!(self.own.count() == self.out.count());
        let span: Range<usize> = within(&self.out.buffer(), &notes.span);
        let places: Range<usize> = self.authors.places.clone();
        if places.len() == 2 {
            let [left, right] =
                [places.start, places.start + 1].map(|place| self.operand(notes, place, &span));
            // SAFETY: the span is within `out` and both operands, and only our own operand can be `out`.
            return unsafe { self.kernel.combine(left, right, self.out.base().add(span.start), span.len()) };
        }
        for strip in pieces(span, STRIP_BYTES) {
            self.subtree(notes, places.clone(), &strip, self.out.base().wrapping_add(strip.start));
        }
    }

    #[inline]
    fn operand(&self, notes: &Notes<'_>, place: usize, span: &Range<usize>) -> *const u8 {
        match self.authors.member(place) {
            author if author == self.me => self.own.base().wrapping_add(span.start),
            author => notes.of(author).as_ptr().wrapping_add(span.start.wrapping_sub(notes.span.start)),
        }
    }

    /// Combines a strip of the operands of two or more `places` into `out`, which it writes last.
    fn subtree(&self, notes: &Notes<'_>, places: Range<usize>, strip: &Range<usize>, out: *mut u8) {
        #[repr(align(64))]
        struct Strip(MaybeUninit<[u8; STRIP_BYTES]>);

        let mut spares: [Strip; 2] = [const { Strip(MaybeUninit::uninit()) }; 2];
        let evaluate = |side: Range<usize>, spare: &mut Strip| -> *const u8 {
            if side.len() == 1 {
                return self.operand(notes, side.start, strip);
            }
            self.subtree(notes, side, strip, spare.0.as_mut_ptr().cast());
            spare.0.as_ptr().cast()
        };
        let [left, right] = halves(places);
        let (left, right) = (evaluate(left, &mut spares[0]), evaluate(right, &mut spares[1]));
        // SAFETY: each address has room for the strip, and only our own operand can be `out`.
        unsafe { self.kernel.combine(left, right, out, strip.len()) }
    }
}
