//! Fills the table from Cray's libugni. Written from its interface, and never run against it.
#![allow(unsafe_code)]

use std::{env, ffi::c_void, ops::Range, ptr, slice};

use rustc_hash::FxHashMap;

use super::nic::{
    Code, Datagram, Datagrams, Endpoint, LOCAL_EVENTS, LocalEvent, Mailbox, MemoryHandle, Nic, Post,
    REMOTE_EVENTS, RemoteEvent, Station, Verdict,
};
use crate::{Action, TransportError};

mod ffi {
    #![allow(non_snake_case)]

    use super::{Descriptor, Handle, Mailbox, MemoryHandle};

    crate::foreign::functions! {
        "libugni.so.0":
        GNI_CdmCreate(u32, u8, u32, u32, *mut Handle) -> u32;
        GNI_CdmAttach(Handle, u32, *mut u32, *mut Handle) -> u32;
        GNI_CdmDestroy(Handle) -> u32;
        GNI_CqCreate(Handle, u32, u32, u32, Handle, Handle, *mut Handle) -> u32;
        GNI_CqGetEvent(Handle, *mut u64) -> u32;
        GNI_GetCompleted(Handle, u64, *mut *mut Descriptor) -> u32;
        GNI_CqErrorRecoverable(u64, *mut u32) -> u32;
        GNI_EpCreate(Handle, Handle, *mut Handle) -> u32;
        GNI_EpBind(Handle, u32, u32) -> u32;
        GNI_EpSetEventData(Handle, u32, u32) -> u32;
        GNI_EpPostDataWId(Handle, *mut u8, u16, *mut u8, u16, u64) -> u32;
        GNI_PostDataProbeById(Handle, *mut u64) -> u32;
        GNI_EpPostDataTestById(Handle, u64, *mut u32, *mut u32, *mut u32) -> u32;
        GNI_SmsgBufferSizeNeeded(*const Mailbox, *mut u32) -> u32;
        GNI_SmsgInit(Handle, *const Mailbox, *const Mailbox) -> u32;
        GNI_SmsgSetMaxRetrans(Handle, u16) -> u32;
        GNI_SmsgSendWTag(Handle, *const u8, u32, *const u8, u32, u32, u8) -> u32;
        GNI_SmsgGetNextWTag(Handle, *mut *const u8, *mut u8) -> u32;
        GNI_SmsgRelease(Handle) -> u32;
        GNI_MemRegister(Handle, u64, u64, Handle, u32, u32, *mut MemoryHandle) -> u32;
        GNI_MemDeregister(Handle, *const MemoryHandle) -> u32;
        GNI_PostFma(Handle, *mut Descriptor) -> u32;
        GNI_PostRdma(Handle, *mut Descriptor) -> u32;
        gni_cq_get_type(u64) -> u64;
        gni_cq_get_inst_id(u64) -> u64;
        gni_cq_get_msg_id(u64) -> u64;
        gni_cq_overrun(u64) -> u64;
    }
}

type Handle = *mut c_void;

/// FORK_PARTCOPY, ERR_NO_KILL, FAST_DATAGRAM_POLL, MDD_SHARED and FMA_SHARED.
const DOMAIN_MODES: u32 = 0x4 | 0x8 | 0x20 | 0x200 | 0x20000;
const RETRANSMISSIONS: u16 = 16;
const EVENT_OF_MESSAGE: u64 = 1;
const GLOBAL_EVENT: u16 = 2;
const ANY_TAG: u8 = 0xff;

/// `gni_post_descriptor_t`.
#[derive(Default)]
#[repr(C)]
pub struct Descriptor {
    _links: [u64; 2],
    post_id: u64,
    _status: u64,
    _cq_mode_complete: u16,
    kind: u32,
    cq_mode: u16,
    _delivery_mode: u16,
    local_addr: u64,
    local_mem_hndl: MemoryHandle,
    remote_addr: u64,
    remote_mem_hndl: MemoryHandle,
    length: u64,
    _rdma_mode: u16,
    src_cq_hndl: usize,
    _sync_flag: [u64; 2],
    amo_cmd: u32,
    operands: [u64; 2],
    _other_kinds: [u64; 3],
}

const _: () = assert!(size_of::<Descriptor>() == 184);

