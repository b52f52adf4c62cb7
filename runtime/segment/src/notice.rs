//! What a rank that has waited long tells its proxy, so that a hang can be explained.
//!
//! Nothing is written until a wait is long, so short waits cost nothing. Peers are world ranks; a number
//! past the job's size is a process of another job.

use std::{
    io,
    os::unix::fs::FileExt,
    sync::atomic::{AtomicU64, Ordering::SeqCst},
    time::SystemTime,
};

use serde::{Deserialize, Serialize};

use crate::{Region, Segment};

/// The most operations, and the most unmatched messages, that a notice lists.
pub const MOST_LISTED: usize = 64;
/// Enough for a rank that has talked to a million others.
const LONGEST: u64 = 64 << 20;

/// One long wait.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notice {
    /// The MPI call.
    pub call: String,
    /// When it last found anything to do.
    pub since: SystemTime,
    /// What it waits for.
    pub subject: Subject,
    /// Sends and receives that are pending, whether or not this call waits for them.
    pub pending: Vec<Transfer>,
    /// Whether those are all that the rank has pending: none was left out, and nothing of several steps runs.
    pub lists_all: bool,
    /// Messages that have come and that no receive matches.
    pub unmatched: Vec<Transfer>,
    /// The communicators that are mentioned.
    pub communicators: Vec<Communicator>,
    /// For each peer on the network: its rank, the frames sent to it, and those received from it.
    pub traffic: Vec<(u32, u64, u64)>,
    /// Whether something other than a frame from a rank of this job could end the wait: another thread,
    /// another job, or a remote read that is under way.
    pub is_open_ended: bool,
}

/// What a call waits for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Subject {
    /// One send or receive.
    Transfer(Transfer),
    /// The other members of the communicator with this context.
    Collective(u64),
    /// Every other rank, at the end of the job.
    Finalize,
    /// Several requests, a probe, a lock or anything else.
    Other,
}

/// A send, a receive or a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transfer {
    /// Whether we are the sender.
    pub is_send: bool,
    /// The other end; `None` is any source.
    pub peer: Option<u32>,
    /// Its context. Those within collectives belong to no [`Communicator`].
    pub context: u64,
    /// `None` is any tag.
    pub tag: Option<i32>,
    /// The length of the message or of the buffer.
    pub bytes: usize,
}

/// A communicator or window that the program holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Communicator {
    /// The same in all its members.
    pub context: u64,
    /// What the program calls it; may be empty.
    pub name: String,
    /// Its members, of both groups, as inclusive ranges in ascending order.
    pub members: Vec<(u32, u32)>,
}

/// A notice, and the evidence that it still holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Posted {
    /// Differs between any two notices of one rank, so equal numbers mean that it did nothing in between.
    pub number: u64,
    /// Grows each time that the rank looks for work and finds none, at least once a second. If it stands
    /// still the rank is not running, and may have messages that it has not seen.
    pub looks: u64,
    /// The notice.
    pub notice: Notice,
}

/// Where a rank's notice hangs.
#[repr(C)]
pub(crate) struct Board {
    /// Odd while there is a notice.
    number: AtomicU64,
    looks: AtomicU64,
    offset: AtomicU64,
    bytes: AtomicU64,
}

/// A notice that is up, until this is dropped.
pub struct Posting<'a> {
    board: &'a Board,
    _text: Region,
}

impl Posting<'_> {
    /// Notes one more fruitless look.
    pub fn confirm(&self) {
        self.board.looks.fetch_add(1, SeqCst);
    }
}

impl Drop for Posting<'_> {
    fn drop(&mut self) {
        self.board.number.fetch_add(1, SeqCst);
    }
}

impl Segment {
    /// Puts up the notice of the node's rank number `index`, which has none up.
    pub fn post(&self, index: usize, notice: &Notice) -> io::Result<Posting<'_>> {
        let (board, json) = (&self.residents()[index].board, serde_json::to_vec(notice)?);
        let text = self.allocate(json.len())?;
        self.file().write_all_at(&json, text.place().offset)?;
        board.offset.store(text.place().offset, SeqCst);
        board.bytes.store(text.place().bytes, SeqCst);
        board.number.fetch_add(1, SeqCst);
        Ok(Posting { board, _text: text })
    }

    /// The [number](Posted::number) of that rank's notice, if it has one up. This reads one word.
    pub fn notice_number(&self, index: usize) -> Option<u64> {
        Some(self.residents().get(index)?.board.number.load(SeqCst)).filter(|number| number % 2 == 1)
    }

    /// The notice of the node's rank number `index`, if it is in a long wait.
    pub fn posted(&self, index: usize) -> Option<Posted> {
        let (number, board) = (self.notice_number(index)?, &self.residents()[index].board);
        let mut json = vec![0; board.bytes.load(SeqCst).min(LONGEST) as usize];
        self.file().read_exact_at(&mut json, board.offset.load(SeqCst)).ok()?;
        let posted =
            Posted { number, looks: board.looks.load(SeqCst), notice: serde_json::from_slice(&json).ok()? };
        (board.number.load(SeqCst) == number).then_some(posted)
    }
}
