//! Packing into the program's own buffers, natively or in external32.

use crate::{argument::Text, prelude::*};

/// The only representation that `MPI_Pack_external` and its kin take.
pub struct External32;

impl Decode<Text> for External32 {
    fn decode(name: Argument<Text>) -> Checked<Self> {
        let is_known: bool = name.decode::<&CStr>()?.to_bytes().eq_ignore_ascii_case(b"external32");
        is_known.then_some(Self).ok_or(Bad::new(
            name.name,
            Class::UnsupportedDatarep,
            "is not \"external32\"",
        ))
    }
}

/// The next `len` bytes of a packed buffer. The position moves past them.
fn advance(packed: Address, size: usize, position: &InOut<usize>, len: usize) -> Result<Buffer> {
    let start: usize = position.get()?;
    ensure!(
        start + len <= size,
        Truncate,
        "{len} bytes at position {start} reach past the packed buffer of {size}"
    );
    ensure!(len == 0 || packed.bits() != 0, Buffer, "the packed buffer is a null pointer");
    position.set(start + len)?;
    packed.offset(start.cast_signed()).buffer(len, &Datatype::BYTE)
}

pub fn pack(data: Buffer, packed: Address, size: usize, position: InOut<usize>, _: &Comm) -> Result<()> {
    advance(packed, size, &position, data.len())?.copy_from(&data);
    Ok(())
}

pub fn unpack(packed: Address, size: usize, position: InOut<usize>, data: Buffer, _: &Comm) -> Result<()> {
    data.copy_from(&advance(packed, size, &position, data.len())?);
    Ok(())
}

pub fn pack_size(count: usize, datatype: &Datatype, _: &Comm) -> Result<Option<usize>> {
    Ok(datatype.packed_size(count).ok())
}

pub fn pack_external(
    _: External32,
    data: Typed,
    packed: Address,
    size: usize,
    position: InOut<usize>,
) -> Result<()> {
    let room: Buffer = advance(packed, size, &position, data.count * data.datatype.external32_size())?;
    let mut external: Vec<u8> = vec![0; room.len()];
    data.datatype.pack_external32(&data.buffer(), &mut external);
    room.unpack(0, &external);
    Ok(())
}

pub fn unpack_external(
    _: External32,
    packed: Address,
    size: usize,
    position: InOut<usize>,
    data: Typed,
) -> Result<()> {
    let external: Buffer = advance(packed, size, &position, data.count * data.datatype.external32_size())?;
    data.datatype.unpack_external32(&external.to_vec(), &data.buffer());
    Ok(())
}

pub fn pack_external_size(_: External32, count: usize, datatype: &Datatype) -> Result<Option<usize>> {
    Ok(count.checked_mul(datatype.external32_size()))
}
