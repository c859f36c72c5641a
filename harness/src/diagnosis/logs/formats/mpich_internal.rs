//! The ways in which MPICH gives up without an error stack or an assertion.

use super::{Format, Hit, ParseState, Reporter, rule, tidy};
use crate::model::FailureKind;

pub static FORMAT: Format = Format::new(
    &["internal error"],
    &[
        // A process without a launcher repeats the words in its failed attempt to tell one.
        rule(
            r"cmd=abort exitcode=(?<status>\d+) message=Aborting with internal error",
            |hit, state| {
                let report = state.resume_or_begin(Reporter::MpiLibrary, FailureKind::Abort, hit);
                report.failure.message.get_or_insert_with(|| "Aborting with internal error".into());
            },
        ),
        rule(
            r"(?:Abort\((?<status>-?\d+)\)(?: on node (?<rank>\d+))?(?: \(rank \d+ in comm -?\w+\))?: )?Aborting with internal error",
            aborting,
        ),
    ],
);

/// The reason, if MPICH gives one, is the line before.
fn aborting(hit: &Hit, state: &mut ParseState) {
    let before = hit.passage.get(..hit.captures.get_match().start()).unwrap_or_default();
    let above = before.lines().rfind(|line| !line.ends_with("internal error")).unwrap_or_default();
    // unittest leaves the name of its case at the start of that line.
    let above = above.rsplit(" ... ").next().unwrap_or(above);
    let is_a_reason =
        regex::regex!(r"(?i)not (?:supported|implemented)|unsupported|unknown|invalid")
            .is_match(above);
    let reason = if is_a_reason { format!(": {above}") } else { String::new() };
    state
        .begin(Reporter::MpiLibrary, FailureKind::Abort, hit)
        .saying(tidy(&format!("Aborting with internal error{reason}")));
}
