//! A datatype and what can be asked of it.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, OnceLock};

use crate::error::TypeError;
use crate::layout::{Basis, Layout};
use crate::plan::{Plan, Runs};
use crate::typemap::TypeMap;
use crate::{Constructor, Predefined};

/// Walking a datatype recurses, and this many levels fit in a small thread's stack.
pub(crate) const MAX_DEPTH: usize = 512;

static LIVE: AtomicUsize = AtomicUsize::new(0);

/// How many derived datatypes exist, for the leak check.
pub fn live_datatypes() -> usize {
    LIVE.load(Relaxed)
}

fn can_leak(constructor: Option<&Constructor>) -> bool {
    !constructor.is_some_and(Constructor::is_fortran_kind)
}

/// A datatype. Cloning shares it, and touches no atomic if it is predefined. Equality is identity.
#[derive(Clone, Debug)]
pub struct Datatype(pub(crate) Kind);

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Named(Predefined),
    Derived(Arc<Derived>),
}

#[derive(Debug)]
pub(crate) struct Derived {
    pub map: TypeMap,
    layout: Layout,
    depth: usize,
    /// Absent from the types that we make for ourselves.
    constructor: Option<Constructor>,
    large_counts: bool,
    committed: AtomicBool,
    plan: OnceLock<Plan>,
}

impl Datatype {
    /// `MPI_BYTE`
    pub const BYTE: Self = Self::named(Predefined::Byte);
    /// `MPI_INT`
    pub const INT: Self = Self::named(Predefined::Int);
    /// `MPI_INT64_T`
    pub const INT64: Self = Self::named(Predefined::Int64);
    /// `MPI_UINT64_T`
    pub const UINT64: Self = Self::named(Predefined::Uint64);
    /// `MPI_DOUBLE`
    pub const DOUBLE: Self = Self::named(Predefined::Double);

    /// A predefined datatype.
    #[inline]
    pub const fn named(named: Predefined) -> Self {
        Self(Kind::Named(named))
    }

    /// Makes a derived datatype.
    pub fn new(constructor: Constructor) -> Result<Self, TypeError> {
        Self::construct(constructor, false)
    }

    /// Makes a derived datatype, noting whether the call was a large-count (`_c`) one.
    pub fn construct(constructor: Constructor, large_counts: bool) -> Result<Self, TypeError> {
        let (map, layout) = constructor.lower()?;
        let born_committed = match &constructor {
            Constructor::Dup { of } => of.is_committed(),
            other => other.is_fortran_kind(),
        };
        let datatype = Self::derive(map, layout, Some(constructor), large_counts)?;
        if born_committed {
            datatype.commit();
        }
        Ok(datatype)
    }

    /// A type for our own use, perhaps with a lower bound and an extent of its own.
    pub(crate) fn unnamed(map: TypeMap, bounds: Option<(isize, isize)>) -> Result<Self, TypeError> {
        let natural = map.layout()?;
        let layout = bounds.map_or(Ok(natural), |(lb, extent)| natural.resized(lb, extent))?;
        Self::derive(map, layout, None, false)
    }

    fn derive(
        map: TypeMap,
        layout: Layout,
        constructor: Option<Constructor>,
        large_counts: bool,
    ) -> Result<Self, TypeError> {
        let below = map.members.iter().filter_map(|member| Some(member.of.derived()?.depth)).max();
        let depth = below.unwrap_or(0) + 1;
        if depth > MAX_DEPTH {
            return Err(TypeError::TooDeep);
        }
        LIVE.fetch_add(can_leak(constructor.as_ref()).into(), Relaxed);
        let (committed, plan) = (AtomicBool::new(false), OnceLock::new());
        Ok(Self(Kind::Derived(Arc::new(Derived {
            map,
            layout,
            depth,
            constructor,
            large_counts,
            committed,
            plan,
        }))))
    }

    /// Compiles the copy plan. Nothing here requires it: the first use compiles the plan too.
    pub fn commit(&self) {
        if let Some(derived) = self.derived() {
            derived.plan();
            derived.committed.store(true, Relaxed);
        }
    }

    /// Whether the standard lets it be used in communication.
    #[inline]
    pub fn is_committed(&self) -> bool {
        self.derived().is_none_or(|derived| derived.committed.load(Relaxed))
    }

    /// Which predefined type this is, if any.
    #[inline]
    pub fn predefined(&self) -> Option<Predefined> {
        match self.0 {
            Kind::Named(named) => Some(named),
            Kind::Derived(_) => None,
        }
    }

    /// The call that made it, unless it is predefined.
    pub fn constructor(&self) -> Option<&Constructor> {
        self.derived()?.constructor.as_ref()
    }

    /// Whether a large-count call made it.
    pub fn has_large_counts(&self) -> bool {
        self.derived().is_some_and(|derived| derived.large_counts)
    }

    /// The bytes of data in one item.
    #[inline]
    pub fn size(&self) -> usize {
        match &self.0 {
            Kind::Named(named) => named.size(),
            Kind::Derived(derived) => derived.layout.size,
        }
    }

