//! A proxy's part in the control tree, as a state machine with no sockets and no clock.
//!
//! A [`Relay`] has a parent, children and a node of its own. It hands the nodes below it to its children,
//! copies what comes down to all of them, merges what goes up, and notices who falls silent. The top relay,
//! which `mpiexec` forks, also completes barriers, so `mpiexec` never sees one.

mod children;
mod flow;
mod gather;

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use obelia_pmi::Answer;

pub use self::children::ChildId;
use self::children::{Children, State};
pub use self::flow::WINDOW;
use self::flow::{Flow, Sender};
use self::gather::Gather;
use crate::control::{
    Awaited, Bulletin, Down, Failure, Letter, Node, NodeFault, NodeId, Setup, Step, Text, Up, Welcome,
    WorldId,
};

/// The time between two calls of [`Relay::tick`].
pub const TICK: Duration = Duration::from_secs(1);

/// What a relay's owner must do. Order matters.
#[derive(Debug)]
pub enum Action {
    /// Send this to the parent.
    Up(Up),
    /// Send this to each of these children.
    Down(Vec<ChildId>, Down),
    /// Give this to the relay's own node.
    Local(Down),
    /// Start a proxy on each of these nodes, and report it [greeted](Relay::greeted) or [gone](Relay::gone).
    Start(Vec<(ChildId, Node)>),
    /// Close the link to this child, or stop trying to make one.
    Drop(ChildId),
}

/// One proxy's view of the tree. After each call that takes `&mut self`, drain [`Relay::next_action`].
pub struct Relay {
    setup: Arc<Setup>,
    node: NodeId,
    is_top: bool,
    children: Children,
    worlds: BTreeMap<WorldId, Gather>,
    flow: Flow,
    /// The ticks since the parent was last heard, or `None` once it is lost.
    parent_silence: Option<u32>,
    awaited: Awaited,
    /// One report brings a survey, which sees every wait.
    told_long_wait: bool,
    is_suspended: bool,
    is_ending: bool,
    actions: VecDeque<Action>,
}

impl Relay {
    /// A relay that starts to bring in the nodes below it.
    pub fn new(welcome: Welcome, is_top: bool) -> Self {
        let mut relay = Self {
            children: Children::new(Arc::clone(&welcome.setup), is_top),
            setup: welcome.setup,
            node: welcome.node.id,
            is_top,
            worlds: BTreeMap::new(),
            flow: Flow::default(),
            parent_silence: Some(0),
            awaited: Awaited::default(),
            told_long_wait: false,
            is_suspended: false,
            is_ending: false,
            actions: VecDeque::new(),
        };
        relay.hear_parent(Down::Grow(welcome.below));
        relay
    }

    /// The next thing to do.
    pub fn next_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    /// Whether the relay's own node may produce more output.
    pub fn takes_output(&self) -> bool {
        self.flow.has_room_for_node()
    }

    /// Notes that the relay's own node has ended. Once all its children have too, this passes on what was
    /// held back and returns true: it only remains to say [`Up::Done`].
    pub fn finish(&mut self) -> bool {
        let is_finished = self.children.are_closed() && self.flow.is_empty();
        if is_finished {
            for (&world, gather) in &mut self.worlds {
                self.actions.extend(gather.take_ended().map(|step| Action::Up(Up::Step(world, step))));
            }
        }
        is_finished
    }

    /// Takes a message from the parent.
    pub fn hear_parent(&mut self, message: Down) {
        self.parent_silence = self.parent_silence.and(Some(0));
        match message {
            Down::Beat | Down::Welcome(_) => {}
            Down::Grow(nodes) => {
                self.children.add_subtrees(nodes);
                self.start_children();
            }
            Down::Launch(ref world) => {
                let ranks = self.children.count_ranks(world, self.node);
                self.worlds.insert(world.id, Gather::new(Arc::clone(world), ranks));
                self.broadcast(message);
            }
            Down::Bulletin(world, bulletin) => self.publish(world, bulletin),
            Down::Letter(node, _) | Down::Input(Some(node), _) => self.send_to(node, message),
            Down::Credit(credit) => {
                self.flow.grant(credit);
                self.pass_output();
            }
            Down::Say(line) => self.send_up(Up::Notice(line)),
            Down::Signal { number, .. } => {
                self.is_suspended = number == libc::SIGSTOP || self.is_suspended && number != libc::SIGCONT;
                self.broadcast(message);
            }
            Down::End { .. } => {
                self.is_ending = true;
                self.actions.extend(self.children.abandon_unstarted().into_iter().map(Action::Drop));
                self.broadcast(message);
            }
            Down::Survey(_) => {
                self.told_long_wait = false;
                self.broadcast(message);
            }
            Down::Input(None, _) | Down::ShowStacks => self.broadcast(message),
        }
    }

