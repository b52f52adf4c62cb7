//! Host lists and host files, in Hydra's and Open MPI's dialects.

pub mod ranges;
pub mod rank_file;

use std::{
    collections::{HashMap, HashSet},
    net::Ipv6Addr,
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use obelia_proxy::binding::Bind;

use crate::{placement::MAX_RANKS, text_file::TextFile};

/// Six times the nodes of the largest machines.
pub const MAX_HOSTS: usize = 1_000_000;
/// What DNS allows.
const MAX_NAME_BYTES: usize = 255;

/// One mention of a host. A host that is mentioned again gets ranks at each of its places.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entry {
    pub name: String,
    pub slots: Option<u32>,
    /// The ranks that it never exceeds, even when the list starts over.
    pub max_slots: Option<u32>,
    pub user: Option<String>,
    pub port: Option<u16>,
    pub bind: Option<Bind>,
}

impl Entry {
    pub fn named(name: String) -> Self {
        Self { name, ..Self::default() }
    }

    pub fn slots(&self) -> u32 {
        self.slots.or(self.max_slots).unwrap_or(1)
    }

    /// Reads `[user@]names[:slots]`, or `+nK` and `+e[:COUNT]` for hosts of `known`: the one at an index,
    /// and those that `listed` lacks.
    fn parse(item: &str, known: &[&Self], listed: &HostList) -> Result<Vec<Self>> {
        let (user, rest) = item.rsplit_once('@').map_or((None, item), |(user, rest)| (Some(user), rest));
        let (names, count) = match rest.rsplit_once(':') {
            Some((names, count)) if ipv6(rest).is_none() => (names, Some(slots(count)?)),
            _ => (rest, None),
        };
        if names == "+e" {
            let taken: HashSet<&String> = listed.entries.iter().map(|entry| &entry.name).collect();
            let free: Vec<&Self> =
                known.iter().copied().filter(|entry| !taken.contains(&entry.name)).collect();
            let wanted = free.get(..count.map_or(free.len(), |count| count as usize));
            let wanted = wanted.with_context(|| format!("{item}: only {} hosts are unused", free.len()))?;
            return Ok(wanted.iter().copied().cloned().collect());
        }
        if let Some(index) = names.strip_prefix("+n") {
            let entry = index.parse().ok().and_then(|index: usize| known.get(index).copied());
            let entry =
                entry.with_context(|| format!("{names}: there are {} hosts to count from 0", known.len()))?;
            return Ok(vec![Self { slots: count.or(entry.slots), ..entry.clone() }]);
        }
        let user = user.map(checked_user).transpose()?;
        let names =
            ipv6(names).map_or_else(|| ranges::expand(names), |address| Ok(vec![address.to_owned()]))?;
        let entry =
            |name: &String| Ok(Self { slots: count, user: user.clone(), ..Self::named(checked_name(name)?) });
        names.iter().map(entry).collect()
    }

    /// Applies a `key=value` of a host file.
    fn set(&mut self, setting: &str) -> Result<()> {
        let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
        match key.to_ascii_lowercase().replace('-', "_").as_str() {
            "slots" | "cpu" | "count" => self.slots = Some(slots(value)?),
            "max_slots" | "slots_max" | "max_cpu" | "cpu_max" | "max_count" | "count_max" => {
                self.max_slots = Some(slots(value)?);
            }
            "user" | "username" | "user_name" => self.user = Some(checked_user(value)?),
            "port" => {
                self.port = Some(value.parse().ok().with_context(|| format!("'{value}' is not a port"))?)
            }
            "binding" => self.bind = Some(value.parse()?),
            _ => bail!(
                "expected slots=, max_slots=, user=, port= or binding= after the host, not '{setting:.80}'"
            ),
        }
        Ok(())
    }
}

/// Hosts in the order in which they get ranks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HostList {
    pub entries: Vec<Entry>,
}

impl HostList {
    /// Reads `a:2,b,n[1-4]`. Relative names count in `known`.
    pub fn parse(text: &str, known: &Self) -> Result<Self> {
        let mut list = Self::default();
        // Each of thousands of sections may name a host, so `known` is not gone through for nothing.
        list.add(text, &[], &if text.contains('+') { known.distinct() } else { Vec::new() })?;
        ensure!(!list.entries.is_empty(), "it names no host");
        Ok(list)
    }

