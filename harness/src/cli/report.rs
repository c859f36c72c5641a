use std::io::Write;

use camino::Utf8PathBuf;

use super::{Exit, answer};
use crate::report::{self, summary};

/// Write a run's reports again from its journal (HTML, Markdown, CSV, JUnit, JSON), and print its summary
#[derive(clap::Args)]
#[command(after_help = "Example:\n  harness report results/latest")]
pub struct Report {
    /// The run's folder
    run: Utf8PathBuf,
}

impl Report {
    pub fn execute(self) -> anyhow::Result<Exit> {
        let summary = summary::of_run(&report::write_all(&self.run)?)?;
        answer(|out| writeln!(out, "{summary}"))?;
        Ok(Exit::Success)
    }
}
