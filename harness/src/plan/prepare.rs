//! Turns one cell of the matrix into a case: its command line, or every need that is not met.

use std::sync::Arc;

use itertools::Itertools;

use super::choose::Choice;
use super::executable::{self, Variant};
use super::places::Place;
use super::{Case, Fate, Node, Work, World, recipe};
use crate::mpi::{self, Transport};
use crate::programs::{Invocation, Request};
use crate::record::Verdict;
use crate::scenario::{Params, Program, Scenario, Template};
use crate::survey::{HostFacts, InstallFacts};

pub struct Cell<'a> {
    pub scenario: &'a Arc<Scenario>,
    pub world: &'a World<'a>,
    pub choice: &'a Choice<'a>,
    pub program: &'a Arc<Program>,
    pub transport: Option<&'a Transport>,
    pub ranks: u32,
}

impl Cell<'_> {
    pub fn case(&self, vars: Params) -> Case {
        let Choice { asked, install, place, .. } = self.choice;
        let target = install.as_ref().ok().and_then(|install| install.target);
        let params = |arch: Option<_>, bits: Option<_>| -> Params {
            let axes = [
                ("program", Some(self.program.name.clone())),
                ("mpi", self.choice.mpi.clone()),
                ("transport", self.transport.map(Transport::to_string)),
                ("arch", arch.as_ref().map(ToString::to_string)),
                ("bits", bits.as_ref().map(ToString::to_string)),
                ("ranks", Some(self.ranks.to_string())),
                ("nodes", Some(asked.nodes.to_string())),
            ];
            let axes = axes.into_iter().filter_map(|(axis, value)| Some((axis.to_owned(), value?)));
            axes.chain(vars.clone()).collect()
        };
        let host = self.choice.host();
        let (id, name) =
            Case::identify(&self.scenario.name, host.as_deref(), &params(asked.arch, asked.bits));
        let params = params(
            asked.arch.or(target.map(|target| target.arch)),
            asked.bits.or(target.map(|target| target.bits)),
        );
        let facts = place.as_ref().and_then(|place| self.world.reached(place.hosts[0]).ok());
        let fate = match (install, place.as_ref().zip(facts)) {
            (Ok(install), Some((place, host))) => self.fate(place, host, install, &params),
            (Err((verdict, reason)), _) => Fate::Settled(*verdict, reason.clone()),
            (Ok(_), None) => Fate::Settled(Verdict::Error, "its host was not surveyed".into()),
        };
        let install = install.as_ref().ok();
        let family = install.map(|install| install.build.family.clone());
        Case {
            id,
            name,
            scenario: Arc::clone(self.scenario),
            host,
            params,
            family: family.filter(|family| facts.is_none_or(|host| host.install(family).is_none())),
            emulated: install.is_some_and(|install| install.emulated),
            fate,
        }
    }

    fn fate(
        &self,
        place: &Place,
        host: &HostFacts,
        install: &Arc<InstallFacts>,
        params: &Params,
    ) -> Fate {
        let scenario = self.scenario;
        let mut needs = Needs::default();
        let nodes = needs.note(self.spread(place, host)).unwrap_or_default();
        let slots = |node: &Node| self.world.reached(node.host).map_or(0, |host| host.slots);
        let processors =
            |node: &Node| self.world.reached(node.host).map_or(0, |host| host.processors);
        let oversubscribed = nodes.iter().any(|node| node.ranks > slots(node));
        let benchmark = self.program.known.as_ref().is_some_and(|known| known.is_timed());
        let timed =
            benchmark && !oversubscribed && !install.emulated && scenario.sanitize.is_empty();

        let variant = needs.note(Variant::new(install, self.choice.asked.bits));
        let resolved = variant.as_ref().and_then(|variant| {
            needs.note(executable::resolve(self, (place.hosts[0], host), install, variant, params))
        });

        let fill = |templates: &[Template]| {
            templates.iter().map(|template| template.fill(params)).collect_vec()
        };
        let fill_named = |pairs: &[(String, Template)]| {
            pairs.iter().map(|(name, value)| (name.clone(), value.fill(params))).collect_vec()
        };
        let request = Request {
            ranks: self.ranks,
            min_size: scenario.min_size.as_ref().and_then(|size| size.value(params)),
            max_size: scenario.max_size.as_ref().and_then(|size| size.value(params)),
            iterations: scenario
                .iterations
                .as_ref()
                .and_then(|count| count.value(params))
                .map(u64::from),
            args: resolved
                .iter()
                .flat_map(|resolved| resolved.args.clone())
                .chain(fill(&self.program.args))
                .collect(),
        };
        let markers =
            resolved.as_ref().map(|resolved| resolved.markers.clone()).unwrap_or_default();
        let invocation = needs.note(match &self.program.known {
            Some(known) => known.invocation(&request, &markers),
            None => Ok(Invocation { args: request.args.clone(), ..Invocation::default() }),
        });

        let env = fill_named(&scenario.env);
        let job = mpi::Job {
            ranks: self.ranks,
            nodes: &self.addresses(&nodes),
            oversubscribed: oversubscribed
                || nodes.iter().any(|node| node.ranks > processors(node)),
            shares_host: !timed,
            as_root: host.root,
            emulated: install.emulated,
            transport: self.transport,
            mca: &fill_named(&scenario.mca),
            launcher_args: &fill(&scenario.launcher_args),
            env: &env,
            prefix: install.entry.prefix.as_deref(),
        };
        let launch = needs.note(self.launch(place, install, &job));

        let (true, Some(variant), Some(resolved), Some(invocation), Some(launch)) =
            (needs.0.is_empty(), variant, resolved, invocation, launch)
        else {
            return Fate::Settled(Verdict::Skipped, needs.0.join("; "));
        };
        if let Some(misfit) = resolved.misfit {
            return Fate::Settled(Verdict::Failed, misfit);
        }
        let notes = resolved
            .notes
            .into_iter()
            .chain(install.build.version_mismatch())
            .chain(invocation.notes.clone());
        Fate::Run(Box::new(Work {
            witness: recipe::witness(self.world, (place.hosts[0], host), install, &variant),
            notes: notes.collect(),
            directory: self.program.directory.as_ref().map(|directory| directory.fill(params)),
            install: Arc::clone(install),
            program: Arc::clone(self.program),
            transport: self.transport.cloned(),
            executable: resolved.executable,
            target: variant.target,
            library: variant.library,
            nodes,
            request,
            markers,
            invocation,
            launch,
            env,
            oversubscribed,
            timed,
        }))
    }

    /// The ranks, as evenly as they go over the nodes.
    fn spread(&self, place: &Place, launcher: &HostFacts) -> Result<Vec<Node>, String> {
        let count = self.choice.asked.nodes;
        if self.ranks < count {
            return Err(format!("{} ranks cannot fill {count} nodes", self.ranks));
        }
        if place.cluster.is_some_and(|cluster| cluster.slurm.is_some()) {
            return Err("jobs through Slurm are not supported".into());
        }
        if count > 1 {
            let _ = launcher;
            return Err("jobs on several nodes are not supported".into());
        }
        let share = |position: u32| self.ranks / count + u32::from(position < self.ranks % count);
        Ok(place
            .hosts
            .iter()
            .zip(0..)
            .map(|(&host, position)| Node { host, ranks: share(position) })
            .collect())
    }

    fn addresses(&self, nodes: &[Node]) -> Vec<(String, u32)> {
        let address = |node: &Node| {
            let own_name =
                self.world.reached(node.host).map(|host| host.node.clone()).unwrap_or_default();
            (self.world.inventory.hosts[node.host].address.clone().unwrap_or(own_name), node.ranks)
        };
        if nodes.len() > 1 { nodes.iter().map(address).collect() } else { Vec::new() }
    }

    /// Every node needs the transport's device.
    fn launch(
        &self,
        place: &Place,
        install: &InstallFacts,
        job: &mpi::Job,
    ) -> Result<mpi::Launch, String> {
        let hosts = place.hosts.iter().filter_map(|host| self.world.reached(*host).ok());
        let (launches, unmet): (Vec<_>, Vec<_>) =
            hosts.map(|host| mpi::launch(&install.build, &host.devices, job)).partition_result();
        launches
            .into_iter()
            .next()
            .filter(|_| unmet.is_empty())
            .ok_or_else(|| unmet.iter().flatten().unique().join("; "))
    }
}

/// A skipped case names every need that is not met, not only the first.
#[derive(Default)]
struct Needs(Vec<String>);

impl Needs {
    fn note<T>(&mut self, outcome: Result<T, String>) -> Option<T> {
        outcome.map_err(|need| self.0.push(need)).ok()
    }
}
