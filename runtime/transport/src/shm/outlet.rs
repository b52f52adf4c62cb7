//! The way to one rank: its shared inbox at first, and a private ring once we have a lot to say.
#![allow(unsafe_code)]

use obelia_segment::{
    Distance, Doorbell, Inbox, Region, Segment, copy,
    ring::{Cursor, Ring, Writer},
};

use super::INVITATION;
use crate::Head;

/// A ring is earned by this many frames, where each KiB counts as one more.
const TALKATIVE: usize = 48;
/// A turn at the inbox lasts one copy, so it is worth a short wait.
const TURN_ATTEMPTS: usize = 64;
/// Shorter bodies gain less from non-temporal stores than their fence costs.
const STREAM_FROM: usize = 2048;

pub(super) struct Outlet {
    private: Option<Writer<'static>>,
    pub doorbell: &'static Doorbell,
    pub distance: Distance,
    streams_lines: bool,
    inbox: &'static Inbox,
    traffic: usize,
    /// Made, but in use only once its invitation has found room in the inbox.
    /// It is never unmapped: the reader may first look at it after we have gone.
    ring: Option<&'static Region>,
}

impl Outlet {
    pub fn new(inbox: &'static Inbox, doorbell: &'static Doorbell) -> Self {
        Self {
            private: None,
            doorbell,
            distance: Distance::default(),
            streams_lines: false,
            inbox,
            traffic: 0,
            ring: None,
        }
    }

    #[inline(always)]
    pub fn push_short(&mut self, me: u16, head: Head, body: &[u8]) -> bool {
        let sender = (!self.streams_lines).then_some(me);
        self.private.as_mut().is_some_and(
            #[inline(always)]
            |writer| writer.push_short(sender, head, body),
        )
    }

    #[inline]
    pub fn push(
        &mut self,
        segment: &Segment,
        me: u16,
        head: Head,
        length: usize,
        mut fill: impl FnMut(&mut [u8], bool),
    ) -> bool {
        let streaming = length >= STREAM_FROM && self.distance.is_far();
        let fill = &mut |body: &mut [u8]| fill(body, streaming);
        let pushed = self.private.as_mut().is_some_and(|writer| writer.push(me, head, length, &mut *fill));
        pushed || self.push_slowly(segment, me, head, length, fill)
    }

    #[inline(never)]
    fn push_slowly(
        &mut self,
        segment: &Segment,
        me: u16,
        head: Head,
        length: usize,
        fill: &mut dyn FnMut(&mut [u8]),
    ) -> bool {
        if let Some(writer) = &mut self.private {
            let moved = self.distance.time(|| writer.refresh());
            self.streams_lines = self.distance.is_far() && copy::streams_lines_well();
            return moved && writer.push(me, head, length, fill);
        }
        if !self.push_shared(me, head, length, fill) {
            return false;
        }
        let was_quiet = self.traffic < TALKATIVE;
        self.traffic = self.traffic.saturating_add(1 + length / 1024);
        if was_quiet && self.traffic >= TALKATIVE && self.inbox.claim_private_ring() {
            // Without memory for a ring, the inbox goes on serving.
            self.ring = segment.allocate(size_of::<Ring>()).ok().map(|region| &*Box::leak(Box::new(region)));
        }
        if let Some(ring) = self.ring
            && self.push_shared(INVITATION, [ring.place().offset, me.into(), 0], 0, &mut |_| ())
        {
            // SAFETY: the region is a zeroed ring that stays mapped, and we are the only one to write it.
            self.private = Some(unsafe { Writer::new(&*ring.as_ptr().cast(), Cursor::default()) });
        }
        true
    }

    fn push_shared(&self, sender: u16, head: Head, length: usize, fill: &mut dyn FnMut(&mut [u8])) -> bool {
        let turn = (0..TURN_ATTEMPTS).inspect(|_| std::hint::spin_loop()).find_map(|_| self.inbox.writer());
        turn.is_some_and(|mut writer| {
            writer.push(sender, head, length, &mut *fill)
                || (writer.refresh() && writer.push(sender, head, length, fill))
        })
    }
}
