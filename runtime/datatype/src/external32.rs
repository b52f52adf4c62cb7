//! The standard's portable representation: big-endian, with fixed sizes and no padding.

use std::ops::ControlFlow;

use rustc_apfloat::ieee::{Quad, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert};

use crate::buffer::STAGE_BYTES;
use crate::{Buffer, Class, Datatype, Format, Predefined};

/// How many bytes of each representation a conversion went through.
#[derive(Clone, Copy, Default)]
struct Converted {
    /// Packed bytes in this machine's representation.
    native: usize,
    /// Bytes in external32.
    external: usize,
}

impl Datatype {
    /// The bytes that one item takes in external32.
    pub fn external32_size(&self) -> usize {
        self.layout().external32_size
    }

    /// Converts a buffer of items of this type to external32, for as many whole elements as `external` holds.
    pub fn pack_external32(&self, items: &Buffer, mut external: &mut [u8]) {
        let mut stage = self.stage(items);
        for offset in (0..items.len()).step_by(stage.len().max(1)) {
            stage.truncate(items.len() - offset);
            items.pack(offset, &mut stage);
            let done = self.encode_elements(&stage, external);
            if done.native < stage.len() {
                break;
            }
            external = &mut external[done.external..];
        }
    }

    /// Converts the whole elements of `external` into a buffer of items of this type. Returns the packed bytes stored.
    pub fn unpack_external32(&self, mut external: &[u8], items: &Buffer) -> usize {
        let mut stage = self.stage(items);
        for offset in (0..items.len()).step_by(stage.len().max(1)) {
            stage.truncate(items.len() - offset);
            let done = self.decode_elements(external, &mut stage);
            items.unpack(offset, &stage[..done.native]);
            if done.native < stage.len() {
                return offset + done.native;
            }
            external = &external[done.external..];
        }
        items.len()
    }

    /// Room for a whole number of items, since a conversion starts at the start of one.
    fn stage(&self, items: &Buffer) -> Vec<u8> {
        vec![0; STAGE_BYTES.next_multiple_of(self.size().max(1)).min(items.len())]
    }

    /// Converts packed items to external32, for as many whole elements as both slices hold.
    fn encode_elements(&self, native: &[u8], external: &mut [u8]) -> Converted {
        self.convert_elements(native.len(), external.len(), |scalar, from, to| {
            let native = native[from.native..to.native].chunks_exact(scalar.native);
            let external = external[from.external..to.external].chunks_exact_mut(scalar.external);
            native.zip(external).for_each(|(native, external)| scalar.encode(native, external));
        })
    }

    /// Converts external32 to packed items, for as many whole elements as both slices hold.
    fn decode_elements(&self, external: &[u8], native: &mut [u8]) -> Converted {
        self.convert_elements(native.len(), external.len(), |scalar, from, to| {
            let external = external[from.external..to.external].chunks_exact(scalar.external);
            let native = native[from.native..to.native].chunks_exact_mut(scalar.native);
            external.zip(native).for_each(|(external, native)| scalar.decode(external, native));
        })
    }

    /// Calls `convert` for each stretch of like elements, with the offsets at which it starts and ends.
    fn convert_elements(
        &self,
        native_len: usize,
        external_len: usize,
        mut convert: impl FnMut(Scalar, Converted, Converted),
    ) -> Converted {
        let mut done = Converted::default();
        let _ = self.visit_elements(native_len.div_ceil(self.size().max(1)), &mut |element, count| {
            let (native, external) = (element.size(), element.external32_size());
            let fit =
                count.min((native_len - done.native) / native).min((external_len - done.external) / external);
            let start = done;
            done =
                Converted { native: start.native + fit * native, external: start.external + fit * external };
            convert(Scalar::of(element), start, done);
            if fit == count { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        done
    }
}

/// One number: an element, or half of a complex one.
#[derive(Clone, Copy)]
struct Scalar {
    native: usize,
    external: usize,
    class: Class,
}

const _: () = assert!(cfg!(target_endian = "little"), "`Scalar` takes native numbers to be little-endian");

impl Scalar {
    fn of(element: Predefined) -> Self {
        let (parts, class) = match element.class() {
            Class::Complex(format) => (2, Class::Real(format)),
            class => (1, class),
        };
        Self { native: element.size() / parts, external: element.external32_size() / parts, class }
    }

    /// An integer that is narrower in external32 loses its high bytes.
    #[inline]
    fn encode(self, native: &[u8], external: &mut [u8]) {
        if self.class == Class::Real(Format::Extended) {
            let bits = native[..X87DoubleExtended::BITS / 8].iter().rev().fold(0, append_byte);
            let wide: Quad = X87DoubleExtended::from_bits(bits).convert(&mut false).value;
            external.copy_from_slice(&wide.to_bits().to_be_bytes());
        } else {
            copy_reversed(&native[..self.external], external);
        }
    }

    #[inline]
    fn decode(self, external: &[u8], native: &mut [u8]) {
        if self.class == Class::Real(Format::Extended) {
            let narrow: X87DoubleExtended =
                Quad::from_bits(external.iter().fold(0, append_byte)).convert(&mut false).value;
            native.copy_from_slice(&narrow.to_bits().to_le_bytes());
        } else {
            let (low, high) = native.split_at_mut(self.external);
            copy_reversed(external, low);
            high.fill(if self.class == Class::Signed && external[0].cast_signed() < 0 { u8::MAX } else { 0 });
        }
    }
}

fn append_byte(bits: u128, byte: &u8) -> u128 {
    bits << 8 | u128::from(*byte)
}

#[inline]
fn copy_reversed(from: &[u8], to: &mut [u8]) {
    to.iter_mut().zip(from.iter().rev()).for_each(|(to, from)| *to = *from);
}
