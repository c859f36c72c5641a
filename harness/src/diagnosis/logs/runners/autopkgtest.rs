//! Debian's autopkgtest. After a test's result it repeats the test's standard error, and at the end every result.

use super::{Event, Hit, Level, Outcome, RunnerFormat, TestStatus, line, name, outcome};

pub static RUNNER: RunnerFormat = RunnerFormat::of_lines(
    &["autopkgtest [", " FAIL ", " PASS", " FLAKY ", " SKIP "],
    &[
        line(r"autopkgtest \[[\d:\x20-]+\]: test (?<name>\S+): \[-----", |hit| {
            Event::StartOuter(name(hit))
        }),
        line(r"^(?<name>\S+) FAIL timed out$", |hit| {
            Event::Result(Outcome {
                message: Some(hit.line()),
                ..result(TestStatus::TimedOut, hit)
            })
        }),
        line(
            r"^(?<name>\S+) FAIL (?:non-zero exit status (?<status>\d+)$|(?<words>stderr: .*|badpkg$))",
            |hit| {
                Event::Result(Outcome {
                    message: hit.owned("words"),
                    ..result(TestStatus::Failed, hit)
                })
            },
        ),
        // The name is padded to 20 columns, which tells this from other programs' lines.
        line(r"^(?<name>\S+)(?<gap>\x20+)(?:PASS$|PASS \(superficial\)$|FLAKY |SKIP )", |hit| {
            let width = name(hit).len() + hit.get("gap").unwrap_or_default().len();
            let is_its = width == 21 || width > 21 && hit.get("gap") == Some(" ");
            if is_its {
                Event::Result(Outcome {
                    output_follows: false,
                    ..result(TestStatus::Accepted, hit)
                })
            } else {
                Event::Nothing
            }
        }),
    ],
);

fn result(verdict: TestStatus, hit: &Hit) -> Outcome {
    Outcome { level: Level::Outer, output_follows: true, ..outcome(verdict, hit) }
}
