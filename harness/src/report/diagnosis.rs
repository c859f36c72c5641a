//! The text under a failure's reason: which rank failed and where, what that means, the evidence and the next step. The
//! terminal, JUnit and `harness triage` all print it.

use std::fmt::Write;
use std::ops::Range;

use camino::Utf8Path;
use indexmap::IndexMap;
use itertools::Itertools;

use crate::config::known_issues;
use crate::diagnosis::{culprit, reason};
use crate::model::{CaseResult, FailedAttempt, Failure, Frame, Inputs, StackGroup};
use crate::patterns::Pattern;
use crate::support::script;
use crate::support::text::indented;

const MOST_FRAMES: usize = 12;
const MOST_PROCESSES: usize = 4;
const MOST_GROUPS: usize = 8;

pub fn of_case(
    case: &CaseResult,
    patterns: &[&Pattern],
    folder: &Utf8Path,
    inputs: &Inputs,
) -> String {
    let mut text = of_failures(&case.failures) + &of_hung(&case.stacks);
    let is_explained =
        !case.stacks.is_empty() || case.failures.iter().any(|failure| !failure.frames.is_empty());
    let excerpt = case.excerpt.as_deref().unwrap_or_default();
    if !is_explained && !excerpt.is_empty() {
        text += &format!("\n{}", indented(excerpt, ""));
    }

    for FailedAttempt { attempt, reason, failures, .. } in other_ways(case) {
        text += &format!("\nattempt {attempt} failed in another way: {reason}\n");
        text += &of_failures(failures);
    }

    let mut facts = of_patterns(patterns).into_iter().map(|text| ("pattern", text)).collect_vec();
    facts.extend(facts_of_case(case, folder, inputs));
    if !facts.is_empty() {
        text += &format!("\n{}", labelled(&facts));
    }
    text
}

/// The likeliest explanation of each signature. It names its signature unless it holds for them all.
fn of_patterns(patterns: &[&Pattern]) -> Vec<String> {
    let mut signatures = IndexMap::<_, Vec<_>>::new();
    for pattern in patterns.iter().unique_by(|pattern| &pattern.signature) {
        let text = [&pattern.finding].into_iter().chain(&pattern.doubt).join(" ");
        signatures.entry(text).or_default().push(&pattern.signature);
    }
    let is_shared = signatures.len() == 1;
    let line = |(text, own): (String, Vec<&String>)| match is_shared {
        true => text,
        false => format!("{}: {text}", own.iter().join(", ")),
    };
    signatures.into_iter().map(line).collect()
}

/// The first attempt with each signature that the case's first failure did not have.
pub fn other_ways(case: &CaseResult) -> impl Iterator<Item = &FailedAttempt> {
    let is_new = |later: &&FailedAttempt| later.signature != case.signature;
    case.later_failures.iter().filter(is_new).unique_by(|later| &later.signature)
}

pub fn facts_of_case(
    case: &CaseResult,
    folder: &Utf8Path,
    inputs: &Inputs,
) -> Vec<(&'static str, String)> {
    let later = case.later_failures.iter().flat_map(|attempt| &attempt.also_failed);
    let others = case.also_failed.iter().chain(later).unique_by(|symptom| &symptom.signature);
    let mut facts =
        others.map(|it| ("also failed", format!("{} ({})", it.reason, it.signature))).collect_vec();
    if case.failed_checks.len() > 1 {
        facts.push(("checks", format!("these failed: {}", case.failed_checks.join(", "))));
    }
    if case.failures.iter().all(|failure| failure.hint != case.hint) {
        facts.extend(case.hint.clone().map(|hint| ("meaning", hint)));
    }
    if case.failures.is_empty() {
        facts.extend(case.signature.clone().map(|signature| ("signature", signature)));
    }
    let evidence = case.proof_evidence.clone().filter(|evidence| !case.reason.contains(evidence));
    facts.extend(evidence.map(|evidence| ("transport", evidence)));
    let untimed = |how: &str| ("note", format!("this ran {how}, so its timings do not count"));
    facts.extend(case.emulated.then(|| untimed("under an emulator")));
    facts.extend(case.oversubscribed.then(|| untimed("with more ranks than slots")));
    if case.verdict.is_failure() {
        facts.extend(case.disturbance.as_ref().map(|what| untimed(&format!("while {what}"))));
    }
    facts.extend(case.notes.iter().map(|note| ("note", note.clone())));
    if case.attempts > 0 {
        facts.extend((!case.hosts.is_empty()).then(|| ("nodes", case.hosts.join(", "))));
        facts.extend(case.command.clone().map(|command| ("command", command)));
    }
    if case.verdict.is_failure() {
        let evidence = case.evidence.first().and_then(|path| path.parent());
        facts.extend(evidence.map(|path| ("evidence", format!("{}/", folder.join(path)))));
        if !case.executables.is_empty() {
            let command = format!("harness debug {} --case {}", script::path(folder), case.id);
            facts.push(("debug", command));
        }
        let rerun = inputs.rerun_command(case);
        facts.extend(rerun.map(|command| ("rerun", command)));
        // A stored run may have a failure that was found before the launch, with no signature.
        if case.known.is_none() && case.signature.is_some() {
            let advice = |entry| format!("add this line to a file for `--known`: {entry}");
            facts.extend(known_issues::entry_for(case).map(|entry| ("to accept", advice(entry))));
        }
    }
    facts
}

