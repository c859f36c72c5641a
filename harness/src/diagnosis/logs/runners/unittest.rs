//! Python's unittest. With `-v` it names each case before it runs it, and at the end it shows each failure's traceback.

use super::{Event, Hit, RunnerFormat, line, name, tests_failed};

macro_rules! with_a_case {
    ($before:literal, $after:literal) => {
        concat!($before, r"(?<name>\w+) \((?<class>[\w.]+)\)", $after)
    };
}

pub static RUNNER: RunnerFormat = RunnerFormat::of_lines(
    &[
        ") ...",
        ".test",
        "... ok",
        "... skipped",
        "... expected",
        "FAIL: ",
        "ERROR: ",
        "UNEXPECTED SUCCESS",
        "Ran ",
        "FAILED (",
    ],
    &[
        line(
            r"(?:^|\.\.\.\x20)(?:ok|skipped\x20'.*|expected\x20failure)$|^Ran \d+ tests? in ",
            |_| Event::EndCase,
        ),
        line(with_a_case!("^", r" \.\.\. (?:FAIL|ERROR)$"), |hit| {
            Event::CaseFailed(case(hit), None)
        }),
        line(with_a_case!("^", r" \.\.\.(?:\s|$)"), |hit| Event::StartCase(case(hit))),
        line(with_a_case!(r"^(?:FAIL|ERROR|UNEXPECTED SUCCESS): ", r"(?:$| [\[(])"), |hit| {
            Event::CaseFailed(case(hit), None)
        }),
        // The result of a case that has a docstring comes on the next line.
        line(r"^(?<name>test\w*) \((?<class>\w+\.[\w.]+)\)$", |hit| Event::StartCase(case(hit))),
        line(r"^FAILED \((?:failures|errors|unexpected successes)=\d", tests_failed),
    ],
);

/// Since Python 3.11 the brackets hold the method's name too.
fn case(hit: &Hit) -> String {
    let (method, class) = (name(hit), hit.owned("class").unwrap_or_default());
    if class.ends_with(&format!(".{method}")) { class } else { format!("{class}.{method}") }
}
