//! Data representations that the program defines.
#![allow(unsafe_code)]

use std::{ffi::c_void, ptr, sync::Arc};

use obelia_datatype::Predefined;
use obelia_mpi::file::{self, Converter, Direction, Items};

use crate::{callback::Callback, chapters::datatypes::with_handle, prelude::*};

/// One of the program's conversion functions.
#[derive(Clone, Copy)]
pub enum Conversion {
    /// `MPI_CONVERSION_FN_NULL`
    None,
    Int(callback::DatarepConversionFunction),
    Large(callback::DatarepConversionFunctionC),
}

impl Decode<Callback<callback::DatarepConversionFunction>> for Conversion {
    fn decode(function: Argument<Callback<callback::DatarepConversionFunction>>) -> Checked<Self> {
        Ok(function.decode().map_or(Self::None, Self::Int))
    }
}

impl Decode<Callback<callback::DatarepConversionFunctionC>> for Conversion {
    fn decode(function: Argument<Callback<callback::DatarepConversionFunctionC>>) -> Checked<Self> {
        Ok(function.decode().map_or(Self::None, Self::Large))
    }
}

struct Callbacks {
    read: Conversion,
    write: Conversion,
    extent: callback::DatarepExtentFunction,
    state: Address,
}

impl Callbacks {
    fn conversion(&self, direction: Direction) -> Conversion {
        if direction == Direction::Read { self.read } else { self.write }
    }
}

impl Converter for Callbacks {
    fn extent(&self, element: Predefined) -> Result<usize> {
        let (datatype, mut extent) = (Encode::encode(Datatype::named(element))?, 0);
        // SAFETY: the program registered this function for such arguments.
        let code: c_int = unsafe { (self.extent)(datatype, &mut extent, self.state.as_ptr().cast()) };
        ensure!(code == abi::SUCCESS, Conversion, "the extent function returned error code {code}");
        ensure!(extent >= 0, ValueTooLarge, "the extent function gave {extent} for {}", element.name());
        Ok(extent.cast_unsigned())
    }

    fn converts(&self, direction: Direction) -> bool {
        !matches!(self.conversion(direction), Conversion::None)
    }

    fn convert(
        &self,
        direction: Direction,
        items: &Items,
        elements: usize,
        file_bytes: &mut [u8],
    ) -> Result<()> {
        let memory: *mut c_void = ptr::with_exposed_provenance_mut(items.address);
        let (in_file, state) = (file_bytes.as_mut_ptr().cast(), self.state.as_ptr().cast());
        let code: c_int = with_handle(Handle::from_bits(items.label), &items.datatype, |datatype| {
            // SAFETY: the program registered these functions, and both buffers hold this many elements.
            Ok::<c_int, Error>(unsafe {
                match self.conversion(direction) {
                    Conversion::None => abi::SUCCESS,
                    Conversion::Int(convert) => {
                        convert(memory, datatype, elements.encode()?, in_file, 0, state)
                    }
                    Conversion::Large(convert) => {
                        convert(memory, datatype, elements.encode()?, in_file, 0, state)
                    }
                }
            })
        })?;
        ensure!(code == abi::SUCCESS, Conversion, "the conversion function returned error code {code}");
        Ok(())
    }
}

pub fn register_datarep(
    name: String,
    read: Conversion,
    write: Conversion,
    extent: callback::DatarepExtentFunction,
    state: Address,
) -> Result<()> {
    let limit: usize = abi::MAX_DATAREP_STRING as usize;
    ensure!(
        (1..limit).contains(&name.len()),
        Arg,
        "argument datarep must have 1 to {} characters",
        limit - 1
    );
    file::register_representation(&name, Arc::new(Callbacks { read, write, extent, state }))
}
