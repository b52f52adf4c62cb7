//! Describes a wait that has become long, for the proxy to read.

use std::{
    sync::{Mutex, OnceLock, atomic::Ordering::Relaxed},
    time::{Duration, SystemTime},
};

use obelia_segment::notice::{self, Communicator, MOST_LISTED, Notice, Posting, Transfer};

use crate::{
    Context, Envelope, Peer, Runtime, current_call, engine::transfer, progress::each, slots::Ticket,
};

/// Names the communicator or window that has a context, and lists its members.
pub type Describer = fn(Context) -> Option<(String, Vec<Peer>)>;

/// What a thread waits for.
#[derive(Clone, Copy)]
pub(crate) enum Subject<'a> {
    Request(&'a Ticket),
    Collective(Context),
    Probe(&'a (Option<Peer>, Envelope)),
    Other,
}

impl Subject<'_> {
    #[inline(always)]
    pub fn context(self) -> Option<Context> {
        match self {
            Self::Request(ticket) => Some(ticket.about().0),
            Self::Collective(context) => Some(context),
            Self::Probe((_, pattern)) => Some(pattern.context),
            Self::Other => None,
        }
    }
}

#[derive(Default)]
pub(crate) struct LongWait {
    describer: OnceLock<Describer>,
    /// One for the process: any thread that wakes takes it down.
    posting: Mutex<Option<Posting<'static>>>,
}

impl Runtime {
    /// Lets reports of long waits name communicators.
    pub fn describe_contexts_with(&self, describer: Describer) {
        let _ = self.long_wait.describer.set(describer);
    }

    /// The calling thread has found nothing to do, again, after `waited`.
    pub(crate) fn note_long_wait(&self, subject: Subject<'_>, waited: Duration) {
        let Ok(mut posting) = self.long_wait.posting.lock() else { return };
        match &*posting {
            Some(posting) => posting.confirm(),
            // Without memory for a notice, the rank seems to compute.
            None => {
                *posting = self.node.segment.post(self.node.index.into(), &self.notice(subject, waited)).ok()
            }
        }
    }

    pub(crate) fn end_long_wait(&self) {
        let _ = self.long_wait.posting.lock().map(|mut posting| posting.take());
    }

    fn notice(&self, subject: Subject<'_>, waited: Duration) -> Notice {
        let mut awaited = if let Subject::Probe(&(from, pattern)) = subject {
            Some(transfer(false, from, pattern, 0))
        } else {
            None
        };
        let (mut pending, mut unmatched) = (Vec::from_iter(awaited), Vec::new());
        let (mut traffic, mut is_open_ended) =
            (Vec::new(), self.knows_other_jobs.load(Relaxed) || self.has_other_callers());
        for index in each(self.open_channels.load(Relaxed)) {
            let channel = self.channel(index).lock();
            for (completer, transfer) in channel.engine.pending() {
                if matches!(subject, Subject::Request(ticket) if ticket.is_for(completer)) {
                    awaited = Some(transfer);
                }
                pending.extend((pending.len() <= MOST_LISTED).then_some(transfer));
            }
            unmatched.extend(channel.engine.unmatched().take(MOST_LISTED - unmatched.len()));
            traffic.extend(channel.links.traffic.iter());
            is_open_ended |= channel.engine.transfers.is_reading() || !channel.remote.is_empty();
        }
        // Another sleeping thread may be woken by any rank, and then do what this one waits for.
        let has_company = self.background.sleepers() > 0;
        let lists_all = pending.len() <= MOST_LISTED && self.tasks.len() == 0 && !has_company;
        pending.truncate(MOST_LISTED);
        let is_programs = |transfer: &Transfer| transfer.context != Context::FINISH.to_bits();
        pending.retain(is_programs);
        unmatched.retain(is_programs);
        let mentioned = pending.iter().chain(&unmatched).map(|transfer| transfer.context);
        let communicators =
            self.communicators(mentioned.chain(subject.context().map(Context::to_bits)).collect());
        let subject = match subject {
            _ if has_company => notice::Subject::Other,
            _ if subject.context() == Some(Context::FINISH) => notice::Subject::Finalize,
            Subject::Collective(context) => notice::Subject::Collective(context.to_bits()),
            _ => awaited.map_or(notice::Subject::Other, notice::Subject::Transfer),
        };
        let (call, since) = (current_call().unwrap_or_default().to_owned(), SystemTime::now() - waited);
        Notice { call, since, subject, pending, lists_all, unmatched, communicators, traffic, is_open_ended }
    }

    /// Whether a thread that is not asleep here may yet call MPI, or do the work of a task.
    fn has_other_callers(&self) -> bool {
        let threads = || std::fs::read_dir("/proc/self/task").map_or(usize::MAX, Iterator::count);
        (self.tuning.has_threads || self.tasks.len() > 0) && threads() > self.background.idle_threads() + 1
    }

    fn communicators(&self, contexts: std::collections::BTreeSet<u64>) -> Vec<Communicator> {
        let describe = |context: u64| {
            let (name, mut peers) = self.long_wait.describer.get()?(Context::from_bits(context))?;
            peers.sort_unstable();
            let runs = peers.chunk_by(|one, next| one.0 + 1 == next.0);
            Some(Communicator {
                context,
                name,
                members: runs.map(|run| (run[0].0, run[run.len() - 1].0)).collect(),
            })
        };
        contexts.into_iter().filter_map(describe).collect()
    }
}

/// Frames to and from each peer on the network. Where both ends' counts agree, none is on its way.
#[derive(Default)]
pub(crate) struct Traffic(Vec<(u64, u64)>);

impl Traffic {
    /// The frames sent and received.
    #[inline]
    pub fn with(&mut self, peer: Peer) -> &mut (u64, u64) {
        let index = peer.0 as usize;
        self.0.resize(self.0.len().max(index + 1), (0, 0));
        &mut self.0[index]
    }

    fn iter(&self) -> impl Iterator<Item = (u32, u64, u64)> {
        (0..)
            .zip(&self.0)
            .filter(|(_, counts)| **counts != (0, 0))
            .map(|(peer, &(sent, received))| (peer, sent, received))
    }
}