/// Processes with one signature are one finding, shown with the first one's stack.
pub fn of_failures(failures: &[Failure]) -> String {
    let mut text = String::new();
    for same in reason::by_signature(failures).iter().take(MOST_GROUPS) {
        text.push('\n');
        for line in processes(same) {
            let _ = writeln!(text, "{line}");
        }
        let first = same[0];
        text += &frames(&first.frames, culprit::find(&first.frames), first.source_line.as_deref());
        text += &labelled(&facts_of_bug(same));
    }
    text
}

pub fn of_hung(stacks: &[StackGroup]) -> String {
    let stack = |group: &StackGroup| {
        format!("\n{}\n{}", reason::ranks(&group.ranks), frames(&group.frames, None, None))
    };
    stacks.iter().take(MOST_GROUPS).map(stack).collect()
}

pub fn processes(same: &[&Failure]) -> Vec<String> {
    let mut named = same.iter().filter_map(|failure| process(failure)).collect_vec();
    if named.len() > MOST_PROCESSES {
        named.truncate(MOST_PROCESSES);
        named.push(format!("and {} more", same.len() - MOST_PROCESSES));
    }
    named
}

/// The labelled facts about processes that share one signature.
pub fn facts_of_bug(same: &[&Failure]) -> Vec<(&'static str, String)> {
    let first = same[0];
    let core_notes = same.iter().filter_map(|failure| failure.core_note.clone()).unique().take(2);
    let facts = [
        ("instruction", &first.instruction),
        ("kernel", &first.kernel_line),
        ("meaning", &first.hint),
        ("signature", &first.signature),
    ];
    let facts = facts.into_iter().filter_map(|(label, fact)| Some((label, fact.clone()?)));
    facts.chain(core_notes.map(|note| ("core", note))).collect()
}

/// `None` if nothing identifies the process.
fn process(failure: &Failure) -> Option<String> {
    let who = [
        failure.test.as_ref().map(|test| format!("test {test}")),
        failure.rank.map(|rank| format!("rank {rank}")),
        failure.spawned.then(|| "spawned".into()),
        failure.pid.map(|pid| format!("pid {pid}")),
        failure.host.as_ref().map(|host| format!("on {host}")),
    ];
    let who = Some(who.iter().flatten().join(", ")).filter(|who| !who.is_empty())?;
    let status = failure.exit_status.map(|status| format!("exit status {status}"));
    let core = failure.core.as_ref().and_then(|core| core.file_name());
    let how = [failure.signal.clone().or(status), core.map(|name| format!("core {name}"))];
    Some([who, how.iter().flatten().join(", ")].iter().filter(|part| !part.is_empty()).join(": "))
}

/// From the innermost frame out to `main`, with the line of source under the one that is blamed.
/// That one is marked, unless it is the innermost.
fn frames(frames: &[Frame], blamed: Option<usize>, source_line: Option<&str>) -> String {
    let (shown, end) = window(frames, blamed, MOST_FRAMES);
    let mut text = String::new();
    for (index, frame) in shown.clone().zip(&frames[shown.clone()]) {
        let mark = if index > 0 && blamed == Some(index) { '>' } else { ' ' };
        let _ = writeln!(text, "{mark} #{index:<2} {}", reason::frame(frame));
        if blamed == Some(index)
            && let Some(line) = source_line
        {
            let _ = writeln!(text, "      {} | {line}", frame.line.unwrap_or_default());
        }
    }
    if end > shown.end {
        let _ = writeln!(text, "      and {} more", end - shown.end);
    }
    text
}

/// The depths of at most `most` frames around the blamed one, and the number of frames out to `main`.
pub fn window(frames: &[Frame], blamed: Option<usize>, most: usize) -> (Range<usize>, usize) {
    let main = frames.iter().rposition(|frame| frame.function.as_deref() == Some("main"));
    let end = main.map_or(frames.len(), |main| main + 1);
    let start = blamed.unwrap_or(0).saturating_sub(most / 2).min(end);
    (start..end.min(start + most), end)
}

pub fn labelled(facts: &[(&str, String)]) -> String {
    facts.iter().map(|(label, fact)| format!("{:<13}{fact}\n", format!("{label}:"))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_stack_is_shown_around_the_blamed_frame_and_never_past_main() {
        let mut frames = vec![Frame::default(); 40];
        frames[29].function = Some("main".into());
        for (blamed, shown) in
            [(None, 0..12), (Some(10), 4..16), (Some(28), 22..30), (Some(39), 30..30)]
        {
            assert_eq!(window(&frames, blamed, 12), (shown, 30));
        }
    }
}
