//! Whether a failure is new, going by the run's comparison with its base.

use std::collections::HashMap;

use serde::Serialize;

use crate::compare::{Change, ChangeKind, Comparison};
use crate::model::{CaseResult, Side};
use crate::store::Run;

/// What the base says about a failing case, with the most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Novelty {
    /// The base passed this case, or failed it in another way or less badly.
    New,
    NotRunInBase,
    Inherited,
    /// The case is itself of the base install.
    OfBase,
}

/// Tells the novelty of a run's failures.
pub struct Novelties<'a> {
    changes: HashMap<&'a str, &'a Change>,
    comparison: &'a Comparison,
    has_baseline: bool,
}

impl<'a> Novelties<'a> {
    pub fn new(run: &Run, comparison: &'a Comparison) -> Self {
        let of_failures = comparison
            .changes
            .iter()
            .filter(|change| change.kind.is_failure() || change.kind == ChangeKind::KnownFailure);
        let changes = of_failures.filter_map(|change| Some((change.case.as_deref()?, change)));
        Self {
            changes: changes.collect(),
            comparison,
            has_baseline: run.header.inputs.baseline.is_some(),
        }
    }

    /// `None` for a case that was compared with nothing, or that broke a limit in the base too.
    pub fn of(&self, case: &CaseResult) -> Option<Novelty> {
        match (self.changes.get(case.id.as_str()), case.side) {
            (Some(change), _) if change.is_new_case => Some(Novelty::NotRunInBase),
            (Some(_), _) => Some(Novelty::New),
            (None, Some(Side::Base)) if !self.has_baseline => Some(Novelty::OfBase),
            (None, _) => {
                self.comparison.inherited.contains_key(&case.id).then_some(Novelty::Inherited)
            }
        }
    }
}