    /// The bytes of data in `count` items.
    #[inline]
    pub fn packed_size(&self, count: usize) -> Result<usize, TypeError> {
        self.size()
            .checked_mul(count)
            .filter(|&bytes| bytes <= isize::MAX as usize)
            .ok_or(TypeError::TooLarge)
    }

    /// The lower bound.
    #[inline]
    pub fn lb(&self) -> isize {
        self.layout().lb()
    }

    /// The distance from one item to the next.
    #[inline]
    pub fn extent(&self) -> isize {
        self.layout().extent()
    }

    /// The displacement of the lowest byte of data.
    pub fn true_lb(&self) -> isize {
        self.layout().data.0
    }

    /// The distance from the lowest byte of data to the end of the highest.
    pub fn true_extent(&self) -> isize {
        self.layout().data.1 - self.true_lb()
    }

    /// The displacements within which the data of `count` items lies.
    #[inline(always)]
    pub fn span(&self, count: usize) -> Result<Range<isize>, TypeError> {
        if matches!(self.0, Kind::Named(named) if !named.is_padded()) {
            return Ok(0..self.packed_size(count)? as isize);
        }
        let (start, end) = self.layout().repeated(0, count, self.extent())?.data;
        Ok(start..end)
    }

    /// Whether, in `count` items, each byte lies above the one packed before it.
    pub fn is_ascending(&self, count: usize) -> bool {
        self.layout().repeated(0, count, self.extent()).is_ok_and(|all| all.ascending)
    }

    /// The one predefined type that all its data consists of, if there is one.
    #[inline]
    pub fn basic(&self) -> Option<Predefined> {
        match self.layout().basis {
            Basis::Only(named) => Some(named),
            Basis::Nothing | Basis::Mixed => None,
        }
    }

    /// Whether any number of items are, from `true_lb` on, the same bytes in memory as when packed.
    #[inline]
    pub fn is_contiguous(&self) -> bool {
        match &self.0 {
            Kind::Named(named) => !named.is_padded(),
            Kind::Derived(derived) => derived.plan().is_run() && self.extent() == self.size() as isize,
        }
    }

    /// Where `len` packed bytes from `offset` lie among items laid end to end from displacement 0.
    pub fn runs(&self, offset: usize, len: usize) -> Runs<'_> {
        Runs::new(self.plan(), self.extent(), offset, len)
    }

    #[inline]
    pub(crate) fn derived(&self) -> Option<&Derived> {
        match &self.0 {
            Kind::Named(_) => None,
            Kind::Derived(derived) => Some(derived),
        }
    }

    #[inline]
    pub(crate) fn layout(&self) -> &Layout {
        static LAYOUTS: [Layout; Predefined::ALL.len()] = {
            let mut layouts = [Layout::EMPTY; Predefined::ALL.len()];
            let mut index = 0;
            while index < layouts.len() {
                layouts[index] = Layout::of(Predefined::ALL[index]);
                index += 1;
            }
            layouts
        };
        match &self.0 {
            Kind::Named(named) => &LAYOUTS[*named as usize],
            Kind::Derived(derived) => &derived.layout,
        }
    }

    /// The same type map as a derived type. That of a predefined type is made once, and is no leak.
    pub(crate) fn as_derived(&self) -> Arc<Derived> {
        static COPIES: [OnceLock<Datatype>; Predefined::ALL.len()] = [const { OnceLock::new() }; _];
        let copy = || {
            let copy =
                Self::new(Constructor::Dup { of: self.clone() }).expect("a predefined type can be copied");
            LIVE.fetch_sub(1, Relaxed);
            copy
        };
        match &self.0 {
            Kind::Named(named) => COPIES[*named as usize].get_or_init(copy).as_derived(),
            Kind::Derived(derived) => derived.clone(),
        }
    }

    pub(crate) fn plan(&self) -> &Plan {
        static PLANS: LazyLock<[Plan; Predefined::ALL.len()]> =
            LazyLock::new(|| std::array::from_fn(|index| Plan::of(Predefined::ALL[index])));
        match &self.0 {
            Kind::Named(named) => &PLANS[*named as usize],
            Kind::Derived(derived) => derived.plan(),
        }
    }
}

impl Derived {
    pub fn extent(&self) -> isize {
        self.layout.extent()
    }

    #[inline]
    pub fn plan(&self) -> &Plan {
        self.plan.get_or_init(|| Plan::compile(&self.map))
    }
}

impl Drop for Derived {
    fn drop(&mut self) {
        LIVE.fetch_sub(can_leak(self.constructor.as_ref()).into(), Relaxed);
    }
}

impl PartialEq for Datatype {
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Kind::Named(ours), Kind::Named(theirs)) => ours == theirs,
            (Kind::Derived(ours), Kind::Derived(theirs)) => Arc::ptr_eq(ours, theirs),
            _ => false,
        }
    }
}