    /// Reads a host file. Relative names count in `known`.
    pub fn read(path: &Path, known: &Self) -> Result<Self> {
        let (mut list, known) = (Self::default(), known.distinct());
        TextFile::read(path)?.for_each_record(|words| list.add(&words[0], &words[1..], &known))?;
        ensure!(!list.entries.is_empty(), "{} names no host", path.display());
        Ok(list)
    }

    fn add(&mut self, items: &str, settings: &[String], known: &[&Entry]) -> Result<()> {
        for item in ranges::items(items) {
            for mut entry in Entry::parse(item, known, self)? {
                settings.iter().try_for_each(|setting| entry.set(setting))?;
                let (slots, most) = (entry.slots(), entry.max_slots.unwrap_or(u32::MAX));
                ensure!(slots <= most, "{} has {slots} slots, but max_slots={most}", entry.name);
                self.push(entry)?;
            }
        }
        Ok(())
    }

    /// Adds an entry. A host that follows itself, as in a PBS node file, only gains slots.
    pub fn push(&mut self, entry: Entry) -> Result<()> {
        match self.entries.last_mut() {
            Some(last) if Entry { slots: last.slots, ..entry.clone() } == *last => {
                last.slots = Some(last.slots().saturating_add(entry.slots()));
            }
            _ => self.entries.push(entry),
        }
        ensure!(self.entries.len() <= MAX_HOSTS, "the list is past the limit of {MAX_HOSTS} hosts");
        Ok(())
    }

    pub fn slots(&self) -> u64 {
        self.entries.iter().map(|entry| u64::from(entry.slots())).sum()
    }

    /// The first mention of each host.
    pub fn distinct(&self) -> Vec<&Entry> {
        let mut seen = HashSet::new();
        self.entries.iter().filter(|entry| seen.insert(&entry.name)).collect()
    }

    /// Fills in what this list leaves unsaid of its hosts and `other` says.
    pub fn with_details_from(mut self, other: &Self) -> Self {
        let details: HashMap<&String, &Entry> =
            other.entries.iter().rev().map(|entry| (&entry.name, entry)).collect();
        for entry in &mut self.entries {
            let Some(&known) = details.get(&entry.name) else { continue };
            let (slots, user) =
                (entry.slots.or(known.slots), entry.user.take().or_else(|| known.user.clone()));
            *entry = Entry { slots, user, ..known.clone() };
        }
        self
    }
}

pub fn slots(text: &str) -> Result<u32> {
    let count = text.parse().ok().filter(|count| (1..=MAX_RANKS).contains(count));
    count.with_context(|| format!("expected a number from 1 to {MAX_RANKS}, not '{text:.80}'"))
}

/// The address in `::1`, `[::1]` or `fe80::1%eth0`.
fn ipv6(text: &str) -> Option<&str> {
    let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
    let (address, zone) = bare.split_once('%').unwrap_or((bare, "none"));
    (address.parse::<Ipv6Addr>().is_ok() && is_plain_word(zone)).then_some(bare)
}

/// Whether neither ssh nor a shell can take `text` for anything but a name.
fn is_plain_word(text: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    (1..=MAX_NAME_BYTES).contains(&text.len()) && !text.starts_with('-') && text.bytes().all(is_plain)
}

const PLAIN_WORD: &str = "use letters, digits, '.', '_' and '-', and no '-' first";

pub fn checked_name(name: &str) -> Result<String> {
    let checked = ipv6(name).or(is_plain_word(name).then_some(name)).map(str::to_owned);
    checked.with_context(|| format!("{:?} is not a host name: {PLAIN_WORD}", format!("{name:.80}")))
}

/// Directory services give names of the form `user@domain`.
fn checked_user(user: &str) -> Result<String> {
    ensure!(
        user.split('@').all(is_plain_word),
        "{:?} is not a user name: {PLAIN_WORD}",
        format!("{user:.80}")
    );
    Ok(user.to_owned())
}
