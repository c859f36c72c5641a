//! GoogleTest, whose cases run in one process under CTest and the other runners.

use super::{Event, RunnerFormat, line, name};

pub static RUNNER: RunnerFormat = RunnerFormat::of_lines(
    &["[ RUN  ", "  OK ]", "[  FAILED", "[  SKIPPED", "[  PASSED", "FAILED TEST"],
    &[
        line(r"^\[ (?:OK|SKIPPED|PASSED) \]|^\d+ FAILED TESTS?$", |_| Event::EndCase),
        line(r"^\[ RUN \] (?<name>\S+)", |hit| Event::StartCase(name(hit))),
        line(r"^\[ FAILED \] (?<name>[^\s,]+\.[^\s,]+)", |hit| Event::CaseFailed(name(hit), None)),
    ],
);
