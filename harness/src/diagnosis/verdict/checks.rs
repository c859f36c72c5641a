//! The checks of one attempt. Each gives a result only if it has something against a pass.
//!
//! A check does not report what another failure has caused: a crash cuts the output short, and that is one way of
//! failing, not two.

use std::time::Duration;

use itertools::Itertools;

use super::{AttemptEvidence, Judgement, is_size_recorded, rules, with_progress};
use crate::diagnosis::job::{CrashArtifacts, Overdue, RankRecord};
use crate::diagnosis::{hang, hint, logs, reason, signature, unwinders};
use crate::model::{Failure, FailureKind, Phase, Proof, Verdict};
use crate::mpi::{self, TransportUse};

/// The first to fail gives the case its reason, so causes come before their effects.
pub const ALL: &[fn(&AttemptEvidence) -> Option<Judgement>] = &[
    wrong_job_size,
    declined,
    failed_ranks,
    hung,
    failed_launch,
    foreign_library,
    incomplete_output,
    impossible_measurement,
    file_not_created,
    unexpected_output,
    rejected_output,
    suites_rules,
    fell_back,
    unread_core,
];

fn failed(kind: &str, reason: String) -> Option<Judgement> {
    Some(Judgement::of_job(Verdict::Failed, kind, reason))
}

/// Whether the ranks never started the test: they were not one job, or found nothing to test.
fn never_began(attempt: &AttemptEvidence) -> bool {
    wrong_job_size(attempt).is_some() || declined(attempt).is_some()
}

/// Whether a failure ended its process. A rank goes on after wrong data or a sanitizer's report.
fn was_fatal(attempt: &AttemptEvidence, failure: &Failure) -> bool {
    let mut own = attempt.job.processes().filter(|record| record.rank == failure.rank);
    failure.signal.is_some()
        || failure.exit_status.is_some_and(|status| status != 0)
        || !matches!(failure.kind, FailureKind::WrongData | FailureKind::Abort)
        || own.any(|record| record.shim.abort.is_some())
}

fn has_lost_a_rank(attempt: &AttemptEvidence) -> bool {
    attempt.failures.iter().any(|failure| was_fatal(attempt, failure))
}

/// Whether every rank ran from its start to an exit with status 0.
fn ran_to_its_end(attempt: &AttemptEvidence) -> bool {
    let ranks = &attempt.job.ranks;
    let exited_0 = |record: &RankRecord| record.status() == Some(0);
    ranks.iter().filter_map(|record| record.rank).sorted().eq(0..attempt.ranks)
        && ranks.iter().all(exited_0)
        && !has_lost_a_rank(attempt)
}

/// Whether the verdict rests on what the job printed.
fn has_finished(attempt: &AttemptEvidence) -> bool {
    !never_began(attempt) && (ran_to_its_end(attempt) || rules::waive_rank_checks(attempt))
}

fn all_reached(attempt: &AttemptEvidence, phase: Phase) -> bool {
    attempt.job.ranks.len() == attempt.ranks as usize
        && attempt.job.ranks.iter().all(|record| record.shim.phase >= Some(phase))
}

fn wrong_job_size(attempt: &AttemptEvidence) -> Option<Judgement> {
    let (asked, records) = (attempt.ranks, &attempt.job.ranks);
    let recorded = records.iter().filter_map(|record| record.shim.world).map(|(_, size)| size);
    let size = recorded
        .chain(attempt.reading.and_then(|reading| reading.job_size))
        .find(|size| *size != asked);
    let what = match size {
        Some(1) => format!(
            "{} separate jobs ran, each as rank 0 of 1, in place of one job of {asked} ranks",
            records.len()
        ),
        Some(size) => format!("the job had {size} ranks, not {asked}"),
        None if records.len() > asked as usize => {
            format!("the launcher started {} ranks, not {asked}", records.len())
        }
        None if !records.iter().filter_map(|record| record.shim.world).all_unique() => {
            "two processes had the same rank".into()
        }
        None => return None,
    };
    let mut causes = attempt.wrong_launcher.iter().chain(&attempt.foreign_library);
    let cause = causes.next().map(|cause| format!(": {cause}")).unwrap_or_default();
    Some(Judgement {
        hint: (size == Some(1)).then(|| hint::WRONG_LAUNCHER.into()),
        notes: causes.cloned().collect(),
        ..failed("job_size", format!("wrong job size: {what}{cause}"))?
    })
}

