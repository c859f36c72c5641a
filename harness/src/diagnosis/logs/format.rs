//! What a format is made of: cues, and rules that each read one kind of sentence.

use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};

use super::hit::Hit;
use super::state::ParseState;

type ReadHit = fn(&Hit, &mut ParseState);

/// How to read the messages of one program.
pub struct Format<Read: 'static = ReadHit> {
    /// The rules are tried only near one of these. Each should be rare in a healthy log. A sentence
    /// that a mailer may wrap needs a cue of one word, or two cues that no one break can both cut.
    pub cues: &'static [&'static str],
    rules: &'static [Rule<Read>],
    /// Whether the text is one line, in which a pattern with `^` is tried only at the start.
    is_one_line: bool,
    patterns: OnceLock<Vec<Regex>>,
}

/// A pattern for one message, and the function that reads a match.
pub struct Rule<Read = ReadHit> {
    /// A regular expression in which a space stands for any gap, line breaks and a mail's `>`
    /// included. Groups named `host`, `rank`, `pid`, `signal` (in words), `number` (the signal's),
    /// `address` and `status` describe the process.
    pub pattern: &'static str,
    pub read: Read,
}

pub const fn rule(pattern: &'static str, read: ReadHit) -> Rule {
    Rule { pattern, read }
}

impl<Read> Format<Read> {
    pub const fn new(cues: &'static [&'static str], rules: &'static [Rule<Read>]) -> Self {
        Self { cues, rules, is_one_line: false, patterns: OnceLock::new() }
    }

    pub const fn of_lines(cues: &'static [&'static str], rules: &'static [Rule<Read>]) -> Self {
        Self { cues, rules, is_one_line: true, patterns: OnceLock::new() }
    }

    pub fn rules(&self) -> impl Iterator<Item = (&Rule<Read>, &Regex)> {
        let compile_all =
            || self.rules.iter().map(|rule| build(rule.pattern, self.is_one_line)).collect();
        self.rules.iter().zip(self.patterns.get_or_init(compile_all))
    }
}

pub fn compile(pattern: &str) -> Regex {
    build(pattern, false)
}

fn build(pattern: &str, is_one_line: bool) -> Regex {
    let pattern = pattern.replace(' ', r"(?:[\s>]+)");
    let built = RegexBuilder::new(&pattern).unicode(false).multi_line(!is_one_line).build();
    built.expect("the patterns are constants")
}
