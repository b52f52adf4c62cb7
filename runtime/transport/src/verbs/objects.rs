//! The objects of libibverbs, each freed when it is dropped and before those that it was made from.
#![allow(unsafe_code)]

use std::{
    ffi::{CStr, c_int},
    io,
    ops::Range,
    os::fd::BorrowedFd,
    ptr::{self, NonNull},
    sync::Arc,
};

use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};

use super::ffi::{self, Api, Opaque};
use crate::TransportError;

/// An object, and the function that frees it.
struct Owned<T> {
    pointer: NonNull<T>,
    free: unsafe extern "C" fn(*mut T) -> c_int,
}

// SAFETY: libibverbs is thread-safe.
unsafe impl<T> Send for Owned<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Owned<T> {}

impl<T> Owned<T> {
    /// Takes the result of a call that tried to `what`.
    fn new(
        pointer: *mut T,
        free: unsafe extern "C" fn(*mut T) -> c_int,
        what: &str,
    ) -> Result<Self, TransportError> {
        let pointer = NonNull::new(pointer).ok_or_else(|| refusal(what, io::Error::last_os_error()))?;
        Ok(Self { pointer, free })
    }

    fn raw(&self) -> *mut T {
        self.pointer.as_ptr()
    }

    fn fields(&self) -> &T {
        // SAFETY: it lives until we free it, and the library never changes the fields that we declare.
        unsafe { self.pointer.as_ref() }
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: we own it, and whatever was made from it has been dropped.
        unsafe { (self.free)(self.raw()) };
    }
}

/// Nearly everything that the library makes is locked in memory, so that limit is the usual cause.
fn refusal(what: &str, error: io::Error) -> TransportError {
    let advice = match (error.raw_os_error(), getrlimit(Resource::RLIMIT_MEMLOCK)) {
        (Some(libc::ENOMEM | libc::EPERM | libc::EAGAIN), Ok((limit, _))) if limit != RLIM_INFINITY => {
            format!(
                "; the limit on locked memory is {} KiB: raise it with `ulimit -l unlimited`",
                limit / 1024
            )
        }
        _ => String::new(),
    };
    TransportError::Refused(format!("cannot {what}: {error}{advice}"))
}

/// For calls that return an error number.
fn checked(code: c_int) -> io::Result<()> {
    if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code.abs())) }
}

/// An open device.
pub struct Device {
    api: &'static Api,
    context: Owned<ffi::ibv_context>,
    pub name: String,
    /// Its folder in sysfs.
    pub folder: String,
    pub attributes: ffi::ibv_device_attr,
}

impl Device {
    /// Opens every InfiniBand or RoCE device that lets us.
    pub fn open_all(api: &'static Api) -> Vec<Arc<Self>> {
        // Since Linux 5.12 a forked child gets a copy of pinned pages. Before, it must go without them.
        // SAFETY: these have no preconditions.
        unsafe {
            if (api.ibv_is_fork_initialized)() != ffi::FORK_UNNEEDED {
                (api.ibv_fork_init)();
            }
        }
        let mut count: c_int = 0;
        // SAFETY: it stores one int. The short list is never freed.
        let list = unsafe { (api.ibv_get_device_list)(&raw mut count) };
        // SAFETY: the list has `count` devices.
        let devices =
            (0..if list.is_null() { 0 } else { count as usize }).map(|at| unsafe { &mut **list.add(at) });
        let adapters = devices.filter(|device| device.node_type == ffi::NODE_CA);
        adapters.filter_map(|device| Self::open(api, device).map(Arc::new)).collect()
    }

    fn open(api: &'static Api, device: &mut ffi::ibv_device) -> Option<Self> {
        let text =
            |bytes: &[u8]| Some(CStr::from_bytes_until_nul(bytes).ok()?.to_string_lossy().into_owned());
        // SAFETY: the device is from the list.
        let context =
            Owned::new(unsafe { (api.ibv_open_device)(device) }, api.ibv_close_device, "open it").ok()?;
        let mut attributes = ffi::ibv_device_attr::default();
        // SAFETY: the context is open, and the struct is whole.
        checked(unsafe { (api.ibv_query_device)(context.raw(), &raw mut attributes) }).ok()?;
        Some(Self { api, context, name: text(&device.name)?, folder: text(&device.ibdev_path)?, attributes })
    }

    pub fn port(&self, number: u8) -> Option<ffi::ibv_port_attr> {
        let mut port = ffi::ibv_port_attr::default();
        // SAFETY: the context is open, and the struct is large enough.
        checked(unsafe { (self.api.ibv_query_port)(self.context.raw(), number, &raw mut port) })
            .ok()
            .map(|()| port)
    }

    pub fn gid(&self, port: u8, index: u32) -> Option<ffi::ibv_gid_entry> {
        let (mut entry, size) = (ffi::ibv_gid_entry::default(), size_of::<ffi::ibv_gid_entry>());
        // SAFETY: the context is open, and the size is that of the struct.
        let code = unsafe {
            (self.api._ibv_query_gid_ex)(self.context.raw(), port.into(), index, &raw mut entry, 0, size)
        };
        checked(code).ok().map(|()| entry)
    }

