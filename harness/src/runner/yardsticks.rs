//! What a passing case's timings are held against: the other side of a pair, a baseline, and limits.

use std::collections::HashMap;

use itertools::Itertools;

use crate::analysis::compare::Judge;
use crate::analysis::compare::limits::{self, Standing};
use crate::baseline::{Baseline, References};
use crate::evidence::signature;
use crate::plan::{self, Case, Partners, Plan};
use crate::record::{CaseResult, Pace, Run, Timing, Verdict};
use crate::scenario::Side;

const UNCONCERNED: &str = "none of the scenario's limits is about what this case measures";

/// The default holds a case only to those of its limits that it can be held to.
#[derive(Default)]
pub struct Yardsticks<'a> {
    partners: Partners<'a>,
    baseline: Option<&'a Baseline>,
    references: HashMap<String, References<'a>>,
    /// How many comparisons of timings share the run's allowance for false alarms.
    comparisons: usize,
    /// Whether a limit that cannot be checked is an error.
    insists_on_limits: bool,
}

impl<'a> Yardsticks<'a> {
    /// With a baseline comes the run as it was planned.
    pub fn new(plan: &'a Plan, baseline: Option<(&'a Baseline, Run)>) -> anyhow::Result<Self> {
        let partners = plan::partners(&plan.cases);
        let references = baseline.as_ref().map(|(baseline, run)| baseline.references(run));
        let mut references = references.transpose()?.unwrap_or_default();
        references.retain(|id, _| !partners.contains_key(id.as_str()));
        Ok(Self {
            comparisons: partners.values().flatten().count() / 2
                + references.values().flatten().count(),
            baseline: baseline.map(|(baseline, _)| baseline),
            insists_on_limits: true,
            partners,
            references,
        })
    }

    /// The case with which this one runs in interleaved pairs.
    pub(super) fn partner(&self, case: &Case) -> Option<&'a Case> {
        let partner = *self.partners.get(case.id.as_str())?.as_ref().ok()?;
        [case, partner].iter().all(|it| it.work().is_some_and(|work| work.timed)).then_some(partner)
    }

    pub(super) fn judge(&self, case: &Case) -> Judge {
        Judge { margins: case.scenario.compare.margins, cases: self.comparisons }
    }

    /// Gives a result that has passed so far its final verdict.
    pub(super) fn apply(&self, case: &Case, mut result: CaseResult) -> CaseResult {
        if result.verdict != Verdict::Passed {
            return result;
        }
        let compared = match self.partners.get(case.id.as_str()) {
            Some(partner) => account_for_pairs(partner, &mut result),
            None => self.compare_with_baseline(case, &mut result),
        };
        let mut unchecked = Vec::from_iter(compared.err());
        let slower = result.timing.iter().filter(|timing| timing.outcome == Pace::Slower);
        let mut faults = slower.map(|timing| ("slowdown", timing.text.clone())).collect_vec();
        let own = case.scenario.limits.iter().filter(|limit| limit.selects(&case.subject()));
        match limits::standing(&own.collect_vec(), &result) {
            Standing::Broken(how) => faults.push(("limit", how)),
            Standing::Unchecked(why) if self.insists_on_limits => unchecked.push(why),
            Standing::Unconcerned => result.notes.push(UNCONCERNED.into()),
            Standing::Kept | Standing::Unchecked(_) => {}
        }
        if !faults.is_empty() {
            result.notes.extend(unchecked);
            return regressed(result, &faults);
        }
        if !unchecked.is_empty() {
            return CaseResult { verdict: Verdict::Error, reason: unchecked.join("; "), ..result };
        }
        result.reason.extend(result.timing.iter().flat_map(|timing| ["; ", &timing.text]));
        result
    }

    fn compare_with_baseline(&self, case: &Case, result: &mut CaseResult) -> Result<(), String> {
        match self.baseline.zip(self.references.get(&case.id)) {
            None => {}
            Some((_, Err(why))) => result.timing = Some(Timing::not_compared(why)),
            Some((baseline, Ok(references))) => {
                let bases = baseline.counterparts(references);
                let bases = bases.map_err(|error| format!("cannot read the baseline: {error}"))?;
                result.timing = Some(self.judge(case).stored(&bases, &result.measurements));
                result.baseline = bases.into_iter().next();
            }
        }
        Ok(())
    }
}

/// Says why a candidate had no pairs. It is an error for either side to lack the other.
fn account_for_pairs(
    partner: &Result<&Case, String>,
    result: &mut CaseResult,
) -> Result<(), String> {
    let partner = partner.as_ref().map_err(|why| format!("it was not compared: {why}"))?;
    if result.side == Some(Side::Candidate) && result.timing.is_none() {
        let why = match (result.why_untimed(), partner.result().why_untimed()) {
            (Some(why), _) => why.to_owned(),
            (None, Some(why)) => format!("in the base, {why}"),
            (None, None) => "the base did not pass".into(),
        };
        result.timing = Some(Timing::not_compared(&why));
    }
    Ok(())
}

/// `faults` are kinds, each with its text.
fn regressed(result: CaseResult, faults: &[(&str, String)]) -> CaseResult {
    CaseResult {
        verdict: Verdict::Regressed,
        reason: faults.iter().map(|(_, text)| text).join("; "),
        signature: Some(signature::of_job(&faults.iter().map(|(kind, _)| kind).join("-"))),
        // No one attempt failed.
        failure_rate: None,
        ..result
    }
}
