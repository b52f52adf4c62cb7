//! The table of uGNI functions that the transport calls. libugni fills it on a Cray, and the
//! software NIC everywhere else.
#![allow(unsafe_code)]

use std::{fmt, ops::Range, os::fd::BorrowedFd, time::Duration};

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::{Action, Secret, TransportError, registration::Registrar};

/// The most sends and posts that may await their local event.
pub const LOCAL_EVENTS: usize = 1024;
/// How many notices of messages fit before the remote queue overruns.
pub const REMOTE_EVENTS: usize = 16384;

/// A process on the network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Station {
    pub address: u32,
    pub instance: u32,
}

/// An endpoint. It lives as long as its NIC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Endpoint(pub usize);

/// `gni_mem_handle_t`.
pub type MemoryHandle = [u64; 2];
/// A datagram, padded with zeros.
pub type Datagram = [u8; 128];

/// A `gni_return_t` other than success.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code(pub u32);

impl Code {
    pub const NOT_DONE: Self = Self(1);
    pub const INVALID_PARAM: Self = Self(2);
    pub const ERROR_RESOURCE: Self = Self(3);
    pub const ALIGNMENT_ERROR: Self = Self(7);
    pub const NO_MATCH: Self = Self(9);
    pub const TRANSACTION_ERROR: Self = Self(11);
}

impl fmt::Display for Code {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAMES: &str = "SUCCESS NOT_DONE INVALID_PARAM ERROR_RESOURCE TIMEOUT PERMISSION_ERROR DESCRIPTOR_ERROR \
            ALIGNMENT_ERROR INVALID_STATE NO_MATCH SIZE_ERROR TRANSACTION_ERROR ILLEGAL_OP ERROR_NOMEM";
        write!(formatter, "GNI_RC_{}", NAMES.split(' ').nth(self.0 as usize).unwrap_or("UNKNOWN"))
    }
}

impl From<Code> for TransportError {
    fn from(code: Code) -> Self {
        Self::Broken(format!("uGNI returned {code}"))
    }
}

/// `gni_smsg_attr_t`: where a peer's short messages go.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Mailbox {
    kind: [u32; 2],
    pub buffer: u64,
    pub size: u32,
    _after_size: u32,
    pub memory: MemoryHandle,
    pub offset: u32,
    pub credits: u16,
    _after_credits: u16,
    pub max_message: u32,
    _after_max_message: u32,
}

const _: () = assert!(size_of::<Mailbox>() == 56);

impl Mailbox {
    /// Describes one that has no memory yet. The NIC itself repeats what the network drops.
    pub fn new(credits: u16, max_message: u32) -> Self {
        const AUTO_RETRANSMIT: u32 = 2;
        Self { kind: [AUTO_RETRANSMIT, 0], credits, max_message, ..Self::default() }
    }
}

/// A one-sided transaction.
#[derive(Clone, Copy, Debug)]
pub struct Post {
    pub id: u64,
    pub action: Action,
    /// Whether the block transfer engine moves the data, and not the CPU through its FMA window.
    pub uses_engine: bool,
    pub local: (u64, MemoryHandle),
    pub remote: (u64, MemoryHandle),
    pub len: usize,
}

/// How a send or post ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Success,
    /// It failed, and may be tried again.
    Recoverable,
    Fatal,
}

/// An entry of the local completion queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LocalEvent {
    Sent { id: u32, verdict: Verdict },
    Posted { id: u64, verdict: Verdict },
}

/// An entry of the remote completion queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RemoteEvent {
    /// Something has come, or is about to, in the mailbox that has this event data.
    Message(u32),
    /// Notices were lost. Messages were not.
    Overrun,
}

/// The calls that swap datagrams.
pub trait Datagrams {
    /// `EpPostDataWId`. An endpoint has one post at a time; an unbound one pairs with any caller.
    fn post_datagram(&mut self, endpoint: Endpoint, id: u64, datagram: &Datagram) -> Result<(), Code>;
    /// `PostDataProbeById`: a post that has ended. This does not claim it.
    fn probe_datagram(&mut self) -> Option<u64>;
    /// `EpPostDataTestById`: claims it, and returns what it was swapped for unless it timed out.
    fn test_datagram(&mut self, endpoint: Endpoint, id: u64) -> Result<Option<(Station, Datagram)>, Code>;
}

