//! Why a datatype cannot be made.

use crate::datatype::MAX_DEPTH;

/// Why a datatype cannot be made or used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TypeError {
    /// A size or a displacement does not fit in an address.
    #[error("the datatype spans more bytes than an address can count")]
    TooLarge,
    /// Datatypes are nested past the limit.
    #[error("datatypes are nested more than {MAX_DEPTH} deep")]
    TooDeep,
    /// The arguments contradict each other.
    #[error("{0}")]
    Argument(&'static str),
    /// A peer sent something that [`Datatype::encode`](crate::Datatype::encode) does not produce.
    #[error("the description of a datatype is malformed")]
    Malformed,
}

/// The product of a count and a distance in bytes.
pub(crate) fn scale(count: usize, bytes: isize) -> Result<isize, TypeError> {
    isize::try_from(count).ok().and_then(|count| count.checked_mul(bytes)).ok_or(TypeError::TooLarge)
}

/// The sum of two distances in bytes.
pub(crate) fn add(left: isize, right: isize) -> Result<isize, TypeError> {
    left.checked_add(right).ok_or(TypeError::TooLarge)
}

pub(crate) fn require(holds: bool, complaint: &'static str) -> Result<(), TypeError> {
    if holds { Ok(()) } else { Err(TypeError::Argument(complaint)) }
}
