//! Decides which of a log's processes failed by themselves, and which only because another had.

use itertools::Itertools;

use super::process::{self, Process};
use super::state::{
    CrashReport, LoggedJob, MOST_REPORTS, ParseState, Reporter, Role, Uncertainty, fill,
    is_clean_up, may_share_a_test,
};
use super::{FailedJob, Kind, Triage, job_cause};
use crate::diagnosis::{culprit, hint, reason, signal};
use crate::model::{Arch, Failure, FailureKind, Phase};

const MOST_EFFECTS: usize = 4;

/// `state` has what holds for the whole log.
pub fn conclude(mut job: LoggedJob, state: &ParseState) -> Triage {
    if !state.is_of_a_run {
        job.failures.extend(job_cause::separate_jobs(&job.reports));
    }
    let mut reports = without_echoes(job.reports);
    name_signals(&mut reports, &state.architectures);
    let mut processes = process::identify(reports);
    processes.sort_by_key(|process| process.line);
    job_cause::confirm_launch_errors(&mut job.failures, &processes);
    let precursor =
        job.failures.extract_if(.., |failure| failure.role == Role::Precursor).collect_vec();
    let cause = job_cause::choose(job.failures);
    let job_kind = cause.as_ref().map(|cause| cause.kind);
    judge_by_the_job(&mut processes, job_kind);
    drop_secondary_failures(&mut processes, job_kind);
    let is_effect = |process: &mut Process| {
        !state.is_of_a_run
            && cause.as_ref().is_some_and(|cause| job_cause::explains(cause, process))
    };
    let effects = processes.extract_if(.., is_effect).collect_vec();
    let effects = effects.into_iter().map(|effect| reason::of_failures(&[effect.failure]));
    let first_line = processes.first().map(|process| process.line);
    let precursor = precursor.into_iter().find(|it| {
        it.kind == Kind::None && first_line.is_some_and(|line| job_cause::leads_to(it, line))
    });

    let counts = processes.iter().filter_map(|process| job.counts.get(&process.quota?));
    let told_of = counts.copied().filter(|count| *count > MOST_REPORTS).max().unwrap_or(0);
    let finalizing_since = job.finalizing_since.map(|place| place.line);
    let mut failures: Vec<Failure> =
        processes.into_iter().map(|process| complete(process, finalizing_since)).collect();
    if failures.is_empty() && job_kind == Some(Kind::Oom) {
        let hint = Some(hint::OUT_OF_MEMORY.to_owned());
        let test = cause.as_ref().and_then(|cause| cause.test.clone());
        failures.push(Failure { kind: FailureKind::Oom, hint, test, ..Failure::default() });
    }
    let first = failures.first();
    let kind = first.map(kind_of).or(job_kind).unwrap_or_default();
    // A failed start-up often prints a vague error, after a warning that gave the reason.
    let warning = state.warnings.iter().find_map(|warning| hint::explain_message(warning));
    let job_hint = cause
        .as_ref()
        .and_then(|cause| cause.hint)
        .or(warning.filter(|_| kind == Kind::LaunchError));
    let own_hint = first.and_then(|failure| failure.hint.as_deref());
    let hint =
        precursor.as_ref().and_then(|it| it.hint).or(own_hint).or(job_hint).map(str::to_owned);
    let is_the_jobs = matches!(kind, Kind::LaunchError | Kind::Timeout)
        && job_kind == Some(kind)
        && failures.iter().all(|failure| failure.message.is_none());
    let failed_job = cause.as_ref().filter(|_| is_the_jobs).map(|cause| FailedJob {
        kind,
        test: cause.test.clone(),
        message: cause.message.clone(),
        hint: hint.clone(),
        signature: None,
    });
    Triage {
        kind,
        hint,
        message: cause.or(precursor).map(|cause| cause.message),
        omitted_failures: told_of.saturating_sub(failures.len()),
        failures,
        job_failures: Vec::from_iter(failed_job),
        effects: effects.unique().take(MOST_EFFECTS).collect(),
        ..Triage::default()
    }
}

