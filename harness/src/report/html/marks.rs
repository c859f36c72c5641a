//! The shape by which each standing is known without colour, and its colours without a style sheet.

use std::collections::HashMap;

use serde::Serialize;

use crate::report::standing::Standing;

#[derive(Serialize)]
pub struct Mark {
    shape: char,
    word: &'static str,
    /// Behind dark text.
    tint: &'static str,
    /// For a bar.
    ink: &'static str,
}

const MARKS: [(Standing, char, &str, &str); 10] = [
    (Standing::Crashed, '✕', "#f3aaa2", "#b3261e"),
    (Standing::Hung, '■', "#f3aaa2", "#b3261e"),
    (Standing::Failed, '▲', "#f3aaa2", "#b3261e"),
    (Standing::Regressed, '▼', "#f3aaa2", "#b3261e"),
    (Standing::Error, '!', "#f8dc9c", "#c98a00"),
    (Standing::Unfinished, '…', "#f8dc9c", "#c98a00"),
    (Standing::Known, '◇', "#e4dcf5", "#8a72c4"),
    (Standing::Skipped, '–', "#f1f1ef", "#d4d4cf"),
    (Standing::Unproven, '○', "#eef3d8", "#b5c46a"),
    (Standing::Passed, '✓', "#e0f1e4", "#63ad7c"),
];

pub fn all() -> HashMap<Standing, Mark> {
    let mark = |(standing, shape, tint, ink): (Standing, _, _, _)| {
        (standing, Mark { shape, word: standing.word(), tint, ink })
    };
    MARKS.map(mark).into()
}
