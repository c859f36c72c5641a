//! Turns one cell of the matrix into cases: each with its command line, or with every need that is not met.

use std::borrow::Cow;
use std::sync::Arc;

use itertools::Itertools;

use super::cell::Cell;
use super::choose::Choice;
use super::executable::{self, Resolved};
use super::identity::identify;
use super::places::Place;
use super::suites::Portion;
use super::variant::Variant;
use super::{Case, Executable, Node, Readiness, Recipe, Work, recipe};
use crate::config::scenario::{ProgramKind, Scenario, SuiteTest, Template};
use crate::model::{Arch, Bits, Found, HostFacts, InstallFacts, Params, Verdict};
use crate::mpi::{self, Transport};
use crate::programs::{Invocation, KnownProgram, Request, Start};

/// What the cases of one cell have in common, whatever their variables.
struct Prepared<'a> {
    place: &'a Place<'a>,
    host: &'a HostFacts,
    /// As it is at the cases' word size.
    install: Arc<InstallFacts>,
    nodes: Vec<Node>,
    addresses: Vec<(String, u32)>,
    variant: Option<Variant>,
    shim: Option<Arc<Recipe>>,
    oversubscribed: bool,
    timed: bool,
    needs: Needs,
}

impl<'a> Cell<'a> {
    /// One for each combination of the scenario's variables.
    pub fn cases(&self) -> Vec<Case> {
        let Choice { asked, install, .. } = self.choice;
        let target = install.as_ref().ok().and_then(|install| install.target);
        let (arch, bits) = target.map(|target| (target.arch, target.bits)).unzip();
        let chosen = self.axes(asked.arch, asked.bits);
        let found = self.axes(asked.arch.or(arch), asked.bits.or(bits));
        let prepared = self.prepared();

        let vars = &self.scenario.vars;
        let case = |values: Vec<&String>| {
            let with_vars = |axes: &[(&str, String)]| -> Params {
                let axes = axes.iter().map(|(axis, value)| ((*axis).to_owned(), value.clone()));
                axes.chain(vars.keys().cloned().zip(values.iter().copied().cloned())).collect()
            };
            self.case(with_vars(&chosen), with_vars(&found), &prepared)
        };
        vars.values().multi_cartesian_product().map(case).collect()
    }

    fn axes(&self, arch: Option<Arch>, bits: Option<Bits>) -> Vec<(&'static str, String)> {
        let axes = [
            ("program", Some(self.program.name.clone())),
            ("test", self.portion.name().cloned()),
            ("mpi", self.choice.mpi.clone()),
            ("built_with", self.choice.built_with.as_ref().map(|builder| builder.name.clone())),
            ("transport", self.transport.map(Transport::to_string)),
            ("arch", arch.map(|arch| arch.to_string())),
            ("bits", bits.map(|bits| bits.to_string())),
            ("ranks", (!self.portion.stands_for_a_suite()).then(|| self.ranks.to_string())),
            ("nodes", Some(self.choice.asked.nodes.to_string())),
        ];
        axes.into_iter().filter_map(|(axis, value)| Some((axis, value?))).collect()
    }

    fn case(
        &self,
        mut identity: Params,
        params: Params,
        prepared: &Result<Prepared, Readiness>,
    ) -> Case {
        let install = self.choice.install.as_ref().ok();
        let host = self.choice.place.as_ref().map(|place| place.name.to_owned());
        let identify = |identity: &Params| identify(&self.scenario.name, host.as_deref(), identity);
        let (id, name) = identify(&identity);
        let mut stand_in_ids = Vec::new();
        let is_listed_by_a_build =
            self.program.suite.as_ref().is_some_and(|it| it.listed().is_none());
        if is_listed_by_a_build && self.portion.name().is_some() {
            identity.retain(|axis, _| axis != "test" && axis != "ranks");
            stand_in_ids.push(identify(&identity).0);
        }
        if install.is_some_and(|install| install.discovered) {
            match self.choice.asked.mpi_as_shown() {
                Some(mpi) => identity.insert("mpi".into(), mpi),
                None => identity.shift_remove("mpi"),
            };
            stand_in_ids.push(identify(&identity).0);
        }
        let is_a_name = |family: &&String| {
            prepared.as_ref().is_ok_and(|prepared| prepared.host.has_install_named(family))
        };
        let family = install.map(|install| &install.build.family);
        Case {
            readiness: prepared
                .as_ref()
                .map_or_else(Readiness::clone, |prepared| self.readiness(prepared, &params)),
            family: family.filter(|family| !is_a_name(family)).cloned(),
            emulated: install.is_some_and(|install| install.emulated),
            scenario: Arc::clone(self.scenario),
            id,
            stand_in_ids,
            name,
            host,
            params,
            unbuilt: self.choice.unbuilt.clone(),
            in_suite: if let Portion::OfSuite(it) = self.portion { Some(it.clone()) } else { None },
            stands_for_a_suite: self.portion.stands_for_a_suite(),
            suite_log: if let Portion::Nothing(it) = self.portion {
                it.build_log.clone()
            } else {
                None
            },
        }
    }

