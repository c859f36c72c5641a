//! `harness signoff`: decides go or no-go for a release, from what the runs show and what the policy requires.
//!
//! `driver` reads the files, and `observer` reduces each case to the types in `observation`. `build` identifies the
//! candidate's libraries, `coverage` checks the required cells, `losses` finds lost coverage, `last_release` finds what
//! the base did in the same tests, and `completeness` finds unfinished or missing runs. `render`, `page` and `junit` write
//! the record, and `description` says what they show of a build.
//! A *port* is an architecture with one word size and ABI.

mod build;
pub mod completeness;
mod coverage;
mod description;
pub mod driver;
mod junit;
mod last_release;
mod losses;
mod observation;
mod observer;
mod page;
pub mod render;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::fmt;

use camino::Utf8PathBuf;
use itertools::Itertools;
use serde::Serialize;

use crate::config::policy::Policy;
use crate::model::Verdict;
use crate::support::text::counted;
use build::{Owner, ReleaseBuild};
use coverage::Coverage;
pub use coverage::{Cell, CellState};
use description::BuildDescription;
use last_release::{Earlier, EarlierResult, LastRelease};
pub use observation::{GivenRun, TestedLibrary};
use observation::{Observation, Role, Waiver};
pub use observer::Observer;

/// A go or a no-go, with all that it rests on.
#[derive(Debug, Serialize)]
pub struct Decision {
    pub go: bool,
    /// The libraries of the build that was judged.
    pub libraries: Vec<TestedLibrary>,
    pub candidate: Option<BuildDescription>,
    /// The last release.
    pub base: Option<BuildDescription>,
    /// Each reason is enough for a no-go. The most serious come first.
    pub reasons: Vec<Reason>,
    /// Failures that a known issue explains.
    pub known: Vec<Reason>,
    /// Failures that the base has too, where the policy accepts those.
    pub inherited: Vec<Reason>,
    /// Passes whose test failed with the last release.
    pub fixed: Vec<NotableCase>,
    /// The cases that check the ABI, or that run a program which another install built.
    pub abi: Vec<NotableCase>,
    /// The benchmarks.
    pub speed: Vec<NotableCase>,
    /// Facts that did not affect the decision, but that a reader should know.
    pub notes: Vec<String>,
    pub cells: Vec<Cell>,
}

/// One reason for a no-go, or one failure that is accepted.
#[derive(Debug, Serialize)]
pub struct Reason {
    pub kind: ReasonKind,
    /// One line for a person.
    pub text: String,
    pub run: Option<Utf8PathBuf>,
    pub case: Option<String>,
    pub signature: Option<String>,
    /// For a failure, how the last release did in the same test.
    pub base: Option<Earlier>,
}

/// One of the candidate's cases that a reader of the decision should see.
#[derive(Debug, Serialize)]
pub struct NotableCase {
    /// One line for a person.
    pub text: String,
    pub run: Utf8PathBuf,
    pub case: String,
    /// For a fix, the failure that the last release had.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base: Option<Earlier>,
}

/// The kinds of reason, with the most serious first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ReasonKind {
    Failure,
    ExpiredIssue,
    Slowdown,
    /// The runs are not of one build, or not of the pinned one.
    Build,
    IncompleteRun,
    MissingCoverage,
    LostCoverage,
    KnownIssue,
    Inherited,
}

/// A case, with the run that it is in.
type Occurrence<'a> = (&'a GivenRun, &'a Observation);

pub fn decide(policy: &Policy, runs: &[GivenRun]) -> Decision {
    let build = ReleaseBuild::identify(policy, runs);
    let cells = Coverage { policy, build: &build, runs }.cells();

    let last = LastRelease::of(&build, runs);
    let own =
        each_case(runs).filter(|(_, case)| build.owner(case) == Owner::Candidate).collect_vec();
    let accepts_inherited = policy.accepts_inherited && last.is_named;
    let failed = own.iter().filter(|(_, case)| case.has_failed());
    let failed = failed.map(|it| failure(*it, last.before_failure(it.1), accepts_inherited));
    let mut reasons: Vec<_> = failed.collect();
    let [known, inherited] = [ReasonKind::KnownIssue, ReasonKind::Inherited]
        .map(|kind| reasons.extract_if(.., |reason| reason.kind == kind).collect());
    reasons.extend(build.objections());
    reasons.extend(completeness::objections(&build, runs));
    reasons.extend(gaps(&cells));
    reasons.extend(losses::find(policy, &build, runs));
    reasons.sort_by_key(|reason| reason.kind);
    let (libraries, notes) = (build.libraries(), notes(&build, runs));
    let those = |is: fn(&Observation) -> bool| {
        own.iter().filter(|(_, case)| is(case)).map(|it| NotableCase::new(*it, None)).collect()
    };
    Decision {
        go: reasons.is_empty(),
        candidate: BuildDescription::new(
            libraries.clone(),
            &own.iter().map(|it| it.1).collect_vec(),
        ),
        base: BuildDescription::of_cases(&last.cases),
        fixed: fixes(&own, &build, &last),
        abi: those(|case| case.compares_abis || case.other_builder().is_some()),
        speed: those(|case| case.timed || case.disturbance.is_some() || case.timing.is_some()),
        libraries,
        reasons,
        known,
        inherited,
        notes,
        cells,
    }
}

