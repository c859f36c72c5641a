use std::io::Write;

use camino::Utf8PathBuf;

use super::{Exit, answer};
use crate::record::{self, shelf::Shelf};
use crate::report;

/// List the stored runs, the oldest first
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  harness list\n  harness list /srv/nightly --json")]
pub struct List {
    /// The folder that holds the runs
    #[arg(default_value = record::RESULTS)]
    folder: Utf8PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl List {
    pub fn execute(self) -> anyhow::Result<Exit> {
        let is_yet_to_come = self.folder == record::RESULTS && !self.folder.exists();
        let shelf = if is_yet_to_come { Shelf::default() } else { Shelf::read(&self.folder)? };
        answer(|out| match self.json {
            true => writeln!(out, "{}", serde_json::to_string_pretty(&shelf)?),
            false => write!(out, "{}", report::shelf::listing(&shelf, &self.folder)),
        })?;
        Ok(Exit::Success)
    }
}
