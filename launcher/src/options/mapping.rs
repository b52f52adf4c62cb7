//! `-map-by` and `-rank-by`, which speak both of hosts and of CPUs, and the binding request they add up to.

use std::{num::NonZeroUsize, path::PathBuf, str::FromStr};

use anyhow::{Error, Result, bail};
use obelia_proxy::binding::{Bind, GPU_LISTS, Gpus, Numbers, Object, Request, Span};

use super::{table, values};
use crate::surroundings::Surroundings;

/// The value of `-map-by`, in Hydra's or Open MPI's words.
#[derive(Clone, Debug, Default)]
pub struct MapBy {
    /// Hosts take one rank in turn.
    pub by_host: bool,
    /// The parts of a host that take one rank in turn.
    pub part: Option<Span>,
    /// `ppr`: the ranks of each part, or of each host if there are no parts.
    pub ranks_each: Option<u32>,
    pub rank_file: Option<PathBuf>,
    pub no_oversubscribe: bool,
    pub no_local: bool,
    cores_per_rank: Option<NonZeroUsize>,
    cores: Option<Numbers>,
    count_threads: bool,
}

impl FromStr for MapBy {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut map = Self::default();
        let mut policy = Vec::new();
        for field in text.split(':') {
            let (key, value) = field.split_once('=').unwrap_or((field, ""));
            match key.to_ascii_lowercase().as_str() {
                "pe" => map.cores_per_rank = Some(format!("core:{value}").parse::<Span>()?.count),
                "pe-list" => map.cores = Some(value.parse()?),
                "file" => map.rank_file = Some(value.into()),
                "hwtcpus" => map.count_threads = true,
                "nooversubscribe" => map.no_oversubscribe = true,
                "nolocal" => map.no_local = true,
                "" | "oversubscribe" | "corecpus" => {}
                other => policy.push(other.to_owned()),
            }
        }
        match policy.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            [] | ["slot" | "none"] => {}
            ["node"] => map.by_host = true,
            ["rankfile"] if map.rank_file.is_some() => {}
            ["ppr", ranks, ref object @ ..] if !object.is_empty() => {
                map.ranks_each = Some(values::slots(ranks)?);
                map.part =
                    Some(object.join(":").parse::<Span>()?).filter(|part| part.object != Object::Machine);
            }
            ["ppr" | "rankfile", ..] => bail!("expected ppr:N:OBJECT or rankfile:file=FILE"),
            _ => map.part = Some(policy.join(":").parse()?),
        }
        Ok(map)
    }
}

/// The value of `-rank-by`: how ranks are numbered once each has its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RankBy {
    /// Host by host.
    Slot,
    /// One of each host in turn.
    Node,
    /// Host by host, and along the CPUs.
    Fill,
    /// Host by host, and one of each part in turn.
    Span,
}

impl FromStr for RankBy {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        use RankBy::{Fill, Node, Slot, Span};
        let orders = [("slot", Slot), ("node", Node), ("fill", Fill), ("span", Span)];
        values::one_of(text, &orders).or_else(|unknown| match text.parse() {
            Ok(Object::Core | Object::Thread) => Ok(Fill),
            Ok(_) => Ok(Span),
            Err(_) => Err(unknown),
        })
    }
}

pub fn request(options: &table::Binding, surroundings: &Surroundings) -> Request {
    let map = options.map_by.clone().unwrap_or_default();
    let count_threads = options.use_hwthread_cpus || map.count_threads;
    let mut part = map.part;
    let bind = match (options.bind_to.clone(), map.cores_per_rank) {
        (bind @ (None | Some(Bind::To(_))), Some(count)) => {
            // Ranks of several cores follow one another; dealt to single cores they would overlap.
            part.take_if(|part| matches!(part.object, Object::Core | Object::Thread));
            let threads = count_threads || bind == Some(Bind::To(Object::Thread.into()));
            Bind::To(Span { object: if threads { Object::Thread } else { Object::Core }, count })
        }
        (Some(bind), _) => bind,
        (None, None) => part.clone().map_or(Bind::Evenly, Bind::To),
    };
    let ranks_per_part =
        part.as_ref().and(map.ranks_each).and_then(|ranks| NonZeroUsize::new(ranks as usize));
    let list = |name: &str| Some((name.to_owned(), surroundings.variable(name)?));
    let gpus = options.gpus_per_proc.or(options.gpu_subdevs_per_proc).map(|share| Gpus {
        per_rank: share.0.map(NonZeroUsize::from),
        tiles: options.gpu_subdevs_per_proc.is_some(),
        visible: GPU_LISTS.into_iter().filter_map(list).collect(),
    });
    Request {
        bind,
        map: part,
        ranks_per_part,
        fill: options.rank_by == Some(RankBy::Fill)
            || (ranks_per_part.is_some() && options.rank_by != Some(RankBy::Span)),
        cores: options.cpu_set.clone().or(map.cores),
        count_threads,
        cpus_per_rank: None,
        memory: options.membind.clone().unwrap_or_default(),
        gpus,
        report: options.report_bindings,
    }
}
