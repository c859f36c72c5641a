//! Picks values out of what an MPI prints.

use std::sync::OnceLock;

use itertools::Itertools;
use regex::Regex;

/// A regular expression with one group, compiled when first used.
pub(super) struct Pattern {
    source: &'static str,
    compiled: OnceLock<Regex>,
}

impl Pattern {
    pub const fn new(source: &'static str) -> Self {
        Self { source, compiled: OnceLock::new() }
    }

    pub fn first<'t>(&self, text: &'t str) -> Option<&'t str> {
        Some(self.regex().captures(text)?.get(1)?.as_str().trim())
    }

    /// Each value once and in order, however the ranks' lines were interleaved.
    pub fn distinct<'t>(&self, text: &'t str) -> Vec<&'t str> {
        let groups = self.regex().captures_iter(text).filter_map(|found| found.get(1));
        groups.map(|group| group.as_str().trim()).sorted().dedup().collect()
    }

    fn regex(&self) -> &Regex {
        self.compiled.get_or_init(|| Regex::new(self.source).expect("the pattern is a constant"))
    }
}
