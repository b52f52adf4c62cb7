//! Starts the proxies of a relay's children, and keeps the links to them.

pub mod caller;
pub mod command;
mod listener;

use std::{
    collections::{BTreeMap, VecDeque},
    io::{self, PipeReader, Read},
    os::{fd::OwnedFd, unix::net::UnixStream},
    path::Path,
    process::{Command, Stdio},
    sync::Arc,
};

use mio::{Interest, Registry};
use nix::{
    sys::signal::{Signal, kill, killpg},
    unistd::Pid,
};

use self::command::Contact;
use self::listener::Listener;
use crate::control::{Link, LinkError, Node, Setup, Up, frame::Frame};
use crate::description::{Host, Launcher};
use crate::node::Harness;
use crate::process::{descendants::Reaped, set_nonblocking};
use crate::source::Source;
use crate::tree::ChildId;

/// Carries the secret to proxies that connect back. Ranks do not get it.
pub const SECRET_VARIABLE: &str = "OBELIA_PROXY_SECRET";

/// How much of a command's stderr is kept, to say why it failed.
const COMPLAINT_BYTES: usize = 600;

/// What the relay is to be told.
pub(crate) enum News {
    Greeted(ChildId),
    Heard(ChildId, Up),
    Gone(ChildId, String),
    /// As if from the proxy's own node.
    Tell(Up),
}

#[derive(Default)]
struct Branch {
    host: String,
    /// Its index in [`Branches::starters`].
    starter: Option<usize>,
    /// `None` until its proxy has connected back, and after a break.
    link: Option<Link>,
    is_greeted: bool,
    is_done: bool,
    /// Why its link broke. That is told once its command has ended and so can say more, or at the next tick.
    break_cause: Option<String>,
}

/// A command, such as ssh, that starts proxies.
struct Starter {
    name: String,
    /// `None` once it has been reaped.
    pid: Option<Pid>,
    shares_terminal: bool,
    stderr: PipeReader,
    complaint: Vec<u8>,
}

pub(crate) struct Branches {
    setup: Arc<Setup>,
    branches: BTreeMap<ChildId, Branch>,
    starters: Vec<Starter>,
    listener: Option<Listener>,
    news: VecDeque<News>,
}

impl Branches {
    pub fn new(setup: Arc<Setup>) -> Self {
        Self { setup, branches: BTreeMap::new(), starters: Vec::new(), listener: None, news: VecDeque::new() }
    }

    pub fn next_news(&mut self) -> Option<News> {
        self.news.pop_front()
    }

    /// Starts a proxy for each of `children`.
    pub fn start(&mut self, children: &[(ChildId, Node)], harness: &Harness<'_>) {
        let setup = Arc::clone(&self.setup);
        for (launcher, batch) in command::batches(&setup, children) {
            for (child, node) in batch {
                self.branches.insert(*child, Branch { host: node.host.name.clone(), ..Branch::default() });
            }
            if let Err(error) = self.start_batch(launcher, batch, harness) {
                self.news.extend(batch.iter().map(|&(child, _)| News::Gone(child, error.to_string())));
            }
        }
        if setup.start.launcher == Launcher::Manual {
            self.news.push_back(News::Tell(Up::Announce("HYDRA_LAUNCH_END".to_owned())));
        }
    }

    pub fn send(&mut self, children: &[ChildId], frame: &Frame) {
        for child in children {
            if let Some(link) = self.branches.get_mut(child).and_then(|branch| branch.link.as_mut()) {
                link.send(frame.clone());
            }
        }
    }

    pub fn flush(&mut self) {
        for link in self.branches.values_mut().filter_map(|branch| branch.link.as_mut()) {
            link.flush();
        }
    }

    /// Closes the link to `child`, which makes its proxy end. Unless that is done, its command is ended too.
    pub fn drop_child(&mut self, child: ChildId) {
        let Some(branch) = self.branches.remove(&child) else { return };
        if let Some(index) = branch.starter.filter(|_| !branch.is_done)
            && !self.branches.values().any(|other| other.starter == Some(index))
            && let Starter { pid: Some(pid), shares_terminal, .. } = self.starters[index]
        {
            // What survives this is killed when the job ends.
            let _ = if shares_terminal { kill(pid, Signal::SIGKILL) } else { killpg(pid, Signal::SIGTERM) };
        }
        self.close_idle_listener();
    }