/// Two ranks may print the same words side by side. The same words in a later copy of the output are an echo.
fn without_echoes(reports: Vec<CrashReport>) -> Vec<CrashReport> {
    let mut kept: Vec<CrashReport> = Vec::new();
    for report in reports {
        let is_the_original = |earlier: &CrashReport| {
            let (one, other) = (&earlier.failure, &report.failure);
            earlier.copy < report.copy
                && (earlier.reporter, earlier.signal_number)
                    == (report.reporter, report.signal_number)
                && (one.kind, one.pid, one.rank, &one.host)
                    == (other.kind, other.pid, other.rank, &other.host)
                && (&one.signal, &one.message) == (&other.signal, &other.message)
                && may_share_a_test(&one.test, &other.test)
        };
        match kept.iter_mut().find(|earlier| is_the_original(earlier)) {
            Some(original) => {
                fill(&mut original.failure.test, report.failure.test);
                // Some runners cut one of the copies short.
                if report.stack.frames.len() > original.stack.frames.len() {
                    original.stack = report.stack;
                }
            }
            None => kept.push(report),
        }
    }
    kept
}

pub fn kind_of(failure: &Failure) -> Kind {
    match failure.kind {
        FailureKind::Crash => Kind::Crash,
        FailureKind::MpiError => Kind::MpiError,
        FailureKind::LaunchError => Kind::LaunchError,
        FailureKind::Oom => Kind::Oom,
        FailureKind::WrongData => Kind::TestFailure,
        FailureKind::Abort | FailureKind::Exit | FailureKind::EarlyExit => Kind::Abort,
    }
}

/// Names bare numbers: as the log itself does elsewhere, else as every machine that it mentions does.
fn name_signals(reports: &mut [CrashReport], architectures: &[Arch]) {
    let printed: Vec<(i32, String)> = reports
        .iter()
        .filter_map(|report| report.signal_number.zip(report.failure.signal.clone()))
        .collect();
    let name = |number: i32| {
        let in_print =
            printed.iter().find(|(known, _)| *known == number).map(|(_, name)| name.as_str());
        let mut by_machine = architectures.iter().map(|arch| signal::name(number, Some(*arch)));
        in_print
            .or(signal::name(number, None))
            .or(by_machine.all_equal_value().ok().flatten())
            .map(str::to_owned)
    };
    for CrashReport { failure, signal_number, code_number, doubt, .. } in reports {
        // A shell between the launcher and the program turns signal N into status 128 + N.
        if let (FailureKind::Exit, Some(status @ (132..=139 | 143))) =
            (failure.kind, failure.exit_status)
        {
            (failure.kind, *signal_number) = (FailureKind::Crash, Some(status - 128));
            *doubt = Some(Uncertainty::Relayed);
        }
        fill(&mut failure.signal, signal_number.and_then(name));
        if let (None, Some(number)) = (&failure.signal, &signal_number) {
            let message = format!("signal {number}, whose meaning depends on the architecture");
            fill(&mut failure.message, Some(message));
        }
        let code = code_number.and_then(|code| signal::code_name(failure.signal.as_deref()?, code));
        fill(&mut failure.code, code.map(str::to_owned));
        // Only a fault has an address. In its place a signal that was sent has the sender's ids.
        if failure.code.as_ref().is_some_and(|code| code.starts_with("SI_")) {
            failure.address = None;
        }
        if failure.kind == FailureKind::Crash && failure.signal.as_deref() == Some("SIGABRT") {
            failure.kind = FailureKind::Abort;
        }
    }
}

