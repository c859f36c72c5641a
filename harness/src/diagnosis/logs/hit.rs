//! One match of a rule in a log, with its named groups and its place.

use std::ops::Range;
use std::str::FromStr;

use itertools::Itertools;
use regex::bytes::Captures;

use super::prefix::Place;

/// The most that is kept of any one name or message.
const LONGEST_TEXT: usize = 400;

/// A rule's match, and the text around it that no other rule has claimed.
pub struct Hit<'a> {
    pub passage: &'a str,
    pub captures: Captures<'a>,
    pub room: Range<usize>,
    pub place: Place,
}

impl<'a> Hit<'a> {
    pub fn get(&self, group: &str) -> Option<&'a str> {
        self.passage.get(self.captures.name(group)?.range()).filter(|text| !text.is_empty())
    }

    pub fn owned(&self, group: &str) -> Option<String> {
        self.get(group).map(tidy)
    }

    pub fn number<T: FromStr>(&self, group: &str) -> Option<T> {
        self.get(group)?.parse().ok()
    }

    pub fn hex(&self, group: &str) -> Option<u64> {
        match self.get(group)? {
            "(nil)" => Some(0),
            digits => u64::from_str_radix(digits.trim_start_matches("0x"), 16).ok(),
        }
    }

    /// Orders hits, also within a line.
    pub fn moment(&self) -> (u64, usize) {
        (self.place.line, self.captures.get_match().start())
    }

    pub fn matched(&self) -> String {
        tidy(self.passage.get(self.captures.get_match().range()).unwrap_or_default())
    }

    /// What follows the match, up to the next one.
    pub fn tail(&self) -> &'a str {
        self.passage.get(self.captures.get_match().end()..self.room.end).unwrap_or_default()
    }

    /// What follows the match on its line.
    pub fn rest(&self) -> &'a str {
        self.tail().split('\n').next().unwrap_or_default()
    }

    /// The match and the rest of its line, fit to be shown.
    pub fn sentence(&self) -> String {
        self.shown_from(self.captures.get_match().start())
    }

    /// The same from the start of the line.
    pub fn line(&self) -> String {
        self.shown_from(self.room.start)
    }

    /// The whole sentence of one of Open MPI's help messages, which are filled to 70 columns between two lines of
    /// dashes. A sentence that ends in a colon gets the values that are listed under it.
    pub fn help_sentence(&self) -> String {
        const MOST_LINES: usize = 8;
        let found = self.captures.get_match();
        let before = self.passage.get(..found.start()).unwrap_or_default();
        let start = sentence_start(before, self.passage.get(found.start()..).unwrap_or_default());
        let mut end = found.end();
        let mut listed = None;
        let after = self.passage.get(end..).unwrap_or_default();
        for (index, line) in after.split_inclusive('\n').take(MOST_LINES).enumerate() {
            let is_a_value = regex::regex!(r"^[\w -]{1,30}: ").is_match(line);
            if index > 0 && line.starts_with("-----") || listed == Some(true) && !is_a_value {
                break;
            }
            if listed.is_some() {
                listed = Some(true);
            } else if let Some(stop) = regex::regex!(r"[.!]\s").find(line) {
                end += stop.end();
                break;
            } else if line.ends_with(":\n") {
                listed = Some(false);
            }
            end += line.len();
        }
        tidy(self.passage.get(start..end).unwrap_or_default())
    }

    fn shown_from(&self, start: usize) -> String {
        let end = self.captures.get_match().end() + self.rest().len();
        tidy(self.passage.get(start..end).unwrap_or_default())
    }
}

/// Where in `before` the sentence begins that goes on with `rest`.
fn sentence_start(before: &str, rest: &str) -> usize {
    let line_start = |text: &str| text.rfind('\n').map_or(0, |end| end + 1);
    let mut start = line_start(before);
    let above = before[..start].trim_end();
    let first_letter = before[start..].chars().chain(rest.chars()).next();
    // A launcher's name also starts a sentence in lower case, but then under the dashes.
    if first_letter.is_some_and(char::is_lowercase)
        && above.ends_with(|last: char| last.is_alphabetic() || last == ',')
    {
        start = line_start(above);
    }
    before[start..].rfind(". ").map_or(start, |stop| start + stop + 1)
}

/// One line of bounded length, without anything that a terminal would act on.
pub fn tidy(text: &str) -> String {
    let is_gap = |letter: char| letter.is_whitespace() || letter.is_control();
    let words = text.split(is_gap).filter(|word| !word.is_empty());
    let letters = Itertools::intersperse(words, " ").flat_map(str::chars);
    letters.take(LONGEST_TEXT).collect()
}
