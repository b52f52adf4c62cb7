//! Decides when a job ends and why, as a state machine with no sockets and no clock.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use anyhow::Result;
use obelia_pmi::Answer;
use obelia_proxy::control::{
    Awaited, Bulletin, Down, Failure, InputRoute, NodeId, RankFault, Status, Step, Up, Urgency, Welcome,
    World, WorldId,
};

use obelia_proxy::remote::command;

use super::census::Census;
use super::hangs::{Findings, Hangs, Survey};
use super::questions::{Asker, Questions};
use super::verdict::{self, Cause};
use crate::plan::{Plan, Section, Stdin};
use crate::status::{self, Overview, RankStatus};

/// How long the others may run on after a fault of [`Urgency::Soon`].
const REPRIEVE: Duration = Duration::from_secs(2);

/// A start that takes longer shows its progress, at this interval.
const SLOW_START: Duration = Duration::from_secs(2);

/// How long the top proxy has, past the kill, to obey a hurried end.
const OBEDIENCE: Duration = Duration::from_secs(5);

/// How `mpiexec` is attached to the user.
#[derive(Clone, Copy, Debug)]
pub struct Console {
    /// How a rank on this node can have standard input.
    pub local_input: InputRoute,
    /// Whether somebody watches stderr.
    pub shows_progress: bool,
}

/// What a supervisor's owner must do. Order matters.
#[derive(Debug)]
pub enum Order {
    /// Send this to the top proxy.
    Send(Down),
    /// Read a piece of standard input, and [offer](Supervisor::offer_input) it.
    ReadInput,
    /// Give this to those who [asked for the ranks](Supervisor::request_ranks).
    Answer(Box<Overview>),
    /// Kill the top proxy.
    Kill,
}

impl Order {
    /// The message, if the order is to send one.
    pub fn into_message(self) -> Option<Down> {
        if let Self::Send(message) = self { Some(message) } else { None }
    }
}

/// The root of the control tree. After each call that takes `&mut self`, drain
/// [`next_order`](Self::next_order).
pub struct Supervisor {
    pub(super) census: Census,
    questions: Questions,
    hangs: Hangs,
    began: Instant,
    /// Whether somebody waits for the state of the ranks.
    is_asked: bool,
    /// Whether the time limit has passed, and the job ends once the ranks have been surveyed.
    is_overdue: bool,
    pub(super) cause: Option<Cause>,
    is_ending: bool,
    is_interrupted: bool,
    /// Set by the top proxy's last message, to whether the output ended in the middle of a line.
    pub(super) done: Option<bool>,
    time_limit: Option<Instant>,
    reprieve: Option<Instant>,
    give_up: Option<Instant>,
    next_progress: Option<Instant>,
    awaited: Awaited,
    /// The one node that reads relayed input, or `None` if all do.
    input_node: Option<NodeId>,
    /// The nodes that read relayed input, and how many of them are ready for more.
    input_nodes: (u32, u32),
    orders: VecDeque<Order>,
}

impl Supervisor {
    /// A supervisor of `plan`, and what the top proxy is to be told first.
    pub fn new(plan: Plan, console: Console, now: Instant) -> Result<(Self, Welcome)> {
        let mut census = Census::new(plan)?;
        let plan = &census.plan;
        let (input_node, input_nodes) = match plan.stdin {
            Stdin::Rank(rank) => (Some(plan.placement.node_of(rank)), 1),
            Stdin::All | Stdin::Nobody => (None, plan.placement.count()),
        };
        let time_limit = plan.ending.time_limit.and_then(|limit| now.checked_add(limit));
        let next_progress = (console.shows_progress && !plan.output.quiet).then_some(now + SLOW_START);
        let route = if input_node == Some(census.top()) { console.local_input } else { InputRoute::Relayed };
        let (welcome, launch) = (census.welcome(), census.launch(route));
        let supervisor = Self {
            census,
            questions: Questions::default(),
            hangs: Hangs::default(),
            began: now,
            is_asked: false,
            is_overdue: false,
            cause: None,
            is_ending: false,
            is_interrupted: false,
            done: None,
            time_limit,
            reprieve: None,
            give_up: None,
            next_progress,
            awaited: Awaited::default(),
            input_node,
            input_nodes: (input_nodes, 0),
            orders: [Order::Send(launch)].into(),
        };
        Ok((supervisor, welcome))
    }

    /// The next thing to do.
    pub fn next_order(&mut self) -> Option<Order> {
        self.orders.pop_front()
    }

