//! Keeps a log's last lines that look like errors, to show where no format explains it.

use std::collections::VecDeque;
use std::ops::Range;

use itertools::Itertools;

use super::hit::tidy;

#[rustfmt::skip]
pub const CUES: &[&str] = &[
    "error", "Error", "ERROR", "fatal", "Fatal", "FATAL", "failed", "Failed", "FAILED", "FAIL", "failure", "Failure",
    "Exception", "killed", "Killed", "Cannot", "cannot", "Unable to", "unable to", "not found", "No such file",
    "No space left", "undefined reference", "denied", "timed out", "mismatch", "E:",
];

const MOST_LINES: usize = 10;
const LONGEST_LINE: usize = 400;

#[derive(Default)]
pub struct ErrorLines {
    latest: VecDeque<Vec<u8>>,
}

/// Whether a cue stands by itself, and not in `-Werror`, `error.c` or `error_handler`. `ValueError` counts.
pub fn is_a_word(line: &[u8], cue: Range<usize>) -> bool {
    let joins = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-/=".contains(byte);
    let is_a_class = matches!(&line[cue.start..], [b'E', b'r' | b'x', ..]);
    let goes_on = match &line[cue.end..] {
        [b'.', next, ..] | [next, ..] => joins(next),
        [] => false,
    };
    !goes_on && (is_a_class || !line[..cue.start].last().is_some_and(joins))
}

impl ErrorLines {
    pub fn read(&mut self, line: &[u8]) {
        // The probes of configure, CMake and Meson, compilers' warnings with their excerpts, passes, and counts of none.
        let is_routine = regex::bytes::regex!(
            r"(?x-u) ^\s* (?: checking\s | Checking\s | --\s | \d*\s*\|\s | (?:PASS|XFAIL|SKIP): | ok\s )
              | :\ (?:warning|note):\ | \(ignored\) | \.\.\.\ ok$
              | (?i: (?:error|fail\w*):\s+0\s*$ | (?:^|\s)0\ (?:tests\ )?(?:fail|error) | \bno\ error )"
        );
        let line = &line[..line.len().min(LONGEST_LINE)];
        if is_routine.is_match(line) || self.latest.back().is_some_and(|last| last == line) {
            return;
        }
        if self.latest.len() == MOST_LINES {
            self.latest.pop_front();
        }
        self.latest.push_back(line.to_vec());
    }

    pub fn into_lines(self) -> Vec<String> {
        self.latest.iter().map(|line| tidy(&String::from_utf8_lossy(line))).unique().collect()
    }
}
