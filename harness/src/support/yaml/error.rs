//! A mistake in a user's file, shown in its place.

use std::fmt::Display;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use camino::Utf8Path;

use super::Source;

/// An error in a user's file, ready to print after "error: ".
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String);

pub type Result<T, E = ConfigError> = std::result::Result<T, E>;

impl ConfigError {
    pub fn in_file(path: &Utf8Path, message: impl Display) -> Self {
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
