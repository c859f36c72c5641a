//! Reads failures out of any log: a job's output, a CI log, a mail, a gdb transcript, a kernel log.
//!
//! ```text
//!                                           +-> rows, error_lines                                     -+
//! bytes -> lines -> mail -> prefix -> cues -+-> passage -> formats -> state -+-> process -> reconcile -+-> Triage
//!                                           +-> runners -> event -> suite ---+              -> summary
//! ```
//!
//! Most lines stop at `cues`, one pass of a multi-string search. The few around a cue form a passage, which the
//! formats' patterns read without regard to line breaks. A `format` turns each `hit` into a crash report, and
//! `frame_owner` adds each frame to a report's `stack`. `process` decides which reports are of the same process, and
//! `reconcile` separates causes from their effects, with `job_cause` for a cause that is no one process's.
//! `commands` tells the shell commands that a log echoes from their output.
//!
//! A build log holds many jobs. The `runners` turn a test runner's lines into events, by which `suite` gives each test
//! its own reports. `summary` reconciles each test as a job of its own, and joins the answers.

mod commands;
mod cues;
mod error_lines;
mod event;
mod format;
mod formats;
mod frame_owner;
mod hit;
mod job_cause;
mod lines;
mod mail;
mod passage;
mod prefix;
mod process;
mod reconcile;
mod rows;
mod runners;
mod stack;
pub mod state;
mod suite;
mod summary;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use serde::Serialize;

use self::cues::Cues;
use self::error_lines::ErrorLines;
use self::lines::Lines;
use self::mail::Mail;
use self::passage::Passage;
use self::prefix::{Line, Place, Prefixes};
pub use self::reconcile::kind_of;
use self::rows::Rows;
use self::state::ParseState;
use self::suite::LoggedTests;
use crate::model::Failure;

/// What a log says, as `harness triage --json` prints it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Triage {
    pub kind: Kind,
    /// The message size in a benchmark's last finished row.
    pub last_size: Option<u64>,
    /// The size in a row that was begun and never finished.
    pub size_in_flight: Option<u64>,
    /// The line that explains a failure of the job as a whole, such as a launch error or a time-out.
    pub message: Option<String>,
    pub hint: Option<String>,
    /// Problems that the job may have survived, such as a transport that it could not use.
    pub warnings: Vec<String>,
    /// The processes that failed by themselves, the earliest first.
    pub failures: Vec<Failure>,
    /// How many more failed than are listed.
    pub omitted_failures: usize,
    /// The tests that failed, or in which something did.
    pub failed_tests: Vec<String>,
    /// The launch errors and time-outs, which are no one process's failure.
    pub job_failures: Vec<FailedJob>,
    /// Failures that a limit or the wrong launcher probably brought about.
    pub effects: Vec<String>,
    /// The last lines that look like errors, if nothing better explains the log.
    pub error_lines: Vec<String>,
}

/// A job that could not start or ran out of time.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FailedJob {
    pub kind: Kind,
    pub test: Option<String>,
    pub message: String,
    pub hint: Option<String>,
    pub signature: Option<String>,
}

/// The kind of failure that a whole log shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Crash,
    /// Also a process that exited with a non-zero status and no other explanation.
    Abort,
    MpiError,
    LaunchError,
    Oom,
    Timeout,
    /// A test runner or a benchmark's own check reports a failure, and nothing shows one of the kinds above.
    TestFailure,
    #[default]
    None,
}

/// Reads what one job of a run printed. The run knows its own tests, limits and job size, so this looks only for what
/// the MPI, the launcher and the system say. The signatures of a run's failures depend on what it finds.
pub fn read(log: &str) -> Triage {
    let mut reader = Reader::default();
    reader.findings.state.is_of_a_run = true;
    reader.feed(log.as_bytes());
    reader.finish()
}

/// Reads a log of any length in bounded memory. How it is cut into chunks makes no difference.
#[derive(Default)]
pub struct Reader {
    lines: Lines,
    mail: Mail,
    prefixes: Prefixes,
    findings: ReaderState,
}

impl Reader {
    pub fn feed(&mut self, chunk: &[u8]) {
        let mut read = |text: &[u8]| self.prefixes.strip(text, |line| self.findings.read(line));
        self.lines.feed(chunk, |raw| self.mail.decode(raw, &mut read));
    }

    pub fn finish(mut self) -> Triage {
        self.feed(b"\n");
        self.mail.finish(|text| self.prefixes.strip(text, |line| self.findings.read(line)));
        self.prefixes.finish(|line| self.findings.read(line));
        let ReaderState { rows, error_lines, mut passage, mut state, mut suite, last } =
            self.findings;
        passage.close(&mut state, &mut suite);
        state.end_output(Place { line: last.line + 1, ..last });
        let mut triage = summary::conclude(suite, state);
        if triage.failures.iter().all(summary::is_unexplained) && triage.job_failures.is_empty() {
            triage.error_lines = error_lines.into_lines();
        }
        if self.mail.has_base64 {
            triage.warnings.push("a part of this mail is in base64, and was not read".into());
        }
        Triage { last_size: rows.last_size, size_in_flight: rows.size_in_flight, ..triage }
    }
}

#[derive(Default)]
struct ReaderState {
    rows: Rows,
    error_lines: ErrorLines,
    passage: Passage,
    state: ParseState,
    suite: LoggedTests,
    last: Place,
}

impl ReaderState {
    fn read(&mut self, line: Line) {
        self.last = line.place;
        let mut cues = Cues::find(line.text, |arch| self.state.mention(arch));
        let mut text = Cow::Borrowed(line.text);
        if self.state.is_of_a_run {
            cues = Cues {
                formats: cues.formats & formats::IN_A_RUN,
                table: cues.table,
                ..Cues::default()
            };
        } else if cues.quote && (cues.formats != 0 || cues.runners != 0 || cues.error) {
            text = commands::without_quoted_text(line.text);
            if text.len() < line.text.len() {
                cues = Cues::find(&text, |_| {});
            }
        }
        let mut line = Line { text: &text, place: line.place };
        if cues.error {
            self.error_lines.read(line.text);
        }
        if let Some(event) = runners::read(&mut line, cues.runners) {
            self.passage.note(event, line.place, &mut self.state, &mut self.suite);
        }
        self.rows.read(line.text, cues.table);
        self.passage.read(line, cues.formats, &mut self.state, &mut self.suite);
    }
}
