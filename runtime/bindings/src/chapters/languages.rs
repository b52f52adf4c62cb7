//! Handles and statuses as other languages have them, and what a program can ask about the ABI.

use crate::{handle::Kind, prelude::*};

/// The sizes of Fortran's default types, as gfortran has them and our datatypes assume.
const FORTRAN_SIZES: [(&str, &str); 4] = [
    ("mpi_logical_size", "4"),
    ("mpi_integer_size", "4"),
    ("mpi_real_size", "4"),
    ("mpi_double_precision_size", "8"),
];
const OPTIONAL_FORTRAN_TYPES: &str = "logical1 logical2 logical4 logical8 logical16 integer1 integer2 integer4 \
    integer8 integer16 real2 real4 real8 real16 complex4 complex8 complex16 complex32 double_complex";

#[cfg(abi = "standard")]
pub fn abi_get_version() -> Result<(c_int, c_int)> {
    Ok((abi::ABI_VERSION, abi::ABI_SUBVERSION))
}

/// Says that this is not the standard ABI. mpi4py picks its module by the answer.
#[cfg(abi = "mpich")]
pub fn abi_get_version() -> Result<(c_int, c_int)> {
    Ok((-1, -1))
}

pub fn abi_get_info() -> Result<Info> {
    Ok(Info::from_iter([("mpi_aint_size", "8"), ("mpi_count_size", "8"), ("mpi_offset_size", "8")]))
}

pub fn abi_get_fortran_info() -> Result<Info> {
    let mut info: Info = Info::from_iter(FORTRAN_SIZES);
    for name in OPTIONAL_FORTRAN_TYPES.split(' ') {
        info.set(&format!("mpi_{name}_supported"), "true");
    }
    Ok(info)
}

/// Our Fortran types are fixed, so a Fortran library can only confirm them.
pub fn abi_set_fortran_info(info: Info) -> Result<()> {
    for (key, ours) in FORTRAN_SIZES {
        let theirs: &str = info.get(key).unwrap_or(ours);
        ensure!(theirs == ours, Abi, "{key} is {theirs}, but this library's is {ours}");
    }
    Ok(())
}

/// Fortran's `.true.` and `.false.` of this size.
fn logicals(size: usize) -> Result<[Vec<u8>; 2]> {
    ensure!(
        size.is_power_of_two() && size <= 16,
        Arg,
        "argument logical_size ({size}) is not 1, 2, 4, 8 or 16"
    );
    Ok([1_u128, 0].map(|value| value.to_le_bytes()[..size].to_vec()))
}

pub fn abi_get_fortran_booleans(size: usize, truth: Address, falsehood: Address) -> Result<bool> {
    for (place, bytes) in [truth, falsehood].into_iter().zip(logicals(size)?) {
        place.buffer(size, &Datatype::BYTE)?.unpack(0, &bytes);
    }
    Ok(true)
}

pub fn abi_set_fortran_booleans(size: usize, truth: Address, falsehood: Address) -> Result<()> {
    for (place, bytes) in [truth, falsehood].into_iter().zip(logicals(size)?) {
        ensure!(
            place.buffer(size, &Datatype::BYTE)?.to_vec() == bytes,
            Abi,
            "this library's logicals are 1 and 0"
        );
    }
    Ok(())
}

pub fn to_int<K: Kind>(handle: Handle<K>) -> c_int {
    handle.to_int()
}

pub fn from_int<K: Kind>(int: c_int) -> Handle<K> {
    Handle::from_int(int)
}

#[cfg(abi = "mpich")]
pub fn status_to_ints(status: &Status, ints: OutArray<c_int>) -> Result<()> {
    let words: [c_int; abi::F_STATUS_SIZE as usize] = zerocopy::transmute!(*status);
    ints.write(words)
}

#[cfg(abi = "mpich")]
pub fn status_from_ints(ints: Array<c_int>, status: &mut Status) -> Result<()> {
    use zerocopy::IntoBytes;
    status.as_mut_bytes().copy_from_slice(ints.read(abi::F_STATUS_SIZE as usize)?.as_bytes());
    Ok(())
}

#[cfg(abi = "mpich")]
pub fn copy_status(from: &Status, to: &mut Status) -> Result<()> {
    *to = *from;
    Ok(())
}
