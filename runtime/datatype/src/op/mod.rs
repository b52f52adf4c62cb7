//! Reduction operations.

#![allow(unsafe_code)]

mod kernel;
mod number;
mod select;

use std::fmt;
use std::sync::Arc;

pub use kernel::Kernel;

use crate::{Buffer, Datatype, Predefined, Storage};

/// An operation that the standard names. `as usize` gives its place in [`Builtin::ALL`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names are the standard's")]
#[repr(u8)]
pub enum Builtin {
    Max,
    Min,
    Sum,
    Prod,
    Land,
    Band,
    Lor,
    Bor,
    Lxor,
    Bxor,
    Minloc,
    Maxloc,
    Replace,
    NoOp,
}

impl Builtin {
    /// Every predefined operation.
    pub const ALL: &[Self] = {
        use Builtin::*;
        &[Max, Min, Sum, Prod, Land, Band, Lor, Bor, Lxor, Bxor, Minloc, Maxloc, Replace, NoOp]
    };

    /// Whether the operands may be swapped: true of all but the two that only one-sided calls take.
    #[inline]
    pub const fn is_commutative(self) -> bool {
        !matches!(self, Self::Replace | Self::NoOp)
    }
}

impl fmt::Display for Builtin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoOp => formatter.write_str("MPI_NO_OP"),
            _ => write!(formatter, "MPI_{}", format!("{self:?}").to_uppercase()),
        }
    }
}

/// Why an operation cannot be applied to a datatype.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OpError {
    /// The standard does not define it for that type.
    #[error("{0} is not defined for {name}", name = .1.name())]
    Undefined(Builtin, Predefined),
    /// The datatype mixes predefined types.
    #[error("{0} needs a datatype that is made of one predefined type")]
    Mixed(Builtin),
}

/// Sets `inout = input op inout` for `count` items; the arguments come in that order.
type UserFunction = dyn Fn(*const u8, *mut u8, usize) + Send + Sync;

/// A reduction operation.
#[derive(Clone)]
pub enum Op {
    /// A predefined one.
    Builtin(Builtin),
    /// A user's, made by [`Op::user`].
    User {
        /// Sets `inout = input op inout`.
        function: Arc<UserFunction>,
        /// Whether the operands may be swapped.
        commutative: bool,
    },
}

impl Op {
    /// A user's operation. `function(input, inout, count)` must know the datatype that it will be used with.
    pub fn user(
        commutative: bool,
        function: impl Fn(*const u8, *mut u8, usize) + Send + Sync + 'static,
    ) -> Self {
        Self::User { function: Arc::new(function), commutative }
    }

    /// Whether the operands may be swapped.
    #[inline]
    pub fn is_commutative(&self) -> bool {
        match self {
            Self::Builtin(builtin) => builtin.is_commutative(),
            Self::User { commutative, .. } => *commutative,
        }
    }
}

/// An operation, checked against a datatype and ready to run on items laid out as that type says.
#[derive(Clone)]
pub struct Reducer {
    datatype: Datatype,
    commutative: bool,
    method: Method,
}

#[derive(Clone)]
enum Method {
    Kernel(Kernel),
    User(Arc<UserFunction>),
}

impl Reducer {
    /// Checks that `op` is defined for `datatype`, and picks the code for it. It does not allocate.
    #[inline]
    pub fn new(op: &Op, datatype: &Datatype) -> Result<Self, OpError> {
        let method = match op {
            Op::Builtin(builtin) => Method::Kernel(Kernel::new(*builtin, datatype)?),
            Op::User { function, .. } => Method::User(function.clone()),
        };
        Ok(Self { datatype: datatype.clone(), commutative: op.is_commutative(), method })
    }

    /// The type of the items.
    #[inline]
    pub fn datatype(&self) -> &Datatype {
        &self.datatype
    }

    /// Whether the operands may be swapped.
    #[inline]
    pub fn is_commutative(&self) -> bool {
        self.commutative
    }

    /// The form that works on packed bytes, which every predefined operation has.
    #[inline]
    pub fn kernel(&self) -> Option<Kernel> {
        match self.method {
            Method::Kernel(kernel) => Some(kernel),
            Method::User(_) => None,
        }
    }

    /// Sets `inout = input op inout` for `count` items.
    ///
    /// # Safety
    /// As for [`Reducer::combine`].
    #[inline]
    pub unsafe fn apply(&self, input: *const u8, inout: *mut u8, count: usize) {
        // SAFETY: passed on from the caller.
        unsafe { self.combine(input, inout, inout, count) }
    }

    /// Sets `out = left op right` for `count` items.
    ///
    /// # Safety
    /// Each address must be the base of `count` items, writable at `out`. `out` may be the same as one operand, and
    /// otherwise overlaps neither.
    #[inline]
    pub unsafe fn combine(&self, left: *const u8, right: *const u8, out: *mut u8, count: usize) {
        // SAFETY: passed on from the caller.
        unsafe {
            match &self.method {
                Method::Kernel(kernel) => {
                    kernel.combine_buffers(
                        &self.items(left, count),
                        &self.items(right, count),
                        &self.items(out, count),
                    );
                }
                Method::User(_) if count == 0 => {}
                Method::User(function) => self.call(&**function, left, right, out, count),
            }
        }
    }

    /// Gets three operands out of a function that takes two.
    unsafe fn call(
        &self,
        function: &UserFunction,
        left: *const u8,
        right: *const u8,
        out: *mut u8,
        count: usize,
    ) {
        // SAFETY: the caller vouches for its three addresses, and the storage below has room for `count` items.
        let copy = |to: *mut u8, from: *const u8| unsafe {
            self.items(to, count).copy_from(&self.items(from, count))
        };
        if right == out {
            function(left, out, count);
        } else if left == out {
            // Even a commutative function gets its operands in order, so that all ranks get the same bits.
            let mut saved =
                Storage::new(count, &self.datatype).expect("there is memory for a reduction's operand");
            copy(saved.base(), left);
            copy(out, right);
            function(saved.base(), out, count);
        } else {
            copy(out, right);
            function(left, out, count);
        }
    }

    #[inline]
    unsafe fn items(&self, base: *const u8, count: usize) -> Buffer {
        // SAFETY: passed on from the caller.
        unsafe { Buffer::new(base.cast_mut(), count, &self.datatype) }
    }
}
