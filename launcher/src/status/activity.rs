//! What a rank is doing, and how many ranks that do the same are told in one line.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
};

use obelia_proxy::control::{Life, Stage, Vitals};
use obelia_segment::notice::{Notice, Subject, Transfer};
use serde::{Deserialize, Serialize};

/// Fewer ranks than this are named with their peers, and not by a rule.
const PATTERN_RANKS: usize = 8;

/// The most rows. Those in the middle give way: the odd ranks and the crowd both matter.
const ROWS: usize = 16;

/// The most ranges in a list of ranks, and transfers in an activity.
const LISTED: usize = 4;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Activity {
    /// Such as `computing`, `waiting` or `stopped`.
    state: String,
    /// How far it has come with PMI, where nothing better is known.
    progress: Option<String>,
    call: Option<String>,
    /// That of a collective.
    communicator: Option<String>,
    /// The sends and receives that it waits for, or that are pending meanwhile.
    transfers: Vec<Wanted>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
struct Wanted {
    is_send: bool,
    /// A rank of the world; `None` is any.
    peer: Option<i64>,
    /// Whether `peer` counts from the rank itself, as it does in a folded row.
    #[serde(skip)]
    is_relative: bool,
    tag: Option<i32>,
    communicator: String,
}

impl Activity {
    /// `life` is `None` if the rank's proxy did not answer.
    pub fn of(life: Option<&Life>) -> Self {
        let plain = |state: &str| Self { state: state.to_owned(), ..Self::default() };
        let vitals: &Vitals = match life {
            None => return plain("unknown"),
            Some(Life::Unborn) => return plain("starting"),
            Some(Life::Over) => return plain("exited"),
            Some(Life::Alive(vitals)) => vitals,
        };
        let progress = match vitals.stage {
            _ if vitals.is_in_barrier => "in a PMI barrier",
            Stage::Outside => "before MPI_Init",
            Stage::Initialized => "after MPI_Init",
            Stage::Finalized => "after MPI_Finalize",
        };
        let is_computing = vitals.is_ours && vitals.stage == Stage::Initialized && !vitals.is_in_barrier;
        let state = match vitals.state {
            _ if vitals.is_stopped() => "stopped",
            'D' => "in I/O",
            _ if is_computing => "computing",
            'R' => "running",
            _ => "sleeping",
        };
        match &vitals.wait {
            Some((_, posted)) if vitals.is_stopped() => {
                Self { state: state.to_owned(), ..Self::waiting(&posted.notice) }
            }
            Some((_, posted)) => Self::waiting(&posted.notice),
            None => Self { progress: (!is_computing).then(|| progress.to_owned()), ..plain(state) },
        }
    }

    pub fn waiting(notice: &Notice) -> Self {
        let name = |context: u64| {
            notice.communicators.iter().find(|known| known.context == context).map(|known| known.name.clone())
        };
        let wanted = |&Transfer { is_send, peer, context, tag, .. }: &Transfer| {
            Some(Wanted {
                is_send,
                peer: peer.map(i64::from),
                is_relative: false,
                tag,
                communicator: name(context)?,
            })
        };
        let (communicator, transfers) = match &notice.subject {
            Subject::Transfer(transfer) => (None, std::slice::from_ref(transfer)),
            Subject::Collective(context) => (name(*context), &[][..]),
            Subject::Finalize => (None, &[][..]),
            Subject::Other => (None, &notice.pending[..]),
        };
        let mut transfers: Vec<Wanted> = transfers.iter().filter_map(wanted).collect();
        transfers.sort();
        Self {
            state: "waiting".to_owned(),
            progress: None,
            call: Some(notice.call.clone()),
            communicator,
            transfers,
        }
    }

    fn relative_to(&self, rank: u32) -> Self {
        let mut relative = self.clone();
        for wanted in &mut relative.transfers {
            (wanted.peer, wanted.is_relative) = (wanted.peer.map(|peer| peer - i64::from(rank)), true);
        }
        relative
    }
}

impl fmt::Display for Activity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = Some(self.state.clone()).filter(|state| state != "waiting");
        let place = self.communicator.as_ref().map(|name| format!(" on {name}")).unwrap_or_default();
        let call = self.call.as_ref().map(|call| format!("in {call}{place}"));
        let transfers = Some(abridge(self.transfers.iter(), "; ")).filter(|listed| !listed.is_empty());
        let parts: Vec<String> =
            [state, self.progress.clone(), call, transfers].into_iter().flatten().collect();
        out.write_str(&parts.join(", "))
    }
}

impl fmt::Display for Wanted {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let peer = match self.peer {
            None => "any rank".to_owned(),
            Some(offset) if self.is_relative => format!("own rank{offset:+}"),
            Some(peer) => format!("rank {peer}"),
        };
        let tag = self.tag.map_or_else(|| "any tag".to_owned(), |tag| format!("tag {tag}"));
        let deed = if self.is_send { "sending to" } else { "receiving from" };
        write!(out, "{deed} {peer}, {tag}, on {}", self.communicator)
    }
}

/// Groups ranks that do the same, or the same to their neighbours, with the smallest groups first.
pub fn fold<'a>(ranks: impl Iterator<Item = (u32, &'a Activity)> + Clone) -> Vec<(Vec<u32>, String)> {
    let mut counts: HashMap<Activity, usize> = HashMap::new();
    for (rank, activity) in ranks.clone().filter(|(_, activity)| !activity.transfers.is_empty()) {
        *counts.entry(activity.clone()).or_default() += 1;
        *counts.entry(activity.relative_to(rank)).or_default() += 1;
    }
    let mut groups: BTreeMap<Activity, Vec<u32>> = BTreeMap::new();
    for (rank, activity) in ranks {
        let relative = activity.relative_to(rank);
        let is_pattern =
            counts.get(&relative).is_some_and(|&count| count >= PATTERN_RANKS && count > counts[activity]);
        groups.entry(if is_pattern { relative } else { activity.clone() }).or_default().push(rank);
    }
    let mut rows: Vec<(Vec<u32>, String)> =
        groups.into_iter().map(|(activity, ranks)| (ranks, activity.to_string())).collect();
    rows.sort_by_key(|(ranks, _)| (ranks.len(), ranks[0]));
    if rows.len() > ROWS {
        let middle = ROWS * 2 / 3..rows.len() - ROWS / 3;
        let mut others: Vec<u32> = rows.drain(middle.clone()).flat_map(|(ranks, _)| ranks).collect();
        others.sort_unstable();
        rows.insert(middle.start, (others, format!("in {} other states", middle.len())));
    }
    rows
}

/// Ascending ranks as `rank 3` or `ranks 0-2,5`.
pub fn name_ranks(ranks: impl IntoIterator<Item = u32>) -> String {
    let ranks: Vec<u32> = ranks.into_iter().collect();
    format!("{} {}", if ranks.len() == 1 { "rank" } else { "ranks" }, ranges(&ranks))
}

/// Ascending ranks as `0-2,5`.
pub fn ranges(ranks: &[u32]) -> String {
    let range = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let runs: Vec<String> = ranks.chunk_by(|one, next| one + 1 == *next).map(range).collect();
    abridge(runs.iter(), ",")
}

/// The first few of `items`, and how many more there are.
pub fn abridge(items: impl ExactSizeIterator<Item: fmt::Display>, separator: &str) -> String {
    let more = items.len().saturating_sub(LISTED);
    let listed: Vec<String> = items.take(LISTED).map(|item| item.to_string()).collect();
    listed.join(separator) + &if more > 0 { format!(" (+{more})") } else { String::new() }
}
