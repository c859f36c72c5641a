//! MPICH's `runtests`. It names only the tests that fail. Older versions repeat the name before each line of the output.

use super::{Event, Hit, Outcome, RunnerFormat, TestStatus, line, outcome, tests_failed};

pub static RUNNER: RunnerFormat = RunnerFormat::of_lines(
    &[
        "Unexpected output",
        " exited with",
        "Failed to build",
        "failed out of",
        "Looking in",
        "Processing directory",
        "Running tests in",
        "tests passed!",
        "returned a zero status",
    ],
    &[
        line(r"^(?<prefix>Unexpected output in (?<name>[^\s:]+):)", |hit| {
            failed(hit, Some("its output was not only \"No Errors\""))
        }),
        line(r"^Program (?<name>\S+) exited without No Errors", |hit| {
            failed(hit, Some("it exited without printing \"No Errors\""))
        }),
        line(
            r"^Program (?<name>\S+) exited with (?:non-zero status (?<status>\d+)|signal (?<number>\d+))$",
            |hit| failed(hit, None),
        ),
        line(r"returned a zero status but the program (?<name>\S+) ", |hit| {
            failed(hit, Some("the launcher's status was 0, though the program's was not"))
        }),
        line(r"^Failed to build (?<name>[\w.-]+); ", |hit| {
            failed(hit, Some("it could not be built"))
        }),
        line(r"^[1-9]\d* tests failed out of \d+", tests_failed),
        line(
            r"^Looking in \S+testlist|^Processing directory \S+$|^Running tests in \S+ \[|^All \d+ tests passed!",
            |_| Event::End,
        ),
    ],
);

fn failed(hit: &Hit, message: Option<&str>) -> Event {
    let message = message.map(str::to_owned);
    Event::Result(Outcome { message, output_follows: true, ..outcome(TestStatus::Failed, hit) })
}
