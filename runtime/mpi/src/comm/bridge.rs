//! Making an intercommunicator between two groups whose leaders can talk.
//!
//! The leaders swap a context and their members' names, and each tells its own group. If more than one job
//! takes part, they swap business cards as well. Spawn, connect and join all end here.

use obelia_protocol::{Context, Envelope, Mode, Peer, Runtime};
use zerocopy::{FromBytes, Immutable, IntoBytes, little_endian::U64};

use super::{
    Comm, Purpose,
    create::{Origin, parentless, with_members},
};
use crate::{Class, Error, Group, Partner, Result, ensure, fail, message::Parcel};

/// A private line between two leaders.
pub(crate) struct Line {
    pub(crate) runtime: &'static Runtime,
    pub(crate) peer: Peer,
    pub(crate) context: Context,
}

impl Line {
    /// The envelope of everything that is said on the line with `context`.
    pub(crate) fn envelope(context: Context) -> Envelope {
        Envelope { context, source: 0, tag: 0 }
    }

    /// Starts sending `bytes` to the other end.
    pub(crate) fn say(&self, bytes: Vec<u8>) -> Parcel {
        Parcel::send(self.runtime, self.peer, Self::envelope(self.context), bytes, Mode::Standard)
    }

    fn swap(&self, ours: Vec<u8>) -> Result<Vec<u8>> {
        let parcel: Parcel = self.say(ours);
        self.runtime.block_on(async {
            let theirs: Vec<u8> =
                Parcel::receive(self.runtime, Some(self.peer), Self::envelope(self.context)).await?;
            parcel.left().await.map(|()| theirs)
        })
    }
}

/// What every process calls another: its job, and its rank there.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, zerocopy::KnownLayout)]
#[repr(C)]
struct Name {
    job: U64,
    rank: U64,
}

impl Name {
    fn of(runtime: &Runtime, peer: Peer) -> Self {
        let (job, rank) = runtime.name_of(peer);
        Self { job: job.into(), rank: u64::from(rank).into() }
    }
}

impl Comm {
    /// `MPI_Intercomm_create`. Only the `leader` asks for the communicator in which the other leader has a rank.
    pub fn create_inter(
        &self,
        leader: i32,
        tag: i32,
        other_leader: impl FnOnce() -> Result<(Self, Partner)>,
    ) -> Result<Self> {
        let leader: u32 = self.group().check_rank(leader)?;
        self.bridge(leader, || {
            let (shared, partner) = other_leader()?;
            let Some(route) = shared.route(partner, tag)? else {
                fail!(Rank, "remote_leader is MPI_PROC_NULL");
            };
            // Both leaders must arrive at one context, so it holds their names in a fixed order.
            let name: Context = Purpose::Leaders.of(shared.context()).derive(tag as u64);
            self.line_to(route.peer, |pair| with_members(self.runtime(), name, pair.into_iter()))
        })
    }

    /// `MPI_Intercomm_create_from_groups`: `tag` keeps concurrent calls apart.
    pub fn between_groups(
        runtime: &'static Runtime,
        local: &Group,
        leader: i32,
        tag: &str,
        other_leader: impl FnOnce() -> Result<Peer>,
    ) -> Result<Self> {
        let leader: u32 = local.check_rank(leader)?;
        let Some(ours) = Self::from_group(runtime, local, tag) else {
            fail!(Group, "the caller is not in local_group");
        };
        ours.bridge(leader, || {
            ours.line_to(other_leader()?, |pair| parentless(runtime, Purpose::Leaders, tag, pair.into_iter()))
        })
    }

    /// The line to the other leader, whose context is made from the two leaders in an order that both share.
    fn line_to(&self, peer: Peer, context: impl FnOnce([Peer; 2]) -> Context) -> Result<Line> {
        ensure!(!self.group().contains(peer), Rank, "remote_leader is in the local group");
        let runtime: &'static Runtime = self.runtime();
        let mut pair: [Peer; 2] = [runtime.me(), peer];
        pair.sort_by_key(|&peer| runtime.name_of(peer));
        Ok(Line { runtime, peer, context: context(pair) })
    }

