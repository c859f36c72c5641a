//! What the last release did in the same tests as the candidate: which failures are new, inherited or fixed.

use std::collections::HashMap;

use camino::Utf8PathBuf;
use itertools::Itertools;
use serde::Serialize;

use super::build::{Owner, ReleaseBuild};
use super::observation::{GivenRun, Observation, Role, Test};
use super::{Occurrence, losses};
use crate::compare::Difference;
use crate::model::Verdict;

/// The last release's cases that ran.
pub struct LastRelease<'a> {
    by_test: HashMap<Test<'a>, Vec<Occurrence<'a>>>,
    /// Those that could not run too, since they show which build it is.
    pub cases: Vec<&'a Observation>,
    /// Whether it is the policy's or a scenario's base, and not just what a baseline holds.
    pub is_named: bool,
}

/// How the last release did in the test of one of the candidate's cases.
#[derive(Clone, Debug, Serialize)]
pub struct Earlier {
    pub result: EarlierResult,
    /// The run that has the case, or that has it in its baseline.
    pub run: Utf8PathBuf,
    pub case: String,
    pub reason: String,
    pub signature: Option<String>,
    /// Why the failure is not inherited, where the signatures do not show it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub difference: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum EarlierResult {
    Passed,
    /// The candidate's failure is inherited from it.
    SameFailure,
    OtherFailure,
}

impl<'a> LastRelease<'a> {
    /// Where nothing names a base, the other builds in the runs' baselines stand for it.
    pub fn of(build: &ReleaseBuild, runs: &'a [GivenRun]) -> Self {
        let of_run =
            |run: &'a GivenRun| run.cases.iter().chain(&run.baseline).map(move |it| (run, it));
        let mut all =
            runs.iter().flat_map(of_run).filter(|it| it.1.role == Role::Base).collect_vec();
        let is_named = !all.is_empty();
        if !is_named {
            let earlier = losses::forerunners(build, runs).into_iter();
            all.extend(earlier.filter(|(_, case)| build.owner(case) != Owner::Candidate));
        }
        // A case in a run has its files, which the same case in a baseline lacks.
        all.sort_by_key(|(_, case)| case.is_in_baseline);
        let ran =
            all.iter().filter(|it| !matches!(it.1.verdict, Verdict::Skipped | Verdict::Error));
        Self {
            by_test: ran.copied().into_group_map_by(|(_, case)| case.test()),
            cases: all.into_iter().map(|(_, case)| case).collect(),
            is_named,
        }
    }

    /// A fault of one machine must not excuse a failure on another, where the base passes.
    fn counterparts(&self, case: &'a Observation) -> Vec<Occurrence<'a>> {
        let all = self.by_test.get(&case.test()).into_iter().flatten().copied();
        let ran_here = all.clone().any(|(_, base)| base.host == case.host);
        all.filter(|(_, base)| !ran_here || base.host == case.host).collect()
    }

    /// For a case that failed. `None` if the last release did not run its test.
    pub fn before_failure(&self, case: &'a Observation) -> Option<Earlier> {
        let all = self.counterparts(case);
        if case.symptoms.are_inherited_from(all.iter().map(|(_, base)| &base.symptoms)) {
            return Some(Earlier::new(EarlierResult::SameFailure, *all.first()?));
        }
        let differences = all.iter().map(|it| (*it, case.symptoms.difference_from(&it.1.symptoms)));
        let ((run, base), difference) =
            differences.min_by_key(|((_, base), it)| (base.has_failed(), it.is_none()))?;
        let difference = match difference {
            Some(Difference::BasePassed) if all.iter().any(|(_, base)| base.has_failed()) => Some(
                format!("the base does not always fail this test, and passed it in {}", run.folder),
            ),
            None | Some(Difference::BasePassed | Difference::Signatures) => None,
            Some(difference) => Some(difference.to_string()),
        };
        let result =
            if base.has_failed() { EarlierResult::OtherFailure } else { EarlierResult::Passed };
        Some(Earlier { difference, ..Earlier::new(result, (run, base)) })
    }

    /// For a case that passed: the last release's failure, if it had one in every run of the test.
    pub fn before_pass(&self, case: &'a Observation) -> Option<Earlier> {
        let all = self.counterparts(case);
        let is_a_bug = |base: &Observation| base.has_failed() && base.verdict != Verdict::Regressed;
        let first = *all.first()?;
        all.iter()
            .all(|(_, base)| is_a_bug(base))
            .then(|| Earlier::new(EarlierResult::OtherFailure, first))
    }
}

impl Earlier {
    fn new(result: EarlierResult, (run, case): Occurrence) -> Self {
        let (reason, signature) = (case.reason.clone(), case.signature.clone());
        Self {
            result,
            run: run.folder.clone(),
            case: case.id.clone(),
            reason,
            signature,
            difference: None,
        }
    }
}
