//! Puts, gets and accumulates: what they mean, and how they are done on memory that we can address.
#![allow(unsafe_code)]

use std::ops::Range;

use obelia_datatype::{Buffer, Builtin, Datatype, Kernel};

use super::{Control, Flavor, Shared, Window};
use crate::{Partner, Request, Result, Status, ensure, request::when};

/// The longest value that compare-and-swap takes.
const LONGEST_SWAP: usize = 32;

/// Where in a window an operation acts.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    /// In whose memory.
    pub rank: Partner,
    /// How many of the target's units from its start, or the address in a dynamic window.
    pub displacement: isize,
    /// How many items.
    pub count: usize,
    /// What each is.
    pub datatype: &'a Datatype,
}

/// What an operation does there.
#[derive(Clone)]
pub enum Effect {
    /// Stores data.
    Put(Buffer),
    /// Loads data.
    Get(Buffer),
    /// Combines data into the target, and can first fetch what was there.
    Accumulate {
        /// How they are combined.
        op: Builtin,
        /// Empty for `NoOp`.
        data: Buffer,
        /// Empty if nothing is fetched.
        previous: Buffer,
    },
    /// Stores one value if the target holds the expected one, and fetches what was there.
    CompareSwap {
        /// The value to store.
        data: Buffer,
        /// What the target must hold.
        expected: Buffer,
        /// What it held.
        previous: Buffer,
    },
}

impl Effect {
    /// Carries it out on `target`. `control` is that of the target's rank.
    #[inline(always)]
    pub(super) fn apply(&self, target: &Buffer, datatype: &Datatype, control: &Control) -> Result<()> {
        match self {
            Self::Put(data) => target.copy_from(data),
            Self::Get(into) => into.copy_from(target),
            Self::Accumulate { op, data, previous } => {
                let kernel = Kernel::new(*op, datatype)?;
                control.atomically(
                    #[inline(always)]
                    || {
                        previous.copy_from(target);
                        kernel.combine_buffers(data, target, target);
                    },
                );
            }
            Self::CompareSwap { data, expected, previous } => {
                let ([mut wanted, mut found], length) = ([[0; LONGEST_SWAP]; 2], target.len());
                expected.pack(0, &mut wanted[..length]);
                control.atomically(|| {
                    target.pack(0, &mut found[..length]);
                    if found == wanted {
                        target.copy_from(data);
                    }
                });
                previous.unpack(0, &found[..length]);
            }
        }
        Ok(())
    }

    /// Checks it against a target of `bytes` bytes.
    #[inline(always)]
    pub(super) fn check(&self, bytes: usize) -> Result<()> {
        let fits = match self {
            Self::Put(data) => data.len() <= bytes,
            Self::Get(into) => bytes <= into.len(),
            Self::Accumulate { data, previous, .. } => {
                data.len() <= bytes && (previous.is_empty() || bytes <= previous.len())
            }
            Self::CompareSwap { data, expected, previous } => {
                bytes <= LONGEST_SWAP && [data, expected, previous].iter().all(|value| value.len() == bytes)
            }
        };
        ensure!(fits, Type, "the origin's data does not match the target's {bytes} bytes");
        Ok(())
    }
}

impl Window {
    /// Starts an operation. The call that ends its epoch, or a flush, completes it.
    #[inline(always)]
    pub fn access(&self, place: Place<'_>, effect: &Effect) -> Result<()> {
        let Some(rank) = self.rank_of(place.rank)? else { return Ok(()) };
        let target = &self.0.targets[rank as usize];
        if !target.access.is_open() {
            self.0.open_on_first_use(rank)?;
        }
        let bytes = place.datatype.packed_size(place.count)?;
        effect.check(bytes)?;
        if bytes == 0 {
            return Ok(());
        }
        let offset = place.displacement.saturating_mul(target.unit as isize);
        if let (Some(_), Some(control)) = (target.base, target.control) {
            return effect.apply(
                &self.0.resolve(rank, offset, place.count, place.datatype)?,
                place.datatype,
                control,
            );
        }
        if self.0.flavor != Flavor::Dynamic {
            self.0.check_range(rank, offset, place.count, place.datatype)?;
        }
        self.0.issue(rank, offset, place, effect.clone())
    }

