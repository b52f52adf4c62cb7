//! How the values of options are written.

use std::{num::NonZeroU8, ops::RangeInclusive, str::FromStr, time::Duration};

use anyhow::{Context, Error, Result, bail, ensure};

pub use crate::hosts::{checked_name as host_name, slots};
use crate::{
    placement::MAX_RANKS,
    plan::{Launcher, PmiProtocol, Stdin},
};

/// Each launcher, by the name that users give it.
pub const LAUNCHERS: [(&str, Launcher); 9] = [
    ("ssh", Launcher::Ssh),
    ("rsh", Launcher::Rsh),
    ("fork", Launcher::Fork),
    ("slurm", Launcher::Slurm),
    ("ll", Launcher::LoadLeveler),
    ("lsf", Launcher::Lsf),
    ("sge", Launcher::GridEngine),
    ("pbs", Launcher::Pbs),
    ("manual", Launcher::Manual),
];

/// Looks `text` up among the names of `choices`, in any case.
pub fn one_of<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T> {
    let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
    let names = || choices.iter().map(|&(name, _)| name).collect::<Vec<_>>().join(", ");
    Ok(chosen.with_context(|| format!("expected one of {}", names()))?.1)
}

/// As in Hydra, 0 and less stand for one rank a slot; they come out as 0.
pub fn ranks(text: &str) -> Result<u32> {
    let ranks = text.parse::<i64>().ok().filter(|&ranks| ranks <= MAX_RANKS.into());
    Ok(ranks.with_context(|| format!("expected a number of ranks up to the limit of {MAX_RANKS}"))?.max(0)
        as u32)
}

/// 0 and less come out as zero.
pub fn seconds(text: &str) -> Result<Duration> {
    const CENTURY: f64 = 100.0 * 365.0 * 86_400.0;
    let seconds = text.trim().parse::<f64>().ok().filter(|seconds| seconds.is_finite());
    Ok(Duration::from_secs_f64(seconds.context("expected a number of seconds")?.clamp(0.0, CENTURY)))
}

pub fn stdin(text: &str) -> Result<Stdin> {
    let named = || one_of(text, &[("all", Stdin::All), ("none", Stdin::Nobody)]).ok();
    text.parse().map(Stdin::Rank).ok().or_else(named).context("expected a rank, all or none")
}

pub fn launcher(text: &str) -> Result<Launcher> {
    ensure!(text != "persist", "Obelia has no persistent daemon; use ssh or a batch system");
    one_of(text, &LAUNCHERS)
}

pub fn protocol(text: &str) -> Result<PmiProtocol> {
    use PmiProtocol::{Auto, Pmi, Pmix};
    one_of(text, &[("auto", Auto), ("pmi", Pmi), ("pmi1", Pmi), ("pmi2", Pmi), ("pmix", Pmix)])
}

pub fn ports(text: &str) -> Result<RangeInclusive<u16>> {
    let bounds =
        text.split_once([':', '-', ',']).map(|(low, high)| (low.trim().parse(), high.trim().parse()));
    match bounds {
        Some((Ok(low), Ok(high))) if low <= high => Ok(low..=high),
        _ => bail!("expected a range of ports such as 50000:50100"),
    }
}

/// The value of `-usize`.
#[derive(Clone, Copy, Debug)]
pub enum UniverseSize {
    Slots,
    Infinite,
    Ranks(u32),
}

impl FromStr for UniverseSize {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let named = || one_of(text, &[("system", Self::Slots), ("infinite", Self::Infinite)]).ok();
        slots(text)
            .map(Self::Ranks)
            .ok()
            .or_else(named)
            .context("expected a number of ranks, system or infinite")
    }
}

/// The value of `-gpus-per-proc`: a number, or none for an equal share.
#[derive(Clone, Copy, Debug)]
pub struct GpuShare(pub Option<NonZeroU8>);

impl FromStr for GpuShare {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let count = (!text.eq_ignore_ascii_case("auto")).then(|| text.parse()).transpose();
        count.map(Self).ok().context("expected a number from 1 to 255, or auto")
    }
}
