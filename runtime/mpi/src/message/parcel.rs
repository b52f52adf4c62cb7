//! Messages whose memory is ours rather than the program's.
#![allow(unsafe_code)]

use obelia_datatype::Buffer;
use obelia_protocol::{self as protocol, Envelope, Mode, Peer, Runtime};

use super::{Pattern, Route};
use crate::{Completion, Result, ensure, request::when};

/// A transfer together with the bytes that it reads or writes.
pub(crate) struct Parcel {
    bytes: Vec<u8>,
    transfer: Option<protocol::Request>,
}

impl Parcel {
    /// Starts sending `bytes`.
    pub(crate) fn send(
        runtime: &Runtime,
        to: Peer,
        envelope: Envelope,
        mut bytes: Vec<u8>,
        mode: Mode,
    ) -> Self {
        // SAFETY: the parcel leaves the bytes alone, and does not free them before the transfer is over.
        let data: Buffer = unsafe { Buffer::bytes(bytes.as_mut_ptr(), bytes.len()) };
        Self { transfer: runtime.send(to, envelope, &data, mode), bytes }
    }

    /// Starts sending a copy of `data`.
    pub(super) fn copy(runtime: &Runtime, route: Route, data: &Buffer) -> Result<Self> {
        let mut bytes: Vec<u8> = zeroes(data.len())?;
        data.pack(0, &mut bytes);
        Ok(Self::send(runtime, route.peer, route.envelope, bytes, Mode::Standard))
    }

    /// The next message that matches `envelope`, however long.
    pub(crate) async fn receive(
        runtime: &Runtime,
        sender: Option<Peer>,
        envelope: Envelope,
    ) -> Result<Vec<u8>> {
        Self::receive_claimed(runtime, Pattern { sender, envelope }.arrival(runtime, Runtime::claim).await?)
            .await
    }

    /// The bytes of `message`.
    pub(super) async fn receive_claimed(runtime: &Runtime, message: protocol::Message) -> Result<Vec<u8>> {
        let mut bytes: Vec<u8> = zeroes(message.status().bytes)?;
        // SAFETY: as in `send`; the bytes are only taken out once the transfer is over.
        let into: Buffer = unsafe { Buffer::bytes(bytes.as_mut_ptr(), bytes.len()) };
        let mut parcel: Self = Self { transfer: Some(runtime.receive_claimed(message, into)), bytes };
        parcel.left().await?;
        Ok(std::mem::take(&mut parcel.bytes))
    }

    pub(super) fn len(&self) -> usize {
        self.bytes.len()
    }

    /// How the transfer ended, once it has.
    pub(crate) fn outcome(&self) -> Option<Result<()>> {
        let Some(transfer) = &self.transfer else { return Some(Ok(())) };
        transfer.status().map(|status| Completion::from(status).result)
    }

    /// Waits for the end of the transfer.
    pub(crate) async fn left(&self) -> Result<()> {
        when(|| self.outcome()).await
    }
}

impl Drop for Parcel {
    fn drop(&mut self) {
        // The transfer runs on, and must find its memory.
        if self.outcome().is_none() {
            std::mem::take(&mut self.bytes).leak();
        }
    }
}

fn zeroes(length: usize) -> Result<Vec<u8>> {
    let mut bytes: Vec<u8> = Vec::new();
    ensure!(bytes.try_reserve_exact(length).is_ok(), NoMem, "no memory for a copy of {length} bytes");
    bytes.resize(length, 0);
    Ok(bytes)
}

/// Receives `message` into the packed bytes of `whole` from `offset` on.
pub(super) async fn receive_part(
    runtime: &Runtime,
    message: protocol::Message,
    whole: &Buffer,
    offset: usize,
) -> Result<()> {
    let length: usize = message.status().bytes;
    assert!(offset + length <= whole.len());
    // SAFETY: the assertion keeps the part within `whole`, whose maker vouches for its memory.
    let part: Option<Buffer> =
        whole.contiguous().map(|start| unsafe { Buffer::bytes(start.add(offset), length) });
    match part {
        Some(part) => Completion::from(runtime.receive_claimed(message, part).await).result,
        None => Parcel::receive_claimed(runtime, message).await.map(|packed| whole.unpack(offset, &packed)),
    }
}
