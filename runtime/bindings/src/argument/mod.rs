//! From C's arguments to checked Rust values, and from results back to C.
//!
//! Only an entry point can make a [`Pointer`] or an [`Address`], from what its caller passed. The standard
//! obliges that caller to pass memory of the right size, and all `unsafe` in here rests on that.

mod array;
mod buffer;
mod number;
mod pointer;
mod text;

use std::fmt;

pub use array::{Array, Counted, InOut, InOutArray, OutArray};
pub use buffer::{Address, Typed};
pub use number::Integer;
use obelia_mpi::{Class, Error, Result};
pub use pointer::{Output, Pointer};
pub use text::{Argv, OutText, Text, TextOutput};

/// A value that can be made from the C type `Raw`.
pub trait Decode<Raw>: Sized {
    /// Checks and converts the argument.
    fn decode(argument: Argument<Raw>) -> Checked<Self>;
}

/// A value that can be given to C as a `Raw`.
pub trait Encode<Raw> {
    /// Converts the value, which fails if it does not fit.
    fn encode(self) -> Result<Raw>;

    /// Whether there is anything to store.
    #[inline]
    fn is_given(&self) -> bool {
        true
    }

    /// How the call ends once the value is stored.
    #[inline]
    fn verdict(&mut self) -> Result<()> {
        Ok(())
    }
}

/// What the caller passed for a parameter.
#[derive(Clone, Copy)]
pub struct Argument<Raw> {
    /// In its C type.
    pub value: Raw,
    /// The standard's name for the parameter.
    pub name: &'static str,
}

impl<Raw> Argument<Raw> {
    /// Takes it as a `T`.
    #[inline]
    pub fn decode<T: Decode<Raw>>(self) -> Checked<T> {
        T::decode(self)
    }

    /// Another value under the same name.
    #[inline]
    pub fn map<Other>(self, change: impl FnOnce(Raw) -> Other) -> Argument<Other> {
        Argument { value: change(self.value), name: self.name }
    }

    /// Finds fault with it. `why` completes a sentence about the argument: "is negative".
    #[inline]
    pub fn refuse(self, class: Class, why: &'static str) -> Bad
    where
        Raw: Show,
    {
        Bad { value: self.value.show(), ..Bad::new(self.name, class, why) }
    }
}

/// The verdict on an argument.
pub type Checked<T> = std::result::Result<T, Bad>;

impl<Raw, T: Decode<Raw>> Decode<Raw> for Checked<T> {
    #[inline]
    fn decode(argument: Argument<Raw>) -> Checked<Self> {
        Ok(T::decode(argument))
    }
}

/// What is wrong with an argument. It costs nothing to make, since the argument may turn out not to matter.
#[derive(Clone, Copy, Debug)]
pub struct Bad {
    name: &'static str,
    value: Shown,
    class: Class,
    why: &'static str,
}

impl Bad {
    /// For an argument whose value tells nothing.
    #[inline]
    pub fn new(name: &'static str, class: Class, why: &'static str) -> Self {
        // Keeps the message's parts from being loaded before the check that would need them.
        std::hint::cold_path();
        Self { name, value: Shown::Nothing, class, why }
    }
}

impl From<Bad> for Error {
    #[cold]
    #[inline(never)]
    fn from(Bad { name, value, class, why }: Bad) -> Self {
        Self::new(class, format!("argument {name}{value} {why}"))
    }
}

impl From<&Bad> for Error {
    fn from(bad: &Bad) -> Self {
        Self::from(*bad)
    }
}

/// A C value that a message can show.
pub trait Show {
    /// How it appears.
    fn show(self) -> Shown;
}

/// A value in a message.
#[derive(Clone, Copy, Debug)]
pub enum Shown {
    /// Left out.
    Nothing,
    /// In decimal.
    Number(i64),
    /// In hexadecimal.
    Bits(usize),
}

impl fmt::Display for Shown {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nothing => Ok(()),
            Self::Number(number) => write!(out, " ({number})"),
            Self::Bits(bits) => write!(out, " ({bits:#x})"),
        }
    }
}

/// A result that leaves the caller's variable alone when it is `None`.
pub struct IfAny<T>(pub Option<T>);

impl<Raw, T: Encode<Raw>> Encode<Raw> for IfAny<T> {
    #[inline]
    fn encode(self) -> Result<Raw> {
        self.0.expect("only what is given is encoded").encode()
    }

    #[inline]
    fn is_given(&self) -> bool {
        self.0.is_some()
    }
}

/// A call's last result, which the caller gets even if the call fails, as the index of a failed request.
pub struct Despite<T>(pub T, pub Result<()>);

impl<Raw, T: Encode<Raw>> Encode<Raw> for Despite<T> {
    #[inline]
    fn encode(self) -> Result<Raw> {
        self.0.encode()
    }

    #[inline]
    fn verdict(&mut self) -> Result<()> {
        std::mem::replace(&mut self.1, Ok(()))
    }
}
