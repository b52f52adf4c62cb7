//! Finds ranks that can never go on. It starts from all that wait, and strikes out each that a rank outside
//! the set could release, until none is left to strike out. Every doubt counts as a way out.

use std::collections::{BTreeMap, HashMap};

use obelia_proxy::control::{Life, WorldId};
use obelia_segment::notice::{Communicator, Notice, Posted, Subject, Transfer};

use super::Survey;

/// Ranks and what they wait for.
pub type Waiters<'a> = BTreeMap<u32, &'a Notice>;

/// Inclusive ranges of ranks.
type Ranges = Vec<(u32, u32)>;

/// The deadlocked ranks of a world, with those that wait in `MPI_Finalize`. Without an `earlier` survey, to
/// show that they have stood still while looking for work, this is only a suspicion.
pub fn find<'a>(
    world: WorldId,
    size: u32,
    survey: &'a Survey,
    earlier: Option<&Survey>,
) -> Option<Waiters<'a>> {
    let stands_still = |rank: u32, now: &Posted| {
        let then = |earlier: &Survey| {
            let then = earlier.get(&(world, rank)).and_then(posted);
            then.is_some_and(|then| then.number == now.number && now.looks >= then.looks + 2)
        };
        earlier.is_none_or(then)
    };
    let waiter = |(&(_, rank), life): (&(WorldId, u32), &'a Life)| {
        let now = posted(life).filter(|now| !now.notice.is_open_ended && stands_still(rank, now))?;
        Some((rank, &now.notice))
    };
    let mut stuck: Waiters<'a> = survey.range((world, 0)..(world, size)).filter_map(waiter).collect();
    let mut freed = with_mail_on_its_way(&stuck);

    let mut by_rank: HashMap<u32, Vec<u32>> = HashMap::new();
    let mut by_group: HashMap<(u32, u32), Vec<u32>> = HashMap::new();
    for (&rank, notice) in &stuck {
        for (first, last) in releasers(notice, size) {
            match first == last {
                true if stuck.contains_key(&first) => by_rank.entry(first).or_default().push(rank),
                true => freed.push(rank),
                false => by_group.entry((first, last)).or_default().push(rank),
            }
        }
    }
    loop {
        while let Some(rank) = freed.pop() {
            stuck.remove(&rank);
            freed.extend(by_rank.remove(&rank).unwrap_or_default());
        }
        let has_free_member = |&(first, last): &(u32, u32), _: &mut Vec<u32>| {
            first > last || stuck.range(first..=last).count() <= (last - first) as usize
        };
        freed.extend(by_group.extract_if(has_free_member).flat_map(|(_, waiters)| waiters));
        if freed.is_empty() {
            return stuck.values().any(|notice| notice.subject != Subject::Finalize).then_some(stuck);
        }
    }
}

/// The transfers of which a rank needs one to complete, if it is known to wait for nothing else.
pub fn awaited_transfers(notice: &Notice) -> Option<&[Transfer]> {
    let waits_for_requests = ["MPI_Wait", "MPI_Sendrecv"].iter().any(|call| notice.call.starts_with(call));
    let transfers = match &notice.subject {
        Subject::Transfer(transfer) => std::slice::from_ref(transfer),
        Subject::Other if notice.lists_all && waits_for_requests => &notice.pending,
        _ => return None,
    };
    // A transfer outside any communicator is the runtime's own, and may wait for a third rank, as for a lock.
    let is_programs = |transfer: &Transfer| communicator(notice, transfer.context).is_some();
    Some(transfers).filter(|transfers| !transfers.is_empty() && transfers.iter().all(is_programs))
}

pub fn communicator(notice: &Notice, context: u64) -> Option<&Communicator> {
    notice.communicators.iter().find(|communicator| communicator.context == context)
}

fn posted(life: &Life) -> Option<&Posted> {
    if let Life::Alive(vitals) = life { vitals.wait.as_ref().map(|(_, posted)| posted) } else { None }
}

/// The ranks of which any one might end the wait.
fn releasers(notice: &Notice, size: u32) -> Ranges {
    let everybody = || vec![(0, size - 1)];
    let members =
        |context: u64| communicator(notice, context).map_or_else(everybody, |known| known.members.clone());
    let partners = |transfer: &Transfer| {
        transfer.peer.map_or_else(|| members(transfer.context), |peer| vec![(peer, peer)])
    };
    match (&notice.subject, awaited_transfers(notice)) {
        // It will leave only when all others have come, so it can help none of them.
        (Subject::Finalize, _) => Vec::new(),
        (Subject::Collective(context), _) => members(*context),
        (_, Some(transfers)) => transfers.iter().flat_map(partners).collect(),
        _ => everybody(),
    }
}

/// The waiters that have not received all that another waiter has sent them.
fn with_mail_on_its_way(waiters: &Waiters<'_>) -> Vec<u32> {
    let mut unreceived: HashMap<(u32, u32), i128> = HashMap::new();
    for (&rank, notice) in waiters {
        for &(peer, sent, received) in notice.traffic.iter().filter(|(peer, ..)| waiters.contains_key(peer)) {
            *unreceived.entry((rank, peer)).or_default() += i128::from(sent);
            *unreceived.entry((peer, rank)).or_default() -= i128::from(received);
        }
    }
    unreceived.into_iter().filter(|&(_, frames)| frames != 0).map(|((_, receiver), _)| receiver).collect()
}