/// Calls a function of the library and turns its code into a result.
macro_rules! call {
    ($nic:expr, $name:ident($($argument:expr),*)) => {
        match ($nic.api.$name)($($argument),*) {
            0 => Ok(()),
            code => Err(Code(code)),
        }
    };
}

pub struct Libugni {
    api: &'static ffi::Api,
    domain: Handle,
    nic: Handle,
    local_events: Handle,
    remote_events: Handle,
    station: Station,
    endpoints: Vec<Bound>,
    /// They must stay put until the library returns them.
    descriptors: FxHashMap<u64, Box<Descriptor>>,
}

struct Bound {
    handle: Handle,
    /// What its datagram post sends and receives.
    datagrams: Box<[Datagram; 2]>,
    /// The address at which its mailbox ends, and its longest message.
    mailbox: (usize, usize),
}

// SAFETY: a domain may be used by any thread, one at a time.
unsafe impl Send for Libugni {}

impl Libugni {
    /// Attaches with the credentials that the system's launcher gave the job. `None` off a Cray.
    pub fn open() -> Result<Option<Self>, TransportError> {
        let Ok(api) = ffi::API.as_ref() else { return Ok(None) };
        let number = |variable: &str| env::var(variable).ok()?.split(':').next()?.trim().parse::<u32>().ok();
        let (tag, cookie) = number("PMI_GNI_PTAG").zip(number("PMI_GNI_COOKIE")).ok_or_else(|| {
            TransportError::Refused(
                "PMI_GNI_PTAG and PMI_GNI_COOKIE are not set: start the job through srun or aprun".into(),
            )
        })?;
        let (none, station) = (ptr::null_mut(), Station { address: 0, instance: std::process::id() });
        let (endpoints, descriptors) = Default::default();
        let mut it = Self {
            api,
            domain: none,
            nic: none,
            local_events: none,
            remote_events: none,
            station,
            endpoints,
            descriptors,
        };
        it.attach(tag as u8, cookie, number("PMI_GNI_DEV_ID").unwrap_or(0))
            .map_err(|code| TransportError::Refused(format!("cannot attach to the NIC: {code}")))?;
        Ok(Some(it))
    }

    fn attach(&mut self, tag: u8, cookie: u32, device: u32) -> Result<(), Code> {
        let none = ptr::null_mut();
        // SAFETY: each call takes handles that the earlier ones made, and stores its results in our fields.
        unsafe {
            call!(
                self,
                GNI_CdmCreate(self.station.instance, tag, cookie, DOMAIN_MODES, &raw mut self.domain)
            )?;
            call!(
                self,
                GNI_CdmAttach(self.domain, device, &raw mut self.station.address, &raw mut self.nic)
            )?;
            call!(
                self,
                GNI_CqCreate(self.nic, LOCAL_EVENTS as u32, 0, 0, none, none, &raw mut self.local_events)
            )?;
            call!(
                self,
                GNI_CqCreate(self.nic, REMOTE_EVENTS as u32, 0, 0, none, none, &raw mut self.remote_events)
            )?;
            call!(self, GNI_SmsgSetMaxRetrans(self.nic, RETRANSMISSIONS))
        }
    }

    /// The next entry of a queue, and the code that came with it.
    fn event(&self, queue: Handle) -> Option<(u64, Result<(), Code>)> {
        let mut event = 0;
        // SAFETY: the queue is ours, and it stores one word.
        let result = unsafe { call!(self, GNI_CqGetEvent(queue, &raw mut event)) };
        (result != Err(Code::NOT_DONE)).then_some((event, result))
    }
}

impl Drop for Libugni {
    fn drop(&mut self) {
        if !self.domain.is_null() {
            // SAFETY: the domain is ours. All that was made from it goes with it.
            let _ = unsafe { call!(self, GNI_CdmDestroy(self.domain)) };
        }
    }
}

impl Datagrams for Libugni {
    fn post_datagram(&mut self, endpoint: Endpoint, id: u64, datagram: &Datagram) -> Result<(), Code> {
        let Bound { handle, datagrams, .. } = &mut self.endpoints[endpoint.0];
        **datagrams = [*datagram, [0; _]];
        let ([out, into], len) =
            (datagrams.each_mut().map(|bytes| bytes.as_mut_ptr()), datagram.len() as u16);
        // SAFETY: the buffers live as long as the endpoint, which has no other post.
        unsafe { call!(self, GNI_EpPostDataWId(*handle, out, len, into, len, id)) }
    }