    /// Ends the subtree, as nobody is left to ask for that.
    pub fn parent_lost(&mut self) {
        if self.parent_silence.take().is_some() {
            self.end_unasked();
            if !self.is_top {
                self.flow.lift_limit();
                self.pass_output();
            }
        }
    }

    /// Ends the subtree because the proxy itself got this signal.
    pub fn signalled(&mut self, number: i32) {
        self.send_up(Up::Failed(Failure::Node(self.node, NodeFault::Signalled(number))));
        self.end_unasked();
    }

    /// Takes a message from the relay's own node.
    pub fn hear_node(&mut self, message: Up) {
        self.carry(Sender::Node, message);
    }

    /// Takes a message from a child.
    pub fn hear_child(&mut self, child: ChildId, message: Up) {
        if self.children.state(child) != State::Running {
            return;
        }
        self.children.heard(child);
        match message {
            Up::Beat => {}
            Up::Done { .. } => self.close(child),
            Up::Awaited(awaited) => {
                self.children.note_awaited(child, awaited);
                self.update_awaited();
            }
            Up::HandBack(nodes) => self.hand_back(nodes),
            message => self.carry(Sender::Child(child), message),
        }
    }

    /// Notes that a child's proxy is up, and tells it what it has missed.
    pub fn greeted(&mut self, child: ChildId) {
        let Some(welcome) = self.children.welcome(child) else { return };
        let history = self.worlds.values().flat_map(Gather::history).cloned();
        let stop = self.is_suspended.then_some(Down::Signal { number: libc::SIGSTOP, from_terminal: false });
        let messages = [Down::Welcome(Box::new(welcome))].into_iter().chain(stop).chain(history);
        self.actions.extend(messages.map(|message| Action::Down(vec![child], message)));
        self.start_children();
        self.update_awaited();
    }

    /// Notes that a child could not be started, or that its link broke before it was done.
    pub fn gone(&mut self, child: ChildId, why: String) {
        let (state, node) = (self.children.state(child), self.children.node(child));
        let unstarted = self.children.take_unstarted(child);
        self.close(child);
        match state {
            State::Closed => {}
            State::Running => self.send_up(Up::Failed(Failure::Node(node, NodeFault::Lost(why)))),
            _ if self.is_top => self.send_up(Up::Failed(Failure::Node(node, NodeFault::Unreachable(why)))),
            _ => self.hand_back(unstarted),
        }
    }

    /// Marks the passing of a [`TICK`]. Silence is counted in these calls and not on a clock, so a proxy that
    /// was itself stopped or starved does not blame its neighbours.
    pub fn tick(&mut self) {
        for (child, why) in self.children.tick() {
            self.gone(child, why);
        }
        self.send_down(self.children.running(), Down::Beat);
        self.report_awaited();
        // `mpiexec` may be stopped for any time, and its death closes the link.
        if !self.is_top {
            self.send_up(Up::Beat);
            self.parent_silence = self.parent_silence.map(|ticks| ticks + 1);
            if self.parent_silence > Some(self.setup.patience) {
                self.parent_lost();
            }
        }
    }

    fn end_unasked(&mut self) {
        if !self.is_ending {
            self.hear_parent(Down::Signal { number: libc::SIGTERM, from_terminal: false });
        }
        self.hear_parent(Down::End { grace: self.setup.grace, hurry: true });
    }

