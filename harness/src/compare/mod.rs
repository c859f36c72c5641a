//! Finds what has changed between a base and a later run: failures, fixes, coverage and timings.
//!
//! `baseline` reads stored runs, `summary` summarises each case, and `matching` pairs the cases. `changes` compares their
//! verdicts, and `timing` their measurements, which `curve` prepares. `limits` checks absolute limits, and `inherited`
//! decides, with `signatures` and `last_lines`, whether a failure is the base's too. `wording` and `render` write the text.

pub mod baseline;
mod changes;
mod curve;
mod inherited;
mod last_lines;
pub mod limits;
mod matching;
pub mod render;
mod signatures;
mod summary;
#[cfg(test)]
mod tests;
mod timing;
mod wording;

use std::collections::HashMap;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use crate::model::{PerfOutcome, Slowdown, Timing};
pub use curve::factors;
pub use inherited::{Difference, Symptoms};
pub use matching::{Match, matches};
pub use signatures::Signatures;
pub use summary::CaseSummary;
pub use timing::{Judge, looks};
pub use wording::times;

/// Every change between a base and a later run.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Comparison {
    /// The name of the base.
    pub base: String,
    /// The number of cases that ran in both.
    pub matched: usize,
    /// How many of those fail in both, and in the same way.
    pub still_failing: usize,
    /// How many of those had their timings compared, and are no slower.
    pub no_slower: usize,
    /// The changes, with the most serious first.
    pub changes: Vec<Change>,
    /// By the case's id in the later run.
    #[serde(skip)]
    pub inherited: HashMap<String, Inherited>,
}

/// A failure that the base has too.
#[derive(Clone, Copy, Debug)]
pub struct Inherited {
    /// The base is no other build.
    pub has_same_library: bool,
}

/// One difference between the base and the later run.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Change {
    pub kind: ChangeKind,
    /// The case's id in the later run, unless that lacks it.
    pub case: Option<String>,
    /// Its scenario and name.
    pub title: String,
    /// What changed, in one line for a person.
    pub text: String,
    /// By metric and range of sizes, the worst first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub slowdowns: Vec<Slowdown>,
    /// The base did not run this case.
    #[serde(skip)]
    pub is_new_case: bool,
    /// For a fix, the signatures that the base had.
    #[serde(skip)]
    pub fixed: Vec<String>,
}

/// The kinds of change, with the most serious first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    NewFailure,
    ChangedSignature,
    Slowdown,
    LostCoverage,
    /// Slower, but by no more than a machine may drift between runs.
    SuspectedSlowdown,
    /// Timings that could not be judged, or a case that could not be carried out.
    Inconclusive,
    /// It would be one of the first three, but a known issue explains it.
    KnownFailure,
    Fix,
}

impl Comparison {
    /// `timing` compares a later case's timings with the base's, if it has any to compare.
    pub fn new<E>(
        base: String,
        matches: &[Match],
        mut timing: impl FnMut(&Match, &CaseSummary) -> Result<Option<Timing>, E>,
    ) -> Result<Self, E> {
        let mut comparison =
            Self { base, changes: changes::of_coverage(matches), ..Self::default() };
        for group in matches {
            let bases = group.base.iter().copied().filter(|base| base.ran()).collect_vec();
            for case in group.later.iter().filter(|case| case.ran()) {
                let timing = if case.finished() { timing(group, case)? } else { None };
                comparison.add(case, &bases, timing);
            }
        }
        comparison.changes.sort_by_key(|change| change.kind);
        Ok(comparison)
    }

    fn add(&mut self, case: &CaseSummary, bases: &[&CaseSummary], timing: Option<Timing>) {
        let of_verdict = changes::of_verdict(case, bases);
        let is_told = case.verdict.is_failure() && of_verdict.is_some();
        self.matched += usize::from(!bases.is_empty());
        self.still_failing += usize::from(case.verdict.is_failure() && !is_told);
        self.changes.extend(of_verdict.map(|it| Change { is_new_case: bases.is_empty(), ..it }));
        if case.symptoms.are_inherited_from(bases.iter().map(|base| &base.symptoms)) {
            let has_same_library = !case.checksums.is_empty()
                && bases.iter().all(|base| base.checksums == case.checksums);
            self.inherited.insert(case.id.clone(), Inherited { has_same_library });
        }
        if !is_told && let Some(timing) = timing {
            self.no_slower += usize::from(timing.outcome == PerfOutcome::NoSlower);
            self.changes.extend(changes::of_timing(case, timing));
        }
    }

    /// Adds a change that concerns a whole run and no single case.
    pub fn remark(&mut self, kind: ChangeKind, title: String, text: &str) {
        let place = self.changes.partition_point(|change| change.kind < kind);
        self.changes.insert(place, Change::of_run(kind, title, text.into()));
    }
}

impl Change {
    fn of_run(kind: ChangeKind, title: String, text: String) -> Self {
        let (slowdowns, fixed) = Default::default();
        Self { kind, case: None, title, text, slowdowns, is_new_case: false, fixed }
    }

    fn new(kind: ChangeKind, case: &CaseSummary, text: String) -> Self {
        let title = format!("{}: {}", case.scenario, case.name);
        Self { case: Some(case.id.clone()), ..Self::of_run(kind, title, text) }
    }
}

impl ChangeKind {
    pub fn label(self) -> &'static str {
        match self {
            Self::NewFailure => "new failure",
            Self::ChangedSignature => "different failure",
            Self::Slowdown => "slowdown",
            Self::LostCoverage => "lost coverage",
            Self::SuspectedSlowdown => "possible slowdown",
            Self::Inconclusive => "not compared",
            Self::KnownFailure => "known failure",
            Self::Fix => "fix",
        }
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::NewFailure | Self::ChangedSignature | Self::Slowdown)
    }
}
