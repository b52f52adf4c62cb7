//! Passes the segment's descriptor to the node's ranks, over an abstract Unix socket.
//!
//! Such a socket has no file and so no permissions: each side checks that the other is the same user.
#![allow(unsafe_code)]

use std::{
    io::{self, IoSlice, IoSliceMut},
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd},
        linux::net::SocketAddrExt,
        unix::net::{SocketAddr, UnixListener, UnixStream},
    },
};

use nix::{
    errno::Errno,
    sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, getsockopt, recvmsg, sendmsg, sockopt},
    unistd::geteuid,
};

use crate::Segment;

/// Makes a node's segment and hands it to each rank that calls.
#[derive(Debug)]
pub struct Host {
    segment: Segment,
    listener: UnixListener,
    name: String,
}

impl Host {
    /// Makes the segment for `ranks` ranks and starts to listen, without blocking.
    pub fn new(ranks: usize) -> io::Result<Self> {
        let name = format!("obelia-{:016x}", getrandom::u64()?);
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        listener.set_nonblocking(true)?;
        Ok(Self { segment: Segment::create(ranks)?, listener, name })
    }

    /// What a rank passes to [`fetch`].
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The host's own view of the segment.
    pub fn segment(&self) -> &Segment {
        &self.segment
    }

    /// Answers every waiting caller. One that cannot be answered just finds the connection closed.
    pub fn serve(&self) {
        while let Ok((caller, _)) = self.listener.accept() {
            if is_our_user(&caller) {
                let rights = [ControlMessage::ScmRights(&[self.segment.file().as_raw_fd()])];
                let flags = MsgFlags::MSG_DONTWAIT | MsgFlags::MSG_NOSIGNAL;
                let _ = sendmsg::<()>(caller.as_raw_fd(), &[IoSlice::new(&[0])], &rights, flags, None);
            }
        }
    }
}

impl AsFd for Host {
    /// Readable when a rank calls.
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }
}

/// Gets the segment of a node with `ranks` ranks from the host called `name`.
pub fn fetch(name: &str, ranks: usize) -> io::Result<Segment> {
    let host = UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?)?;
    if !is_our_user(&host) {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    let (mut byte, mut space) = ([0], nix::cmsg_space!(i32));
    let mut parts = [IoSliceMut::new(&mut byte)];
    let rights = loop {
        match recvmsg::<()>(host.as_raw_fd(), &mut parts, Some(&mut space), MsgFlags::MSG_CMSG_CLOEXEC) {
            Err(Errno::EINTR) => {}
            message => break message?.cmsgs()?.next(),
        }
    };
    match rights {
        Some(ControlMessageOwned::ScmRights(descriptors)) if descriptors.len() == 1 => {
            // SAFETY: the kernel has just made this descriptor for us.
            Segment::open(unsafe { OwnedFd::from_raw_fd(descriptors[0]) }, ranks)
        }
        _ => Err(io::ErrorKind::ConnectionRefused.into()),
    }
}

fn is_our_user(stream: &UnixStream) -> bool {
    getsockopt(stream, sockopt::PeerCredentials).is_ok_and(|peer| peer.uid() == geteuid().as_raw())
}
