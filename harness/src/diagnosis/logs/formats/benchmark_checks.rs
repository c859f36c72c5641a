//! What OSU, IMB and NetPIPE print when their own check finds wrong data.

use super::{CrashReport, Format, Hit, ParseState, Reporter, rule};
use crate::model::FailureKind;

pub static FORMAT: Format = Format::new(
    &["VALIDATION ERROR", "  Fail", "Got invalid buffer", "Integrity check failed"],
    &[
        rule(r"^(?<size>\d+)(?:\x20+[\d.]+)+\x20+Fail$", osu),
        rule(
            r"DATA VALIDATION ERROR: \S+ exited with status (?<status>\d+) on message size (?<size>\d+)",
            osu,
        ),
        rule(
            r"(?:Process (?<rank>\d+): )?Got invalid buffer:|Integrity check failed",
            |hit, state| {
                found(hit, state).failure.message.get_or_insert_with(|| hit.sentence());
            },
        ),
    ],
);

fn osu(hit: &Hit, state: &mut ParseState) {
    let size = hit.get("size").unwrap_or_default();
    found(hit, state)
        .failure
        .message
        .get_or_insert_with(|| format!("OSU's validation failed at message size {size}"));
}

/// A benchmark may say it once for each size, and again at its end.
fn found<'a>(hit: &Hit, state: &'a mut ParseState) -> &'a mut CrashReport {
    match state.reports.iter().rposition(|report| report.failure.kind == FailureKind::WrongData) {
        Some(index) => {
            state.reports[index].learn(hit);
            &mut state.reports[index]
        }
        None => state.begin(Reporter::Runtime, FailureKind::WrongData, hit),
    }
}
