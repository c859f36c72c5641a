//! What a search has shown, whether or not it came to its end.

use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{OtherFailure, SURE, Search, Setting, Size, Sizing, TrialJob, TrialRunner};
use crate::model::{CaseResult, Phase, Rate};

/// The result of a search, which may be unfinished.
pub struct Conclusion {
    /// `None` if the case never failed in the same way.
    pub smallest: Option<Smallest>,
    /// The failure rate of the original case.
    pub rate: Option<Rate>,
    pub other_failures: IndexMap<String, OtherFailure>,
    pub unfinished: Vec<Step>,
    pub attempts: u32,
}

/// The smallest job that failed, and what is known about its neighbours.
pub struct Smallest {
    pub job: TrialJob,
    /// The job's latest failure. `wait` is the shortened silence limit under which that came.
    pub failure: CaseResult,
    pub wait: Option<Duration>,
    pub rate: Option<Rate>,
    pub size: SizeFinding,
    pub last_good_size: Option<u64>,
    pub first_bad_size: Option<u64>,
    /// What the job did without each setting that it has kept, where that was tried.
    pub needed: IndexMap<Setting, Without>,
    /// How many passes in a row it takes to call a job good.
    pub passes: u32,
    /// `None` if no smaller job passed.
    pub confidence: Option<f64>,
}

/// One stage of the search.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Confirmation,
    /// Finding the fewest ranks and nodes.
    Ranks,
    Size,
    Settings,
    /// The last round, which gives the confidence.
    Repetition,
    /// Seeing a hang once under the scenario's own limit.
    WholeWait,
}

/// How the last good size and the first bad size are to be read.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SizeFinding {
    /// The two sizes are one byte apart.
    Exact,
    /// They are one element apart, and the program sends nothing in between.
    Rounded,
    /// The sizes in between gave no evidence, or were not reached.
    Between,
    /// The first bad size fails only after the smaller ones.
    NeedsEarlierSizes,
    /// The program cannot be made to send one size, so these are steps of its sweep.
    SweepOnly,
    /// No smaller size passed.
    Any,
    Startup,
    Finalize,
    /// Nothing shows a size, or the search did not get that far.
    Unknown,
}

/// What a job does without a setting that it needs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Without {
    Passes,
    FailsOtherwise,
    Untestable,
    MovesTheSize,
    MovesTheRanks,
}

impl Step {
    pub(super) const ALL: &[Self] = &[
        Self::Confirmation,
        Self::Ranks,
        Self::Size,
        Self::Settings,
        Self::Repetition,
        Self::WholeWait,
    ];
}

impl<B: TrialRunner> Search<B> {
    pub fn conclusion(&self) -> Conclusion {
        let smallest = self.smallest();
        let is_shortened = smallest.as_ref().is_some_and(|smallest| smallest.wait.is_some());
        let mut unfinished = self.unfinished.clone();
        unfinished.retain(|step| *step != Step::WholeWait || is_shortened);
        Conclusion {
            rate: self.history.tally(&self.goal.given).rate(),
            other_failures: self.history.other_failures.clone(),
            attempts: self.history.attempts,
            smallest,
            unfinished,
        }
    }

    fn smallest(&self) -> Option<Smallest> {
        let tally = self.history.tally(&self.job);
        let (failure, wait) = tally.failure.clone()?;
        let (size, last_good_size, first_bad_size) = self.sizes(&failure);
        let mut needed = self.needed.clone();
        needed.retain(|setting, _| self.job.settings.contains(setting));
        Some(Smallest {
            job: self.job.clone(),
            wait: if self.goal.is_hang { wait } else { None },
            rate: tally.rate(),
            passes: self.history.passes_needed(&self.job, SURE),
            confidence: self.history.has_a_good_job().then_some(1.0 - SURE),
            failure,
            size,
            last_good_size,
            first_bad_size,
            needed,
        })
    }

    fn sizes(&self, failure: &CaseResult) -> (SizeFinding, Option<u64>, Option<u64>) {
        let is_finished = !self.unfinished.contains(&Step::Size);
        let (good, bad) = (self.last_good().map(|(_, sent)| sent), self.job.size.bytes());
        let gap = bad.zip(good).map(|(bad, good)| bad.saturating_sub(good));
        let finding = match (&self.goal.sizing, &self.job.size, gap) {
            (Sizing::Beside(Phase::Startup), ..) => SizeFinding::Startup,
            (Sizing::Beside(_), ..) => SizeFinding::Finalize,
            (_, Size::AsGiven, _) if is_finished && failure.last_size.is_some() => {
                return (SizeFinding::SweepOnly, failure.last_size, failure.first_bad_size);
            }
            (_, Size::Sweep { .. }, Some(_)) if is_finished => {
                return (SizeFinding::NeedsEarlierSizes, good, failure.first_bad_size.or(bad));
            }
            (_, Size::AsGiven | Size::Sweep { .. }, _) => SizeFinding::Unknown,
            (_, _, None) if is_finished => SizeFinding::Any,
            (_, _, None) => SizeFinding::Unknown,
            (_, _, Some(1)) if is_finished => return (SizeFinding::Exact, good, bad),
            (_, _, gap) if gap == self.element => return (SizeFinding::Rounded, good, bad),
            _ => return (SizeFinding::Between, good, bad),
        };
        (finding, None, None)
    }
}
