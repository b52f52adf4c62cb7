//! Reads standard input for ranks that cannot inherit it. It is shared with other programs and must stay
//! blocking, so a thread does the reading, one piece at a time and only when asked.

use std::{
    io::{self, IsTerminal},
    os::fd::AsFd,
    sync::{
        Arc,
        mpsc::{self, Receiver, Sender},
    },
    thread,
    time::Duration,
};

use mio::Waker;
use nix::{
    errno::Errno,
    sys::signal::{SigSet, Signal},
};

const PIECE_BYTES: usize = 256 << 10;

/// How often a job in the background looks whether it has been given the terminal.
const RETRY: Duration = Duration::from_millis(100);

pub struct Input {
    requests: Sender<()>,
    pieces: Receiver<Vec<u8>>,
}

impl Input {
    /// A reader that uses `waker` when it has a piece.
    pub fn start(waker: Arc<Waker>) -> io::Result<Self> {
        let (requests, pieces) = (mpsc::channel(), mpsc::channel());
        thread::Builder::new().spawn(move || -> io::Result<()> {
            // In the background, a read of the terminal now fails and does not stop the job.
            SigSet::from(Signal::SIGTTIN).thread_block()?;
            while requests.1.recv().is_ok() && pieces.0.send(read_piece()).is_ok() {
                waker.wake()?;
            }
            Ok(())
        })?;
        Ok(Self { requests: requests.0, pieces: pieces.1 })
    }

    pub fn request(&self) {
        // The thread lives as long as we do.
        let _ = self.requests.send(());
    }

    /// The piece that was asked for, once it is there. It is empty at the end of the input.
    pub fn take(&self) -> Option<Vec<u8>> {
        self.pieces.try_recv().ok()
    }
}

fn read_piece() -> Vec<u8> {
    let (stdin, mut piece) = (io::stdin(), vec![0; PIECE_BYTES]);
    loop {
        match nix::unistd::read(stdin.as_fd(), &mut piece) {
            Err(Errno::EINTR | Errno::EAGAIN) => thread::sleep(RETRY),
            Err(Errno::EIO) if stdin.is_terminal() => thread::sleep(RETRY),
            read => {
                piece.truncate(read.unwrap_or(0));
                return piece;
            }
        }
    }
}