/// Corrects a failure's kind where only the outcome of the whole job, or only a stack, shows it.
fn judge_by_the_job(processes: &mut Vec<Process>, job: Option<Kind>) {
    processes.retain(|process| {
        process.doubt != Some(Uncertainty::Alive)
            || culprit::shows_a_failure(&process.failure.frames)
    });
    let mut oom_is_unclaimed = job == Some(Kind::Oom)
        && processes.iter().all(|process| process.failure.kind != FailureKind::Oom);
    for Process { failure, .. } in processes {
        let mut functions = failure.frames.iter().filter_map(|frame| frame.function.as_deref());
        let gives_up = |function: &str| {
            function.ends_with("abort")
                || function.ends_with("_Abort")
                || function.starts_with("ucs_fatal")
        };
        failure.kind = match (failure.kind, failure.signal.as_deref()) {
            (_, Some("SIGKILL")) if std::mem::take(&mut oom_is_unclaimed) => FailureKind::Oom,
            (FailureKind::Crash, None) if functions.any(gives_up) => FailureKind::Abort,
            (FailureKind::Exit, _) if job == Some(Kind::LaunchError) => FailureKind::LaunchError,
            // Shells give these for a program that they cannot start.
            (FailureKind::Exit, _) if matches!(failure.exit_status, Some(126 | 127)) => {
                FailureKind::LaunchError
            }
            (kind, _) => kind,
        };
    }
}

/// How likely a failure is to be the cause. Only the highest class in a log is reported.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    CleanedUp,
    Exited,
    LostAPeer,
    /// Killed before the launcher knew of any failure, so not by the launcher.
    KilledFirst,
    Uncertain,
    OwnFault,
}

fn drop_secondary_failures(processes: &mut Vec<Process>, job: Option<Kind>) {
    let first_reported = processes.iter().find(|process| process.reporter() >= Reporter::Shell);
    let first_reported = first_reported.map(|process| process.line);
    let weigh = |process: &Process| match process.failure.kind {
        _ if is_clean_up(&process.failure) => {
            let by_force = process.failure.signal.as_deref() == Some("SIGKILL");
            let is_first = process.doubt.is_none() && Some(process.line) == first_reported;
            let is_killed_first = by_force && is_first && job.is_none();
            if is_killed_first { Weight::KilledFirst } else { Weight::CleanedUp }
        }
        FailureKind::Exit => Weight::Exited,
        FailureKind::LaunchError if process.reporter() >= Reporter::Launcher => Weight::Exited,
        _ if hint::blames_a_peer(&process.failure) => Weight::LostAPeer,
        _ if process.doubt.is_some_and(|doubt| doubt != Uncertainty::Victim) => Weight::Uncertain,
        _ => Weight::OwnFault,
    };
    let least = match job {
        Some(Kind::Timeout | Kind::Oom) => Weight::Uncertain,
        Some(_) => Weight::Exited,
        None => Weight::CleanedUp,
    };
    let heaviest = processes.iter().map(weigh).fold(least, Weight::max);
    processes.retain(|process| weigh(process) == heaviest);
}

fn complete(Process { mut failure, line, .. }: Process, finalizing_since: Option<u64>) -> Failure {
    culprit::blame(&mut failure);
    let mut functions = failure.frames.iter().filter_map(|frame| frame.function.as_deref());
    let finalizing = finalizing_since.is_some_and(|since| since < line);
    let phase = functions.find_map(phase_inside).or(finalizing.then_some(Phase::Finalize));
    fill(&mut failure.phase, phase);
    failure.hint = hint::explain(&failure);
    failure
}

/// The phase that a process is in while a function is on its stack.
pub fn phase_inside(function: &str) -> Option<Phase> {
    let function = function.to_ascii_lowercase();
    let (family, call) = function.trim_matches('_').split_once('_')?;
    if !matches!(family, "mpi" | "pmpi" | "ompi" | "mpir" | "mpii" | "mpid" | "internal") {
        return None;
    }
    match call.trim_start_matches("mpi_").trim_end_matches("_f") {
        "init" | "init_thread" | "session_init" | "instance_init" => Some(Phase::Startup),
        "finalize" | "session_finalize" | "instance_finalize" => Some(Phase::Finalize),
        _ => None,
    }
}
