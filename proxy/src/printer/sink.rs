//! Labels text and writes it to stdout, stderr or files.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, File},
    io::{self, ErrorKind},
    os::{
        fd::{AsFd, BorrowedFd},
        unix::fs::MetadataExt,
    },
    path::Path,
    time::{Duration, Instant},
};

use nix::{
    errno::Errno,
    fcntl::{FcntlArg, fcntl},
    poll::{PollFd, PollFlags, PollTimeout, poll},
};

use super::pattern::expand;
use crate::control::{Failure, Origin, Stream, Text};
use crate::description::Output;

/// Smaller pieces for one place are joined into writes of about this size.
const JOIN_BYTES: usize = 16 << 10;

const WIDE_PIPE_BYTES: i32 = 512 << 10;

/// Files that are kept open. A job may have more ranks than a process has descriptors.
const OPEN_FILES: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Place {
    Standard(Stream),
    File(String),
}

pub struct Sink<'a> {
    rules: &'a Output,
    began: Instant,
    /// Where `pending` goes. It is written before anything goes elsewhere, as two places may be one pipe.
    place: Place,
    pending: Vec<u8>,
    /// Who has left a line open in each place.
    open_lines: HashMap<Place, Origin>,
    files: HashMap<String, File>,
    /// The files that have been emptied, by device and inode, as two patterns may name one.
    begun: HashSet<(u64, u64)>,
    broken: HashSet<Place>,
    failure: Option<Failure>,
}

impl<'a> Sink<'a> {
    pub fn new(rules: &'a Output, began: Instant) -> Self {
        Self {
            rules,
            began,
            place: Place::Standard(Stream::Stdout),
            pending: Vec::new(),
            open_lines: HashMap::new(),
            files: HashMap::new(),
            begun: HashSet::new(),
            broken: HashSet::new(),
            failure: None,
        }
    }

    pub fn print(&mut self, Text { origin, stream, bytes }: &Text) {
        let stream = if self.rules.merge_stderr { Stream::Stdout } else { *stream };
        let pattern =
            if stream == Stream::Stdout { &self.rules.stdout_file } else { &self.rules.stderr_file };
        let file = pattern.as_ref().map(|pattern| Place::File(expand(pattern, origin, Duration::ZERO)));
        self.go_to(file.unwrap_or(Place::Standard(stream)));
        if bytes.is_empty() {
            return self.write(bytes);
        }
        let opener = self.open_lines.remove(&self.place);
        match &self.rules.label {
            None => self.put(bytes),
            Some(pattern) => {
                self.put_labelled(&expand(pattern, origin, self.began.elapsed()), origin, opener, bytes)
            }
        }
        if !bytes.ends_with(b"\n") {
            self.open_lines.insert(self.place.clone(), origin.clone());
        }
    }

    pub fn say(&mut self, stream: Stream, line: &str) {
        self.go_to(Place::Standard(stream));
        self.pending.extend(self.open_lines.remove(&self.place).map(|_| b'\n'));
        self.put(format!("{line}\n").as_bytes());
    }

    pub fn flush(&mut self) {
        let mut pending = std::mem::take(&mut self.pending);
        if !pending.is_empty() {
            self.write(&pending);
        }
        pending.clear();
        self.pending = pending;
    }

    /// Lets a pipe take more at a time, for a job that prints much. Its reader then wakes less often.
    pub fn widen_stdout(&self) {
        if fcntl(io::stdout(), FcntlArg::F_GETPIPE_SZ).is_ok_and(|size| size < WIDE_PIPE_BYTES) {
            // A user's pipes have a budget; past it, the pipe stays as it is.
            let _ = fcntl(io::stdout(), FcntlArg::F_SETPIPE_SZ(WIDE_PIPE_BYTES));
        }
    }

    /// Whether a message on stderr might follow other text on its line.
    pub fn is_mid_line(&self) -> bool {
        self.open_lines.keys().any(|place| matches!(place, Place::Standard(_)))
    }

    pub fn take_failure(&mut self) -> Option<Failure> {
        self.failure.take()
    }

    fn go_to(&mut self, place: Place) {
        if place != self.place {
            self.flush();
            self.place = place;
        }
    }

    /// A rank goes on with its own open line; another rank's is ended first, so that every label starts one.
    fn put_labelled(&mut self, label: &str, origin: &Origin, opener: Option<Origin>, bytes: &[u8]) {
        let continues = opener.as_ref() == Some(origin);
        self.pending.extend((opener.is_some() && !continues).then_some(b'\n'));
        for (nth, line) in bytes.split_inclusive(|&byte| byte == b'\n').enumerate() {
            if nth > 0 || !continues {
                self.pending.extend_from_slice(label.as_bytes());
            }
            self.put(line);
        }
    }

    fn put(&mut self, bytes: &[u8]) {
        if self.pending.len() + bytes.len() < JOIN_BYTES {
            return self.pending.extend_from_slice(bytes);
        }
        if bytes.len() < JOIN_BYTES {
            self.pending.extend_from_slice(bytes);
            return self.flush();
        }
        self.flush();
        self.write(bytes);
    }

    /// With no bytes, this only opens a file.
    fn write(&mut self, bytes: &[u8]) {
        if self.broken.contains(&self.place) {
            return;
        }
        let (outcome, name) = match self.place.clone() {
            Place::Standard(Stream::Stdout) => (write_all(io::stdout().as_fd(), bytes), "stdout".to_owned()),
            Place::Standard(Stream::Stderr) => (write_all(io::stderr().as_fd(), bytes), "stderr".to_owned()),
            Place::File(path) => (self.open(&path).and_then(|file| write_all(file.as_fd(), bytes)), path),
        };
        if let Err(error) = outcome {
            self.broken.insert(self.place.clone());
            self.failure.get_or_insert(match error.kind() {
                ErrorKind::BrokenPipe => Failure::ReaderGone,
                _ => Failure::Output(format!("cannot write to {name}: {error}")),
            });
        }
    }

    fn open(&mut self, path: &str) -> io::Result<&File> {
        if !self.files.contains_key(path) {
            if self.files.len() == OPEN_FILES {
                self.files.clear();
            }
            Path::new(path).parent().map_or(Ok(()), fs::create_dir_all)?;
            let file = File::options().create(true).append(true).open(path)?;
            let facts = file.metadata()?;
            if facts.is_file() && self.begun.insert((facts.dev(), facts.ino())) {
                file.set_len(0)?;
            }
            self.files.insert(path.to_owned(), file);
        }
        Ok(&self.files[path])
    }
}

/// Also waits for a descriptor that somebody else has made nonblocking.
fn write_all(descriptor: BorrowedFd<'_>, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match nix::unistd::write(descriptor, bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(Errno::EAGAIN | Errno::EINTR) => {
                let _ = poll(&mut [PollFd::new(descriptor, PollFlags::POLLOUT)], PollTimeout::NONE);
            }
            Err(errno) => return Err(errno.into()),
        }
    }
    Ok(())
}
