//! Judges each test of a log as a job of its own, and joins the answers into one.

use itertools::Itertools;

use super::event::{Level, Outcome, Step, TestStatus};
use super::formats::TIMED_OUT;
use super::prefix::Place;
use super::state::{
    CrashReport, JobFailure, LoggedJob, ParseState, Reporter, Role, Uncertainty, fill, is_clean_up,
    same_test,
};
use super::suite::{LoggedTests, Test};
use super::{Kind, Triage, reconcile};
use crate::model::{Failure, FailureKind};

const MOST_FAILURES: usize = 1024;

/// The answer for one test, or for all that stands outside the tests.
struct Part {
    triage: Triage,
    /// Where it shows in the log.
    line: u64,
    /// For an outer test, the line at which it began.
    outer_since: Option<u64>,
}

pub fn conclude(mut suite: LoggedTests, mut state: ParseState) -> Triage {
    suite.finish(&mut state);
    let mut rest = state.take_job(|_| true);
    // conda-build gives the status of its test script on a line that names no test.
    if let (Some(step), [only]) = (&suite.step, &mut suite.tests[..])
        && step.runs_tests
        && is_a_signal(step.status)
    {
        fill(&mut only.outcome.status, step.status);
    }
    // A runner that shows no output still says which test died of a signal.
    let died_unseen =
        |test: &&mut Test| test.job.reports.is_empty() && names_a_signal(&test.outcome);
    if let Ok(test) = suite.tests.iter_mut().filter(died_unseen).exactly_one() {
        test.job.reports = std::mem::take(&mut rest.reports);
    }
    let mut parts = suite.tests.into_iter().map(|test| of_test(test, &state)).collect_vec();
    parts.retain(|part| part.triage.kind != Kind::None);
    let outside = of_rest(rest, suite.step.as_ref(), !parts.is_empty(), &state);
    parts.extend(outside);

    // An outer test only passes on the failure of a test inside it.
    let lines =
        parts.iter().filter(|part| part.outer_since.is_none()).map(|part| part.line).collect_vec();
    parts.retain(|part| {
        let has_inner = |since| lines.iter().any(|line| (since..part.line).contains(line));
        !(part.triage.failures.iter().all(|failure| failure.test.is_some() && is_an_exit(failure))
            && part.triage.job_failures.is_empty()
            && part.outer_since.is_some_and(has_inner))
    });
    parts.sort_by_key(|part| {
        (part.triage.kind == Kind::TestFailure, part.triage.kind == Kind::Timeout, part.line)
    });

    let mut whole = parts.into_iter().map(|part| part.triage).reduce(join).unwrap_or_default();
    if matches!(whole.kind, Kind::None | Kind::TestFailure) && whole.failed_tests.is_empty() {
        fill(&mut whole.message, suite.step.map(|step| step.message));
    }
    whole.omitted_failures = whole.omitted_failures.saturating_add(suite.omitted);
    whole.failed_tests = whole.failed_tests.into_iter().unique().collect();
    whole.effects = whole.effects.into_iter().unique().collect();
    Triage { warnings: state.warnings, ..whole }
}

/// Whether a process is known only to have exited badly.
pub fn is_unexplained(failure: &Failure) -> bool {
    failure.kind == FailureKind::Exit && failure.message.is_none()
}

fn is_an_exit(failure: &Failure) -> bool {
    failure.kind == FailureKind::Exit
}

fn names_a_signal(outcome: &Outcome) -> bool {
    outcome.signal.is_some() || outcome.signal_number.is_some() || is_a_signal(outcome.status)
}

/// A shell gives 128 + N for signal N.
fn is_a_signal(status: Option<i32>) -> bool {
    matches!(status, Some(132..=139))
}

fn join(mut first: Triage, mut next: Triage) -> Triage {
    let room = MOST_FAILURES.saturating_sub(first.failures.len());
    let dropped = next.failures.len().saturating_sub(room);
    next.failures.truncate(room);
    first.omitted_failures =
        first.omitted_failures.saturating_add(next.omitted_failures).saturating_add(dropped);
    first.failures.extend(next.failures);
    first.failed_tests.extend(next.failed_tests);
    first.job_failures.extend(next.job_failures);
    first.effects.extend(next.effects);
    first
}

fn first_line(job: &LoggedJob) -> Option<u64> {
    let reports = job.reports.iter().map(|report| report.place);
    let cases = job.failed_cases.iter().map(|case| case.place);
    reports
        .chain(cases)
        .chain(job.failures.iter().map(|failure| failure.place))
        .map(|place| place.line)
        .min()
}

