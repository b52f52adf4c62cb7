//! Learns from the kernel, through userfaultfd, when memory is unmapped, moved or discarded.
//!
//! Unlike interposing `munmap`, this works however we were loaded and whoever makes the system
//! call. The kernel holds the unmapping thread until its report has been read, so a thread of ours
//! does nothing else. It must never allocate: the allocator may be the one that is held.
#![allow(unsafe_code)]

use std::{
    fs::File,
    io::Read,
    ops::Range,
    os::{
        fd::{AsFd, AsRawFd, FromRawFd},
        unix::fs::FileExt,
    },
    sync::{Barrier, Mutex, MutexGuard, OnceLock, PoisonError},
    thread,
};

use nix::{
    poll::{PollFd, PollFlags, PollTimeout, poll},
    sys::signal::{SigSet, SigmaskHow},
};
use zerocopy::IntoBytes;

// From linux/userfaultfd.h. Each request takes a struct of 64-bit words.
const API: u64 = 0xaa;
const USER_MODE_ONLY: libc::c_int = 1;
const FEATURE_EVENTS_REMAP_REMOVE_UNMAP: u64 = 1 << 2 | 1 << 3 | 1 << 6;
/// We never protect a page, so this mode brings us reports and no faults.
const MODE_WRITE_PROTECT: u64 = 2;
const EVENT_REMAP: u8 = 0x14;
nix::ioctl_readwrite!(handshake, API, 0x3f, [u64; 3]);
nix::ioctl_readwrite!(register, API, 0, [u64; 4]);
nix::ioctl_read!(unregister, API, 1, [u64; 2]);
nix::ioctl_readwrite!(write_protect, API, 6, [u64; 3]);

/// The bit of an entry in the page map that marks a page of a file or of shared memory.
const PAGE_IS_SHARED: u64 = 1 << 61;
/// A cache that falls further behind than this drops everything.
const LOG_LENGTH: usize = 256;

pub fn page_size() -> usize {
    // SAFETY: it has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// There is one in a process, since only one userfaultfd can watch a page.
pub struct Monitor {
    reports: File,
    page_map: File,
    /// A watched page of our own.
    probe: usize,
    log: Mutex<Log>,
}

/// The latest ranges that went away.
struct Log {
    ranges: [(usize, usize); LOG_LENGTH],
    count: u64,
}

impl Log {
    fn push(&mut self, start: usize, end: usize) {
        self.ranges[self.count as usize % LOG_LENGTH] = (start, end);
        self.count += 1;
    }
}

impl Monitor {
    /// Starts it on first use. `None` if the kernel lacks or forbids userfaultfd.
    pub fn get() -> Option<&'static Self> {
        static MONITOR: OnceLock<Option<&'static Monitor>> = OnceLock::new();
        *MONITOR.get_or_init(|| Box::leak(Box::new(Self::open()?)).start())
    }

    fn open() -> Option<Self> {
        // SAFETY: the call takes only flags.
        let fd = unsafe {
            libc::syscall(libc::SYS_userfaultfd, libc::O_CLOEXEC | libc::O_NONBLOCK | USER_MODE_ONLY)
        };
        // SAFETY: the descriptor is new, so it is ours.
        let reports = (fd >= 0).then(|| unsafe { File::from_raw_fd(fd as _) })?;
        // SAFETY: the words are the struct that this request takes.
        unsafe { handshake(reports.as_raw_fd(), &mut [API, FEATURE_EVENTS_REMAP_REMOVE_UNMAP, 0]) }.ok()?;
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new mapping, wherever the kernel likes. If it fails, so does watching it.
        let probe = unsafe { libc::mmap(std::ptr::null_mut(), page_size(), access, kind, -1, 0) }.addr();
        let log = Mutex::new(Log { ranges: [(0, 0); LOG_LENGTH], count: 0 });
        let monitor = Self { reports, page_map: File::open("/proc/self/pagemap").ok()?, probe, log };
        monitor.watch(&(probe..probe.checked_add(page_size())?)).then_some(monitor)
    }

    fn start(&'static self) -> Option<&'static Self> {
        // A thread allocates while it starts, so nothing of the user's is watched until it has.
        static STARTED: Barrier = Barrier::new(2);
        // It inherits the mask, and so never runs a handler of the user's.
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK).ok()?;
        let spawned =
            thread::Builder::new().name("obelia-unmaps".into()).stack_size(64 << 10).spawn(move || {
                STARTED.wait();
                self.record_reports();
            });
        mask.thread_set_mask().expect("the mask was valid before");
        spawned.ok()?;
        STARTED.wait();
        Some(self)
    }

    fn record_reports(&self) -> ! {
        loop {
            let _ = poll(&mut [PollFd::new(self.reports.as_fd(), PollFlags::POLLIN)], PollTimeout::NONE);
            // Reading lets the unmapping thread go on, so the log is locked first.
            let mut log = self.log();
            let mut message = [0_usize; 4];
            if (&self.reports).read(message.as_mut_bytes()).is_ok() {
                let [_, start, end, len] = message;
                log.push(start, if message.as_bytes()[0] == EVENT_REMAP { start + len } else { end });
            }
        }
    }

    /// Asks for reports on some pages. Returns whether every way of losing them will be reported.
    pub fn watch(&self, pages: &Range<usize>) -> bool {
        let mut request = [pages.start as u64, pages.len() as u64, MODE_WRITE_PROTECT, 0];
        // SAFETY: the words are the struct that this request takes.
        self.is_private(pages) && unsafe { register(self.reports.as_raw_fd(), &mut request) }.is_ok()
    }

    /// Shared memory can be detached or truncated without a report.
    fn is_private(&self, pages: &Range<usize>) -> bool {
        let mut entries = vec![0_u64; pages.len() / page_size()];
        let offset = pages.start / page_size() * size_of::<u64>();
        self.page_map.read_exact_at(entries.as_mut_bytes(), offset as u64).is_ok()
            && entries.iter().all(|entry| entry & PAGE_IS_SHARED == 0)
    }

    /// Stops watching, which lets the kernel join the mappings that watching split.
    pub fn unwatch(&self, pages: &Range<usize>) {
        // Other entries may share these pages, and must not be served unwatched.
        let mut log = self.log();
        log.push(pages.start, pages.end);
        // SAFETY: the words are the struct that this request takes. It fails if the pages are gone.
        let _ =
            unsafe { unregister(self.reports.as_raw_fd(), &mut [pages.start as u64, pages.len() as u64]) };
    }

    /// Whether all that was unmapped has been reported. Another thread can be given an address again
    /// before that, and during this time the kernel refuses requests such as the one made here.
    pub fn is_up_to_date(&self) -> bool {
        // SAFETY: the words are the struct that this request takes. The page is not protected anyway.
        unsafe { write_protect(self.reports.as_raw_fd(), &mut [self.probe as u64, page_size() as u64, 0]) }
            .is_ok()
    }

    /// The next range that went away, for a reader that has had `seen` of them.
    pub fn next_report(&self, seen: &mut u64) -> Option<Range<usize>> {
        let log = self.log();
        if log.count - *seen > LOG_LENGTH as u64 {
            *seen = log.count;
            return Some(0..usize::MAX);
        }
        let (start, end) = (*seen < log.count).then(|| log.ranges[*seen as usize % LOG_LENGTH])?;
        *seen += 1;
        Some(start..end)
    }

    fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
