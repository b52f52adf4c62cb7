//! Strings.
#![allow(unsafe_code)]

use std::{
    ffi::{CStr, OsStr, OsString, c_char, c_int},
    os::unix::ffi::OsStrExt,
    path::PathBuf,
    ptr::NonNull,
};

use obelia_mpi::Result;

use super::{Argument, Checked, Decode, Encode, Pointer};

/// `char *`
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Text(Pointer<c_char>);

impl Decode<Text> for &CStr {
    fn decode(text: Argument<Text>) -> Checked<Self> {
        let first: NonNull<c_char> = text.map(|text| text.0).present()?;
        // SAFETY: an input string ends with a null byte.
        Ok(unsafe { CStr::from_ptr(first.as_ptr()) })
    }
}

impl Decode<Text> for String {
    fn decode(text: Argument<Text>) -> Checked<Self> {
        text.decode().map(|text: &CStr| text.to_string_lossy().into_owned())
    }
}

impl Decode<Text> for OsString {
    fn decode(text: Argument<Text>) -> Checked<Self> {
        text.decode().map(|text: &CStr| OsStr::from_bytes(text.to_bytes()).to_owned())
    }
}

impl Decode<Text> for PathBuf {
    fn decode(text: Argument<Text>) -> Checked<Self> {
        text.decode::<OsString>().map(Self::from)
    }
}

impl Decode<Text> for Option<String> {
    fn decode(text: Argument<Text>) -> Checked<Self> {
        Ok(text.decode().ok())
    }
}

/// Strings up to a null pointer.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Argv(Pointer<Text>);

impl<T: Decode<Text>> Decode<Argv> for Vec<T> {
    /// `MPI_ARGV_NULL` has no strings.
    fn decode(argv: Argument<Argv>) -> Checked<Self> {
        let word = |index: usize| argv.map(|argv| argv.0.element(index)).decode::<&Text>().ok().copied();
        let words = (0..).map_while(word).take_while(|text| text.0.address() != 0);
        words.map(|text| argv.map(|_| text).decode()).collect()
    }
}

/// The caller's room for a string whose capacity only the implementation knows.
pub struct OutText(Argument<Text>);

impl Decode<Text> for OutText {
    fn decode(text: Argument<Text>) -> Checked<Self> {
        Ok(Self(text))
    }
}

impl OutText {
    /// Stores as much of `text` as fits in `capacity` bytes together with its terminator.
    pub fn write(&self, text: &str, capacity: usize) -> Result<()> {
        let Some(room) = capacity.checked_sub(1) else { return Ok(()) };
        let first: NonNull<u8> = self.0.map(|text| text.0).present()?.cast();
        let bytes: Vec<u8> = text.bytes().take(room).chain([0]).collect();
        // SAFETY: these are at most `capacity` bytes, which is what the caller says it has.
        unsafe { first.as_ptr().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    /// Whether the caller passed no room at all.
    pub fn is_null(&self) -> bool {
        self.0.value.0.address() == 0
    }
}

/// The caller's room for a string whose capacity is a constant.
pub struct TextOutput(OutText, usize);

impl TextOutput {
    /// Refuses a null pointer.
    pub fn new(text: Argument<Text>, capacity: c_int) -> Result<Self> {
        text.map(|text| text.0).present()?;
        Ok(Self(OutText(text), capacity as usize))
    }

    /// Gives the result to the caller.
    pub fn store(self, result: impl Encode<String>) -> Result<()> {
        if result.is_given() { self.0.write(&result.encode()?, self.1) } else { Ok(()) }
    }
}

impl Encode<String> for String {
    fn encode(self) -> Result<String> {
        Ok(self)
    }
}
