//! Owned Rust values, and their view as the C structures of [`abi`](crate::abi).
#![allow(unsafe_code)]

use std::any::Any;
use std::ffi::{CStr, CString, c_char};
use std::marker::PhantomData;
use std::{ptr, slice};

use crate::abi::{ByteObject, DataArray, Info, Payload, Proc, Value, kind};

/// A PMIx value of a kind that we use.
pub enum Datum {
    Flag(bool),
    Persistence(u8),
    Short(u16),
    Number(u32),
    Rank(u32),
    Size(usize),
    Text(CString),
    Bytes(Vec<u8>),
    Array { header: Box<DataArray>, _items: Box<dyn Any> },
}

impl Datum {
    pub fn text(text: &str) -> Self {
        Self::Text(c_string(text))
    }

    pub fn array(items: Infos) -> Self {
        let header =
            Box::new(DataArray { kind: kind::INFO, length: items.len(), start: items.as_ptr().cast() });
        Self::Array { header, _items: Box::new(items) }
    }

    pub fn procs(items: Vec<Proc>) -> Self {
        let header =
            Box::new(DataArray { kind: kind::PROC, length: items.len(), start: items.as_ptr().cast() });
        Self::Array { header, _items: Box::new(items) }
    }

    /// A C value that points into `self`.
    pub fn view(&self) -> Value {
        let (kind, payload) = match self {
            Self::Flag(flag) => (kind::BOOL, Payload { flag: *flag }),
            Self::Number(number) => (kind::UINT32, Payload { uint32: *number }),
            Self::Persistence(persistence) => (kind::PERSISTENCE, Payload { persistence: *persistence }),
            Self::Short(number) => (kind::UINT16, Payload { uint16: *number }),
            Self::Rank(rank) => (kind::RANK, Payload { uint32: *rank }),
            Self::Size(size) => (kind::SIZE, Payload { size: *size }),
            Self::Array { header, .. } => (kind::DATA_ARRAY, Payload { array: &raw const **header }),
            Self::Text(text) => (kind::STRING, Payload { string: text.as_ptr() }),
            Self::Bytes(bytes) => (
                kind::BYTE_OBJECT,
                Payload { bytes: ByteObject { start: bytes.as_ptr(), length: bytes.len() } },
            ),
        };
        Value { kind, payload }
    }

    /// Copies a value of a kind that we use.
    ///
    /// # Safety
    /// libpmix filled in `value`, and has not freed what it points to.
    pub unsafe fn copy_of(value: &Value) -> Option<Self> {
        // SAFETY: `kind` names the member that libpmix wrote, and the caller vouches for its pointers.
        unsafe {
            Some(match value.kind {
                kind::BOOL => Self::Flag(value.payload.flag),
                kind::PERSISTENCE => Self::Persistence(value.payload.persistence),
                kind::UINT32 => Self::Number(value.payload.uint32),
                kind::STRING => Self::text(&read_text(value.payload.string)),
                kind::BYTE_OBJECT => {
                    Self::Bytes(array(value.payload.bytes.start, value.payload.bytes.length).to_vec())
                }
                _ => return None,
            })
        }
    }

    /// Like [`copy_of`](Self::copy_of), and frees what `value` points to.
    ///
    /// # Safety
    /// libpmix filled in `value` and gave it to us. It is not used again.
    pub unsafe fn take(value: &Value) -> Option<Self> {
        // SAFETY: as the caller says. Both kinds start with a pointer from `malloc`.
        unsafe {
            let copy = Self::copy_of(value);
            if matches!(value.kind, kind::STRING | kind::BYTE_OBJECT) {
                libc::free(value.payload.string.cast_mut().cast());
            }
            copy
        }
    }

    /// Text or bytes as the value of a published name. Bytes are marked by a NUL, which no C string has.
    pub fn into_name_value(self) -> Option<String> {
        match self {
            Self::Bytes(bytes) => Some(format!("\0{}", hex::encode(bytes))),
            other => other.into_text(),
        }
    }

    pub fn from_name_value(value: &str) -> Self {
        let bytes = value.strip_prefix('\0').and_then(|digits| hex::decode(digits).ok());
        bytes.map_or_else(|| Self::text(value), Self::Bytes)
    }

    pub fn into_text(self) -> Option<String> {
        match self {
            Self::Text(text) => text.into_string().ok(),
            _ => None,
        }
    }
}

/// An array of `pmix_info_t`, with the data that it points to.
#[derive(Default)]
pub struct Infos {
    views: Vec<Info>,
    /// Whatever a view points to is on the heap, so this may move.
    data: Vec<Datum>,
}

impl Infos {
    #[must_use]
    pub fn with(mut self, key: &str, datum: Datum) -> Self {
        self.views.push(Info { key: fixed(key), flags: 0, value: datum.view() });
        self.data.push(datum);
        self
    }

    /// Null when there are none, as libpmix expects.
    pub fn as_ptr(&self) -> *const Info {
        self.views.first().map_or(ptr::null(), |_| self.views.as_ptr())
    }

    pub fn len(&self) -> usize {
        self.views.len()
    }
}

/// An array of C strings that ends in a null pointer.
pub struct Argv<'a>(Vec<*const c_char>, PhantomData<&'a [CString]>);

impl<'a> Argv<'a> {
    pub fn new(strings: &'a [CString]) -> Self {
        Self(strings.iter().map(|string| string.as_ptr()).chain([ptr::null()]).collect(), PhantomData)
    }

    pub fn as_ptr(&self) -> *const *const c_char {
        self.0.as_ptr()
    }
}

impl Proc {
    pub fn new(job: &str, rank: u32) -> Self {
        Self { namespace: fixed(job), rank }
    }

    pub fn job(&self) -> String {
        unfixed(&self.namespace)
    }
}

/// `text` as C would see it: up to its first NUL.
pub fn c_string(text: &str) -> CString {
    CString::new(text.split('\0').next().unwrap_or_default()).unwrap_or_default()
}

/// `text` in a C array, cut to fit.
pub fn fixed<const N: usize>(text: &str) -> [u8; N] {
    let mut array = [0; N];
    let length = text.len().min(N - 1);
    array[..length].copy_from_slice(&text.as_bytes()[..length]);
    array
}

pub fn unfixed(array: &[u8]) -> String {
    CStr::from_bytes_until_nul(array).unwrap_or_default().to_string_lossy().into_owned()
}

/// # Safety
/// `text` is null or a C string.
pub unsafe fn read_text(text: *const c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: it is not null, so the caller says that it is a C string.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

/// # Safety
/// `start` is null, or points to `length` items that outlive `'a`.
pub unsafe fn array<'a, T>(start: *const T, length: usize) -> &'a [T] {
    // SAFETY: it is not null, so the caller vouches for the items.
    if start.is_null() { &[] } else { unsafe { slice::from_raw_parts(start, length) } }
}

/// # Safety
/// `list` is null, or an array that ends in a null pointer.
pub unsafe fn until_null(list: *const *const c_char) -> Vec<*const c_char> {
    if list.is_null() {
        return Vec::new();
    }
    // SAFETY: nothing past the null pointer is read.
    (0..).map(|index| unsafe { *list.add(index) }).take_while(|entry| !entry.is_null()).collect()
}

/// # Safety
/// `list` is null, or an array of C strings that ends in a null pointer.
pub unsafe fn read_texts(list: *const *const c_char) -> Vec<String> {
    // SAFETY: as the caller says.
    unsafe { until_null(list).into_iter().map(|text| read_text(text)).collect() }
}
