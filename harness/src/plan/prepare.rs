//! Turns one cell of the matrix into a case: its command line, or every need that is not met.

use std::sync::Arc;

use itertools::Itertools;

use super::choose::Choice;
use super::executable::{self, Variant};
use super::places::Place;
use super::{Case, Executable, Fate, Node, Work, World, recipe};
use crate::mpi::{self, Transport};
use crate::programs::{Invocation, Request};
use crate::record::Verdict;
use crate::scenario::{Params, Program, Scenario, Template};
use crate::survey::{Found, HostFacts, InstallFacts};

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
        let identify =
            |identity: &Params| Case::identify(&self.scenario.name, host.as_deref(), identity);
        let mut identity = params(asked.arch, asked.bits);
        let (id, name) = identify(&identity);
        let id_while_down = install.as_ref().is_ok_and(|install| install.discovered).then(|| {
            match asked.mpi_as_shown() {
                Some(mpi) => identity.insert("mpi".into(), mpi),
                None => identity.shift_remove("mpi"),
            };
            identify(&identity).0
        });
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
            id_while_down,
            name,
            scenario: Arc::clone(self.scenario),
            host,
            params,
            family: family.filter(|family| facts.is_none_or(|host| host.install(family).is_none())),
            emulated: install.is_some_and(|install| install.emulated),
            fate,
            unbuilt: self.choice.unbuilt.clone(),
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
        let nodes = needs.note(self.spread(place, install)).unwrap_or_default();
        let slots = |node: &Node| self.world.reached(node.host).map_or(0, |host| host.slots);
        let processors =
            |node: &Node| self.world.reached(node.host).map_or(0, |host| host.processors);
        let oversubscribed = nodes.iter().any(|node| node.ranks > slots(node));
        let benchmark = self.program.is_timed();
        let timed =
            benchmark && !oversubscribed && !install.emulated && scenario.sanitize.is_empty();

        let variant = needs.note(Variant::new(install, self.choice.asked.bits));
        let resolved = variant.as_ref().and_then(|variant| {
            let resolved = needs.note(executable::resolve(
                self,
                (place.hosts[0], host),
                install,
                variant,
                params,
            ))?;
            let executable = needs.note(self.staged(resolved.executable, place, install))?;
            Some(executable::Resolved { executable, ..resolved })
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
        let slurm = place.cluster.and_then(|cluster| cluster.slurm.as_ref());
        let job = mpi::Job {
            ranks: self.ranks,
            nodes: &self.addresses(&nodes, slurm.is_some()),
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
            node_ssh: place.cluster.map_or(&[], |cluster| &cluster.node_ssh),
            srun_plugin: slurm.and_then(|slurm| slurm.mpi.as_deref()),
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
        let hosts = place.hosts.iter().filter(|_| place.cluster.is_some());
        Fate::Run(Box::new(Work {
            hosts: hosts
                .flat_map(|host| self.world.reached(*host))
                .map(|it| it.name.clone())
                .collect(),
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
    fn spread(&self, place: &Place, install: &InstallFacts) -> Result<Vec<Node>, String> {
        let count = self.choice.asked.nodes;
        if self.ranks < count {
            return Err(format!("{} ranks cannot fill {count} nodes", self.ranks));
        }
        for host in place.hosts.iter().filter_map(|host| self.world.reached(*host).ok()) {
            let Some(own) = host.install(&install.name).filter(|own| own.error.is_none()) else {
                return Err(format!("{} has no working {}", host.name, install.name));
            };
            if own.target != install.target {
                return Err(format!(
                    "{} on {} is for another machine, and one job cannot mix them",
                    own.name, host.name
                ));
            }
        }
        let share = |position: u32| self.ranks / count + u32::from(position < self.ranks % count);
        Ok(place
            .hosts
            .iter()
            .zip(0..)
            .map(|(&host, position)| Node { host, ranks: share(position) })
            .collect())
    }

    /// Inside an allocation a launcher must be told even of one node, or it would use them all.
    fn addresses(&self, nodes: &[Node], under_slurm: bool) -> Vec<(String, u32)> {
        let address =
            |node: &Node| Some((self.world.reached(node.host).ok()?.address.clone(), node.ranks));
        nodes.iter().filter(|_| nodes.len() > 1 || under_slurm).filter_map(address).collect()
    }

    /// A program that only the launching host has is copied to the others.
    fn staged(
        &self,
        executable: Executable,
        place: &Place,
        install: &Arc<InstallFacts>,
    ) -> Result<Executable, String> {
        let find = |install: &InstallFacts| -> Option<Found> {
            install
                .programs
                .iter()
                .chain(install.commands.values())
                .find(|found| Some(found.path.as_str()) == executable.path())
                .cloned()
        };
        let others = place.hosts[1..].iter().filter_map(|host| self.world.reached(*host).ok());
        let mut lacking =
            others.filter(|host| host.install(&install.name).and_then(|own| find(own)).is_none());
        let Some((found, lacking)) = lacking.next().and_then(|host| Some((find(install)?, host)))
        else {
            return Ok(executable);
        };
        if matches!(executable, Executable::Code { .. }) {
            return Err(format!(
                "there is no {} on {}; give `command` as a list to have it copied there",
                found.path, lacking.name
            ));
        }
        let recipe = recipe::copy(place.hosts[0], install, &found);
        let workdir = self.world.reached(place.hosts[0]).map_or("", |host| &host.workdir);
        Ok(Executable::Built { path: format!("{workdir}/{}", recipe.path_in_workdir()), recipe })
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
