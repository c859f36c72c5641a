//! What has changed between a base and a later run.

use serde::Serialize;

use crate::record::Run;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Comparison {
    /// The base, for a person.
    pub base: String,
    /// Cases that both runs have.
    pub matched: usize,
    /// The gravest first.
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Change {
    pub kind: ChangeKind,
    /// The case's id in the later run, unless that lacks it.
    pub case: Option<String>,
    /// Its scenario and name.
    pub title: String,
    /// What changed, in one line for a person.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    NewFailure,
    ChangedSignature,
    Slowdown,
    LostCoverage,
    /// Within what a machine drifts by between runs.
    SuspectedSlowdown,
    /// Timings that could not be judged.
    Inconclusive,
    Fix,
}

impl ChangeKind {
    pub fn label(self) -> &'static str {
        match self {
            Self::NewFailure => "new failure",
            Self::ChangedSignature => "changed signature",
            Self::Slowdown => "slowdown",
            Self::LostCoverage => "lost coverage",
            Self::SuspectedSlowdown => "suspected slowdown",
            Self::Inconclusive => "inconclusive",
            Self::Fix => "fix",
        }
    }
}

/// With the baseline that the run was given, if any.
pub fn with_own_baseline(_run: &Run) -> anyhow::Result<Option<Comparison>> {
    Ok(None)
}