    /// The fast path of counters and locks: does fetch-and-op on one plain value of a target that we can
    /// address. If anything is out of the ordinary it does nothing, says so, and leaves it to [`Self::access`].
    ///
    /// # Safety
    /// Unless they are null, `data` is readable and `previous` is writable for one value.
    #[inline(always)]
    pub unsafe fn try_fetch_and_op(
        &self,
        place: Place<'_>,
        op: Builtin,
        data: *const u8,
        previous: *mut u8,
    ) -> Option<()> {
        let (Partner::Rank(rank), Some(named)) = (place.rank, place.datatype.predefined()) else {
            return None;
        };
        let (target, bytes) = (self.0.targets.get(rank as usize)?, named.size());
        let offset = usize::try_from(place.displacement).ok()?.checked_mul(target.unit)?;
        let is_plain = matches!(bytes, 4 | 8) && !named.is_padded() && !data.is_null() && !previous.is_null();
        if !is_plain || !target.access.is_open() || offset > target.size.checked_sub(bytes)? {
            return None;
        }
        let (value, kernel) = (
            std::ptr::with_exposed_provenance_mut::<u8>(target.base? + offset),
            Kernel::new(op, place.datatype).ok()?,
        );
        // SAFETY: the value was just checked to lie in the target's memory, and the caller vouches for the others.
        target.control?.atomically(
            #[inline(always)]
            || unsafe {
                if bytes == 8 {
                    previous.copy_from(value, 8)
                } else {
                    previous.copy_from(value, 4)
                }
                kernel.combine(data, value, value, bytes);
            },
        );
        Some(())
    }

    /// Starts an operation whose request completes when its local buffers may be used.
    pub fn request(&self, place: Place<'_>, effect: &Effect) -> Result<Request> {
        self.access(place, effect)?;
        let Some(rank) = self.rank_of(place.rank)? else { return Ok(Request::Done) };
        let Some(mark) = self.0.origins.lock().mark(rank) else { return Ok(Request::Done) };
        let shared = self.0.clone();
        let done = when(move || {
            shared.origins.lock().reached(rank, mark).map(|result| result.map(|()| Status::EMPTY))
        });
        Ok(Request::spawn(self.0.runtime(), self.context(), done))
    }
}

impl Shared {
    /// The memory of `count` items, `offset` bytes into a target that we can address.
    #[inline(always)]
    pub(super) fn resolve(
        &self,
        rank: u32,
        offset: isize,
        count: usize,
        datatype: &Datatype,
    ) -> Result<Buffer> {
        self.check_range(rank, offset, count, datatype)?;
        let base = self.targets[rank as usize].base.expect("only mapped targets are resolved");
        // SAFETY: the range was just checked to lie in memory that its owner opened to us.
        Ok(unsafe {
            Buffer::new(
                std::ptr::with_exposed_provenance_mut(base.wrapping_add_signed(offset)),
                count,
                datatype,
            )
        })
    }

    #[inline(always)]
    fn check_range(&self, rank: u32, offset: isize, count: usize, datatype: &Datatype) -> Result<()> {
        let span = datatype.span(count)?;
        let (start, end) = (offset.saturating_add(span.start), offset.saturating_add(span.end));
        let size = self.targets[rank as usize].size;
        let is_inside =
            start >= 0 && (end as usize <= size || self.is_attached(start as usize..end as usize));
        ensure!(is_inside, RmaRange, "bytes {start} to {end} lie outside the window of rank {rank}");
        Ok(())
    }

    /// A datatype may reach from one attached piece to another, so only its ends are checked.
    #[cold]
    fn is_attached(&self, range: Range<usize>) -> bool {
        let attached = self.attached.lock();
        let holds = |address: usize| {
            let below = &attached[..attached.partition_point(|piece| piece.start <= address)];
            below.iter().rfind(|piece| !piece.is_empty()).is_some_and(|piece| piece.contains(&address))
        };
        holds(range.start) && holds(range.end - 1)
    }
}
