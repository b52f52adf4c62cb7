//! The kinds of handle.

use obelia_mpi::Class;

use super::{Handle, Kind};
use crate::abi::{self, Word};

macro_rules! kinds {
    ($($name:ident: $word:ty, $tag:literal, $null:expr, $class:ident, $noun:literal;)*) => {$(
        #[doc = concat!("The kind of handle that stands for ", $noun, ".")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {}

        impl Kind for $name {
            type Word = $word;
            const NULL: Handle<Self> = $null;
            const TAG: usize = $tag;
            const CLASS: Class = Class::$class;
            const MISMATCH: &str = concat!("is not ", $noun);

            #[inline]
            fn bits(word: $word) -> usize {
                word as usize
            }

            #[inline]
            fn word(bits: usize) -> $word {
                bits as $word
            }
        }
    )*};
}

kinds! {
    Comm: Word, 0x0400_0000, abi::COMM_NULL, Comm, "a communicator";
    Group: Word, 0x0800_0000, abi::GROUP_NULL, Group, "a group";
    Datatype: Word, 0x0c00_0000, abi::DATATYPE_NULL, Type, "a datatype";
    File: usize, 0x1000_0000, abi::FILE_NULL, File, "a file";
    Errhandler: Word, 0x1400_0000, abi::ERRHANDLER_NULL, Errhandler, "an error handler";
    Op: Word, 0x1800_0000, abi::OP_NULL, Op, "an operation";
    Info: Word, 0x1c00_0000, abi::INFO_NULL, Info, "an info object";
    Win: Word, 0x2000_0000, abi::WIN_NULL, Win, "a window";
    Keyval: u32, 0x2400_0000, Handle(abi::KEYVAL_INVALID.cast_unsigned()), Keyval, "an attribute key";
    Request: Word, 0x2c00_0000, abi::REQUEST_NULL, Request, "a request";
    Message: Word, 0x3000_0000, abi::MESSAGE_NULL, Request, "a message";
    Session: Word, 0x3800_0000, abi::SESSION_NULL, Session, "a session";
}
