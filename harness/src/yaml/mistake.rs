//! A mistake in a user's file, shown in its place.

use std::fmt::Display;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use camino::Utf8Path;
use itertools::Itertools;

use super::Source;

/// Ready to print after "error: ".
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Mistake(String);

impl Mistake {
    pub(super) fn in_file(path: &Utf8Path, message: impl Display) -> Self {
        Self(format!("{path}: {message}"))
    }

    pub(super) fn at(source: &Source, span: Range<usize>, message: &str) -> Self {
        let text = source.text.as_str();
        let span = if text.get(span.clone()).is_some() { span } else { 0..0 };
        let snippet = Snippet::source(text)
            .path(source.path.as_str())
            .annotation(AnnotationKind::Primary.span(span));
        let report = Level::ERROR.no_name().primary_title(message).element(snippet);
        Self(Renderer::plain().render(&[report]))
    }
}

/// Says that `typed` is no known `kind`, and suggests the nearest one or lists them all.
pub fn unknown<'a>(kind: &str, typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const MOST_LISTED: usize = 24;
    let known = known.into_iter().collect_vec();
    let lowered = typed.chars().take(64).collect::<String>().to_lowercase();
    let nearest = known
        .iter()
        .map(|name| (strsim::damerau_levenshtein(&lowered, &name.to_lowercase()), name))
        .min_by_key(|(distance, _)| *distance)
        .filter(|(distance, _)| *distance <= lowered.len().div_ceil(3));
    match nearest {
        Some((_, name)) => format!("unknown {kind} `{typed}`; did you mean `{name}`?"),
        None if known.is_empty() || known.len() > MOST_LISTED => {
            format!("unknown {kind} `{typed}`")
        }
        None => format!("unknown {kind} `{typed}`; expected one of: {}", known.join(", ")),
    }
}
