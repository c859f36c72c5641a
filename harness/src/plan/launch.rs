//! A job's command line on given nodes.

use std::sync::Arc;

use itertools::Itertools;

use super::PlanContext;
use crate::config::inventory::Cluster;
use crate::config::scenario::Program;
use crate::model::{HostFacts, InstallFacts};
use crate::mpi::{self, Transport};
use crate::programs::{KnownProgram, Start};

/// One host of a job, with its number of ranks.
#[derive(Clone, Copy)]
pub struct Node {
    /// An index into the inventory's hosts.
    pub host: usize,
    pub ranks: u32,
}

/// What a case asks of its launcher, wherever it runs.
#[derive(Clone)]
pub struct LaunchRequest {
    pub program: Arc<Program>,
    pub start: Start,
    pub transport: Option<Transport>,
    pub timed: bool,
    pub mca: Vec<(String, String)>,
    pub launcher_args: Vec<String>,
}

/// The other nodes on which a cluster's case could run.
#[derive(Clone)]
pub struct Alternatives {
    /// The nodes that the scenario allows and that answered, with the planned ones among them.
    pub pool: Arc<[usize]>,
    /// It stays on its planned nodes unless others are asked for by name.
    pub is_pinned: bool,
    pub(super) request: LaunchRequest,
}

pub fn has_more_ranks(world: &PlanContext, nodes: &[Node], than: fn(&HostFacts) -> u32) -> bool {
    nodes.iter().any(|node| node.ranks > world.reached(node.host).map_or(0, than))
}

impl LaunchRequest {
    /// Every node needs the transport's device.
    pub fn on(
        &self,
        world: &PlanContext,
        (cluster, nodes): (Option<&Cluster>, &[Node]),
        install: &InstallFacts,
        env: &[(String, String)],
    ) -> Result<mpi::Launch, String> {
        let hosts: Vec<_> =
            nodes.iter().map(|node| world.reached(node.host).map_err(|it| it.1)).try_collect()?;
        if self.start == Start::AsItIs && install.emulated {
            return Err(
                "this test's command is not the launcher, so it cannot run under an emulator (use a real machine)"
                    .into(),
            );
        }
        let is_plain =
            matches!(self.start, Start::Singleton | Start::PlainLauncher | Start::AsItIs);
        if is_plain && install.emulated {
            return Err("an emulated install cannot run with the MPI's default settings (use a real machine)".into());
        }
        // A launcher that sees an allocation must be told even of one node, or it would use them all.
        let scheduler = cluster.and_then(Cluster::scheduler).filter(|it| !it.uses_ssh());
        let names_nodes = nodes.len() > 1 || (scheduler.is_some() && self.start != Start::AsItIs);
        if is_plain && names_nodes {
            return Err("with its default settings, the launcher would not use this cluster's nodes (use one host)".into());
        }
        if scheduler.is_some_and(|it| it.counts_remote_commands())
            && let Some(host) = hosts.iter().skip(1).find(|host| host.slots < 2)
        {
            return Err(format!(
                "the job has one slot on {}, so the scheduler would not start the launcher's daemon beside the \
                 harness's shell (ask for two slots on each node, or set `node_ssh`)",
                host.name
            ));
        }
        let addresses = hosts.iter().zip(nodes).map(|(host, it)| (host.address.clone(), it.ranks));
        let known = self.program.known.as_ref();
        let job = &mpi::JobSpec {
            ranks: nodes.iter().map(|node| node.ranks).sum(),
            nodes: &if names_nodes { addresses.collect() } else { Vec::new() },
            oversubscribed: has_more_ranks(world, nodes, |host| host.slots.min(host.processors)),
            shares_host: !self.timed,
            as_root: hosts.first().is_some_and(|host| host.root),
            emulated: install.emulated,
            transport: self.transport.as_ref(),
            is_one_sided: known.is_some_and(KnownProgram::is_one_sided),
            attaches_a_debugger: known.is_some_and(KnownProgram::attaches_a_debugger),
            is_plain,
            uses_real_interfaces: self.start == Start::TcpOnRealInterfaces,
            mca: &self.mca,
            launcher_args: &self.launcher_args,
            env,
            prefix: install.entry.prefix.as_deref(),
            node_ssh: cluster.map_or(&[], |cluster| &cluster.node_ssh),
        };
        let launches = hosts.iter().map(|host| mpi::launch(&install.build, &host.devices, job));
        let (launches, unmet): (Vec<_>, Vec<_>) = launches.partition_result();
        let Some(launch) = launches.into_iter().next().filter(|_| unmet.is_empty()) else {
            return Err(unmet.iter().flatten().unique().join("; "));
        };
        Ok(match scheduler {
            Some(scheduler) => scheduler.launch(launch, job),
            None => launch,
        })
    }
}
