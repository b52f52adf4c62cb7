//! The memory that collectives work on: the program's buffers, cut into blocks, and scratch space.
#![allow(unsafe_code)]

use std::{mem::MaybeUninit, ops::Range};

use obelia_datatype::{Buffer, Datatype, Storage};

/// An array of items of one datatype. Unlike a [`Buffer`], it can be cut between any two of them.
#[derive(Clone, Debug)]
pub struct Items {
    base: *mut u8,
    count: usize,
    datatype: Datatype,
}

// SAFETY: whoever makes the items vouches for their memory, whichever thread uses it.
unsafe impl Send for Items {}
// SAFETY: as for `Send`.
unsafe impl Sync for Items {}

impl Items {
    /// Stands for an argument that is ignored at this rank.
    pub const NONE: Self = Self { base: std::ptr::dangling_mut(), count: 0, datatype: Datatype::BYTE };

    /// `count` items, with displacements counted from `base`.
    ///
    /// # Safety
    /// As for [`Buffer::new`].
    #[inline(always)]
    pub unsafe fn new(base: *mut u8, count: usize, datatype: Datatype) -> Self {
        Self { base, count, datatype }
    }

    /// The bytes of a buffer, if they are adjacent.
    #[inline(always)]
    pub(super) fn bytes_of(buffer: &Buffer) -> Option<Self> {
        Some(Self { base: buffer.contiguous()?, count: buffer.len(), datatype: Datatype::BYTE })
    }

    #[inline(always)]
    pub(super) fn base(&self) -> *mut u8 {
        self.base
    }

    #[inline(always)]
    pub(super) fn count(&self) -> usize {
        self.count
    }

    #[inline(always)]
    pub(super) fn datatype(&self) -> &Datatype {
        &self.datatype
    }

    /// The size when packed.
    #[inline(always)]
    pub(super) fn bytes(&self) -> usize {
        self.count * self.datatype.size()
    }

    #[inline(always)]
    pub(super) fn slice(&self, range: Range<usize>) -> Self {
        Self { base: self.start_of(&range), count: range.len(), datatype: self.datatype.clone() }
    }

    /// The items in `range`, as a message.
    #[inline(always)]
    pub(super) fn part(&self, range: Range<usize>) -> Buffer {
        // SAFETY: the range is within the memory that our maker vouched for.
        unsafe { Buffer::new(self.start_of(&range), range.len(), &self.datatype) }
    }

    /// All the items, as a message.
    #[inline(always)]
    pub(super) fn buffer(&self) -> Buffer {
        // SAFETY: our maker vouched for this memory.
        unsafe { Buffer::new(self.base, self.count, &self.datatype) }
    }

    /// Copies `source` over our first items, unless they are the same.
    #[inline(always)]
    pub(super) fn assign(&self, source: &Self) {
        if self.base != source.base {
            self.buffer().copy_from(&source.buffer());
        }
    }

    /// Fills these bytes with those of `buffer` from `offset` on.
    pub(super) fn pack_from(&self, buffer: &Buffer, offset: usize) {
        assert!(self.datatype == Datatype::BYTE);
        // SAFETY: we are `count` adjacent bytes of scratch space.
        unsafe { buffer.pack_to(offset, self.base, self.count) }
    }

    /// Stores these bytes in `buffer` from `offset` on.
    pub(super) fn unpack_into(&self, buffer: &Buffer, offset: usize) {
        assert!(self.datatype == Datatype::BYTE);
        // SAFETY: we are `count` adjacent bytes of scratch space.
        unsafe { buffer.unpack_from(offset, self.base, self.count) }
    }

    #[inline(always)]
    fn start_of(&self, range: &Range<usize>) -> *mut u8 {
        assert!(range.start <= range.end && range.end <= self.count);
        self.base.wrapping_offset((range.start as isize).wrapping_mul(self.datatype.extent()))
    }
}

/// One block of memory for each rank or neighbour.
#[derive(Clone, Debug)]
pub enum Blocks {
    /// Blocks of one size, one after another.
    Even {
        /// The items of all the blocks.
        all: Items,
        /// How many are in each.
        each: usize,
    },
    /// Those of the `v` and `w` forms.
    Uneven(Vec<Buffer>),
}

impl Blocks {
    /// Stands for even blocks that are ignored at this rank.
    pub const NONE: Self = Self::Even { all: Items::NONE, each: 0 };

    #[inline(always)]
    pub(super) fn is_even(&self) -> bool {
        matches!(self, Self::Even { .. })
    }

    #[inline(always)]
    pub(super) fn get(&self, index: usize) -> Buffer {
        match self {
            Self::Even { all, each } => all.part(index * each..(index + 1) * each),
            Self::Uneven(blocks) => blocks[index].clone(),
        }
    }

