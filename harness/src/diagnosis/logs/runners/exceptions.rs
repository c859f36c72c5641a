//! The last line of a Python traceback, which under unittest and pytest says why a case failed.

use super::{Event, Runner, line};

pub static RUNNER: Runner = Runner::of_lines(
    &["Error: ", "Exception: "],
    &[line(r"^[\w.]+(?:Error|Exception): ", |hit| Event::Exception(hit.line()))],
);
