//! Frames between the ranks of one node, through the rings of its segment.
//!
//! A sender starts on the receiver's shared inbox. Once it has proved talkative it makes a ring of its
//! own and announces that through the inbox, which keeps its frames in order. The protocols call the
//! inherent methods, so that nothing on this path is an indirect call.
#![allow(unsafe_code)]

mod outlet;
mod uniform;

use std::{io, ops::ControlFlow};

use obelia_segment::{
    Fences, Place, Region, Segment,
    ring::{Frame, Reader, Ring},
};
use outlet::Outlet;
pub use uniform::Uniform;

use crate::Head;

/// The longest message that is sent before its receive is known to be posted.
pub const EAGER_BYTES: usize = 64 << 10;
/// Slots that are fetched ahead during a burst: enough to cover the way from a distant cache.
const READ_AHEAD: u32 = 16;
/// Stands in place of the sender in the frame that announces a private ring.
const INVITATION: u16 = u16::MAX;

/// One sender's own ring.
struct Inlet {
    reader: Reader<'static>,
    sender: u16,
    /// What the reader borrows from.
    _region: Region,
}

/// One rank's end of one channel of a node's shared memory.
pub struct SharedMemory {
    segment: &'static Segment,
    fences: Fences,
    me: u16,
    outlets: Vec<Outlet>,
    inbox: Reader<'static>,
    private: Vec<Inlet>,
}

impl SharedMemory {
    /// # Safety
    /// This is called once for each rank `me` and `channel` of `segment`.
    pub unsafe fn new(segment: &'static Segment, me: u16, channel: usize) -> Self {
        let inboxes = segment.inboxes(channel);
        let outlets =
            inboxes.iter().zip(segment.residents()).map(|(inbox, rank)| Outlet::new(inbox, &rank.doorbell));
        // SAFETY: the caller makes this our inbox's only reader.
        let inbox = unsafe { Reader::new(&inboxes[usize::from(me)].ring) };
        Self { segment, fences: segment.fences(), me, outlets: outlets.collect(), inbox, private: Vec::new() }
    }

    /// The fast path: sends a frame of one cache line, if we have a private ring that is known to have room.
    #[inline(always)]
    pub fn send_short(&mut self, to: u16, head: Head, body: &[u8]) -> bool {
        let outlet = &mut self.outlets[usize::from(to)];
        let sent = outlet.push_short(self.me, head, body);
        if sent {
            outlet.doorbell.ring(self.fences);
        }
        sent
    }

    /// Sends a frame of `length` bytes, which `fill` writes in place, unless there is no room. `fill` is
    /// told whether non-temporal stores would be the faster.
    #[inline]
    pub fn send(&mut self, to: u16, head: Head, length: usize, fill: impl FnMut(&mut [u8], bool)) -> bool {
        let outlet = &mut self.outlets[usize::from(to)];
        let sent = outlet.push(self.segment, self.me, head, length, fill);
        if sent {
            outlet.doorbell.ring(self.fences);
        }
        sent
    }

    /// Whether a rank's cache was far from ours when we last sent it long frames.
    pub fn is_far(&self, rank: u16) -> bool {
        self.outlets[usize::from(rank)].distance.is_far()
    }

    /// Gives `sink` every frame that was waiting, and tells whether there was any. By breaking, `sink`
    /// leaves the rest of that sender's frames where they are.
    #[inline(always)]
    pub fn poll(&mut self, mut sink: impl FnMut(u16, Head, &[u8]) -> ControlFlow<()>) -> io::Result<bool> {
        let mut active = self.inbox.is_ready();
        if active {
            self.drain_inbox(&mut sink)?;
        }
        for Inlet { reader, sender, .. } in &mut self.private {
            for taken in 0..Reader::CAPACITY {
                let Some((flow, made_room)) = reader.pop(
                    #[inline(always)]
                    |frame| sink(*sender, frame.head, frame.body),
                ) else {
                    break;
                };
                active = true;
                if made_room && let Some(outlet) = self.outlets.get(usize::from(*sender)) {
                    outlet.doorbell.ring(self.fences);
                }
                if flow.is_break() {
                    break;
                }
                if taken == 1 {
                    reader.prefetch(1..READ_AHEAD);
                } else if taken > 1 {
                    reader.prefetch(READ_AHEAD - 1..READ_AHEAD);
                }
            }
        }
        Ok(active)
    }

    /// Looks up to `looks` times for any frame, and offers the first to `take` if it is in a private ring.
    #[inline(always)]
    pub fn intercept<T>(&mut self, looks: u32, take: impl FnOnce(Head, &[u8]) -> Option<T>) -> Option<T> {
        let mut looks = (0..looks).take_while(|_| !self.inbox.is_ready());
        let ready = looks.find_map(|_| self.private.iter().position(|inlet| inlet.reader.is_ready()))?;
        let Inlet { reader, sender, .. } = &mut self.private[ready];
        let (taken, made_room) = reader.pop_if(
            #[inline(always)]
            |frame| take(frame.head, frame.body),
        )?;
        if made_room && let Some(outlet) = self.outlets.get(usize::from(*sender)) {
            outlet.doorbell.ring(self.fences);
        }
        Some(taken)
    }

    /// Always drains it, because a private ring's frames come after the invitation and all before it.
    #[inline(never)]
    fn drain_inbox(&mut self, sink: &mut impl FnMut(u16, Head, &[u8]) -> ControlFlow<()>) -> io::Result<()> {
        for _ in 0..Reader::CAPACITY {
            let take = |frame: Frame<'_>| match frame.sender? {
                INVITATION => Some(frame.head),
                sender => {
                    let _ = sink(sender, frame.head, frame.body);
                    None
                }
            };
            let Some((invitation, _)) = self.inbox.pop(take) else { break };
            if let Some([offset, sender, _]) = invitation {
                let region = self.segment.map(Place { offset, bytes: size_of::<Ring>() as u64 })?;
                // SAFETY: the sender made this ring for us alone, and the region is kept beside its reader.
                let reader = unsafe { Reader::new(&*region.as_ptr().cast()) };
                self.private.push(Inlet { reader, sender: sender as u16, _region: region });
            }
        }
        Ok(())
    }
}
