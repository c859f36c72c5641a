//! Reads and checks a run's files and flags before any host is touched, and then makes its plan.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use anyhow::{anyhow, bail};
use camino::Utf8PathBuf;
use itertools::Itertools;

use super::{Event, Listener, builds, runner};
use crate::config::inventory::{self, Inventory};
use crate::config::known_issues::KnownIssues;
use crate::config::scenario::{self, NODE_GROUP, ProgramKind, Scenario, Selector};
use crate::hosts::survey::{self, BuildMode, BuildRequest, HostSession, SurveyRequest};
use crate::model::{Filter, Input, Inputs, InstallFacts};
use crate::plan::{self, Filters, Place, Plan, PlanContext};
use crate::support::values::unknown;

/// A run's files and flags, read and checked.
pub struct CheckedInputs {
    pub scenarios: Vec<Arc<Scenario>>,
    pub inventory: Inventory,
    pub known: KnownIssues,
    filters: Filters,
    /// The names given to `--only host=`.
    hosts: HashSet<String>,
    earlier_builds: Vec<Arc<InstallFacts>>,
    rebuild: Option<i64>,
    refresh: Option<i64>,
}

impl CheckedInputs {
    pub fn load(inputs: &Inputs) -> anyhow::Result<Self> {
        let scenarios = inputs.scenarios.iter().map(|input| scenario::load(&input.path));
        let scenarios: Vec<_> = scenarios.map_ok(Arc::new).try_collect()?;
        if let Some([a, b]) = scenarios.iter().array_combinations().find(|[a, b]| a.name == b.name)
        {
            let (first, second, name) = (&a.path, &b.path, &a.name);
            bail!("{first} and {second} are both called `{name}`; give one another `name`");
        }
        let folder = inputs.inventory_folder.as_deref().unwrap_or("".into());
        let mut inventory = match &inputs.inventory {
            Some(input) => inventory::load(&input.path, folder)?,
            None => Inventory::this_machine(),
        };
        for choice in &inputs.revisions {
            builds::choose_revision(&mut inventory, choice)?;
        }
        for Input { path, typed, .. } in &inputs.benchmarks {
            inventory
                .give_benchmarks(path)
                .map_err(|why| anyhow!("--benchmarks {typed}: {why}"))?;
        }
        if !inputs.benchmarks.is_empty() || !plan::wants(&scenarios).programs.is_empty() {
            inventory.read_benchmarks().map_err(|why| anyhow!(why))?;
        }
        scenarios.iter().try_for_each(|scenario| plan::check_names(scenario, &inventory))?;

        let widest = scenarios.iter().flat_map(|scenario| &scenario.matrix.nodes).copied().max();
        let named = u32::try_from(inputs.wanted_nodes.nodes.len())?;
        let mut inventory = inventory
            .with_batch_nodes(widest.unwrap_or(1).max(named))
            .map_err(|why| anyhow!(why))?;
        for batch in inventory.clusters.iter_mut().flat_map(|cluster| &mut cluster.batch) {
            batch.wanted = inputs.wanted_nodes.all();
            batch.needed = widest.unwrap_or(1) as usize;
        }

        let selector = |flag: &str, filters: &[Filter]| {
            let mut selector = Selector::default();
            for filter in filters {
                let vars =
                    scenarios.iter().flat_map(|scenario| scenario.vars.keys()).map(String::as_str);
                let allowed = selector.allow(&filter.key, &filter.value, vars);
                allowed.map_err(|why| anyhow!("{flag} {filter}: {why}"))?;
            }
            anyhow::Ok(selector)
        };
        let requirement = |pairs: &String| {
            let filters: Result<Vec<_>, _> = pairs.split(',').map(str::parse).collect();
            selector("--require", &filters.map_err(|why| anyhow!("--require {pairs}: {why}"))?)
        };
        let filters = Filters {
            only: selector("--only", &inputs.only)?,
            ids: inputs.cases.as_ref().map(|ids| ids.iter().cloned().collect()),
            shard: inputs.shard,
            require: inputs.require.iter().map(requirement).try_collect()?,
        };
        for filter @ Filter { key, value } in &inputs.only {
            let listed = listed_values(key, &scenarios, &inventory);
            if !listed.is_empty() && !listed.contains(&value.as_str()) {
                bail!("--only {filter}: {}", unknown(key, value, listed));
            }
        }
        let groups = inputs.only.iter().filter(|it| it.key == "id" || it.key == NODE_GROUP).count();
        if let Some(scenario) = scenarios.iter().find(|it| it.place.every_node)
            && !inputs.wanted_nodes.nodes.is_empty()
            && groups != 1
        {
            let path = &scenario.path;
            bail!(
                "{path} has `every_node`, so --nodes needs one --only {NODE_GROUP}=N or --only id=ID"
            );
        }
        let hosts = inputs.only.iter().filter(|filter| filter.key == "host");
        let hosts = hosts.map(|filter| filter.value.clone()).collect();
        let known =
            inputs.known.as_ref().map(|input| KnownIssues::load(&input.path)).transpose()?;
        Ok(Self {
            known: known.unwrap_or_default(),
            scenarios,
            inventory,
            filters,
            hosts,
            earlier_builds: inputs.builds.clone(),
            rebuild: inputs.rebuild,
            refresh: inputs.refresh,
        })
    }

