//! Spack's `test run` and `install`. It gives the command on the line after an error, and then quotes the log.

use super::{
    Event, Outcome, REACH, RunnerFormat, TestStatus, build_failed, line, name, outcome,
    tests_failed,
};

pub static RUNNER: RunnerFormat = RunnerFormat::of_lines(
    &[
        "==> Error",
        "] test: ",
        "::test",
        "'check'",
        "'test'",
        "found in build log",
        "found in test log",
    ],
    &[
        line(r"^==> \[[\d:.-]+\] test: (?<name>test\w*):", |hit| Event::Start(name(hit))),
        line(r"^(?:PASSED|SKIPPED): (?<name>\w+::test\w*)", |hit| {
            Event::Result(outcome(TestStatus::Accepted, hit))
        }),
        // Python gives -N for signal N.
        line(
            r"^FAILED: (?<name>\w+::test\w*)(?:: (?:Command exited with status (?:-(?<number>\d+)|(?<status>\d+))|(?<words>.*)))?",
            |hit| {
                Event::Result(Outcome {
                    message: hit.owned("words"),
                    reach: REACH,
                    ..outcome(TestStatus::Failed, hit)
                })
            },
        ),
        line(r"^(?<name>\w+::test\w*) \.\. FAILED$", |hit| {
            Event::Result(outcome(TestStatus::Failed, hit))
        }),
        line(
            r"^==> Error: (?:TestFailure|\d+ tests?(?:\(s\))? (?:in the suite )?failed)|^'\S*(?:make|ninja)' (?:'[^']*' )*'(?:check|test)'$",
            tests_failed,
        ),
        line(r"^==> Error: ", build_failed),
        line(r"^\d+ (?:errors?|warnings?) found in (?:build|test) log:", |_| Event::Echo),
    ],
);