    fn probe_datagram(&mut self) -> Option<u64> {
        let mut id = 0;
        // SAFETY: it stores one word.
        unsafe { call!(self, GNI_PostDataProbeById(self.nic, &raw mut id)) }.ok().map(|()| id)
    }

    fn test_datagram(&mut self, endpoint: Endpoint, id: u64) -> Result<Option<(Station, Datagram)>, Code> {
        let (bound, mut state, mut address, mut instance) = (&self.endpoints[endpoint.0], 0, 0, 0);
        // SAFETY: it stores three words.
        unsafe {
            call!(
                self,
                GNI_EpPostDataTestById(bound.handle, id, &raw mut state, &raw mut address, &raw mut instance)
            )
        }?;
        const PENDING: u32 = 0;
        const COMPLETED: u32 = 1;
        const REMOTE_DATA: u32 = 5;
        match state {
            PENDING | REMOTE_DATA => Err(Code::NOT_DONE),
            _ => Ok((state == COMPLETED).then_some((Station { address, instance }, bound.datagrams[1]))),
        }
    }
}

impl Nic for Libugni {
    fn name(&self) -> &'static str {
        "libugni"
    }

    fn station(&self) -> Station {
        self.station
    }

    fn max_post(&self) -> usize {
        1 << 30
    }

    fn create_endpoint(&mut self, peer: Option<Station>) -> Result<Endpoint, Code> {
        let mut handle = ptr::null_mut();
        // SAFETY: the NIC and queue are ours, and it stores one handle.
        unsafe { call!(self, GNI_EpCreate(self.nic, self.local_events, &raw mut handle)) }?;
        // SAFETY: the endpoint is new.
        peer.map_or(Ok(()), |peer| unsafe { call!(self, GNI_EpBind(handle, peer.address, peer.instance)) })?;
        self.endpoints.push(Bound { handle, datagrams: Box::new([[0; _]; 2]), mailbox: (0, 0) });
        Ok(Endpoint(self.endpoints.len() - 1))
    }

    unsafe fn register(
        &mut self,
        pages: Range<usize>,
        writable: bool,
        has_mailboxes: bool,
    ) -> Result<MemoryHandle, Code> {
        let queue = if has_mailboxes { self.remote_events } else { ptr::null_mut() };
        let (start, len, read_only, mut memory) =
            (pages.start as u64, pages.len() as u64, (!writable).into(), [0; 2]);
        // SAFETY: our caller vouches for the memory.
        unsafe {
            call!(self, GNI_MemRegister(self.nic, start, len, queue, read_only, u32::MAX, &raw mut memory))
        }?;
        Ok(memory)
    }

    fn deregister(&mut self, memory: MemoryHandle) {
        // SAFETY: the library checks the handle.
        let _ = unsafe { call!(self, GNI_MemDeregister(self.nic, &raw const memory)) };
    }

    fn mailbox_size(&self, mailbox: &Mailbox) -> Result<u32, Code> {
        let mut size = 0;
        // SAFETY: it stores one word.
        unsafe { call!(self, GNI_SmsgBufferSizeNeeded(mailbox, &raw mut size)) }.map(|()| size)
    }

    fn init_messages(
        &mut self,
        endpoint: Endpoint,
        ours: &Mailbox,
        theirs: &Mailbox,
        event_data: u32,
    ) -> Result<(), Code> {
        let bound = &mut self.endpoints[endpoint.0];
        bound.mailbox =
            ((ours.buffer + u64::from(ours.offset + ours.size)) as usize, ours.max_message as usize);
        // SAFETY: the endpoint is bound, and our mailbox lies in registered memory.
        unsafe { call!(self, GNI_SmsgInit(bound.handle, ours, theirs)) }?;
        // SAFETY: the endpoint is ours.
        unsafe { call!(self, GNI_EpSetEventData(bound.handle, 0, event_data)) }
    }

    unsafe fn send_message(
        &mut self,
        endpoint: Endpoint,
        id: u32,
        tag: u8,
        message: &[u8],
    ) -> Result<(), Code> {
        let handle = self.endpoints[endpoint.0].handle;
        // SAFETY: our caller keeps the message.
        unsafe {
            call!(
                self,
                GNI_SmsgSendWTag(handle, message.as_ptr(), message.len() as u32, ptr::null(), 0, id, tag)
            )
        }
    }

    fn take_message(&mut self, endpoint: Endpoint, read: &mut dyn FnMut(u8, &[u8])) -> Result<bool, Code> {
        let Bound { handle, mailbox: (end, max_message), .. } = self.endpoints[endpoint.0];
        let (mut message, mut tag) = (ptr::null(), ANY_TAG);
        // SAFETY: it stores a pointer and a tag.
        match unsafe { call!(self, GNI_SmsgGetNextWTag(handle, &raw mut message, &raw mut tag)) } {
            Err(Code::NOT_DONE) => return Ok(false),
            other => other?,
        }
        // SAFETY: the bytes lie in our mailbox, and the message among them is ours until it is released.
        read(tag, unsafe {
            slice::from_raw_parts(message, max_message.min(end.saturating_sub(message.addr())))
        });
        // SAFETY: a message is held.
        unsafe { call!(self, GNI_SmsgRelease(handle)) }.map(|()| true)
    }

    unsafe fn post(&mut self, endpoint: Endpoint, post: &Post) -> Result<(), Code> {
        // The numbers of RDMA_PUT, RDMA_GET, FMA_PUT, FMA_GET and AMO, and of the atomics FADD and CSWAP.
        let (kind, amo_cmd, operands) = match post.action {
            Action::Write => (if post.uses_engine { 1 } else { 3 }, 0, [0; 2]),
            Action::Read => (if post.uses_engine { 2 } else { 5 }, 0, [0; 2]),
            Action::FetchAdd(amount) => (6, 0x08, [amount, 0]),
            Action::CompareSwap { expected, new } => (6, 0x0d, [expected, new]),
        };
        let descriptor = Box::new(Descriptor {
            post_id: post.id,
            kind,
            cq_mode: GLOBAL_EVENT,
            local_addr: post.local.0,
            local_mem_hndl: post.local.1,
            remote_addr: post.remote.0,
            remote_mem_hndl: post.remote.1,
            length: post.len as u64,
            src_cq_hndl: self.local_events.expose_provenance(),
            amo_cmd,
            operands,
            ..Descriptor::default()
        });
        let descriptor = &raw mut **self.descriptors.entry(post.id).insert_entry(descriptor).into_mut();
        let handle = self.endpoints[endpoint.0].handle;
        // SAFETY: the descriptor is kept until its event, and our caller vouches for the memory.
        let posted = unsafe {
            if post.uses_engine {
                call!(self, GNI_PostRdma(handle, descriptor))
            } else {
                call!(self, GNI_PostFma(handle, descriptor))
            }
        };
        posted.inspect_err(|_| _ = self.descriptors.remove(&post.id))
    }

    fn local_event(&mut self) -> Option<LocalEvent> {
        let (event, result) = self.event(self.local_events)?;
        let (mut is_recoverable, mut descriptor) = (0, ptr::null_mut());
        // SAFETY: these decode an entry of this queue, and store one word each. A descriptor that is
        // returned is one of ours.
        unsafe {
            let verdict = match result {
                Ok(()) => Verdict::Success,
                Err(Code::TRANSACTION_ERROR)
                    if call!(self, GNI_CqErrorRecoverable(event, &raw mut is_recoverable)).is_ok()
                        && is_recoverable != 0 =>
                {
                    Verdict::Recoverable
                }
                Err(_) => Verdict::Fatal,
            };
            if (self.api.gni_cq_get_type)(event) == EVENT_OF_MESSAGE {
                return Some(LocalEvent::Sent { id: (self.api.gni_cq_get_msg_id)(event) as u32, verdict });
            }
            let _ = call!(self, GNI_GetCompleted(self.local_events, event, &raw mut descriptor));
            let id = descriptor.as_ref()?.post_id;
            self.descriptors.remove(&id).map(|_| LocalEvent::Posted { id, verdict })
        }
    }

    fn remote_event(&mut self) -> Option<RemoteEvent> {
        let (event, result) = self.event(self.remote_events)?;
        // SAFETY: these only decode the entry.
        let (overrun, data) =
            unsafe { ((self.api.gni_cq_overrun)(event), (self.api.gni_cq_get_inst_id)(event)) };
        Some(if result.is_err() || overrun != 0 {
            RemoteEvent::Overrun
        } else {
            RemoteEvent::Message(data as u32)
        })
    }
}