/// The program or the launcher found that there was nothing to test here. Some say so with an exit status.
fn declined(attempt: &AttemptEvidence) -> Option<Judgement> {
    if attempt.tests_defaults
        && attempt.job.ranks.is_empty()
        && attempt.job.launcher_output.contains("not enough slots")
    {
        let reason = format!(
            "the launcher needs a core for each rank by default, and the host has fewer than {} (use fewer ranks)",
            attempt.ranks
        );
        return Some(Judgement::new(Verdict::Skipped, reason));
    }
    if let Some(reason) = rules::skip(attempt) {
        return Some(Judgement::new(Verdict::Skipped, reason));
    }
    let reason = attempt.reading?.skipped.clone()?;
    let orderly = attempt.job.overdue.is_none()
        && attempt.foreign_library.is_none()
        && attempt.failures.iter().all(|failure| failure.kind == FailureKind::Exit);
    orderly.then(|| Judgement::new(Verdict::Skipped, reason))
}

fn failed_ranks(attempt: &AttemptEvidence) -> Option<Judgement> {
    let first = attempt.failures.first()?;
    if declined(attempt).is_some() || rules::waive_rank_checks(attempt) {
        return None;
    }
    let by_signal =
        |failure: &Failure| failure.signal.is_some() && failure.kind != FailureKind::Oom;
    let verdict =
        if attempt.failures.iter().any(by_signal) { Verdict::Crashed } else { Verdict::Failed };
    let reason = with_progress(attempt, reason::of_failures(attempt.failures));
    Some(Judgement {
        signature: first.signature.clone(),
        hint: first.hint.clone(),
        ..Judgement::new(verdict, reason)
    })
}

/// A crash that leaves the other ranks stuck is a crash.
fn hung(attempt: &AttemptEvidence) -> Option<Judgement> {
    if never_began(attempt) || has_lost_a_rank(attempt) {
        return None;
    }
    let seconds = |duration: Duration| humantime::format_duration(duration).to_string();
    let limit = match attempt.job.overdue? {
        Overdue::Silence => format!("silent for {}", seconds(attempt.silence.unwrap_or_default())),
        Overdue::Timeout | Overdue::Stuck => {
            format!("still running after {}", seconds(attempt.timeout))
        }
    };
    let waiting = attempt.job.ranks.iter().filter(|record| record.end.is_none()).collect_vec();
    let stack = |record: &&RankRecord| {
        let main_thread =
            unwinders::parse(record.artifacts.stack.as_deref()?).into_iter().next()?;
        Some((record.rank?, main_thread.frames))
    };
    let stacks = hang::merge(waiting.iter().filter_map(stack).collect());
    let place = match (attempt.job.ranks.len(), waiting.len()) {
        _ if !stacks.is_empty() => hang::describe(&stacks),
        (0, _) => "the launcher started no rank".into(),
        (_, 0) => "every rank had ended, and the launcher had not".into(),
        _ => "no stack could be taken".into(),
    };
    let unseen = waiting.iter().filter(|record| record.artifacts.stack.is_none()).map(|record| {
        let CrashArtifacts { no_stack, core_note, .. } = &record.artifacts;
        format!("no stack of {}: {}", record.title(), no_stack.iter().chain(core_note).join("; "))
    });
    let timed_out = attempt.job.overdue == Some(Overdue::Timeout);
    let is_recent = |quiet: &u64| timed_out && quiet.saturating_mul(4) < attempt.timeout.as_secs();
    let hint = attempt.job.quiet_seconds.filter(is_recent).map(|quiet| {
        format!("It had printed {quiet} s before, so it may only be slow. Try a longer `timeout`.")
    });
    Some(Judgement {
        hint,
        signature: Some(signature::of_hang(&stacks)),
        notes: unseen.take(4).collect(),
        stacks,
        ..Judgement::new(Verdict::Hung, with_progress(attempt, format!("{limit}: {place}")))
    })
}

