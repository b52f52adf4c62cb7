//! Turns a connection's bytes back into records, and lands the data of reads in place.

use std::{
    collections::VecDeque,
    io::{self, IoSliceMut, Read},
};

use socket2::Socket;
use zerocopy::FromBytes;

use super::{
    kernel::{Memory, unless_blocked},
    wire::{Header, MAX_BODY, MAX_READS, Record},
};
use crate::{Head, TransportError};

const BUFFER_BYTES: usize = 4 * MAX_BODY;
/// How far we look ahead while data is expected, since what reaches the buffer is copied twice.
const GLANCE_BYTES: usize = 4096;

/// The buffer that connections share. One keeps it only while it is in the middle of a record.
#[derive(Default)]
pub struct SharedBuffer(Option<Box<[u8]>>);

/// What came in.
pub enum Arrival<'a> {
    Frame { head: Head, body: &'a [u8] },
    ReadRequest { exposure: u64, offset: u64, len: u64 },
    ReadDone { token: u64, result: Result<(), TransportError> },
}

/// What a look at the socket found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Intake {
    Nothing,
    Bytes,
    Goodbye,
}

#[derive(Default)]
pub struct Inbox {
    /// Starts with `unparsed` bytes of an incomplete record.
    buffer: Option<Box<[u8]>>,
    unparsed: usize,
    /// The length of that record, if its header has come.
    awaited: usize,
    /// Our reads that wait for data, the oldest first.
    reads: VecDeque<(u64, Memory)>,
    /// How much of the oldest has come, if its data has begun.
    landed: Option<usize>,
}

impl Inbox {
    pub fn has_room_for_read(&self) -> bool {
        self.reads.len() < MAX_READS
    }

    pub fn expect(&mut self, token: u64, into: Memory) {
        self.reads.push_back((token, into));
    }

    /// The tokens of the reads that will never be answered.
    pub fn abandon(self) -> impl Iterator<Item = u64> {
        self.reads.into_iter().map(|(token, _)| token)
    }

