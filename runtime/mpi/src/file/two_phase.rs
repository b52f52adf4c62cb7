//! Collective reads and writes of finely interleaved data.
//!
//! The file is cut into windows, which are dealt to a few aggregators in rounds. In each round a rank sends every
//! aggregator its part of that one's window: the view's datatype, a range of its bytes, and for a write the data.
//! The aggregator runs each datatype's copy plan over the window, makes one system call, and answers with the
//! outcome, and for a read the data. Nobody builds a list of offsets, and memory is bounded by the windows.

use std::ops::Range;

use obelia_protocol::{Context, Envelope, Mode};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{
    Direction,
    accord::{self, SUCCESS},
    descriptor::Descriptor,
    hints::Hints,
    payload::Payload,
    selection::{Describer, Selection},
    window::{Assembly, Window},
};
use crate::{Comm, Result, ensure, message::Parcel};

/// If less than one byte in this many is touched, windows would be mostly empty.
const SPARSEST: u64 = 16;

const PART: i32 = 0;
const ANSWER: i32 = 1;

/// What each rank tells all others before a collective access.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Intent {
    start: u64,
    end: u64,
    bytes: u64,
    window_bytes: u64,
    aggregators: u32,
    vote: i32,
}

impl Intent {
    const AGAINST: i32 = -1;
    const FOR: i32 = 1;

    pub(super) fn new(selection: &Selection, hints: Hints, may_aggregate: bool) -> Self {
        let (Range { start, end }, grain) = (selection.bounds(), selection.grain());
        let vote: i32 = match may_aggregate && selection.is_ascending() {
            false => Self::AGAINST,
            true if grain.runs > 2 && grain.length <= hints.short_run => Self::FOR,
            true => 0,
        };
        let Hints { window_bytes, aggregators, .. } = hints;
        Self { start, end, bytes: selection.len() as u64, window_bytes, aggregators, vote }
    }

    fn reaches_into(&self, window: &Range<u64>) -> bool {
        self.start.max(window.start) < self.end.min(window.end)
    }
}

/// How one access is dealt to aggregators. All ranks work out the same.
pub(super) struct Exchange<'a> {
    comm: &'a Comm,
    file: &'a Descriptor,
    context: Context,
    intents: &'a [Intent],
    /// From the first byte that anybody touches to the last.
    span: Range<u64>,
    window_bytes: u64,
    aggregators: u64,
}

/// A part of our data that an aggregator has been asked about.
struct Question {
    aggregator: u32,
    bytes: Range<usize>,
    parcel: Parcel,
}

impl<'a> Exchange<'a> {
    /// `None` if each rank had better access the file by itself. The first rank's hints count.
    pub(super) fn plan(
        comm: &'a Comm,
        file: &'a Descriptor,
        turn: u64,
        intents: &'a [Intent],
    ) -> Option<Self> {
        let busy = || intents.iter().filter(|intent| intent.bytes > 0);
        let total = |measure: fn(&Intent) -> u64| busy().map(measure).fold(0, u64::saturating_add);
        let span: Range<u64> =
            busy().map(|intent| intent.start).min()?..busy().map(|intent| intent.end).max()?;
        let is_interleaved: bool = total(|intent| intent.end - intent.start) > span.end - span.start;
        let is_dense: bool = total(|intent| intent.bytes) >= (span.end - span.start) / SPARSEST;
        let has_vote = |vote: i32| intents.iter().any(|intent| intent.vote == vote);
        (is_interleaved && is_dense && has_vote(Intent::FOR) && !has_vote(Intent::AGAINST)).then(|| Self {
            comm,
            file,
            context: comm.context().derive(u64::MAX - turn),
            intents,
            span,
            window_bytes: intents[0].window_bytes,
            aggregators: intents[0].aggregators.into(),
        })
    }

    /// Returns how many of our own bytes were moved. A failure of the file does not stop the rounds, since others
    /// wait for us; it is reported to the ranks whose data it struck.
    pub(super) async fn run(
        &self,
        direction: Direction,
        selection: &Selection,
        payload: &mut Payload,
    ) -> Result<usize> {
        let (describer, mut aggregator) = (Describer::new(selection), Aggregator::new(direction));
        let (mut questions, mut answers): (Vec<Question>, Vec<Parcel>) = Default::default();
        let mut moved: Result<usize> = Ok(0);
        let windows: Range<u64> =
            self.span.start / self.window_bytes..self.span.end.div_ceil(self.window_bytes);
        // One last round has no windows, and only ends what the one before began.
        for first in (windows.start..windows.end + self.aggregators).step_by(self.aggregators as usize) {
            let (mut asked, mut own_window) = (Vec::new(), None);
            for index in first..windows.end.min(first + self.aggregators) {
                let (rank, window) = self.window(index);
                if self.intents[self.comm.rank() as usize].reaches_into(&window) {
                    let bytes: Range<usize> = selection.overlap(&window);
                    let mut message: Vec<u8> = describer.describe(&selection.part(bytes.clone()))?;
                    if direction == Direction::Write {
                        payload.append_to(&mut message, bytes.clone());
                    }
                    asked.push(Question { aggregator: rank, bytes, parcel: self.send(rank, PART, message) });
                }
                own_window = own_window.or((rank == self.comm.rank()).then_some(window));
            }
            // Answers are taken a round late, so that asking overlaps with the aggregators' system calls.
            for question in std::mem::replace(&mut questions, asked) {
                let more: Result<usize> = self.take_answer(direction, question, payload).await;
                moved = moved.and_then(|before| Ok(before + more?));
            }
            for answer in answers.drain(..) {
                answer.left().await?;
            }
            if let Some(window) = own_window {
                answers = self.aggregate(&mut aggregator, &window).await?;
            }
        }
        moved
    }

