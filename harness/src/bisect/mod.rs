//! `harness bisect`: finds the first build that fails, or the first that is fixed.
//!
//! This file holds the state of a bisection. `candidates` lists the builds, which `order` sorts by version. `ends`
//! chooses the failure to track, and `symptom` recognises it in other builds. `search` picks the next build, `driver`
//! runs the trials, and `render` prints the answer.

pub mod candidates;
pub mod driver;
mod ends;
mod order;
pub mod render;
mod search;
mod symptom;

use camino::Utf8PathBuf;
use serde::Serialize;

pub use ends::{Difference, End, Ends, compare, selection, why_untestable};
pub use order::release_order;
pub use search::{Bracket, BuildStatus, Direction, Search, Step};
pub use symptom::FollowedFailure;

use crate::model::CaseResult;

/// All that is known so far in one bisection.
#[derive(Default)]
pub struct Bisection {
    /// Oldest first.
    pub builds: Vec<Candidate>,
    pub trials: Vec<Trial>,
    /// The direction that `--good` and `--bad` imply.
    pub expected: Option<Direction>,
    /// `None` until a case has failed at one end and passed at the other.
    pub tracked: Option<Tracked>,
    /// `None` while the search goes on, and if it was interrupted.
    pub ending: Option<Ending>,
}

/// One build to search: an install, a commit, or a version of a package.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Candidate {
    /// The install's name, the commit's whole hash, or the version.
    pub name: String,
    /// The commit's subject line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    #[serde(skip)]
    pub parents: Vec<String>,
}

/// The one failure that a bisection follows, and the search for it.
#[derive(Clone)]
pub struct Tracked {
    /// The case as it failed at the bad end.
    pub case: CaseResult,
    pub symptom: FollowedFailure,
    pub search: Search,
    /// The names of other cases that differ between the ends.
    pub others: Vec<String>,
    /// The merges whose branches were searched, outermost first.
    pub merges: Vec<Candidate>,
}

/// One run of one build, and its result.
#[derive(Serialize)]
pub struct Trial {
    pub build: Candidate,
    pub result: TrialResult,
    pub attempts: u32,
    pub failed_attempts: u32,
    pub reason: String,
    /// Its run, relative to the bisection's folder.
    pub run: Utf8PathBuf,
}

/// What a trial showed about its build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TrialResult {
    Good,
    Bad,
    Untestable,
}

/// How a bisection ended.
pub enum Ending {
    /// The search finished, and its bracket is the answer.
    Narrowed,
    BothPass {
        attempts: u32,
    },
    BothFail {
        reason: String,
    },
    Untestable {
        build: Candidate,
        reason: String,
    },
}

impl Bisection {
    pub fn bracket(&self) -> Option<Bracket> {
        self.tracked.as_ref()?.search.bracket()
    }

    /// The builds that may be the first with the change.
    pub fn suspects(&self) -> &[Candidate] {
        self.bracket().map_or(&[], |bracket| &self.builds[bracket.before + 1..=bracket.after])
    }

    /// The answer, if it is one build.
    pub fn culprit(&self) -> Option<&Candidate> {
        match (&self.ending, self.suspects()) {
            (Some(Ending::Narrowed), [only]) => Some(only),
            _ => None,
        }
    }

    /// Whether the end that was given as good is the one that fails.
    pub fn has_swapped_ends(&self) -> bool {
        let found = self.tracked.as_ref().map(|tracked| tracked.search.direction);
        found.zip(self.expected).is_some_and(|(found, expected)| found != expected)
    }

    /// Starts to track the first of the cases that differ between the oldest build and the newest.
    pub fn follow(&mut self, differences: &[Difference], confidence: f64) {
        let Some((first, others)) = differences.split_first() else { return };
        let Difference { direction, failing, passing, symptom } = first;
        let mut search = Search::new(self.builds.len(), *direction, confidence);
        let ends = match direction {
            Direction::Regression => [passing, failing],
            Direction::Fix => [failing, passing],
        };
        for (build, case) in [0, self.builds.len() - 1].into_iter().zip(ends) {
            search.note(build, symptom.status(case));
            let mut trials = self.trials.iter_mut();
            if let Some(trial) = trials.rfind(|trial| trial.build == self.builds[build]) {
                *trial =
                    Trial::new(trial.build.clone(), trial.run.clone(), Some(case), Some(symptom));
            }
        }
        self.tracked = Some(Tracked {
            case: (*failing).clone(),
            symptom: symptom.clone(),
            others: others.iter().map(|other| other.failing.name.clone()).collect(),
            merges: Vec::new(),
            search,
        });
    }

