//! The verdict on a case. Every check runs, and [`conclude`] alone turns their results into a verdict.
//! A pass is what is left when every check has had its evidence.
//!
//! [`judge`] makes the checks of one attempt, which are in `checks`, with a suite's own in `rules`. Timings are checked once all of a case's attempts
//! are over, and those results go through [`conclude`] as well. `warnings` gathers the MPI's warnings, and
//! `case_result` writes the verdict into the case's result.

pub mod case_result;
mod checks;
mod rules;
#[cfg(test)]
mod tests;
mod warnings;

use std::time::Duration;

use itertools::Itertools;
use regex::Regex;

use super::job::{JobRecord, is_sent_from_outside};
use super::{reason, signature};
use crate::model::{Failure, FailureKind, Frame, Phase, Proof, StackGroup, Symptom, Verdict};
use crate::mpi::TransportUse;
use crate::programs::Reading;
use crate::support::text::counted;
pub use rules::TestRules;

const UNSHARED: &str = "the nodes share no working directory; put the hosts' `workdir` or the \
    program's `directory` on a shared file system";

/// One attempt: what was asked of it, and what it showed.
pub struct AttemptEvidence<'a> {
    pub ranks: u32,
    pub timeout: Duration,
    pub silence: Option<Duration>,
    pub expect: Option<&'a Regex>,
    pub reject: Option<&'a Regex>,
    /// `None` unless the case is a test of a suite.
    pub rules: Option<&'a TestRules>,
    /// The job tests the MPI's default settings, so all that the MPI prints is of interest.
    pub tests_defaults: bool,
    pub job: &'a JobRecord,
    /// `None` for a program without a parser.
    pub reading: Option<&'a Reading>,
    /// Each has its signature. The earliest comes first.
    pub failures: &'a [Failure],
    /// A sentence, if a rank loaded another MPI library than its install's.
    pub foreign_library: Option<String>,
    /// A sentence, if the launcher and the library cannot work together.
    pub wrong_launcher: Option<String>,
    pub proof: Option<&'a TransportUse>,
    /// A host of the job that has an RDMA port and limits locked memory, with that limit in KiB.
    pub memlock: Option<(&'a str, u64)>,
    /// A sentence, if a host's disk is full or the job's allocation has ended. A failure that this
    /// could have caused becomes an error with that reason. A rank's own crash stays a crash.
    pub host_fault: Option<String>,
    /// What is known of an earlier try that never had its verdict: "an earlier try had failed".
    /// A pass or a skip becomes an error whose reason starts with these words.
    pub cut_off_try: Option<String>,
}

/// The result of one check, or of all of them together.
#[derive(Debug, Default)]
pub struct Judgement {
    pub verdict: Verdict,
    pub reason: String,
    pub signature: Option<String>,
    /// The ways of failing that `reason` does not mention.
    pub also_failed: Vec<Symptom>,
    pub hint: Option<String>,
    pub stacks: Vec<StackGroup>,
    pub first_bad_size: Option<u64>,
    /// What could not be proved.
    pub notes: Vec<String>,
}

impl Judgement {
    pub fn new(verdict: Verdict, reason: String) -> Self {
        Self { verdict, reason, ..Self::default() }
    }

    /// A failure of the job as a whole. `kind` is its signature's word.
    pub fn of_job(verdict: Verdict, kind: &str, reason: String) -> Self {
        Self { signature: Some(signature::of_job(kind)), ..Self::new(verdict, reason) }
    }
}

/// A failure outranks an error, an error a skip, and a skip a pass. Among equals the first gives the
/// reason. Every other failure is kept in `also_failed`, and every other error in the notes.
pub fn conclude(results: impl IntoIterator<Item = Judgement>) -> Judgement {
    let mut results = results.into_iter().sorted_by_key(|result| match result.verdict {
        Verdict::Crashed | Verdict::Hung | Verdict::Failed | Verdict::Regressed => 0,
        Verdict::Error => 1,
        Verdict::Skipped => 2,
        Verdict::Passed => 3,
    });
    let mut whole = results
        .next()
        .unwrap_or_else(|| Judgement::new(Verdict::Error, "nothing was checked".into()));
    for other in results {
        let Judgement { verdict, reason, signature, .. } = other;
        if verdict.is_failure() {
            whole.also_failed.push(Symptom { signature: signature.unwrap_or_default(), reason });
        } else if verdict == Verdict::Error {
            whole.notes.push(reason);
        }
        whole.also_failed.extend(other.also_failed);
        whole.stacks.extend(other.stacks);
        whole.notes.extend(other.notes);
    }
    whole
}

