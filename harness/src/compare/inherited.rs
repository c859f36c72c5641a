//! Tells a run's new failures from those that its base has too, for `--new-only`.

use std::collections::HashSet;
use std::fmt;

use itertools::Itertools;

use super::baseline::{Baseline, summaries};
use super::{CaseSummary, changes, matches};
use crate::model::{Side, Verdict};
use crate::store::Run;
use crate::support::text::one_line;

const MOST_TITLES: usize = 10;

/// A run's failures that no known issue explains. Those of the base under a scenario's `compare` are left out.
pub struct Failures {
    /// Their cases' titles.
    pub new: Vec<String>,
    pub inherited: usize,
}

impl Failures {
    /// A case under `compare` has the other side as its base, and any other has the baseline.
    pub fn of(run: &Run) -> anyhow::Result<Self> {
        let (mut base_side, mut candidate_side, mut others) = (Vec::new(), Vec::new(), Vec::new());
        for case in summaries(run)? {
            match case.side {
                Some(Side::Base) => base_side.push(case),
                Some(Side::Candidate) => candidate_side.push(case),
                None => others.push(case),
            }
        }
        let baseline = Baseline::of(run)?.map(|baseline| baseline.cases).unwrap_or_default();
        let old: HashSet<_> =
            inherited(&base_side, &candidate_side).chain(inherited(&baseline, &others)).collect();
        let all = candidate_side.iter().chain(&others);
        let failed = all.filter(|case| case.verdict.is_failure() && case.known.is_none());
        let (inherited, new): (Vec<_>, Vec<_>) = failed.partition(|case| old.contains(&case.id));
        let new = new.iter().map(|case| format!("{}: {}", case.scenario, case.name)).collect();
        Ok(Self { new, inherited: inherited.len() })
    }
}

/// The ids of the cases that fail as each of their counterparts did. A slowdown is never one of them.
fn inherited<'a>(
    base: &'a [CaseSummary],
    later: &'a [CaseSummary],
) -> impl Iterator<Item = &'a String> {
    matches(base, later).into_iter().flat_map(|group| {
        let bases = group.base.into_iter().filter(|base| base.ran()).collect_vec();
        let is_old = move |case: &&CaseSummary| {
            case.verdict != Verdict::Regressed
                && !case.signatures.all.is_empty()
                && !bases.is_empty()
                && bases.iter().all(|base| changes::fails_alike(case, base))
        };
        group.later.into_iter().filter(is_old).map(|case| &case.id)
    })
}

impl fmt::Display for Failures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.new.len() {
            0 => write!(f, "With --new-only: no failure is new")?,
            1 => write!(f, "With --new-only: 1 failure is new")?,
            count => write!(f, "With --new-only: {count} failures are new")?,
        }
        if self.inherited > 0 {
            write!(f, ", and the base has {} too", self.inherited)?;
        }
        let more = self.new.len().saturating_sub(MOST_TITLES);
        let more = (more > 0).then(|| format!("and {more} more"));
        let mut titles = self.new.iter().take(MOST_TITLES).chain(&more);
        titles.try_for_each(|title| write!(f, "\n  {}", one_line(title)))
    }
}
