//! The part of a file that a rank sees.

use obelia_datatype::Datatype;

use super::{Direction, Items, payload::Payload, representation::Representation, selection::Selection};
use crate::{Result, ensure};

/// A view. Inside this crate, an offset in a view counts its bytes rather than its etypes.
pub struct View {
    /// Where in the file the view starts, in bytes.
    pub displacement: u64,
    /// The unit of offsets.
    pub etype: Datatype,
    /// The pattern of visible bytes, which repeats.
    pub filetype: Datatype,
    /// The name of the data representation.
    pub representation_name: String,
    pub(super) representation: Representation,
    /// The size of the etype in the file.
    unit: usize,
    /// The filetype as it lies in the file.
    pattern: Datatype,
}

impl View {
    pub(super) fn new(
        displacement: u64,
        etype: &Datatype,
        filetype: &Datatype,
        representation_name: &str,
    ) -> Result<Self> {
        let representation: Representation = Representation::named(representation_name)?;
        let (unit, pattern) = (representation.in_file(etype)?.size(), representation.in_file(filetype)?);
        ensure!(etype.is_committed(), Type, "etype is not committed");
        ensure!(filetype.is_committed(), Type, "filetype is not committed");
        ensure!(unit > 0, Type, "etype holds no data");
        ensure!(pattern.size() % unit == 0, Type, "filetype is not a whole number of etypes");
        ensure!(
            displacement.checked_add_signed(pattern.true_lb() as i64).is_some(),
            Type,
            "filetype reaches before the start of the file"
        );
        let (etype, filetype, representation_name) =
            (etype.clone(), filetype.clone(), representation_name.to_owned());
        Ok(Self { displacement, etype, filetype, representation_name, representation, unit, pattern })
    }

    /// The extent that a datatype has in the file.
    pub fn extent_of(&self, datatype: &Datatype) -> Result<isize> {
        Ok(self.representation.in_file(datatype)?.extent())
    }

    /// The position in the file of the etype at `offset`.
    pub fn position(&self, offset: usize) -> Result<u64> {
        if self.pattern.size() == 0 {
            return Ok(self.displacement);
        }
        Ok(self.select(self.bytes(offset)?, 1)?.position(0))
    }

    pub(super) fn select(&self, start: usize, len: usize) -> Result<Selection> {
        Selection::new(&self.pattern, self.displacement, start, len)
    }

    /// The bytes to write, or room for those to be read.
    pub(super) fn payload(&self, direction: Direction, items: &Items) -> Result<Payload> {
        let payload: Payload = self.representation.payload(direction, items)?;
        let (len, unit) = (payload.len(), self.unit);
        ensure!(len.is_multiple_of(unit), Io, "{len} bytes are not a whole number of etypes of {unit} bytes");
        Ok(payload)
    }

    pub(super) fn bytes(&self, etypes: usize) -> Result<usize> {
        ensure!(
            etypes <= isize::MAX as usize / self.unit,
            Arg,
            "offset {etypes} is past the end of any file"
        );
        Ok(etypes * self.unit)
    }

    /// An etype that is only begun counts as a whole one.
    pub(super) fn etypes(&self, bytes: usize) -> usize {
        bytes.div_ceil(self.unit)
    }

    /// The offset, in etypes, of the end of a file of `size` bytes.
    pub(super) fn end(&self, size: u64) -> Result<usize> {
        let first: u64 = self.displacement.saturating_add_signed(self.pattern.true_lb() as i64);
        let tiles: u64 = match u64::try_from(self.pattern.extent()) {
            Ok(extent @ 1..) => size.saturating_sub(first).div_ceil(extent),
            _ => 1,
        };
        Ok(self.etypes(self.select(0, self.pattern.packed_size(tiles as usize)?)?.bytes_below(size)))
    }
}
