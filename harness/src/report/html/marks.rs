//! The symbol that shows each verdict without colour, and the colours that it has without a style sheet.

use std::collections::HashMap;

use serde::Serialize;

use crate::report::shown_verdict::ShownVerdict;

/// How one verdict is drawn.
#[derive(Serialize)]
pub struct Mark {
    shape: char,
    word: &'static str,
    /// The background colour behind dark text.
    tint: &'static str,
    /// The colour of a bar.
    ink: &'static str,
}

const MARKS: [(ShownVerdict, char, &str, &str); 10] = [
    (ShownVerdict::Crashed, '✕', "#f3aaa2", "#b3261e"),
    (ShownVerdict::Hung, '■', "#f3aaa2", "#b3261e"),
    (ShownVerdict::Failed, '▲', "#f3aaa2", "#b3261e"),
    (ShownVerdict::Regressed, '▼', "#f3aaa2", "#b3261e"),
    (ShownVerdict::Error, '!', "#f8dc9c", "#c98a00"),
    (ShownVerdict::Unfinished, '…', "#f8dc9c", "#c98a00"),
    (ShownVerdict::Known, '◇', "#e4dcf5", "#8a72c4"),
    (ShownVerdict::Skipped, '–', "#f1f1ef", "#d4d4cf"),
    (ShownVerdict::Unproven, '○', "#eef3d8", "#b5c46a"),
    (ShownVerdict::Passed, '✓', "#e0f1e4", "#63ad7c"),
];

pub fn all() -> HashMap<ShownVerdict, Mark> {
    let mark = |(shown_verdict, shape, tint, ink): (ShownVerdict, _, _, _)| {
        (shown_verdict, Mark { shape, word: shown_verdict.word(), tint, ink })
    };
    MARKS.map(mark).into()
}
