//! How a case is shown to a person: its verdict, told apart further where that matters for a release.

use itertools::Itertools;
use serde::Serialize;

use crate::model::{Proof, Verdict};
use crate::store::Outcome;

/// A case's verdict as reports show it, with the most serious first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ShownVerdict {
    Crashed,
    Hung,
    Failed,
    Regressed,
    Error,
    Unfinished,
    /// A known issue explains its failure.
    Known,
    Skipped,
    /// It passed, and nothing showed that its transport was in use.
    Unproven,
    Passed,
}

impl ShownVerdict {
    pub fn of(outcome: Outcome) -> Self {
        match outcome.verdict {
            verdict if verdict.is_failure() && outcome.is_known => Self::Known,
            Verdict::Crashed => Self::Crashed,
            Verdict::Hung => Self::Hung,
            Verdict::Failed => Self::Failed,
            Verdict::Regressed => Self::Regressed,
            _ if outcome.pending => Self::Unfinished,
            Verdict::Error => Self::Error,
            Verdict::Skipped => Self::Skipped,
            Verdict::Passed if outcome.proof == Some(Proof::Forced) => Self::Unproven,
            Verdict::Passed => Self::Passed,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Crashed => "crashed",
            Self::Hung => "hung",
            Self::Failed => "failed",
            Self::Regressed => "regressed",
            Self::Error => "error",
            Self::Unfinished => "unfinished",
            Self::Known => "known",
            Self::Skipped => "skipped",
            Self::Unproven => "unproven",
            Self::Passed => "passed",
        }
    }

    pub fn fails_the_run(self) -> bool {
        self < Self::Error
    }

    pub fn tally(shown_verdicts: impl Iterator<Item = Self>) -> Vec<(Self, usize)> {
        shown_verdicts.counts().into_iter().sorted().collect()
    }
}
