//! Gives back the arguments that made a datatype, in the standard's flat arrays.

use obelia_datatype::Constructor;

use crate::prelude::*;

#[derive(Default)]
struct Contents<'a> {
    /// Whether counts and addresses go to `large_counts`.
    is_large: bool,
    combiner: c_int,
    integers: Vec<i64>,
    addresses: Vec<i64>,
    large_counts: Vec<i64>,
    datatypes: Vec<&'a Datatype>,
}

impl<'a> Contents<'a> {
    fn of(datatype: &'a Datatype) -> Result<Self> {
        let mut contents: Self = Self { is_large: datatype.has_large_counts(), ..Self::default() };
        contents.combiner =
            datatype.constructor().map_or(Ok(abi::COMBINER_NAMED), |made| contents.list(made))?;
        Ok(contents)
    }

    /// For the calls that have no array of large counts.
    fn of_small(datatype: &'a Datatype) -> Result<Self> {
        ensure!(
            !datatype.has_large_counts(),
            Type,
            "datatype was made by a _c call, so only a _c call can decode it"
        );
        Self::of(datatype)
    }

    /// Lists the arguments, and returns the combiner.
    fn list(&mut self, constructor: &'a Constructor) -> Result<c_int> {
        let undefined_or = |number: &Option<u32>| number.map_or(abi::UNDEFINED.into(), i64::from);
        Ok(match constructor {
            Constructor::Dup { of } => self.end([of], abi::COMBINER_DUP),
            Constructor::Contiguous { count, of } => {
                self.counts([*count]).end([of], abi::COMBINER_CONTIGUOUS)
            }
            Constructor::Vector { count, length, stride, of } => {
                self.counts([*count, *length]).counts([*stride]).end([of], abi::COMBINER_VECTOR)
            }
            Constructor::Hvector { count, length, stride, of } => {
                self.counts([*count, *length]).addresses([*stride]).end([of], abi::COMBINER_HVECTOR)
            }
            Constructor::Indexed { blocks, of } => self
                .counts([blocks.len()])
                .counts(blocks.iter().map(|(length, _)| *length))
                .counts(blocks.iter().map(|(_, at)| *at))
                .end([of], abi::COMBINER_INDEXED),
            Constructor::Hindexed { blocks, of } => self
                .counts([blocks.len()])
                .counts(blocks.iter().map(|(length, _)| *length))
                .addresses(blocks.iter().map(|(_, at)| *at))
                .end([of], abi::COMBINER_HINDEXED),
            Constructor::IndexedBlock { length, displacements, of } => self
                .counts([displacements.len(), *length])
                .counts(displacements.iter().copied())
                .end([of], abi::COMBINER_INDEXED_BLOCK),
            Constructor::HindexedBlock { length, displacements, of } => self
                .counts([displacements.len(), *length])
                .addresses(displacements.iter().copied())
                .end([of], abi::COMBINER_HINDEXED_BLOCK),
            Constructor::Struct { members } => self
                .counts([members.len()])
                .counts(members.iter().map(|member| member.length))
                .addresses(members.iter().map(|member| member.at))
                .end(members.iter().map(|member| &member.of), abi::COMBINER_STRUCT),
            Constructor::Subarray { dimensions, order, of } => self
                .integers([dimensions.len()])
                .counts(dimensions.iter().map(|slice| slice.size))
                .counts(dimensions.iter().map(|slice| slice.length))
                .counts(dimensions.iter().map(|slice| slice.start))
                .constants([*order])?
                .end([of], abi::COMBINER_SUBARRAY),
            Constructor::Darray { size, rank, dimensions, order, of } => self
                .integers([*size, *rank, dimensions.len()])
                .counts(dimensions.iter().map(|axis| axis.size))
                .constants(dimensions.iter().map(|axis| axis.distribution))?
                .constants(
                    dimensions
                        .iter()
                        .map(|axis| axis.block.map_or(abi::DISTRIBUTE_DFLT_DARG, |n| n as c_int)),
                )?
                .integers(dimensions.iter().map(|axis| axis.processes))
                .constants([*order])?
                .end([of], abi::COMBINER_DARRAY),
            Constructor::Resized { lb, extent, of } => {
                self.addresses([*lb, *extent]).end([of], abi::COMBINER_RESIZED)
            }
            Constructor::F90Real { precision, range } => {
                self.integers([precision, range].map(undefined_or)).end([], abi::COMBINER_F90_REAL)
            }
            Constructor::F90Complex { precision, range } => {
                self.integers([precision, range].map(undefined_or)).end([], abi::COMBINER_F90_COMPLEX)
            }
            Constructor::F90Integer { range } => self.integers([*range]).end([], abi::COMBINER_F90_INTEGER),
        })
    }