    /// Turns readable when the device has news.
    pub fn news(&self) -> BorrowedFd<'_> {
        // SAFETY: it is open as long as the context.
        unsafe { BorrowedFd::borrow_raw(self.context.fields().async_fd) }
    }

    /// Takes one piece of news, which must be there. Returns whether the device can no longer work for us.
    pub fn take_news(&self) -> bool {
        let mut event = ffi::ibv_async_event::default();
        // SAFETY: the context is open, and the struct is whole.
        if unsafe { (self.api.ibv_get_async_event)(self.context.raw(), &raw mut event) } != 0 {
            return true;
        }
        // SAFETY: we have just been given this event.
        unsafe { (self.api.ibv_ack_async_event)(&raw mut event) };
        matches!(event.event_type, ffi::EVENT_CQ_ERR | ffi::EVENT_SRQ_ERR | ffi::EVENT_DEVICE_FATAL)
    }
}

/// What all the queue pairs of one port share.
pub struct Domain {
    receives: Owned<Opaque>,
    completions: Owned<Opaque>,
    channel: Owned<ffi::ibv_comp_channel>,
    protection: Owned<Opaque>,
    pub device: Arc<Device>,
}

impl Domain {
    pub fn new(
        device: Arc<Device>,
        completions: usize,
        receives: usize,
    ) -> Result<Arc<Self>, TransportError> {
        let (api, context) = (device.api, device.context.raw());
        // SAFETY: the context is open.
        let protection = unsafe { (api.ibv_alloc_pd)(context) };
        let protection = Owned::new(protection, api.ibv_dealloc_pd, "make a protection domain")?;
        // SAFETY: the context is open.
        let channel = unsafe { (api.ibv_create_comp_channel)(context) };
        let channel = Owned::new(channel, api.ibv_destroy_comp_channel, "make a completion channel")?;
        // SAFETY: the channel is of this context.
        let queue =
            unsafe { (api.ibv_create_cq)(context, completions as c_int, ptr::null_mut(), channel.raw(), 0) };
        let completions = Owned::new(queue, api.ibv_destroy_cq, "make a completion queue")?;
        let mut size = ffi::ibv_srq_init_attr { max_wr: receives as u32, max_sge: 1, ..Default::default() };
        // SAFETY: the domain is alive, and the struct is whole.
        let queue = unsafe { (api.ibv_create_srq)(protection.raw(), &raw mut size) };
        let receives = Owned::new(queue, api.ibv_destroy_srq, "make a shared receive queue")?;
        Ok(Arc::new(Self { receives, completions, channel, protection, device }))
    }

    fn operations(&self) -> &ffi::ibv_context {
        self.device.context.fields()
    }

    /// Fills the start of `into`, and returns how much.
    pub fn poll(&self, into: &mut [ffi::ibv_wc]) -> usize {
        let poll = self.operations().poll_cq.expect(PROVIDED);
        // SAFETY: the pointer and count describe `into`.
        unsafe { poll(self.completions.raw(), into.len() as c_int, into.as_mut_ptr()) }.max(0) as usize
    }

    /// Makes [`bell`](Self::bell) ring at the next completion.
    pub fn arm(&self) {
        // SAFETY: the queue is alive.
        unsafe { self.operations().req_notify_cq.expect(PROVIDED)(self.completions.raw(), 0) };
    }

    pub fn bell(&self) -> BorrowedFd<'_> {
        // SAFETY: it is open as long as the channel.
        unsafe { BorrowedFd::borrow_raw(self.channel.fields().fd) }
    }

    /// Silences the bell, which must have rung.
    pub fn silence_bell(&self) {
        let (api, mut queue, mut context) = (self.device.api, ptr::null_mut(), ptr::null_mut());
        // SAFETY: the channel is alive, and it stores two pointers.
        if unsafe { (api.ibv_get_cq_event)(self.channel.raw(), &raw mut queue, &raw mut context) } == 0 {
            // SAFETY: we have just been given an event of this queue.
            unsafe { (api.ibv_ack_cq_events)(queue, 1) };
        }
    }

    /// Offers memory to the shared receive queue, or to the own queue of `pair`.
    ///
    /// # Safety
    /// The adapter may write to it until its completion.
    pub unsafe fn post_receive(
        &self,
        pair: Option<&QueuePair>,
        id: u64,
        memory: &ffi::ibv_sge,
    ) -> io::Result<()> {
        let mut request = ffi::ibv_recv_wr { wr_id: id, next: 0, sg_list: memory, num_sge: 1 };
        let (request, failed, operations) = (&raw mut request, &mut ptr::null_mut(), self.operations());
        checked(match pair {
            // SAFETY: the request is whole, and our caller vouches for the memory.
            Some(pair) => unsafe { operations.post_recv.expect(PROVIDED)(pair.pair.raw(), request, failed) },
            // SAFETY: as above.
            None => unsafe {
                operations.post_srq_recv.expect(PROVIDED)(self.receives.raw(), request, failed)
            },
        })
    }

    pub fn describe_status(&self, status: u32) -> String {
        // SAFETY: it returns a constant string for any number.
        unsafe { CStr::from_ptr((self.device.api.ibv_wc_status_str)(status)) }.to_string_lossy().into_owned()
    }
}