    /// The two parents of a merge that the search has come down to and not yet entered. The first is the parent through
    /// which the search came.
    pub fn sides_of_a_merge(&self) -> Option<(&str, &str)> {
        let ([merge], tracked) = (self.suspects(), self.tracked.as_ref()?) else { return None };
        let trunk = &self.builds[self.bracket()?.before].name;
        match &merge.parents[..] {
            _ if tracked.merges.contains(merge) => None,
            [near, far] | [far, near] if near == trunk => Some((near, far)),
            _ => None,
        }
    }

    /// Inserts a merged branch, from the commit at which it forked, just before its merge. Returns that commit's index,
    /// unless it was there already.
    pub fn insert_branch(&mut self, mut branch: Vec<Candidate>) -> Option<usize> {
        let (Bracket { before, after, .. }, tracked) = self.bracket().zip(self.tracked.as_mut())?;
        let forks_earlier = branch.first() != self.builds.get(before);
        branch.retain(|commit| *commit != self.builds[before]);
        tracked.merges.push(self.builds[after].clone());
        tracked.search.insert(after, branch.len());
        self.builds.splice(after..after, branch);
        forks_earlier.then_some(after)
    }

    /// The ending of a search that has no step left. The good end may have failed when it was tried again.
    pub fn conclusion(&self) -> Option<Ending> {
        let (tracked, last) = self.tracked.as_ref().zip(self.trials.last())?;
        let (build, reason) = (last.build.clone(), last.reason.clone());
        Some(match tracked.search.bracket() {
            Some(_) => Ending::Narrowed,
            None if tracked.search.has_failed_at_both_ends() => Ending::BothFail { reason },
            None => Ending::Untestable { build, reason },
        })
    }
}

impl Tracked {
    /// Finds the tracked case among another build's cases. A case that never ran has no architecture or word size.
    pub fn counterpart<'a>(&self, cases: &'a [CaseResult]) -> Option<&'a CaseResult> {
        let own = selection(self.case.host.as_deref(), &self.case.params);
        let is_it = |case: &&CaseResult| {
            selection(case.host.as_deref(), &case.params).iter().all(|pair| own.contains(pair))
        };
        cases.iter().filter(is_it).max_by_key(|case| case.params.len())
    }
}

impl Trial {
    /// Until there is a `symptom` to follow, any failure is bad.
    pub fn new(
        build: Candidate,
        run: Utf8PathBuf,
        case: Option<&CaseResult>,
        symptom: Option<&FollowedFailure>,
    ) -> Self {
        let own = case.and_then(FollowedFailure::of);
        let status = match (case, symptom.or(own.as_ref())) {
            (Some(case), Some(symptom)) => symptom.status(case),
            (Some(case), None) => symptom::without_the_failure(case),
            (None, _) => BuildStatus::Untestable,
        };
        let (result, reason) = match status {
            BuildStatus::Tried { failed: 0, .. } => (TrialResult::Good, String::new()),
            BuildStatus::Tried { .. } => {
                (TrialResult::Bad, case.map(|case| case.reason.clone()).unwrap_or_default())
            }
            BuildStatus::Untried | BuildStatus::Untestable => {
                (TrialResult::Untestable, why_untestable(case))
            }
        };
        let (failed, passed) = status.counts();
        Self { build, result, attempts: failed + passed, failed_attempts: failed, reason, run }
    }

    pub fn status(&self) -> BuildStatus {
        let (failed, passed) = (self.failed_attempts, self.attempts - self.failed_attempts);
        if self.result == TrialResult::Untestable {
            BuildStatus::Untestable
        } else {
            BuildStatus::Tried { failed, passed }
        }
    }
}