    /// The commands that links still depend on.
    pub fn needed_processes(&self) -> Vec<Pid> {
        self.branches.values().filter_map(|branch| self.starters[branch.starter?].pid).collect()
    }

    /// All commands that still run.
    pub fn processes(&self) -> Vec<Pid> {
        self.starters.iter().filter_map(|starter| starter.pid).collect()
    }

    /// Notes that one of our descriptors has turned ready.
    pub fn wake(&mut self, source: Source, index: usize, registry: &Registry) {
        match (source, &mut self.listener) {
            (Source::Child, _) => self.receive(index),
            (Source::Command, _) => self.starters.get_mut(index).into_iter().for_each(Starter::listen),
            (Source::Listener, Some(listener)) => listener.accept(registry),
            (Source::Caller, Some(listener)) => {
                if let Some((names, stream)) = listener.hear(index, registry) {
                    self.admit(&names, stream.into(), registry);
                }
            }
            _ => {}
        }
    }

    /// Takes the end of a child process, if it is one of our commands.
    pub fn reaped(&mut self, process: &Reaped) {
        let Some(index) = self.starters.iter().position(|starter| starter.pid == Some(process.pid)) else {
            return;
        };
        let starter = &mut self.starters[index];
        starter.pid = None;
        let quote = starter.quote();
        let why = format!("{} {}{quote}", starter.name, process.status);
        let served = self.branches.iter().filter(|(_, branch)| branch.starter == Some(index));
        for child in served.map(|(&child, _)| child).collect::<Vec<_>>() {
            self.receive(child);
            if !self.branches[&child].is_greeted || self.branches[&child].link.is_none() {
                self.news.push_back(News::Gone(child, why.clone()));
            }
        }
    }

    /// Reports the breaks that no command has explained.
    pub fn tick(&mut self) {
        for (&child, branch) in &mut self.branches {
            if let Some(cause) = branch.break_cause.take() {
                let quote = branch.starter.map(|index| self.starters[index].quote()).unwrap_or_default();
                self.news.push_back(News::Gone(child, cause + &quote));
            }
        }
    }

