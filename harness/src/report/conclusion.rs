//! Decides a run's overall result. The exit code and the reports both use it, so they cannot disagree.

use serde::Serialize;

use crate::model::Verdict;
use crate::store::{Outcome, Run};

/// The result of a run as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    /// Something ran, and nothing failed but known issues.
    Passed,
    Failed,
    /// Nothing failed, but some case is an error or the run did not reach its end.
    Incomplete,
    NothingRan,
}

impl Conclusion {
    pub fn of(run: &Run) -> Self {
        match run.outcomes().any(|(_, outcome)| outcome.is_unexplained_failure()) {
            true => Self::Failed,
            false => Self::apart_from_failures(run),
        }
    }

    /// The result if every failure is excused, as `--new-only` may do for the exit code.
    pub fn apart_from_failures(run: &Run) -> Self {
        let any = |is: fn(Outcome) -> bool| run.outcomes().any(|(_, outcome)| is(outcome));
        if any(|outcome| outcome.verdict == Verdict::Error) || !run.is_complete() {
            Self::Incomplete
        } else if any(|outcome| outcome.verdict != Verdict::Skipped) {
            Self::Passed
        } else {
            Self::NothingRan
        }
    }
}