pub fn judge(attempt: &AttemptEvidence) -> Judgement {
    let mut results = checks::ALL.iter().filter_map(|check| check(attempt)).collect_vec();
    if results.is_empty() {
        results.push(passed(attempt));
    }
    if let Some(fault) = fault_of_the_hosts(attempt, &results) {
        let shown = results.iter().filter(|result| result.verdict.is_failure());
        let notes = shown.map(|result| format!("what the job showed: {}", result.reason)).collect();
        results = vec![Judgement { notes, ..Judgement::new(Verdict::Error, fault) }];
    }
    let mut judgement = conclude(results.into_iter().chain(checks::cut_off_try(attempt)));
    if judgement.verdict.is_failure() {
        judgement.first_bad_size = first_bad_size(attempt);
        warnings::quote(attempt, &mut judgement);
        if attempt.job.lacks_shared_directory && attempt.job.left_files {
            let note = format!("if its ranks need to see each other's files: {UNSHARED}");
            judgement.notes.push(note);
        }
    }
    if attempt.tests_defaults && judgement.verdict == Verdict::Passed {
        warnings::report_all(attempt, &mut judgement);
    }
    judgement.notes.extend(unshared_file(attempt));
    let untested = attempt.reading.into_iter().flat_map(|reading| &reading.untested);
    judgement.notes.extend(untested.map(|part| format!("not tested: {part}")));
    if attempt.job.output_was_cut {
        let note = "the output was too long, and only its head and tail were kept and checked";
        judgement.notes.push(note.into());
    }
    judgement
}

/// Why the failures among `results` say nothing about the MPI.
fn fault_of_the_hosts(attempt: &AttemptEvidence, results: &[Judgement]) -> Option<String> {
    if attempt.job.launcher_status.is_none() {
        return Some("the host could not record the job's end; is its work directory full?".into());
    }
    let is_own = |failure: &Failure| {
        let signal = failure.signal.as_deref();
        signal.is_some_and(|signal| signal != "SIGBUS" && !is_sent_from_outside(signal))
            || failure.core.is_some()
            || failure.kind == FailureKind::WrongData
    };
    if !results.iter().any(|result| result.verdict.is_failure()) {
        return None;
    }
    let of_hosts =
        if attempt.failures.iter().any(is_own) { None } else { attempt.host_fault.clone() };
    let is_in_mpi_io = |frame: &Frame| {
        let names = regex::regex!(r"^P?MPI_File_|^ADIO|ompio");
        frame.function.iter().chain(&frame.module).any(|name| names.is_match(name))
    };
    let crashed_elsewhere = attempt.failures.iter().any(|failure| {
        failure.signal.is_some() && is_own(failure) && !failure.frames.iter().any(is_in_mpi_io)
    });
    if crashed_elsewhere { of_hosts } else { unshared_file(attempt).or(of_hosts) }
}

/// MPI-IO hangs, crashes or reads wrong data when one name is another file on each node.
fn unshared_file(attempt: &AttemptEvidence) -> Option<String> {
    let name = attempt.job.ranks.iter().find_map(|record| record.shim.shared_file.as_ref())?;
    let why = format!("the ranks opened `{name}` together, but {UNSHARED}");
    attempt.job.lacks_shared_directory.then_some(why)
}

fn passed(attempt: &AttemptEvidence) -> Judgement {
    let mut shown = vec![match rules::waive_rank_checks(attempt) {
        true => format!("as the suite allows, {}", reason::of_failures(attempt.failures)),
        false => format!("{} exited 0", counted(attempt.ranks as usize, "rank")),
    }];
    shown.extend(attempt.reading.map(|reading| match reading.last_size {
        Some(size) => format!("output complete to {size} bytes"),
        None => "output complete".into(),
    }));
    shown.extend(attempt.expect.map(|_| "output as expected".into()));
    shown.extend(attempt.proof.map(|shown| match shown.proof {
        Proof::Proven => "transport proven".into(),
        _ => "transport not proven".into(),
    }));
    let mut notes = Vec::new();
    if !is_size_recorded(attempt)
        && attempt.reading.is_none_or(|reading| reading.job_size.is_none())
    {
        notes.push("not proved: that the ranks formed one job and reached MPI_Finalize, since none was seen to call MPI_Init".into());
    }
    if attempt.job.processes().any(|record| record.left_a_core_file) {
        notes.push("not proved: that no child of a rank crashed, since the job left a file named like a core".into());
    }
    Judgement { notes, ..Judgement::new(Verdict::Passed, shown.join(", ")) }
}

fn is_size_recorded(attempt: &AttemptEvidence) -> bool {
    attempt.job.ranks.iter().all(|record| record.shim.world.is_some())
}

/// One rank may begin its table while another is still starting, and then no size is to blame.
fn first_bad_size(attempt: &AttemptEvidence) -> Option<u64> {
    let mut shims = attempt.job.ranks.iter().map(|record| &record.shim);
    let was_starting = shims.any(|it| it.entered_init && it.phase == Some(Phase::Startup));
    let died_outside = attempt.failures.first().is_some_and(|first| {
        first.signal.is_some() && first.phase.is_some_and(|phase| phase != Phase::Running)
    });
    let reading = attempt.reading.filter(|_| !was_starting && !died_outside)?;
    // The first message that was large enough for a copy which failed.
    let fell_back_from = || {
        let copy = attempt.proof?.copies_fail_from?;
        reading.measurements.iter().filter_map(|row| row.size).filter(|size| *size >= copy).min()
    };
    reading.next_size.or(reading.size_in_flight).or_else(fell_back_from)
}

fn with_progress(attempt: &AttemptEvidence, reason: String) -> String {
    let Some(reading) = attempt.reading else { return reason };
    let progress = match reading.last_size {
        Some(size) if reading.incomplete.is_none() && reading.wrong.is_empty() => {
            Some(format!("the output was complete, to {size} bytes"))
        }
        last_size => reason::progress(last_size, first_bad_size(attempt)),
    };
    reason + &progress.map(|progress| format!(" ({progress})")).unwrap_or_default()
}