    /// What the cell's cases have in common, or else why none of them can run.
    fn prepared(&self) -> Result<Prepared<'a>, Readiness> {
        let settled = |(verdict, reason): &(Verdict, String)| {
            Readiness::NotRunnable(*verdict, reason.clone())
        };
        let install = self.choice.install.as_ref().map_err(settled)?;
        let reached = |place: &'a Place| Some((place, self.world.reached(place.hosts[0]).ok()?));
        let Some((place, host)) = self.choice.place.as_ref().and_then(reached) else {
            return Err(Readiness::NotRunnable(Verdict::Error, "its host was not surveyed".into()));
        };
        let mut needs = Needs::default();
        let test = self.portion.suite_test();
        match (self.portion, test.and_then(|test| test.skip.clone())) {
            (Portion::Nothing(why), _) => return Err(settled(&(why.verdict, why.reason.clone()))),
            (_, Some(why)) => return Err(settled(&(Verdict::Skipped, why))),
            _ => {}
        }
        let nodes = needs.note(self.spread(place, install)).unwrap_or_default();
        let variant = needs.note(Variant::new(install, self.choice.asked.bits));
        let oversubscribed = self.has_more_ranks(&nodes, |host| host.slots);
        let is_slowed = oversubscribed || install.emulated || !self.scenario.sanitize.is_empty();
        // The shim would take the processes of a test's own jobs for ranks of this one.
        let is_launched = self.start() != Start::AsItIs;
        let shim = variant.as_ref().filter(|_| is_launched).and_then(|variant| {
            recipe::shim(self.world, (place.hosts[0], host), install, variant).map(Arc::new)
        });
        let is_allocated = place.cluster.is_some_and(|cluster| cluster.batch.is_some());
        let install = match variant.as_ref().and_then(|variant| variant.build.clone()) {
            Some(build) => Arc::new(InstallFacts { build, ..InstallFacts::clone(install) }),
            None => Arc::clone(install),
        };
        Ok(Prepared {
            timed: self.program.is_timed() && !is_slowed,
            addresses: self.addresses(&nodes, is_allocated && is_launched),
            place,
            host,
            install,
            nodes,
            variant,
            shim,
            oversubscribed,
            needs,
        })
    }

    fn readiness(&self, prepared: &Prepared, params: &Params) -> Readiness {
        let Prepared { place, host, ref install, .. } = *prepared;
        let mut needs = prepared.needs.clone();
        if let (ProgramKind::Abi, Some(variant)) = (&self.program.kind, &prepared.variant) {
            return match executable::abi_pair(self, place.hosts[0], install, variant) {
                Ok(pair) => Readiness::Comparable(Box::new(pair)),
                Err(why) => Readiness::NotRunnable(Verdict::Skipped, why),
            };
        }
        let resolved = prepared.variant.as_ref().and_then(|variant| {
            let resolved =
                executable::resolve(self, (place.hosts[0], host), install, variant, params);
            let resolved = needs.note(resolved)?;
            let executable = needs.note(self.staged(resolved.executable, place, install))?;
            Some(Resolved { executable, ..resolved })
        });
        let test = self.portion.suite_test();
        let mut params = Cow::Borrowed(params);
        if let Some((_, Executable::Built { recipe, .. })) =
            test.zip(resolved.as_ref().map(|it| &it.executable))
        {
            let folder = format!("{}/{}", host.workdir, recipe.folder_in_workdir());
            params.to_mut().insert(SuiteTest::BUILD_FOLDER.into(), folder);
        }
        let params = &*params;
        let request = self.request(resolved.as_ref(), params);
        let markers = resolved.as_ref().map_or(&[][..], |resolved| &resolved.markers);
        let invocation = needs.note(match &self.program.known {
            Some(known) => known.invocation(&request, markers),
            None => Ok(Invocation { args: request.args.clone(), ..Invocation::default() }),
        });
        let mut env = fill_named(&self.scenario.env, params);
        env.extend(resolved.iter().flat_map(|resolved| resolved.env.clone()));
        env.extend(test.into_iter().flat_map(|test| fill_named(&test.env, params)));
        let launch = needs.note(self.launch(prepared, &env, params));

        let (true, Some(variant), Some(resolved), Some(invocation), Some(launch)) =
            (needs.0.is_empty(), &prepared.variant, resolved, invocation, launch)
        else {
            return Readiness::NotRunnable(Verdict::Skipped, needs.0.join("; "));
        };
        if let Some(launch_mismatch) = resolved.launch_mismatch {
            return Readiness::NotRunnable(Verdict::Failed, launch_mismatch);
        }
        let notes = resolved.notes.into_iter().chain(install.build.version_mismatch());
        let notes =
            notes.chain(install.built.as_ref().and_then(|built| built.caveat(&install.name)));
        let of_cluster = self.world.reached_among(&place.hosts).filter(|_| place.cluster.is_some());
        let of_suite =
            if let Portion::OfSuite(it) = self.portion { it.listing.note.clone() } else { None };
        let of_command = (self.start() == Start::AsItIs).then(|| {
            "the test's command is not a launcher that the harness can take over, so `rank 0` \
             stands for that command and for every process that it starts"
                .to_owned()
        });
        let work = Box::new(Work {
            hosts: of_cluster.map(|host| host.name.clone()).collect(),
            notes: notes
                .chain(invocation.notes.clone())
                .chain(of_suite)
                .chain(of_command)
                .collect(),
            directory: self.program.directory_for(test).map(|directory| directory.fill(params)),
            workdir: host.workdir.clone(),
            timeout: test.and_then(|test| test.timeout).unwrap_or(self.scenario.timeout),
            wants_the_hosts: test.is_some_and(|test| test.is_exclusive),
            install: Arc::clone(install),
            program: Arc::clone(self.program),
            start: self.start(),
            transport: self.transport.cloned(),
            executable: resolved.executable,
            markers: resolved.markers,
            target: variant.target,
            library: variant.library.clone(),
            shim: prepared.shim.clone(),
            nodes: prepared.nodes.clone(),
            oversubscribed: prepared.oversubscribed,
            timed: prepared.timed,
            request,
            invocation,
            launch,
            env,
        });
        match self.portion {
            Portion::Unlisted(key) => Readiness::Unlisted(Arc::clone(key), work),
            _ => Readiness::Runnable(work),
        }
    }

    fn request(&self, resolved: Option<&Resolved>, params: &Params) -> Request {
        let Scenario { min_size, max_size, iterations, .. } = &**self.scenario;
        let of_command = resolved.into_iter().flat_map(|resolved| resolved.args.iter().cloned());
        let of_test =
            self.portion.suite_test().into_iter().flat_map(|test| fill(&test.args, params));
        let part = self.portion.part().map(|test| test.part.to_owned());
        Request {
            ranks: self.ranks,
            min_size: min_size.as_ref().and_then(|size| size.value(params)),
            max_size: max_size.as_ref().and_then(|size| size.value(params)),
            iterations: iterations.as_ref().and_then(|count| count.value(params)).map(u64::from),
            args: part
                .into_iter()
                .chain(of_command)
                .chain(fill(&self.program.args, params))
                .chain(of_test)
                .collect(),
            avoids_shared_windows: self.transport.is_some_and(|it| !it.is_plain_memory()),
        }
    }

    fn has_more_ranks(&self, nodes: &[Node], than: fn(&HostFacts) -> u32) -> bool {
        nodes.iter().any(|node| node.ranks > self.world.reached(node.host).map_or(0, than))
    }

    /// The ranks, as evenly as they go over the nodes.
    fn spread(&self, place: &Place, install: &InstallFacts) -> Result<Vec<Node>, String> {
        let count = if self.start() == Start::AsItIs { 1 } else { self.choice.asked.nodes };
        // A suite's tests have rank counts of their own.
        let count = if self.portion.stands_for_a_suite() { count.min(self.ranks) } else { count };
        if self.ranks < count {
            return Err(format!("{} ranks cannot fill {count} nodes (use more ranks)", self.ranks));
        }
        for host in self.world.reached_among(&place.hosts) {
            let Some(own) = host.install(&install.name).filter(|own| own.error.is_none()) else {
                return Err(format!(
                    "{} has no working {} (`harness doctor` says why)",
                    host.name, install.name
                ));
            };
            if own.target != install.target {
                return Err(format!(
                    "{} on {} is for another machine, and one job cannot mix them (use nodes of one kind)",
                    own.name, host.name
                ));
            }
        }
        let share = |position: u32| self.ranks / count + u32::from(position < self.ranks % count);
        let hosts = place.hosts.iter().zip(0..count);
        Ok(hosts.map(|(&host, position)| Node { host, ranks: share(position) }).collect())
    }

    /// Inside an allocation a launcher must be told even of one node, or it would use them all.
    fn addresses(&self, nodes: &[Node], is_allocated: bool) -> Vec<(String, u32)> {
        let address =
            |node: &Node| Some((self.world.reached(node.host).ok()?.address.clone(), node.ranks));
        nodes.iter().filter(|_| nodes.len() > 1 || is_allocated).filter_map(address).collect()
    }

    /// A program that only the launching host has is copied to the others.
    fn staged(
        &self,
        executable: Executable,
        place: &Place,
        install: &Arc<InstallFacts>,
    ) -> Result<Executable, String> {
        let find = |install: &InstallFacts| -> Option<Found> {
            let mut all = install.programs.iter().chain(install.commands.values());
            all.find(|found| Some(found.path.as_str()) == executable.path()).cloned()
        };
        let others = self.world.reached_among(&place.hosts[1..]);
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
        prepared: &Prepared,
        env: &[(String, String)],
        params: &Params,
    ) -> Result<mpi::Launch, String> {
        let Prepared { place, host, ref install, .. } = *prepared;
        let known = self.program.known.as_ref();
        let mut mca = fill_named(&self.scenario.mca, params);
        let of_test = self.portion.suite_test().into_iter().flat_map(|test| &test.mca);
        for (name, value) in
            self.portion.part().into_iter().flat_map(|part| &part.mca).chain(of_test)
        {
            if mca.iter().any(|(given, _)| given == name) {
                return Err(format!(
                    "this test sets the MCA parameter {name}, and so does the scenario (take it out of `mca`)"
                ));
            }
            mca.push((name.clone(), value.clone()));
        }
        if self.start() == Start::AsItIs && install.emulated {
            return Err(
                "this test's command is not the launcher, so it cannot run under an emulator (use a real machine)"
                    .into(),
            );
        }
        let is_plain =
            matches!(self.start(), Start::Singleton | Start::PlainLauncher | Start::AsItIs);
        if is_plain && install.emulated {
            return Err("an emulated install cannot run with the MPI's default settings (use a real machine)".into());
        }
        if is_plain && !prepared.addresses.is_empty() {
            return Err("with its default settings, the launcher would not use this cluster's nodes (use one host)".into());
        }
        let job = &mpi::JobSpec {
            ranks: self.ranks,
            nodes: &prepared.addresses,
            oversubscribed: prepared.oversubscribed
                || self.has_more_ranks(&prepared.nodes, |host| host.processors),
            shares_host: !prepared.timed,
            as_root: host.root,
            emulated: install.emulated,
            transport: self.transport,
            is_one_sided: known.is_some_and(KnownProgram::is_one_sided),
            attaches_a_debugger: known.is_some_and(KnownProgram::attaches_a_debugger),
            is_plain,
            uses_real_interfaces: self.start() == Start::TcpOnRealInterfaces,
            mca: &mca,
            launcher_args: &fill(&self.scenario.launcher_args, params),
            env,
            prefix: install.entry.prefix.as_deref(),
            node_ssh: place.cluster.map_or(&[], |cluster| &cluster.node_ssh),
        };
        let hosts = self.world.reached_among(&place.hosts);
        let (launches, unmet): (Vec<_>, Vec<_>) =
            hosts.map(|host| mpi::launch(&install.build, &host.devices, job)).partition_result();
        let Some(launch) = launches.into_iter().next().filter(|_| unmet.is_empty()) else {
            return Err(unmet.iter().flatten().unique().join("; "));
        };
        Ok(match place.cluster.and_then(|cluster| cluster.batch.as_ref()) {
            Some(batch) => batch.scheduler.launch(launch, job),
            None => launch,
        })
    }
}

fn fill(templates: &[Template], params: &Params) -> Vec<String> {
    templates.iter().map(|template| template.fill(params)).collect()
}

fn fill_named(pairs: &[(String, Template)], params: &Params) -> Vec<(String, String)> {
    pairs.iter().map(|(name, value)| (name.clone(), value.fill(params))).collect()
}

/// A case's unmet needs. A skipped case names every one, not only the first.
#[derive(Clone, Default)]
struct Needs(Vec<String>);

impl Needs {
    fn note<T>(&mut self, outcome: Result<T, String>) -> Option<T> {
        outcome.map_err(|need| self.0.push(need)).ok()
    }
}