/// What stands in no test's output. Where a test has failed, mere exits and kills are the end of that test.
fn of_rest(
    job: LoggedJob,
    step: Option<&Step>,
    has_tests: bool,
    state: &ParseState,
) -> Option<Part> {
    let only_supervisors = job.reports.iter().all(|report| report.reporter >= Reporter::Supervisor)
        && job.failures.is_empty()
        && job.failed_cases.is_empty();
    let step = if has_tests { None } else { step };
    let outcome = Outcome {
        verdict: if step.is_some_and(|step| step.runs_tests) {
            TestStatus::Failed
        } else {
            TestStatus::Unfinished
        },
        // The status of `make` or of a script says nothing more, unless it stands for a signal.
        status: step
            .and_then(|step| step.status)
            .filter(|status| is_a_signal(Some(*status)) && job.reports.is_empty()),
        ..Outcome::default()
    };
    let place = Place { line: u64::MAX, ..Place::default() };
    let part = of_test(Test { name: String::new(), outcome, since: 0, place, job }, state);
    let Triage { kind, failures, .. } = &part.triage;
    let only_ended = matches!(kind, Kind::Abort | Kind::Crash)
        && failures.iter().all(|failure| is_an_exit(failure) || is_clean_up(failure));
    (*kind != Kind::None && !(has_tests && (only_supervisors || only_ended))).then_some(part)
}

fn of_test(Test { name, outcome, since, place, mut job }: Test, state: &ParseState) -> Part {
    let outer_since = (outcome.level == Level::Outer).then_some(since);
    let line =
        if outer_since.is_some() { place.line } else { first_line(&job).unwrap_or(place.line) };
    add_result(&mut job, &name, &outcome, place);
    let mut cases = std::mem::take(&mut job.failed_cases);
    let mut triage = reconcile::conclude(job, state);

    let has_failed = outcome.verdict >= TestStatus::Unjudged || !cases.is_empty();
    if has_failed
        && matches!(triage.kind, Kind::None | Kind::Abort)
        && triage.failures.iter().all(is_an_exit)
    {
        triage.kind = Kind::TestFailure;
        let plain = Failure { kind: FailureKind::Exit, ..Failure::default() };
        if !cases.is_empty() {
            triage.failures.clear();
        } else if triage.failures.is_empty() && !name.is_empty() {
            triage.failures.push(plain);
        }
        triage
            .failures
            .iter_mut()
            .for_each(|failure| fill(&mut failure.message, outcome.message.clone()));
    }
    // A case whose crash is known is that crash. If the job could not start, every case fails of that.
    let named = triage.failures.iter_mut().map(|failure| &mut failure.test);
    let mut explained = Vec::new();
    for test in named.chain(triage.job_failures.iter_mut().map(|job| &mut job.test)).flatten() {
        if let Some(case) = cases.iter().find(|case| same_test(&case.name, test)) {
            test.clone_from(&case.name);
            explained.push(case.name.clone());
        }
    }
    cases.retain(|case| triage.kind != Kind::LaunchError && !explained.contains(&case.name));
    triage.failures.extend(cases.into_iter().map(|case| Failure {
        kind: FailureKind::Exit,
        test: Some(case.name),
        message: case.message,
        ..Failure::default()
    }));

    let named = triage.failures.iter_mut().map(|failure| &mut failure.test);
    for test in named.chain(triage.job_failures.iter_mut().map(|job| &mut job.test)) {
        *test = Some(nested_name(&name, test.as_deref())).filter(|name| !name.is_empty());
        triage.failed_tests.extend(test.clone());
    }
    Part { triage, line, outer_since }
}

/// The name of a case within its test.
fn nested_name(test: &str, case: Option<&str>) -> String {
    match case {
        Some(case) if test.is_empty() || same_test(test, case) => case.to_owned(),
        Some(case) => format!("{test}: {case}"),
        None => test.to_owned(),
    }
}

/// The runner is one more reporter, which knows only how the test's command ended.
fn add_result(job: &mut LoggedJob, name: &str, outcome: &Outcome, place: Place) {
    if outcome.verdict == TestStatus::TimedOut {
        let message = outcome.message.clone().unwrap_or_else(|| format!("{name} timed out"));
        let (kind, role) = (Kind::Timeout, Role::Plain);
        return job.failures.push(JobFailure {
            kind,
            role,
            place,
            test: None,
            message,
            hint: Some(TIMED_OUT),
        });
    }
    let has_died = outcome.signal.is_some() || outcome.signal_number.is_some();
    if has_died || outcome.status.is_some_and(|status| status != 0) {
        let failure = Failure {
            kind: if has_died { FailureKind::Crash } else { FailureKind::Exit },
            signal: outcome.signal.map(str::to_owned),
            exit_status: if has_died { None } else { outcome.status },
            ..Failure::default()
        };
        let mut report = CrashReport::new(
            Reporter::TestRunner,
            Place { line: u64::MAX, ..Place::default() },
            failure,
        );
        (report.signal_number, report.doubt) = (outcome.signal_number, Some(Uncertainty::Relayed));
        job.reports.push(report);
    }
}
