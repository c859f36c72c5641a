//! Whether the base fails too: the base install of a `compare`, or the run's baseline.

use itertools::Itertools;

use crate::compare::baseline::{Baseline, summaries};
use crate::compare::{self, CaseSummary, Difference};
use crate::model::{CaseResult, Side};
use crate::store::Run;

const MOST_COUNTERPARTS: usize = 4;

pub fn sentences(run: &Run, case: &CaseResult) -> anyhow::Result<Vec<String>> {
    let (all, mut sentences) = (summaries(run)?, Vec::new());
    if case.side == Some(Side::Base) {
        sentences.push("This failure is the base install's own.".into());
    } else if case.side.is_some() {
        let sided = all.iter().filter(|it| it.side.is_some()).cloned();
        let (base, later): (Vec<_>, Vec<_>) = sided.partition(|it| it.side == Some(Side::Base));
        sentences.extend(of_counterparts(case, &later, (run, &base), "in the same run")?);
    }
    if let Some(Baseline { run: earlier, .. }) = Baseline::of(run)? {
        let when = earlier.header.started.strftime("in the baseline run of %Y-%m-%d").to_string();
        sentences.extend(of_counterparts(case, &all, (&earlier, &summaries(&earlier)?), &when)?);
    }
    if sentences.is_empty() {
        sentences
            .push("No base was compared, so it is not known whether this failure is new.".into());
    }
    Ok(sentences)
}

fn of_counterparts(
    case: &CaseResult,
    later: &[CaseSummary],
    (run, base): (&Run, &[CaseSummary]),
    when: &str,
) -> anyhow::Result<Vec<String>> {
    let matches = compare::matches(base, later);
    let pairs = matches.iter().flat_map(|group| {
        let own = group.later.iter().filter(|it| it.id == case.id);
        own.cartesian_product(group.base.iter().filter(|base| base.ran()))
    });
    let mut sentences = Vec::new();
    for (own, base) in pairs.take(MOST_COUNTERPARTS) {
        let whole = run.case(&base.id)?.unwrap_or_default();
        let host = whole.host_names().first().and_then(|name| run.hosts.get(name));
        let name = base.install.as_deref().unwrap_or_default();
        let title = host.and_then(|host| Some(format!(" ({})", host.install(name)?.build.title())));
        let (title, outcome) = (title.unwrap_or_default(), outcome(own, base));
        let (failed, attempts) = (base.symptoms.failed_attempts, base.symptoms.attempts);
        sentences.push(format!(
            "The base {outcome}: {name}{title} failed {failed} of {attempts} attempts {when}."
        ));
    }
    if sentences.is_empty() {
        sentences
            .push(format!("The base did not run this case {when}, so the failure may be old."));
    }
    Ok(sentences)
}

/// The base's reason is not quoted, since it may hold names and secrets that the scrubber has not learnt.
fn outcome(case: &CaseSummary, base: &CaseSummary) -> String {
    match case.symptoms.difference_from(&base.symptoms) {
        None => "fails too, in the same way".into(),
        Some(Difference::BasePassed) => "passes".into(),
        Some(Difference::Signatures | Difference::JobReason) => {
            format!("fails in another way ({})", base.symptoms.signatures.all.join(", "))
        }
        Some(Difference::LastLines) => {
            "fails in another way (its last lines of output differ)".into()
        }
        Some(worse) => format!("fails too, but this case is worse ({worse})"),
    }
}
