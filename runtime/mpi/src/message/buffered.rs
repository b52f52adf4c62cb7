//! Buffered sends.
//!
//! The attached buffer serves as a budget, and each copy lives on the heap. So the room never fragments, the
//! automatic buffer is the same code with no limit, and pages that the program attached stay untouched.

use std::sync::Arc;

use obelia_datatype::Buffer;
use obelia_protocol::{Context, Runtime};
use parking_lot::Mutex;

use super::{Parcel, Route};
use crate::{Comm, Error, Request, Result, Status, ensure, fail};

/// What the program attached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attachment {
    /// Memory of its own, which it gets back on detaching.
    Memory {
        /// Where it starts.
        address: usize,
        /// Its length.
        bytes: usize,
    },
    /// `MPI_BUFFER_AUTOMATIC`.
    Automatic,
}

/// The place where a process, a session or a communicator can have a buffer attached.
#[derive(Default)]
pub struct SendBuffer(Mutex<Option<Box<Pool>>>);

struct Pool {
    attachment: Attachment,
    parcels: Vec<Arc<Parcel>>,
    used: usize,
    /// Parcels are looked over only when their number has doubled, so a long queue costs linear time.
    left_by_last_sweep: usize,
    /// The first failure among the parcels that were swept out, for the next flush to report.
    failure: Option<Error>,
}

impl SendBuffer {
    /// The buffer of the whole process.
    pub fn of_process() -> &'static Self {
        static PROCESS: SendBuffer = SendBuffer(Mutex::new(None));
        &PROCESS
    }

    /// Attaches a buffer where there is none.
    pub fn attach(&self, attachment: Attachment) -> Result<()> {
        let mut pool = self.0.lock();
        ensure!(pool.is_none(), Buffer, "a buffer is attached already");
        *pool = Some(Box::new(Pool {
            attachment,
            parcels: Vec::new(),
            used: 0,
            left_by_last_sweep: 0,
            failure: None,
        }));
        Ok(())
    }

    /// Waits for the messages to leave, and returns what was attached.
    pub fn detach(&self) -> Result<Option<Attachment>> {
        self.flush()?;
        Ok(self.0.lock().take().map(|pool| pool.attachment))
    }

    /// Waits until the messages now in the buffer have left.
    pub fn flush(&self) -> Result<()> {
        let is_attached: bool = self.0.lock().is_some();
        Runtime::get().filter(|_| is_attached).map_or(Ok(()), |runtime| runtime.block_on(self.drained()))
    }

    /// Starts a [flush](SendBuffer::flush), whose errors belong to `context`.
    pub fn start_flush(&self, runtime: &'static Runtime, context: Context) -> Request {
        let drained = self.drained();
        Request::spawn(runtime, context, async { drained.await.map(|()| Status::EMPTY) })
    }

    fn drained(&self) -> impl Future<Output = Result<()>> + Send + use<> {
        let present = self.0.lock().as_mut().map(|pool| (pool.parcels.clone(), pool.failure.take()));
        let (parcels, failure) = present.unwrap_or_default();
        async move {
            let mut result: Result<()> = failure.map_or(Ok(()), Err);
            for parcel in parcels {
                result = result.and(parcel.left().await);
            }
            result
        }
    }

    /// Sends a copy if a buffer is attached here.
    fn send(&self, runtime: &Runtime, route: Route, data: &Buffer) -> Option<Result<()>> {
        let is_tight: bool = self.0.lock().as_ref()?.room() < data.len();
        if is_tight {
            runtime.progress();
        }
        Some(self.0.lock().as_mut()?.send(runtime, route, data))
    }
}

impl Pool {
    fn room(&self) -> usize {
        match self.attachment {
            Attachment::Memory { bytes, .. } => bytes - self.used,
            Attachment::Automatic => usize::MAX,
        }
    }

    fn send(&mut self, runtime: &Runtime, route: Route, data: &Buffer) -> Result<()> {
        if self.room() < data.len() || self.parcels.len() > 2 * self.left_by_last_sweep {
            self.sweep();
        }
        let (room, bytes) = (self.room(), data.len());
        ensure!(
            bytes <= room,
            Buffer,
            "the message has {bytes} bytes, but the attached buffer has {room} free"
        );
        self.parcels.push(Arc::new(Parcel::copy(runtime, route, data)?));
        self.used += bytes;
        Ok(())
    }

    fn sweep(&mut self) {
        self.parcels.retain(|parcel| {
            let Some(outcome) = parcel.outcome() else { return true };
            self.used -= parcel.len();
            self.failure = self.failure.take().or(outcome.err());
            false
        });
        self.left_by_last_sweep = self.parcels.len();
    }
}

impl Comm {
    /// Uses the communicator's buffer, or else its session's, or else that of the process.
    pub(super) fn send_buffered(&self, route: Route, data: &Buffer) -> Result<()> {
        let of_session: Option<&SendBuffer> = self.group().session().map(|session| session.send_buffer());
        let buffers = [Some(self.send_buffer()), of_session, Some(SendBuffer::of_process())];
        match buffers.into_iter().flatten().find_map(|buffer| buffer.send(self.runtime(), route, data)) {
            Some(result) => result,
            None => fail!(Buffer, "a buffered send needs a buffer, and none is attached"),
        }
    }
}
