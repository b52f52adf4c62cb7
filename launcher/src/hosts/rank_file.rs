//! Open MPI's rank files: `rank 0=host slot=1:0-2`.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, Result, bail, ensure};
use obelia_proxy::binding::Slot;

use super::{Entry, HostList};
use crate::text_file::TextFile;

/// The host and the cores of each rank. `+n2` names a host of `known`.
pub fn read(path: &Path, known: &HostList) -> Result<Vec<(Entry, Vec<Slot>)>> {
    let known = known.distinct();
    let mut places: BTreeMap<usize, (Entry, Vec<Slot>)> = BTreeMap::new();
    TextFile::read(path)?.for_each_record(|words| {
        let words: Vec<(&str, &str)> =
            words.iter().map(|word| word.split_once('=').unwrap_or((word, ""))).collect();
        let (rank, host, slots) = match words[..] {
            [("rank", ""), (rank, host)] => (rank, host, ""),
            [("rank", ""), (rank, host), ("slot" | "slots", slots)] => (rank, host, slots),
            _ => bail!("expected a line such as: rank 0=host slot=1:0-2"),
        };
        let rank = rank.parse().ok().with_context(|| format!("'{rank}' is not a rank"))?;
        let [host] = Entry::parse(host, &known, &HostList::default())?
            .try_into()
            .ok()
            .context("a rank has one host")?;
        let slots = slots.split_terminator(';').map(str::parse).collect::<Result<_, _>>()?;
        ensure!(places.insert(rank, (host, slots)).is_none(), "rank {rank} has a line already");
        Ok(())
    })?;
    let missing = (0..places.len().max(1)).find(|rank| !places.contains_key(rank));
    missing.map_or(Ok(()), |rank| bail!("{} has no line for rank {rank}", path.display()))?;
    Ok(places.into_values().collect())
}
