//! What holds for every datatype.

use std::collections::HashSet;
use std::ops::Range;

use obelia_datatype::{Buffer, Datatype, Predefined, TypeError};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::model::{Model, datatypes, seeded};

/// Some items in memory that is full of noise, and the index in it of each packed byte.
struct Items {
    memory: Vec<u8>,
    places: Vec<usize>,
    buffer: Buffer,
}

impl Items {
    fn new(datatype: &Datatype, count: usize, seed: usize) -> Self {
        let count =
            count.min(40_000 / datatype.size().max(datatype.extent().unsigned_abs() / 8).max(1)).max(1);
        let span = datatype.span(count).unwrap();
        let mut memory = noise(span.len(), seed);
        let bytes = Model::of(datatype).blocks(vec![(count, 0)]).bytes();
        // SAFETY: the memory covers the span, and lives as long as the buffer.
        let buffer =
            unsafe { Buffer::new(memory.as_mut_ptr().wrapping_offset(-span.start), count, datatype) };
        Self { memory, places: bytes.iter().map(|at| (at - span.start) as usize).collect(), buffer }
    }

    fn range(&self, (from, to): (Index, Index)) -> Range<usize> {
        let (from, to) = (from.index(self.places.len() + 1), to.index(self.places.len() + 1));
        from.min(to)..from.max(to)
    }

    fn packed(&self) -> Vec<u8> {
        self.places.iter().map(|&place| self.memory[place]).collect()
    }

    fn overlap(&self) -> bool {
        self.places.iter().collect::<HashSet<_>>().len() < self.places.len()
    }
}

fn noise(len: usize, seed: usize) -> Vec<u8> {
    (seed..seed + len).map(|at| (at.wrapping_mul(0x9e37_79b9) >> 13) as u8).collect()
}

pub fn buffer_of(bytes: &mut [u8]) -> Buffer {
    // SAFETY: the tests use the buffer at once.
    unsafe { Buffer::bytes(bytes.as_mut_ptr(), bytes.len()) }
}

