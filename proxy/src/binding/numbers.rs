//! Sets of CPUs, cores or memory nodes, written as `0-3,8`.

use std::{collections::BTreeSet, fmt, ops::Deref, str::FromStr};

use serde::{Deserialize, Serialize};

use super::SyntaxError;

/// One more than the highest number; the most CPUs that Linux can be built for.
pub(super) const LIMIT: usize = 8192;

/// A set of small numbers.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Numbers(BTreeSet<usize>);

impl Numbers {
    pub(super) fn union<'a>(sets: impl IntoIterator<Item = &'a Self>) -> Self {
        sets.into_iter().flat_map(|set| set.iter().copied()).collect()
    }

    pub(super) fn within(&self, other: &Self) -> Self {
        Self(&self.0 & &other.0)
    }

    pub(super) fn singly(&self) -> Vec<Self> {
        self.iter().map(|&number| Self::from_iter([number])).collect()
    }
}

impl Deref for Numbers {
    type Target = BTreeSet<usize>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl FromIterator<usize> for Numbers {
    fn from_iter<I: IntoIterator<Item = usize>>(numbers: I) -> Self {
        Self(numbers.into_iter().collect())
    }
}

impl FromStr for Numbers {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        let range = |item: &str| {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            let (first, last): (usize, usize) = (first.parse().ok()?, last.parse().ok()?);
            (first <= last && last < LIMIT).then_some(first..=last)
        };
        let ranges: Option<Vec<_>> = text.split([',', '+']).map(range).collect();
        let ranges =
            ranges.ok_or_else(|| SyntaxError::new(text, "numbers below 8192, or ranges such as 0-3"))?;
        Ok(ranges.into_iter().flatten().collect())
    }
}

impl fmt::Display for Numbers {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbers: Vec<usize> = self.iter().copied().collect();
        let runs = numbers.chunk_by(|low, high| low + 1 == *high).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        out.write_str(&runs.collect::<Vec<_>>().join(","))
    }
}
