//! Reductions that take their operands straight from the notes.
#![allow(unsafe_code)]

use std::{future::poll_fn, mem::MaybeUninit, ops::Range, task::Poll};

use obelia_datatype::{Buffer, Kernel};

use super::{
    Board,
    relay::{Notes, Route},
    tiers::{Authors, FLAT, Tier, Tiers},
};
use crate::collective::{
    memory::{Items, Room, Shares, pieces},
    order::halves,
    reduction::Reduction,
};

/// Reading this much more costs a member about what a second relay does.
const REDUNDANT_BYTES: usize = 32 << 10;
/// Many operands are combined a strip at a time, so that partial results stay in the first-level cache.
/// The size of every predefined type divides it.
const STRIP_BYTES: usize = 1920;

impl Board {
    /// Whether it is best that the audience reads everything, rather than that each member reduces a share.
    #[inline(always)]
    fn is_small(&self, bytes: usize) -> bool {
        (self.size.min(FLAT) - 2).saturating_mul(bytes) <= REDUNDANT_BYTES
    }

    #[inline(always)]
    pub(super) fn reduces_at_once(&self, reduction: &Reduction) -> bool {
        self.size <= FLAT && self.is_small(reduction.input.bytes()) && is_packed(reduction)
    }

    #[inline(never)]
    pub(super) fn reduce_at_once(&mut self, reduction: &Reduction, audience: Range<usize>) -> Poll<()> {
        let (input, output) = (reduction.input.buffer(), reduction.output.buffer());
        self.reduce_tier(kernel_of(reduction), self.only_tier(audience), &input, &output)
    }

    /// Gives the result to each of the `audience`.
    pub(super) async fn reduce(&mut self, reduction: &Reduction, audience: Range<usize>) {
        let (mut input_room, mut result_room) = (Room::new(), Room::new());
        let (me, size, kernel) = (self.me, self.size, kernel_of(reduction));
        let input: Items = packed(&reduction.input, &mut input_room);
        let output: Option<Buffer> = audience.contains(&me).then(|| reduction.output.buffer());
        let direct: Option<Items> = output.as_ref().and_then(Items::bytes_of);
        let staged: Option<&Buffer> = output.as_ref().filter(|_| direct.is_none());
        let result: Items = direct.unwrap_or_else(|| result_room.like(&input));
        if self.is_small(input.count()) {
            let (mut operand, result) = (input.buffer(), result.buffer());
            for tier in Tiers::new(me, size, audience) {
                poll_fn(|_| self.reduce_tier(kernel, tier.clone(), &operand, &result)).await;
                operand = result.clone();
            }
        } else {
            // Each member reduces a share, and the audience gathers those.
            let each: usize = input.count().div_ceil(size).next_multiple_of(kernel.unit());
            let share =
                |member: usize| (member * each).min(input.count())..((member + 1) * each).min(input.count());
            let result_of = |member: usize| result.part(share(member));
            poll_fn(|_| self.reduce_shares(kernel, |member| input.part(share(member)), each, &result_of(me)))
                .await;
            poll_fn(|_| self.gather(None, result_of, each, audience.clone())).await;
        }
        staged.into_iter().for_each(|output| result.unpack_into(output, 0));
    }

    #[inline(always)]
    fn reduce_tier(&mut self, kernel: Kernel, tier: Tier, own: &Buffer, out: &Buffer) -> Poll<()> {
        let fold = Fold::new(kernel, tier.authors.clone(), self.me, own, out);
        let route = Route { unit: kernel.unit(), ..Route::new(own.len(), tier.readers, tier.authors) };
        self.relay(
            route,
            |_| own.clone(),
            |_| (),
            #[inline(always)]
            |notes| fold.apply(notes),
        )
    }

    #[inline(never)]
    pub(super) fn scatter_at_once(&mut self, reduction: &Reduction, shares: &Shares) -> Poll<()> {
        let Reduction { input, output, .. } = reduction;
        let longest: usize = shares.longest() * input.datatype().size();
        self.reduce_shares(
            kernel_of(reduction),
            |member| input.part(shares.of(member)),
            longest,
            &output.buffer(),
        )
    }

