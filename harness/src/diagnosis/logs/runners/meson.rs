//! `meson test`. A test's output stands between `RUNNING` and its result with `--verbose`, and after the result with
//! `--print-errorlogs`. `testlog.txt` says how each test ended, but only its summary says whether that was expected.

use super::{Event, Hit, Outcome, RunnerFormat, TestStatus, line, name, outcome, tests_failed};

macro_rules! result {
    ($result:literal) => {
        concat!(r"^\d+/\s*\d+ (?<name>.+?) ", $result)
    };
}

pub static RUNNER: RunnerFormat = RunnerFormat::of_lines(
    &[
        " OK ",
        " FAIL ",
        " ERROR ",
        " SKIP ",
        "TIMEOUT",
        "EXPECTED",
        "RUNNING",
        "test:  ",
        "result:  ",
        "Summary of Failures",
        "Ok:  ",
        "Fail:  ",
        "Timeout:  ",
    ],
    &[
        line(result!("RUNNING$"), |hit| Event::Start(name(hit))),
        line(result!(r"(?:OK|SKIP|EXPECTEDFAIL) [\d.]+\s?s\b"), |hit| {
            Event::Result(outcome(TestStatus::Accepted, hit))
        }),
        line(result!(r"TIMEOUT [\d.]+\s?s\b"), |hit| {
            Event::Result(Outcome {
                message: Some(hit.line()),
                ..with_output(TestStatus::TimedOut, hit)
            })
        }),
        line(
            result!(
                r"(?:FAIL|ERROR|UNEXPECTEDPASS) [\d.]+\s?s\b(?: \(?(?:exit status (?<status>\d+)|killed by signal (?<number>\d+) (?<signal>\w+)))?"
            ),
            |hit| Event::Result(with_output(TestStatus::Failed, hit)),
        ),
        line(r"^test:\x20{9}(?<name>\S.*)", |hit| Event::Start(name(hit))),
        line(r"^result:\x20{7}exit status (?:0|77)$", |hit| {
            Event::Result(with_output(TestStatus::Accepted, hit))
        }),
        line(
            r"^result:\x20{7}\(?(?:exit status (?<status>\d+)|killed by signal (?<number>\d+) (?<signal>\w+))",
            |hit| Event::Result(with_output(TestStatus::Unjudged, hit)),
        ),
        line(r"^Summary of Failures:|^Ok: \d+$", |_| Event::End),
        line(r"^Expected Fail: [1-9]", |_| Event::RestWasExpected),
        line(r"^(?:Fail|Timeout):\x20{4,}[1-9]\d*$", tests_failed),
    ],
);

fn with_output(verdict: TestStatus, hit: &Hit) -> Outcome {
    Outcome { output_follows: true, ..outcome(verdict, hit) }
}
