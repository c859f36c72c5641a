//! Turns scenarios and host facts into cases, each with a command line or a reason why it cannot run. No I/O.
//!
//! `wants` says what to survey. `places` and `choose` pick the hosts and the install of each `cell`, and `prepare`
//! makes each `case` with `variant`, `executable`, `benchmarks`, `recipe`, `compilers`, `launch` and `identity`.
//! `suites` chooses among a program's tests. `require`, `pairs` and `unbuilt` deal with requirements, comparisons and
//! MPIs that are not built. `relocation` moves a case to other nodes. `abilities` says what an install could run.

mod abilities;
mod benchmarks;
mod case;
mod cell;
mod choose;
mod compilers;
mod executable;
mod identity;
mod launch;
mod pairs;
mod places;
mod prepare;
mod recipe;
mod relocation;
mod require;
mod suites;
#[cfg(test)]
mod tests;
mod unbuilt;
mod variant;
mod wants;

use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use camino::Utf8PathBuf;
use itertools::{Itertools, iproduct};

use crate::config::inventory::Inventory;
use crate::config::scenario::{
    MAX_CASES, Matrix, Program, ProgramKind, Scenario, Selector, check_plan_size, have_one_stem,
};
use crate::hosts::survey::HostSession;
use crate::model::{HostFacts, Shard, Verdict};
use crate::mpi::Transport;
pub use abilities::{Abilities, abilities, wants_everything};
pub use case::{AbiPair, Case, Executable, Readiness, Work, builds_in_use};
use choose::{Asked, Choice};
pub use compilers::Compilers;
pub use launch::{Alternatives, Node};
pub use pairs::{Partners, package_partners, partners};
pub use places::{Place, check_names, places_in_use};
pub use recipe::{Recipe, loader_flags, needs_a_builder, sanitizer_flags};
pub use require::Requirement;
use suites::Portion;
pub use suites::{InSuite, Listing, Listings, NoListing};
pub use unbuilt::Unbuilt;
pub use wants::{unused_installs, wants};

/// All the cases of a run, and its requirements.
pub struct Plan {
    pub cases: Vec<Case>,
    pub requirements: Vec<Requirement>,
    /// The values of `--only` and of `test` that no case has, perhaps because they are misspelt.
    pub unmatched: Vec<String>,
}

/// The inventory with what the survey found, by the host's index. Some hosts were never needed.
pub struct PlanContext<'a> {
    pub inventory: &'a Inventory,
    pub facts: Vec<Option<&'a HostFacts>>,
    pub listings: Listings,
}

/// What the command line adds to the scenarios.
#[derive(Default)]
pub struct Filters {
    pub only: Selector,
    /// An earlier run's failures.
    pub ids: Option<HashSet<String>>,
    pub require: Vec<Selector>,
    pub shard: Option<Shard>,
}

impl Filters {
    fn keep(&self, case: &Case) -> bool {
        let has_an_id = |ids: &HashSet<String>| {
            case.ids().any(|id| ids.contains(id))
                || (case.stands_for_a_suite && ids.iter().any(|id| have_one_stem(id, &case.id)))
        };
        chooses(&self.only, case) && self.ids.as_ref().is_none_or(has_an_id)
    }
}

fn chooses(only: &Selector, case: &Case) -> bool {
    match (&case.unbuilt, &case.readiness) {
        _ if case.stands_for_a_suite && only.may_match_a_test(&case.subject()) => true,
        (Some(unbuilt), _) => unbuilt.may_match(only, &case.subject()),
        (_, Readiness::NotRunnable(Verdict::Error, _)) => only.may_match(&case.subject()),
        _ => only.matches(&case.subject()),
    }
}

/// The error for a scenario whose cases are too many or too large.
#[derive(Debug, thiserror::Error)]
#[error("{0}: on these hosts and installs, {1}")]
pub struct TooManyCases(Utf8PathBuf, String);

impl TooManyCases {
    fn by_count(scenario: &Scenario) -> Self {
        let why = format!("this takes the run past the limit of {MAX_CASES} cases");
        Self(scenario.path.clone(), why)
    }
}

