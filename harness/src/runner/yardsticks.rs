//! What a passing case's timings are held against: the other side of a pair, a baseline, and limits.

use std::collections::HashMap;

use itertools::Itertools;

use crate::analysis::compare::Judge;
use crate::analysis::compare::limits::{self, Standing};
use crate::baseline::{Baseline, References};
use crate::evidence::signature;
use crate::plan::{self, Case, Partners, Plan};
use crate::record::{CaseResult, Pace, Run, Timing, Verdict};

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
        let unchecked = self.compare(case, &mut result).err();
        let slower = result.timing.as_ref().filter(|timing| timing.outcome == Pace::Slower);
        let mut faults =
            slower.map(|timing| ("slowdown", timing.text.clone())).into_iter().collect_vec();
        let own = case.scenario.limits.iter().filter(|limit| limit.selects(&case.subject()));
        let own = own.collect_vec();
        let mut unchecked = unchecked.into_iter().collect_vec();
        match limits::standing(&own, &result) {
            Standing::Broken(how) => faults.push(("limit", how)),
            Standing::Unchecked(why) if self.insists_on_limits => unchecked.push(why),
            Standing::Unconcerned if !own.is_empty() && !result.measurements.is_empty() => result
                .notes
                .push("none of the scenario's limits is about what this measures".into()),
            _ => {}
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

    /// Fills in the timing of a case that has none from its pairs. The error is why a comparison that
    /// was asked for cannot be made.
    fn compare(&self, case: &Case, result: &mut CaseResult) -> Result<(), String> {
        if let Some(partner) = self.partners.get(case.id.as_str()) {
            let partner = partner.as_ref().map_err(|why| format!("it was not compared: {why}"))?;
            if result.timing.is_none() && case.side() == Some(crate::scenario::Side::Candidate) {
                let of_base =
                    partner.result().why_untimed().map(|why| format!("as to the base, {why}"));
                let why = result.why_untimed().map(str::to_owned).or(of_base);
                result.timing =
                    Some(Timing::not_compared(why.as_deref().unwrap_or("the base did not pass")));
            }
            return Ok(());
        }
        let Some((baseline, references)) = self.baseline.zip(self.references.get(&case.id)) else {
            return Ok(());
        };
        match references {
            Err(why) => result.timing = Some(Timing::not_compared(why)),
            Ok(references) => {
                let bases = baseline.counterparts(references);
                let bases = bases.map_err(|error| format!("cannot read the baseline: {error}"))?;
                result.timing = Some(self.judge(case).stored(&bases, &result.measurements));
                result.baseline = bases.into_iter().next();
            }
        }
        Ok(())
    }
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
