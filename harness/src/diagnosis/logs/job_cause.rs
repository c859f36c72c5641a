//! Causes that are no one process's: which of them counts, and which failures it explains.

use itertools::Itertools;

use super::Kind;
use super::process::Process;
use super::state::{CrashReport, JobFailure, Reporter, Role, may_share_a_test};
use crate::diagnosis::hint::WRONG_LAUNCHER;
use crate::model::FailureKind;

/// Two things that are at most this many lines apart are taken to be of one job.
const NEAR: u64 = 200;

/// The first failure, unless the job ran as separate jobs, or went on for long and then met a limit.
pub fn choose(mut failures: Vec<JobFailure>) -> Option<JobFailure> {
    let is_cause_of = |earlier: &JobFailure, limit: &JobFailure| {
        earlier.kind == Kind::LaunchError && leads_to(earlier, limit.place.line)
    };
    let separate = failures.iter().position(|failure| failure.role == Role::SeparateJobs);
    let limit = failures.iter().position(|failure| failure.role == Role::Limit).map(|limit| {
        failures.iter().position(|earlier| is_cause_of(earlier, &failures[limit])).unwrap_or(limit)
    });
    let index = separate.or(limit).unwrap_or(0);
    let mut chosen = (index < failures.len()).then(|| failures.remove(index))?;
    // A vague first line is often followed by one that says why.
    let later_hint =
        failures.iter().filter(|other| other.kind == chosen.kind).find_map(|other| other.hint);
    chosen.hint = chosen.hint.or(later_hint);
    Some(chosen)
}

/// A suspected launch error is one if the launcher soon afterwards reports a process's exit.
pub fn confirm_launch_errors(failures: &mut [JobFailure], processes: &[Process]) {
    for failure in
        failures.iter_mut().filter(|it| (it.role, it.kind) == (Role::Precursor, Kind::LaunchError))
    {
        let exited = |process: &Process| {
            process.failure.kind == FailureKind::Exit && leads_to(failure, process.line)
        };
        if processes.iter().any(exited) {
            failure.role = Role::Plain;
        }
    }
}

/// Whether a failure comes shortly before a line.
pub fn leads_to(failure: &JobFailure, line: u64) -> bool {
    line.checked_sub(failure.place.line).is_some_and(|distance| distance <= NEAR)
}

/// Whether a process failed only because of `cause`.
pub fn explains(cause: &JobFailure, process: &Process) -> bool {
    let failure = &process.failure;
    let is_near = process.line.abs_diff(cause.place.line) <= NEAR;
    let is_a_fault = match failure.signal.as_deref() {
        Some(signal) => matches!(signal, "SIGSEGV" | "SIGBUS" | "SIGILL" | "SIGFPE" | "SIGSYS"),
        None => {
            failure.kind == FailureKind::Crash
                && failure.message.as_deref().is_none_or(|text| !text.starts_with("signal 12"))
        }
    };
    // Neither the end of the time nor a signal makes a program find a fault in itself.
    let found_a_bug = process.reporter() == Reporter::Sanitizer
        || failure.kind == FailureKind::WrongData
        || failure.message.as_deref().is_some_and(|message| message.contains("Assertion"));
    match cause.role {
        Role::SeparateJobs => process.line.saturating_add(NEAR) >= cause.place.line,
        Role::Limit if failure.kind == FailureKind::Oom || !is_near => false,
        // An allocation that is refused can end in anything.
        Role::Limit if cause.kind == Kind::Oom || process.line > cause.place.line => true,
        Role::Limit => !is_a_fault && !found_a_bug,
        Role::Plain | Role::Precursor => false,
    }
}

/// Finds two processes side by side whose MPI errors show that each was rank 0 of 1.
pub fn separate_jobs(reports: &[CrashReport]) -> Option<JobFailure> {
    let errors = reports
        .iter()
        .filter(|report| report.failure.kind == FailureKind::MpiError && !report.is_repeat);
    let says = |report: &CrashReport, words: &regex::Regex| {
        report.failure.message.as_deref().is_some_and(|text| words.is_match(text))
    };
    let are_separate = |(one, other): &(&CrashReport, &CrashReport)| {
        let both_rank_0 = one.failure.rank == Some(0) && other.failure.rank == Some(0);
        let distance = other.place.line.abs_diff(one.place.line);
        // MPICH gives the size. Where two stacks are shuffled, only one of them may get that line.
        let sized = [one, other]
            .map(|report| says(report, regex::regex!(r"nonnegative and less than 1\b")));
        let by_mpich =
            distance <= 40 && (sized == [true; 2] || both_rank_0 && sized.contains(&true));
        // Open MPI does not, so its two messages of six lines must follow each other at once.
        let by_open_mpi = distance <= 8
            && both_rank_0
            && one.failure.pid != other.failure.pid
            && [one, other]
                .iter()
                .all(|report| says(report, regex::regex!("MPI_ERR_(?:RANK|ROOT)")));
        let is_one_output = one.place.label.is_some() && one.place.label == other.place.label
            || one.copy == other.copy;
        (by_mpich || by_open_mpi)
            && is_one_output
            && may_share_a_test(&one.failure.test, &other.failure.test)
    };
    let (first, _) = errors.tuple_windows().find(are_separate)?;
    Some(JobFailure {
        kind: Kind::LaunchError,
        role: Role::SeparateJobs,
        place: first.place,
        test: first.failure.test.clone(),
        message: "two processes each ran as rank 0 of 1".into(),
        hint: Some(WRONG_LAUNCHER),
    })
}
