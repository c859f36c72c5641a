//! Turns one cell of the matrix into cases: each with its command line, or with every need that is not met.

use std::borrow::Cow;
use std::mem;
use std::sync::Arc;

use itertools::Itertools;

use super::cell::Cell;
use super::choose::Choice;
use super::executable::{self, Resolved};
use super::identity::identify;
use super::launch::{Alternatives, LaunchRequest, has_more_ranks};
use super::places::Place;
use super::suites::Portion;
use super::variant::Variant;
use super::{Case, Executable, Node, Readiness, Recipe, Work, recipe};
use crate::config::inventory::Cluster;
use crate::config::scenario::{NODE_GROUP, ProgramKind, Scenario, SuiteTest, Template};
use crate::model::{Arch, Bits, HostFacts, InstallFacts, Param, Params, Verdict};
use crate::mpi::{self, Transport};
use crate::programs::{Invocation, Request, Start};

/// What the cases of one cell have in common, whatever their variables.
struct Prepared<'a> {
    place: &'a Place<'a>,
    host: &'a HostFacts,
    /// As it is at the cases' word size.
    install: Arc<InstallFacts>,
    nodes: Arc<[Node]>,
    variant: Option<Variant>,
    shim: Option<Arc<Recipe>>,
    oversubscribed: bool,
    timed: bool,
    needs: Needs,
}

impl<'a> Cell<'a> {
    /// One for each combination of the scenario's variables.
    pub fn cases(&self) -> impl Iterator<Item = Case> {
        let Choice { asked, install, .. } = self.choice;
        let target = install.as_ref().ok().and_then(|install| install.target);
        let (arch, bits) = target.map(|target| (target.arch, target.bits)).unzip();
        let chosen = self.axes(asked.arch, asked.bits);
        let found = self.axes(asked.arch.or(arch), asked.bits.or(bits));
        let prepared = self.prepared();

        let vars = self.scenario.vars.iter().map(|(name, values)| {
            values.iter().map(|value| Param::new((name.clone(), value.clone()))).collect_vec()
        });
        let mut first: Option<Box<Work>> = None;
        let case = move |values: Vec<Param>| {
            let with_vars = |axes: &[Param]| Params::of(axes.iter().chain(&values).cloned());
            let mut case = self.case(with_vars(&chosen), with_vars(&found), &prepared);
            if let Readiness::Runnable(work) = &mut case.readiness {
                work.share_with(first.get_or_insert_with(|| work.clone()));
            }
            case
        };
        vars.multi_cartesian_product().map(case)
    }

