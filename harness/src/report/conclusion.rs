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
        let any = |is: fn(Outcome) -> bool| run.outcomes().any(|(_, outcome)| is(outcome));
        if any(|outcome| outcome.is_unexplained_failure()) {
            Self::Failed
        } else if Self::is_incomplete(run) {
            Self::Incomplete
        } else if any(|outcome| outcome.verdict != Verdict::Skipped) {
            Self::Passed
        } else {
            Self::NothingRan
        }
    }

    pub(super) fn is_incomplete(run: &Run) -> bool {
        !run.is_complete() || run.outcomes().any(|(_, outcome)| outcome.verdict == Verdict::Error)
    }
}