    /// The size of each even block of a gather or scatter. Only the root has the blocks, and only it may be in place.
    #[inline(always)]
    pub(super) fn size_of_each(&self, own: Option<&Buffer>) -> usize {
        own.map_or_else(|| self.longest(), Buffer::len)
    }

    /// The packed size of the largest block.
    #[inline(always)]
    pub(super) fn longest(&self) -> usize {
        match self {
            Self::Even { all, each } => each * all.datatype.size(),
            Self::Uneven(blocks) => blocks.iter().map(Buffer::len).max().unwrap_or(0),
        }
    }
}

/// How an array is divided among the ranks, in their order.
#[derive(Clone, Debug)]
pub enum Shares {
    /// Each gets this many items.
    Even(usize),
    /// Each share ends at this item.
    Ends(Vec<usize>),
}

impl Shares {
    /// The items of `rank`.
    #[inline(always)]
    pub fn of(&self, rank: usize) -> Range<usize> {
        match self {
            Self::Even(each) => rank * each..(rank + 1) * each,
            Self::Ends(ends) => rank.checked_sub(1).map_or(0, |before| ends[before])..ends[rank],
        }
    }

    /// The number of items in the largest.
    #[inline(always)]
    pub(super) fn longest(&self) -> usize {
        match self {
            Self::Even(each) => *each,
            Self::Ends(ends) => (0..ends.len()).map(|rank| self.of(rank).len()).max().unwrap_or(0),
        }
    }

    /// Cuts `items` into the blocks of `ranks` ranks.
    pub(super) fn cut(&self, items: &Items, ranks: usize) -> Blocks {
        match self {
            &Self::Even(each) => Blocks::Even { all: items.clone(), each },
            Self::Ends(_) => Blocks::Uneven((0..ranks).map(|rank| items.part(self.of(rank))).collect()),
        }
    }
}

/// Scratch space. A few items fit inside it, so that small collectives allocate nothing.
///
/// What it hands out lasts until it is asked again, moved or dropped. An algorithm keeps it in a local
/// variable and awaits all its transfers before it returns.
pub(super) struct Room {
    inside: MaybeUninit<[u128; 8]>,
    outside: Option<Storage>,
}

impl Room {
    #[inline(always)]
    pub fn new() -> Self {
        Self { inside: MaybeUninit::uninit(), outside: None }
    }

    /// Uninitialized items, laid out as a user's operation expects to find them.
    pub fn items(&mut self, count: usize, datatype: &Datatype) -> Items {
        let fits: bool = count.saturating_mul(datatype.extent().unsigned_abs()) <= size_of_val(&self.inside);
        let base: *mut u8 = if fits && datatype.predefined().is_some() {
            self.inside.as_mut_ptr().cast()
        } else {
            self.outside
                .insert(Storage::new(count, datatype).expect("there is memory for a collective"))
                .base()
        };
        Items { base, count, datatype: datatype.clone() }
    }

    /// As many uninitialized items as `model` has, of its type.
    pub fn like(&mut self, model: &Items) -> Items {
        self.items(model.count, &model.datatype)
    }

    pub fn bytes(&mut self, count: usize) -> Items {
        self.items(count, &Datatype::BYTE)
    }
}

/// The bytes of `span` that `buffer` has.
#[inline(always)]
pub(super) fn within(buffer: &Buffer, span: &Range<usize>) -> Range<usize> {
    span.start.min(buffer.len())..span.end.min(buffer.len())
}

/// Copies the packed bytes in `span`, as far as both buffers have them.
#[inline(always)]
pub(super) fn copy_span(to: &Buffer, from: &Buffer, span: &Range<usize>) {
    let span: Range<usize> = within(to, &within(from, span));
    match (to.contiguous(), from.contiguous()) {
        // SAFETY: the span is within both buffers, which the standard does not let overlap.
        (Some(to), _) => unsafe { from.pack_to(span.start, to.wrapping_add(span.start), span.len()) },
        // SAFETY: as above.
        (_, Some(from)) => unsafe { to.unpack_from(span.start, from.wrapping_add(span.start), span.len()) },
        (None, None) => copy_staged(to, from, span),
    }
}

#[inline(never)]
fn copy_staged(to: &Buffer, from: &Buffer, span: Range<usize>) {
    let mut stage: [u8; 2048] = [0; _];
    for piece in pieces(span, stage.len()) {
        from.pack(piece.start, &mut stage[..piece.len()]);
        to.unpack(piece.start, &stage[..piece.len()]);
    }
}

/// Cuts `whole` into pieces of `size`, of which the last may be shorter.
#[inline(always)]
pub(super) fn pieces(whole: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let end: usize = whole.end;
    whole.step_by(size).map(move |start| start..end.min(start + size))
}
