//! Puts a deadlock into words: who waits for what, and the likely mistake.

use std::collections::{BTreeMap, HashMap};

use obelia_proxy::control::WorldId;
use obelia_segment::notice::{Notice, Subject, Transfer};

use super::deadlock::{Waiters, awaited_transfers, communicator};
use crate::status::{Activity, fold, name_ranks};

/// The most hints of one kind.
const HINTS: usize = 3;

/// The most ranks of a cycle that are spelled out.
const CYCLE_SHOWN: usize = 8;

/// The report on the `stuck` ranks of `world`, with no newline at its end.
pub fn of(world: WorldId, stuck: &Waiters<'_>) -> String {
    let blocked =
        stuck.iter().filter(|(_, notice)| notice.subject != Subject::Finalize).map(|(&rank, _)| rank);
    let job = if world == 0 { String::new() } else { format!(" of spawned job {world}") };
    let mut lines = vec![format!("deadlock: {}{job} can never go on", name_ranks(blocked))];
    let activities: Vec<(u32, Activity)> =
        stuck.iter().map(|(&rank, notice)| (rank, Activity::waiting(notice))).collect();
    let rows = fold(activities.iter().map(|(rank, activity)| (*rank, activity)));
    lines.extend(rows.into_iter().map(|(ranks, activity)| format!("{}: {activity}", name_ranks(ranks))));
    lines.extend(near_misses(stuck).take(HINTS));
    lines.extend(absentees(stuck).into_iter().take(HINTS));
    lines.extend(finalized(stuck));
    lines.extend(cycle(stuck));
    lines.join("\n    ")
}

fn awaited(notice: &Notice) -> &[Transfer] {
    awaited_transfers(notice).unwrap_or_default()
}

/// Messages that have come and would have matched, but for their tag or their communicator.
fn near_misses<'a>(stuck: &'a Waiters<'_>) -> impl Iterator<Item = String> + 'a {
    stuck.iter().filter_map(|(rank, notice)| {
        let name = |transfer: &Transfer| communicator(notice, transfer.context).map(|known| &known.name);
        let hint = |wanted: &Transfer, message: &Transfer| {
            let (sender, tag) = (message.peer?, message.tag?);
            let has_tag = wanted.tag.is_none_or(|wanted| wanted == tag);
            let difference = match (has_tag, wanted.context == message.context) {
                _ if wanted.is_send || wanted.peer.is_some_and(|peer| peer != sender) => return None,
                (false, true) => {
                    format!("its tag: it has tag {tag}, and the receive wants tag {}", wanted.tag?)
                }
                (true, false) => {
                    format!(
                        "its communicator: it is on {}, and the receive on {}",
                        name(message)?,
                        name(wanted)?
                    )
                }
                _ => return None,
            };
            Some(format!(
                "Rank {rank} has an unmatched message from rank {sender} that differs only in {difference}."
            ))
        };
        awaited(notice)
            .iter()
            .find_map(|wanted| notice.unmatched.iter().find_map(|message| hint(wanted, message)))
    })
}

/// For each collective that ranks wait in, the members that are elsewhere.
fn absentees(stuck: &Waiters<'_>) -> Vec<String> {
    let mut collectives: BTreeMap<(u64, &str), (&Notice, Vec<u32>)> = BTreeMap::new();
    for (&rank, &notice) in stuck {
        if let Subject::Collective(context) = notice.subject {
            collectives.entry((context, &notice.call)).or_insert((notice, Vec::new())).1.push(rank);
        }
    }
    let hint = |((context, call), (notice, present)): ((u64, &str), (&Notice, Vec<u32>))| {
        let known = communicator(notice, context)?;
        let members = known.members.iter().flat_map(|&(first, last)| first..=last);
        let missing: Vec<u32> = members.filter(|rank| present.binary_search(rank).is_err()).collect();
        Some(match missing.is_empty() {
            true => {
                format!("All are in {call} on {}: they may disagree on its root or its size.", known.name)
            }
            false => format!("Missing from {call} on {}: {}.", known.name, name_ranks(missing)),
        })
    };
    collectives.into_iter().filter_map(hint).collect()
}

fn finalized(stuck: &Waiters<'_>) -> Option<String> {
    let has_finalized =
        |rank: &u32| stuck.get(rank).is_some_and(|notice| notice.subject == Subject::Finalize);
    let mut peers: Vec<u32> =
        stuck.values().flat_map(|notice| awaited(notice)).filter_map(|each| each.peer).collect();
    peers.retain(has_finalized);
    peers.sort_unstable();
    peers.dedup();
    (!peers.is_empty()).then(|| format!("Already finalized, yet waited for: {}.", name_ranks(peers)))
}

/// Ranks that each wait for the next. Where a rank waits for several, the first that also waits is followed.
fn cycle(stuck: &Waiters<'_>) -> Option<String> {
    let waits = |rank: &u32| stuck.get(rank).is_some_and(|notice| !awaited(notice).is_empty());
    let next = |rank: u32| awaited(stuck[&rank]).iter().filter_map(|transfer| transfer.peer).find(waits);
    let mut reached_from: HashMap<u32, u32> = HashMap::new();
    let entry = stuck.keys().find_map(|&start| {
        let mut rank = start;
        while !reached_from.contains_key(&rank) {
            reached_from.insert(rank, start);
            rank = next(rank)?;
        }
        (reached_from[&rank] == start).then_some(rank)
    })?;
    let ring: Vec<u32> =
        std::iter::successors(Some(entry), |&rank| next(rank).filter(|&rank| rank != entry)).collect();

    let mut steps: Vec<String> = ring.iter().take(CYCLE_SHOWN).map(|rank| format!("rank {rank}")).collect();
    steps.extend((ring.len() > CYCLE_SHOWN).then(|| format!("{} more", ring.len() - CYCLE_SHOWN)));
    let all_send = ring.iter().all(|rank| awaited(stuck[rank]).iter().all(|transfer| transfer.is_send));
    let advice =
        " Each sends before it receives, and a send may wait for its receive: use MPI_Sendrecv or MPI_Isend.";
    Some(format!("The cycle: {} -> rank {entry}.{}", steps.join(" -> "), if all_send { advice } else { "" }))
}
