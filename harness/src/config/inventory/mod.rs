//! The inventory, which says where to test: hosts, their MPI installs and clusters.
//!
//! `read` reads the file, with `cluster`, `build` and `benchmarks` for those entries, and `keys` lists its keys.
//! `ranges` expands `node[1-4]`, `hostfile` reads a launcher's hostfile, and `addresses` checks names and paths.
//! `current_job` reads the batch job that the harness runs in.

mod addresses;
mod benchmarks;
mod build;
mod cluster;
mod current_job;
mod hostfile;
mod keys;
mod packages;
mod ranges;
mod read;

use std::iter::repeat_n;
use std::sync::Arc;
use std::time::Duration;

use camino::Utf8PathBuf;
use itertools::Itertools;

pub use benchmarks::Benchmarks;
pub use build::revision;
pub use keys::schema;
pub use ranges::expand as names_in;
pub use read::load;

use crate::model::{BenchmarkSource, Install};
use crate::schedulers::{CurrentJob, Queue, Scheduler};

/// The most memory that the hosts' entries may take, once ranges and a scheduler's nodes are expanded.
const MAX_BYTES: usize = 256 << 20;

/// An inventory file, read and checked.
#[derive(Clone, Debug, Default)]
pub struct Inventory {
    pub hosts: Vec<Host>,
    pub clusters: Vec<Cluster>,
    pub benchmarks: Benchmarks,
}

/// One host, as the inventory describes it.
#[derive(Clone, Debug, Default)]
pub struct Host {
    pub name: String,
    /// `None` for this machine.
    pub ssh: Option<Ssh>,
    /// Its name in a launcher's host list.
    pub address: Option<String>,
    pub slots: Option<u32>,
    /// The number in a hostfile's `host:4`, if its slots come from there.
    pub count_after_colon: Option<u32>,
    pub workdir: Option<String>,
    pub setup: Option<String>,
    /// For each step of its survey.
    pub survey_timeout: Option<Duration>,
    pub tags: Vec<String>,
    /// For every install: its own, and then the inventory's.
    pub benchmarks: Vec<BenchmarkSource>,
    /// `None` to discover them.
    pub installs: Option<Vec<Install>>,
    /// It is a scheduler's login host or one of its nodes, so it runs only its cluster's cases.
    pub is_scheduled: bool,
}

/// How ssh reaches a host.
#[derive(Clone, Debug)]
pub struct Ssh {
    pub destination: String,
    /// A hostfile's. ssh takes no IPv6 address in a URL, so it cannot be part of the destination.
    pub port: Option<u16>,
    pub config: Option<Utf8PathBuf>,
}

/// Hosts that can run one job together.
#[derive(Clone, Debug)]
pub struct Cluster {
    pub name: String,
    /// Indices into [`Inventory::hosts`]. Under a scheduler they stand for the
    /// nodes of an allocation that is yet to be made.
    pub hosts: Vec<usize>,
    /// The command with which a launcher reaches the other hosts. Empty for its own choice.
    pub node_ssh: Vec<String>,
    /// Why the launcher may fail to log in to the other hosts.
    pub warning: Option<String>,
    pub batch: Option<Batch>,
}

/// How a cluster gets its nodes from a batch scheduler.
#[derive(Clone, Debug)]
pub struct Batch {
    /// An index into [`Inventory::hosts`].
    pub login: usize,
    pub source: NodeSource,
    /// The nodes that a new allocation is to have, if the scheduler can grant them.
    pub wanted: Vec<String>,
    /// How many nodes the widest case needs.
    pub needed: usize,
}

/// Where an allocation comes from.
#[derive(Clone, Debug)]
pub enum NodeSource {
    /// The harness asks for one.
    Queue(Arc<dyn Queue>),
    /// It runs inside one, or else this says why it cannot tell. Many commands read an inventory and need no nodes.
    Current(Result<CurrentJob, String>),
}

