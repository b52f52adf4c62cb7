//! Files: opening them, their views and their pointers.

mod access;
mod representation;

use std::path::PathBuf;

pub use access::*;
use obelia_mpi::file::{self, AccessMode, File, Pointer, View, Whence};
pub use representation::*;

use crate::prelude::*;

object!(File, kind::File, context: File::context);

enumeration!(Whence, Class::Arg, {
    Whence::Start => abi::SEEK_SET,
    Whence::Current => abi::SEEK_CUR,
    Whence::End => abi::SEEK_END,
});

const MODES: [(AccessMode, c_int); 9] = [
    (AccessMode::RDONLY, abi::MODE_RDONLY),
    (AccessMode::WRONLY, abi::MODE_WRONLY),
    (AccessMode::RDWR, abi::MODE_RDWR),
    (AccessMode::CREATE, abi::MODE_CREATE),
    (AccessMode::EXCL, abi::MODE_EXCL),
    (AccessMode::DELETE_ON_CLOSE, abi::MODE_DELETE_ON_CLOSE),
    (AccessMode::UNIQUE_OPEN, abi::MODE_UNIQUE_OPEN),
    (AccessMode::SEQUENTIAL, abi::MODE_SEQUENTIAL),
    (AccessMode::APPEND, abi::MODE_APPEND),
];

impl Decode<c_int> for AccessMode {
    fn decode(amode: Argument<c_int>) -> Checked<Self> {
        let mode: Self =
            MODES.iter().filter(|(_, bit)| amode.value & bit != 0).map(|(flag, _)| *flag).collect();
        if bits(mode) == amode.value { Ok(mode) } else { Err(amode.refuse(Class::Amode, "has unknown bits")) }
    }
}

fn bits(mode: AccessMode) -> c_int {
    MODES.iter().filter(|(flag, _)| mode.contains(*flag)).map(|(_, bit)| bit).sum()
}

pub fn file_open(comm: &Comm, name: PathBuf, mode: AccessMode, info: Info) -> Result<File> {
    File::open(comm, &name, mode, &info)
}

/// A file that fails to close keeps its handle, so that its own error handler hears of it.
pub fn file_close(file: &mut Handle<kind::File>) -> Result<()> {
    Argument { value: *file, name: "fh" }.decode::<&File>()?.close()?;
    handle::release::<File>(file).map(drop)
}

pub fn file_delete(name: PathBuf, _: Info) -> Result<()> {
    file::delete(&name)
}

pub fn file_set_size(file: &File, size: u64) -> Result<()> {
    file.set_size(size)
}

pub fn file_preallocate(file: &File, size: u64) -> Result<()> {
    file.preallocate(size)
}

pub fn file_get_size(file: &File) -> Result<u64> {
    file.size()
}

pub fn file_get_group(file: &File) -> Result<Group> {
    Ok(file.group().clone())
}

pub fn file_get_amode(file: &File) -> Result<c_int> {
    Ok(bits(file.mode()))
}

pub fn file_set_info(file: &File, info: Info) -> Result<()> {
    file.set_hints(&info);
    Ok(())
}

pub fn file_get_info(file: &File) -> Result<Info> {
    Ok(file.hints())
}

pub fn file_set_atomicity(file: &File, is_atomic: bool) -> Result<()> {
    file.set_atomic(is_atomic)
}

pub fn file_get_atomicity(file: &File) -> Result<bool> {
    Ok(file.is_atomic())
}

pub fn file_sync(file: &File) -> Result<()> {
    file.sync()
}

pub fn file_set_view(
    file: &File,
    displacement: i64,
    etype: &Datatype,
    filetype: &Datatype,
    representation: String,
    info: Info,
) -> Result<()> {
    ensure!(
        displacement >= 0 || displacement == abi::DISPLACEMENT_CURRENT,
        Arg,
        "argument disp ({displacement}) is negative"
    );
    file.set_view(displacement.try_into().ok(), etype, filetype, &representation)?;
    file_set_info(file, info)
}

pub fn file_get_view(file: &File) -> Result<(u64, Datatype, Datatype, String)> {
    let view: &View = &file.view();
    Ok((view.displacement, view.etype.clone(), view.filetype.clone(), view.representation_name.clone()))
}

pub fn file_get_byte_offset(file: &File, offset: usize) -> Result<u64> {
    file.view().position(offset)
}

pub fn file_get_type_extent(file: &File, datatype: &Datatype) -> Result<isize> {
    file.view().extent_of(datatype)
}

pub fn file_seek(file: &File, offset: isize, whence: Whence) -> Result<()> {
    file.seek(Pointer::Individual, offset, whence)
}

pub fn file_seek_shared(file: &File, offset: isize, whence: Whence) -> Result<()> {
    file.seek(Pointer::Shared, offset, whence)
}

pub fn file_get_position(file: &File) -> Result<usize> {
    file.position(Pointer::Individual)
}

pub fn file_get_position_shared(file: &File) -> Result<usize> {
    file.position(Pointer::Shared)
}
