//! Reductions.

use obelia_datatype::Builtin::{self, *};
use obelia_datatype::{Buffer, Class, Constructor, Datatype, Kernel, Op, OpError, Predefined, Reducer};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::model::seeded;

/// Checks all three ways in which the result may lie, and returns it.
fn combine<T: Copy + PartialEq + std::fmt::Debug>(
    op: Op,
    of: &Datatype,
    count: usize,
    left: &[T],
    right: &[T],
) -> Vec<T> {
    let reducer = Reducer::new(&op, of).unwrap();
    let [mut apart, mut over_left, mut over_right] = [right, left, right].map(<[T]>::to_vec);
    let [apart_at, left_at, right_at] =
        [&mut apart, &mut over_left, &mut over_right].map(|out| out.as_mut_ptr().cast());
    // SAFETY: each slice holds `count` items.
    unsafe {
        reducer.combine(left.as_ptr().cast(), right.as_ptr().cast(), apart_at, count);
        reducer.combine(left_at, right.as_ptr().cast(), left_at, count);
        reducer.apply(left.as_ptr().cast(), right_at, count);
    }
    assert_eq!((&apart, &apart), (&over_left, &over_right));
    apart
}

fn builtin<T: Copy + PartialEq + std::fmt::Debug>(
    op: Builtin,
    of: Predefined,
    left: &[T],
    right: &[T],
) -> Vec<T> {
    combine(Op::Builtin(op), of.datatype(), size_of_val(left) / of.datatype().extent() as usize, left, right)
}

fn integer_model(op: Builtin, a: i128, b: i128) -> i128 {
    match op {
        Max => a.max(b),
        Min => a.min(b),
        Sum => a.wrapping_add(b),
        Prod => a.wrapping_mul(b),
        Land => (a != 0 && b != 0).into(),
        Lor => (a != 0 || b != 0).into(),
        Lxor => ((a != 0) != (b != 0)).into(),
        Band => a & b,
        Bor => a | b,
        Bxor => a ^ b,
        Replace => a,
        _ => b,
    }
}

fn integers() -> impl Strategy<Value = i128> {
    prop_oneof![-1..2i128, any::<i128>()]
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn integers_follow_the_model(
        op in select(&[Max, Min, Sum, Prod, Land, Lor, Lxor, Band, Bor, Bxor, Replace, NoOp][..]),
        of in select(Predefined::ALL).prop_filter("not an integer", |of| matches!(of.class(), Class::Signed | Class::Unsigned)),
        values in vec((integers(), integers()), 0..150),
    ) {
        let unused = 128 - 8 * of.size();
        let narrow = |value: i128| match of.class() {
            Class::Signed => value << unused >> unused,
            _ => ((value as u128) << unused >> unused) as i128,
        };
        let bytes = |pick: &dyn Fn(i128, i128) -> i128| -> Vec<u8> {
            let picked = values.iter().map(|&(a, b)| pick(narrow(a), narrow(b)));
            picked.flat_map(|value| value.to_le_bytes().into_iter().take(of.size())).collect()
        };
        let result = builtin(op, of, &bytes(&|a, _| a), &bytes(&|_, b| b));
        prop_assert_eq!(result, bytes(&|a, b| integer_model(op, a, b)));
    }
}

#[test]
fn floats_of_every_width_do_arithmetic() {
    assert_eq!(builtin(Sum, Predefined::Double, &[1.5; 70], &[2.25; 70]), [3.75; 70]);
    assert_eq!(builtin(Min, Predefined::Float, &[1.5f32, -3.0], &[2.0, 1.0]), [1.5, -3.0]);
    assert_eq!(builtin(Prod, Predefined::CDoubleComplex, &[1.0, 2.0], &[3.0, 4.0]), [-5.0, 10.0]);
    // 1 + 2 = 3, in binary16 and in binary128.
    assert_eq!(builtin(Sum, Predefined::Real2, &[0x3c00u16], &[0x4000]), [0x4200]);
    assert_eq!(builtin(Sum, Predefined::Real16, &[0x3fffu128 << 112], &[0x4000 << 112]), [0x40008 << 108]);
}

#[test]
fn of_equal_values_the_lower_index_wins() {
    let (left, right) = ([[5i64, 3], [7, 3], [1, 1]], [[5, 2], [6, 0], [1, 4]]);
    assert_eq!(builtin(Maxloc, Predefined::LongInt, &left, &right), [[5, 2], [7, 3], [1, 1]]);
    assert_eq!(builtin(Minloc, Predefined::LongInt, &left, &right), [[5, 2], [6, 0], [1, 1]]);
}

#[test]
fn a_user_function_gets_its_operands_in_order() {
    // SAFETY: the test reduces one `int`.
    let minus = Op::user(false, |input, inout, _| unsafe {
        *inout.cast::<i32>() = *input.cast::<i32>() - *inout.cast::<i32>()
    });
    assert_eq!(combine(minus, &Datatype::INT, 1, &[10], &[3]), [7]);
}

#[test]
fn accumulating_into_a_strided_target_leaves_the_gaps() {
    let column =
        Datatype::new(Constructor::Vector { count: 3000, length: 1, stride: 2, of: Datatype::INT }).unwrap();
    let mut memory = vec![1i32; 6000];
    // SAFETY: the vector fits in the memory, which outlives the buffer.
    let target = unsafe { Buffer::new(memory.as_mut_ptr().cast(), 1, &column) };
    let packed: Vec<u8> = (1..3000i32).flat_map(i32::to_ne_bytes).collect();
    Kernel::new(Sum, &column).unwrap().accumulate(&target, 4, &packed);
    assert_eq!(memory, (0..3000).flat_map(|index| [1 + index, 1]).collect::<Vec<_>>());
}

#[test]
fn an_operation_refuses_a_type_that_it_is_not_defined_for() {
    let error = Kernel::new(Band, &Datatype::DOUBLE).unwrap_err();
    assert_eq!(error, OpError::Undefined(Band, Predefined::Double));
    assert_eq!(error.to_string(), "MPI_BAND is not defined for MPI_DOUBLE");
}