impl Batch {
    /// How many nodes it has, or asks for, however narrow the cases are.
    fn width(&self) -> u32 {
        match &self.source {
            NodeSource::Queue(queue) => queue.width(),
            NodeSource::Current(job) => job.as_ref().map_or(1, |job| job.nodes.len() as u32),
        }
    }
}

impl Cluster {
    pub fn scheduler(&self) -> Option<&dyn Scheduler> {
        match &self.batch.as_ref()?.source {
            NodeSource::Queue(queue) => Some(&**queue),
            NodeSource::Current(job) => Some(&*job.as_ref().ok()?.scheduler),
        }
    }

    /// Whether its launchers log in to the other nodes.
    pub fn uses_ssh(&self) -> bool {
        self.scheduler().is_none_or(Scheduler::uses_ssh)
    }
}

impl Inventory {
    pub fn this_machine() -> Self {
        Self { hosts: vec![Host { name: "here".into(), ..Host::default() }], ..Self::default() }
    }

    pub fn cluster(&self, name: &str) -> Option<&Cluster> {
        self.clusters.iter().find(|cluster| cluster.name == name)
    }

    /// Gives each batch cluster its own width in nodes, and at least `count`. They take their settings from its login
    /// host. A node has the same index whatever the count, so a smaller job can use a larger one's sessions.
    pub fn with_batch_nodes(mut self, count: u32) -> Result<Self, String> {
        let batches = self.clusters.iter().enumerate();
        let batches = batches.filter_map(|(index, it)| Some((index, it.batch.as_ref()?)));
        let batches = batches.map(|(index, it)| (index, it.login, it.width())).collect_vec();
        let bytes = batches.iter().map(|&(_, login, width)| {
            self.hosts[login].bytes().saturating_mul(width.max(count) as usize)
        });
        check_size(bytes.fold(0, usize::saturating_add))?;

        let own = batches.iter().flat_map(|batch| repeat_n(batch, batch.2 as usize));
        let more = (1..=count).flat_map(|number| batches.iter().filter(move |it| it.2 < number));
        for &(cluster, login, _) in own.chain(more) {
            let cluster = &mut self.clusters[cluster];
            cluster.hosts.push(self.hosts.len());
            let name = format!("node {} of {}", cluster.hosts.len(), cluster.name);
            self.hosts.push(Host { name, address: None, ..self.hosts[login].clone() });
        }
        Ok(self)
    }

    /// Whether a host runs cases by itself.
    pub fn stands_alone(&self, host: usize) -> bool {
        !self.hosts[host].is_scheduled
    }
}

fn check_size(bytes: usize) -> Result<(), String> {
    let why = "written out for each host and node, the inventory is past the limit";
    if bytes > MAX_BYTES { Err(format!("{why} of {} MiB", MAX_BYTES >> 20)) } else { Ok(()) }
}

impl Host {
    /// About how much memory it takes.
    fn bytes(&self) -> usize {
        format!("{self:?}").len()
    }

    /// A warning if the count in a hostfile's `host:2222` was probably meant as a port.
    pub fn doubt_about_slots(&self, processors: u32) -> Option<String> {
        let is_like_a_port =
            |count: &u32| *count > processors && (*count == 22 || count / 8 > processors);
        let (name, count) = (&self.name, self.count_after_colon.filter(is_like_a_port)?);
        Some(format!(
            "`{name}:{count}` in the hostfile means {count} slots, but the host's processor count is {processors}; \
             for a port, write `{name} port={count}`"
        ))
    }

    /// The install of this name, if the inventory declares it.
    pub fn install(&self, name: &str) -> Option<&Install> {
        self.installs.iter().flatten().find(|install| install.name == name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_examples_are_inventories() {
        let folder = Utf8PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../inventory/examples");
        let files: Vec<_> = folder.read_dir_utf8().unwrap().map(Result::unwrap).collect();
        assert!(!files.is_empty());
        for file in files {
            load(file.path(), &folder).unwrap_or_else(|mistake| panic!("{mistake}"));
        }
    }
}
