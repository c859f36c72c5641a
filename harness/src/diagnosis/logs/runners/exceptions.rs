//! The last line of a Python traceback, which under unittest and pytest says why a case failed.

use super::{Event, RunnerFormat, line};

pub static RUNNER: RunnerFormat = RunnerFormat::of_lines(
    &["Error: ", "Exception: "],
    &[line(r"^[\w.]+(?:Error|Exception): ", |hit| Event::Exception(hit.line()))],
);