pub fn plan(
    scenarios: &[Arc<Scenario>],
    world: &PlanContext,
    filters: &Filters,
) -> Result<Plan, TooManyCases> {
    check_size(scenarios, world)?;
    let mut cases = Vec::new();
    for scenario in scenarios {
        let is_excluded =
            |case: &Case| scenario.exclude.iter().any(|selector| selector.matches(&case.subject()));
        for (choice, (program, portion), transport, ranks) in cells(scenario, world) {
            let (choice, portion) = (&*choice, &portion);
            let cell = cell::Cell { scenario, world, choice, program, portion, transport, ranks };
            cases.extend(cell.adjusted_to_its_test().cases().filter(|case| !is_excluded(case)));
        }
        if cases.len() > MAX_CASES {
            return Err(TooManyCases::by_count(scenario));
        }
    }
    // `mpi: [mpich, "mpi*"]` chooses one install twice.
    let mut ids = HashSet::new();
    let mut is_first = cases.iter().map(|case| ids.insert(&case.id)).collect_vec().into_iter();
    cases.retain(|_| is_first.next().unwrap_or_default());

    let is_unmatched = |value: &Selector| !cases.iter().any(|case| chooses(value, case));
    let unmatched = filters.only.each_value().filter(is_unmatched).map(|it| format!("--only {it}"));
    let idle_globs = scenarios.iter().flat_map(|scenario| require::idle_globs(scenario, &cases));
    let unmatched = unmatched.chain(idle_globs).collect();
    let mut requirements = require::gather(scenarios, filters, &cases);
    let known: HashSet<_> =
        cases.iter().filter(|_| filters.ids.is_some()).flat_map(Case::ids).cloned().collect();
    let partners = pairs::brought_along(&cases, |case| filters.keep(case));
    let is_kept = |case: &Case| filters.keep(case) || partners.contains(&case.id);
    let fixtures = suites::brought_along(
        cases.iter().filter(|it| it.in_suite.is_some() && is_kept(it)).flat_map(|it| &it.in_suite),
    );
    let is_a_fixture =
        |it: &InSuite| fixtures.contains(&(Arc::clone(&it.key), it.test.name.clone()));
    cases.retain(|case| is_kept(case) || case.in_suite.as_ref().is_some_and(is_a_fixture));
    require::settle(&mut requirements, &mut cases);

    // An earlier run's failure must not look fixed because it has dropped out of the plan.
    let is_lost = |id: &&String| !known.contains(*id) && cases.iter().all(|case| case.id != **id);
    let lost = filters.ids.iter().flatten().filter(is_lost).sorted();
    let reason = "this case is no longer in the plan: its host is down, or its scenario or install has changed";
    for (id, scenario) in lost.zip(scenarios.first().into_iter().cycle()) {
        cases.push(Case::placeholder(id.clone(), id.clone(), scenario, reason.into()));
    }
    let plan = Plan { cases, requirements, unmatched };
    Ok(filters.shard.into_iter().fold(plan, Plan::cut_to))
}

impl Plan {
    /// Keeps one shard's cases. Requirements have been checked for the whole plan, so a shard keeps only those that one
    /// of its own cases could still break by skipping.
    fn cut_to(mut self, shard: Shard) -> Self {
        self.cases.retain(|case| case.is_in(shard));
        let runnable = || self.cases.iter().filter(|case| case.is_to_run());
        self.requirements.retain(|requirement| runnable().any(|case| requirement.matches(case)));
        self
    }
}

/// Refuses too large a run before any case is made. Only the cases can show what an `exclude` leaves.
fn check_size(scenarios: &[Arc<Scenario>], world: &PlanContext) -> Result<(), TooManyCases> {
    let (mut certain, mut bytes) = (0, 0);
    for scenario in scenarios {
        let each = scenario.vars.values().map(Vec::len).product::<usize>().max(1);
        let size = each * cells(scenario, world).take(MAX_CASES / each + 1).count();
        certain += if scenario.exclude.is_empty() { size } else { 0 };
        if size.max(certain) > MAX_CASES {
            return Err(TooManyCases::by_count(scenario));
        }
        bytes = size.saturating_mul(scenario.bytes_per_case).saturating_add(bytes);
        check_plan_size(bytes).map_err(|why| TooManyCases(scenario.path.clone(), why))?;
    }
    Ok(())
}