    /// Joins our group to the one at the other end of the line that `leader` opens.
    pub(crate) fn bridge(&self, leader: u32, open: impl FnOnce() -> Result<Line>) -> Result<Self> {
        let runtime: &'static Runtime = self.runtime();
        let proposal: Context = self.require_intra()?.next_child().context();
        let line: Option<Result<Line>> = (self.rank() == leader).then(open);
        let swap = |ours: Vec<u8>| -> Result<Vec<u8>> {
            self.share(leader, line.as_ref().map(|line| line.as_ref().map_err(Error::clone)?.swap(ours)))
        };

        let ours: Vec<Name> = self.group().peers().map(|peer| Name::of(runtime, peer)).collect();
        let greeting: Vec<u8> = swap([&proposal.to_bits().to_le_bytes(), ours.as_bytes()].concat())?;
        let (counter, theirs) = U64::read_from_prefix(&greeting).map_err(|_| garbled())?;
        let theirs: &[Name] = <[Name]>::ref_from_bytes(theirs).map_err(|_| garbled())?;
        let (our_first, their_first) = (ours[0], theirs.first().ok_or_else(garbled)?);

        let one_job: bool = ours.iter().chain(theirs).all(|name| name.job == our_first.job);
        let cards: Vec<u8> = if one_job { Vec::new() } else { swap(self.gather_cards()?)? };
        let remote: Group = self.group().derive(resolve(runtime, theirs, &cards)?);
        let overlap: bool = remote.peers().any(|peer| self.group().contains(peer));
        ensure!(!overlap, Comm, "the local and the remote group have a process in common");

        let is_first: bool = our_first.as_bytes() < their_first.as_bytes();
        let counter: Context = Context::from_bits(counter.get());
        let (first, second) = if is_first { (proposal, counter) } else { (counter, proposal) };
        let origin: Origin = Origin::new(runtime, first.derive(second.to_bits()));
        Ok(origin.inter(self.rank(), self.group().clone(), remote, is_first))
    }

    /// Everybody's card, each behind its length. Each member gives its own, and so opens its network.
    fn gather_cards(&self) -> Result<Vec<u8>> {
        let card: Vec<u8> = self.runtime().card_of(self.runtime().me())?;
        Ok(self.allgather_slices(&[&(card.len() as u64).to_le_bytes(), card.as_slice()].concat())?.concat())
    }

    /// Tells everybody how something went that only `root` did, so that nobody is left waiting when it fails.
    fn share(&self, root: u32, outcome: Option<Result<Vec<u8>>>) -> Result<Vec<u8>> {
        let (mut report, class): (Vec<u8>, u8) = match outcome.unwrap_or(Ok(Vec::new())) {
            Ok(bytes) => (bytes, u8::MAX),
            Err(error) => (error.to_string().into_bytes(), error.class() as u8),
        };
        report.push(class);
        let mut report: Vec<u8> = self.broadcast_vec(report, root as usize)?;
        match report.pop().and_then(|class| Class::ALL.get(usize::from(class))) {
            None => Ok(report),
            Some(&class) => Err(Error::new(class, String::from_utf8_lossy(&report))),
        }
    }
}

/// Our own numbers for the processes called `names`. Those of other jobs are known by their `cards`.
fn resolve(runtime: &Runtime, names: &[Name], mut cards: &[u8]) -> Result<Vec<Peer>> {
    let our_job: U64 = Name::of(runtime, runtime.me()).job;
    let mut next_card = || -> Option<&[u8]> {
        let (length, rest) = U64::read_from_prefix(cards).ok()?;
        cards = rest;
        cards.split_off(..usize::try_from(length.get()).ok()?)
    };
    let find = |name: &Name| -> Result<Peer> {
        match (next_card(), name.rank.get()) {
            (_, rank) if name.job == our_job && rank < runtime.size().into() => Ok(Peer(rank as u32)),
            (Some(card), _) => Ok(runtime.add_peer(card)?),
            (None, _) => Err(garbled()),
        }
    };
    names.iter().map(find).collect()
}

fn garbled() -> Error {
    Error::new(Class::Intern, "the other group's leader sent a garbled list of its members")
}
