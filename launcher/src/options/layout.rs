//! Decides which hosts a job has and which of them runs each rank.

use std::{borrow::Cow, cmp::Reverse, path::Path};

use anyhow::{Context, Result, ensure};
use obelia_pmi::NodeMap;
use obelia_proxy::binding::{self, Bind, Request};

use super::{
    layers::Options,
    mapping::{MapBy, RankBy},
    table::{self, Local},
};
use crate::{
    hosts::{Entry, HostList, rank_file},
    placement::{self, Dealer, Roster},
    surroundings::Surroundings,
};

/// The hosts, and the ranks on them.
pub struct Layout<'a> {
    pub roster: Roster<'a>,
    /// The host of each rank, by its place in the roster.
    pub hosts_of_ranks: Vec<u32>,
    /// The ranks of each section.
    pub counts: Vec<u32>,
}

struct Placer<'a> {
    options: &'a table::Placement,
    map: MapBy,
    rank_by: Option<RankBy>,
    request: &'a Request,
    /// The hosts of sections that name none.
    given: HostList,
    surroundings: &'a Surroundings,
}

pub fn decide<'a>(
    options: &'a Options,
    allocation: Option<HostList>,
    request: &'a Request,
    surroundings: &'a Surroundings,
) -> Result<Layout<'a>> {
    let (global, sections) = (&options.global, &options.sections);
    let names_hosts = |local: &&Local| local.hostfile.is_some() || !local.hosts.is_empty();
    let first_named = sections.iter().map(|(local, _)| local).find(names_hosts);
    let given = match &global.placement.default_hostfile {
        Some(path) if first_named.is_none() => HostList::read(path, &allocation.unwrap_or_default())?,
        _ => allocation.unwrap_or_default(),
    };
    let map = global.binding.map_by.clone().unwrap_or_default();
    let placer = Placer {
        options: &global.placement,
        map,
        rank_by: global.binding.rank_by,
        request,
        given,
        surroundings,
    };

    let mut layout =
        Layout { roster: Roster::new(request, surroundings), hosts_of_ranks: Vec::new(), counts: Vec::new() };
    let wanted = |local: &Local| local.ranks.filter(|&ranks| ranks > 0);
    let mut list = placer.hosts_of(first_named)?;
    if let Some(path) = global.placement.rankfile.as_ref().or(placer.map.rank_file.as_ref()) {
        let counts: Vec<Option<u32>> = sections.iter().map(|(local, _)| wanted(local)).collect();
        return placer.by_rank_file(path, &list, &counts, layout);
    }

    let mut dealer = placer.dealer(&list, &mut layout.roster);
    let mut named_by = first_named;
    for (local, _) in sections {
        // A list that is repeated, as a config file's is for each section, goes on where it was.
        let is_repeated = |last: &Local| (&last.hosts, &last.hostfile) == (&local.hosts, &local.hostfile);
        if names_hosts(&local) && !named_by.is_some_and(is_repeated) {
            named_by = Some(local);
            list = placer.hosts_of(named_by)?;
            dealer = placer.dealer(&list, &mut layout.roster);
        }
        let count = wanted(local).map_or_else(|| list.slots(), u64::from);
        placement::check_size(layout.hosts_of_ranks.len() as u64 + count)?;
        let mut hosts = dealer.deal(count as usize)?;
        match placer.rank_by {
            Some(RankBy::Node) => placement::number_across_hosts(&mut hosts),
            Some(_) => hosts.sort(),
            None => {}
        }
        layout.hosts_of_ranks.append(&mut hosts);
        layout.counts.push(count as u32);
    }
    if let Some(text) = &global.placement.rankmap {
        layout.hosts_of_ranks = by_rank_map(text, &layout).context("-rankmap")?;
    }
    if global.placement.nooversubscribe || placer.map.no_oversubscribe {
        layout.roster.check_slots(&layout.hosts_of_ranks)?;
    }
    Ok(layout)
}

