//! A reliable-datagram endpoint and the objects that it needs.
#![allow(unsafe_code)]

use std::{
    ffi::{c_int, c_void},
    ops::Range,
    os::fd::{BorrowedFd, RawFd},
    ptr,
};

use super::{ffi, provider::Provider};
use crate::{
    Action, Operation, TransportError,
    registration::{Entrance, Registrar},
    slots::Slots,
};

/// No provider's name for an endpoint is longer.
const MAX_NAME: usize = 256;

/// The function in the table that hangs on an object.
macro_rules! method {
    ($object:expr, $table:ident.$name:ident) => {
        (*(*$object.0).$table).$name.expect("a provider fills its tables")
    };
}

/// An open object. Each kind starts with a `fid`.
pub struct Object<T>(*mut T);

// SAFETY: the domain allows any thread, one at a time.
unsafe impl<T> Send for Object<T> {}

impl<T> Object<T> {
    fn fid(&self) -> Object<ffi::fid> {
        Object(self.0.cast())
    }

    fn close(&mut self) {
        if !self.0.is_null() {
            // SAFETY: it is open, and is forgotten at once.
            unsafe { method!(self.fid(), ops.close)(self.fid().0) };
            self.0 = ptr::null_mut();
        }
    }
}

impl Object<ffi::fid_mr> {
    /// What a request must pass along with the registered memory.
    pub fn descriptor(&self) -> ffi::Context {
        // SAFETY: the registration is open.
        unsafe { (*self.0).mem_desc }
    }
}

/// The outcome of one request.
pub struct Completion {
    /// The index of its context.
    pub request: usize,
    /// The length of a message that came in, or an error number.
    pub result: Result<usize, isize>,
}

pub struct Endpoint {
    endpoint: Object<ffi::fid_ep>,
    addresses: Object<ffi::fid_av>,
    completions: Object<ffi::fid_cq>,
    domain: Object<ffi::fid_domain>,
    fabric: Object<ffi::fid_fabric>,
    bell: Option<RawFd>,
    /// Room that the provider may use for each request. Its address also names the request.
    contexts: Slots,
    /// The buffers for messages, and their registration.
    pub messages: Slots,
    messages_region: Object<ffi::fid_mr>,
    last_key: u64,
    pub provider: Provider,
}

// SAFETY: the domain allows any thread, one at a time.
unsafe impl Send for Endpoint {}

impl Endpoint {
    /// Requests are numbered below `requests`. One that sends or receives uses that slot of `messages`.
    pub fn open(provider: Provider, requests: usize, messages: Slots) -> Result<Self, TransportError> {
        fn none<T>() -> Object<T> {
            Object(ptr::null_mut())
        }
        let mut endpoint = Self {
            endpoint: none(),
            addresses: none(),
            completions: none(),
            domain: none(),
            fabric: none(),
            bell: None,
            contexts: Slots::new(requests, size_of::<ffi::fi_context2>()),
            messages,
            messages_region: none(),
            last_key: first_key(provider.key_bytes)?,
            provider,
        };
        endpoint.open_objects(requests)?;
        // SAFETY: the memory is ours, and outlives the registration.
        endpoint.messages_region =
            unsafe { endpoint.register_for(endpoint.messages.pages(), ffi::SEND | ffi::RECV) }?;
        Ok(endpoint)
    }