/// An install, a program with one of its tests, a transport and a number of ranks.
type Combination<'a> = (Rc<Choice<'a>>, (&'a Arc<Program>, Portion), Option<&'a Transport>, u32);

/// Each has one case for every combination of the scenario's variables.
fn cells<'a>(
    scenario: &'a Scenario,
    world: &'a PlanContext,
) -> impl Iterator<Item = Combination<'a>> + 'a {
    let matrix = &scenario.matrix;
    let Matrix { nodes, mpis, arches, bits, .. } = matrix;
    let asked = iproduct!(nodes, or_any(mpis), or_any(arches), or_any(bits));
    let choices = asked.flat_map(move |(&nodes, mpi, arch, bits)| {
        let asked = |bits| Asked::new(nodes, mpi, arch.copied(), bits);
        match asked(bits.copied()) {
            Some(asked) => choose::choose(scenario, world, asked),
            None if matrix.bits.iter().any(|other| asked(Some(*other)).is_some()) => Vec::new(),
            None => asked(None).map(Asked::outside_bits).into_iter().collect(),
        }
    });
    let choices =
        choices.flat_map(move |choice| choose::builders(choice, &matrix.built_with, world));
    // Under `compare`, `abi` checks the candidate against the base, unless `built_with` says otherwise.
    let sides = scenario.compare.sides.as_ref().filter(|_| matrix.built_with.is_empty());
    let is_sided = move |it: &Program| sides.is_some() && matches!(it.kind, ProgramKind::Abi);
    let choices = choices.flat_map(move |choice| {
        let against_base =
            sides.filter(|sides| choice.asked.mpi == Some(sides.candidate.as_str())).map(|sides| {
                choose::builders(choice.clone(), std::slice::from_ref(&sides.base), world)
            });
        let against_base = against_base.into_iter().flatten().map(|choice| (choice, true));
        [(choice, false)].into_iter().chain(against_base)
    });
    choices.flat_map(move |(choice, is_against_base)| {
        let programs = matrix.programs.iter().filter(|it| is_sided(it) == is_against_base);
        let tests = programs.flat_map(|program| {
            let portions = suites::portions(scenario, program, &choice, &world.listings);
            portions.into_iter().map(move |portion| (program, portion))
        });
        let tests = tests.collect_vec();
        iproduct!(
            [Rc::new(choice)],
            tests,
            or_any(&matrix.transports),
            matrix.ranks.iter().copied()
        )
    })
}

/// An axis that was not asked for has one value: whatever there is.
fn or_any<T>(values: &[T]) -> Vec<Option<&T>> {
    if values.is_empty() { vec![None] } else { values.iter().map(Some).collect() }
}

impl<'a> PlanContext<'a> {
    pub fn new(inventory: &'a Inventory, sessions: &'a [HostSession]) -> Self {
        Self {
            inventory,
            facts: sessions.iter().map(|session| session.facts.as_ref()).collect(),
            listings: Listings::new(),
        }
    }

    /// Those of a place's hosts that answered.
    fn reached_among(&self, hosts: &[usize]) -> impl Iterator<Item = &'a HostFacts> {
        hosts.iter().flat_map(|host| self.reached(*host))
    }

    /// The facts of a host that answered. A host that a case asks for lacks a survey only if it is a node that the
    /// scheduler did not grant.
    fn reached(&self, host: usize) -> Result<&'a HostFacts, (Verdict, String)> {
        let name = &self.inventory.hosts[host].name;
        match self.facts[host] {
            Some(HostFacts { error: Some(error), .. }) => {
                Err((Verdict::Error, format!("cannot use {name}: {error}")))
            }
            Some(facts) => Ok(facts),
            None => Err((
                Verdict::Skipped,
                format!(
                    "there is no {name}: the partition or the batch job has too few nodes (ask for fewer)"
                ),
            )),
        }
    }
}
