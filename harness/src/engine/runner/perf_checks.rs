//! Checks a case's timings against the other side of a pair, a baseline, and the scenario's limits.

use std::collections::HashMap;

use itertools::Itertools;

use super::bindings::Bindings;
use crate::compare::Judge;
use crate::compare::baseline::{Baseline, References};
use crate::compare::limits::{self, LimitCheck};
use crate::diagnosis::verdict::Judgement;
use crate::model::{CaseResult, PerfOutcome, Proof, Side, Timing, Verdict};
use crate::plan::{self, Case, Partners, Plan};
use crate::store::Run;

const UNCONCERNED: &str = "none of the scenario's limits is about what this case measures";
const DISTURBED: &str = "its timings do not count, since other work kept disturbing it; \
                         run it again when its host is idle";

/// A run's checks of timings. The default compares nothing, and ignores a limit that it cannot check.
#[derive(Default)]
pub struct PerfChecks<'a> {
    partners: Partners<'a>,
    baseline: Option<&'a Baseline>,
    references: HashMap<String, References<'a>>,
    /// How many comparisons of timings share the run's allowance for false alarms.
    comparisons: usize,
    /// Whether a limit that cannot be checked is an error.
    insists_on_limits: bool,
    pub(super) bindings: Bindings<'a>,
}

impl<'a> PerfChecks<'a> {
    /// A baseline comes with the current run, as it was planned.
    pub fn new(plan: &'a Plan, baseline: Option<(&'a Baseline, Run)>) -> anyhow::Result<Self> {
        let partners = plan::partners(&plan.cases);
        let references = baseline.as_ref().map(|(baseline, run)| baseline.references(run));
        let mut references = references.transpose()?.unwrap_or_default();
        let in_baseline = baseline.as_ref().map(|(baseline, run)| baseline.forerunners(run));
        let in_baseline = in_baseline.transpose()?.unwrap_or_default();
        references.retain(|id, _| !partners.contains_key(id.as_str()));
        Ok(Self {
            comparisons: partners.values().flatten().count() / 2
                + references.values().flatten().count(),
            baseline: baseline.map(|(baseline, _)| baseline),
            insists_on_limits: true,
            bindings: Bindings { partners: plan::package_partners(&plan.cases), in_baseline },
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

    /// Checks the timings of a case whose attempts are over.
    pub(super) fn apply(&self, case: &Case, mut result: CaseResult) -> CaseResult {
        let own = case.scenario.limits.iter().filter(|limit| limit.selects(&case.subject()));
        let limit_check = limits::check(&own.collect_vec(), &result);
        if result.verdict != Verdict::Passed {
            // Another transport's timings break a limit because of the fall-back.
            let counts = result.verdict.is_failure() && result.proof != Some(Proof::FellBack);
            return match limit_check {
                LimitCheck::Broken(how) if counts => {
                    result.with_checks(regression(&[("limit", how)]))
                }
                _ => result,
            };
        }
        let compared = match self.partners.get(case.id.as_str()) {
            Some(partner) => account_for_pairs(partner, &mut result),
            None => self.compare_with_baseline(case, &mut result),
        };
        if let Some(what) = &result.disturbance {
            result.reason += &format!("; {what}");
            result.notes.push(DISTURBED.into());
        }
        let mut unchecked = Vec::from_iter(compared.err());
        let slower = result.timing.iter().filter(|timing| timing.outcome == PerfOutcome::Slower);
        let mut faults = slower.map(|timing| ("slowdown", timing.text.clone())).collect_vec();
        match limit_check {
            LimitCheck::Broken(how) => faults.push(("limit", how)),
            LimitCheck::Unchecked(why) if self.insists_on_limits => unchecked.push(why),
            LimitCheck::Unconcerned => result.notes.push(UNCONCERNED.into()),
            LimitCheck::Kept | LimitCheck::Unchecked(_) => {}
        }
        result.reason.extend(result.timing.iter().flat_map(|timing| ["; ", &timing.text]));
        if !faults.is_empty() {
            // No one attempt failed.
            result.failure_rate = None;
        }
        let errors = unchecked.into_iter().map(|why| Judgement::new(Verdict::Error, why));
        result.with_checks(regression(&faults).into_iter().chain(errors))
    }

    fn compare_with_baseline(&self, case: &Case, result: &mut CaseResult) -> Result<(), String> {
        match self.baseline.zip(self.references.get(&case.id)) {
            None => {}
            Some(_) if let Some(why) = result.why_untimed() => {
                result.timing = Some(Timing::not_compared(why));
            }
            Some((_, Err(why))) => result.timing = Some(Timing::not_compared(why)),
            Some((baseline, Ok(references))) => {
                let bases = baseline.counterparts(references);
                let bases = bases.map_err(|error| format!("cannot read the baseline: {error}"))?;
                let (timing, base) = self.judge(case).stored(&bases, &result.measurements);
                (result.timing, result.baseline) = (Some(timing), base.cloned());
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
            _ if result.measurements.is_empty() => Timing::NOTHING_TIMED.to_owned(),
            (Some(why), _) => why.to_owned(),
            (None, Some(why)) => format!("in the base, {why}"),
            (None, None) => "the base did not pass".into(),
        };
        result.timing = Some(Timing::not_compared(&why));
    }
    Ok(())
}

/// `faults` are kinds, each with its text. Together they have one signature.
fn regression(faults: &[(&str, String)]) -> Option<Judgement> {
    let kind = faults.iter().map(|(kind, _)| kind).join("-");
    let reason = faults.iter().map(|(_, text)| text).join("; ");
    (!faults.is_empty()).then(|| Judgement::of_job(Verdict::Regressed, &kind, reason))
}
