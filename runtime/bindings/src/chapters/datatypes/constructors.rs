//! The calls that make a datatype.

use std::sync::{Mutex, PoisonError};

use obelia_datatype::{Constructor, Distribution, Member, Order, Partition, Predefined, Slice};

use crate::{argument::Counted, prelude::*};

enumeration!(Order, Class::Arg, { Order::C => abi::ORDER_C, Order::Fortran => abi::ORDER_FORTRAN });
enumeration!(Distribution, Class::Arg, {
    Distribution::Block => abi::DISTRIBUTE_BLOCK,
    Distribution::Cyclic => abi::DISTRIBUTE_CYCLIC,
    Distribution::None => abi::DISTRIBUTE_NONE,
});

/// An argument, and whether it came through a `_c` form. A datatype's envelope tells which form made it.
pub struct Form<T>(T, bool);

trait Width {
    const IS_LARGE: bool = false;
}

impl Width for c_int {}
impl Width for isize {}
impl Width for i64 {
    const IS_LARGE: bool = true;
}
impl<Raw: Width> Width for Counted<Raw> {
    const IS_LARGE: bool = Raw::IS_LARGE;
}

impl<Raw: Width, T: Decode<Raw>> Decode<Raw> for Form<T> {
    fn decode(argument: Argument<Raw>) -> Checked<Self> {
        Ok(Self(argument.decode()?, Raw::IS_LARGE))
    }
}

pub fn type_contiguous(Form(count, large): Form<usize>, of: &Datatype) -> Result<Datatype> {
    Ok(Datatype::construct(Constructor::Contiguous { count, of: of.clone() }, large)?)
}

pub fn type_vector(
    Form(count, large): Form<usize>,
    length: usize,
    stride: isize,
    of: &Datatype,
) -> Result<Datatype> {
    Ok(Datatype::construct(Constructor::Vector { count, length, stride, of: of.clone() }, large)?)
}

pub fn type_create_hvector(
    Form(count, large): Form<usize>,
    length: usize,
    stride: isize,
    of: &Datatype,
) -> Result<Datatype> {
    Ok(Datatype::construct(Constructor::Hvector { count, length, stride, of: of.clone() }, large)?)
}

pub fn type_indexed(
    Form(lengths, large): Form<Vec<usize>>,
    displacements: Vec<isize>,
    of: &Datatype,
) -> Result<Datatype> {
    let blocks: Vec<(usize, isize)> = lengths.into_iter().zip(displacements).collect();
    Ok(Datatype::construct(Constructor::Indexed { blocks, of: of.clone() }, large)?)
}

pub fn type_create_hindexed(
    Form(lengths, large): Form<Vec<usize>>,
    displacements: Vec<isize>,
    of: &Datatype,
) -> Result<Datatype> {
    let blocks: Vec<(usize, isize)> = lengths.into_iter().zip(displacements).collect();
    Ok(Datatype::construct(Constructor::Hindexed { blocks, of: of.clone() }, large)?)
}

pub fn type_create_indexed_block(
    Form(length, large): Form<usize>,
    displacements: Vec<isize>,
    of: &Datatype,
) -> Result<Datatype> {
    Ok(Datatype::construct(Constructor::IndexedBlock { length, displacements, of: of.clone() }, large)?)
}

pub fn type_create_hindexed_block(
    Form(length, large): Form<usize>,
    displacements: Vec<isize>,
    of: &Datatype,
) -> Result<Datatype> {
    Ok(Datatype::construct(Constructor::HindexedBlock { length, displacements, of: of.clone() }, large)?)
}

pub fn type_create_struct(
    Form(lengths, large): Form<Vec<usize>>,
    displacements: Vec<isize>,
    types: Vec<&Datatype>,
) -> Result<Datatype> {
    let member =
        |index: usize| Member { at: displacements[index], length: lengths[index], of: types[index].clone() };
    Ok(Datatype::construct(Constructor::Struct { members: (0..types.len()).map(member).collect() }, large)?)
}

pub fn type_create_subarray(
    Form(sizes, large): Form<Vec<usize>>,
    lengths: Vec<usize>,
    starts: Vec<usize>,
    order: Order,
    of: &Datatype,
) -> Result<Datatype> {
    let slice = |axis: usize| Slice { size: sizes[axis], length: lengths[axis], start: starts[axis] };
    let dimensions: Vec<Slice> = (0..sizes.len()).map(slice).collect();
    Ok(Datatype::construct(Constructor::Subarray { dimensions, order, of: of.clone() }, large)?)
}

