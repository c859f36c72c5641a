//! Takes off what launchers, CI systems and mailers put before a line, and keeps what it says of
//! the line's origin. A prefix that is not known stays: no format depends on where a line starts,
//! unless its words are too common to be trusted elsewhere.

use std::sync::LazyLock;

use itertools::Itertools;
use memchr::memmem::Finder;
use regex::bytes::Regex;

use super::lines::LONGEST_LINE;
use super::rows::integer;

/// One line of a log, without its prefix.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub text: &'a [u8],
    pub place: Place,
}

/// Where a line is in the log, and who wrote it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    pub origin: Origin,
    /// The outermost `27: `, which under CTest is the test's number even if a rank's tag follows.
    pub label: Option<u32>,
    pub line: u64,
}

/// Who wrote a line, as far as its prefix tells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    #[default]
    Unknown,
    Rank(u32),
    /// `27: ` is a rank under `srun --label`, but a test's number under CTest.
    Label(u32),
}

impl Origin {
    pub fn rank(self) -> Option<u32> {
        match self {
            Self::Rank(rank) => Some(rank),
            Self::Unknown | Self::Label(_) => None,
        }
    }

    /// A line that a mailer wrapped has no prefix, so an unknown origin may be any.
    pub fn may_be(self, other: Self) -> bool {
        self == other || self == Self::Unknown || other == Self::Unknown
    }
}

/// Launchers tag each chunk that they forward, so a tag can cut a line anywhere. The part before
/// the cut waits here for the same stream's next chunk.
#[derive(Default)]
pub struct Prefixes {
    lines_read: u64,
    /// The label of the line that is being read.
    label: Option<u32>,
    unfinished: Vec<Unfinished>,
}

struct Unfinished {
    stream: Stream,
    text: Vec<u8>,
    place: Place,
}

#[derive(Clone, Copy, PartialEq)]
struct Stream {
    origin: Origin,
    is_stdout: bool,
}

/// A launcher's tag, at `start..end` of a line.
struct Tag {
    start: usize,
    end: usize,
    stream: Stream,
}

const MOST_UNFINISHED: usize = 64;

impl Prefixes {
    pub fn strip(&mut self, raw: &[u8], mut each: impl FnMut(Line)) {
        self.lines_read += 1;
        self.label = None;
        let (origin, mut text) = without_wrappers(raw, &mut self.label);
        let mut stream = Stream { origin, is_stdout: false };
        let next_tag = if matches!(origin, Origin::Rank(_)) { hydra_tag } else { open_mpi_tag };
        while let Some(tag) = next_tag(text) {
            self.deliver(stream, &text[..tag.start], false, &mut each);
            (stream, text) = (tag.stream, &text[tag.end..]);
        }
        self.deliver(stream, text, true, &mut each);
    }

    pub fn finish(&mut self, mut each: impl FnMut(Line)) {
        self.unfinished.drain(..).for_each(|part| each(part.line()));
    }

    fn deliver(
        &mut self,
        stream: Stream,
        text: &[u8],
        ends_line: bool,
        each: &mut impl FnMut(Line),
    ) {
        let place = Place { origin: stream.origin, label: self.label, line: self.lines_read };
        let waiting = self.unfinished.iter().position(|part| part.stream == stream);
        let can_wait = matches!(stream.origin, Origin::Rank(_)) && !ends_line;
        let index = match waiting {
            Some(index) => index,
            None if can_wait && self.unfinished.len() < MOST_UNFINISHED => {
                self.unfinished.push(Unfinished { stream, text: Vec::new(), place });
                self.unfinished.len() - 1
            }
            None if text.trim_ascii().is_empty() => return,
            None => return each(Line { text, place }),
        };
        self.unfinished[index].text.extend_from_slice(text);
        if ends_line || self.unfinished[index].text.len() >= LONGEST_LINE {
            each(self.unfinished.remove(index).line());
        }
    }
}

impl Unfinished {
    fn line(&self) -> Line<'_> {
        Line { text: &self.text, place: self.place }
    }
}

