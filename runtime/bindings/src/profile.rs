//! The time spent in each MPI function, which rank 0 prints at the end when `OBELIA_PROFILE` is on.

use std::{
    cell::Cell,
    sync::{
        OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use obelia_mpi::{Class, Comm, Error, Result};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::entry::TIMED;

static IS_ON: AtomicBool = AtomicBool::new(false);
static START: OnceLock<Instant> = OnceLock::new();
/// For each function of [`TIMED`], its calls and their nanoseconds.
static TALLIES: [[AtomicU64; 2]; TIMED.len()] = [const { [const { AtomicU64::new(0) }; 2] }; TIMED.len()];

thread_local! {
    /// A call from a callback is part of the call that runs the callback.
    static IS_TIMING: Cell<bool> = const { Cell::new(false) };
}

/// Starts timing, if the user asked for it.
pub(crate) fn start() -> Result<()> {
    let setting = obelia_settings::reports::PROFILE.get();
    if setting.map_err(|why| Error::new(Class::Other, why.to_string()))?.0 {
        START.get_or_init(Instant::now);
        IS_ON.store(true, Relaxed);
    }
    Ok(())
}

/// All that a call pays when there is no profile.
#[inline(always)]
pub(crate) fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

/// Times a call until it is dropped.
pub(crate) struct Stopwatch {
    function: usize,
    began: Instant,
}

impl Stopwatch {
    /// `function` is an index into [`TIMED`].
    #[inline(never)]
    pub(crate) fn start(function: usize) -> Option<Self> {
        (!IS_TIMING.replace(true)).then(|| Self { function, began: Instant::now() })
    }
}

impl Drop for Stopwatch {
    #[inline(never)]
    fn drop(&mut self) {
        let [calls, nanoseconds] = &TALLIES[self.function];
        nanoseconds.fetch_add(self.began.elapsed().as_nanos() as u64, Relaxed);
        calls.fetch_add(1, Relaxed);
        IS_TIMING.set(false);
    }
}

/// The calls of one function by some ranks, in nanoseconds.
#[repr(C)]
#[derive(Clone, Copy, FromBytes, Immutable, IntoBytes)]
struct Spread {
    calls: u64,
    sum: u64,
    /// A rank's time, and that rank.
    least: [u64; 2],
    most: [u64; 2],
}

impl Spread {
    fn of_rank(rank: u32, [calls, time]: [u64; 2]) -> Self {
        Self { calls, sum: time, least: [time, rank.into()], most: [time, rank.into()] }
    }

    fn merge(self, other: Self) -> Self {
        let (least, most) = (self.least.min(other.least), self.most.max(other.most));
        Self { calls: self.calls + other.calls, sum: self.sum + other.sum, least, most }
    }

    fn row(self, name: &str, ranks: u32, wall: Self) -> String {
        let seconds = |nanoseconds: u64| Duration::from_nanos(nanoseconds).as_secs_f64();
        let extreme = |[time, rank]: [u64; 2]| format!("{:>12.6}{rank:>7}", seconds(time));
        let (mean, share) = (seconds(self.sum / u64::from(ranks)), 100.0 * self.sum as f64 / wall.sum as f64);
        format!(
            "{name:<34}{:>12}{share:>7.1}%{mean:>12.6}{}{}\n",
            self.calls,
            extreme(self.least),
            extreme(self.most)
        )
    }
}

/// Ends the profile and prints it, together with all other ranks.
pub(crate) fn report(world: &Comm) -> Result<()> {
    let Some(start) = START.get().filter(|_| IS_ON.swap(false, Relaxed)) else { return Ok(()) };
    let mut tallies: Vec<[u64; 2]> =
        TALLIES.iter().map(|tally| tally.each_ref().map(|it| it.load(Relaxed))).collect();
    let total: [u64; 2] = [0, 1].map(|column| tallies.iter().map(|tally| tally[column]).sum());
    tallies.extend([total, [0, start.elapsed().as_nanos() as u64]]);
    let mut spreads: Vec<Spread> =
        tallies.into_iter().map(|tally| Spread::of_rank(world.rank(), tally)).collect();
    world.allreduce_slice(&mut spreads, Spread::merge)?;
    if let (0, [functions @ .., total, wall]) = (world.rank(), &spreads[..]) {
        eprint!("{}", table(functions, *total, *wall, world.size()));
    }
    Ok(())
}

fn table(functions: &[Spread], total: Spread, wall: Spread, ranks: u32) -> String {
    let mut called: Vec<(&&str, &Spread)> =
        TIMED.iter().zip(functions).filter(|(_, it)| it.calls > 0).collect();
    called.sort_by_key(|(_, spread)| std::cmp::Reverse(spread.sum));
    format!(
        "obelia: seconds in MPI for each of {ranks} ranks, out of {:.6} between MPI_Init and MPI_Finalize\n\
         {:<34}{:>12}{:>8}{:>12}{:>12}{:>7}{:>12}{:>7}\n{}{}",
        Duration::from_nanos(wall.sum / u64::from(ranks)).as_secs_f64(),
        "function",
        "calls",
        "share",
        "mean",
        "least",
        "rank",
        "most",
        "rank",
        called.iter().map(|(name, spread)| spread.row(name, ranks, wall)).collect::<String>(),
        total.row("all", ranks, wall),
    )
}
