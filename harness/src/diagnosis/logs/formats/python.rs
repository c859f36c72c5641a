//! Python's fault handler, which pytest turns on. `python_errors` reads its frames.

use super::{Format, Reporter, rule};
use crate::model::FailureKind;

pub static FORMAT: Format = Format::new(
    &["Fatal Python", "Python error"],
    &[rule(
        r"Fatal Python error: (?<signal>Segmentation|Bus error|Aborted|Illegal|Floating)",
        |hit, state| _ = state.begin(Reporter::Runtime, FailureKind::Crash, hit),
    )],
);
