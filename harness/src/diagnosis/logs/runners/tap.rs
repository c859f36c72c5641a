//! The Test Anything Protocol, and `prove`'s summary of it. MPICH's `summary.tap` has a test's output under its result.

use super::{
    Event, Hit, Level, Outcome, REACH, RunnerFormat, TestStatus, line, outcome, tests_failed,
};

pub static RUNNER: RunnerFormat = RunnerFormat::of_lines(
    &["ok ", "not ok", "Test output (", "Wstat:", "Bail out!", "Result: FAIL"],
    &[
        line(r"^ok \d+(?:\s|$)", |_| {
            Event::Result(Outcome {
                verdict: TestStatus::Accepted,
                level: Level::TestOrCase,
                ..Outcome::default()
            })
        }),
        // MPICH puts the number of ranks after a test's path.
        line(r"^not ok (?<index>\d+) - (?<name>\./\S+) \d+(?: #(?<directive>.*))?$", not_ok),
        line(
            r"^not ok(?: (?<index>\d+)\b|\x20-|$)(?:\x20-)?\s*(?<name>[^#]*)(?:#(?<directive>.*))?$",
            not_ok,
        ),
        line(r"^Test output \(expected", |_| Event::OutputFollows(12)),
        line(r"^\S+ \(Wstat: 0 Tests: \d+ Failed: 0\)", |_| Event::Nothing),
        line(r"^(?<name>\S+) \(Wstat: (?<wait>\d+) ", |hit| {
            let wait = hit.number::<i32>("wait").unwrap_or_default();
            let (status, signal_number) =
                (Some(wait >> 8), Some(wait & 127).filter(|number| *number != 0));
            Event::Result(Outcome {
                status,
                signal_number,
                level: Level::Outer,
                ..outcome(TestStatus::Failed, hit)
            })
        }),
        line(r"^Bail out!|^Result: FAIL$", tests_failed),
    ],
);

fn not_ok(hit: &Hit) -> Event {
    let directive = hit.get("directive").unwrap_or_default().trim().to_ascii_lowercase();
    let is_expected = directive.starts_with("todo") || directive.starts_with("skip");
    let (verdict, reach) =
        if is_expected { (TestStatus::Accepted, 0) } else { (TestStatus::Failed, REACH) };
    let name = hit.owned("name").or_else(|| hit.owned("index")).unwrap_or_else(|| "not ok".into());
    Event::Result(Outcome {
        name: Some(name),
        reach,
        level: Level::TestOrCase,
        ..outcome(verdict, hit)
    })
}