    /// Makes one system call, and reports the records that it completes.
    pub fn receive(
        &mut self,
        socket: &Socket,
        shared: &mut SharedBuffer,
        report: impl FnMut(Arrival<'_>) -> io::Result<()>,
    ) -> io::Result<Intake> {
        let buffer = self.buffer.take().or_else(|| shared.0.take());
        let mut buffer = buffer.unwrap_or_else(|| vec![0; BUFFER_BYTES].into());
        let intake = match self.fill(socket, &mut buffer) {
            Ok(true) => self.parse(&mut buffer, report),
            other => other.map(|_| Intake::Nothing),
        };
        *(if self.unparsed > 0 { &mut self.buffer } else { &mut shared.0 }) = Some(buffer);
        intake
    }

    fn fill(&mut self, mut socket: &Socket, buffer: &mut [u8]) -> io::Result<bool> {
        let end = if self.reads.is_empty() { BUFFER_BYTES } else { self.awaited + GLANCE_BYTES };
        let room = &mut buffer[self.unparsed..end];
        let destination = match (self.landed, self.reads.front_mut()) {
            (Some(landed), Some((_, into))) => &mut into.bytes_mut()[landed..],
            _ => &mut [],
        };
        let missing = destination.len();
        let result = match missing {
            0 => socket.read(room),
            _ => socket.read_vectored(&mut [IoSliceMut::new(destination), IoSliceMut::new(room)]),
        };
        match unless_blocked(result)? {
            None => Ok(false),
            Some(0) => Err(io::Error::other("the peer went away without closing the connection")),
            Some(count) => {
                self.landed = self.landed.map(|landed| landed + count.min(missing));
                self.unparsed += count.saturating_sub(missing);
                Ok(true)
            }
        }
    }

    fn parse(
        &mut self,
        buffer: &mut [u8],
        mut report: impl FnMut(Arrival<'_>) -> io::Result<()>,
    ) -> io::Result<Intake> {
        let nonsense = || io::Error::other("the peer sent a record that makes no sense");
        let mut rest = &buffer[..self.unparsed];
        self.awaited = 0;
        loop {
            if let Some(landed) = self.landed.take() {
                let (token, into) = self.reads.front_mut().ok_or_else(nonsense)?;
                let (data, after) = rest.split_at(rest.len().min(into.len() - landed));
                into.bytes_mut()[landed..][..data.len()].copy_from_slice(data);
                rest = after;
                if landed + data.len() < into.len() {
                    self.landed = Some(landed + data.len());
                    break;
                }
                report(Arrival::ReadDone { token: *token, result: Ok(()) })?;
                self.reads.pop_front();
            }
            let Ok((header, mut after)) = Header::read_from_prefix(rest) else { break };
            match Record::decode(header).ok_or_else(nonsense)? {
                Record::Frame { head, len } => {
                    let Some(body) = after.split_off(..len) else {
                        self.awaited = size_of::<Header>() + len;
                        break;
                    };
                    report(Arrival::Frame { head, body })?;
                }
                Record::Read { exposure, offset, len } => {
                    report(Arrival::ReadRequest { exposure, offset, len })?
                }
                Record::Data => self.landed = Some(0),
                Record::Refusal => {
                    let (token, _) = self.reads.pop_front().ok_or_else(nonsense)?;
                    report(Arrival::ReadDone { token, result: Err(TransportError::Invalid("key")) })?;
                }
                Record::Goodbye => return Ok(Intake::Goodbye),
            }
            rest = after;
        }
        let parsed = self.unparsed - rest.len();
        if parsed > 0 {
            buffer.copy_within(parsed..self.unparsed, 0);
            self.unparsed -= parsed;
        }
        Ok(Intake::Bytes)
    }
}

#[cfg(test)]
#[allow(unsafe_code)]
mod tests {
    use socket2::{Domain, Type};
    use zerocopy::IntoBytes;

    use super::*;

    /// Feeds a stream to an inbox in random pieces. Returns the bodies of its frames.
    fn receive_in_pieces(
        inbox: &mut Inbox,
        mut stream: &[u8],
        random: &mut fastrand::Rng,
    ) -> io::Result<Vec<Vec<u8>>> {
        let (near, far) = Socket::pair(Domain::UNIX, Type::STREAM.nonblocking(), None)?;
        let (mut shared, mut bodies) = (SharedBuffer::default(), Vec::new());
        let mut keep = |arrival: Arrival<'_>| {
            if let Arrival::Frame { body, .. } = arrival {
                bodies.push(body.to_vec());
            }
            Ok(())
        };
        while !stream.is_empty() {
            let longest = stream.len().min(1 << random.u32(..17));
            stream = &stream[far.send(&stream[..random.usize(1..=longest)])?..];
            while inbox.receive(&near, &mut shared, &mut keep)? == Intake::Bytes {}
        }
        Ok(bodies)
    }

    #[test]
    fn records_survive_any_cutting_of_the_stream_and_damage_never_panics() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut stream, mut headers, mut bodies, mut reads) =
                (Vec::new(), Vec::new(), Vec::new(), Vec::new());
            for byte in 1..10 {
                let longest = MAX_BODY >> random.u32(..16);
                let (bytes, is_read) = (vec![byte; random.usize(1..=longest)], random.bool());
                let record =
                    if is_read { Record::Data } else { Record::Frame { head: [0; 3], len: bytes.len() } };
                headers.push(stream.len());
                stream.extend([record.encode().as_bytes(), &bytes].concat());
                if is_read { &mut reads } else { &mut bodies }.push(bytes);
            }
            let mut destinations: Vec<Vec<u8>> = reads.iter().map(|bytes| vec![0; bytes.len()]).collect();
            let mut receive = |stream: &[u8], random: &mut fastrand::Rng| {
                let mut inbox = Inbox::default();
                for into in &mut destinations {
                    // SAFETY: the destination outlives the inbox.
                    inbox.expect(0, unsafe { Memory::new(into.as_mut_ptr(), into.len()) });
                }
                receive_in_pieces(&mut inbox, stream, random).map(|bodies| (bodies, destinations.clone()))
            };
            assert!(receive(&stream, &mut random).unwrap() == (bodies, reads), "seed {seed}");

            stream[random.choice(&headers).unwrap() + random.usize(..5)] = random.u8(..4);
            let _ = receive(&stream, &mut random);
        }
    }
}
