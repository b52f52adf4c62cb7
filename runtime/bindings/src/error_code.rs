//! Error codes: those that stand for our errors, and those that the program adds.
//!
//! A code of ours is its class, below a serial number that leads `MPI_Error_string` to the full message for as
//! long as the error is among the recent ones.

use std::{collections::BTreeMap, ffi::c_int};

use obelia_mpi::{Class, Error, Result, ensure};
use parking_lot::{Mutex, MutexGuard};

use crate::abi;

const CLASS_BITS: u32 = 7;
/// The standard ABI's codes have 14 bits.
const SERIALS: c_int = abi::ERR_LASTCODE >> CLASS_BITS & 0x7f;

/// Every code that means more than its class.
pub struct Codes {
    serial: c_int,
    recent: BTreeMap<c_int, String>,
    added: BTreeMap<c_int, Added>,
}

struct Added {
    /// For a class, itself.
    class: c_int,
    text: Option<String>,
}

/// The codes of this process.
pub fn codes() -> MutexGuard<'static, Codes> {
    static CODES: Mutex<Codes> =
        Mutex::new(Codes { serial: 0, recent: BTreeMap::new(), added: BTreeMap::new() });
    CODES.lock()
}

/// A code that stands for `error`.
#[cold]
pub fn of(error: &Error) -> c_int {
    with_message(error, error.to_string())
}

/// A code that stands for `error`, of which `MPI_Error_string` tells `message`.
pub(crate) fn with_message(error: &Error, message: String) -> c_int {
    let (class, _) = value_and_name(error.class());
    match (error.callback_code(), error.class()) {
        (Some(code), _) => code,
        // Programs compare with these two directly.
        (None, Class::InStatus | Class::Pending) => class,
        (None, _) => {
            let mut codes: MutexGuard<'_, Codes> = codes();
            codes.serial = codes.serial % SERIALS + 1;
            let code: c_int = codes.serial << CLASS_BITS | class;
            codes.recent.insert(code, message);
            code
        }
    }
}

/// The constant that is this class.
pub(crate) fn value_and_name(class: Class) -> (c_int, &'static str) {
    let entry = abi::ERROR_CLASSES.iter().find(|entry| entry.0 == class);
    entry.map(|&(_, value, name)| (value, name)).expect("the table has every class")
}

/// The entry of the standard's class that a code of ours belongs to.
fn standard_class(code: c_int) -> Option<&'static (Class, c_int, &'static str)> {
    let is_ours: bool = (0..=SERIALS).contains(&(code >> CLASS_BITS));
    abi::ERROR_CLASSES.iter().find(|entry| is_ours && entry.1 == code & ((1 << CLASS_BITS) - 1))
}

/// The name of a code that is its own class, and is not an error of the main interface.
fn other_name(code: c_int) -> Option<&'static str> {
    let others = [(abi::SUCCESS, "no error"), (abi::ERR_LASTCODE, "the last error code")];
    others.iter().chain(abi::TOOL_ERRORS).find(|entry| entry.0 == code).map(|entry| entry.1)
}

impl Codes {
    /// The class of a code, unless it is none.
    pub fn class(&self, code: c_int) -> Option<c_int> {
        let added: Option<c_int> = self.added.get(&code).map(|added| added.class);
        added.or(standard_class(code).map(|entry| entry.1)).or(other_name(code).map(|_| code))
    }

    /// What a code means, unless it is none.
    pub fn text(&self, code: c_int) -> Option<String> {
        let Some((class, _, name)) = standard_class(code) else {
            let added: Option<String> =
                self.added.get(&code).map(|added| added.text.clone().unwrap_or_default());
            return added.or(other_name(code).map(str::to_owned));
        };
        Some(format!("{name}: {}", self.recent.get(&code).map_or(class.meaning(), String::as_str)))
    }

    /// The highest class.
    pub fn last_class(&self) -> c_int {
        let mut classes = self.added.iter().filter(|(code, added)| **code == added.class);
        classes.next_back().map_or(abi::ERR_LASTCODE, |(code, _)| *code)
    }

    /// Adds a code to a class, or a class.
    pub fn add(&mut self, class: Option<c_int>) -> Result<c_int> {
        if let Some(class) = class {
            ensure!(
                self.class(class) == Some(class),
                Arg,
                "argument errorclass ({class}) is not an error class"
            );
        }
        let code: c_int = self.added.last_key_value().map_or(abi::ERR_LASTCODE, |(last, _)| *last) + 1;
        self.added.insert(code, Added { class: class.unwrap_or(code), text: None });
        Ok(code)
    }

    /// Removes a class, or a code, that nothing depends on any more.
    pub fn remove(&mut self, code: c_int, as_class: bool) -> Result<()> {
        let added: &Added = self.added_mut(code)?;
        let what: &str = if as_class { "class" } else { "code" };
        ensure!((added.class == code) == as_class, Arg, "{code} was not added as an error {what}");
        ensure!(added.text.is_none(), Arg, "error {what} {code} still has a string");
        let has_codes = || self.added.range(code + 1..).any(|(_, other)| other.class == code);
        ensure!(!as_class || !has_codes(), Arg, "error class {code} still has codes");
        self.added.remove(&code);
        Ok(())
    }

    /// Gives an added code or class its text, or takes that away. Returns the text that it had.
    pub fn describe(&mut self, code: c_int, text: Option<String>) -> Result<Option<String>> {
        Ok(std::mem::replace(&mut self.added_mut(code)?.text, text))
    }

    fn added_mut(&mut self, code: c_int) -> Result<&mut Added> {
        let unknown =
            || Error::new(Class::Arg, format!("{code} is not an error code or class that was added"));
        self.added.get_mut(&code).ok_or_else(unknown)
    }
}
