//! Exit codes. Pipelines depend on these.

use crate::compare::{ChangeKind, Comparison};
use crate::report::conclusion::Conclusion;

/// The exit code of a command.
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
    pub fn of_conclusion(conclusion: Conclusion) -> Self {
        match conclusion {
            Conclusion::Passed => Self::Success,
            Conclusion::Failed => Self::Failure,
            Conclusion::Incomplete => Self::Incomplete,
            Conclusion::NothingRan => Self::NothingRan,
        }
    }

    pub fn of_comparison(comparison: &Comparison) -> Self {
        let kinds = || comparison.changes.iter().map(|change| change.kind);
        if kinds().any(ChangeKind::is_failure) {
            Self::Failure
        } else if comparison.matched == 0 || kinds().any(|kind| kind == ChangeKind::LostCoverage) {
            Self::Incomplete
        } else {
            Self::Success
        }
    }
}
