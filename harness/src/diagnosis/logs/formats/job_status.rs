//! How a job's script or command ended, as a batch system's report or the program that called it says. In a mail from
//! the batch system this can be the only record.

use super::limits::out_of_memory;
use super::timeout::ended_from_outside;
use super::{CrashReport, Format, Hit, ParseState, Reporter, Role, Uncertainty, rule};
use crate::diagnosis::signal;
use crate::model::FailureKind;

pub static FORMAT: Format = Format::new(
    &[
        "Exited with",
        "TERM_",
        "(if any)",
        "LSF System",
        "Exit_status",
        "through signal",
        "Max vmem",
        "ru_wallclock",
        "FAILED, ExitCode",
        "State: FAILED",
        "with status -",
        "<Signals.",
        "ProcessSignaled",
        "received signal:",
    ],
    &[
        // LSF. Any other signal is one with which LSF itself ends a job.
        rule(r"^Exited with exit code (?<status>[1-9]\d*)\.$", exited),
        rule(
            r"^Exited with signal termination: (?:(?<number>[4678]|11)\b|(?<signal>Segmentation fault|Bus error|Illegal instruction|Floating point exception|Aborted))",
            died,
        ),
        rule(
            r"\bTERM_(?:(?:FORCE_)?(?:OWNER|ADMIN)|PREEMPT|EXTERNAL_SIGNAL): job",
            |hit, state| state.warn(hit.sentence()),
        ),
        rule(r"The output \(if any\) follows", |hit, state| {
            const LONGEST_REPORT: u64 = 60;
            let limit = state.job_failures.pop_if(|failure| {
                failure.role == Role::Limit
                    && hit.place.line.abs_diff(failure.place.line) <= LONGEST_REPORT
            });
            state.end_output(hit.place);
            state.limit_at_the_end = limit;
        }),
        rule(r"Sender: LSF System", |hit, state| state.end_output(hit.place)),
        // PBS and Torque, which give 256 + N for signal N, and a negative number for a limit.
        rule(r"^Exit_status\x20?=\x20?-(?:11|28|29)$", |hit, state| {
            if !state.has_met_a_limit() {
                ended_from_outside(hit, state);
            }
        }),
        rule(r"^Exit_status\x20?=\x20?-(?:10|26|27)$", |hit, state| {
            if !state.has_met_a_limit() {
                out_of_memory(hit, state);
            }
        }),
        rule(r"^Exit_status\x20?=\x20?(?<code>[1-9]\d*)$", |hit, state| match hit.number("code") {
            Some(code @ 257..=287) => {
                relayed(FailureKind::Crash, hit, state).signal_number = Some(code - 256)
            }
            code => relayed(FailureKind::Exit, hit, state).failure.exit_status = code,
        }),
        // Grid Engine's mails and `qacct`.
        rule(r"\bjob [\d.]+ died through signal (?<name>[A-Z\d]+) \(\d+\)", |hit, state| {
            let name = signal::from_text(&format!("SIG{}", hit.get("name").unwrap_or_default()));
            relayed(FailureKind::Crash, hit, state).failure.signal = name.map(str::to_owned);
        }),
        rule(r"^Max vmem = \S+ Exit Status = (?<status>[1-9]\d*)$", exited),
        rule(r"^exit_status (?<status>[1-9]\d*)(?: \([^)\n]*\))? ru_wallclock", exited),
        // Slurm's mails and `seff`.
        rule(
            r"(?:Run time [\d:-]+, FAILED, ExitCode|State: FAILED \(exit code) (?<status>[1-9]\d*)",
            exited,
        ),
        // Spack, Python's `subprocess` and Julia.
        rule(r"Command exited with status -(?<number>\d+):", died),
        rule(r"' died with <Signals\.(?<signal>SIG\w+): \d+>", died),
        rule(r"(?:, ProcessSignaled\(|during testing \(received signal: )(?<number>\d+)\)", died),
    ],
);

/// The status of a job that a limit ended says nothing more.
fn exited(hit: &Hit, state: &mut ParseState) {
    if !state.has_met_a_limit() {
        relayed(FailureKind::Exit, hit, state);
    }
}

fn died(hit: &Hit, state: &mut ParseState) {
    relayed(FailureKind::Crash, hit, state);
}

fn relayed<'a>(kind: FailureKind, hit: &Hit, state: &'a mut ParseState) -> &'a mut CrashReport {
    let report = state.begin(Reporter::Supervisor, kind, hit);
    report.doubt = Some(Uncertainty::Relayed);
    report
}