    fn places(&self) -> Vec<Place<'_>> {
        let is_allowed = |name: &str| self.hosts.is_empty() || self.hosts.contains(name);
        plan::places_in_use(&self.scenarios, &self.inventory, is_allowed)
    }

    /// Refuses `--nodes` if it can have no effect. Only a scheduler knows the names of its own nodes.
    pub fn check_nodes(&self, wanted: &[String]) -> anyhow::Result<()> {
        if wanted.is_empty() {
            return Ok(());
        }
        let places = self.places();
        let clusters =
            places.iter().filter_map(|place| place.cluster).unique_by(|it| &it.name).collect_vec();
        let listed = clusters
            .iter()
            .flat_map(|it| &it.hosts)
            .map(|it| self.inventory.hosts[*it].name.as_str());
        match wanted.iter().find(|name| !listed.clone().contains(&name.as_str())) {
            Some(_) if clusters.is_empty() => bail!(
                "--nodes has no effect, since no case runs on a cluster; to choose a host, use --only host=NAME"
            ),
            Some(name) if clusters.iter().all(|it| it.batch.is_none()) => {
                bail!("--nodes: {}", unknown("node", name, listed.unique()))
            }
            _ => Ok(()),
        }
    }

    /// Each scenario's source files.
    pub fn sources(&self) -> Vec<Vec<Utf8PathBuf>> {
        let of_scenario = |scenario: &Arc<Scenario>| {
            let built = scenario.programs.iter().filter_map(|program| match &program.kind {
                ProgramKind::Built(sources) => Some(sources.originals.iter().cloned()),
                _ => None,
            });
            built.flatten().unique().collect()
        };
        self.scenarios.iter().map(of_scenario).collect()
    }

    /// The files of each source that `--benchmarks` names.
    pub fn benchmark_files(&self) -> Vec<&[Utf8PathBuf]> {
        let benchmarks = &self.inventory.benchmarks;
        let contents = benchmarks.given.iter().filter_map(|source| benchmarks.contents(source));
        contents.map(|contents| contents.sources.originals.as_slice()).collect()
    }

    /// Surveys the hosts that are needed, and plans. `mode` says whether the MPIs and benchmarks that
    /// the cases need are built.
    pub async fn plan(
        &self,
        sessions: &mut [HostSession],
        mode: BuildMode,
        listener: Listener<'_>,
    ) -> anyhow::Result<Plan> {
        let Self { scenarios, inventory, filters, .. } = self;
        let unused_installs = plan::unused_installs(scenarios, inventory, filters);
        let wants = &SurveyRequest { unused_installs, ..plan::wants(scenarios) };
        let (earlier, tell) = (&self.earlier_builds, &|line: &str| listener(Event::Notice(line)));
        let mut plan = self.plan_with_what_is_there(sessions, wants, tell).await?;
        let installs = plan::builds_in_use(&plan.cases, inventory);
        survey::warnings(inventory, sessions).iter().for_each(|warning| tell(warning));
        let (rebuild, refresh) = (self.rebuild, self.refresh);
        let order =
            BuildRequest { inventory, installs, mode, rebuild, refresh, wants, earlier, tell };
        if !order.installs.is_empty() {
            survey::provide(sessions, &order).await;
            plan = self.plan_with_what_is_there(sessions, wants, tell).await?;
        }
        // If one source turns out to lack a benchmark, the next plan asks for the next source.
        while runner::benchmarks::provide(sessions, &plan.cases, &order).await {
            plan = self.plan_with_what_is_there(sessions, wants, tell).await?;
        }
        let listings = runner::list_tests(&plan.cases, sessions, self.rebuild, tell).await;
        if !listings.is_empty() {
            let world = PlanContext { listings, ..PlanContext::new(inventory, sessions) };
            plan = plan::plan(scenarios, &world, filters)?;
        }
        for value in &plan.unmatched {
            tell(&format!("warning: {value} matches no case"));
        }
        Ok(plan)
    }

    async fn plan_with_what_is_there(
        &self,
        sessions: &mut [HostSession],
        wants: &SurveyRequest,
        tell: &dyn Fn(&str),
    ) -> anyhow::Result<Plan> {
        let Self { scenarios, inventory, filters, .. } = self;
        let in_use: HashSet<_> =
            self.places().iter().flat_map(|place| place.pool.to_vec()).collect();
        survey::survey(sessions, inventory, |host| in_use.contains(&host), wants, tell).await;
        if plan::needs_a_builder(sessions.iter().flat_map(|session| &session.facts)) {
            let all = SurveyRequest { unused_installs: BTreeSet::new(), ..wants.clone() };
            let may_build = |host| inventory.stands_alone(host) || in_use.contains(&host);
            survey::survey(sessions, inventory, may_build, &all, tell).await;
        }
        Ok(plan::plan(scenarios, &PlanContext::new(inventory, sessions), filters)?)
    }
}

/// Every value that `key` can have, where the files alone tell. A misspelt one would match nothing.
fn listed_values<'a>(
    key: &str,
    scenarios: &'a [Arc<Scenario>],
    inventory: &'a Inventory,
) -> Vec<&'a str> {
    let names: Vec<&String> = match key {
        "scenario" => scenarios.iter().map(|scenario| &scenario.name).collect(),
        "host" => {
            let clusters = inventory.clusters.iter().map(|cluster| &cluster.name);
            let hosts = (0..inventory.hosts.len()).filter(|host| inventory.stands_alone(*host));
            hosts.map(|host| &inventory.hosts[host].name).chain(clusters).collect()
        }
        _ => scenarios.iter().filter_map(|scenario| scenario.vars.get(key)).flatten().collect(),
    };
    names.into_iter().map(String::as_str).unique().collect()
}
