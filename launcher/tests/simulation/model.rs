//! A cluster in one process: the real supervisor, relays, crews and PMI servers, joined by simulated links
//! that carry real frames with random delays, on a simulated clock.
//!
//! Each rank puts a card and enters a barrier. The first rank of each node then fetches the card of a rank on
//! the next node and of one half the job away, and all finalize and exit.

use std::{
    collections::{BTreeMap, HashMap},
    ffi::OsString,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::BytesMut;
use obelia_launcher::{
    job::{Console, Order, Supervisor},
    options::{self, Invocation},
    surroundings::Surroundings,
};
use obelia_pmi::owned_key;
use obelia_proxy::{
    control::{
        Down, Exit, InputRoute, Letter, NodeId, Setup, Status, Up, Welcome,
        frame::{self, Frame, Framed},
    },
    node::{Crew, Duty},
    tree::{Action, ChildId, Relay, TICK},
};

/// What happens to a simulated job.
#[derive(Clone, Debug, Default)]
pub struct Scenario {
    pub nodes: u32,
    pub ranks_each: u32,
    /// In place of the default.
    pub fan_out: Option<usize>,
    /// Proxies on these nodes cannot log in anywhere.
    pub barred: Vec<NodeId>,
    /// This node falls silent when the barrier is released to it.
    pub cut: Option<NodeId>,
    /// This node never answers a login.
    pub dead: Option<NodeId>,
    pub seed: u64,
}

/// Messages and bytes.
pub type Traffic = (usize, usize);

#[derive(Debug, Default)]
pub struct Outcome {
    pub status: u8,
    pub verdict: Option<String>,
    pub elapsed: Duration,
    /// Cards that came back right.
    pub cards: u32,
    /// Proxies that were still running when nothing was left to happen.
    pub survivors: usize,
    /// The most links to children that any proxy had.
    pub widest: usize,
    /// In and out at `mpiexec`.
    pub at_mpiexec: Traffic,
    /// In and out at the top proxy, on its links to children.
    pub at_top: Traffic,
    /// What the top proxy's state machines held at the end, and the most that another's did.
    pub memory: (i64, i64),
}

/// An index into [`Cluster::proxies`]. The top proxy is the first.
type ProxyId = usize;

enum Event {
    ToMpiexec(Frame),
    FromParent(ProxyId, Frame),
    FromChild(ProxyId, ChildId, Frame),
    Greeted(ProxyId, ChildId),
    Refused(ProxyId, ChildId),
    Tick,
}

#[derive(Default)]
struct Proxy {
    parent: Option<(ProxyId, ChildId)>,
    children: HashMap<ChildId, ProxyId>,
    running: Option<Running>,
    is_cut: bool,
    /// When the last message on its link to the parent arrives, down and up. Links keep order.
    busy_until: [Duration; 2],
}

struct Running {
    setup: Arc<Setup>,
    node: NodeId,
    relay: Relay,
    crew: Option<Crew>,
    /// The replies that each living rank has had.
    replies: HashMap<u32, usize>,
    is_ending: bool,
}

struct Cluster {
    scenario: Scenario,
    supervisor: Supervisor,
    proxies: Vec<Proxy>,
    events: BTreeMap<(Duration, usize), Event>,
    scheduled: usize,
    began: Instant,
    now: Duration,
    random: fastrand::Rng,
    outcome: Outcome,
}

pub fn run(scenario: Scenario) -> Outcome {
    let hosts = format!("n[0-{}]:{}", scenario.nodes - 1, scenario.ranks_each);
    let words = ["-hosts", &hosts, "--stdin", "none", "./solver"].map(OsString::from).into();
    let variables = (0..60).map(|nth| (format!("VARIABLE_{nth}").into(), "x".repeat(40).into())).collect();
    let login = Surroundings { variables, directory: Some("/".into()), host_name: "login".into() };
    let Ok(Invocation::Run(plan)) = options::interpret_in(words, &login) else {
        panic!("no plan for {hosts}")
    };
    let (began, console) =
        (Instant::now(), Console { local_input: InputRoute::Relayed, shows_progress: false });
    let (supervisor, mut welcome) = Supervisor::new(plan, console, began).unwrap();
    let setup = Arc::make_mut(&mut welcome.setup);
    setup.fan_out = scenario.fan_out.unwrap_or(setup.fan_out);

    let mut cluster = Cluster {
        random: fastrand::Rng::with_seed(scenario.seed),
        scenario,
        supervisor,
        proxies: vec![Proxy::default()],
        events: [((TICK, 0), Event::Tick)].into(),
        scheduled: 0,
        began,
        now: Duration::ZERO,
        outcome: Outcome::default(),
    };
    cluster.send_down(0, Frame::new(Down::Welcome(Box::new(welcome))));
    cluster.obey();
    while let Some(((time, _), event)) = cluster.events.pop_first() {
        cluster.now = time;
        cluster.handle(event);
    }
    assert!(cluster.supervisor.is_done(), "the job hangs");
    let (status, verdict) = cluster.supervisor.verdict();
    let survivors = cluster.proxies.iter().filter(|proxy| proxy.running.is_some()).count();
    Outcome { status, verdict, survivors, ..cluster.outcome }
}

impl Cluster {
    fn handle(&mut self, event: Event) {
        match event {
            Event::ToMpiexec(frame) => {
                self.supervisor.hear(decode(frame), self.began + self.now);
                self.outcome.elapsed = self.now;
                self.obey();
            }
            Event::FromParent(id, frame) => match decode(frame) {
                Down::Welcome(welcome) => {
                    self.proxies[id].running = Some(Running::new(*welcome, id == 0));
                    self.with_relay(id, |_| {});
                }
                message => self.with_relay(id, |relay| relay.hear_parent(message)),
            },
            Event::FromChild(id, child, frame) => {
                self.with_relay(id, |relay| relay.hear_child(child, decode(frame)))
            }
            Event::Greeted(id, child) => self.with_relay(id, |relay| relay.greeted(child)),
            Event::Refused(id, child) => self.with_relay(id, |relay| relay.gone(child, "refused".into())),
            Event::Tick => {
                (0..self.proxies.len()).for_each(|id| self.with_relay(id, Relay::tick));
                if self.now < 120 * TICK && self.proxies.iter().any(|proxy| proxy.running.is_some()) {
                    self.schedule(self.now + TICK, Event::Tick);
                }
            }
        }
    }

    fn obey(&mut self) {
        while let Some(message) = self.supervisor.next_order().and_then(Order::into_message) {
            self.send_down(0, Frame::new(message));
        }
    }

    fn with_relay(&mut self, id: ProxyId, act: impl FnOnce(&mut Relay)) {
        let Some(mut proxy) = self.proxies[id].running.take() else { return };
        act(&mut proxy.relay);
        self.settle(id, &mut proxy);
        if !(proxy.is_ending && proxy.relay.finish()) {
            self.proxies[id].running = Some(proxy);
            return;
        }
        self.settle(id, &mut proxy);
        self.send_up(id, Frame::new(Up::Done { mid_line: false }));
        let held = -allocation_counter::measure(|| drop(proxy)).bytes_current;
        let most = if id == 0 { &mut self.outcome.memory.0 } else { &mut self.outcome.memory.1 };
        *most = held.max(*most);
    }

    /// Does what the proxy's event loop would.
    fn settle(&mut self, id: ProxyId, proxy: &mut Running) {
        loop {
            match proxy.relay.next_action() {
                Some(Action::Up(message)) => self.send_up(id, Frame::new(message)),
                Some(Action::Down(children, message)) => {
                    let frame = Frame::new(message);
                    children
                        .iter()
                        .for_each(|child| self.send_down(self.proxies[id].children[child], frame.clone()));
                }
                Some(Action::Start(children)) => {
                    children
                        .into_iter()
                        .for_each(|(child, node)| self.log_in((id, child), proxy.node, node.id));
                }
                Some(Action::Drop(child)) => drop(self.proxies[id].children.remove(&child)),
                Some(Action::Local(message)) => proxy.hear(message),
                None => match proxy.crew.as_mut().and_then(Crew::next_duty) {
                    Some(Duty::Tell(message)) => proxy.relay.hear_node(message),
                    Some(Duty::Reply(rank, reply)) => {
                        self.proxies[id].is_cut |=
                            self.scenario.cut == Some(proxy.node) && reply.starts_with(b"cmd=barrier_out");
                        self.outcome.cards += proxy.go_on(rank, &reply, self.scenario.ranks_each);
                    }
                    Some(other) => panic!("no rank misbehaves, yet {other:?}"),
                    None => return,
                },
            }
        }
    }

    fn log_in(&mut self, (id, child): (ProxyId, ChildId), from: NodeId, to: NodeId) {
        let time = self.now + Duration::from_millis(self.random.u64(50..300));
        if self.scenario.barred.contains(&from) {
            return self.schedule(time, Event::Refused(id, child));
        }
        let new = self.proxies.len();
        self.proxies.push(Proxy { parent: Some((id, child)), ..Proxy::default() });
        self.proxies[id].children.insert(child, new);
        self.outcome.widest = self.outcome.widest.max(self.proxies[id].children.len());
        if self.scenario.dead != Some(to) {
            self.schedule(time, Event::Greeted(id, child));
        }
    }

    fn send_down(&mut self, to: ProxyId, frame: Frame) {
        self.cross(to, 0, size(&frame), Event::FromParent(to, frame));
    }

    fn send_up(&mut self, from: ProxyId, frame: Frame) {
        let bytes = size(&frame);
        let event = match self.proxies[from].parent {
            Some((parent, child)) => Event::FromChild(parent, child, frame),
            None => Event::ToMpiexec(frame),
        };
        self.cross(from, 1, bytes, event);
    }

    /// Carries a message over the link between a proxy and its parent.
    fn cross(&mut self, lower: ProxyId, direction: usize, bytes: usize, event: Event) {
        let proxy = &mut self.proxies[lower];
        let traffic = match proxy.parent {
            None => Some(&mut self.outcome.at_mpiexec),
            Some((parent, _)) => (parent == 0).then_some(&mut self.outcome.at_top),
        };
        traffic.into_iter().for_each(|traffic| *traffic = (traffic.0 + 1, traffic.1 + bytes));
        let time =
            proxy.busy_until[direction].max(self.now + Duration::from_micros(self.random.u64(20..5000)));
        proxy.busy_until[direction] = time;
        if !proxy.is_cut {
            self.schedule(time, event);
        }
    }

    fn schedule(&mut self, time: Duration, event: Event) {
        self.scheduled += 1;
        self.events.insert((time, self.scheduled), event);
    }
}

impl Running {
    fn new(welcome: Welcome, is_top: bool) -> Self {
        let (setup, node) = (Arc::clone(&welcome.setup), welcome.node.id);
        Self {
            setup,
            node,
            relay: Relay::new(welcome, is_top),
            crew: None,
            replies: HashMap::new(),
            is_ending: false,
        }
    }

    fn hear(&mut self, message: Down) {
        match (message, &mut self.crew) {
            (Down::Launch(world), _) => {
                self.crew = Crew::new(Arc::clone(&self.setup), world, self.node);
                let Some(crew) = &mut self.crew else { return };
                self.replies = crew.ranks().map(|rank| (rank, 0)).collect();
                for rank in crew.ranks().collect::<Vec<u32>>() {
                    crew.started();
                    crew.receive(rank, b"cmd=init pmi_version=1 pmi_subversion=1\n");
                }
            }
            (Down::Bulletin(_, bulletin), Some(crew)) => crew.hear(bulletin),
            (Down::Letter(_, Letter::Fetch { asker, ticket, key, .. }), Some(crew)) => {
                crew.fetch(asker, ticket, &key)
            }
            (Down::Letter(_, Letter::Answer(_, ticket, answer)), Some(crew)) => crew.answer(ticket, answer),
            (Down::End { .. }, crew) => {
                crew.iter_mut().for_each(Crew::end);
                self.is_ending = true;
            }
            _ => {}
        }
    }

    /// A rank has had a reply and takes its next step. Returns 1 if the reply was the right card.
    fn go_on(&mut self, rank: u32, reply: &[u8], ranks_each: u32) -> u32 {
        let (crew, replies) = (self.crew.as_mut().unwrap(), self.replies.get_mut(&rank).unwrap());
        let size = crew.world().size();
        let peers = [(rank + ranks_each) % size, (rank + size / 2) % size];
        let peers = if rank.is_multiple_of(ranks_each) { &peers[..] } else { &[] };
        *replies += 1;
        let request = match *replies {
            1 => Some(format!("put key={} value={}", owned_key(rank, "card"), card(rank))),
            2 => Some("barrier_in".to_owned()),
            nth if nth - 3 < peers.len() => Some(format!("get key={}", owned_key(peers[nth - 3], "card"))),
            nth => (nth - 3 == peers.len()).then(|| "finalize".to_owned()),
        };
        match request {
            Some(request) => assert!(crew.receive(rank, format!("cmd={request}\n").as_bytes())),
            None => {
                let (elapsed, cpu) = Default::default();
                crew.exited(Exit { rank, status: Status::SUCCESS, elapsed, cpu, peak_kib: 0 });
            }
        }
        let fetched = replies.checked_sub(4).and_then(|nth| peers.get(nth));
        fetched.is_some_and(|&peer| String::from_utf8_lossy(reply).contains(&card(peer))).into()
    }
}

fn card(rank: u32) -> String {
    format!("{rank:0100}")
}

fn size(frame: &Frame) -> usize {
    frame.0.iter().map(|piece| piece.len()).sum()
}

fn decode<M: Framed>(frame: Frame) -> M {
    frame::decode(&mut BytesMut::from(&frame.0.concat()[..])).unwrap().unwrap()
}
