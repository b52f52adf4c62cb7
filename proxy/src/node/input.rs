//! Standard input that comes through the tree. A node asks for the next piece only when all its readers have
//! taken the last, so a slow reader slows `mpiexec` and nothing piles up.

use std::{
    collections::BTreeMap,
    io::{ErrorKind, PipeWriter, Write},
};

use bytes::{Buf, Bytes};

use crate::control::Up;

#[derive(Default)]
pub struct Input {
    /// Each reader's pipe, and what it has yet to take.
    readers: BTreeMap<usize, (PipeWriter, Bytes)>,
    /// Whether `mpiexec` waits to hear from this node.
    owes_word: bool,
    /// Whether it has had readers that it has not reported gone.
    is_open: bool,
}

impl Input {
    pub fn add(&mut self, reader: usize, pipe: PipeWriter) {
        self.readers.insert(reader, (pipe, Bytes::new()));
        (self.owes_word, self.is_open) = (true, true);
    }

    pub fn remove(&mut self, reader: usize) {
        self.readers.remove(&reader);
    }

    /// Offers a piece to every reader. An empty one is the end.
    pub fn offer(&mut self, piece: &Bytes) {
        self.owes_word = self.is_open && !piece.is_empty();
        self.readers.retain(|_, (pipe, pending)| {
            *pending = piece.clone();
            !piece.is_empty() && write(pipe, pending)
        });
    }

    /// Goes on writing to a reader whose pipe has room again.
    pub fn resume(&mut self, reader: usize) {
        if self.readers.get_mut(&reader).is_some_and(|(pipe, pending)| !write(pipe, pending)) {
            self.remove(reader);
        }
    }

    /// What `mpiexec` is to be told, once the last piece has been taken.
    pub fn word(&mut self) -> Option<Up> {
        if !self.owes_word || self.readers.values().any(|(_, pending)| !pending.is_empty()) {
            return None;
        }
        (self.owes_word, self.is_open) = (false, !self.readers.is_empty());
        Some(if self.is_open { Up::WantInput } else { Up::InputClosed })
    }
}

/// Returns false if the reader has closed its end.
fn write(pipe: &mut PipeWriter, pending: &mut Bytes) -> bool {
    while !pending.is_empty() {
        match pipe.write(pending) {
            Ok(written) => pending.advance(written),
            Err(error) => return error.kind() == ErrorKind::WouldBlock,
        }
    }
    true
}