    /// The aggregator and the positions of a window. Aggregators are spread evenly over the ranks.
    fn window(&self, index: u64) -> (u32, Range<u64>) {
        let rank: u64 = index % self.aggregators * u64::from(self.comm.size()) / self.aggregators;
        let start: u64 = index * self.window_bytes;
        (rank as u32, start.max(self.span.start)..(start + self.window_bytes).min(self.span.end))
    }

    async fn take_answer(
        &self,
        direction: Direction,
        question: Question,
        payload: &mut Payload,
    ) -> Result<usize> {
        let Question { aggregator, bytes, parcel } = question;
        parcel.left().await?;
        let answer: Vec<u8> = self.receive(aggregator, ANSWER).await?;
        let data: &[u8] = accord::open(&answer, aggregator)?;
        if direction == Direction::Write {
            return Ok(bytes.len());
        }
        ensure!(data.len() <= bytes.len(), Intern, "rank {aggregator} read more of the file than was asked");
        payload.store(bytes.start, data);
        Ok(data.len())
    }

    /// Serves one window, and returns the answers that are on their way.
    async fn aggregate(&self, aggregator: &mut Aggregator, window: &Range<u64>) -> Result<Vec<Parcel>> {
        let ranks: Vec<u32> =
            (0..self.comm.size()).filter(|&rank| self.intents[rank as usize].reaches_into(window)).collect();
        let mut answers: Vec<Parcel> = Vec::with_capacity(ranks.len());
        match aggregator {
            Aggregator::Reading(loaded) => {
                let end: Result<u64> = loaded.load(self.file, window);
                for rank in ranks {
                    let question: Vec<u8> = self.receive(rank, PART).await?;
                    answers
                        .push(self.answer(rank, end.clone().and_then(|end| gather(loaded, end, &question))));
                }
            }
            Aggregator::Writing(assembly) => {
                assembly.cover(window);
                let mut outcome: Result<()> = Ok(());
                for &rank in &ranks {
                    let message: Vec<u8> = self.receive(rank, PART).await?;
                    outcome = outcome
                        .and(Describer::read(&message).and_then(|(part, data)| assembly.add(&part, data)));
                }
                let answer: Result<Vec<u8>> =
                    outcome.and_then(|()| assembly.store(self.file)).map(|()| vec![SUCCESS]);
                answers.extend(ranks.into_iter().map(|rank| self.answer(rank, answer.clone())));
            }
        }
        Ok(answers)
    }

    fn answer(&self, to: u32, answer: Result<Vec<u8>>) -> Parcel {
        self.send(to, ANSWER, answer.unwrap_or_else(|error| accord::failure(&error)))
    }

    fn send(&self, to: u32, tag: i32, message: Vec<u8>) -> Parcel {
        let envelope = Envelope { context: self.context, source: self.comm.rank().cast_signed(), tag };
        Parcel::send(self.comm.runtime(), self.comm.peer(to), envelope, message, Mode::Standard)
    }

    async fn receive(&self, from: u32, tag: i32) -> Result<Vec<u8>> {
        let envelope = Envelope { context: self.context, source: from.cast_signed(), tag };
        Parcel::receive(self.comm.runtime(), Some(self.comm.peer(from)), envelope).await
    }
}

/// An aggregator's memory, which it uses for one window after another.
enum Aggregator {
    Reading(Window),
    Writing(Assembly),
}

impl Aggregator {
    fn new(direction: Direction) -> Self {
        match direction {
            Direction::Read => Self::Reading(Window::default()),
            Direction::Write => Self::Writing(Assembly::default()),
        }
    }
}

/// The answer to a read: those of the bytes asked for that lie before `end`.
fn gather(loaded: &mut Window, end: u64, question: &[u8]) -> Result<Vec<u8>> {
    let (part, _) = Describer::read(question)?;
    let part: Selection = part.part(0..part.bytes_below(end));
    let mut answer: Vec<u8> = vec![0; 1 + part.len()];
    answer[0] = SUCCESS;
    loaded.gather(&part, &mut answer[1..])?;
    Ok(answer)
}