fn counts() -> impl Strategy<Value = usize> {
    prop_oneof![1..4usize, 60..140usize]
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn bounds_follow_the_type_map(datatype in datatypes()) {
        let model = Model::of(&datatype);
        let ((lb, ub), bytes) = (model.bounds(), model.bytes());
        prop_assert_eq!((datatype.size(), datatype.lb(), datatype.extent()), (bytes.len(), lb, ub - lb));
        let (first, last) = (bytes.iter().min().unwrap_or(&0), bytes.iter().max().unwrap_or(&-1));
        prop_assert_eq!((datatype.true_lb(), datatype.true_extent()), (*first, last + 1 - first));
        let twice = model.blocks(vec![(2, 0)]).bytes();
        prop_assert_eq!(datatype.is_ascending(2), twice.is_sorted_by(|a, b| a < b));
    }

    #[test]
    fn any_range_packs_its_bytes(datatype in datatypes(), count in counts(), ends: (Index, Index)) {
        let items = Items::new(&datatype, count, 0);
        let range = items.range(ends);
        let mut part = vec![0; range.len()];
        items.buffer.pack(range.start, &mut part);
        prop_assert_eq!(&part, &items.packed()[range]);
        prop_assert_eq!(items.buffer.to_vec(), items.packed());
    }

    #[test]
    fn any_range_unpacks_and_touches_nothing_else(datatype in datatypes(), count in counts(), ends: (Index, Index)) {
        let items = Items::new(&datatype, count, 0);
        let (range, mut expected) = (items.range(ends), items.memory.clone());
        // Bytes that share a place get the same value, so that the order of stores does not matter.
        let packed: Vec<u8> = items.places[range.clone()].iter().map(|&place| !items.memory[place]).collect();
        items.places[range.clone()].iter().zip(&packed).for_each(|(&place, byte)| expected[place] = *byte);
        items.buffer.unpack(range.start, &packed);
        prop_assert_eq!(&items.memory, &expected);
    }

    #[test]
    fn a_copy_takes_the_shorter_length(from in datatypes(), to in datatypes(), count in counts()) {
        let (from, to) = (Items::new(&from, count, 0), Items::new(&to, count, 7));
        let (mut expected, len) = (to.packed(), from.places.len().min(to.places.len()));
        expected[..len].copy_from_slice(&from.packed()[..len]);
        to.buffer.copy_from(&from.buffer);
        prop_assert!(to.overlap() || to.packed() == expected);
    }

    #[test]
    fn runs_cover_a_range_and_are_as_long_as_can_be(datatype in datatypes(), ends: (Index, Index)) {
        let bytes = Model::of(&datatype).blocks(vec![(3, 0)]).bytes();
        let (from, to) = (ends.0.index(bytes.len() + 1), ends.1.index(bytes.len() + 1));
        let expected: Vec<_> =
            bytes[from.min(to)..from.max(to)].chunk_by(|a, b| a + 1 == *b).map(|run| (run[0], run.len())).collect();
        let runs: Vec<_> = datatype.runs(from.min(to), from.abs_diff(to)).map(|run| (run.at, run.len)).collect();
        prop_assert_eq!(runs, expected);
    }

    #[test]
    fn elements_are_counted_in_any_prefix(datatype in datatypes(), which: Index) {
        let entries = Model::of(&datatype).blocks(vec![(2, 0)]).entries;
        let elements = which.index(entries.len() + 1);
        let bytes: usize = entries[..elements].iter().map(|(_, named)| named.size()).sum();
        prop_assert_eq!((datatype.elements_in(bytes), datatype.bytes_of(elements)), (Some(elements), Some(bytes)));
        if entries.get(elements).is_some_and(|(_, next)| next.size() > 1) {
            prop_assert_eq!(datatype.elements_in(bytes + 1), None);
        }
    }

    #[test]
    fn an_encoded_type_arrives_the_same(datatype in datatypes()) {
        let facts = |of: &Datatype| (of.lb(), of.extent(), of.basic(), of.runs(0, 2 * of.size()).collect::<Vec<_>>());
        prop_assert_eq!(facts(&Datatype::decode(&datatype.encode()).unwrap()), facts(&datatype));
    }

    #[test]
    fn a_damaged_encoding_is_refused_or_stays_in_its_span(
        datatype in datatypes(),
        damage in vec((any::<Index>(), any::<u8>()), 1..4),
    ) {
        let mut encoded = datatype.encode();
        damage.iter().for_each(|(place, byte)| *place.get_mut(&mut encoded) = *byte);
        if let Ok(decoded) = Datatype::decode(&encoded) {
            let span = decoded.span(1).unwrap();
            for run in decoded.runs(0, decoded.size().min(10_000)) {
                prop_assert!(span.start <= run.at && run.at + run.len as isize <= span.end);
            }
        }
    }

    #[test]
    fn external32_reverses_each_element_and_comes_back(datatype in datatypes()) {
        let entries = Model::of(&datatype).blocks(vec![(2, 0)]).entries;
        let (mut native, mut expected) = (Vec::new(), Vec::new());
        for (index, (_, named)) in entries.iter().enumerate() {
            // Noise is seldom a valid `long double`.
            let value = if *named == Predefined::LongDouble { vec![0; 16] } else { noise(named.size(), index) };
            expected.extend(value.iter().rev());
            native.extend(value);
        }
        let (mut external, mut back) = (vec![1; 2 * datatype.external32_size()], vec![1; native.len()]);
        datatype.pack_external32(&buffer_of(&mut native), &mut external);
        prop_assert_eq!(datatype.unpack_external32(&external, &buffer_of(&mut back)), native.len());
        prop_assert_eq!((&external, back), (&expected, native));
        let in_file = datatype.with_element_sizes::<TypeError>(&|named| Ok(named.external32_size())).unwrap();
        prop_assert_eq!(2 * in_file.size(), expected.len());
    }
}
