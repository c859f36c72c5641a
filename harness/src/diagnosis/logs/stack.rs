//! A stack while a log is printing it, one frame after another.

use super::hit::{Hit, tidy};
use crate::diagnosis::culprit;
use crate::model::Frame;
use crate::support::text::file_name;

/// gdb's name for the frame between a signal handler and what it interrupted.
pub const TRAMPOLINE: &str = "<signal handler called>";
pub const MOST_FRAMES: usize = 128;
/// A stack that gets no frame for this many lines is over.
const LONGEST_PAUSE: u64 = 1000;

/// A stack while it is being printed.
#[derive(Default)]
pub struct Stack {
    pub frames: Vec<Frame>,
    /// The innermost frame as the heading gave it, in case no stack follows.
    pub stand_in: Option<Frame>,
    pub is_of_another_thread: bool,
    /// The best of the stacks that a debugger printed before this one.
    pub earlier: Vec<Frame>,
    /// The kind of frame that is expected, if any.
    pub style: Option<Style>,
    pub next_number: usize,
    /// A frame whose number has been printed, but not yet the rest.
    pub announced: Option<usize>,
    pub last_address: Option<u64>,
    pub last_frame_at: (u64, usize),
}

/// The ways in which logs print a frame.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// `module(function+offset) [address]` and its relatives.
    Symbols,
    /// `#3 address in function`.
    Numbered,
    /// The same with arguments.
    Gdb,
    /// The rows of Intel Fortran's table.
    Table,
    /// MPICH's `function(line)...: text`, outermost first.
    ErrorStack,
    /// `function at file:line`.
    Julia,
    /// `File "file", line 3 in function`.
    Python,
}

impl Stack {
    pub fn open(&mut self, style: Style, hit: &Hit) {
        (self.style, self.last_frame_at) = (Some(style), hit.moment());
    }

    pub fn close(&mut self) {
        self.style = None;
    }

    /// Sets the frames so far aside, unless better ones already are.
    pub fn start_again(&mut self, hit: &Hit) {
        self.set_aside();
        self.open(Style::Gdb, hit);
    }

    pub fn into_frames(mut self) -> Vec<Frame> {
        self.set_aside();
        if self.earlier.is_empty() { self.stand_in.into_iter().collect() } else { self.earlier }
    }

    pub fn set_aside(&mut self) {
        self.next_number = 0;
        let frames = std::mem::take(&mut self.frames);
        let is_fuller = frames.len() > self.earlier.len()
            && self.earlier.first().is_none_or(|first| first.function == frames[0].function);
        let is_telling =
            culprit::shows_a_failure(&frames) && !culprit::shows_a_failure(&self.earlier);
        if is_telling || is_fuller && !self.is_of_another_thread {
            self.earlier = frames;
        }
    }

    pub fn is_untouched(&self) -> bool {
        self.style.is_none() && self.frames.is_empty()
    }

    pub fn expects(&self, style: Style, hit: &Hit) -> bool {
        self.style == Some(style)
            && hit.place.line.saturating_sub(self.last_frame_at.0) < LONGEST_PAUSE
    }

    pub fn is_about_to_print(&self, number: usize) -> bool {
        self.style.is_some() && self.announced.is_none() && self.next_number == number
    }

    /// Keeps a place for a frame whose text is a separate write.
    pub fn announce(&mut self, number: usize, hit: &Hit) {
        self.open(Style::Symbols, hit);
        // A repeated number is a quotation of the same stack, whose text must go nowhere else.
        self.announced =
            Some(if number < self.next_number { MOST_FRAMES } else { self.frames.len() });
        self.append(Some(number), Frame::default());
    }

    pub fn append(&mut self, number: Option<usize>, frame: Frame) {
        let number = number.unwrap_or(self.next_number);
        if number >= self.next_number && self.frames.len() < MOST_FRAMES {
            self.frames.push(frame);
        }
        self.next_number = self.next_number.max(number.saturating_add(1));
    }

    /// Each process has its libraries at other addresses, all within a few gigabytes of each other.
    pub fn distance(&self, address: Option<u64>) -> Distance {
        match self.last_address.zip(address) {
            Some((known, new)) if known.abs_diff(new) < 1 << 32 => Distance::Near,
            Some(_) => Distance::Far,
            None => Distance::Unknown,
        }
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Distance {
    Near,
    Unknown,
    Far,
}

/// A frame from its parts as printed, of which the unknown ones are spelt in many ways.
pub fn frame(
    function: Option<&str>,
    module: Option<&str>,
    source: Option<&str>,
    line: Option<u32>,
) -> Frame {
    let known = |text: Option<&str>| {
        text.map(tidy)
            .filter(|text| !matches!(text.trim_matches('?'), "" | "Unknown" | "n/a" | "<null>"))
    };
    let source = known(source);
    Frame {
        function: known(function),
        module: known(module).as_deref().map(file_name).map(str::to_owned),
        file: source.as_deref().map(file_name).map(str::to_owned),
        line: line.filter(|line| *line != 0),
        path: source.filter(|path| path.contains('/')),
        offset: None,
    }
}
