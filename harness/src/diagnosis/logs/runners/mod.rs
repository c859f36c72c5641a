//! The test runners and build systems: one file for each. They print whole lines, so each line is read by itself, and
//! the first rule that fits it decides.

mod automake;
mod autopkgtest;
mod build_steps;
mod conda_build;
mod ctest;
mod exceptions;
mod googletest;
mod meson;
mod mpich_runtests;
mod pytest;
mod spack;
mod tap;
mod unittest;

use super::event::{Event, Level, Outcome, Step, TestStatus};
use super::format::{Format, Rule};
use super::hit::Hit;
use super::lines::LONGEST_LINE;
use super::prefix::Line;
use crate::diagnosis::signal;

type ReadLine = fn(&Hit) -> Event;
type RunnerFormat = Format<ReadLine>;

pub static RUNNERS: &[&RunnerFormat] = &[
    &unittest::RUNNER,
    &mpich_runtests::RUNNER,
    &automake::RUNNER,
    &ctest::RUNNER,
    &meson::RUNNER,
    &pytest::RUNNER,
    &googletest::RUNNER,
    &tap::RUNNER,
    &autopkgtest::RUNNER,
    &conda_build::RUNNER,
    &spack::RUNNER,
    &build_steps::RUNNER,
    &exceptions::RUNNER,
];

/// unittest's bit. It ends a case with a line that is too short to be a cue.
pub const WITH_A_BARE_OK: u64 = 1;

/// How far back a test's output may begin, if the runner does not mark its start.
const REACH: u64 = 300;

/// What a rule's group `prefix` matches at the start of the line is taken off for the formats.
const fn line(pattern: &'static str, read: ReadLine) -> Rule<ReadLine> {
    Rule { pattern, read }
}

/// `cued` has a bit for each runner that has a cue in the line.
pub fn read(line: &mut Line, cued: u64) -> Option<Event> {
    // A longer one is a piece of a log that has lost its line breaks.
    if cued == 0 || line.text.len() > LONGEST_LINE / 2 {
        return None;
    }
    let text = without_line_number(line.text.trim_ascii());
    let runners = RUNNERS.iter().enumerate().filter(|(index, _)| cued >> index & 1 == 1);
    let (rule, pattern) = runners
        .flat_map(|(_, runner)| runner.rules())
        .find(|(_, pattern)| pattern.is_match(text))?;
    let passage = String::from_utf8_lossy(text);
    let captures = pattern.captures(passage.as_bytes())?;
    if let Some(prefix) = captures.name("prefix") {
        line.text = text.get(prefix.end()..).unwrap_or(text);
    }
    Some((rule.read)(&Hit {
        passage: &passage,
        captures,
        room: 0..passage.len(),
        place: line.place,
    }))
}

/// Spack numbers the lines that it quotes from a build's log.
fn without_line_number(text: &[u8]) -> &[u8] {
    let rest = &text[text.iter().take_while(|byte| byte.is_ascii_digit()).count()..];
    if rest.starts_with(b"    ") { rest.trim_ascii_start() } else { text }
}

/// A result from the groups `name`, `status`, `signal` (in words) and `number` (the signal's).
fn outcome(verdict: TestStatus, hit: &Hit) -> Outcome {
    Outcome {
        verdict,
        name: hit.owned("name"),
        status: hit.number("status"),
        signal: hit.get("signal").and_then(signal::from_text),
        signal_number: hit.number("number"),
        ..Outcome::default()
    }
}

fn step(runs_tests: bool, hit: &Hit) -> Event {
    Event::StepFailed(Step { runs_tests, message: hit.line(), status: hit.number("status") })
}

fn build_failed(hit: &Hit) -> Event {
    step(false, hit)
}

fn tests_failed(hit: &Hit) -> Event {
    step(true, hit)
}

fn name(hit: &Hit) -> String {
    hit.owned("name").unwrap_or_default()
}
