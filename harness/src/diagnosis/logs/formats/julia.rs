//! Julia's signal handler. Its frames have no numbers, and only newer versions give a pid, in the heading alone.

use super::{CrashReport, Format, Hit, ParseState, Reporter, Style, rule, stack};
use crate::model::{FailureKind, Frame};

pub static FORMAT: Format = Format::new(
    &[
        "signal (",
        "] signal ",
        "in expression",
        "(unknown line)",
        "[inlined]",
        "unknown function",
        ".jl:",
        "Allocations:",
    ],
    &[
        rule(
            r"(?:\[(?<pid>\d+)\] |^)signal \((?<number>\d+)(?:\.(?<code>-?\d+))?\): (?<signal>[A-Z][a-z]+(?:\x20[a-z]+)?)",
            heading,
        ),
        rule(
            r"\[(?<pid>\d+)\] signal (?<number>\d+)(?: \((?<code>-?\d+)\))?: (?<signal>[A-Z][a-z]+(?:\x20[a-z]+)?)",
            heading,
        ),
        rule(
            r"^(?<function>\S+|macro expansion|top-level scope)\x20at (?:(?<module>\S+) \(unknown line\)|(?<file>\S+):(?<line>\d+)(?:\x20\[inlined\])?$)",
            frame,
        ),
        rule(r"^unknown function \(ip: \S+\)(?:\x20at (?<module>/\S+))?", frame),
        rule(r"^Allocations: \d+ \(Pool", |hit, state| {
            if let Some(report) = printing(hit, state).next() {
                report.stack.close();
            }
        }),
    ],
);

fn heading(hit: &Hit, state: &mut ParseState) {
    let report = state.begin(Reporter::Runtime, FailureKind::Crash, hit);
    report.code_number = hit.number("code");
    report.stack.open(Style::Julia, hit);
}

fn printing<'a>(
    hit: &'a Hit,
    state: &'a mut ParseState,
) -> impl Iterator<Item = &'a mut CrashReport> {
    state.reports.iter_mut().filter(|report| {
        report.stack.expects(Style::Julia, hit) && report.place.origin.may_be(hit.place.origin)
    })
}

/// Ranks that die together print the same frames. A frame that the first stack already has at the depth that another
/// has reached is that other's.
fn frame(hit: &Hit, state: &mut ParseState) {
    let frame: Frame =
        stack::frame(hit.get("function"), hit.get("module"), hit.get("file"), hit.number("line"));
    let mut reports = printing(hit, state);
    let Some(first) = reports.next() else { return };
    let follower =
        reports.find(|other| first.stack.frames.get(other.stack.frames.len()) == Some(&frame));
    let stack = &mut follower.unwrap_or(first).stack;
    stack.append(None, frame);
    stack.last_frame_at = hit.moment();
}
