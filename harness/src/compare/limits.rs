//! Checks a case's measurements against its scenario's absolute limits.

use itertools::Itertools;

use super::wording;
use crate::config::scenario::{Limit, Subject};
use crate::diagnosis::verdict::Judgement;
use crate::model::{CaseResult, Measurement, Verdict};

/// The result of checking one case against its limits.
pub enum LimitCheck {
    Kept,
    /// None of the limits is about anything that the case measures.
    Unconcerned,
    Broken(String),
    /// Why a limit on what it measures could not be checked.
    Unchecked(String),
}

/// `limits` are those that select the case.
pub fn check(limits: &[&Limit], case: &CaseResult) -> LimitCheck {
    if limits.is_empty() {
        return LimitCheck::Kept;
    }
    let measured = || case.measurements.iter();
    let limits =
        limits.iter().filter(|limit| measured().any(|it| limit.concerns(it))).collect_vec();
    let Some(first) = limits.first() else { return LimitCheck::Unconcerned };
    if let Some(why) = case.why_untimed() {
        let advice = match &case.disturbance {
            Some(what) => &format!("{what}, so run it again when the host is idle"),
            None => "leave such cases out with the limit's `when`",
        };
        return LimitCheck::Unchecked(format!("{first} could not be checked: {why}; {advice}"));
    }
    let breaches = limits.iter().filter_map(|limit| breach(limit, &case.measurements)).join("; ");
    if !breaches.is_empty() {
        return LimitCheck::Broken(breaches);
    }
    match limits.iter().find(|limit| !measured().any(|it| limit.covers(it))) {
        Some(limit) => LimitCheck::Unchecked(unmatched(limit, &case.measurements)),
        None => LimitCheck::Kept,
    }
}

/// A scenario's limits that no case has matched yet, each with whether it selects one that passed.
pub struct Unmatched<'a>(Vec<(&'a Limit, bool)>);

impl<'a> Unmatched<'a> {
    pub fn new(limits: &'a [Limit]) -> Self {
        Self(limits.iter().map(|limit| (limit, false)).collect())
    }

    /// Removes the limits that this case matches. A failed case counts too: it might have matched, and fails anyway.
    pub fn strike_off(&mut self, subject: &Subject, case: &CaseResult) {
        self.0.retain_mut(|(limit, selects_a_pass)| {
            if !limit.selects(subject) {
                return true;
            }
            *selects_a_pass |= case.verdict == Verdict::Passed;
            let went_wrong = !matches!(case.verdict, Verdict::Passed | Verdict::Skipped);
            !went_wrong && !case.measurements.iter().any(|it| limit.covers(it))
        });
    }

    /// Turns a pass into an error if an unmatched limit selects it, or selects no passing case at all.
    pub fn fail(&self, subject: &Subject, case: CaseResult) -> Option<CaseResult> {
        if case.verdict != Verdict::Passed {
            return None;
        }
        let (limit, _) =
            self.0.iter().find(|(limit, selects)| !selects || limit.selects(subject))?;
        let reason = unmatched(limit, &case.measurements);
        Some(case.with_checks([Judgement::new(Verdict::Error, reason)]))
    }
}

fn unmatched(limit: &Limit, measurements: &[Measurement]) -> String {
    if measurements.is_empty() {
        return format!("{limit} matched no measurement; this case's program measures nothing");
    }
    let (min, max) = range(measurements.iter());
    let metrics = measurements.iter().map(|it| &it.metric).unique().join(", ");
    let has = [metrics].into_iter().chain(wording::sizes(min, max)).join(" ");
    format!("{limit} matched no measurement; this case has {has}")
}

fn breach(limit: &Limit, measurements: &[Measurement]) -> Option<String> {
    let excess = |it: &Measurement| {
        let above = limit.at_most.map(|most| (it.value - most, "above", most));
        let below = limit.at_least.map(|least| (least - it.value, "below", least));
        above.into_iter().chain(below).find(|(excess, ..)| *excess > 0.0)
    };
    let covered = measurements.iter().filter(|it| limit.covers(it));
    let broken = covered.filter_map(|it| Some((it, excess(it)?))).collect_vec();
    let (worst, (_, side, bound)) =
        broken.iter().max_by(|(_, one), (_, other)| one.0.total_cmp(&other.0))?;
    let Measurement { table, metric, unit, size, value, .. } = worst;
    let (min, max) = range(broken.iter().map(|(it, _)| *it));
    let place = |min, max| wording::sizes(min, max).map(|sizes| format!(" {sizes}"));
    let (sizes, at) = (place(min, max), if min == max { None } else { place(*size, *size) });
    Some(format!(
        "{metric} is {side} its limit of {bound} {unit}{}: {value:.2} {unit}{} in {table}",
        sizes.unwrap_or_default(),
        at.unwrap_or_default()
    ))
}

fn range<'a>(measurements: impl Iterator<Item = &'a Measurement>) -> (Option<u64>, Option<u64>) {
    measurements.filter_map(|it| it.size).minmax().into_option().unzip()
}
