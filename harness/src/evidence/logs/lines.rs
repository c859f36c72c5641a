//! Cuts a stream of bytes into lines of bounded length, without terminal colours.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::Regex;

/// A longer line is wrapped at a space, as a mailer would, which the formats can read across.
pub const LONGEST_LINE: usize = 16 * 1024;

#[derive(Default)]
pub struct Lines {
    unfinished: Vec<u8>,
}

impl Lines {
    /// A carriage return ends a line too. Empty lines are left out, so CRLF changes nothing.
    pub fn feed(&mut self, chunk: &[u8], mut each: impl FnMut(&[u8])) {
        let mut emit = |line: &[u8]| {
            if !line.is_empty() {
                each(&without_colour(line));
            }
        };
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', chunk) {
            let line = &chunk[start..end];
            start = end + 1;
            if self.unfinished.is_empty() && line.len() < LONGEST_LINE {
                emit(line);
                continue;
            }
            self.keep(line, &mut emit);
            emit(&self.unfinished);
            self.unfinished.clear();
        }
        self.keep(&chunk[start..], &mut emit);
    }

    fn keep(&mut self, mut text: &[u8], emit: &mut impl FnMut(&[u8])) {
        while let Some((fits, rest)) = text.split_at_checked(LONGEST_LINE - self.unfinished.len()) {
            self.unfinished.extend_from_slice(fits);
            let wrap =
                memchr::memrchr(b' ', &self.unfinished).map_or(LONGEST_LINE, |space| space + 1);
            emit(&self.unfinished[..wrap]);
            self.unfinished.drain(..wrap);
            text = rest;
        }
        self.unfinished.extend_from_slice(text);
    }
}

fn without_colour(line: &[u8]) -> Cow<'_, [u8]> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\x1b(?:\[[0-9;?]*[A-Za-z]|\(B)").expect("the pattern is a constant")
    });
    match memchr::memchr(0x1b, line) {
        Some(_) => ESCAPE.replace_all(line, &b""[..]),
        None => Cow::Borrowed(line),
    }
}