fn without_wrappers<'a>(mut text: &'a [u8], outermost: &mut Option<u32>) -> (Origin, &'a [u8]) {
    static WRAPPERS: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?x-u) ^ (?: [\ \t]* (?:
              [A-Z]{0,3} >                                                # a quoted mail
            | [a-z][\w.-]* [-_]\d+ \ + \|                                 # Docker Compose
            | [0-9a-f]{2} [OE] [\ +]                                      # GitLab's streams
            | E \ {3}                                                     # pytest
            | \[? (?: \d{4}-\d\d-\d\d[T\ ] )? \d\d:\d\d:\d\d (?:[.,]\d+)? (?:Z|[+-]\d\d:?\d\d)? \]? :? (?:\s|$)
            | [A-Z][a-z]{2} \ [\ \d]\d \ \d\d:\d\d:\d\d \s                # syslog
            | \[ \ * \d+ (?: s | \.\d+ ) \]                               # OBS, dmesg
            | \#\d+ \ \d+\.\d+ (?:\s|$)                                   # BuildKit
            | \#\# (?:\s|$)                                               # TAP
            | \d+ s (?:\ |$)                                              # autopkgtest
            | \xe2\x94\x82                                                # rattler-build's bars
            | BUILDSTDERR: | DEBUG \ util\.py:\d+:                        # mock
        ) )+";
        Regex::new(pattern).expect("the pattern is a constant")
    });
    // `gh run view --log` puts the job and the step, each with a tab, before the time.
    if let Some((_, tab)) = memchr::memchr_iter(b'\t', text).next_tuple()
        && regex::bytes::regex!(r"(?-u)^(?:\xef\xbb\xbf)?\d{4}-\d\d-\d\dT")
            .is_match(&text[tab + 1..])
    {
        text = &text[tab + 1..];
    }
    let mut origin = Origin::Unknown;
    loop {
        // A bare number starts most lines of a table, and no prefix: this spares them the search.
        let start = text.trim_ascii_start();
        if leading_number(start).is_some_and(|(_, rest)| rest.starts_with(b" ")) {
            return (origin, start);
        }
        text = &text[WRAPPERS.find(text).map_or(0, |found| found.end())..];
        // The innermost label wins: CTest's number can stand before a launcher's.
        let Some((label, rest)) = leading_label(text.trim_ascii_start()) else {
            return (origin, text);
        };
        (origin, text) = (label, rest);
        if let Origin::Label(number) = label {
            outermost.get_or_insert(number);
        }
        if matches!(origin, Origin::Rank(_)) {
            return (origin, text);
        }
    }
}

fn leading_label(text: &[u8]) -> Option<(Origin, &[u8])> {
    if let Some((rank, rest)) = hydra_label(text) {
        return Some((Origin::Rank(rank), rest));
    }
    match leading_number(text)? {
        (label, [b':', b' ' | b'\t', rest @ ..]) => Some((Origin::Label(label), rest)),
        (label, [b':']) => Some((Origin::Label(label), &[])),
        _ => None,
    }
}

/// `[3] `, unless it numbers one of Open MPI 1.1's frames, or is the pid before Julia's `signal 11 (1)`.
fn hydra_label(text: &[u8]) -> Option<(u32, &[u8])> {
    let (rank, rest) = leading_number(text.strip_prefix(b"[")?)?;
    let rest = rest.strip_prefix(b"] ")?;
    let is_julias = rest.starts_with(b"signal ") && rest.iter().take(12).any(|byte| *byte == b'(');
    (!rest.starts_with(b"func:") && !is_julias).then_some((rank, rest))
}

fn hydra_tag(text: &[u8]) -> Option<Tag> {
    memchr::memchr_iter(b'[', text).find_map(|start| {
        let (rank, rest) = hydra_label(&text[start..])?;
        let stream = Stream { origin: Origin::Rank(rank), is_stdout: false };
        // After `[host:pid] ` it numbers a frame.
        let end = text.len() - rest.len();
        (!text[..start].ends_with(b"] ")).then_some(Tag { start, end, stream })
    })
}

/// `TIME[job,rank][host:pid]<stderr>:`, of which only the last part is always there.
fn open_mpi_tag(text: &[u8]) -> Option<Tag> {
    static CHANNEL: LazyLock<Finder> = LazyLock::new(|| Finder::new("<std"));
    let (at, channel) = CHANNEL.find_iter(text).find_map(|at| {
        let mut channels = ["<stdout>:", "<stderr>:", "<stddiag>:"].into_iter();
        Some((at, channels.find(|channel| text[at..].starts_with(channel.as_bytes()))?))
    })?;
    let rank_in = |text| {
        let (before, inside) = trailing_brackets(text)?;
        let (rank, rest) = leading_number(inside.rsplit(|&byte| byte == b',').next()?)?;
        rest.is_empty().then_some((before, Origin::Rank(rank)))
    };
    let before = &text[..at];
    let (before, origin) = rank_in(before)
        .or_else(|| rank_in(trailing_brackets(before)?.0))
        .unwrap_or((before, Origin::Unknown));
    let stream = Stream { origin, is_stdout: channel == "<stdout>:" };
    Some(Tag { start: without_trailing_time(before).len(), end: at + channel.len(), stream })
}

/// Takes off a time such as `Thu Feb  8 22:41:17 2018`, bare or in brackets.
fn without_trailing_time(text: &[u8]) -> &[u8] {
    let is_time =
        |time: &[u8]| time.len() == 24 && time[13] == b':' && time[16] == b':' && time[19] == b' ';
    match (trailing_brackets(text), text.split_at(text.len().saturating_sub(24))) {
        (Some((before, time)), _) | (_, (before, time)) if is_time(time) => before,
        _ => text,
    }
}

fn trailing_brackets(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let text = text.strip_suffix(b"]")?;
    let open = memchr::memrchr(b'[', text)?;
    Some((&text[..open], &text[open + 1..]))
}

fn leading_number(text: &[u8]) -> Option<(u32, &[u8])> {
    let (digits, rest) =
        text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    Some((integer(digits).filter(|_| !digits.is_empty())?.try_into().ok()?, rest))
}
