//! Reduction operations: the predefined ones, and the program's own functions.
#![allow(unsafe_code)]

use std::{ffi::c_void, sync::Arc};

use obelia_datatype::{Builtin, Op, Reducer};

use super::datatypes::with_handle;
use crate::{callback::Callback, prelude::*};

/// What an `MPI_Op` stands for.
pub enum Operator {
    Builtin(Builtin),
    User { function: Arc<UserFunction>, commutative: bool },
}

/// The program's function, in one of its three shapes.
pub enum UserFunction {
    Int(callback::UserFunction),
    Large(callback::UserFunctionC),
    #[cfg(abi = "mpich")]
    WithState(callback::UserFunctionX, State),
}

object!(Operator, kind::Op, predefined: |handle| {
    Some(Operator::Builtin(match handle {
        abi::MAX => Builtin::Max,
        abi::MIN => Builtin::Min,
        abi::SUM => Builtin::Sum,
        abi::PROD => Builtin::Prod,
        abi::LAND => Builtin::Land,
        abi::BAND => Builtin::Band,
        abi::LOR => Builtin::Lor,
        abi::BOR => Builtin::Bor,
        abi::LXOR => Builtin::Lxor,
        abi::BXOR => Builtin::Bxor,
        abi::MINLOC => Builtin::Minloc,
        abi::MAXLOC => Builtin::Maxloc,
        abi::REPLACE => Builtin::Replace,
        abi::NO_OP => Builtin::NoOp,
        _ => return None,
    }))
});

impl Operator {
    /// The operation as a reduction of `datatype` uses it. It outlives both handles.
    #[inline]
    pub fn reducer(&self, datatype: Ref<Datatype>) -> Result<Reducer> {
        let op: Op = match self {
            Self::Builtin(builtin) => {
                ensure!(builtin.is_commutative(), Op, "{builtin} is only for one-sided calls");
                Op::Builtin(*builtin)
            }
            Self::User { function, commutative } => bind(function.clone(), *commutative, datatype),
        };
        Ok(Reducer::new(&op, &datatype)?)
    }
}

fn bind(function: Arc<UserFunction>, commutative: bool, datatype: Ref<Datatype>) -> Op {
    let (known, datatype) = (datatype.handle(), (*datatype).clone());
    Op::user(commutative, move |input, inout, count| {
        // A function that takes an `int` gets a larger count in pieces.
        for first in (0..count).step_by(c_int::MAX as usize) {
            let skip: isize = datatype.extent().wrapping_mul(first.cast_signed());
            let (input, inout) = (input.wrapping_offset(skip).cast_mut(), inout.wrapping_offset(skip));
            let piece: c_int = c_int::try_from(count - first).unwrap_or(c_int::MAX);
            with_handle(known, &datatype, |handle| function.call(input.cast(), inout.cast(), piece, handle));
        }
    })
}

impl UserFunction {
    fn call(
        &self,
        input: *mut c_void,
        inout: *mut c_void,
        mut count: c_int,
        mut datatype: Handle<kind::Datatype>,
    ) {
        // SAFETY: the program gave this function for such arguments, and a `Reducer`'s caller vouches for the data.
        unsafe {
            match self {
                Self::Int(function) => function(input, inout, &mut count, &mut datatype),
                Self::Large(function) => function(input, inout, &mut count.into(), &mut datatype),
                #[cfg(abi = "mpich")]
                Self::WithState(function, state) => {
                    function(input, inout, count.into(), datatype, state.pointer())
                }
            }
        }
    }
}

impl Decode<Callback<callback::UserFunction>> for UserFunction {
    fn decode(function: Argument<Callback<callback::UserFunction>>) -> Checked<Self> {
        function.decode().map(Self::Int)
    }
}

impl Decode<Callback<callback::UserFunctionC>> for UserFunction {
    fn decode(function: Argument<Callback<callback::UserFunctionC>>) -> Checked<Self> {
        function.decode().map(Self::Large)
    }
}

/// The state of a function, which is destroyed when the last reduction that uses it has ended.
#[cfg(abi = "mpich")]
pub struct State(Address, Option<callback::DestructorFunction>);

#[cfg(abi = "mpich")]
impl State {
    fn pointer(&self) -> *mut c_void {
        self.0.as_ptr().cast()
    }
}

#[cfg(abi = "mpich")]
impl Drop for State {
    fn drop(&mut self) {
        if let Some(destroy) = self.1 {
            // SAFETY: the program gave this function for this state.
            unsafe { destroy(self.pointer()) }
        }
    }
}

pub fn op_create(function: UserFunction, commutative: bool) -> Result<Operator> {
    Ok(Operator::User { function: Arc::new(function), commutative })
}

#[cfg(abi = "mpich")]
pub fn op_create_x(
    function: callback::UserFunctionX,
    destroy: Option<callback::DestructorFunction>,
    commutative: bool,
    state: Address,
) -> Result<Operator> {
    op_create(UserFunction::WithState(function, State(state, destroy)), commutative)
}

pub fn op_free(op: &mut Handle<kind::Op>) -> Result<()> {
    handle::release::<Operator>(op).map(drop)
}

pub fn op_commutative(op: &Operator) -> Result<bool> {
    Ok(match op {
        Operator::Builtin(builtin) => builtin.is_commutative(),
        Operator::User { commutative, .. } => *commutative,
    })
}

pub fn reduce_local(input: Address, inout: Typed, op: &Operator) -> Result<()> {
    let reducer: Reducer = match op {
        Operator::Builtin(builtin) => Reducer::new(&Op::Builtin(*builtin), &inout.datatype)?,
        Operator::User { .. } => op.reducer(inout.datatype)?,
    };
    let is_empty: bool = input.buffer(inout.count, &inout.datatype)?.is_empty();
    ensure!(is_empty || input != inout.address, Buffer, "inbuf and inoutbuf are the same");
    // SAFETY: the standard obliges the program to pass `count` items at each address, and not to overlap them.
    unsafe { reducer.apply(input.as_ptr(), inout.address.as_ptr(), inout.count) };
    Ok(())
}
