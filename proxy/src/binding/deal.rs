//! Deals CPUs to ranks.

use std::{collections::BTreeMap, num::NonZeroUsize};

use super::{Bind, BindingError, Numbers, Object, Request, Slot, Span, topology::Topology};

/// The CPUs of each rank; none for a rank that stays unbound.
pub type Shares = Vec<Option<Numbers>>;

pub fn shares(request: &Request, topology: &Topology, ranks: usize) -> Result<Shares, BindingError> {
    let mut shares = match &request.bind {
        Bind::None => Vec::new(),
        Bind::Evenly => evenly(&topology.cpus_of(&Object::Core)?, ranks, request.cpus_per_rank),
        Bind::InTurn => topology.allowed.singly().into_iter().cycle().take(ranks).map(Some).collect(),
        Bind::To(span) => across_parts(request, span, topology, ranks)?,
        Bind::Cpus(listed) => {
            let listed = listed.iter().take(ranks);
            if let Some(denied) = listed.clone().find(|cpus| !cpus.is_subset(&topology.allowed)) {
                return Err(BindingError::Denied {
                    asked: denied.clone(),
                    allowed: topology.allowed.clone(),
                });
            }
            listed.cloned().map(Some).collect()
        }
        Bind::Slots(listed) => {
            let share = |slots: &Vec<Slot>| of_slots(slots, request, topology);
            let shares: Vec<Numbers> = listed.iter().take(ranks).map(share).collect::<Result<_, _>>()?;
            shares.into_iter().map(|cpus| (!cpus.is_empty()).then_some(cpus)).collect()
        }
    };
    shares.resize(ranks, None);
    Ok(shares)
}

/// Gives each rank whole cores if there are enough, else hardware threads, else leaves all unbound.
pub fn evenly(cores: &[Numbers], ranks: usize, most_cpus: Option<NonZeroUsize>) -> Shares {
    let threads: Vec<Numbers> = cores.iter().flat_map(Numbers::singly).collect();
    let units = if ranks <= cores.len() { cores } else { &threads };
    let share = |rank: usize| {
        let units = &units[rank * units.len() / ranks..(rank + 1) * units.len() / ranks];
        let cpus = units.iter().flat_map(|unit| unit.iter().copied());
        cpus.take(most_cpus.map_or(usize::MAX, NonZeroUsize::get)).collect()
    };
    (0..ranks).map(|rank| (ranks <= units.len()).then(|| share(rank))).collect()
}

/// The CPUs of cores that are given by logical number.
pub fn of_slots(slots: &[Slot], request: &Request, topology: &Topology) -> Result<Numbers, BindingError> {
    let unit = if request.count_threads { Object::Thread } else { Object::Core };
    let (packages, all_units) = (topology.cpus_of(&Object::Package)?, topology.cpus_of(&unit)?);
    let mut chosen = Vec::new();
    for Slot { package, cores } in slots {
        let (scope, within) = match *package {
            None => (&topology.allowed, String::new()),
            Some(index) => {
                let cpus =
                    packages.get(index).ok_or_else(|| BindingError::NoSuch(format!("socket {index}")))?;
                (cpus, format!(" in socket {index}"))
            }
        };
        let units: Vec<&Numbers> = all_units.iter().filter(|cpus| cpus.is_subset(scope)).collect();
        for &index in cores.clone().unwrap_or_else(|| (0..units.len()).collect()).iter() {
            chosen.push(
                *units.get(index).ok_or_else(|| BindingError::NoSuch(format!("{unit} {index}{within}")))?,
            );
        }
    }
    Ok(Numbers::union(chosen))
}

/// Ranks go to the parts of the node in turn, and each takes the next objects of its part.
fn across_parts(
    request: &Request,
    span: &Span,
    topology: &Topology,
    ranks: usize,
) -> Result<Shares, BindingError> {
    let (objects, width) = (topology.cpus_of(&span.object)?, span.count.get());
    let parts: Vec<Numbers> = match &request.map {
        Some(map) => topology.cpus_of(&map.object)?.chunks(map.count.get()).map(Numbers::union).collect(),
        None => vec![topology.allowed.clone()],
    };
    let objects_of = |part: &Numbers| {
        let mut inside: Vec<usize> =
            (0..objects.len()).filter(|&at| !objects[at].is_disjoint(part)).collect();
        if inside.len() < width {
            // A rank that is wider than its part spills into the following ones.
            let first = inside.first().copied().unwrap_or(0);
            inside = (first..first + width.min(objects.len())).map(|at| at % objects.len()).collect();
        }
        inside
    };
    let inside: Vec<Vec<usize>> = parts.iter().map(objects_of).collect();

    // A part sits out once it is full, until all are.
    let room =
        |part: usize| request.ranks_per_part.map_or((inside[part].len() / width).max(1), NonZeroUsize::get);
    let rounds = (0..parts.len()).map(room).max().unwrap_or(0);
    let turns: Vec<usize> = match request.ranks_per_part {
        Some(each) if request.fill => (0..ranks).map(|rank| rank / each % parts.len()).collect(),
        _ => {
            let lap = (0..rounds).flat_map(|round| (0..parts.len()).filter(move |&part| round < room(part)));
            lap.cycle().take(ranks).collect()
        }
    };

    // Parts with the same CPUs, such as two GPUs of one socket, share a cursor.
    let mut cursors: BTreeMap<&Numbers, usize> = BTreeMap::new();
    let take_next = |part: usize| {
        let (inside, cursor) = (&inside[part], cursors.entry(&parts[part]).or_default());
        let taken = (*cursor..*cursor + width).map(|at| inside[at % inside.len()]).collect();
        *cursor += width;
        taken
    };
    let mut taken: Vec<Vec<usize>> = turns.into_iter().map(take_next).collect();
    if request.fill {
        taken.sort();
    }
    Ok(taken.iter().map(|taken| Some(Numbers::union(taken.iter().map(|&at| &objects[at])))).collect())
}
