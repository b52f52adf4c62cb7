//! The bytes of a file that an access touches.

use std::ops::Range;

use obelia_datatype::{Constructor, Datatype};
use zerocopy::{FromBytes, IntoBytes};

use crate::{Class, Error, Result, ensure};

/// How many runs are looked at to judge all of them.
const SAMPLE_RUNS: usize = 32;

/// A range of the packed bytes of a pattern that is repeated along the file.
///
/// All its positions are known to lie between zero and the largest `MPI_Offset`.
#[derive(Clone, Debug)]
pub(super) struct Selection {
    pattern: Datatype,
    /// The position that the pattern's displacements count from.
    origin: u64,
    packed: Range<usize>,
}

/// What the first runs of a selection are like.
#[derive(Clone, Copy)]
pub(super) struct Grain {
    pub(super) runs: usize,
    /// The mean length of a run.
    pub(super) length: usize,
    /// The mean length of a run and the gap after it.
    pub(super) period: u64,
}

impl Selection {
    pub(super) const EMPTY: Self = Self { pattern: Datatype::BYTE, origin: 0, packed: 0..0 };

    pub(super) fn new(pattern: &Datatype, origin: u64, start: usize, len: usize) -> Result<Self> {
        if len == 0 {
            return Ok(Self::EMPTY);
        }
        ensure!(pattern.size() > 0, Io, "the view's filetype holds no data");
        let selection: Self =
            Self { pattern: pattern.clone(), origin, packed: start..start.saturating_add(len) };
        let is_position =
            |at: isize| origin.checked_add_signed(at as i64).is_some_and(|at| at <= i64::MAX as u64);
        let fits: bool = pattern
            .span(selection.tiles().end)
            .is_ok_and(|span| is_position(span.start) && is_position(span.end));
        ensure!(fits, Arg, "the access reaches outside the positions that a file can have");
        Ok(selection)
    }

    pub(super) fn len(&self) -> usize {
        self.packed.len()
    }

    /// The position and length of each run, in packed order.
    pub(super) fn runs(&self) -> impl Iterator<Item = (u64, usize)> {
        self.pattern.runs(self.packed.start, self.len()).map(|run| (self.place(run.at), run.len))
    }

    pub(super) fn grain(&self) -> Grain {
        let sample = self.runs().take(SAMPLE_RUNS);
        let (runs, bytes) = sample.fold((0, 0), |(runs, bytes), (_, len)| (runs + 1, bytes + len));
        let Range { start, end } = self.part(0..bytes).bounds();
        Grain { runs, length: bytes / runs.max(1), period: (end - start) / runs.max(1) as u64 }
    }

    /// Whether each byte lies above the one before, as it does in all but unusual views.
    pub(super) fn is_ascending(&self) -> bool {
        self.pattern.is_ascending(self.tiles().len())
    }

    /// Positions that enclose all its bytes; tightly if it ascends.
    pub(super) fn bounds(&self) -> Range<u64> {
        match self.len() {
            0 => 0..0,
            len if self.is_ascending() => self.position(0)..self.position(len - 1) + 1,
            _ => self
                .pattern
                .span(self.tiles().end)
                .map_or(0..0, |span| self.place(span.start)..self.place(span.end)),
        }
    }

    /// The position of one of its bytes.
    pub(super) fn position(&self, index: usize) -> u64 {
        self.pattern.runs(self.packed.start + index, 1).next().map_or(self.origin, |run| self.place(run.at))
    }

    /// How many bytes of an ascending selection lie below a position.
    pub(super) fn bytes_below(&self, position: u64) -> usize {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle: usize = low.midpoint(high);
            (low, high) = if self.position(middle) < position { (middle + 1, high) } else { (low, middle) };
        }
        low
    }

    /// Which bytes of an ascending selection lie within some positions.
    pub(super) fn overlap(&self, positions: &Range<u64>) -> Range<usize> {
        self.bytes_below(positions.start)..self.bytes_below(positions.end)
    }

    /// Some of its bytes.
    pub(super) fn part(&self, bytes: Range<usize>) -> Self {
        assert!(bytes.start <= bytes.end && bytes.end <= self.len());
        Self { packed: self.packed.start + bytes.start..self.packed.start + bytes.end, ..self.clone() }
    }

    /// The pattern, its origin, the number of repetitions up to our end, and our first packed byte.
    pub(super) fn tiling(&self) -> (&Datatype, u64, usize, usize) {
        (&self.pattern, self.origin, self.tiles().end, self.packed.start)
    }

    fn tiles(&self) -> Range<usize> {
        self.packed.start / self.pattern.size()..self.packed.end.div_ceil(self.pattern.size())
    }

    fn place(&self, displacement: isize) -> u64 {
        self.origin.wrapping_add_signed(displacement as i64)
    }
}

/// Describes parts of one selection to other ranks.
pub(super) struct Describer {
    /// The encoding of the whole pattern, if it is regular enough to be short.
    pattern: Option<Vec<u8>>,
}

/// The origin, the first packed byte, their number, and the length of the encoded pattern that follows.
type Header = [usize; 4];

impl Describer {
    const SHORT_PATTERN_BYTES: usize = 4096;

    pub(super) fn new(whole: &Selection) -> Self {
        Self {
            pattern: Some(whole.pattern.encode())
                .filter(|encoded| encoded.len() <= Self::SHORT_PATTERN_BYTES),
        }
    }

    /// An irregular pattern is cut down to the runs of this part, so that nobody is sent all of it.
    pub(super) fn describe(&self, part: &Selection) -> Result<Vec<u8>> {
        let message = |origin: u64, start: usize, pattern: &[u8]| {
            let header: Header = [origin as usize, start, part.len(), pattern.len()];
            [header.as_bytes(), pattern].concat()
        };
        if let Some(pattern) = &self.pattern {
            return Ok(message(part.origin, part.packed.start, pattern));
        }
        let blocks: Vec<(usize, isize)> = part.runs().map(|(at, len)| (len, at as isize)).collect();
        Ok(message(0, 0, &Datatype::new(Constructor::Hindexed { blocks, of: Datatype::BYTE })?.encode()))
    }

    /// The selection that a message starts by describing, and the rest of the message.
    pub(super) fn read(message: &[u8]) -> Result<(Selection, &[u8])> {
        let malformed = || Error::new(Class::Intern, "another rank described its part of the file wrongly");
        let ([origin, start, len, pattern_len], rest) =
            Header::read_from_prefix(message).map_err(|_| malformed())?;
        let (pattern, rest) = rest.split_at_checked(pattern_len).ok_or_else(malformed)?;
        Ok((Selection::new(&Datatype::decode(pattern)?, origin as u64, start, len)?, rest))
    }
}
