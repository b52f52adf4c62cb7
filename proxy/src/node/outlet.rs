//! One of a rank's outputs. It is passed on in whole lines, yet a prompt shows at once.

use std::{
    io::{ErrorKind, PipeReader, Read},
    time::{Duration, Instant},
};

use bytes::Bytes;
use memchr::memrchr;
use nix::fcntl::{FcntlArg, fcntl};

/// The most that is read in one turn, and the size that a busy pipe is given.
const TURN_BYTES: usize = 256 << 10;

/// What a pipe holds unless it is told otherwise.
const PIPE_BYTES: usize = 64 << 10;

/// A longer line may be cut by another rank's output.
const LINE_LIMIT: usize = 4 << 20;

/// The unit in which C's stdio writes to a pipe.
const STDIO_BLOCK: usize = 4096;

const TAIL_BYTES: usize = 1024;
const TAIL_LINES: usize = 5;

pub struct Outlet {
    pipe: Option<PipeReader>,
    /// The start of a line.
    held: Vec<u8>,
    /// When that is shown without its end.
    pub due: Option<Instant>,
    /// Whether it waits for its turn to be read.
    pub is_queued: bool,
    /// Whether nobody else prints, so that nothing need be held.
    is_alone: bool,
    is_enlarged: bool,
    last_read: usize,
    tail: Vec<u8>,
}

/// What one turn of reading gave.
pub struct Turn {
    pub ready: Bytes,
    /// Whether the pipe may hold more.
    pub has_more: bool,
}

impl Outlet {
    pub fn new(pipe: PipeReader, is_alone: bool) -> Self {
        let (held, tail) = (Vec::new(), Vec::new());
        Self {
            pipe: Some(pipe),
            held,
            due: None,
            is_queued: false,
            is_alone,
            is_enlarged: false,
            last_read: 0,
            tail,
        }
    }

    pub fn is_open(&self) -> bool {
        self.pipe.is_some()
    }

    /// Reads what has come. With `is_last`, no writer is left that is worth waiting for.
    pub fn read(&mut self, now: Instant, is_last: bool) -> Turn {
        let Some(pipe) = &self.pipe else { return Turn { ready: Bytes::new(), has_more: false } };
        let old = self.held.len();
        self.held.reserve(self.last_read);
        let outcome = pipe.take(TURN_BYTES as u64).read_to_end(&mut self.held);
        self.last_read = self.held.len() - old;
        let has_more = self.last_read == TURN_BYTES;
        if self.last_read >= PIPE_BYTES && !std::mem::replace(&mut self.is_enlarged, true) {
            // A user's pipes have a budget; past it, the pipe stays as it is.
            let _ = fcntl(pipe, FcntlArg::F_SETPIPE_SZ(TURN_BYTES as i32));
        }
        let is_empty_for_now = outcome.is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
        if !has_more && (is_last || !is_empty_for_now) {
            self.pipe = None;
        }
        self.remember(old);
        Turn { ready: self.cut(old, now), has_more }
    }

    /// The last few lines, made fit to be quoted in a message.
    pub fn last_lines(&self) -> Vec<String> {
        let tail = String::from_utf8_lossy(&self.tail);
        let lines: Vec<&str> = tail.split(['\n', '\r']).filter(|line| !line.trim().is_empty()).collect();
        let printable = |line: &&str| line.replace(|each: char| each.is_control() && each != '\t', "?");
        lines[lines.len().saturating_sub(TAIL_LINES)..].iter().map(printable).collect()
    }

    fn remember(&mut self, old: usize) {
        self.tail.extend_from_slice(&self.held[old.max(self.held.len().saturating_sub(TAIL_BYTES))..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL_BYTES));
    }

    /// Takes what may be shown out of `held`, whose first `old` bytes have no newline.
    fn cut(&mut self, old: usize, now: Instant) -> Bytes {
        if self.held.is_empty() {
            return Bytes::new();
        }
        let lines = memrchr(b'\n', &self.held[old..]).map_or(0, |newline| old + newline + 1);
        if self.last_read > 0 {
            let due = now + patience(self.last_read);
            // A row of dots must not stay hidden because it keeps growing.
            let is_trickle = lines == 0 && self.last_read < STDIO_BLOCK;
            self.due = Some(self.due.filter(|_| is_trickle).map_or(due, |earlier| earlier.min(due)));
        }
        let is_overdue = self.due.is_some_and(|due| due <= now) || self.held.len() - lines > LINE_LIMIT;
        let shown = if is_overdue || self.is_alone || !self.is_open() { self.held.len() } else { lines };
        if shown == self.held.len() {
            self.due = None;
        }
        if shown == 0 {
            return Bytes::new();
        }
        let rest = self.held.split_off(shown);
        let mut ready = std::mem::replace(&mut self.held, rest);
        // Credit counts bytes, so a few must not pin a large buffer.
        ready.shrink_to_fit();
        ready.into()
    }
}

/// How long an open line is held after a read of this size. A full buffer ends wherever it happens to, and
/// the rest comes with the next one; a short write with no newline is meant to be seen.
fn patience(read: usize) -> Duration {
    match read {
        ..STDIO_BLOCK => Duration::from_millis(100),
        _ if read.is_multiple_of(STDIO_BLOCK) => Duration::from_secs(60),
        _ => Duration::from_millis(500),
    }
}
