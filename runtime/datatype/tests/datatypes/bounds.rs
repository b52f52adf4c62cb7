//! The standard's examples, and the limits.

use obelia_datatype::Predefined::{Char, Double, Int, Lb, Long, Ub};
use obelia_datatype::{Constructor, Datatype, Member, Order, Predefined, Run, Slice, TypeError};

use crate::properties::buffer_of;

fn structure(fields: &[(isize, Predefined)]) -> Datatype {
    let members =
        fields.iter().map(|&(at, named)| Member { at, length: 1, of: Datatype::named(named) }).collect();
    Datatype::new(Constructor::Struct { members }).unwrap()
}

#[test]
fn a_struct_is_padded_as_in_c() {
    assert_eq!(structure(&[(0, Double), (8, Char)]).extent(), 16);
}

#[test]
fn markers_survive_concatenation() {
    let of = structure(&[(-3, Lb), (0, Int), (6, Ub)]);
    let two = Datatype::new(Constructor::Contiguous { count: 2, of }).unwrap();
    assert_eq!((two.lb(), two.extent(), two.true_lb(), two.true_extent()), (-3, 18, 0, 13));
}

#[test]
fn huge_counts_cost_nothing() {
    let dimensions = vec![Slice { size: 1 << 20, length: 1 << 19, start: 1 }; 3];
    let cube =
        Datatype::new(Constructor::Subarray { dimensions, order: Order::C, of: Datatype::BYTE }).unwrap();
    cube.commit();
    let last = Run { at: (1 << 59) + (1 << 39) + (1 << 19), len: 1 };
    assert_eq!(cube.runs(cube.size() - 1, 1).collect::<Vec<_>>(), [last]);
    assert!(cube.encode().len() < 512);
}

#[test]
fn a_type_larger_than_the_address_space_is_refused() {
    let made = Datatype::new(Constructor::Contiguous { count: 1 << 61, of: Datatype::DOUBLE });
    assert_eq!(made, Err(TypeError::TooLarge));
}

#[test]
fn nesting_is_refused_before_it_overflows_the_stack() {
    let deeper = |of: &Datatype| {
        let members = vec![
            Member { at: 2, length: 1, of: of.clone() },
            Member { at: 0, length: 1, of: Datatype::BYTE },
        ];
        Datatype::new(Constructor::Struct { members }).ok()
    };
    let deepest = std::iter::successors(Some(Datatype::INT), deeper).last().unwrap();
    let arrived = Datatype::decode(&deepest.encode()).unwrap();
    assert_eq!(arrived.runs(0, arrived.size()).count(), 513);
    assert_eq!(arrived.elements_in(5), Some(2));
}

#[test]
fn a_long_takes_four_bytes_in_external32_and_keeps_its_sign() {
    let (mut external, mut back) = ([0; 4], [0; 8]);
    Long.datatype().pack_external32(&buffer_of(&mut (-2i64).to_ne_bytes()), &mut external);
    Long.datatype().unpack_external32(&external, &buffer_of(&mut back));
    assert_eq!((i32::from_be_bytes(external), i64::from_ne_bytes(back)), (-2, -2));
}
