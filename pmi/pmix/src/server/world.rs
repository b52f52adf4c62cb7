//! What libpmix must be told of a job.

use std::ops::Range;
use std::path::Path;

use obelia_pmi::NodeMap;

use crate::abi::key;
use crate::data::{Datum, Infos};

/// A job, as PMIx describes it to ranks.
#[derive(Clone, Debug)]
pub struct World {
    /// Its name.
    pub name: String,
    /// Where its ranks are.
    pub nodes: NodeMap,
    /// The number of our node, if the job has ranks on it.
    pub here: Option<u32>,
    /// The name of each node.
    pub hosts: Vec<String>,
    /// The ranks of each section of its command line.
    pub sections: Vec<Range<u32>>,
    /// `MPI_UNIVERSE_SIZE`, if it is set.
    pub universe_size: Option<u32>,
}

impl World {
    pub(super) fn facts(&self, directory: &Path) -> Infos {
        let size = self.nodes.size();
        let mut ranks_by_node: Vec<Vec<u32>> = vec![Vec::new(); self.hosts.len()];
        for (node, ranks) in self.nodes.runs() {
            ranks_by_node[node as usize].extend(ranks);
        }
        let used = || self.hosts.iter().zip(&ranks_by_node).filter(|(_, ranks)| !ranks.is_empty());
        let hosts: Vec<&str> = used().map(|(host, _)| host.as_str()).collect();
        let lists: Vec<String> = used().map(|(_, ranks)| list(ranks)).collect();

        let mut facts = Infos::default()
            .with(key::JOB_ID, Datum::text(&self.name))
            .with(key::JOB_SIZE, Datum::Number(size))
            .with(key::UNIVERSE_SIZE, Datum::Number(self.universe_size.unwrap_or(size)))
            .with(key::MAX_SIZE, Datum::Number(self.universe_size.unwrap_or(size)))
            .with(key::SECTION_COUNT, Datum::Number(self.sections.len() as u32))
            .with(key::NODE_NAMES, Datum::text(&hosts.join(",")))
            .with(key::RANKS_BY_NODE, Datum::text(&lists.join(";")))
            .with(key::PROCESS_MAPPING, Datum::text(&self.nodes.to_string()));
        if self.here.is_some() {
            let directory = directory.to_string_lossy();
            facts = facts
                .with(key::DIRECTORY, Datum::text(&directory))
                .with(key::JOB_DIRECTORY, Datum::text(&format!("{directory}/{}", self.name)));
        }
        for (node, (host, ranks)) in (0..).zip(used()) {
            for (local_rank, &rank) in (0..=u16::MAX).zip(ranks) {
                let appnum = self.sections.partition_point(|section| section.end <= rank);
                let about = Infos::default()
                    .with(key::RANK, Datum::Rank(rank))
                    .with(key::APPNUM, Datum::Number(appnum as u32))
                    .with(key::HOST_NAME, Datum::text(host))
                    .with(key::NODE_ID, Datum::Number(node))
                    .with(key::LOCAL_RANK, Datum::Short(local_rank))
                    .with(key::NODE_RANK, Datum::Short(local_rank));
                facts = facts.with(key::ABOUT_RANK, Datum::array(about));
            }
        }
        facts
    }
}

fn list(ranks: &[u32]) -> String {
    ranks.iter().map(u32::to_string).collect::<Vec<_>>().join(",")
}
