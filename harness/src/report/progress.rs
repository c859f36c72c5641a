//! The terminal while a run goes on: a plain line for each case, and on a real terminal a bar below.

use std::io::Write;
use std::time::Duration;

use console::{StyledObject, style};
use indicatif::{ProgressBar, ProgressStyle};

use crate::mpi::Proof;
use crate::plan::Case;
use crate::record::{CaseResult, Verdict};
use crate::runner::Event;
use crate::text::{counted, one_line};

pub struct Progress {
    bar: ProgressBar,
}

impl Progress {
    pub fn new(cases: &[&Case]) -> Self {
        let to_run = cases.iter().filter(|case| case.work().is_some()).count();
        say(&format!("Running {to_run} of {}", counted(cases.len(), "case")));
        // The bar hides itself where standard error is no terminal. Some CI servers fake one.
        let bar = if std::env::var_os("CI").is_some() {
            ProgressBar::hidden()
        } else {
            ProgressBar::new(to_run as u64)
        };
        if let Ok(style) =
            ProgressStyle::with_template("{elapsed:>8} [{bar:20}] {pos}/{len} {wide_msg}")
        {
            bar.set_style(style.progress_chars("=> "));
        }
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_secs(1));
        }
        Self { bar }
    }

    pub fn listen(&self, event: &Event) {
        match event {
            Event::Started(case) => self.bar.set_message(one_line(&case.name)),
            Event::Interim(_, result) => self.bar.set_message(one_line(&result.reason)),
            Event::Finished(_, result) => {
                self.bar.inc(1);
                self.bar.suspend(|| say(&line(result)));
            }
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

/// Prints a line. A reader that has gone away, as `head` does, must not end a run.
pub fn say(line: &str) {
    let _ = writeln!(std::io::stdout(), "{line}");
}

pub fn label(verdict: Verdict) -> StyledObject<String> {
    let word = style(format!("{:>8}", verdict.to_string().to_uppercase())).bold();
    match verdict {
        Verdict::Passed => word.green(),
        Verdict::Skipped => word.yellow(),
        Verdict::Error => word.magenta(),
        Verdict::Crashed | Verdict::Hung | Verdict::Failed | Verdict::Regressed => word.red(),
    }
}

pub fn label_of(case: &CaseResult) -> StyledObject<String> {
    match case.known {
        Some(_) => style(format!("{:>8}", "KNOWN")).bold().yellow(),
        None => label(case.verdict),
    }
}

pub fn title(case: &CaseResult) -> String {
    one_line(&format!("{}: {}", case.scenario, case.name))
}

fn line(case: &CaseResult) -> String {
    let marks = [
        case.proof
            .filter(|_| case.verdict == Verdict::Passed)
            .map(|proof| if proof == Proof::Proven { "proven" } else { "forced but unproven" }),
        case.emulated.then_some("emulated"),
        case.oversubscribed.then_some("oversubscribed"),
    ];
    let marks: String = marks.into_iter().flatten().map(|mark| format!(" ({mark})")).collect();
    let rate = case.failure_rate.map(|rate| format!(" ({rate})")).unwrap_or_default();
    let marks = style(marks + &rate).dim();
    format!("{} {:>6.2}s  {}{marks}", label_of(case), case.seconds, title(case))
}
