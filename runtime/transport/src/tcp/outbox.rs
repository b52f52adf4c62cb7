//! What a connection has yet to write.

use std::{
    collections::VecDeque,
    io::{self, IoSlice},
    mem,
};

use slotmap::{DefaultKey, SlotMap};
use socket2::Socket;
use zerocopy::IntoBytes;

use super::{
    kernel::{Memory, unless_blocked},
    wire::{MAX_READS, Record},
};

/// The memory that peers may read.
pub type Exposures = SlotMap<DefaultKey, Memory>;

#[derive(Default)]
pub struct Outbox {
    /// What goes out before `tail`. It is empty unless reads are being answered.
    answers: VecDeque<Answer>,
    tail: Vec<u8>,
    /// How much has been written of the first answer or, if there is none, of `tail`.
    written: usize,
    /// The bytes in the answers' `before`.
    copied: usize,
}

/// Exposed memory, which is written from where it lies, and the records that precede it.
struct Answer {
    before: Vec<u8>,
    exposure: DefaultKey,
    memory: Memory,
}

impl Outbox {
    pub fn is_empty(&self) -> bool {
        self.answers.is_empty() && self.tail.is_empty()
    }

    /// The bytes that we store.
    pub fn stored(&self) -> usize {
        self.copied + self.tail.len()
    }

    #[inline]
    pub fn push(&mut self, record: Record, body: &[u8]) {
        self.tail.extend_from_slice(record.encode().as_bytes());
        self.tail.extend_from_slice(body);
    }

    /// Queues the answer to a read.
    pub fn push_data(&mut self, exposure: DefaultKey, memory: Memory) -> io::Result<()> {
        if self.answers.len() >= MAX_READS {
            return Err(io::Error::other("the peer asked for too many reads at once"));
        }
        self.push(Record::Data, &[]);
        self.copied += self.tail.len();
        self.answers.push_back(Answer { before: mem::take(&mut self.tail), exposure, memory });
        Ok(())
    }

    /// Writes what is queued and then `body`, as far as the socket takes them, and queues the rest.
    /// Returns whether it took anything.
    pub fn write(&mut self, socket: &Socket, exposures: &Exposures, body: &[u8]) -> io::Result<bool> {
        let mut moved = false;
        while let Some(answer) = self.answers.front() {
            if !exposures.contains_key(answer.exposure) {
                return Err(io::Error::other("memory was withdrawn while the peer was reading it"));
            }
            let count = write_pair(socket, &answer.before, answer.memory.bytes(), self.written)?;
            self.written += count;
            moved |= count > 0;
            if self.written < answer.before.len() + answer.memory.len() {
                self.tail.extend_from_slice(body);
                return Ok(moved);
            }
            self.copied -= answer.before.len();
            self.written = 0;
            self.answers.pop_front();
        }
        let count = write_pair(socket, &self.tail, body, self.written)?;
        self.written += count;
        let of_body = self.written.saturating_sub(self.tail.len());
        // Dropping what was written only once it is half keeps the cost of moving the rest linear.
        if self.written * 2 >= self.tail.len() {
            self.tail.drain(..mem::take(&mut self.written) - of_body);
        }
        self.tail.extend_from_slice(&body[of_body..]);
        Ok(moved || count > 0)
    }
}

/// Writes two strings of bytes as one, leaving out the first `skip`.
fn write_pair(socket: &Socket, first: &[u8], second: &[u8], skip: usize) -> io::Result<usize> {
    let result = match (first.get(skip..).unwrap_or_default(), &second[skip.saturating_sub(first.len())..]) {
        ([], []) => Ok(0),
        (only, []) | ([], only) => socket.send_with_flags(only, libc::MSG_NOSIGNAL),
        (first, second) => {
            socket.send_vectored_with_flags(&[IoSlice::new(first), IoSlice::new(second)], libc::MSG_NOSIGNAL)
        }
    };
    Ok(unless_blocked(result)?.unwrap_or(0))
}