    /// When [`wake`](Self::wake) is next due.
    pub fn deadline(&self) -> Option<Instant> {
        let progress = self.next_progress.filter(|_| self.awaited.count > 0 && !self.is_ending);
        [self.time_limit, self.reprieve, self.give_up, progress, self.hangs.deadline()]
            .into_iter()
            .flatten()
            .min()
    }

    /// The job's exit status, and unless that is 0 what the user is told.
    pub fn verdict(&self) -> (u8, Option<String>) {
        self.cause.as_ref().map_or((0, None), |cause| (cause.status(), cause.describe(&self.census)))
    }

    /// Whether the whole tree has ended.
    pub fn is_done(&self) -> bool {
        self.done.is_some()
    }

    /// Takes a message from the top proxy.
    pub fn hear(&mut self, message: Up, now: Instant) {
        match message {
            Up::Step(world, step) => self.count(world, step),
            Up::Ask { node, world, ticket, query } if !self.is_ending => {
                let orders = self.questions.ask(Asker { node, world, ticket }, query, &mut self.census);
                self.orders.extend(orders.into_iter().map(Order::Send));
            }
            Up::WantInput => self.count_readers(0, 1),
            Up::InputClosed => self.count_readers(1, 0),
            Up::Failed(failure) => self.judge(failure, now),
            Up::LongWait if !self.is_ending => self.hangs.suspect(now),
            Up::Sighted(round, sightings) => self.hangs.hear(round, sightings, now),
            Up::Awaited(awaited) => self.awaited = awaited,
            Up::Done { mid_line } => self.done = Some(mid_line),
            _ => {}
        }
    }

    /// The job as a whole.
    pub fn overview(&self, now: Instant) -> Overview {
        let plan = &self.census.plan;
        let command = |section: &Section| command::shell_line(&section.command).display().to_string();
        Overview {
            job: std::process::id(),
            command: plan.sections.iter().map(command).collect::<Vec<_>>().join(" : "),
            seconds: (now - self.began).as_secs_f64(),
            size: plan.placement.size(),
            hosts: plan.used_hosts().len(),
            deadlock: self.hangs.deadlock.clone(),
            ranks: Vec::new(),
        }
    }

    /// Has the ranks surveyed, for an [`Order::Answer`].
    pub fn request_ranks(&mut self, now: Instant) {
        self.is_asked = true;
        self.hangs.request(now);
    }

    /// Takes a piece of standard input, which is empty at its end.
    pub fn offer_input(&mut self, piece: Vec<u8>) {
        self.send(Down::Input(self.input_node, piece.into()));
    }

    /// Passes on a signal that does not end the job.
    pub fn forward(&mut self, number: i32) {
        self.send(Down::Signal { number, from_terminal: false });
    }

    /// Takes a signal that ends the job. A second one does not wait for the grace time.
    pub fn interrupt(&mut self, number: i32, from_terminal: bool, now: Instant) {
        let is_repeat = std::mem::replace(&mut self.is_interrupted, true);
        self.cause.get_or_insert(Cause::Interrupted(number));
        // Some wrappers, such as `timeout`, signal both us and our group: only a person can mean it twice.
        if is_repeat && number == libc::SIGINT {
            return self.end(Duration::ZERO, Some(now));
        }
        self.end(self.census.setup.grace, Some(now));
        if !is_repeat {
            self.send(Down::Signal { number, from_terminal });
        }
    }

    /// Does what has fallen due.
    pub fn wake(&mut self, now: Instant) {
        let is_due = |time: &mut Instant| *time <= now;
        if self.time_limit.take_if(is_due).is_some() {
            self.is_overdue = true;
            self.hangs.request(now);
        }
        if let Some(findings) = self.hangs.finish(&self.census, now) {
            self.act_on(findings, now);
        }
        self.orders.extend(self.hangs.start(&self.census, now).map(Order::Send));
        if self.reprieve.take_if(is_due).is_some() {
            self.terminate(None);
        }
        if self.give_up.take_if(is_due).is_some() {
            self.orders.push_back(Order::Kill);
        }
        if self.awaited.count > 0 && !self.is_ending && self.next_progress.take_if(is_due).is_some() {
            self.next_progress = Some(now + SLOW_START);
            self.send(Down::Say(verdict::progress(&self.awaited, &self.census)));
        }
    }

    /// Notes that the top proxy has ended.
    pub fn proxy_ended(&mut self, status: Status) {
        if !self.is_done() {
            self.cause.get_or_insert(Cause::ProxyEnded(status));
        }
    }