    fn start_batch(
        &mut self,
        launcher: Launcher,
        batch: &[(ChildId, Node)],
        harness: &Harness<'_>,
    ) -> io::Result<()> {
        let contact = command::contact(launcher);
        if contact != Contact::Stdio && self.listener.is_none() {
            self.listener =
                Some(Listener::open(&self.setup.start, contact == Contact::CallWithFile, harness.registry)?);
        }
        let listener = self.listener.as_ref().filter(|_| contact != Contact::Stdio);
        let hosts: Vec<&Host> = batch.iter().map(|(_, node)| &node.host).collect();
        let words = command::words(&self.setup, launcher, &hosts, listener.map_or(&[], |it| &it.arguments));
        let line = command::shell_line(&words);
        if launcher == Launcher::Manual {
            self.news.push_back(News::Tell(Up::Announce(format!("HYDRA_LAUNCH: {}", line.display()))));
            return Ok(());
        }
        if self.setup.verbose {
            self.news.push_back(News::Tell(Up::Notice(format!("mpiexec: running {}", line.display()))));
        }

        let mut command = Command::new(&words[0]);
        let (stderr, their_stderr) = io::pipe()?;
        command.args(&words[1..]).stdin(Stdio::null()).stdout(their_stderr.try_clone()?).stderr(their_stderr);
        match listener {
            None => {
                let (ours, theirs) = UnixStream::pair()?;
                command.stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs));
                self.connect(batch[0].0, ours.into(), harness.registry)?;
            }
            Some(listener) => drop(command.env(SECRET_VARIABLE, listener.secret.to_hex())),
        }
        command::adjust_environment(launcher, batch.len(), &mut command);
        let group = harness.terminal_group.filter(|_| matches!(launcher, Launcher::Ssh | Launcher::Rsh));
        harness.spawner.prepare(&mut command, group);
        set_nonblocking(&stderr)?;
        Source::Command.watch(self.starters.len(), &stderr, Interest::READABLE, harness.registry)?;
        let name = Path::new(&words[0]).file_name().unwrap_or_default().display().to_string();
        let cannot_run =
            |error: io::Error| io::Error::other(format!("cannot run {}: {error}", words[0].display()));
        let pid = Some(Pid::from_raw(command.spawn().map_err(cannot_run)?.id() as i32));
        for (child, _) in batch {
            self.branches.entry(*child).and_modify(|branch| branch.starter = Some(self.starters.len()));
        }
        self.starters.push(Starter {
            name,
            pid,
            shares_terminal: group.is_some(),
            stderr,
            complaint: Vec::new(),
        });
        Ok(())
    }

    /// Gives a proven connection to the child that the first telling one of its `names` stands for. A name is
    /// a host's, perhaps short where ours is long or the other way round, or its position in the command.
    fn admit(&mut self, names: &str, socket: OwnedFd, registry: &Registry) {
        let find = |name: &str| {
            let by =
                |test: &dyn Fn(&str) -> bool| self.branches.iter().find(|(_, branch)| test(&branch.host));
            by(&|host| host == name)
                .or_else(|| by(&|host| is_short_for(host, name) || is_short_for(name, host)))
                .or_else(|| self.branches.iter().nth(name.parse().ok()?))
        };
        let found = names.split(' ').find_map(find).filter(|(_, branch)| branch.is_awaited());
        let Some((&child, _)) = found else { return };
        if let Err(error) = self.connect(child, socket, registry) {
            self.news.push_back(News::Gone(child, error.to_string()));
        }
        self.close_idle_listener();
    }

    fn connect(&mut self, child: ChildId, socket: OwnedFd, registry: &Registry) -> io::Result<()> {
        let link = Link::over(socket)?;
        link.register(registry, Source::Child.token(child))?;
        self.branches.entry(child).and_modify(|branch| branch.link = Some(link));
        Ok(())
    }

    fn close_idle_listener(&mut self) {
        self.listener.take_if(|_| !self.branches.values().any(Branch::is_awaited));
    }

    fn receive(&mut self, child: ChildId) {
        let Some(branch) = self.branches.get_mut(&child) else { return };
        let Err(error) = branch.receive(child, &mut self.news) else { return };
        branch.link = None;
        let has_witness = branch.starter.is_some_and(|index| self.starters[index].pid.is_some());
        match error {
            LinkError::Closed if has_witness => branch.break_cause = Some(error.to_string()),
            _ => self.news.push_back(News::Gone(child, error.to_string())),
        }
    }
}

impl Branch {
    fn is_awaited(&self) -> bool {
        self.link.is_none() && !self.is_greeted
    }

    fn receive(&mut self, child: ChildId, news: &mut VecDeque<News>) -> Result<(), LinkError> {
        let Some(link) = &mut self.link else { return Ok(()) };
        if !self.is_greeted && link.await_greeting()? {
            self.is_greeted = true;
            news.push_back(News::Greeted(child));
        }
        while self.is_greeted
            && let Some(message) = link.receive()?
        {
            self.is_done |= matches!(message, Up::Done { .. });
            news.push_back(News::Heard(child, message));
        }
        Ok(())
    }
}

impl Starter {
    /// Keeps the end of what the command says. A login's banner is of no interest unless it fails.
    fn listen(&mut self) {
        while self.stderr.by_ref().take(1 << 16).read_to_end(&mut self.complaint).is_ok_and(|read| read > 0) {
            self.complaint.drain(..self.complaint.len().saturating_sub(COMPLAINT_BYTES));
        }
        self.complaint.drain(..self.complaint.len().saturating_sub(COMPLAINT_BYTES));
    }

    /// What it said, as indented lines to follow a message.
    fn quote(&mut self) -> String {
        self.listen();
        let said = String::from_utf8_lossy(&self.complaint);
        said.lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .flat_map(|line| ["\n    ", line])
            .collect()
    }
}

fn is_short_for(short: &str, long: &str) -> bool {
    long.split_once('.').is_some_and(|(first, _)| first == short) && short.parse::<u8>().is_err()
}