    fn open_objects(&mut self, requests: usize) -> Result<(), TransportError> {
        let (info, none) = (self.provider.info, ptr::null_mut());
        let check = |what: &str, code: c_int| check(&self.provider, what, code);
        let mut addresses = ffi::fi_av_attr::default();
        let mut queue = ffi::fi_cq_attr { size: requests, format: ffi::CQ_FORMAT_MSG, ..Default::default() };
        // SAFETY: each object is made from one that has just been checked, and from whole attributes.
        unsafe {
            let fabric = (self.provider.api.fi_fabric)((*info).fabric_attr, &raw mut self.fabric.0, none);
            check("open the fabric", fabric)?;
            check(
                "open the domain",
                method!(self.fabric, ops.domain)(self.fabric.0, info, &raw mut self.domain.0, none),
            )?;
            let domain = self.domain.0;
            let table = method!(self.domain, ops.av_open)(
                domain,
                &raw mut addresses,
                &raw mut self.addresses.0,
                none,
            );
            check("make an address table", table)?;
            // Not every provider can wake a sleeper.
            let mut open_queue = |wait_obj: u32| {
                queue.wait_obj = wait_obj;
                let code = method!(self.domain, ops.cq_open)(
                    domain,
                    &raw mut queue,
                    &raw mut self.completions.0,
                    none,
                );
                check("make a completion queue", code)
            };
            let can_wake = open_queue(ffi::WAIT_FD).is_ok();
            if !can_wake {
                open_queue(ffi::WAIT_NONE)?;
            }
            check(
                "make an endpoint",
                method!(self.domain, ops.endpoint)(domain, info, &raw mut self.endpoint.0, none),
            )?;
            check("bind the addresses", bind(&self.endpoint, &self.addresses, 0))?;
            check("bind the queue", bind(&self.endpoint, &self.completions, ffi::SEND | ffi::RECV))?;
            check("enable the endpoint", control(&self.endpoint, ffi::ENABLE, none))?;
            let mut bell: RawFd = -1;
            self.bell = (can_wake && control(&self.completions, ffi::GETWAIT, (&raw mut bell).cast()) == 0)
                .then_some(bell);
        }
        Ok(())
    }

    /// Our provider's name, a zero byte, and its name for this endpoint.
    pub fn address(&self) -> Result<Vec<u8>, TransportError> {
        let (mut name, mut len) = ([0; MAX_NAME], MAX_NAME);
        // SAFETY: the pointer and length describe `name`.
        let code = unsafe {
            method!(self.endpoint, cm.getname)(self.endpoint.fid().0, name.as_mut_ptr(), &raw mut len)
        };
        check(&self.provider, "name the endpoint", code)?;
        Ok([self.provider.name.as_bytes(), &[0], &name[..len]].concat())
    }

    /// Learns a peer's address, and returns the provider's number for it.
    pub fn insert(&mut self, address: &[u8]) -> Result<u64, TransportError> {
        let name =
            address.strip_prefix(self.provider.name.as_bytes()).and_then(|rest| rest.strip_prefix(&[0]));
        let name = name.filter(|name| name.len() < MAX_NAME);
        let name = name
            .ok_or_else(|| TransportError::Absent(format!("the peer does not use {}", self.provider.name)))?;
        let (mut padded, mut number) = ([0; MAX_NAME], 0);
        padded[..name.len()].copy_from_slice(name);
        // SAFETY: the padding keeps the provider within `padded`, whatever length it expects.
        let inserted = unsafe {
            method!(self.addresses, ops.insert)(
                self.addresses.0,
                padded.as_ptr(),
                1,
                &raw mut number,
                0,
                ptr::null_mut(),
            )
        };
        (inserted == 1).then_some(number).ok_or(TransportError::Invalid("libfabric address"))
    }

    /// Offers a slot, which we then leave alone until its completion, for a message from anybody.
    pub fn receive(&mut self, slot: usize) -> Result<(), TransportError> {
        let (at, len, context) =
            (self.messages.pointer(slot), self.messages.slot_bytes(), self.context(slot));
        let memory = self.messages_region.descriptor();
        // SAFETY: the slot is registered, and lives as long as the endpoint.
        self.posted(unsafe {
            method!(self.endpoint, msg.recv)(self.endpoint.0, at, len, memory, u64::MAX, context)
        })
    }

    /// Sends the start of a slot, which we then leave alone until its completion.
    pub fn send(&mut self, slot: usize, len: usize, to: u64) -> Result<(), TransportError> {
        let (at, memory, context) =
            (self.messages.pointer(slot), self.messages_region.descriptor(), self.context(slot));
        // SAFETY: as in `receive`.
        self.posted(unsafe {
            method!(self.endpoint, msg.send)(self.endpoint.0, at, len, memory, to, context)
        })
    }

