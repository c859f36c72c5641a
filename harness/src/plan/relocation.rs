//! A case moved to other nodes of its cluster than it was planned for.

use std::sync::Arc;

use itertools::Itertools;

use super::launch::has_more_ranks;
use super::{Case, Executable, Node, PlanContext, Readiness, Work};
use crate::model::{HostFacts, InstallFacts, Library};

impl Case {
    /// The same case on other nodes, or why its result there might not mean the same. Its programs are still built
    /// where they were planned, and then copied.
    pub fn moved_to(&self, hosts: &[usize], world: &PlanContext) -> Result<Self, String> {
        let movable = self.work().and_then(|work| Some((work, work.alternatives.as_ref()?)));
        let (work, alternatives) = movable.ok_or("the case has no other nodes")?;
        if hosts.len() != work.nodes.len() {
            return Err(format!("the case needs {} nodes", work.nodes.len()));
        }
        let reached = |host: usize| world.reached(host).map_err(|(_, why)| why);
        let planned = reached(work.nodes[0].host)?;
        let others: Vec<_> = hosts.iter().map(|host| reached(*host)).try_collect()?;
        let installs: Vec<_> =
            others.iter().map(|host| same_install(work, planned, host)).try_collect()?;

        let place = |(node, &host): (&Node, &usize)| Node { host, ..*node };
        let nodes: Arc<[Node]> = work.nodes.iter().zip(hosts).map(place).collect();
        if has_more_ranks(world, &nodes, |host| host.slots) != work.oversubscribed {
            return Err(format!("{} has another number of slots", planned.name));
        }
        let entry = installs[0].entry.clone();
        let install = Arc::new(InstallFacts { entry, ..InstallFacts::clone(&work.install) });
        let cluster = self.host.as_deref().and_then(|name| world.inventory.cluster(name));
        let launch = alternatives.request.on(world, (cluster, &nodes), &install, &work.env)?;
        let hosts = others.iter().map(|host| host.name.clone()).collect();
        let work = Work { nodes, hosts, install, launch: Arc::new(launch), ..work.clone() };
        Ok(Self { readiness: Readiness::Runnable(Box::new(work)), ..self.clone() })
    }
}

/// The case's install on `host`, if all that the plan took from the `planned` host holds there too.
fn same_install<'a>(
    work: &Work,
    planned: &HostFacts,
    host: &'a HostFacts,
) -> Result<&'a InstallFacts, String> {
    let (wanted, name) = (&work.install, &host.name);
    let Some(own) = host.install(&wanted.name).filter(|own| own.error.is_none()) else {
        return Err(format!("{name} has no working {}", wanted.name));
    };
    let has_library = |library: &Library| {
        let of_samples = own.samples.values().flatten().flat_map(|sample| &sample.library);
        own.library.iter().chain(of_samples).any(|it| it == library)
    };
    let checksum = |install: &InstallFacts| {
        let found = install.program_at(work.executable.path()?)?;
        Some(found.checksum.clone())
    };
    // Within one cluster, two processors that have no name are taken to be alike.
    let hardware = |it: &HostFacts| (it.machine.clone(), it.processor.clone(), it.processors);
    let is_copied = matches!(*work.executable, Executable::Built { .. });
    let differences = [
        ("architecture", own.target != wanted.target),
        ("MPI library", !work.library.as_deref().is_none_or(has_library)),
        ("launcher", own.mpiexec != wanted.mpiexec),
        ("emulator", own.entry.emulator != wanted.entry.emulator),
        ("program", !is_copied && checksum(own) != checksum(wanted)),
        ("work directory", host.workdir != planned.workdir),
        ("processors", work.timed && hardware(host) != hardware(planned)),
    ];
    match differences.iter().find(|(_, differs)| *differs) {
        Some((what, _)) => Err(format!("{name} and {} differ in the {what}", planned.name)),
        None => Ok(own),
    }
}