#[expect(clippy::too_many_arguments, reason = "they are the standard's")]
pub fn type_create_darray(
    size: usize,
    rank: usize,
    Form(sizes, large): Form<Vec<usize>>,
    distributions: Vec<Distribution>,
    blocks: Vec<c_int>,
    processes: Vec<usize>,
    order: Order,
    of: &Datatype,
) -> Result<Datatype> {
    let partition = |axis: usize| {
        let block: Option<usize> =
            usize::try_from(blocks[axis]).ok().filter(|_| blocks[axis] != abi::DISTRIBUTE_DFLT_DARG);
        let distribution: Distribution = distributions[axis];
        let is_valid: bool = block.is_some()
            || blocks[axis] == abi::DISTRIBUTE_DFLT_DARG
            || distribution == Distribution::None;
        ensure!(is_valid, Arg, "argument array_of_dargs ({}) is negative", blocks[axis]);
        Ok(Partition { size: sizes[axis], distribution, block, processes: processes[axis] })
    };
    let dimensions: Vec<Partition> = (0..sizes.len()).map(partition).collect::<Result<_>>()?;
    Ok(Datatype::construct(Constructor::Darray { size, rank, dimensions, order, of: of.clone() }, large)?)
}

pub fn type_create_resized(of: &Datatype, Form(lb, large): Form<isize>, extent: isize) -> Result<Datatype> {
    Ok(Datatype::construct(Constructor::Resized { lb, extent, of: of.clone() }, large)?)
}

pub fn type_dup(of: Ref<Datatype>) -> Result<Handle<kind::Datatype>> {
    let mut duplicate: Handle<kind::Datatype> =
        handle::insert(Datatype::new(Constructor::Dup { of: (*of).clone() })?);
    if let Err(error) = attributes::copy(of.handle(), duplicate) {
        handle::release::<Datatype>(&mut duplicate)?;
        return Err(error);
    }
    Ok(duplicate)
}

pub fn type_create_f90_real(precision: Option<u32>, range: Option<u32>) -> Result<Handle<kind::Datatype>> {
    fortran_kind(Constructor::F90Real { precision, range })
}

pub fn type_create_f90_complex(precision: Option<u32>, range: Option<u32>) -> Result<Handle<kind::Datatype>> {
    fortran_kind(Constructor::F90Complex { precision, range })
}

pub fn type_create_f90_integer(range: u32) -> Result<Handle<kind::Datatype>> {
    fortran_kind(Constructor::F90Integer { range })
}

/// Such a type is never freed, so the same arguments give the same handle.
fn fortran_kind(constructor: Constructor) -> Result<Handle<kind::Datatype>> {
    static MADE: Mutex<Vec<(Constructor, Handle<kind::Datatype>)>> = Mutex::new(Vec::new());
    let mut made = MADE.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, handle)) = made.iter().find(|(known, _)| *known == constructor) {
        return Ok(*handle);
    }
    let handle: Handle<kind::Datatype> = handle::insert(Datatype::new(constructor.clone())?);
    made.push((constructor, handle));
    Ok(handle)
}

pub fn type_match_size(class: c_int, size: usize) -> Result<Datatype> {
    use Predefined::*;
    let candidates: &[Predefined] = match class {
        abi::TYPECLASS_INTEGER => &[Integer1, Integer2, Integer4, Integer8, Integer16],
        abi::TYPECLASS_REAL => &[Real2, Real4, Real8, Real16],
        abi::TYPECLASS_COMPLEX => &[Complex4, Complex8, Complex16, Complex32],
        _ => fail!(Arg, "argument typeclass ({class}) is no class of types"),
    };
    match candidates.iter().find(|named| named.size() == size) {
        Some(named) => Ok(Datatype::named(*named)),
        None => fail!(Arg, "no type of that class has {size} bytes"),
    }
}

pub fn type_get_value_index(value: &Datatype, index: &Datatype) -> Result<Option<Datatype>> {
    let named = value.predefined().zip(index.predefined());
    Ok(named.and_then(|(value, index)| Predefined::pair(value, index)).map(Datatype::named))
}
