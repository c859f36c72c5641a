//! Fatal errors, assertions and `MPI_Abort` in MPICH and in what descends from it: MVAPICH,
//! Intel MPI and Cray MPICH.

use super::{CrashReport, Format, Hit, ParseState, Reporter, fill, frame_owner, rule, tidy};
use crate::diagnosis::logs::reconcile::phase_inside;
use crate::diagnosis::logs::stack::{self, MOST_FRAMES, Style};
use crate::model::{FailureKind, Phase};

/// The prefixes with which these MPIs name the process. What they call a node is a rank.
macro_rules! attributed {
    ($pattern:literal) => {
        concat!(
            r"(?:(?:MPICH (?:ERROR|Notice) \[)?Rank (?<cray>\d+)\]? (?:\[[^\]\n]*\] ){1,2}\[(?<host>[\w.-]+)\] (?:- )?)?",
            r"(?:\[cli_(?<client>\d+)\]: )?(?<again>aborting job: )?",
            r"(?:Abort\((?<status>-?\d+)\)(?: on node (?<rank>\d+))?(?: \(rank \d+ in comm -?\w+\))?: )?",
            $pattern
        )
    };
}

pub static FORMAT: Format = Format::new(
    &[
        "Fatal error",
        "error in PMPI",
        "error in MPI",
        "error stack",
        "..: ",
        "Abort(",
        "Assertion",
        "internal ABORT",
        "MPI routine",
    ],
    &[
        rule(
            attributed!(
                r"(?<words>Fatal error in (?<call>(?:P?MPI|internal)\w+):(?: [\w\s!-]{1,60}?, error stack:| [\w\x20!-]+)?)"
            ),
            fatal_error,
        ),
        rule(r"\b(?<function>[A-Za-z_]\w+)\((?<line>\d+)\)\.*:\B", stack_entry),
        rule(
            attributed!(
                r"(?<words>application called MPI_Abort\([^,()]+, (?<code>-?\d+)\))(?: - process (?<process>\d+))?"
            ),
            |hit, state| {
                begin(FailureKind::Abort, hit, state).failure.exit_status = hit.number("code")
            },
        ),
        rule(r"Assertion failed in file \S+ at line", |hit, state| {
            let report = state.begin(Reporter::MpiLibrary, FailureKind::Abort, hit);
            report.saying(hit.sentence()).stack.open(Style::Symbols, hit);
        }),
        rule(r"internal ABORT - process (?<rank>\d+)", assertion_ends),
        rule(
            r"Abort\((?<status>-?\d+)\) on node (?<rank>\d+)(?: \(rank \d+ in comm -?\w+\))?: Internal error",
            assertion_ends,
        ),
        rule(
            r"Attempting to use an MPI routine (?:\(\w+\) )?(?<when>before|after) ",
            |hit, state| {
                let is_early = hit.get("when") == Some("before");
                let kind = if is_early { FailureKind::LaunchError } else { FailureKind::MpiError };
                state.begin(Reporter::MpiLibrary, kind, hit).saying(hit.sentence());
            },
        ),
    ],
);

fn begin<'a>(kind: FailureKind, hit: &Hit, state: &'a mut ParseState) -> &'a mut CrashReport {
    let rank = ["cray", "client", "process"].into_iter().find_map(|group| hit.number(group));
    // Cray's MPICH and old MPICH2 say it all twice, and give the rank only one of the times.
    let first_time = state
        .resume(Reporter::MpiLibrary, hit)
        .filter(|first| hit.get("again").is_some() && first.failure.kind == kind);
    let earlier = first_time.and_then(|first| {
        fill(&mut first.failure.rank, rank);
        first.failure.rank
    });
    let report = state.begin(Reporter::MpiLibrary, kind, hit);
    report.is_repeat = hit.get("again").is_some();
    fill(&mut report.failure.rank, rank.or(earlier));
    report.failure.message = hit.owned("words").map(|words| words.replace(", error stack:", ""));
    report
}

fn fatal_error(hit: &Hit, state: &mut ParseState) {
    let phase = hit.get("call").and_then(phase_inside);
    let is_early = phase == Some(Phase::Startup);
    let kind = if is_early { FailureKind::LaunchError } else { FailureKind::MpiError };
    let report = begin(kind, hit, state);
    // The number after `Abort` is an error code here, which no process can exit with.
    (report.failure.phase, report.failure.exit_status) = (phase, None);
    report.stack.open(Style::ErrorStack, hit);
}

/// The innermost entry comes last, and says most.
fn stack_entry(hit: &Hit, state: &mut ParseState) {
    let owner = frame_owner::owner(state, Style::ErrorStack, hit);
    let Some(CrashReport { stack, failure, .. }) = owner else { return };
    let entry = stack::frame(hit.get("function"), None, None, hit.number("line"));
    // An entry that is already there comes from another rank's stack.
    if stack.frames.contains(&entry) || stack.frames.len() >= MOST_FRAMES {
        return;
    }
    stack.frames.insert(0, entry);
    let text = hit.rest().trim();
    if let Some(message) = failure.message.as_mut().filter(|_| !text.is_empty()) {
        let heading: Vec<&str> = message.splitn(3, ": ").take(2).collect();
        *message = tidy(&format!("{}: {text}", heading.join(": ")));
    }
}

fn assertion_ends(hit: &Hit, state: &mut ParseState) {
    let rank = hit.number("rank");
    let asserted =
        state.reports.iter_mut().find(|CrashReport { reporter, failure, place, .. }| {
            *reporter == Reporter::MpiLibrary
                && failure.kind == FailureKind::Abort
                && place.origin.may_be(hit.place.origin)
                && (failure.rank.is_none() || failure.rank == rank)
        });
    match asserted {
        Some(report) => report.learn(hit),
        None => {
            _ = state.begin(Reporter::MpiLibrary, FailureKind::Abort, hit).saying(hit.sentence())
        }
    }
}