    fn axes(&self, arch: Option<Arch>, bits: Option<Bits>) -> Vec<Param> {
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
            (NODE_GROUP, self.choice.place.as_ref().and_then(|it| Some(it.group?.to_string()))),
        ];
        axes.into_iter()
            .filter_map(|(axis, value)| Some(Param::new((axis.into(), value?))))
            .collect()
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
                None => identity.retain(|axis, _| axis != "mpi"),
            }
            stand_in_ids.push(identify(&identity).0);
        }
        let is_a_name = |family: &&str| {
            prepared.as_ref().is_ok_and(|prepared| prepared.host.has_install_named(family))
        };
        let family =
            install.and_then(|it| mpi::family_names().find(|name| *name == it.build.family));
        Case {
            readiness: prepared
                .as_ref()
                .map_or_else(Readiness::clone, |prepared| self.readiness(prepared, &params)),
            family: family.filter(|family| !is_a_name(family)),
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
        let oversubscribed = has_more_ranks(self.world, &nodes, |host| host.slots);
        let is_slowed = oversubscribed || install.emulated || !self.scenario.sanitize.is_empty();
        // The shim would take the processes of a test's own jobs for ranks of this one.
        let is_launched = self.start() != Start::AsItIs;
        let shim = variant.as_ref().filter(|_| is_launched).and_then(|variant| {
            recipe::shim(self.world, (place.hosts[0], host), install, variant).map(Arc::new)
        });
        let install = match variant.as_ref().and_then(|variant| variant.build.clone()) {
            Some(build) => Arc::new(InstallFacts { build, ..InstallFacts::clone(install) }),
            None => Arc::clone(install),
        };
        Ok(Prepared {
            timed: self.program.is_timed() && !is_slowed,
            place,
            host,
            install,
            nodes: nodes.into(),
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
        let mut request = self.request(resolved.as_ref(), params);
        let markers = resolved.as_ref().map_or(&[][..], |resolved| &resolved.markers);
        let invocation = needs.note(match &self.program.known {
            Some(known) => known.invocation(&request, markers),
            // Only a known program reads its request again, and a large plan has no room for two copies.
            None => Ok(Invocation { args: mem::take(&mut request.args), ..Invocation::default() }),
        });
        let mut env = fill_named(&self.scenario.env, params);
        env.extend(resolved.iter().flat_map(|resolved| resolved.env.clone()));
        env.extend(test.into_iter().flat_map(|test| fill_named(&test.env, params)));
        let launch = needs.note(self.launch_request(prepared, params).and_then(|request| {
            Ok((request.on(self.world, (place.cluster, &prepared.nodes), install, &env)?, request))
        }));

        let (true, Some(variant), Some(resolved), Some(invocation), Some((launch, asked))) =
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
        // Tests that depend on each other's files must share their nodes.
        let is_tied =
            self.start() == Start::AsItIs || test.is_some_and(|it| it.order.group.is_some());
        let alternatives = (place.pool.len() > place.hosts.len() && !is_tied).then(|| {
            let (pool, is_pinned) = (Arc::clone(&place.pool), place.group.is_some());
            Box::new(Alternatives { pool, is_pinned, request: asked })
        });
        let scheduler = place.cluster.and_then(Cluster::scheduler);
        let of_allocation = (place.group.is_some() && scheduler.is_some()).then(|| {
            let count = place.pool.len();
            format!("`every_node` covers only this allocation's nodes, of which there are {count}")
        });
        let has_few_daemons =
            prepared.nodes.len() > 1 && scheduler.is_some_and(|it| it.counts_remote_commands());
        let work = Box::new(Work {
            alternatives,
            hosts: of_cluster.map(|host| host.name.clone()).collect(),
            notes: notes
                .chain(invocation.notes.clone())
                .chain(of_suite)
                .chain(of_command)
                .chain(of_allocation)
                .collect(),
            directory: self.program.directory_for(test).map(|directory| directory.fill(params)),
            workdir: host.workdir.as_str().into(),
            timeout: test.and_then(|test| test.timeout).unwrap_or(self.scenario.timeout),
            wants_the_hosts: has_few_daemons || test.is_some_and(|test| test.is_exclusive),
            install: Arc::clone(install),
            program: Arc::clone(self.program),
            start: self.start(),
            transport: self.transport.cloned(),
            executable: Arc::new(resolved.executable),
            markers: resolved.markers,
            target: variant.target,
            library: variant.library.clone(),
            shim: prepared.shim.clone(),
            nodes: Arc::clone(&prepared.nodes),
            oversubscribed: prepared.oversubscribed,
            timed: prepared.timed,
            request,
            invocation,
            launch: Arc::new(launch),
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

    /// A program that only the launching host has is copied to the others.
    fn staged(
        &self,
        executable: Executable,
        place: &Place,
        install: &Arc<InstallFacts>,
    ) -> Result<Executable, String> {
        let find = |install: &InstallFacts| install.program_at(executable.path()?).cloned();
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

    fn launch_request(
        &self,
        prepared: &Prepared,
        params: &Params,
    ) -> Result<LaunchRequest, String> {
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
        Ok(LaunchRequest {
            program: Arc::clone(self.program),
            start: self.start(),
            transport: self.transport.cloned(),
            timed: prepared.timed,
            launcher_args: fill(&self.scenario.launcher_args, params),
            mca,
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
