//! Starting sends and receives.

use std::sync::atomic::Ordering::Relaxed;

use obelia_datatype::Buffer;
use obelia_segment::ring::INLINE_BYTES;

use crate::{
    Envelope, Mode, Peer, Request, Runtime, Status, channel::Effort, engine::Arrival, payload::adjacent,
};

/// A rank that has sent this much looks at what has come.
const LISTEN_AFTER_BYTES: usize = 1 << 20;

/// A blocking receive watches the rings for about a microsecond before it makes a request.
const INTERCEPT_LOOKS: u32 = 600;

/// A message that was taken out of matching, for [`Runtime::receive_claimed`].
pub struct Message(Box<(Envelope, Arrival)>);

impl Message {
    /// Its source, tag and length.
    pub fn status(&self) -> Status {
        Status::received(self.0.0, self.0.1.total, usize::MAX)
    }
}

impl Runtime {
    /// Starts a send. There is no request if it has already completed.
    #[inline(always)]
    pub fn send(&self, to: Peer, envelope: Envelope, data: &Buffer, mode: Mode) -> Option<Request> {
        if mode == Mode::Standard
            && let Some(body) = adjacent(data, 0, data.len()).filter(|body| body.len() <= INLINE_BYTES)
            && self.send_short(to, envelope.to_words().into(), body)
        {
            return None;
        }
        // With a copy, the fast path need not put the buffer in memory.
        self.send_slowly(to, envelope.to_words().into(), &data.clone(), mode)
    }

    /// The envelope comes as two words so that it comes in registers.
    #[inline(never)]
    fn send_short(&self, to: Peer, envelope: (u64, u64), body: &[u8]) -> bool {
        let envelope = Envelope::from_words(envelope.into());
        let Some(channel) = self.channels[envelope.context.channel()].get() else { return false };
        channel.if_favoured(
            #[inline(always)]
            |channel| channel.send_short(to, envelope, body),
        ) == Some(true)
    }

    #[inline(never)]
    fn send_slowly(&self, to: Peer, envelope: (u64, u64), data: &Buffer, mode: Mode) -> Option<Request> {
        let envelope = Envelope::from_words(envelope.into());
        if mode == Mode::Standard {
            let channel = &mut *self.channel(envelope.context.channel()).lock();
            channel.unheard_bytes += data.len();
            if channel.unheard_bytes < LISTEN_AFTER_BYTES
                && channel.engine.try_send(&mut channel.links, to, envelope, data)
            {
                self.background.note_output(&channel.links);
                return None;
            }
        }
        self.operate(envelope.context, |channel| {
            let ticket = channel.engine.send(&mut channel.links, to, envelope, data, mode);
            if channel.unheard_bytes >= LISTEN_AFTER_BYTES {
                channel.unheard_bytes = 0;
                channel.pass(Effort::Quick);
            }
            ticket.map(Request)
        })
    }

    /// Posts a receive. `from` is the peer that the pattern's source stands for, unless that is any.
    #[inline(always)]
    pub fn receive(&self, from: Option<Peer>, pattern: Envelope, into: Buffer) -> Request {
        self.take_interest(pattern.context);
        let mut channel = self.channel(pattern.context.channel()).lock();
        let request = Request(channel.engine.receive(from, pattern, into));
        if channel.engine.has_backlog() {
            drop(channel);
            self.operate(pattern.context, |_| ());
        }
        request
    }

    /// Receives, and waits for that.
    #[inline(always)]
    pub fn receive_now(&self, from: Option<Peer>, pattern: Envelope, into: Buffer) -> Status {
        let looks = if self.pace.is_shared() || self.tasks.len() + self.services.len() > 0 {
            1
        } else {
            INTERCEPT_LOOKS
        };
        let channel =
            self.channels[pattern.context.channel()].get().filter(|_| self.open_channels.load(Relaxed) == 1);
        let intercepted = channel.and_then(
            #[inline(always)]
            |channel| {
                channel.if_favoured(
                    #[inline(always)]
                    |channel| channel.intercept(pattern, &into, looks),
                )?
            },
        );
        intercepted.unwrap_or_else(|| self.receive_and_wait(from, pattern.to_words().into(), into.clone()))
    }

    #[inline(never)]
    fn receive_and_wait(&self, from: Option<Peer>, pattern: (u64, u64), into: Buffer) -> Status {
        self.receive(from, Envelope::from_words(pattern.into()), into).wait()
    }

    /// The message that a receive would get. This makes no progress.
    pub fn probe(&self, pattern: Envelope) -> Option<Status> {
        self.take_interest(pattern.context);
        self.channel(pattern.context.channel()).lock().engine.probe(pattern)
    }

    /// As [`Self::probe`], and no other receive will get that message.
    pub fn claim(&self, pattern: Envelope) -> Option<Message> {
        self.take_interest(pattern.context);
        let claimed = self.channel(pattern.context.channel()).lock().engine.claim(pattern);
        claimed.map(|claimed| Message(Box::new(claimed)))
    }

    /// Starts to receive a claimed message.
    pub fn receive_claimed(&self, message: Message, into: Buffer) -> Request {
        let (envelope, arrival) = *message.0;
        Request(
            self.operate(envelope.context, |channel| channel.engine.receive_claimed(envelope, arrival, into)),
        )
    }
}
