//! Gathers the lines around cues and lets the formats read them as one text, so that a sentence is
//! found whether a mailer broke it in two or ran it into its neighbours.

use std::cmp::Reverse;

use regex::bytes::{Match, Regex};

use super::event::Event;
use super::format::Rule;
use super::formats::FORMATS;
use super::hit::Hit;
use super::prefix::{Line, Place};
use super::state::ParseState;
use super::suite::LoggedTests;

/// A passage ends after this many lines without a cue.
const QUIET_LINES: usize = 12;
const LONGEST_PASSAGE: usize = 256 * 1024;

/// The lines around some cues, joined into one text.
#[derive(Default)]
pub struct Passage {
    text: String,
    /// Where each line starts in the text.
    places: Vec<(usize, Place)>,
    /// A bit for each format that was cued. None while no passage is open.
    formats: u64,
    quiet_lines: usize,
    /// The line before a passage, in which its first sentence may begin.
    previous: (Vec<u8>, Place),
    /// What the test runners said in these lines, and where in the text.
    events: Vec<(usize, Event, Place)>,
}

impl Passage {
    /// Takes the event of the line that comes next. It must wait for the matches before it.
    pub fn note(
        &mut self,
        event: Event,
        place: Place,
        state: &mut ParseState,
        suite: &mut LoggedTests,
    ) {
        if self.formats == 0 {
            return suite.apply(event, place, state);
        }
        self.events.push((self.text.len(), event, place));
    }

    pub fn read(
        &mut self,
        line: Line,
        formats: u64,
        state: &mut ParseState,
        suite: &mut LoggedTests,
    ) {
        if self.formats == 0 {
            if formats == 0 {
                line.text.clone_into(&mut self.previous.0);
                self.previous.1 = line.place;
                return;
            }
            let (text, place) = std::mem::take(&mut self.previous);
            self.push(Line { text: &text, place });
        }
        self.push(line);
        self.formats |= formats;
        self.quiet_lines = if formats == 0 { self.quiet_lines + 1 } else { 0 };
        if self.quiet_lines >= QUIET_LINES || self.text.len() >= LONGEST_PASSAGE {
            self.close(state, suite);
        }
    }

    fn push(&mut self, line: Line) {
        self.places.push((self.text.len(), line.place));
        // Web archives indent with no-break spaces.
        self.text += String::from_utf8_lossy(line.text).replace('\u{a0}', " ").trim_ascii();
        self.text.push('\n');
    }

    /// Hands each match to its rule, in the order of the text. Matches never overlap: the one that
    /// starts first wins, and then the longest.
    pub fn close(&mut self, state: &mut ParseState, suite: &mut LoggedTests) {
        let cued = FORMATS.iter().enumerate().filter(|(index, _)| self.formats >> index & 1 == 1);
        let rules = cued.flat_map(|(_, format)| format.rules());
        let text = self.text.as_bytes();
        let mut upcoming: Vec<Upcoming> = rules
            .filter_map(|(rule, pattern)| Some((rule, pattern, pattern.find(text)?)))
            .collect();

        let mut events = self.events.drain(..).peekable();
        let mut floor = 0;
        let mut current = earliest(&mut upcoming, text, 0);
        while let Some((rule, pattern, found)) = current {
            while let Some((_, event, place)) = events.next_if(|(at, ..)| *at <= found.start()) {
                suite.apply(event, place, state);
            }
            current = earliest(&mut upcoming, text, found.end());
            let ceiling = current.map_or(text.len(), |(_, _, next)| next.start());
            let line = self.places.partition_point(|(start, _)| *start <= found.start()) - 1;
            let (line_start, place) = self.places[line];
            if let Some(captures) = pattern.captures_at(text, found.start()) {
                let room = floor.max(line_start)..ceiling;
                (rule.read)(&Hit { passage: &self.text, captures, room, place }, state);
            }
            floor = found.end();
        }
        events.for_each(|(_, event, place)| suite.apply(event, place, state));
        self.text.clear();
        self.places.clear();
        self.formats = 0;
    }
}

/// A rule and its next match.
type Upcoming<'a> = (&'static Rule, &'static Regex, Match<'a>);

fn earliest<'a>(
    upcoming: &mut Vec<Upcoming<'a>>,
    text: &'a [u8],
    from: usize,
) -> Option<Upcoming<'a>> {
    upcoming.retain_mut(|(_, pattern, found)| {
        found.start() >= from || pattern.find_at(text, from).map(|next| *found = next).is_some()
    });
    upcoming.iter().min_by_key(|(_, _, found)| (found.start(), Reverse(found.end()))).copied()
}
