//! Datatypes: their handles, and the questions that one can answer.

mod constructors;
mod contents;
mod packing;

pub use constructors::*;
pub use contents::*;
use obelia_datatype::{Constructor, Predefined};
pub use packing::*;

use super::environment::with_length;
use crate::prelude::*;

object!(
    Datatype,
    kind::Datatype,
    predefined: |handle| {
        let (_, name) = named_handles().find(|(known, _)| *known == handle)?;
        Predefined::ALL.iter().copied().find(|named| named.name() == name).map(Datatype::named)
    },
    canonical: |datatype| match datatype.predefined() {
        Some(named) => named_handles().find(|(_, name)| *name == named.name()).map(|(handle, _)| handle),
        None if is_fortran_kind(datatype) => handle::find(|known: &Datatype| known == datatype),
        None => None,
    },
);

/// The ABI's datatypes, and the extensions of MPICH's that prebuilt programs such as mpi4py use.
fn named_handles() -> impl Iterator<Item = (Handle<kind::Datatype>, &'static str)> {
    let extensions = [(0x4c00_0246, Predefined::Float16), (0x4c00_024c, Predefined::Bfloat16)];
    let offered = extensions.into_iter().filter(|_| cfg!(abi = "mpich"));
    abi::DATATYPES.iter().copied().chain(offered.map(|(bits, named)| (Handle::from_bits(bits), named.name())))
}

fn is_fortran_kind(datatype: &Datatype) -> bool {
    datatype.constructor().is_some_and(Constructor::is_fortran_kind)
}

/// Gives one of the program's callbacks a handle of `datatype`: the one that it knows, unless that has been freed.
pub fn with_handle<T>(
    known: Handle<kind::Datatype>,
    datatype: &Datatype,
    call: impl FnOnce(Handle<kind::Datatype>) -> T,
) -> T {
    if handle::get(known) == Some(datatype) {
        return call(known);
    }
    let lent: Handle<kind::Datatype> = handle::insert(datatype.clone());
    let result: T = call(lent);
    handle::retire::<Datatype>(lent);
    result
}

pub fn type_commit(datatype: &mut Handle<kind::Datatype>) -> Result<()> {
    Argument { value: *datatype, name: "datatype" }.decode::<&Datatype>()?.commit();
    Ok(())
}

pub fn type_free(datatype: &mut Handle<kind::Datatype>) -> Result<()> {
    ensure!(!handle::get(*datatype).is_some_and(is_fortran_kind), Type, "argument datatype is predefined");
    handle::release::<Datatype>(datatype).map(drop)
}

pub fn type_size(datatype: &Datatype) -> Result<Option<usize>> {
    Ok(Some(datatype.size()))
}

pub fn type_get_extent(datatype: &Datatype) -> Result<(isize, isize)> {
    Ok((datatype.lb(), datatype.extent()))
}

pub fn type_get_true_extent(datatype: &Datatype) -> Result<(isize, isize)> {
    Ok((datatype.true_lb(), datatype.true_extent()))
}

#[cfg(abi = "mpich")]
pub fn type_extent(datatype: &Datatype) -> Result<isize> {
    Ok(datatype.extent())
}

#[cfg(abi = "mpich")]
pub fn type_lb(datatype: &Datatype) -> Result<isize> {
    Ok(datatype.lb())
}

#[cfg(abi = "mpich")]
pub fn type_ub(datatype: &Datatype) -> Result<isize> {
    Ok(datatype.lb() + datatype.extent())
}

pub fn type_get_name(datatype: Option<Ref<Datatype>>) -> Result<(String, usize)> {
    let Some(datatype) = datatype else { return Ok(with_length("MPI_DATATYPE_NULL".to_owned())) };
    let name: String =
        datatype.name().unwrap_or_else(|| datatype.predefined().map_or("", Predefined::name).to_owned());
    let length: usize = name.len().min(abi::MAX_OBJECT_NAME as usize - 1);
    Ok((name, length))
}

pub fn type_set_name(datatype: Ref<Datatype>, name: String) -> Result<()> {
    datatype.set_name(name.trim_end_matches(' ').to_owned());
    Ok(())
}

pub fn get_address(location: Address) -> Result<isize> {
    Ok(location.bits().cast_signed())
}

pub fn aint_add(base: isize, displacement: isize) -> isize {
    base.wrapping_add(displacement)
}

pub fn aint_diff(address: isize, base: isize) -> isize {
    address.wrapping_sub(base)
}

pub fn get_count(status: &Status, datatype: &Datatype) -> Result<Option<usize>> {
    let bytes: usize = status.bytes();
    Ok(bytes.is_multiple_of(datatype.size()).then(|| bytes / datatype.size().max(1)))
}

pub fn get_elements(status: &Status, datatype: &Datatype) -> Result<Option<usize>> {
    Ok(datatype.elements_in(status.bytes()))
}

pub fn status_set_elements(status: &mut Status, datatype: &Datatype, elements: usize) -> Result<()> {
    let Some(bytes) = datatype.bytes_of(elements).filter(|&bytes| bytes <= isize::MAX as usize) else {
        fail!(Count, "no message of this datatype has {elements} elements");
    };
    status.set_bytes(bytes);
    Ok(())
}
