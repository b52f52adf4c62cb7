//! The size and bounds of a datatype, by the standard's rules.

use crate::error::{TypeError, add, scale};
use crate::predefined::{Class, Predefined};

/// One end of a datatype.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bound {
    pub at: isize,
    /// Set by a resize or a marker. Such a bound overrides those that data alone would give.
    pub explicit: bool,
}

/// Which predefined types a datatype's data consists of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Basis {
    Nothing,
    Only(Predefined),
    Mixed,
}

/// A summary of a type map. Every distance between two of its bounds fits in an `isize`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub size: usize,
    pub elements: usize,
    pub external32_size: usize,
    pub basis: Basis,
    pub alignment: usize,
    pub lower: Option<Bound>,
    pub upper: Option<Bound>,
    /// The first byte of data and the end of the last; both zero if there is none.
    pub data: (isize, isize),
    /// Whether each byte lies above the one packed before it.
    pub ascending: bool,
}

impl Layout {
    pub const EMPTY: Self = Self {
        size: 0,
        elements: 0,
        external32_size: 0,
        basis: Basis::Nothing,
        alignment: 1,
        lower: None,
        upper: None,
        data: (0, 0),
        ascending: true,
    };

    pub const fn of(named: Predefined) -> Self {
        let (elements, end) = match (named, named.class()) {
            (Predefined::Lb, _) => {
                return Self { lower: Some(Bound { at: 0, explicit: true }), ..Self::EMPTY };
            }
            (Predefined::Ub, _) => {
                return Self { upper: Some(Bound { at: 0, explicit: true }), ..Self::EMPTY };
            }
            (_, Class::Pair(value, index)) => (2, value.size().next_multiple_of(index.size()) + index.size()),
            _ => (1, named.size()),
        };
        Self {
            size: named.size(),
            elements,
            external32_size: named.external32_size(),
            basis: Basis::Only(named),
            alignment: named.alignment(),
            lower: Some(Bound { at: 0, explicit: false }),
            upper: Some(Bound { at: end.next_multiple_of(named.alignment()) as isize, explicit: false }),
            data: (0, end as isize),
            ascending: true,
        }
    }

    #[inline]
    pub fn lb(&self) -> isize {
        self.lower.or(self.upper).map_or(0, |bound| bound.at)
    }

    #[inline]
    pub fn extent(&self) -> isize {
        self.upper.map_or(0, |upper| upper.at - self.lb())
    }

    /// `count` copies, the first at `start` and each `stride` bytes after the one before.
    pub fn repeated(&self, start: isize, count: usize, stride: isize) -> Result<Self, TypeError> {
        let Some(steps) = count.checked_sub(1) else { return Ok(Self::EMPTY) };
        let last = add(start, scale(steps, stride)?)?;
        let (low, high) = (start.min(last), start.max(last));
        let moved = |bound: Option<Bound>, by: isize| -> Result<Option<Bound>, TypeError> {
            bound.map(|bound| Ok(Bound { at: add(bound.at, by)?, ..bound })).transpose()
        };
        Self {
            size: scale(count, self.size as isize)? as usize,
            elements: count * self.elements,
            external32_size: count * self.external32_size,
            lower: moved(self.lower, low)?,
            upper: moved(self.upper, high)?,
            data: if self.size == 0 { (0, 0) } else { (add(self.data.0, low)?, add(self.data.1, high)?) },
            ascending: self.ascending
                && (count == 1 || self.size == 0 || stride >= self.data.1 - self.data.0),
            ..*self
        }
        .checked()
    }

    /// This type map followed by another.
    pub fn joined(&self, other: &Self) -> Result<Self, TypeError> {
        let (basis, data) = match (self.basis, other.basis) {
            (Basis::Nothing, _) => (other.basis, other.data),
            (_, Basis::Nothing) => (self.basis, self.data),
            (ours, theirs) => (
                if ours == theirs { ours } else { Basis::Mixed },
                (self.data.0.min(other.data.0), self.data.1.max(other.data.1)),
            ),
        };
        Self {
            size: add(self.size as isize, other.size as isize)? as usize,
            elements: self.elements + other.elements,
            external32_size: self.external32_size + other.external32_size,
            basis,
            alignment: self.alignment.max(other.alignment),
            lower: self.lower.into_iter().chain(other.lower).min_by_key(|bound| (!bound.explicit, bound.at)),
            upper: self.upper.into_iter().chain(other.upper).max_by_key(|bound| (bound.explicit, bound.at)),
            data,
            ascending: self.ascending
                && other.ascending
                && (self.size == 0 || other.size == 0 || self.data.1 <= other.data.0),
        }
        .checked()
    }

    /// With the extent rounded up to the alignment, as C does for a struct.
    pub fn padded(self) -> Result<Self, TypeError> {
        let Some(Bound { at, explicit: false }) = self.upper else { return Ok(self) };
        let padding = self.extent().wrapping_neg().rem_euclid(self.alignment as isize);
        Self { upper: Some(Bound { at: add(at, padding)?, explicit: false }), ..self }.checked()
    }

    pub fn resized(self, lb: isize, extent: isize) -> Result<Self, TypeError> {
        let explicit = |at: isize| Some(Bound { at, explicit: true });
        Ok(Self { lower: explicit(lb), upper: explicit(add(lb, extent)?), ..self })
    }

    fn checked(self) -> Result<Self, TypeError> {
        let extent = self.upper.map_or(Some(0), |upper| upper.at.checked_sub(self.lb()));
        extent.and(self.data.1.checked_sub(self.data.0)).map(|_| self).ok_or(TypeError::TooLarge)
    }
}
