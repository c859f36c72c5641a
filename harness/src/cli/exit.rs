//! Exit codes. Pipelines depend on these.

use crate::record::{Outcome, Run, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Something ran, and nothing failed but known issues.
    Success = 0,
    /// A case crashed, hung, failed or regressed.
    Failure = 1,
    /// Bad arguments or a bad file. Nothing ran.
    BadInput = 2,
    /// Nothing failed, but some case is an error.
    Incomplete = 3,
    /// Every case was skipped, or there was none.
    NothingRan = 4,
    Interrupted = 130,
    Terminated = 143,
}

impl Exit {
    pub fn of_run(run: &Run) -> Self {
        let any = |is: fn(Outcome) -> bool| run.outcomes().any(|(_, outcome)| is(outcome));
        if any(Outcome::is_unexplained_failure) {
            Self::Failure
        } else if any(|outcome| outcome.verdict == Verdict::Error) || !run.is_complete() {
            Self::Incomplete
        } else if any(|outcome| outcome.verdict != Verdict::Skipped) {
            Self::Success
        } else {
            Self::NothingRan
        }
    }
}