    fn act_on(&mut self, Findings { survey, is_deadlocked }: Findings, now: Instant) {
        if let Some(report) = self.hangs.deadlock.clone().filter(|_| is_deadlocked && !self.is_ending) {
            if self.census.plan.ending.abort_on_deadlock && self.cause.is_none() {
                self.cause = Some(Cause::Deadlock(report));
            } else {
                self.send(Down::Say(verdict::deadlock_notice(&report)));
            }
            if self.census.plan.ending.abort_on_deadlock {
                self.terminate(None);
            }
        }
        if std::mem::take(&mut self.is_asked) {
            self.orders.push_back(Order::Answer(Box::new(Overview {
                ranks: self.ranks(&survey),
                ..self.overview(now)
            })));
        }
        if std::mem::take(&mut self.is_overdue) {
            self.cause = self.cause.take().or(Some(Cause::TimeLimit(status::table(&self.ranks(&survey)))));
            let stacks = self.census.plan.ending.stack_traces;
            self.orders.extend(stacks.then_some(Order::Send(Down::ShowStacks)));
            // A debugger takes its time.
            self.terminate(Some(now).filter(|_| !stacks));
        }
    }

    fn ranks(&self, survey: &Survey) -> Vec<RankStatus> {
        let worlds = self.census.worlds.iter().map(|record| &record.world);
        let status = |world: &World, rank: u32| {
            RankStatus::new(
                world.id,
                rank,
                self.census.host_name(world.node_of(rank)),
                survey.get(&(world.id, rank)),
            )
        };
        worlds.flat_map(|world| (0..world.size()).map(move |rank| status(world, rank))).collect()
    }

    fn count(&mut self, world: WorldId, step: Step) {
        let Some(record) = self.census.worlds.get_mut(world as usize) else { return };
        match step {
            Step::Started(ranks) => record.started += ranks,
            Step::Ended(ranks, exits) => {
                record.ended += ranks;
                record.exits.extend(exits);
            }
            _ => {}
        }
        if record.started >= record.world.size() {
            let answer = self.questions.settle_spawn(world, Answer::Value(record.world.job.name.clone()));
            self.orders.extend(answer.map(Order::Send));
        }
        if !self.is_ending && self.census.has_ended() {
            self.end(self.census.setup.grace, None);
        }
    }

    fn count_readers(&mut self, closed: u32, ready: u32) {
        let (nodes, waiting) = &mut self.input_nodes;
        (*nodes, *waiting) = (nodes.saturating_sub(closed), *waiting + ready);
        if *nodes > 0 && waiting >= nodes {
            *waiting = 0;
            self.orders.push_back(Order::ReadInput);
        }
    }

    fn judge(&mut self, failure: Failure, now: Instant) {
        let mut urgency = Urgency::Now;
        if let Failure::Rank { world, rank, fault, .. } = &failure {
            if self.fail_spawn(*world, fault) {
                return;
            }
            urgency = fault.urgency();
            if self.census.setup.keep_survivors && matches!(fault, RankFault::Ended(..)) {
                if urgency != Urgency::Never {
                    self.send(Down::Bulletin(*world, Bulletin::Dead(*rank)));
                }
                urgency = Urgency::Never;
            }
        }
        self.cause.get_or_insert(Cause::Failure(failure));
        match urgency {
            Urgency::Now => self.terminate(None),
            Urgency::Soon => self.reprieve = self.reprieve.or(Some(now + REPRIEVE)),
            Urgency::Never => {}
        }
    }

    /// A spawn that fails is an error of that call, and the job goes on. Returns whether `fault` is part of one.
    fn fail_spawn(&mut self, world: WorldId, fault: &RankFault) -> bool {
        if let RankFault::Unstartable { why, .. } = fault
            && let Some(answer) = self.questions.settle_spawn(world, Answer::Failed(why.clone()))
        {
            self.census.worlds[world as usize].is_cancelled = true;
            self.send(Down::Say(format!("mpiexec: a spawn failed: {why}")));
            self.send(Down::Bulletin(world, Bulletin::Cancel));
            self.send(answer);
        }
        self.census.worlds.get(world as usize).is_none_or(|record| record.is_cancelled)
    }

    fn terminate(&mut self, hurried_at: Option<Instant>) {
        let was_ending = self.is_ending;
        self.end(self.census.setup.grace, hurried_at);
        if !was_ending {
            self.forward(libc::SIGTERM);
        }
    }

    fn end(&mut self, grace: Duration, hurried_at: Option<Instant>) {
        self.is_ending = true;
        self.give_up = self.give_up.or(hurried_at.map(|now| now + grace + OBEDIENCE));
        self.send(Down::End { grace, hurry: hurried_at.is_some() });
    }

    fn send(&mut self, message: Down) {
        self.orders.push_back(Order::Send(message));
    }
}
