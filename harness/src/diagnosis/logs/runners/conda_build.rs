//! conda-build. A package's test script is one outer test. It is named after the package, without the version and the
//! build, so that it has one signature on every platform.

use super::{
    Event, Hit, Level, Outcome, RunnerFormat, TestStatus, build_failed, line, name, outcome,
    tests_failed,
};

macro_rules! with_a_package {
    ($before:literal, $after:literal) => {
        concat!($before, r" (?:\S*/)?(?<name>[\w.+-]+)-[\w.+!]+-[\w.+]+", $after)
    };
}

pub static RUNNER: RunnerFormat = RunnerFormat::of_lines(
    &[
        "TEST START",
        "TEST END",
        "TESTS FAILED",
        "Tests failed for",
        "conda_build.sh",
        "conda_test_runner",
    ],
    &[
        line(with_a_package!("^TEST START:", "$"), |hit| Event::StartOuter(name(hit))),
        // A script may go on after a command has failed, so its end excuses nothing.
        line(with_a_package!("^TEST END:", "$"), |hit| result(TestStatus::Unfinished, hit)),
        line(with_a_package!("(?:^|Error: )TESTS FAILED:", "$"), failed),
        line(with_a_package!("Tests failed for", " - moving package"), failed),
        line(
            r"(?:^|Error: )TESTS FAILED: \S+|Tests failed for \S+ - moving package|conda_test_runner\.sh.* returned non-zero exit status (?<status>\d+)",
            tests_failed,
        ),
        line(r"conda_build\.sh.* returned non-zero exit status (?<status>\d+)", build_failed),
    ],
);

fn failed(hit: &Hit) -> Event {
    result(TestStatus::Failed, hit)
}

fn result(verdict: TestStatus, hit: &Hit) -> Event {
    Event::Result(Outcome { level: Level::Outer, ..outcome(verdict, hit) })
}
