//! Python's fault handler, which pytest turns on. Its frames are Python's, so they are not read.

use crate::evidence::failure::FailureKind;
use crate::evidence::logs::format::{Format, rule};
use crate::evidence::logs::story::Witness;

pub static FORMAT: Format = Format::new(
    &["Fatal Python", "Python error"],
    &[rule(
        r"Fatal Python error: (?<signal>Segmentation|Bus error|Aborted|Illegal|Floating)",
        |hit, story| {
            story.begin(Witness::Runtime, FailureKind::Crash, hit);
        },
    )],
);
