//! Markdown, as GitLab and GitHub read it.

pub mod text;