    /// Starts a read or write at a remote address and key.
    ///
    /// # Safety
    /// The local memory is the provider's until the completion, and has the descriptor `memory`.
    pub unsafe fn access(
        &mut self,
        request: usize,
        operation: &Operation<'_>,
        memory: ffi::Context,
        (peer, (addr, key)): (u64, (u64, u64)),
    ) -> Result<(), TransportError> {
        let local = libc::iovec { iov_base: operation.local.cast(), iov_len: operation.len };
        let remote = ffi::fi_rma_iov { addr, len: operation.len, key };
        let message = ffi::fi_msg_rma {
            msg_iov: &raw const local,
            desc: &raw const memory,
            iov_count: 1,
            addr: peer,
            rma_iov: &raw const remote,
            rma_iov_count: 1,
            context: self.context(request),
            data: 0,
        };
        let (endpoint, message) = (self.endpoint.0, &raw const message);
        // SAFETY: the message is whole, and our caller vouches for the memory.
        self.posted(unsafe {
            match operation.action {
                Action::Read => method!(self.endpoint, rma.readmsg)(endpoint, message, ffi::COMPLETION),
                _ => method!(self.endpoint, rma.writemsg)(
                    endpoint,
                    message,
                    ffi::COMPLETION | ffi::DELIVERY_COMPLETE,
                ),
            }
        })
    }

    /// Drives the provider, and appends some completions.
    pub fn poll(&mut self, into: &mut Vec<Completion>) {
        let (queue, mut entries) = (self.completions.0, [ffi::fi_cq_msg_entry::default(); 16]);
        // SAFETY: the pointer and count describe `entries`.
        let count =
            unsafe { method!(self.completions, ops.read)(queue, entries.as_mut_ptr(), entries.len()) };
        let mut failure = ffi::fi_cq_err_entry::default();
        // SAFETY: the struct is large enough.
        let has_failure = count == -(ffi::EAVAIL as isize)
            && unsafe { method!(self.completions, ops.readerr)(queue, &raw mut failure, 0) } > 0;
        let successes =
            entries[..count.max(0) as usize].iter().map(|entry| (entry.op_context, Ok(entry.len)));
        let all = successes.chain(has_failure.then_some((failure.op_context, Err(failure.err as isize))));
        let contexts = self.contexts.pages();
        // A provider may report a failure of its own, with no request.
        into.extend(all.filter(|(context, _)| contexts.contains(context)).map(|(context, result)| {
            Completion { request: (context - contexts.start) / self.contexts.slot_bytes(), result }
        }));
    }