/// A communication domain, attached to a NIC, with a local and a remote completion queue.
pub trait Nic: Datagrams + Send {
    /// What it is, for people.
    fn name(&self) -> &'static str;
    fn station(&self) -> Station;
    /// The longest post.
    fn max_post(&self) -> usize;
    /// `EpCreate`, and `EpBind` if there is a peer.
    fn create_endpoint(&mut self, peer: Option<Station>) -> Result<Endpoint, Code>;
    /// `MemRegister`. Messages to a mailbox in it are announced only if it `has_mailboxes`.
    ///
    /// # Safety
    /// Whoever is given the handle may access the memory until it is deregistered.
    unsafe fn register(
        &mut self,
        pages: Range<usize>,
        writable: bool,
        has_mailboxes: bool,
    ) -> Result<MemoryHandle, Code>;
    /// `MemDeregister`.
    fn deregister(&mut self, memory: MemoryHandle);
    /// `SmsgBufferSizeNeeded`.
    fn mailbox_size(&self, mailbox: &Mailbox) -> Result<u32, Code>;
    /// `SmsgInit` and `EpSetEventData`: the peer's events for our messages will carry `event_data`.
    fn init_messages(
        &mut self,
        endpoint: Endpoint,
        ours: &Mailbox,
        theirs: &Mailbox,
        event_data: u32,
    ) -> Result<(), Code>;
    /// `SmsgSendWTag`. `NOT_DONE` means that there is no credit.
    ///
    /// # Safety
    /// The message stays as it is until its local event.
    unsafe fn send_message(
        &mut self,
        endpoint: Endpoint,
        id: u32,
        tag: u8,
        message: &[u8],
    ) -> Result<(), Code>;
    /// `SmsgGetNextWTag`, then `read`, then `SmsgRelease`. Returns whether there was a message. Its
    /// length is not told: the bytes go on to the mailbox's `max_message`, or may end sooner.
    fn take_message(&mut self, endpoint: Endpoint, read: &mut dyn FnMut(u8, &[u8])) -> Result<bool, Code>;
    /// `PostFma` or `PostRdma`, asking for an event when the data has arrived.
    ///
    /// # Safety
    /// The local memory is the NIC's until that event.
    unsafe fn post(&mut self, endpoint: Endpoint, post: &Post) -> Result<(), Code>;
    /// `CqGetEvent`, with `GetCompleted` and `CqErrorRecoverable`.
    fn local_event(&mut self) -> Option<LocalEvent>;
    /// `CqGetEvent`.
    fn remote_event(&mut self) -> Option<RemoteEvent>;

    // Hardware runs by itself and knows every route. Software needs these.

    /// What others need in order to reach us, beside our station.
    fn route(&self) -> Vec<u8> {
        Vec::new()
    }
    fn add_route(&mut self, _to: Station, _secret: Secret, _route: &[u8]) -> Result<(), TransportError> {
        Ok(())
    }
    /// Lets it work for a moment. Returns whether it did anything.
    fn run(&mut self) -> bool {
        false
    }
    fn needs_to_run(&self) -> bool {
        false
    }
    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }
    /// For how long we may sleep on the descriptor.
    fn arm(&mut self) -> Duration {
        Duration::from_micros(500)
    }
}

impl Registrar for Box<dyn Nic> {
    type Handle = MemoryHandle;

    unsafe fn register(
        &mut self,
        pages: Range<usize>,
        writable: bool,
    ) -> Result<MemoryHandle, TransportError> {
        // SAFETY: our caller makes the same promise.
        let registered = unsafe { self.as_mut().register(pages, writable, false) };
        registered.map_err(|code| TransportError::Refused(format!("cannot register memory: {code}")))
    }

    fn deregister(&mut self, memory: MemoryHandle) {
        self.as_mut().deregister(memory);
    }
}
