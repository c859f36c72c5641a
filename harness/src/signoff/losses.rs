//! Finds tests that passed in a baseline or with the base install, and have not run with the candidate. It looks at all
//! the runs together, since one run may have what another lacks.

use itertools::Itertools;

use super::build::{Owner, ReleaseBuild};
use super::observation::{GivenRun, Observation, Role};
use super::{Occurrence, Reason, ReasonKind, candidates, each_case};
use crate::config::policy::Policy;
use crate::model::Verdict;

pub fn find(policy: &Policy, build: &ReleaseBuild, runs: &[GivenRun]) -> Vec<Reason> {
    let now = candidates(runs).map(|(_, case)| (case.test(), case)).into_group_map();
    let of_baselines = forerunners(build, runs).into_iter();
    let of_base = each_case(runs).filter(|(_, case)| case.role == Role::Base);
    let passed = of_baselines.chain(of_base).filter(|(_, case)| {
        case.verdict == Verdict::Passed && !case.is_under(policy.except.iter())
    });
    let lost = passed.unique_by(|(_, case)| case.test()).filter_map(|(run, case)| {
        let tries = now.get(&case.test()).into_iter().flatten();
        let all: Vec<_> = tries.map(|now| loss(policy, build, case, now)).collect::<Option<_>>()?;
        let instead = all.last().map_or("no run has it", String::as_str);
        let text = format!("{} passed before; with the candidate, {instead}", case.title);
        Some(Reason::of_run(ReasonKind::LostCoverage, run, text))
    });
    lost.collect()
}

/// Why the candidate's case `now` does not make up for the pass `before`, or `None` if it does.
fn loss(
    policy: &Policy,
    build: &ReleaseBuild,
    before: &Observation,
    now: &Observation,
) -> Option<String> {
    // A failure is a reason of its own, or a known issue.
    if now.has_failed() && build.owner(now) == Owner::Candidate {
        return None;
    }
    let is_accepted = |kind| policy.require.iter().any(|block| block.accepts.contains(kind));
    let mut new = now.weaknesses.iter().filter(|kind| !before.weaknesses.contains(kind));
    let weaker = new.find(|kind| !is_accepted(kind)).map(|kind| format!("its pass is only {kind}"));
    build.why_no_pass(now).or(weaker)
}

/// The baseline's cases that the candidate must match. A baseline may hold other MPIs too, so only the installs that
/// the policy names count. If it names none of them, those of the candidate's family count.
pub fn forerunners<'a>(build: &ReleaseBuild, runs: &'a [GivenRun]) -> Vec<Occurrence<'a>> {
    let family = build.libraries().into_iter().find_map(|library| library.family);
    runs.iter().flat_map(|run| of_baseline(run, family.as_ref())).collect()
}

fn of_baseline<'a>(run: &'a GivenRun, family: Option<&String>) -> Vec<Occurrence<'a>> {
    let is_named = |case: &Observation| case.role != Role::Other && case.port.is_some();
    let has_named = run.baseline.iter().any(is_named);
    let counts = |case: &&Observation| match has_named {
        true => is_named(case),
        false => case.installed.iter().all(|library| library.family.as_ref() == family),
    };
    run.baseline.iter().filter(counts).map(|case| (run, case)).collect()
}