    fn carry(&mut self, sender: Sender, message: Up) {
        match message {
            Up::Output(text) => self.queue_output(sender, text),
            Up::Step(world, step) => {
                let steps = self.worlds.get_mut(&world).map(|gather| gather.add(step));
                self.advance(world, steps.unwrap_or_default());
            }
            Up::Letter(node, letter) => self.post(node, letter),
            Up::LongWait if std::mem::replace(&mut self.told_long_wait, true) => {}
            message => self.send_up(message),
        }
    }

    /// Passes merged steps to the parent, or at the top turns them round.
    fn advance(&mut self, world: WorldId, steps: Vec<Step>) {
        for step in steps {
            match self.worlds.get_mut(&world).filter(|_| self.is_top && step_turns_round(&step)) {
                Some(gather) => gather.conclude(step).into_iter().for_each(|news| self.publish(world, news)),
                None => self.send_up(Up::Step(world, step)),
            }
        }
    }

    fn publish(&mut self, world: WorldId, bulletin: Bulletin) {
        if let Some(gather) = self.worlds.get_mut(&world) {
            gather.note(&bulletin);
        }
        self.broadcast(Down::Bulletin(world, bulletin));
    }

    fn post(&mut self, node: NodeId, letter: Letter) {
        if self.is_top || node == self.node || self.children.route(node).is_some() {
            self.send_to(node, Down::Letter(node, letter));
        } else {
            self.send_up(Up::Letter(node, letter));
        }
    }

    /// Nodes of a cluster often may not log in to each other, so the top proxy starts these itself.
    fn hand_back(&mut self, nodes: Vec<Node>) {
        if self.is_ending {
            return;
        }
        if self.is_top {
            self.children.adopt(nodes);
            return self.start_children();
        }
        self.children.disown(&nodes);
        self.send_up(Up::HandBack(nodes));
        for (&world, gather) in &mut self.worlds {
            let steps = gather.expect(self.children.count_ranks(gather.world(), self.node));
            self.actions.extend(steps.into_iter().map(|step| Action::Up(Up::Step(world, step))));
        }
    }

    fn start_children(&mut self) {
        let due = self.children.next_to_start();
        self.actions.extend((!due.is_empty()).then_some(Action::Start(due)));
    }

    fn close(&mut self, child: ChildId) {
        self.children.close(child);
        self.actions.push_back(Action::Drop(child));
        self.start_children();
    }

    /// A quick start is never reported; once a slow one has been, its end is reported at once.
    fn update_awaited(&mut self) {
        if self.awaited.count > 0 && self.children.awaited().count == 0 {
            self.report_awaited();
        }
    }

    fn report_awaited(&mut self) {
        let awaited = self.children.awaited();
        if awaited != self.awaited {
            self.awaited = awaited.clone();
            self.send_up(Up::Awaited(awaited));
        }
    }

    fn queue_output(&mut self, sender: Sender, text: Text) {
        self.flow.hold(sender, text);
        self.pass_output();
    }

    fn pass_output(&mut self) {
        while let Some((text, credit)) = self.flow.release() {
            self.send_up(Up::Output(text));
            if let Some((child, credit)) = credit {
                self.send_down(vec![child], Down::Credit(credit));
            }
        }
    }

    fn broadcast(&mut self, message: Down) {
        self.send_down(self.children.running(), message.clone());
        self.actions.push_back(Action::Local(message));
    }

    fn send_to(&mut self, node: NodeId, message: Down) {
        match (self.children.route(node), message) {
            (None, message) => self.actions.extend((node == self.node).then_some(Action::Local(message))),
            (Some(child), message) if self.children.state(child) == State::Running => {
                self.send_down(vec![child], message);
            }
            // A node that has no proxy has put no keys.
            (_, Down::Letter(_, Letter::Fetch { asker, world, ticket, .. })) => {
                self.post(asker, Letter::Answer(world, ticket, Answer::Missing));
            }
            _ => {}
        }
    }

    fn send_down(&mut self, children: Vec<ChildId>, message: Down) {
        self.actions.extend((!children.is_empty()).then_some(Action::Down(children, message)));
    }

    fn send_up(&mut self, message: Up) {
        self.actions.push_back(Action::Up(message));
    }
}

/// Whether a step is the business of the nodes, and not of `mpiexec`.
fn step_turns_round(step: &Step) -> bool {
    !matches!(step, Step::Started(_) | Step::Ended(..))
}