/// No rank is to blame, and yet not every rank was seen to start and to exit 0.
fn failed_launch(attempt: &AttemptEvidence) -> Option<Judgement> {
    let job = attempt.job;
    let is_explained = !attempt.failures.is_empty() && !ran_to_its_end(attempt);
    if never_began(attempt) || is_explained || job.overdue.is_some() || job.was_stopped {
        return None;
    }
    let numbers = |ended: bool| {
        let records = job.ranks.iter().filter(|record| record.end.is_some() == ended);
        records.filter_map(|record| record.rank).sorted().dedup().collect_vec()
    };
    let (ended, killed) = (numbers(true), numbers(false));
    let status = job.launcher_status.unwrap_or_default();
    let (kind, what) = if job.ranks.is_empty() {
        ("launch", format!("the launcher started no rank and exited with status {status}"))
    } else if !killed.is_empty() && !ended.is_empty() {
        let (ended, killed) = (reason::ranks(&ended), reason::ranks(&killed));
        ("early_exit", format!("{ended} left early: exit status 0 while {killed} still ran"))
    } else if !killed.is_empty() {
        ("killed", format!("the launcher killed every rank and exited with status {status}"))
    } else if !ended.iter().copied().eq(0..attempt.ranks) {
        let (started, asked) = (ended.len(), attempt.ranks);
        ("job_size", format!("wrong job size: the launcher started {started} of {asked} ranks"))
    } else if status != 0 {
        ("launcher", format!("every rank exited 0, but the launcher exited with status {status}"))
    } else {
        return None;
    };
    let triage = logs::read(&job.launcher_output);
    let first_words = |output: &str| {
        let is_words =
            |line: &&str| line.contains(char::is_alphabetic) && !mpi::is_diagnostic(line);
        let lines = output.lines().map(str::trim).filter(is_words);
        Some(lines.take(2).join(" ")).filter(|words| !words.is_empty())
    };
    // An MPI that aborts has its launcher kill every rank, and may say why only in the rank's output.
    let of_ranks = job.ranks.iter().filter(|_| ended.is_empty()).map(|rank| &rank.output.stderr);
    let mut outputs = [&job.launcher_output].into_iter().chain(of_ranks);
    let words = triage.message.or_else(|| outputs.find_map(|output| first_words(output)));
    let words = words.map(|words| format!(": {words:.300}"));
    let reason = with_progress(attempt, what + &words.unwrap_or_default());
    Some(Judgement { hint: triage.hint, ..failed(kind, reason)? })
}

fn foreign_library(attempt: &AttemptEvidence) -> Option<Judgement> {
    if wrong_job_size(attempt).is_some() {
        return None;
    }
    // Without the shim, this is all that shows N separate jobs.
    let separate = attempt.ranks > 1
        && !is_size_recorded(attempt)
        && ran_to_its_end(attempt)
        && !never_began(attempt);
    let separate = attempt.wrong_launcher.clone().filter(|_| separate);
    failed("library", separate.or(attempt.foreign_library.clone())?)
}

/// A benchmark stops at wrong data, and may print its last lines after `MPI_Finalize`. Its rows come before.
fn incomplete_output(attempt: &AttemptEvidence) -> Option<Judgement> {
    let reading = attempt.reading?;
    let lacks_rows = all_reached(attempt, Phase::Finalize) && reading.next_size.is_some();
    if never_began(attempt) || !reading.wrong.is_empty() || !(has_finished(attempt) || lacks_rows) {
        return None;
    }
    failed("incomplete", format!("incomplete output: {}", reading.incomplete.as_ref()?))
}

fn impossible_measurement(attempt: &AttemptEvidence) -> Option<Judgement> {
    let what = attempt.reading?.impossible.as_ref()?;
    let hint = "No working clock gives such a value. Check what MPI_Wtime returns.";
    let reason = format!("impossible measurement: {what}");
    Some(Judgement { hint: Some(hint.into()), ..failed("impossible", reason)? })
}

