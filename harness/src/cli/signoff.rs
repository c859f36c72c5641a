use std::io::Write;

use camino::Utf8PathBuf;

use super::{Exit, answer, complain};
use crate::signoff::driver::{self, JSON, JUNIT, PAGE, TEXT};
use crate::store::run_store;
use crate::support::text::one_line;

/// Answer go or no-go for a release, from its runs and the coverage that a policy asks for
#[derive(clap::Args)]
#[command(after_help = "Examples:
  harness signoff results/latest --policy policy.yaml
  harness signoff results/shard-* --policy policy.yaml --out signoff

Exit codes: 0 go, 1 no-go, 2 bad input")]
pub struct Signoff {
    /// Every run of the candidate
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<Utf8PathBuf>,
    /// The candidate, and the coverage that its release needs
    #[arg(long, value_name = "FILE")]
    policy: Utf8PathBuf,
    /// The record's folder [default: a new one under signoffs/]
    #[arg(long, value_name = "DIR")]
    out: Option<Utf8PathBuf>,
    /// Print the record as JSON
    #[arg(long)]
    json: bool,
}

impl Signoff {
    pub fn execute(self) -> anyhow::Result<Exit> {
        let record = driver::decide(&self.policy, &self.runs)?;
        let folder = driver::store(&record, self.out.as_deref())?;
        // An archive that cannot be written to cannot be pruned either, so the answer stands.
        let why = one_line(&format!("used by the sign-off in {folder}"));
        let marks = self.runs.iter().filter_map(|run| run_store::keep(run, &why).err());
        marks.for_each(|error| complain(&error.context("the run is not marked against pruning")));

        let files =
            one_line(&format!("Record: {folder}/{PAGE}, and beside it {TEXT}, {JSON} and {JUNIT}"));
        answer(|out| match self.json {
            true => writeln!(out, "{}", serde_json::to_string_pretty(&record)?),
            false => writeln!(out, "{}\n{files}", record.brief()),
        })?;
        Ok(if record.decision.go { Exit::Success } else { Exit::Failure })
    }
}
