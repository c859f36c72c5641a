//! pytest. It shows each failure under a heading, with what the case printed, and then lists the failures again.

use super::{Event, Hit, RunnerFormat, line, name, tests_failed};

macro_rules! with_a_case {
    ($before:literal, $after:literal) => {
        concat!($before, r"(?<name>[^\s:]+\.py(?:::[\w.]+)+(?:\[.*?\])?)", $after)
    };
}

pub static RUNNER: RunnerFormat = RunnerFormat::of_lines(
    &[
        ".py::",
        "__ ",
        " Captured ",
        "= FAILURES",
        "= ERRORS",
        "PASSES =",
        "XFAILURES =",
        " summary",
        " failed in ",
        " failed, ",
        " error in ",
        " errors in ",
        " passed",
        "ERROR ",
    ],
    &[
        line(
            r"^\S+\.py::.*\x20(?:PASSED|SKIPPED|XFAIL|XPASS)\b|^(?:\[gw\d+\] \[[\x20\d]+%\] )?(?:PASSED|SKIPPED|XFAIL|XPASS) \S+\.py::",
            |_| Event::EndCase,
        ),
        line(
            with_a_case!(
                r"^(?:\[gw\d+\] (?:\[[\x20\d]+%\] )?)?(?:FAILED|ERROR) ",
                r"(?: - (?<words>.*))?$"
            ),
            failed,
        ),
        line(with_a_case!("^", r" (?:FAILED|ERROR)\b"), failed),
        line(with_a_case!("crashed while running '", "'"), failed),
        line(with_a_case!("^", r"(?:\s|$)"), |hit| Event::StartCase(name(hit))),
        line(r"^_+ ERROR collecting (?<name>\S+) _+$", failed),
        line(r"^ERROR (?<name>\S+\.py)(?: - (?<words>.*))?$", failed),
        // The same headings stand over the output of cases that passed, with `-rP`.
        line(r"^_{2,} (?:ERROR at \w+ of )?(?<name>(?:\w+\.)*test\w*(?:\[.*\])?) _{2,}$", |hit| {
            Event::CaseHeading(name(hit))
        }),
        line(r"^=+ (?:FAILURES|ERRORS) =+$", |_| Event::FailedCasesFollow(true)),
        line(r"^-+ Captured \w+ \w+ -+$", |_| Event::Echo),
        line(
            r"^(?:=+ )?(?:\d+ \w+, )*[1-9]\d* (?:failed|errors?)(?:, \d+ \w+)* in [\d.]+\s?s",
            tests_failed,
        ),
        line(r"^=+ (?:short test summary|warnings summary|\d+ passed|X?PASSES|XFAILURES)", |_| {
            Event::FailedCasesFollow(false)
        }),
    ],
);

fn failed(hit: &Hit) -> Event {
    Event::CaseFailed(name(hit), hit.owned("words"))
}
