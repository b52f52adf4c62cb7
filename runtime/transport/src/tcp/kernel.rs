//! What we ask of the kernel beyond the socket library, and user memory as that library wants it.
#![allow(unsafe_code)]

use std::{io, mem, os::fd::AsRawFd, slice, time::Duration};

use socket2::{Domain, Socket, Type};

/// Memory of the user's, which the caller of `expose` or `start` keeps valid for as long as we have it.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    at: *mut u8,
    len: usize,
}

// SAFETY: the promise made to `Memory::new` holds on every thread.
unsafe impl Send for Memory {}

impl Memory {
    /// # Safety
    /// The memory is valid whenever this value, or a part of it, is read; and it is writable and left
    /// alone by others whenever it is written.
    pub unsafe fn new(at: *mut u8, len: usize) -> Self {
        Self { at: if len == 0 { std::ptr::dangling_mut() } else { at }, len }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// A part of it, if that lies within.
    pub fn part(&self, offset: usize, len: usize) -> Option<Self> {
        (offset.checked_add(len)? <= self.len).then(|| Self { at: self.at.wrapping_add(offset), len })
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: promised to `new`.
        unsafe { slice::from_raw_parts(self.at, self.len) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: promised to `new`.
        unsafe { slice::from_raw_parts_mut(self.at, self.len) }
    }
}

/// Opens a socket that never blocks. Those that a listener accepts inherit its congestion control.
pub fn open_socket(domain: Domain) -> io::Result<Socket> {
    let socket = Socket::new(domain, Type::STREAM.nonblocking(), None)?;
    // BBR paces a sender at the rate that it has lately seen, which makes bursts on a cluster's network
    // two to three times slower. Any user may choose Reno, and a site's other choices are left alone.
    if socket.tcp_congestion().is_ok_and(|name| name.starts_with(b"bbr")) {
        let _ = socket.set_tcp_congestion(b"cubic").or_else(|_| socket.set_tcp_congestion(b"reno"));
    }
    Ok(socket)
}

/// Makes the kernel keep a connection to itself until the caller has said something.
pub fn defer_accept(listener: &Socket) -> io::Result<()> {
    let seconds: libc::c_int = 30;
    let (level, name, size) = (libc::IPPROTO_TCP, libc::TCP_DEFER_ACCEPT, size_of_val(&seconds) as _);
    // SAFETY: the pointer and size describe `seconds`.
    checked(unsafe { libc::setsockopt(listener.as_raw_fd(), level, name, (&raw const seconds).cast(), size) })
}

/// Whether the peer's kernel has acknowledged all that we wrote.
pub fn is_drained(socket: &Socket) -> bool {
    let mut bytes: libc::c_int = 0;
    // SAFETY: this request stores one int.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &raw mut bytes) }).is_err() || bytes == 0
}

/// If the kernel is repeating itself to the peer's host, the time since that last answered.
/// A peer that merely does not read still answers the probes of its full window.
pub fn unanswered_for(socket: &Socket) -> Option<Duration> {
    // SAFETY: the struct holds only integers.
    let mut info: libc::tcp_info = unsafe { mem::zeroed() };
    let (fd, mut size) = (socket.as_raw_fd(), size_of_val(&info) as libc::socklen_t);
    // SAFETY: the pointer and size describe `info`.
    checked(unsafe {
        libc::getsockopt(fd, libc::IPPROTO_TCP, libc::TCP_INFO, (&raw mut info).cast(), &mut size)
    })
    .ok()?;
    (info.tcpi_retransmits > 0 || info.tcpi_probes > 1)
        .then(|| Duration::from_millis(info.tcpi_last_ack_recv.into()))
}

fn checked(result: libc::c_int) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Turns "try again" into `None`.
pub fn unless_blocked<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {
            Ok(None)
        }
        other => other.map(Some),
    }
}