/// IMB-IO does not look at what its calls return, and times those that fail.
fn file_not_created(attempt: &AttemptEvidence) -> Option<Judgement> {
    let name = attempt.job.ranks.iter().find_map(|record| record.shim.file_not_created.as_ref())?;
    if attempt.reading.is_none_or(|reading| reading.measurements.is_empty())
        || !ran_to_its_end(attempt)
    {
        return None;
    }
    let effect = "so the timings are of calls that failed";
    failed("file", format!("MPI_File_open could not create `{name}`, {effect}"))
}

/// A job that failed in or after `MPI_Finalize` had done its work, and what it printed counts.
fn unexpected_output(attempt: &AttemptEvidence) -> Option<Judgement> {
    let expect = attempt.expect.filter(|expect| !expect.is_match(&attempt.job.ranks_output()))?;
    let mut ranks = attempt.job.ranks.iter();
    let has_printed =
        ranks.any(|record| record.output.stdout.lines().any(|line| !mpi::is_diagnostic(line)));
    let has_left_mpi = attempt.failures.iter().any(|failure| failure.phase == Some(Phase::Exit));
    let has_worked = all_reached(attempt, Phase::Finalize) && (has_printed || has_left_mpi);
    // A test that finds an error prints that in place of its success, and exits with a status.
    let says_so_itself = attempt.failures.iter().any(|failure| match failure.kind {
        FailureKind::Exit => failure.exit_status != Some(0),
        kind => kind == FailureKind::WrongData,
    });
    let is_due = (ran_to_its_end(attempt) || has_worked) && !says_so_itself;
    if never_began(attempt) || !(is_due || rules::waive_rank_checks(attempt)) {
        return None;
    }
    failed("unexpected_output", format!("the output does not match `{expect}`"))
}

fn rejected_output(attempt: &AttemptEvidence) -> Option<Judgement> {
    let (reject, output) = (attempt.reject?, attempt.job.programs_output());
    if !has_finished(attempt) && (never_began(attempt) || !all_reached(attempt, Phase::Finalize)) {
        return None;
    }
    let Some(found) = reject.find(&output) else { return rules::unread(attempt, true) };
    let start = output[..found.start()].rfind('\n').map_or(0, |end| end + 1);
    let line = output[start..].lines().next().unwrap_or_default().trim();
    failed("rejected_output", format!("the output matches `reject` (`{reject}`): {line:.200}"))
}

fn suites_rules(attempt: &AttemptEvidence) -> Option<Judgement> {
    rules::check(attempt).filter(|_| has_finished(attempt))
}

/// An MPI that cannot use its transport may say so and abort in `MPI_Init`, which is not a fall-back.
fn fell_back(attempt: &AttemptEvidence) -> Option<Judgement> {
    let TransportUse { proof: Proof::FellBack, evidence, .. } = attempt.proof? else { return None };
    if never_began(attempt) || !(ran_to_its_end(attempt) || all_reached(attempt, Phase::Running)) {
        return None;
    }
    failed("fell_back", format!("fell back from the transport: {evidence}"))
}

/// A rank exited 0 and yet dumped a core that was not read. A core that was read has already failed its rank.
fn unread_core(attempt: &AttemptEvidence) -> Option<Judgement> {
    let record = attempt.job.processes().find(|record| {
        record.artifacts.dumped_core
            && record.status() == Some(0)
            && attempt.failures.iter().all(|failure| failure.rank != record.rank)
    })?;
    let reason = format!("{} exited 0, and yet dumped a core that was not read", record.title());
    let notes = record.artifacts.core_note.iter().cloned().collect();
    Some(Judgement { notes, ..Judgement::new(Verdict::Error, reason) })
}

pub fn cut_off_try(attempt: &AttemptEvidence) -> Option<Judgement> {
    let earlier = attempt.cut_off_try.as_ref()?;
    let reason =
        format!("{earlier} when it was cut off, and a second try cannot turn that into a pass");
    Some(Judgement::new(Verdict::Error, reason))
}