    pub(super) async fn reduce_scatter(&mut self, reduction: &Reduction, shares: &Shares) {
        let (mut input_room, mut result_room) = (Room::new(), Room::new());
        let (input, output) = (packed(&reduction.input, &mut input_room), reduction.output.buffer());
        let (kernel, item) = (kernel_of(reduction), reduction.input.datatype().size());
        let share = |member: usize| input.part(shares.of(member).start * item..shares.of(member).end * item);
        let result: Buffer = result_room.bytes(output.len()).buffer();
        poll_fn(|_| self.reduce_shares(kernel, share, shares.longest() * item, &result)).await;
        output.copy_from(&result);
    }

    /// Reduces everybody's `share` for us into `out`.
    #[inline(always)]
    fn reduce_shares(
        &mut self,
        kernel: Kernel,
        share: impl Fn(usize) -> Buffer,
        longest: usize,
        out: &Buffer,
    ) -> Poll<()> {
        let Tier { readers, authors } = self.only_tier(0..self.size);
        let fold = Fold::new(kernel, authors.clone(), self.me, &share(self.me), out);
        let route = Route { unit: kernel.unit(), ..Route::new(longest, readers, authors).personal() };
        self.relay(
            route,
            share,
            |_| (),
            #[inline(always)]
            |notes| fold.apply(notes),
        )
    }
}

/// In place, our share of the result would run into our share of the input.
#[inline(always)]
pub(super) fn scatters_at_once(reduction: &Reduction) -> bool {
    is_packed(reduction) && reduction.input.base() != reduction.output.base()
}

/// Whether the input, and so the output, is its own packed bytes.
#[inline(always)]
fn is_packed(reduction: &Reduction) -> bool {
    reduction.input.buffer().contiguous().is_some()
}

#[inline(always)]
fn kernel_of(reduction: &Reduction) -> Kernel {
    reduction.reducer.kernel().expect("only predefined operations suit a board")
}

/// The packed bytes of `items`: themselves, or a copy if they have gaps.
#[inline(always)]
fn packed(items: &Items, room: &mut Room) -> Items {
    let buffer: Buffer = items.buffer();
    Items::bytes_of(&buffer).unwrap_or_else(|| {
        let copy: Items = room.bytes(buffer.len());
        copy.pack_from(&buffer, 0);
        copy
    })
}

/// Combines the authors' operands, ours among them if we are one.
#[derive(Clone)]
struct Fold {
    kernel: Kernel,
    authors: Authors,
    me: usize,
    own: *const u8,
    /// It may be `own`.
    out: *mut u8,
    bytes: usize,
}

impl Fold {
    #[inline(always)]
    fn new(kernel: Kernel, authors: Authors, me: usize, own: &Buffer, out: &Buffer) -> Self {
        let bytes: usize = own.len().min(out.len());
        let (own, out) = own.contiguous().zip(out.contiguous()).expect("operands are packed");
        Self { kernel, authors, me, own, out, bytes }
    }

    #[inline(always)]
    fn apply(&self, notes: &Notes<'_>) {
        let span: Range<usize> = notes.span.start.min(self.bytes)..notes.span.end.min(self.bytes);
        let places: Range<usize> = self.authors.places.clone();
        if places.len() == 2 {
            let (left, right) =
                (self.operand(notes, places.start, &span), self.operand(notes, places.start + 1, &span));
            // SAFETY: the span is within `out` and both operands, and only our own operand can be `out`.
            return unsafe { self.kernel.combine(left, right, self.out.add(span.start), span.len()) };
        }
        self.clone().apply_in_strips(notes.clone(), span);
    }

    /// It takes copies, so that the path of two operands keeps its own in registers.
    #[inline(never)]
    fn apply_in_strips(self, notes: Notes<'_>, span: Range<usize>) {
        for strip in pieces(span, STRIP_BYTES) {
            self.subtree(&notes, self.authors.places.clone(), &strip, self.out.wrapping_add(strip.start));
        }
    }

    #[inline(always)]
    fn operand(&self, notes: &Notes<'_>, place: usize, span: &Range<usize>) -> *const u8 {
        match self.authors.member(place) {
            author if author == self.me => self.own.wrapping_add(span.start),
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
