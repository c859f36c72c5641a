//! Markdown, as GitLab and GitHub read it.

pub(super) mod summary;
pub mod text;