impl Placer<'_> {
    /// The hosts that a section names or else is given, with their final slots.
    fn hosts_of(&self, section: Option<&Local>) -> Result<HostList> {
        let mut list = Cow::Borrowed(&self.given);
        if let Some(path) = section.and_then(|local| local.hostfile.as_ref()) {
            list = Cow::Owned(HostList::read(path, &list)?);
        }
        if let Some(local) = section.filter(|local| !local.hosts.is_empty()) {
            let text = local.hosts.join(",");
            let named = HostList::parse(&text, &list).with_context(|| format!("-hosts {text:.200}"))?;
            list = Cow::Owned(if local.hostfile.is_some() { named.with_details_from(&list) } else { named });
        }
        let mut list = list.into_owned();
        if list.entries.is_empty() {
            // One rank by default, but a limit on slots is a limit on this machine's CPUs.
            let is_limited = self.options.nooversubscribe || self.map.no_oversubscribe;
            let cpus = || binding::count(self.request, &binding::Object::Thread);
            let slots = is_limited.then(cpus).transpose()?.map(|cpus| cpus as u32);
            list.push(Entry { slots, ..Entry::named(self.surroundings.host_name.clone()) })?;
        }
        if self.options.skip_launch_node || self.map.no_local {
            list.entries.retain(|entry| !self.surroundings.is_this_host(&entry.name));
            ensure!(!list.entries.is_empty(), "no host is left once this one is skipped");
        }
        if let Some(slots) = self.slots_of_every_host()? {
            list.entries.iter_mut().for_each(|entry| entry.slots = Some(slots));
        }
        match &self.options.order_nodes {
            Some(order) if order.eq_ignore_ascii_case("ascending") => list.entries.sort_by_key(Entry::slots),
            Some(_) => list.entries.sort_by_key(|entry| Reverse(entry.slots())),
            None => {}
        }
        Ok(list)
    }

    /// For `ppr`, every host is taken to have as many parts as this one.
    fn slots_of_every_host(&self) -> Result<Option<u32>> {
        let parts = match self.map.part.as_ref().filter(|_| self.map.ranks_each.is_some()) {
            Some(part) => binding::count(self.request, &part.object)?.div_ceil(part.count.get()) as u32,
            None => 1,
        };
        let by_part = self.map.ranks_each.map(|ranks| ranks.saturating_mul(parts));
        Ok(self.options.ppn.or(self.options.pernode.then_some(1)).or(by_part))
    }

    fn dealer(&self, list: &HostList, roster: &mut Roster) -> Dealer {
        Dealer::new(list, roster, self.map.by_host)
    }

    fn by_rank_file<'a>(
        &self,
        path: &Path,
        list: &HostList,
        wanted: &[Option<u32>],
        mut layout: Layout<'a>,
    ) -> Result<Layout<'a>> {
        let mut places = rank_file::read(path, list)?;
        layout.counts = wanted.iter().map(|ranks| ranks.unwrap_or(places.len() as u32)).collect();
        let size: u64 = layout.counts.iter().copied().map(u64::from).sum();
        ensure!(size <= places.len() as u64, "{} has no line for rank {}", path.display(), places.len());
        places.truncate(size as usize);

        let (hosts, slots): (Vec<Entry>, Vec<_>) = places.into_iter().unzip();
        let one_slot_each = hosts.into_iter().map(|entry| Entry { slots: Some(1), ..entry });
        let hosts = HostList { entries: one_slot_each.collect() }.with_details_from(list);
        layout.hosts_of_ranks = hosts.entries.iter().map(|entry| layout.roster.enroll(entry)).collect();
        let mut slots_of_hosts = vec![Vec::new(); layout.roster.hosts.len()];
        for (&host, slots) in layout.hosts_of_ranks.iter().zip(slots) {
            slots_of_hosts[host as usize].push(slots);
        }
        for (host, slots) in layout.roster.hosts.iter_mut().zip(slots_of_hosts) {
            host.binding = Some(Request { bind: Bind::Slots(slots), ..self.request.clone() });
        }
        Ok(layout)
    }
}

fn by_rank_map(text: &str, layout: &Layout) -> Result<Vec<u32>> {
    let text = if text.starts_with("(vector") { text.to_owned() } else { format!("(vector,{text})") };
    let map = NodeMap::parse(&text, layout.hosts_of_ranks.len() as u32)?;
    let hosts = layout.roster.hosts.len();
    ensure!(
        map.count() as usize <= hosts,
        "it names host {}, but the last is {}",
        map.count() - 1,
        hosts - 1
    );
    Ok((0..map.size()).map(|rank| map.node_of(rank)).collect())
}
