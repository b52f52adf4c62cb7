//! A datatype as bytes, for the target of a one-sided operation.
//!
//! The encoding is a list of 64-bit words that defines each derived type once, after the types that it uses, and
//! ends with the number of the type meant. Predefined types have the first numbers. Decoding rebuilds each type
//! with the usual checks, so the size and span of the result are true whatever a peer sent.

use std::collections::HashMap;

use crate::datatype::{Derived, Kind};
use crate::typemap::{Member, TypeMap};
use crate::{Datatype, Predefined, TypeError};

const WORD: usize = size_of::<u64>();

impl Datatype {
    /// Describes the type in bytes whose number does not grow with its counts.
    pub fn encode(&self) -> Vec<u8> {
        let mut encoder = Encoder::default();
        let number = encoder.define(self);
        encoder.words.push(number);
        encoder.words.into_iter().flat_map(usize::to_le_bytes).collect()
    }

    /// A type with the same type map and bounds as the one encoded.
    pub fn decode(bytes: &[u8]) -> Result<Self, TypeError> {
        let (words, []) = bytes.as_chunks::<WORD>() else { return Err(TypeError::Malformed) };
        let mut decoder = Decoder { words, defined: Vec::new() };
        while decoder.words.len() > 1 {
            let datatype = decoder.definition()?;
            decoder.defined.push(datatype);
        }
        decoder.reference()
    }
}

#[derive(Default)]
struct Encoder {
    words: Vec<usize>,
    numbers: HashMap<*const Derived, usize>,
}

impl Encoder {
    fn define(&mut self, datatype: &Datatype) -> usize {
        let derived = match &datatype.0 {
            Kind::Named(named) => return *named as usize,
            Kind::Derived(derived) => &**derived,
        };
        if let Some(&number) = self.numbers.get(&std::ptr::from_ref(derived)) {
            return number;
        }
        let TypeMap { count, stride, members } = &derived.map;
        let listed: Vec<usize> = members
            .iter()
            .flat_map(|member| [member.at as usize, member.length, self.define(&member.of)])
            .collect();
        let (lb, extent) = (datatype.lb(), datatype.extent());
        self.words.extend([*count, *stride as usize, lb as usize, extent as usize, members.len()]);
        self.words.extend(listed);
        let number = Predefined::ALL.len() + self.numbers.len();
        self.numbers.insert(derived, number);
        number
    }
}

struct Decoder<'a> {
    words: &'a [[u8; WORD]],
    defined: Vec<Datatype>,
}

impl Decoder<'_> {
    fn word(&mut self) -> Result<usize, TypeError> {
        self.words.split_off_first().map(|word| usize::from_le_bytes(*word)).ok_or(TypeError::Malformed)
    }

    fn reference(&mut self) -> Result<Datatype, TypeError> {
        let number = self.word()?;
        match Predefined::ALL.get(number) {
            Some(named) => Ok(Datatype::named(*named)),
            None => self.defined.get(number - Predefined::ALL.len()).cloned().ok_or(TypeError::Malformed),
        }
    }

    fn definition(&mut self) -> Result<Datatype, TypeError> {
        let (count, stride) = (self.word()?, self.word()? as isize);
        let bounds = (self.word()? as isize, self.word()? as isize);
        let members = (0..self.word()?)
            .map(|_| Ok(Member { at: self.word()? as isize, length: self.word()?, of: self.reference()? }))
            .collect::<Result<_, TypeError>>()?;
        Datatype::unnamed(TypeMap { count, stride, members }, Some(bounds))
    }
}
