//! Collectives within one group: which steps run within nodes, and which between them.

use obelia_datatype::Buffer;

use super::{
    Blocks, Collective, Reduction, Root,
    call::{Call, Style},
    memory::{Items, Room},
    messages::Team,
    nodes::{Nodes, Spread},
    shared::Board,
};

#[inline]
pub(super) async fn perform(call: &Call<'_>, collective: &Collective) {
    if collective.is_empty() {
        return;
    }
    let (team, spread) = (Team::whole(call), Spread::of(call.comm));
    match spread {
        Spread::Nested(nodes) => Nested::new(team, nodes).perform(collective).await,
        _ => step(team, collective, matches!(spread, Spread::OneNode)).await,
    }
}

/// Performs `collective` among `team`, on shared memory if it may and can.
#[inline]
async fn step(team: Team<'_>, collective: &Collective, may_share: bool) {
    if may_share
        && Board::suits(collective, team.size)
        && let Some(mut turn) = team.call.series.venue.take_turn(team).await
    {
        let (call, board) = (team.call, turn.board());
        board.begin(call.signature, call.number, call.style);
        board.perform(collective).await;
        board.outcome().unwrap_or_else(|error| call.fail(error));
    } else {
        team.perform(collective).await;
    }
}

/// Several nodes with several ranks. What a node's ranks share crosses the network once, by its leader.
struct Nested<'a> {
    nodes: &'a Nodes,
    whole: Team<'a>,
    node: Team<'a>,
    /// If we are one of them.
    leaders: Option<Team<'a>>,
}

impl<'a> Nested<'a> {
    fn new(whole: Team<'a>, nodes: &'a Nodes) -> Self {
        let node: Team<'a> = whole.among(&nodes.ours).expect("we are on our own node");
        Self { nodes, whole, node, leaders: whole.among(&nodes.leaders) }
    }

    async fn perform(&self, collective: &Collective) {
        let may_regroup =
            |reduction: &Reduction| self.nodes.are_consecutive || reduction.reducer.is_commutative();
        match collective {
            Collective::Barrier => {
                self.on_node(Collective::Barrier).await;
                self.between_nodes(Collective::Barrier).await;
                self.on_node(Collective::Barrier).await;
            }
            Collective::Broadcast { buffer, root } => self.broadcast(buffer, root.rank()).await,
            Collective::Allgather { own, blocks: Blocks::Even { all, each } }
                if self.nodes.are_consecutive =>
            {
                self.allgather(own.as_ref(), all, *each).await;
            }
            Collective::Reduce { reduction, root } if may_regroup(reduction) => {
                self.reduce(reduction, root.rank()).await;
            }
            Collective::Allreduce(reduction) if may_regroup(reduction) => self.allreduce(reduction).await,
            _ => self.whole.perform(collective).await,
        }
    }

    /// Nonblocking calls keep off the board: they would have to queue for it, and so cross the network one by one.
    async fn on_node(&self, collective: Collective) {
        step(self.node, &collective, self.node.call.style == Style::Blocking).await;
    }

    async fn between_nodes(&self, collective: Collective) {
        if let Some(leaders) = &self.leaders {
            leaders.perform(&collective).await;
        }
    }

    async fn broadcast(&self, buffer: &Buffer, root: usize) {
        let from = |root: usize| Collective::Broadcast { buffer: buffer.clone(), root: Root::Local(root) };
        let across: Collective = from(self.nodes.number_of(self.whole.call.comm, root));
        match self.nodes.position_of(root) {
            Some(position @ 1..) => {
                self.on_node(from(position)).await;
                self.between_nodes(across).await;
            }
            _ => {
                self.between_nodes(across).await;
                self.on_node(from(0)).await;
            }
        }
    }

    async fn allgather(&self, own: Option<&Buffer>, all: &Items, each: usize) {
        let (comm, rank) = (self.whole.call.comm, self.whole.me);
        let of_node = |number: usize| -> Items {
            let ranks = self.nodes.ranks_of(comm, number);
            all.slice(ranks.start * each..ranks.end * each)
        };
        let own: Option<Buffer> =
            own.cloned().or_else(|| self.leaders.is_none().then(|| all.part(rank * each..(rank + 1) * each)));
        let blocks = Blocks::Even { all: of_node(self.nodes.number_of(comm, rank)), each };
        self.on_node(Collective::Gather { own, blocks, root: Root::Local(0) }).await;
        if let Some(leaders) = &self.leaders {
            let blocks = Blocks::Uneven(leaders.everybody().map(|number| of_node(number).buffer()).collect());
            leaders.allgather(None, &blocks).await;
        }
        self.on_node(Collective::Broadcast { buffer: all.buffer(), root: Root::Local(0) }).await;
    }

    async fn reduce(&self, reduction: &Reduction, root: usize) {
        let mut room: Room = Room::new();
        let result: Items = match self.leaders {
            Some(_) if self.whole.me == root => reduction.output.clone(),
            Some(_) => room.like(&reduction.input),
            None => Items::NONE,
        };
        let to = |root: usize, input: &Items| Collective::Reduce {
            reduction: reduction.on(input, &result),
            root: Root::Local(root),
        };
        self.on_node(to(0, &reduction.input)).await;
        self.between_nodes(to(self.nodes.number_of(self.whole.call.comm, root), &result)).await;
        match self.nodes.position_of(root) {
            Some(position @ 1..) if self.node.me == 0 => self.node.send(position, &result.buffer()).await,
            Some(position @ 1..) if self.node.me == position => {
                self.node.receive(0, reduction.output.buffer()).await
            }
            _ => {}
        }
    }

    async fn allreduce(&self, reduction: &Reduction) {
        let result: &Items = &reduction.output;
        self.on_node(Collective::Reduce { reduction: reduction.clone(), root: Root::Local(0) }).await;
        self.between_nodes(Collective::Allreduce(reduction.on(result, result))).await;
        self.on_node(Collective::Broadcast { buffer: result.buffer(), root: Root::Local(0) }).await;
    }
}
