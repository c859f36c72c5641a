//! What has become of each case: failures, fixes and lost coverage.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::{CaseSummary, Change, ChangeKind, Difference, Match};
use crate::model::{PerfOutcome, Timing, Verdict};

/// Compares a case's verdict with those of its possible counterparts that ran in the base. Where there are several, a
/// failure is old only if every one of them had it.
pub fn of_verdict(case: &CaseSummary, bases: &[&CaseSummary]) -> Option<Change> {
    if !case.verdict.is_failure() {
        // If the base only regressed against some third run, a pass here is no fix.
        let was_slower =
            |base: &CaseSummary| base.timing.iter().any(|it| it.outcome == PerfOutcome::Slower);
        let is_fixed = bases.iter().all(|base| base.verdict.is_failure() && !was_slower(base));
        return if is_fixed { Some(fix(case, bases.first()?)) } else { None };
    }
    let unlike = bases
        .iter()
        .filter_map(|base| Some((base, case.symptoms.difference_from(&base.symptoms)?)));
    let (kind, before) = match unlike.min_by_key(|(base, _)| base.verdict.is_failure()) {
        None if bases.is_empty() => (ChangeKind::NewFailure, "it did not run in the base".into()),
        None => return None,
        Some((CaseSummary { name, .. }, Difference::BasePassed)) if bases.len() > 1 => {
            let before = format!("{name}, which may be its counterpart, passed in the base");
            (ChangeKind::NewFailure, before)
        }
        Some((_, passed @ Difference::BasePassed)) => (ChangeKind::NewFailure, passed.to_string()),
        Some((base, Difference::JobReason)) => {
            (ChangeKind::ChangedSignature, format!("in the base: {}", base.reason))
        }
        Some((base, Difference::Signatures)) => {
            let [then, now] = [*base, case].map(|it| it.symptoms.signatures.all.join(", "));
            let before = format!("it {} with {then}, and now has {now}", base.verdict);
            (ChangeKind::ChangedSignature, before)
        }
        Some((_, difference)) => (ChangeKind::ChangedSignature, difference.to_string()),
    };
    let text = format!("{}; {before}", case.reason);
    Some(match (&case.known, &case.timing) {
        (Some(issue), _) => {
            Change::new(ChangeKind::KnownFailure, case, format!("{text}; known issue: {issue}"))
        }
        (None, timing) if case.verdict == Verdict::Regressed => Change {
            slowdowns: timing.iter().flat_map(|timing| timing.slowdowns.clone()).collect(),
            ..Change::new(ChangeKind::Slowdown, case, case.reason.clone())
        },
        (None, _) => Change::new(kind, case, text),
    })
}

pub fn of_timing(case: &CaseSummary, timing: Timing) -> Option<Change> {
    let kind = match timing.outcome {
        PerfOutcome::NoSlower => return None,
        PerfOutcome::Inconclusive => ChangeKind::Inconclusive,
        PerfOutcome::Suspected => ChangeKind::SuspectedSlowdown,
        PerfOutcome::Slower if case.known.is_some() => ChangeKind::KnownFailure,
        PerfOutcome::Slower => ChangeKind::Slowdown,
    };
    Some(Change { slowdowns: timing.slowdowns, ..Change::new(kind, case, timing.text) })
}

fn fix(case: &CaseSummary, base: &CaseSummary) -> Change {
    // An intermittent failure may be absent only by luck.
    let luck = (1..base.symptoms.attempts)
        .contains(&base.symptoms.failed_attempts)
        .then(|| format!("; attempts that passed now: {}", case.symptoms.attempts));
    let text =
        format!("in the base it {}: {}{}", base.verdict, base.reason, luck.unwrap_or_default());
    Change {
        fixed: base.symptoms.signatures.all.clone(),
        ..Change::new(ChangeKind::Fix, case, text)
    }
}

/// What ran in the base and does not now, and the later run's other errors.
pub fn of_coverage(matches: &[Match]) -> Vec<Change> {
    // A case that had no install to run with lacks `arch` and `bits`, and so has no counterpart.
    let strays = matches.iter().filter(|it| it.base.is_empty()).flat_map(|it| &it.later);
    let strays: HashMap<_, Vec<_>> =
        strays.copied().filter(|case| !case.ran()).into_group_map_by(|case| cell(case));
    let mut changes = Vec::new();
    for Match { base, later, .. } in matches {
        let (ran, mut idle): (Vec<&CaseSummary>, Vec<&CaseSummary>) =
            later.iter().partition(|case| case.ran());
        let before = base.iter().filter(|case| case.ran()).collect_vec();
        for lost in before.iter().skip(ran.len()) {
            let stand_in = idle.pop().or_else(|| stand_in(lost, strays.get(&cell(lost))?));
            changes.push(loss(lost, stand_in, before.len()));
        }
    }
    let told: HashSet<_> = changes.iter().flat_map(|it| it.case.clone()).collect();
    let errors = matches.iter().flat_map(|it| &it.later);
    let errors = errors.filter(|case| case.verdict == Verdict::Error && !told.contains(&case.id));
    changes.extend(errors.map(|case| {
        Change::new(ChangeKind::Inconclusive, case, format!("it is an error: {}", case.reason))
    }));
    changes
}

fn cell(case: &CaseSummary) -> (&str, Vec<(&String, &String)>) {
    let asked = case.params.iter().filter(|(key, _)| !matches!(key.as_str(), "arch" | "bits"));
    (&case.scenario, asked.collect())
}

fn stand_in<'a>(lost: &CaseSummary, strays: &[&'a CaseSummary]) -> Option<&'a CaseSummary> {
    let fits = |stray: &&CaseSummary| {
        stray.params.iter().all(|(key, it)| lost.params.get(key) == Some(it))
    };
    let likeness = |stray: &&CaseSummary| (stray.install == lost.install, stray.host == lost.host);
    strays.iter().copied().filter(fits).max_by_key(likeness)
}

/// `alike` cases of the base could have been the one that is lost.
fn loss(lost: &CaseSummary, stand_in: Option<&CaseSummary>, alike: usize) -> Change {
    if let Some(case) = stand_in.filter(|case| case.not_in_install) {
        return Change::new(
            ChangeKind::NewFailure,
            case,
            format!("{}, which the base has", case.reason),
        );
    }
    let now = match stand_in {
        Some(case) if case.verdict == Verdict::Error => format!("is an error now: {}", case.reason),
        Some(case) => format!("is skipped now: {}", case.reason),
        None if alike == 2 => "this run lacks it, or the one like it".into(),
        None if alike > 1 => format!("this run lacks it, or one of the {} like it", alike - 1),
        None => "this run lacks it".into(),
    };
    Change {
        case: stand_in.map(|case| case.id.clone()),
        ..Change::new(ChangeKind::LostCoverage, lost, format!("it ran in the base, and {now}"))
    }
}
