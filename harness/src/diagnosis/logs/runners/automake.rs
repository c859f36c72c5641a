//! automake's `make check`. The console has one `FAIL: name` for each test, after the test's output if the harness is the
//! serial one. `test-suite.log` repeats that line, underlines it, and then shows the output with the exit status.

use super::{Event, Hit, Outcome, REACH, RunnerFormat, TestStatus, line, outcome, tests_failed};

pub static RUNNER: RunnerFormat = RunnerFormat::of_lines(
    &["PASS", "FAIL", "SKIP", "ERROR", "====", "Testsuite summary", "tests failed", "test failed"],
    &[
        line(r"^PASS: \S|^Testsuite summary for", |_| Event::End),
        line(r"^=+$", |_| Event::OutputFollows(1)),
        line(
            r"^(?<result>X?FAIL|X?PASS|SKIP|ERROR) (?<name>\S+) \(exit status: (?<status>\d+)\)$",
            |hit| Event::Result(result(hit)),
        ),
        // The driver for TAP adds the number of the check, or what was wrong with the script.
        line(
            r"^(?<result>FAIL|ERROR): (?<name>\S+) (?<words>\d+ - .*|\d+$|- (?:exited with status (?<status>\d+)|missing test plan|too (?:few|many) tests run).*)",
            |hit| Event::Result(Outcome { message: hit.owned("words"), ..result(hit) }),
        ),
        line(
            r"^(?<result>X?FAIL|XPASS|SKIP|ERROR): (?<name>[\w./+-]*[A-Za-z][\w./+=,@:-]*)(?: \(exit: (?<status>\d+)\))?$",
            |hit| {
                let needs_company =
                    hit.get("result") == Some("ERROR") && hit.get("status").is_none();
                Event::Result(Outcome { needs_company, ..result(hit) })
            },
        ),
        line(r"^# (?:FAIL|XPASS|ERROR): [1-9]\d*$|^[1-9]\d* of \d+ tests? failed$", tests_failed),
    ],
);

fn result(hit: &Hit) -> Outcome {
    match hit.get("result") {
        Some("FAIL" | "ERROR") => Outcome { reach: REACH, ..outcome(TestStatus::Failed, hit) },
        Some("XPASS") => Outcome {
            message: Some("it was expected to fail, but passed".into()),
            ..outcome(TestStatus::Failed, hit)
        },
        // To excuse another program's crash would hide it, so this looks back less far.
        Some("XFAIL") => Outcome { reach: 40, ..outcome(TestStatus::Accepted, hit) },
        _ => outcome(TestStatus::Accepted, hit),
    }
}
