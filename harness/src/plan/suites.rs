//! The tests of a program that has several: which there are, which are chosen, and which must come along.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use itertools::Itertools;
use wildmatch::WildMatch;

use super::choose::Choice;
use crate::config::scenario::{Program, Scenario, SuiteTest};
use crate::model::Verdict;
use crate::programs::{Start, Test};

/// What the built suites have listed, by [`key`].
pub type Listings = HashMap<Arc<str>, Result<Listing, NoListing>>;

/// The tests of one build of a suite, in the order in which they may run.
#[derive(Clone)]
pub struct Listing {
    pub tests: Vec<Arc<SuiteTest>>,
    /// For each of its cases.
    pub note: Option<String>,
}

/// Why a suite has no tests.
#[derive(Clone)]
pub struct NoListing {
    pub verdict: Verdict,
    pub reason: String,
    pub build_log: Option<Arc<str>>,
}

/// What a cell of the matrix runs of its program.
#[derive(Clone)]
pub enum Portion {
    Whole,
    /// A part of a probe.
    Part(Test),
    OfSuite(InSuite),
    /// All of a suite that has yet to list its tests under this key.
    Unlisted(Arc<str>),
    Nothing(NoListing),
}

/// A test, and the build of its suite.
#[derive(Clone)]
pub struct InSuite {
    pub key: Arc<str>,
    pub test: Arc<SuiteTest>,
    /// Every test of that build.
    pub listing: Arc<Listing>,
}

impl Portion {
    pub fn name(&self) -> Option<&String> {
        match self {
            Self::Part(part) => Some(&part.name),
            _ => self.suite_test().map(|test| &test.name),
        }
    }

    pub fn suite_test(&self) -> Option<&SuiteTest> {
        if let Self::OfSuite(InSuite { test, .. }) = self { Some(test) } else { None }
    }

    pub fn part(&self) -> Option<&Test> {
        if let Self::Part(part) = self { Some(part) } else { None }
    }

    /// Whether its one case stands for all the tests of a suite.
    pub fn stands_for_a_suite(&self) -> bool {
        matches!(self, Self::Unlisted(_) | Self::Nothing(_))
    }

    pub fn start(&self) -> Start {
        match self {
            Self::Part(part) => part.start,
            Self::OfSuite(InSuite { test, .. }) if test.runs_as_it_is => Start::AsItIs,
            _ => Start::AsAsked,
        }
    }
}

/// Names one build of a suite, as one place runs it.
fn key(scenario: &Scenario, program: &Program, choice: &Choice) -> Arc<str> {
    let place = choice.place.as_ref().map(|place| (place.name, place.group));
    let builder = choice.built_with.as_ref().map(|builder| &builder.name);
    let install = (&choice.mpi, builder, choice.asked.arch, choice.asked.bits);
    format!("{:?}", (&scenario.name, &program.name, place, choice.asked.nodes, install)).into()
}

/// Those that the matrix's `test` chooses.
pub(super) fn portions(
    scenario: &Scenario,
    program: &Program,
    choice: &Choice,
    listings: &Listings,
) -> Vec<Portion> {
    let globs = scenario.matrix.tests.iter().map(|glob| WildMatch::new(glob)).collect_vec();
    let is_chosen = |name: &str| globs.is_empty() || globs.iter().any(|glob| glob.matches(name));
    let Some(suite) = &program.suite else {
        let components = choice.install.as_ref().map_or(&[][..], |it| &it.build.components);
        let parts = program.tests(components);
        if parts.is_empty() {
            return vec![Portion::Whole];
        }
        return parts.into_iter().filter(|part| is_chosen(&part.name)).map(Portion::Part).collect();
    };
    let key = key(scenario, program, choice);
    let listing = match (suite.listed(), listings.get(&key)) {
        (Some(tests), _) => Arc::new(Listing { tests: tests.to_vec(), note: None }),
        (_, Some(Ok(listing))) => Arc::new(listing.clone()),
        (_, Some(Err(why))) => return vec![Portion::Nothing(why.clone())],
        (_, None) => return vec![Portion::Unlisted(key)],
    };
    let names = listing.tests.iter().map(|test| test.name.as_str());
    let chosen = with_companions(&listing, names.filter(|name| is_chosen(name)));
    // The globs may be meant for another program's tests.
    let has_tests = |other: &&Arc<Program>| other.suite.is_some() || !other.tests(&[]).is_empty();
    let is_alone = || scenario.matrix.programs.iter().filter(has_tests).count() == 1;
    if chosen.is_empty() && (listing.tests.is_empty() || is_alone()) {
        let reason = match listing.tests.len() {
            0 => format!("{} lists no test", program.name),
            count => format!("`test` chooses none of the {count} that {} lists", program.name),
        };
        return vec![Portion::Nothing(NoListing {
            verdict: Verdict::Error,
            reason,
            build_log: None,
        })];
    }
    let tests = listing.tests.iter().filter(|test| chosen.contains(test.name.as_str()));
    let of_suite = |test| InSuite { key: Arc::clone(&key), test, listing: Arc::clone(&listing) };
    tests.cloned().map(of_suite).map(Portion::OfSuite).collect()
}

/// These tests, and those that set up and clean up their fixtures.
fn with_companions<'a>(
    listing: &'a Listing,
    names: impl Iterator<Item = &'a str>,
) -> HashSet<&'a str> {
    let by_name: HashMap<_, _> = listing.tests.iter().map(|it| (it.name.as_str(), it)).collect();
    let (mut due, mut all) = (names.collect_vec(), HashSet::new());
    while let Some(name) = due.pop() {
        if let Some(test) = by_name.get(name).filter(|_| all.insert(name)) {
            due.extend(test.order.companions.iter().map(String::as_str));
        }
    }
    all
}

/// The tests that must run because these do, each with the key of its suite.
pub(super) fn brought_along<'a>(
    kept: impl Iterator<Item = &'a InSuite>,
) -> HashSet<(Arc<str>, String)> {
    let suites =
        kept.filter(|it| !it.test.order.companions.is_empty()).into_group_map_by(|it| &it.key);
    let of_suite = |(key, kept): (&'a Arc<str>, Vec<&'a InSuite>)| {
        let companions = kept.iter().flat_map(|it| &it.test.order.companions).map(String::as_str);
        let all = with_companions(&kept[0].listing, companions);
        all.into_iter().map(move |name| (Arc::clone(key), name.to_owned()))
    };
    suites.into_iter().flat_map(of_suite).collect()
}
