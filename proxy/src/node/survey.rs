//! Looks at the node's ranks from outside, with no debugger: in `/proc`, and at the notices that ranks of our
//! runtime post in the segment when they have waited long.

use std::{
    collections::BTreeSet,
    process::{Command, Stdio},
    time::{Duration, SystemTime},
};

use nix::unistd::Pid;
use obelia_segment::notice::Posted;

use super::{Berth, Ranks};
use crate::control::{Life, Sighting, Up, Vitals};
use crate::process::{descendants, stat::Stat};

/// A wait that has lasted this long may be part of a deadlock, and is worth a survey of the whole job.
const SUSPICIOUS: Duration = Duration::from_secs(2);

impl Ranks {
    /// Tells `mpiexec` if a rank has come to wait suspiciously long since the last call.
    pub fn look_for_long_waits(&mut self) {
        let mut has_news = false;
        for Berth { segment, crew, told_waits, .. } in self.berths.values_mut() {
            let Some(segment) = segment.as_ref().map(|host| host.segment()) else { continue };
            told_waits.resize(crew.ranks().len(), 0);
            for (index, told) in told_waits.iter_mut().enumerate() {
                let untold = segment.notice_number(index).filter(|number| number != told);
                if let Some(posted) = untold.and_then(|_| segment.posted(index))
                    && waited(&posted) >= SUSPICIOUS
                {
                    (*told, has_news) = (posted.number, true);
                }
            }
        }
        self.outbox.extend(has_news.then_some(Up::LongWait));
    }

    /// Says which ranks have come to a halt by opening the terminal, as for a password, since they cannot.
    pub fn look_for_terminal_stops(&mut self) {
        let stopped = std::iter::from_fn(descendants::next_stopped_by_terminal);
        let ranks = stopped.filter_map(|pid| Some(&self.started[*self.running.get(&pid)?]));
        let rank = ranks.filter(|rank| !rank.shares_terminal).map(|rank| rank.origin.rank).min();
        let why = "it used the terminal, which only the rank that gets standard input may do";
        self.outbox.extend(rank.map(|rank| Up::Notice(format!("mpiexec: rank {rank} is stopped: {why}"))));
    }

    /// Names the children, other than `commands`, that outlive all ranks and are about to be killed. They may
    /// be in the middle of writing somebody's results.
    pub fn name_leftovers(&mut self, commands: &[Pid]) {
        let leftovers = descendants::children().into_iter().filter(|pid| !commands.contains(pid));
        let names: BTreeSet<String> = leftovers.filter_map(Stat::of).map(|stat| stat.name).collect();
        if self.running.is_empty() && !names.is_empty() && !self.setup.output.quiet {
            let (host, names) = (&self.node.host.name, Vec::from_iter(names).join(", "));
            self.outbox
                .push_back(Up::Notice(format!("mpiexec: killed what ranks left running on {host}: {names}")));
        }
    }

    /// Describes every rank of the node.
    pub(super) fn survey(&mut self, round: u64) {
        for (&world, berth) in &self.berths {
            let sight =
                |(index, rank): (usize, u32)| Sighting { world, rank, life: self.life(berth, index, rank) };
            let sightings = berth.crew.ranks().enumerate().map(sight).collect();
            self.outbox.push_back(Up::Sighted(round, sightings));
        }
    }

    /// Has a debugger print the stack of every rank.
    pub(super) fn show_stacks(&mut self) {
        for rank in &self.started {
            let heading = format!("mpiexec: the stack of rank {} on {}:", rank.origin.rank, rank.origin.host);
            self.outbox.extend(rank.pid.map(|pid| Up::Notice(heading + &stack(pid))));
        }
    }

    fn life(&self, berth: &Berth, index: usize, rank: u32) -> Life {
        let Some(process) = berth.indices.get(&rank).map(|&index| &self.started[index]) else {
            return Life::Unborn;
        };
        let Some((pid, stat)) = process.pid.and_then(|pid| Some((pid, Stat::of(pid)?))) else {
            return Life::Over;
        };
        let posted = berth.segment.as_ref().and_then(|host| host.segment().posted(index));
        Life::Alive(Box::new(Vitals {
            pid: pid.as_raw(),
            state: stat.state,
            age: process.started.elapsed(),
            cpu: stat.cpu,
            resident_kib: stat.resident_kib,
            stage: berth.crew.stage(rank),
            is_in_barrier: berth.crew.is_in_barrier(rank),
            is_ours: berth.segment.is_some(),
            wait: posted.map(|posted| (waited(&posted), posted)),
        }))
    }
}

/// By this node's clock, which is the one that the rank used.
fn waited(posted: &Posted) -> Duration {
    SystemTime::now().duration_since(posted.notice.since).unwrap_or_default()
}

/// Indented lines.
fn stack(pid: Pid) -> String {
    let mut debugger = Command::new("timeout");
    debugger.args("-k1 5 gdb -nx -batch -p".split(' ')).arg(pid.to_string());
    let said = match debugger.args(["-ex", "thread apply all backtrace"]).stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => output.stdout,
        Ok(output) => output.stderr,
        Err(error) => format!("cannot run gdb: {error}").into_bytes(),
    };
    let said = String::from_utf8_lossy(&said);
    said.lines().filter(|line| !line.is_empty()).flat_map(|line| ["\n    ", line]).collect()
}
