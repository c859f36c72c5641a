//! The terminal while a run goes on: a plain line for each case, and on a real terminal a bar below.

use std::io::Write;
use std::time::Duration;

use console::style;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::engine::Event;
use crate::model::{CaseResult, PerfOutcome, Proof, Verdict};
use crate::plan::Case;
use crate::report::labels::{label_of, title};
use crate::support::text::{counted, one_line};

/// Shows a run's events.
pub struct Progress {
    bar: ProgressBar,
}

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{elapsed:>8} [{bar:20}] {pos}/{len} {wide_msg}");
        let style = style.expect("the template is a constant").progress_chars("=> ");
        Self { bar: ProgressBar::hidden().with_style(style) }
    }

    pub fn listen(&self, event: Event) {
        match event {
            Event::Notice(_) => show_notices(event),
            Event::Planned(cases) => self.start(cases),
            Event::CaseStarted(case) => self.bar.set_message(one_line(&case.name)),
            Event::CaseProgressed(result) => self.bar.set_message(one_line(&result.reason)),
            Event::CaseFinished(result) => {
                self.bar.inc(1);
                self.bar.suspend(|| say(&line(result)));
            }
        }
    }

    fn start(&self, cases: &[&Case]) {
        let to_run = cases.iter().filter(|case| case.is_to_run()).count();
        match cases.len() {
            0 => say("There is no case to run"),
            all => say(&format!("Running {to_run} of {}", counted(all, "case"))),
        }
        self.bar.set_length(to_run as u64);
        self.bar.reset_elapsed();
        // The bar hides itself where standard error is no terminal. Some CI servers fake one.
        if std::env::var_os("CI").is_none() {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        if !self.bar.is_hidden() {
            self.bar.enable_steady_tick(Duration::from_secs(1));
        }
    }
}

/// The listener of the commands that do not show each case.
pub fn show_notices(event: Event) {
    if let Event::Notice(line) = event {
        notice(line);
    }
}

/// On standard error, which leaves standard output to the answer.
pub fn notice(line: &str) {
    let _ = writeln!(std::io::stderr(), "{}", one_line(line));
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// Prints a line. A closed pipe, as after `head`, must not end a run.
pub fn say(line: &str) {
    let _ = writeln!(std::io::stdout(), "{line}");
}

fn line(case: &CaseResult) -> String {
    let speed = case.timing.as_ref().filter(|timing| timing.outcome == PerfOutcome::NoSlower);
    // The attempts of a comparison are there to be timed, so their rate matters only if one fails.
    let rate = case.failure_rate.filter(|rate| rate.failed > 0 || case.side.is_none());
    let rate = rate.map(|rate| rate.to_string());
    let disturbance = case.disturbance.as_ref().map(|what| format!("not timed: {what}"));
    let nodes = match &case.hosts[..] {
        [] => None,
        [first, _, _, _, ..] => Some(format!("{first} and {} more nodes", case.hosts.len() - 1)),
        few => Some(few.join(", ")),
    };
    let marks = [
        nodes.as_deref(),
        case.proof.filter(|_| case.verdict == Verdict::Passed).map(|proof| {
            if proof == Proof::Proven { "transport proven" } else { "transport not proven" }
        }),
        case.emulated.then_some("emulated"),
        case.oversubscribed.then_some("oversubscribed"),
        disturbance.as_deref(),
        rate.as_deref(),
        speed.map(|timing| &*timing.text),
    ];
    let marks: String =
        marks.into_iter().flatten().map(|mark| format!(" ({})", one_line(mark))).collect();
    let marks = style(marks).dim();
    format!("{} {:>6.2}s  {}{marks}", label_of(case), case.seconds, title(case))
}
