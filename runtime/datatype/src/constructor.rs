//! The ways to make a datatype.

use crate::array::{self, Order, Partition, Slice};
use crate::error::TypeError;
use crate::layout::Layout;
pub use crate::typemap::Member;
use crate::typemap::TypeMap;
use crate::{Datatype, Predefined};

/// A call that makes a datatype, with its arguments. The datatype keeps it, for `MPI_Type_get_contents`.
///
/// `of` is the old type. Strides and displacements count its extents, or bytes in the `H` forms.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "the fields are the standard's arguments")]
pub enum Constructor {
    Dup {
        of: Datatype,
    },
    Contiguous {
        count: usize,
        of: Datatype,
    },
    Vector {
        count: usize,
        length: usize,
        stride: isize,
        of: Datatype,
    },
    Hvector {
        count: usize,
        length: usize,
        stride: isize,
        of: Datatype,
    },
    /// Each block is a length and a displacement.
    Indexed {
        blocks: Vec<(usize, isize)>,
        of: Datatype,
    },
    Hindexed {
        blocks: Vec<(usize, isize)>,
        of: Datatype,
    },
    IndexedBlock {
        length: usize,
        displacements: Vec<isize>,
        of: Datatype,
    },
    HindexedBlock {
        length: usize,
        displacements: Vec<isize>,
        of: Datatype,
    },
    Struct {
        members: Vec<Member>,
    },
    Subarray {
        dimensions: Vec<Slice>,
        order: Order,
        of: Datatype,
    },
    Darray {
        size: usize,
        rank: usize,
        dimensions: Vec<Partition>,
        order: Order,
        of: Datatype,
    },
    Resized {
        lb: isize,
        extent: isize,
        of: Datatype,
    },
    /// `None` stands for `MPI_UNDEFINED`.
    F90Real {
        precision: Option<u32>,
        range: Option<u32>,
    },
    F90Complex {
        precision: Option<u32>,
        range: Option<u32>,
    },
    F90Integer {
        range: u32,
    },
}

impl Constructor {
    /// Whether it selects a Fortran kind. The standard counts such a type as predefined: it is never freed.
    pub fn is_fortran_kind(&self) -> bool {
        matches!(self, Self::F90Real { .. } | Self::F90Complex { .. } | Self::F90Integer { .. })
    }

    /// The type map that this call describes, and its bounds.
    pub(crate) fn lower(&self) -> Result<(TypeMap, Layout), TypeError> {
        let map = self.type_map()?;
        let natural = map.layout()?;
        let layout = match self {
            Self::Struct { .. } => natural.padded()?,
            Self::Resized { lb, extent, .. } => natural.resized(*lb, *extent)?,
            _ => natural,
        };
        Ok((map, layout))
    }

    fn type_map(&self) -> Result<TypeMap, TypeError> {
        match self {
            Self::Dup { of } | Self::Resized { of, .. } => Ok(TypeMap::block(0, 1, of)),
            Self::Contiguous { count, of } => Ok(TypeMap::block(0, *count, of)),
            Self::Vector { count, length, stride, of } => {
                let stride = stride.checked_mul(of.extent()).ok_or(TypeError::TooLarge)?;
                Ok(TypeMap { count: *count, stride, ..TypeMap::block(0, *length, of) })
            }
            Self::Hvector { count, length, stride, of } => {
                Ok(TypeMap { count: *count, stride: *stride, ..TypeMap::block(0, *length, of) })
            }
            Self::Indexed { blocks, of } => indexed(blocks.iter().copied(), of.extent(), of),
            Self::Hindexed { blocks, of } => indexed(blocks.iter().copied(), 1, of),
            Self::IndexedBlock { length, displacements, of } => {
                indexed(displacements.iter().map(|at| (*length, *at)), of.extent(), of)
            }
            Self::HindexedBlock { length, displacements, of } => {
                indexed(displacements.iter().map(|at| (*length, *at)), 1, of)
            }
            Self::Struct { members } => Ok(TypeMap::list(members.clone())),
            Self::Subarray { dimensions, order, of } => {
                Ok(TypeMap::block(0, 1, &array::subarray(dimensions, *order, of)?))
            }
            Self::Darray { size, rank, dimensions, order, of } => {
                Ok(TypeMap::block(0, 1, &array::darray(*size, *rank, dimensions, *order, of)?))
            }
            Self::F90Real { precision: None, range: None }
            | Self::F90Complex { precision: None, range: None } => {
                Err(TypeError::Argument("the precision and the range are both undefined"))
            }
            Self::F90Real { precision, range } => {
                fortran_kind(Predefined::real_kind(precision.unwrap_or(0), range.unwrap_or(0)))
            }
            Self::F90Complex { precision, range } => {
                fortran_kind(Predefined::complex_kind(precision.unwrap_or(0), range.unwrap_or(0)))
            }
            Self::F90Integer { range } => fortran_kind(Predefined::integer_kind(*range)),
        }
    }
}

/// Blocks of one type whose displacements count `unit` bytes.
fn indexed(
    blocks: impl Iterator<Item = (usize, isize)>,
    unit: isize,
    of: &Datatype,
) -> Result<TypeMap, TypeError> {
    let member =
        |(length, at): (usize, isize)| Some(Member { at: at.checked_mul(unit)?, length, of: of.clone() });
    blocks.map(member).collect::<Option<_>>().map(TypeMap::list).ok_or(TypeError::TooLarge)
}

fn fortran_kind(kind: Option<Predefined>) -> Result<TypeMap, TypeError> {
    let kind = kind.ok_or(TypeError::Argument("no Fortran type has that precision and range"))?;
    Ok(TypeMap::block(0, 1, kind.datatype()))
}