/// A test that still fails in some run or on some host is not fixed.
fn fixes<'a>(
    own: &[Occurrence<'a>],
    build: &ReleaseBuild,
    last: &LastRelease<'a>,
) -> Vec<NotableCase> {
    let failing: HashSet<_> =
        own.iter().filter(|it| it.1.has_failed()).map(|it| it.1.test()).collect();
    let passes = own
        .iter()
        .filter(|(_, case)| build.why_no_pass(case).is_none() && !failing.contains(&case.test()));
    let fixed = passes.filter_map(|it| Some((*it, last.before_pass(it.1)?)));
    let fixed = fixed.unique_by(|((_, case), _)| case.test());
    fixed.map(|(case, before)| NotableCase::new(case, Some(before))).collect()
}

fn each_case(runs: &[GivenRun]) -> impl Iterator<Item = Occurrence<'_>> {
    runs.iter().flat_map(|run| run.cases.iter().map(move |case| (run, case)))
}

/// The cases whose install has the candidate's name.
fn candidates(runs: &[GivenRun]) -> impl Iterator<Item = Occurrence<'_>> {
    each_case(runs).filter(|(_, case)| case.role == Role::Candidate)
}

fn failure((run, case): Occurrence, base: Option<Earlier>, accepts_inherited: bool) -> Reason {
    let is_inherited = accepts_inherited
        && base.as_ref().is_some_and(|it| it.result == EarlierResult::SameFailure);
    let kind = match &case.waiver {
        Some(Waiver { has_expired: false, .. }) => ReasonKind::KnownIssue,
        Some(Waiver { has_expired: true, .. }) => ReasonKind::ExpiredIssue,
        None if is_inherited => ReasonKind::Inherited,
        None if case.verdict == Verdict::Regressed => ReasonKind::Slowdown,
        None => ReasonKind::Failure,
    };
    let remark = case.waiver.as_ref().map(|it| format!(" [{}]", it.issue)).unwrap_or_default();
    let alias = if case.role == Role::Other { ", with the candidate's library," } else { "" };
    let why =
        [&case.reason].into_iter().chain(base.iter().flat_map(|it| &it.difference)).join("; ");
    let text = format!("{}{alias} {}: {why}{remark}", case.title, case.verdict);
    let (id, signature) = (Some(case.id.clone()), case.signature.clone());
    Reason { case: id, signature, base, ..Reason::of_run(kind, run, text) }
}

fn gaps(cells: &[Cell]) -> Vec<Reason> {
    let gap = |text| Reason::new(ReasonKind::MissingCoverage, text);
    if cells.iter().all(|cell| cell.state == CellState::Excepted) {
        return vec![gap("`except` leaves no cell to cover, so nothing was shown".into())];
    }
    let missing = cells.iter().filter(|cell| cell.state == CellState::Missing);
    missing.map(|cell| gap(cell.described())).collect()
}

fn notes(build: &ReleaseBuild, runs: &[GivenRun]) -> Vec<String> {
    let mut notes = Vec::new();
    for run in runs {
        let mut note = |what: &str, is: &dyn Fn(&Observation, Owner) -> bool| {
            let count = run.cases.iter().filter(|case| is(case, build.owner(case))).count();
            notes.extend(
                (count > 0).then(|| format!("{}: {} {what}", run.folder, counted(count, "case"))),
            );
        };
        note("used another build of the candidate", &|_, owner| owner == Owner::AnotherBuild);
        note("failed with another build or install", &|case, owner| {
            case.has_failed() && owner != Owner::Candidate
        });
        note("could not be carried out", &|case, owner| {
            case.verdict == Verdict::Error && owner == Owner::Candidate
        });
        note("had timings that were compared with no other build's", &|case, owner| {
            let has_passed = case.verdict == Verdict::Passed && owner == Owner::Candidate;
            has_passed && case.timed && case.timing.is_none()
        });
        let passes = run.cases.iter().filter(|case| case.verdict == Verdict::Passed);
        let remarks =
            passes.filter(|case| build.owner(case) == Owner::Candidate).filter_map(|case| {
                // A new soname passes, and means that the packages which depend on it must be rebuilt.
                let abi = case.compares_abis.then_some(case.reason.as_str());
                Some(format!("{}: {}", case.title, abi.or(case.doubt_about_timing())?))
            });
        let own = remarks.chain(run.notes.iter().cloned());
        notes.extend(own.map(|note| format!("{}: {note}", run.folder)));
    }
    notes
}

impl fmt::Display for ReasonKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl NotableCase {
    fn new((run, case): Occurrence, base: Option<Earlier>) -> Self {
        let text = match &base {
            Some(base) => format!("{} passes; with the last release: {}", case.title, base.reason),
            None => format!("{} {}: {}", case.title, case.verdict, case.reason),
        };
        Self { text, run: run.folder.clone(), case: case.id.clone(), base }
    }
}

impl Reason {
    fn new(kind: ReasonKind, text: String) -> Self {
        Self { kind, text, run: None, case: None, signature: None, base: None }
    }

    fn of_run(kind: ReasonKind, run: &GivenRun, text: String) -> Self {
        Self { run: Some(run.folder.clone()), ..Self::new(kind, text) }
    }
}
