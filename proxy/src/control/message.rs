//! The messages of the control tree. [`Down`] travels away from `mpiexec` and [`Up`] towards it.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use obelia_pmi::{Answer, Barrier, Pair, Process, Query, Ticket};
use serde::{Deserialize, Serialize};

use super::{Failure, Node, NodeId, Sighting, Status, Welcome, World, WorldId, frame::Framed};

/// From a parent to a child.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Down {
    /// Who the child is. It comes first, and once.
    Welcome(Box<Welcome>),
    /// Bring these nodes in too. Only the top proxy hears it.
    Grow(Vec<Node>),
    /// Start your ranks of this world.
    Launch(Arc<World>),
    /// News for all nodes of a world.
    Bulletin(WorldId, Bulletin),
    /// For one node.
    Letter(NodeId, Letter),
    /// Standard input for one node or for all, in answer to [`Up::WantInput`]. Empty at its end.
    Input(Option<NodeId>, #[serde(skip)] Bytes),
    /// Pass a signal to the ranks.
    Signal {
        /// Its number.
        number: i32,
        /// Whether the terminal sent it, so that a rank which shares the terminal has it already.
        from_terminal: bool,
    },
    /// Describe your ranks with [`Up::Sighted`], which is to carry this number.
    Survey(u64),
    /// Have a debugger print the stacks of your ranks.
    ShowStacks,
    /// Start nothing more, kill what is left after `grace`, deliver the output and exit.
    End {
        /// How long processes have to end by themselves.
        grace: Duration,
        /// Whether to give up on a reader that does not take the output.
        hurry: bool,
    },
    /// Print this line of `mpiexec` among the output. Only the top proxy hears it.
    Say(String),
    /// This much more output may be sent.
    Credit(usize),
    /// The sender is alive.
    Beat,
}

/// From a child to its parent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Up {
    /// What a rank printed.
    Output(Text),
    /// A line from a proxy to the user.
    Notice(String),
    /// A line for stdout, where the tools that use `-launcher manual` look for it.
    Announce(String),
    /// Progress of a world, summed over the sender's subtree.
    Step(WorldId, Step),
    /// For one node, somewhere outside the sender's subtree.
    Letter(NodeId, Letter),
    /// A question for `mpiexec`, which replies with a [`Letter::Answer`].
    Ask {
        /// Who asks.
        node: NodeId,
        /// For a rank of which world.
        world: WorldId,
        /// Goes with the answer.
        ticket: Ticket,
        /// The question.
        query: Query,
    },
    /// A node's readers have taken all standard input so far.
    WantInput,
    /// A node has no more readers of standard input. It stands in for a [`Up::WantInput`].
    InputClosed,
    /// Some rank below has come to wait long since the last [`Down::Survey`].
    LongWait,
    /// One node's ranks of one world, for the survey with this number.
    Sighted(u64, Vec<Sighting>),
    /// Something went wrong.
    Failed(Failure),
    /// The nodes of the sender's subtree that are slow to come up.
    Awaited(Awaited),
    /// The sender could not start these nodes, and leaves them to the top proxy.
    HandBack(Vec<Node>),
    /// The sender is alive.
    Beat,
    /// The last message: the sender's subtree has ended, and its output is delivered.
    Done {
        /// From the top proxy: whether what it printed last lacks its newline.
        mid_line: bool,
    },
}

/// What the nodes of a world achieve together. Proxies merge these on the way up.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    /// This many more ranks have been started.
    Started(u32),
    /// Pairs for every node's store.
    Share(Vec<Pair>),
    /// This many more ranks have entered a barrier.
    Fence(Barrier, u32),
    /// These ranks have exited, and will enter no more barriers.
    Gone {
        /// Which.
        ranks: Vec<u32>,
        /// Whether they never called `MPI_Init`.
        before_init: bool,
    },
    /// This many more ranks have ended. They are listed if the job [itemizes](super::Setup::itemize).
    Ended(u32, Vec<Exit>),
}

/// What every node of a world must hear.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Bulletin {
    /// Store these pairs.
    Share(Vec<Pair>),
    /// All members have entered this barrier.
    Release(Barrier),
    /// See [`Step::Gone`].
    Gone {
        /// Which.
        ranks: Vec<u32>,
        /// Whether they never called `MPI_Init`.
        before_init: bool,
    },
    /// Report every exit with [`Step::Gone`], past ones too. Until some barrier has only part of the world
    /// as its members, one exit strands a barrier as surely as all, and only the first is reported.
    WatchExits,
    /// This rank has died, and the others are to run on.
    Dead(u32),
    /// Kill this world's ranks without complaint: its spawn has failed.
    Cancel,
}

/// A message to one node.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Letter {
    /// Read a key that stayed on your node.
    Fetch {
        /// Who gets the answer.
        asker: NodeId,
        /// Whose store has the key.
        world: WorldId,
        /// Goes with the answer.
        ticket: Ticket,
        /// The key.
        key: String,
    },
    /// Send what a rank of your node has committed through PMIx.
    Export {
        /// Who gets the answer.
        asker: NodeId,
        /// The rank's world.
        world: WorldId,
        /// Goes with the answer.
        ticket: Ticket,
        /// The rank.
        owner: Process,
    },
    /// Ranks of your node are connecting to this world through PMIx.
    Introduce(Arc<World>),
    /// The answer to a [`Letter::Fetch`], a [`Letter::Export`] or an [`Up::Ask`].
    Answer(WorldId, Ticket, Answer),
}

/// Nodes whose proxies have yet to come up.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Awaited {
    /// How many there are.
    pub count: usize,
    /// The first few of those that are being started.
    pub examples: Vec<NodeId>,
}

/// How one rank ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exit {
    /// Its number in its world.
    pub rank: u32,
    /// Its status.
    pub status: Status,
    /// How long it ran.
    pub elapsed: Duration,
    /// The processor time of it and of the children that it waited for.
    pub cpu: Duration,
    /// The largest resident set among those processes.
    pub peak_kib: u64,
}

/// One of a rank's two outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

/// Who printed something.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Origin {
    /// The rank's world.
    pub world: WorldId,
    /// Its number there.
    pub rank: u32,
    /// Its node.
    pub node: NodeId,
    /// The name of that node's host.
    pub host: Arc<str>,
}

/// A piece of a rank's output: whole lines, unless the rank has left one open for long.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Text {
    /// Who printed it.
    pub origin: Origin,
    /// Where to.
    pub stream: Stream,
    /// What.
    #[serde(skip)]
    pub bytes: Bytes,
}

impl Text {
    /// The credit that it takes up. Its wrapping counts, or a flood of short lines would not be bounded.
    pub fn cost(&self) -> usize {
        self.bytes.len() + 256
    }
}

impl Framed for Down {
    fn raw(&mut self) -> Option<&mut Bytes> {
        if let Self::Input(_, bytes) = self { Some(bytes) } else { None }
    }
}

impl Framed for Up {
    fn raw(&mut self) -> Option<&mut Bytes> {
        if let Self::Output(text) = self { Some(&mut text.bytes) } else { None }
    }
}
