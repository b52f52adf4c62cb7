//! Where everything lies in the segment.
#![allow(unsafe_code)]

use std::{
    fs::File,
    io,
    os::fd::OwnedFd,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed},
    },
};

use nix::{
    fcntl::{FallocateFlags, fallocate},
    sched::{CpuSet, sched_getaffinity},
    sys::memfd::{MFdFlags, memfd_create},
    unistd::Pid,
};

use crate::{Fences, Inbox, Place, Region, Resident, Scope};

/// Independent sets of queues, so that threads on different communicators share nothing.
pub const CHANNELS: usize = 8;
/// A frame names its sender in 16 bits.
pub const MAX_RANKS: usize = u16::MAX as usize;

/// Changes with any shared type, because a proxy and a library of different releases may meet.
const LAYOUT: u64 = u64::from_be_bytes(*b"obelia\0\x01");

#[repr(C, align(128))]
struct Header {
    layout: AtomicU64,
    ranks: AtomicU64,
    /// Offsets are never reused, so a stale mapping can never show another region's pages.
    end: AtomicU64,
    /// The ranks that have attached, by what they can do.
    attached: AtomicU32,
    threaded: AtomicU32,
    needs_fences: AtomicBool,
    /// The union of their CPU masks.
    cpus: [AtomicU64; CpuSet::count() / 64],
    sleepers: Sleepers,
}

#[repr(C, align(128))]
struct Sleepers(AtomicU32);

/// A node's shared memory, as one process sees it.
#[derive(Debug)]
pub struct Segment {
    file: Arc<File>,
    fixed: Region,
    ranks: usize,
}

/// The offset of the inboxes, and the place of the whole fixed part.
fn extents(ranks: usize) -> (usize, Place) {
    let inboxes = size_of::<Header>() + ranks * size_of::<Resident>();
    (inboxes, Place { offset: 0, bytes: (inboxes + CHANNELS * ranks * size_of::<Inbox>()) as u64 })
}

impl Segment {
    /// Makes the segment of a node with `ranks` ranks.
    pub fn create(ranks: usize) -> io::Result<Self> {
        if ranks > MAX_RANKS {
            return Err(io::Error::other(format!("at most {MAX_RANKS} ranks can share a node's memory")));
        }
        let file = File::from(memfd_create(c"obelia-segment", MFdFlags::MFD_CLOEXEC)?);
        file.set_len(extents(ranks).1.span())?;
        let segment = Self::map_fixed(file, ranks)?;
        let header = segment.header();
        header.layout.store(LAYOUT, Relaxed);
        header.ranks.store(ranks as u64, Relaxed);
        header.end.store(extents(ranks).1.span(), Relaxed);
        Ok(segment)
    }

    /// Maps a segment that another process made for `ranks` ranks.
    pub fn open(descriptor: OwnedFd, ranks: usize) -> io::Result<Self> {
        let file = File::from(descriptor);
        let mismatch =
            || io::Error::other("the node's segment was made by another release, or for another job");
        if ranks > MAX_RANKS || file.metadata()?.len() < extents(ranks).1.span() {
            return Err(mismatch());
        }
        let segment = Self::map_fixed(file, ranks)?;
        let header = segment.header();
        let fits = header.layout.load(Relaxed) == LAYOUT && header.ranks.load(Relaxed) == ranks as u64;
        if fits { Ok(segment) } else { Err(mismatch()) }
    }

    fn map_fixed(file: File, ranks: usize) -> io::Result<Self> {
        let file = Arc::new(file);
        let fixed = Region::map(&file, extents(ranks).1)?;
        Ok(Self { file, fixed, ranks })
    }

    pub(crate) fn file(&self) -> &File {
        &self.file
    }

    fn header(&self) -> &Header {
        // SAFETY: the mapping starts with a header, which is all atomics and valid when zeroed.
        unsafe { &*self.fixed.as_ptr().cast() }
    }

