//! How values are written in a file: as in memory, in external32, or as the program's own functions say.

use std::{collections::BTreeMap, ops::ControlFlow, sync::Arc};

use obelia_datatype::{Datatype, Predefined};
use parking_lot::Mutex;

use super::{Direction, Items, payload::Payload};
use crate::{Result, ensure, fail};

/// A representation that the program defines.
pub trait Converter: Send + Sync {
    /// How many bytes an element takes in a file.
    fn extent(&self, element: Predefined) -> Result<usize>;

    /// Whether data is converted in this direction, rather than copied.
    fn converts(&self, direction: Direction) -> bool;

    /// Converts the first `elements` basic elements of `items` to or from `file_bytes`.
    fn convert(
        &self,
        direction: Direction,
        items: &Items,
        elements: usize,
        file_bytes: &mut [u8],
    ) -> Result<()>;
}

#[derive(Clone)]
pub(super) enum Representation {
    Native,
    External32,
    User(Arc<dyn Converter>),
}

static REGISTERED: Mutex<BTreeMap<String, Arc<dyn Converter>>> = Mutex::new(BTreeMap::new());

/// Makes a representation available to views under `name`.
pub fn register_representation(name: &str, converter: Arc<dyn Converter>) -> Result<()> {
    let is_new: bool = Representation::standard(name).is_none()
        && Arc::ptr_eq(
            REGISTERED.lock().entry(name.to_owned()).or_insert_with(|| converter.clone()),
            &converter,
        );
    ensure!(is_new, DupDatarep, "the data representation {name:?} exists already");
    Ok(())
}

impl Representation {
    pub(super) fn named(name: &str) -> Result<Self> {
        match Self::standard(name).or_else(|| REGISTERED.lock().get(name).cloned().map(Self::User)) {
            Some(representation) => Ok(representation),
            None => fail!(UnsupportedDatarep, "the data representation {name:?} is not registered"),
        }
    }

    fn standard(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().as_str() {
            "native" | "internal" => Some(Self::Native),
            "external32" => Some(Self::External32),
            _ => None,
        }
    }

    /// Where a datatype's bytes lie in a file.
    pub(super) fn in_file(&self, datatype: &Datatype) -> Result<Datatype> {
        match self {
            Self::Native => Ok(datatype.clone()),
            Self::External32 => datatype.with_element_sizes(&|element| Ok(element.external32_size())),
            Self::User(converter) => datatype.with_element_sizes(&|element| converter.extent(element)),
        }
    }

    /// The bytes to write, or room for those to be read.
    pub(super) fn payload(&self, direction: Direction, items: &Items) -> Result<Payload> {
        let mut bytes: Vec<u8> = match self {
            Self::External32 => zeroes(items.count * items.datatype.external32_size())?,
            Self::User(converter) if converter.converts(direction) => {
                zeroes(self.in_file(&items.datatype)?.packed_size(items.count)?)?
            }
            _ => return Ok(Payload::Native(items.buffer.clone())),
        };
        match (direction, self) {
            (Direction::Read, _) => {}
            (_, Self::User(converter)) => {
                converter.convert(direction, items, items.count * items.datatype.elements(), &mut bytes)?;
            }
            _ => items.datatype.pack_external32(&items.buffer, &mut bytes),
        }
        Ok(Payload::Converted(bytes))
    }

    /// Concludes a read of `len` bytes of the file, and returns how many bytes of memory they filled.
    pub(super) fn deliver(&self, payload: Payload, len: usize, items: &Items) -> Result<usize> {
        match (payload, self) {
            (Payload::Native(_), _) => Ok(len),
            (Payload::Converted(mut bytes), Self::User(converter)) => {
                let elements: usize = whole_elements(&**converter, items, len)?;
                converter.convert(Direction::Read, items, elements, &mut bytes)?;
                Ok(items.datatype.bytes_of(elements).unwrap_or(0))
            }
            (Payload::Converted(bytes), _) => {
                Ok(items.datatype.unpack_external32(&bytes[..len], &items.buffer))
            }
        }
    }
}

/// How many basic elements of `items` the first `len` bytes of the file hold.
fn whole_elements(converter: &dyn Converter, items: &Items, mut len: usize) -> Result<usize> {
    let mut elements: Result<usize> = Ok(0);
    let _ = items.datatype.visit_elements(items.count, &mut |element, count| {
        let fitting: Result<usize> = converter.extent(element).map(|extent| {
            let fitting: usize = len.checked_div(extent).unwrap_or(count).min(count);
            len -= fitting * extent;
            fitting
        });
        let goes_on: bool = fitting.as_ref().is_ok_and(|&fitting| fitting == count);
        elements = elements.clone().and_then(|before| Ok(before + fitting?));
        if goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    elements
}

fn zeroes(len: usize) -> Result<Vec<u8>> {
    let mut bytes: Vec<u8> = Vec::new();
    ensure!(bytes.try_reserve_exact(len).is_ok(), NoMem, "no memory to convert {len} bytes");
    bytes.resize(len, 0);
    Ok(bytes)
}