    /// Turns readable when there is work, after [`arm`](Self::arm).
    pub fn bell(&self) -> Option<BorrowedFd<'_>> {
        // SAFETY: it is open as long as the queue.
        self.bell.map(|fd| unsafe { BorrowedFd::borrow_raw(fd) })
    }

    /// Returns the provider's verdict on going to sleep now: `Busy` if there is work already.
    pub fn arm(&mut self) -> Result<(), TransportError> {
        self.bell.ok_or(TransportError::Unsupported)?;
        // SAFETY: the queue is of this fabric.
        self.posted(unsafe {
            method!(self.fabric, ops.trywait)(self.fabric.0, &mut self.completions.fid().0, 1)
        } as isize)
    }

    /// How peers get into one of our registrations.
    pub fn entrance(&self) -> impl FnOnce(&Object<ffi::fid_mr>) -> Entrance + use<> {
        let origin = (self.provider.registration_mode & ffi::MR_VIRT_ADDR == 0).then_some(0);
        move |region| Entrance {
            origin,
            // SAFETY: the registration is open.
            key: unsafe { (*region.0).key }.to_ne_bytes().into(),
            takes_atomics: false,
        }
    }

    fn context(&self, request: usize) -> ffi::Context {
        self.contexts.pointer(request).cast()
    }

    fn posted(&self, code: isize) -> Result<(), TransportError> {
        match code {
            0 => Ok(()),
            _ if code == -(ffi::EAGAIN as isize) => Err(TransportError::Busy),
            _ => Err(TransportError::Broken(self.provider.explain(code))),
        }
    }

    /// # Safety
    /// The provider may access the memory in the ways of `access` until the registration is closed.
    unsafe fn register_for(
        &mut self,
        pages: Range<usize>,
        access: u64,
    ) -> Result<Object<ffi::fid_mr>, TransportError> {
        self.last_key += 1;
        let (domain, mut region, none) = (self.domain.fid().0, Object(ptr::null_mut()), ptr::null_mut());
        // SAFETY: our caller vouches for the memory, and only a registration that was made is used.
        let code = unsafe {
            let register = method!(self.domain, mr.reg);
            let mut code = register(
                domain,
                pages.start,
                pages.len(),
                access,
                0,
                self.last_key,
                0,
                &raw mut region.0,
                none,
            );
            if code == 0 && self.provider.registration_mode & ffi::MR_ENDPOINT != 0 {
                code = bind(&region, &self.endpoint, 0);
                code = if code == 0 { control(&region, ffi::ENABLE, none) } else { code };
                if code != 0 {
                    region.close();
                }
            }
            code
        };
        check(&self.provider, "register memory, which `ulimit -l` limits", code).map(|()| region)
    }
}

impl Registrar for Endpoint {
    type Handle = Object<ffi::fid_mr>;

    unsafe fn register(
        &mut self,
        pages: Range<usize>,
        writable: bool,
    ) -> Result<Self::Handle, TransportError> {
        let access = ffi::WRITE | ffi::REMOTE_READ | if writable { ffi::READ | ffi::REMOTE_WRITE } else { 0 };
        // SAFETY: our caller makes the same promise.
        unsafe { self.register_for(pages, access) }
    }

    fn deregister(&mut self, mut region: Self::Handle) {
        region.close();
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        // The rxm provider can crash if it is closed while it has completions to process.
        let mut unwanted = Vec::new();
        while !self.messages_region.0.is_null() {
            self.poll(&mut unwanted);
            if unwanted.drain(..).count() == 0 {
                break;
            }
        }
        // The posted receives refer to the registration, which goes first only if it must.
        if self.provider.registration_mode & ffi::MR_ENDPOINT != 0 {
            self.messages_region.close();
        }
        self.endpoint.close();
        self.messages_region.close();
        self.addresses.close();
        self.completions.close();
        self.domain.close();
        self.fabric.close();
    }
}

/// # Safety
/// Both are open.
unsafe fn bind<T, U>(object: &Object<T>, to: &Object<U>, flags: u64) -> c_int {
    // SAFETY: our caller vouches for them.
    unsafe { method!(object.fid(), ops.bind)(object.fid().0, to.fid().0, flags) }
}

/// # Safety
/// The object is open, and the argument suits the command.
unsafe fn control<T>(object: &Object<T>, command: u32, argument: *mut c_void) -> c_int {
    // SAFETY: our caller vouches for them.
    unsafe { method!(object.fid(), ops.control)(object.fid().0, command, argument) }
}

/// Where we choose the keys, they are all that keeps a stranger out of exposed memory.
fn first_key(bytes: usize) -> Result<u64, TransportError> {
    let random = getrandom::u64().map_err(|error| TransportError::Refused(error.to_string()))?;
    // The top bit is room to count on.
    Ok(random >> (65 - 8 * bytes.clamp(1, 8)))
}

fn check(provider: &Provider, what: &str, code: c_int) -> Result<(), TransportError> {
    let refusal = || TransportError::Refused(format!("cannot {what}: {}", provider.explain(code as isize)));
    if code == 0 { Ok(()) } else { Err(refusal()) }
}