    /// The record of each of the node's ranks, in rank order.
    #[inline]
    pub fn residents(&self) -> &[Resident] {
        let first = self.fixed.as_ptr().wrapping_add(size_of::<Header>());
        // SAFETY: `extents` left room for them, suitably aligned; they are all atomics and valid when zeroed.
        unsafe { std::slice::from_raw_parts(first.cast(), self.ranks) }
    }

    /// One channel's inbox of each of the node's ranks, in rank order.
    pub fn inboxes(&self, channel: usize) -> &[Inbox] {
        let first = self.fixed.as_ptr().wrapping_add(extents(self.ranks).0);
        // SAFETY: `extents` left room for them, suitably aligned; an inbox is `Sync` and valid when zeroed.
        let all: &[Inbox] = unsafe { std::slice::from_raw_parts(first.cast(), CHANNELS * self.ranks) };
        &all[channel * self.ranks..][..self.ranks]
    }

    /// Appends zeroed pages.
    pub fn allocate(&self, bytes: usize) -> io::Result<Region> {
        // Far above any node's memory, and low enough that the offsets cannot run out.
        const LARGEST: u64 = 1 << 46;
        let bytes = bytes as u64;
        if bytes > LARGEST {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        let span = Place { offset: 0, bytes }.span();
        let offset = self.header().end.fetch_add(span, Relaxed);
        // Unlike truncation, this cannot shrink the file under a rank that allocated meanwhile.
        fallocate(&*self.file, FallocateFlags::empty(), (offset + span - 1) as i64, 1)?;
        self.map(Place { offset, bytes })
    }

    /// Maps a region that another rank allocated.
    pub fn map(&self, place: Place) -> io::Result<Region> {
        let end = place.offset.checked_add(place.span());
        if end.is_none_or(|end| end > self.header().end.load(Relaxed)) {
            return Err(io::Error::other("no such region in the node's segment"));
        }
        Region::map(&self.file, place)
    }

    /// Moves the calling process in as the node's rank number `index`. Once every rank has done so and
    /// they have met in a barrier, [`Self::is_crowded`] and its like give them all the same answers.
    pub fn attach(&self, index: usize, threaded: bool) -> io::Result<()> {
        let header = self.header();
        let mask = sched_getaffinity(Pid::from_raw(0)).ok();
        for (word, cpus) in header.cpus.iter().enumerate() {
            // A machine with too many CPUs for the mask is not crowded.
            let is_ours = |bit: &usize| mask.is_none_or(|mask| mask.is_set(64 * word + bit) == Ok(true));
            cpus.fetch_or((0..64).filter(is_ours).map(|bit| 1 << bit).sum(), Relaxed);
        }
        header.threaded.fetch_add(threaded.into(), Relaxed);
        header.needs_fences.fetch_or(Fences::register(Scope::Node) == Fences::Symmetric, Relaxed);
        self.residents()[index].move_in()?;
        header.attached.fetch_add(1, Relaxed);
        Ok(())
    }

    /// Whether every rank of the node reached the segment.
    pub fn is_complete(&self) -> bool {
        self.header().attached.load(Relaxed) as usize == self.ranks
    }

    /// Counts the threads that are between arming a doorbell and waking, so that one load can tell a
    /// rank that it need ring nobody.
    #[inline]
    pub fn sleepers(&self) -> &AtomicU32 {
        &self.header().sleepers.0
    }

    /// Whether the node's ranks outnumber the CPUs that they may use.
    pub fn is_crowded(&self) -> bool {
        let cpus: u32 = self.header().cpus.iter().map(|word| word.load(Relaxed).count_ones()).sum();
        self.ranks > cpus as usize
    }

    /// Whether every rank calls MPI from several threads.
    pub fn is_threaded(&self) -> bool {
        self.header().threaded.load(Relaxed) as usize == self.ranks
    }

    /// The fences to use with every doorbell of this node. Crowded ranks sleep too often to interrupt
    /// all the others each time.
    pub fn fences(&self) -> Fences {
        let symmetric = self.is_crowded() || self.header().needs_fences.load(Relaxed);
        if symmetric { Fences::Symmetric } else { Fences::Asymmetric(Scope::Node) }
    }
}