const PROVIDED: &str = "every provider has the calls of the data path";

/// Registered memory.
pub struct Region {
    region: Owned<ffi::ibv_mr>,
    _domain: Arc<Domain>,
}

impl Region {
    /// # Safety
    /// Whoever is given its keys may access the memory in the ways of `access`.
    pub unsafe fn new(
        domain: &Arc<Domain>,
        memory: Range<usize>,
        access: u32,
    ) -> Result<Self, TransportError> {
        let (api, start) = (domain.device.api, ptr::with_exposed_provenance_mut(memory.start));
        // SAFETY: the kernel checks the addresses.
        let region = unsafe { (api.ibv_reg_mr)(domain.protection.raw(), start, memory.len(), access) };
        Ok(Self {
            region: Owned::new(region, api.ibv_dereg_mr, "register memory")?,
            _domain: Arc::clone(domain),
        })
    }

    pub fn local_key(&self) -> u32 {
        self.region.fields().lkey
    }

    pub fn remote_key(&self) -> u32 {
        self.region.fields().rkey
    }
}

/// The way to a port, for datagrams.
pub struct Path {
    handle: Owned<Opaque>,
    _domain: Arc<Domain>,
}

impl Path {
    pub fn new(domain: &Arc<Domain>, mut way: ffi::ibv_ah_attr) -> Result<Self, TransportError> {
        let api = domain.device.api;
        // SAFETY: the domain is alive, and the struct is whole.
        let handle = unsafe { (api.ibv_create_ah)(domain.protection.raw(), &raw mut way) };
        Ok(Self {
            handle: Owned::new(handle, api.ibv_destroy_ah, "find the peer's port")?,
            _domain: Arc::clone(domain),
        })
    }

    pub fn raw(&self) -> *mut Opaque {
        self.handle.raw()
    }
}

pub struct QueuePair {
    pair: Owned<ffi::ibv_qp>,
    domain: Arc<Domain>,
    /// The most bytes that a send request can itself hold.
    pub max_inline: usize,
}

impl QueuePair {
    /// Makes one that has `receives` of its own, or with none uses the shared receive queue.
    pub fn new(
        domain: &Arc<Domain>,
        kind: u32,
        sends: usize,
        receives: usize,
    ) -> Result<Self, TransportError> {
        let (api, queue) = (domain.device.api, domain.completions.raw());
        let attempt = |max_inline_data: u32| {
            let (max_send_wr, max_recv_wr) = (sends as u32, receives as u32);
            let mut wanted = ffi::ibv_qp_init_attr {
                send_cq: queue,
                recv_cq: queue,
                srq: if receives == 0 { domain.receives.raw() } else { ptr::null_mut() },
                cap: ffi::ibv_qp_cap {
                    max_send_wr,
                    max_recv_wr,
                    max_send_sge: 2,
                    max_recv_sge: 1,
                    max_inline_data,
                },
                qp_type: kind,
                ..Default::default()
            };
            // SAFETY: the queues are of this domain, and the struct is whole.
            let pair = unsafe { (api.ibv_create_qp)(domain.protection.raw(), &raw mut wanted) };
            let pair = Owned::new(pair, api.ibv_destroy_qp, "make a queue pair")?;
            Ok(Self { pair, domain: Arc::clone(domain), max_inline: wanted.cap.max_inline_data as usize })
        };
        // No call tells how much a device can send inline.
        attempt(220).or_else(|_: TransportError| attempt(0))
    }

    pub fn number(&self) -> u32 {
        self.pair.fields().qp_num
    }

    /// Moves it to `state`, and sets those of the `attributes` that `mask` names.
    pub fn enter(&self, state: u32, mask: u32, attributes: ffi::ibv_qp_attr) -> Result<(), TransportError> {
        let mut attributes = ffi::ibv_qp_attr { qp_state: state, ..attributes };
        // SAFETY: the pair is alive, and the struct is whole.
        let code = unsafe {
            (self.domain.device.api.ibv_modify_qp)(self.pair.raw(), &raw mut attributes, mask | ffi::QP_STATE)
        };
        checked(code).map_err(|error| refusal("set up a queue pair", error))
    }

    /// # Safety
    /// The adapter may use the `memory` until the request's completion or the pair's end, or with
    /// `SEND_INLINE` until this returns.
    pub unsafe fn post(&self, request: ffi::ibv_send_wr, memory: &[ffi::ibv_sge]) -> io::Result<()> {
        let mut request =
            ffi::ibv_send_wr { sg_list: memory.as_ptr(), num_sge: memory.len() as c_int, ..request };
        let post = self.domain.operations().post_send.expect(PROVIDED);
        // SAFETY: the request is whole, and our caller vouches for the memory.
        checked(unsafe { post(self.pair.raw(), &raw mut request, &mut ptr::null_mut()) })
    }
}