    fn integers(&mut self, values: impl IntoIterator<Item: TryInto<i64>>) -> &mut Self {
        append(&mut self.integers, values);
        self
    }

    fn constants(&mut self, values: impl IntoIterator<Item: Encode<c_int>>) -> Result<&mut Self> {
        Ok(self.integers(values.into_iter().map(Encode::encode).collect::<Result<Vec<c_int>>>()?))
    }

    fn counts(&mut self, values: impl IntoIterator<Item: TryInto<i64>>) -> &mut Self {
        append(if self.is_large { &mut self.large_counts } else { &mut self.integers }, values);
        self
    }

    fn addresses(&mut self, values: impl IntoIterator<Item = isize>) -> &mut Self {
        append(if self.is_large { &mut self.large_counts } else { &mut self.addresses }, values);
        self
    }

    fn end(&mut self, datatypes: impl IntoIterator<Item = &'a Datatype>, combiner: c_int) -> c_int {
        self.datatypes.extend(datatypes);
        combiner
    }

    /// Stores all but the large counts, if there is room for everything.
    fn store(
        &self,
        room: [usize; 4],
        integers: OutArray<i64>,
        addresses: OutArray<i64>,
        datatypes: OutArray<Datatype>,
    ) -> Result<()> {
        ensure!(self.combiner != abi::COMBINER_NAMED, Type, "a named datatype has no contents");
        let needed: [usize; 4] =
            [self.integers.len(), self.addresses.len(), self.large_counts.len(), self.datatypes.len()];
        for ((needed, room), what) in
            needed.into_iter().zip(room).zip(["integers", "addresses", "large_counts", "datatypes"])
        {
            ensure!(
                needed <= room,
                Arg,
                "argument max_{what} ({room}) is below the {needed} that the datatype has"
            );
        }
        integers.write(self.integers.iter().copied())?;
        addresses.write(self.addresses.iter().copied())?;
        datatypes.write(self.datatypes.iter().copied().cloned())
    }
}

/// Each value came from a C argument, so it fits.
fn append(list: &mut Vec<i64>, values: impl IntoIterator<Item: TryInto<i64>>) {
    list.extend(values.into_iter().filter_map(|value| value.try_into().ok()));
}

pub fn type_get_envelope(datatype: &Datatype) -> Result<(usize, usize, usize, c_int)> {
    let Contents { integers, addresses, datatypes, combiner, .. } = Contents::of_small(datatype)?;
    Ok((integers.len(), addresses.len(), datatypes.len(), combiner))
}

pub fn type_get_envelope_c(datatype: &Datatype) -> Result<(usize, usize, usize, usize, c_int)> {
    let Contents { integers, addresses, large_counts, datatypes, combiner, .. } = Contents::of(datatype)?;
    Ok((integers.len(), addresses.len(), large_counts.len(), datatypes.len(), combiner))
}

pub fn type_get_contents(
    datatype: &Datatype,
    max_integers: usize,
    max_addresses: usize,
    max_datatypes: usize,
    integers: OutArray<i64>,
    addresses: OutArray<i64>,
    datatypes: OutArray<Datatype>,
) -> Result<()> {
    Contents::of_small(datatype)?.store(
        [max_integers, max_addresses, 0, max_datatypes],
        integers,
        addresses,
        datatypes,
    )
}

#[expect(clippy::too_many_arguments, reason = "they are the standard's")]
pub fn type_get_contents_c(
    datatype: &Datatype,
    max_integers: usize,
    max_addresses: usize,
    max_large_counts: usize,
    max_datatypes: usize,
    integers: OutArray<i64>,
    addresses: OutArray<i64>,
    large_counts: OutArray<i64>,
    datatypes: OutArray<Datatype>,
) -> Result<()> {
    let contents: Contents<'_> = Contents::of(datatype)?;
    contents.store(
        [max_integers, max_addresses, max_large_counts, max_datatypes],
        integers,
        addresses,
        datatypes,
    )?;
    large_counts.write(contents.large_counts)
}
