//! Attaching, flushing and detaching the buffers of buffered sends.

use obelia_mpi::{
    Context, Request, Session,
    message::{Attachment, SendBuffer},
    runtime,
};

use crate::prelude::*;

fn attach(place: &SendBuffer, buffer: Address, size: Checked<usize>) -> Result<()> {
    if buffer.bits() == abi::BUFFER_AUTOMATIC {
        return place.attach(Attachment::Automatic);
    }
    ensure!(buffer.bits() != 0 || size? == 0, Buffer, "argument buffer is a null pointer");
    place.attach(Attachment::Memory { address: buffer.bits(), bytes: size? })
}

/// A size that does not fit its argument is `MPI_UNDEFINED`.
fn detach(place: &SendBuffer) -> Result<(usize, Option<usize>)> {
    Ok(match place.detach()? {
        Some(Attachment::Memory { address, bytes }) => (address, Some(bytes)),
        Some(Attachment::Automatic) => (abi::BUFFER_AUTOMATIC, Some(0)),
        None => (0, Some(0)),
    })
}

pub fn buffer_attach(buffer: Address, size: Checked<usize>) -> Result<()> {
    attach(SendBuffer::of_process(), buffer, size)
}

pub fn buffer_detach() -> Result<(usize, Option<usize>)> {
    detach(SendBuffer::of_process())
}

pub fn buffer_flush() -> Result<()> {
    SendBuffer::of_process().flush()
}

pub fn buffer_iflush() -> Result<Request> {
    Ok(SendBuffer::of_process().start_flush(runtime()?, Context::SELF))
}

pub fn comm_attach_buffer(comm: &Comm, buffer: Address, size: Checked<usize>) -> Result<()> {
    attach(comm.send_buffer(), buffer, size)
}

pub fn comm_detach_buffer(comm: &Comm) -> Result<(usize, Option<usize>)> {
    detach(comm.send_buffer())
}

pub fn comm_flush_buffer(comm: &Comm) -> Result<()> {
    comm.send_buffer().flush()
}

pub fn comm_iflush_buffer(comm: &Comm) -> Result<Request> {
    Ok(comm.send_buffer().start_flush(comm.runtime(), comm.context()))
}

pub fn session_attach_buffer(session: &Session, buffer: Address, size: Checked<usize>) -> Result<()> {
    attach(session.send_buffer(), buffer, size)
}

pub fn session_detach_buffer(session: &Session) -> Result<(usize, Option<usize>)> {
    detach(session.send_buffer())
}

pub fn session_flush_buffer(session: &Session) -> Result<()> {
    session.send_buffer().flush()
}

pub fn session_iflush_buffer(session: &Session) -> Result<Request> {
    Ok(session.send_buffer().start_flush(session.runtime(), Context::SELF))
}
