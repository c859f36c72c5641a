//! The rules by which a suite judges one of its tests. They can excuse an exit status, but never a signal or a hang.

use regex::{Regex, regex};

use super::{AttemptEvidence, Judgement};
use crate::model::{Failure, FailureKind, Phase, Verdict};

/// What a suite says about one test's exit status and output.
#[derive(Clone, Debug, Default)]
pub struct TestRules {
    /// If there are any, one of them must match, and the exit status does not count.
    pub pass_patterns: Vec<Regex>,
    pub fail_patterns: Vec<Regex>,
    pub skip_patterns: Vec<Regex>,
    pub skip_statuses: Vec<i32>,
    /// It passes only if its status or the patterns above would fail it.
    pub must_fail: bool,
    /// It must print `No Errors` and nothing else, as MPICH's tests do.
    pub reports_no_errors: bool,
}

/// Whether the program itself chose to fail, by its exit status, `MPI_Abort` or a fatal error handler.
fn is_deliberate(attempt: &AttemptEvidence, failure: &Failure) -> bool {
    let mut own = attempt.job.processes().filter(|record| record.rank == failure.rank);
    let was_in_init =
        failure.phase == Some(Phase::Startup) && own.clone().any(|record| record.shim.entered_init);
    failure.signal.is_none()
        && !was_in_init
        && match failure.kind {
            // With the last three, the rank's wrapper, the shell or the loader could not start the program.
            FailureKind::Exit => !matches!(failure.exit_status, Some(0 | 125 | 126 | 127)),
            FailureKind::Abort => own.any(|record| record.shim.abort.is_some()),
            kind => matches!(kind, FailureKind::MpiError | FailureKind::EarlyExit),
        }
}

/// The test's rules, if the job ended in a way that leaves the verdict to them.
fn in_force<'a>(attempt: &AttemptEvidence<'a>) -> Option<&'a TestRules> {
    let has_ended = attempt.job.overdue.is_none() && !attempt.job.was_stopped;
    let mut failures = attempt.failures.iter();
    attempt.rules.filter(|_| has_ended && failures.all(|failure| is_deliberate(attempt, failure)))
}

/// Whether some ranks failed, and the rules do not hold that against the test.
pub(super) fn waive_rank_checks(attempt: &AttemptEvidence) -> bool {
    !attempt.failures.is_empty()
        && in_force(attempt).is_some_and(|rules| rules.must_fail || !rules.pass_patterns.is_empty())
}

/// Why the test has skipped itself, if it has.
pub(super) fn skip(attempt: &AttemptEvidence) -> Option<String> {
    let rules = in_force(attempt).filter(|_| attempt.foreign_library.is_none())?;
    let status_of = |failure: &Failure| {
        let mut own = attempt.job.processes().filter(|record| record.rank == failure.rank);
        own.find_map(|record| record.shim.abort).or(failure.exit_status)
    };
    let by_status = rules.skip_statuses.iter().find(|status| {
        !attempt.failures.is_empty()
            && attempt.failures.iter().all(|failure| status_of(failure) == Some(**status))
    });
    if let Some(status) = by_status {
        let words = attempt.failures.iter().find_map(|failure| failure.message.as_ref());
        let words = words.map(|words| format!(": {words}")).unwrap_or_default();
        return Some(format!("the test skipped itself with status {status}{words}"));
    }
    let output = attempt.job.programs_output();
    let found = rules.skip_patterns.iter().find_map(|pattern| pattern.find(&output))?;
    Some(format!("the test skipped itself by printing `{:.100}`", found.as_str().trim()))
}

/// For a job that ran to its end, or whose ranks are excused.
pub(super) fn check(attempt: &AttemptEvidence) -> Option<Judgement> {
    let (rules, output) = (attempt.rules?, attempt.job.programs_output());
    let failed = |kind, reason| Some(Judgement::of_job(Verdict::Failed, kind, reason));
    if let Some(why) = complaint(&output).filter(|_| rules.reports_no_errors) {
        return failed("unexpected_output", why);
    }
    let has_passed = rules.pass_patterns.iter().any(|pattern| pattern.is_match(&output));
    let missing = rules.pass_patterns.first().filter(|_| !has_passed);
    let rejected = rules.fail_patterns.iter().find_map(|pattern| pattern.find(&output));
    let by_status = rules.pass_patterns.is_empty()
        && attempt.failures.iter().any(|failure| failure.kind != FailureKind::EarlyExit);
    match (rules.must_fail, rejected, missing) {
        (true, None, None) if !by_status => {
            failed("unexpected_pass", "the suite expects this test to fail, and it passed".into())
        }
        (true, ..) => None,
        (false, Some(found), _) => {
            let found = found.as_str().trim();
            failed(
                "rejected_output",
                format!("the output has `{found:.100}`, which fails this test"),
            )
        }
        (false, None, Some(pattern)) => {
            failed("unexpected_output", format!("the output does not match `{pattern}`"))
        }
        (false, None, None) => unread(attempt, !rules.fail_patterns.is_empty()),
    }
}

/// A pattern that must not match could have matched in the part of the output that was dropped.
pub(super) fn unread(attempt: &AttemptEvidence, has_such_a_pattern: bool) -> Option<Judgement> {
    let why = "the output was too long to be searched whole for what it must not have";
    (has_such_a_pattern && attempt.job.output_was_cut)
        .then(|| Judgement::new(Verdict::Error, why.into()))
}

/// What MPICH's `runtests` would hold against this output.
fn complaint(output: &str) -> Option<String> {
    let lines = output
        .lines()
        .filter(|line| !regex!(r"FORTRAN STOP|^\s*(Test Passed\s*)?$").is_match(line));
    let (good, other): (Vec<_>, Vec<_>) =
        lines.partition(|line| regex!(r"^\s*No [Ee]rrors\s*$").is_match(line));
    match (other.first(), good.is_empty()) {
        (None, _) if good.len() > 1 => Some("it printed `No Errors` more than once".into()),
        (Some(line), true) => {
            Some(format!("it printed `{:.200}` in place of `No Errors`", line.trim()))
        }
        (Some(line), false) => {
            Some(format!("it printed `{:.200}` beside `No Errors`", line.trim()))
        }
        (None, true) => Some("it did not print `No Errors`".into()),
        (None, false) => None,
    }
}
