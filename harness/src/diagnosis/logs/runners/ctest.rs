//! CTest. With `-V` a test's output comes before its result, each line under the test's number. With
//! `--output-on-failure` it comes afterwards, bare. `LastTest.log` has each test's output between two lines of its own.

use super::{
    Event, Hit, Outcome, REACH, RunnerFormat, TestStatus, line, name, outcome, signal, tests_failed,
};

pub static RUNNER: RunnerFormat = RunnerFormat::of_lines(
    &[
        "Start ",
        "Test ",
        "Test: ",
        "tests passed",
        "(Failed)",
        "(SEGFAULT)",
        "aborted)",
        "killed)",
        "(Timeout)",
        "(Not Run)",
        "(ILLEGAL)",
        "(NUMERICAL)",
        "(Bus error)",
        "(OTHER_FAULT)",
        "(BAD_COMMAND)",
        "running CTest",
    ],
    &[
        line(r"^Start (?<test>\d+): (?<name>.+)", |hit| {
            hit.number("test")
                .map_or(Event::Nothing, |number| Event::StartNumbered(number, hit.owned("name")))
        }),
        line(r"^Test command: ", |hit| {
            hit.place.label.map_or(Event::Nothing, |number| Event::StartNumbered(number, None))
        }),
        line(
            r"^(?:\d+/\s*\d+ )?Test #(?<test>\d+): (?<name>.+?) \.*\s*(?:Passed|\*\*\*Skipped|\*\*\*Not Run \(Disabled\))\s",
            |hit| {
                Event::Result(Outcome {
                    number: hit.number("test"),
                    ..outcome(TestStatus::Accepted, hit)
                })
            },
        ),
        line(
            r"^(?:\d+/\s*\d+ )?Test #(?<test>\d+): (?<name>.+?) \.*(?<how>(?:(?:Subprocess|Child) \w+|Bus error|SIG\w+)?\*\*\*.*?)(?:\s*[\d.]+ sec)?$",
            |hit| {
                Event::Result(Outcome {
                    number: hit.number("test"),
                    output_follows: true,
                    reach: REACH,
                    ..failed(hit)
                })
            },
        ),
        line(
            r"^\d+ - (?<name>.+?) \((?<how>Failed|SEGFAULT|(?:Subprocess|Child) (?:aborted|killed)|Timeout|Not Run|ILLEGAL|NUMERICAL|Bus error|OTHER_FAULT|BAD_COMMAND)\)",
            |hit| Event::Result(failed(hit)),
        ),
        line(
            r"^\d+% tests passed, [1-9]\d* tests failed|^Errors while running CTest",
            tests_failed,
        ),
        line(r"^\d+% tests passed|^Test project ", |_| Event::End),
        line(r"^\d+/\d+ Test: (?<name>.+)", |hit| Event::Start(name(hit))),
        line(r"^Test Passed\.$", |hit| Event::Result(outcome(TestStatus::Accepted, hit))),
        line(r"^Test Failed\.$", |hit| Event::Result(outcome(TestStatus::Failed, hit))),
    ],
);

fn failed(hit: &Hit) -> Outcome {
    let how = hit.owned("how").unwrap_or_default();
    let words = how
        .replace("***Exception:", " ")
        .replace("***", " ")
        .replace("Subprocess", "")
        .replace("Child", "");
    let words = words.trim();
    if words.starts_with("Timeout") {
        return Outcome { message: Some(hit.line()), ..outcome(TestStatus::TimedOut, hit) };
    }
    let signal = if words.eq_ignore_ascii_case("numerical") {
        Some("SIGFPE")
    } else {
        signal::from_text(words)
    };
    let reason = words.trim_start_matches("Failed").trim();
    let message = (signal.is_none() && !reason.is_empty()).then(|| reason.to_owned());
    Outcome { signal, message, ..outcome(TestStatus::Failed, hit) }
}
