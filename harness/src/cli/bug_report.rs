use std::io::Write;

use camino::Utf8PathBuf;

use super::failed_case::FailedCase;
use super::{Exit, answer};
use crate::bug_report::{self, Options};
use crate::narrow::reproducer::StoredCase;
use crate::report::AnalysedRun;
use crate::support::text::one_line;

const CORES: &str = "the archive holds cores. A core is a process's memory, with its environment, its \
    secrets and the names of its host and user, and cannot be scrubbed. Send it privately.";

/// Write a report on a failing case for the MPI's maintainers, with an archive of the evidence
#[derive(clap::Args)]
#[command(after_help = "Examples:
  harness bug-report results/latest
  harness bug-report results/nightly --case ID --anonymise --out report

Run `harness narrow` first, and the report has its smaller reproducer.")]
pub struct BugReport {
    #[command(flatten)]
    case: FailedCase,
    /// Where to write bug-report.md and bug-report.tar.gz [default: RUN/bug-reports/ID]
    #[arg(long, value_name = "DIR")]
    out: Option<Utf8PathBuf>,
    /// Give hosts, users and addresses aliases
    #[arg(long, alias = "anonymize")]
    anonymise: bool,
    /// Add the cores, with their programs and libraries. They hold memory and cannot be scrubbed
    #[arg(long)]
    cores: bool,
}

impl BugReport {
    pub fn execute(self) -> anyhow::Result<Exit> {
        let analysed = AnalysedRun::of(&self.case.folder())?;
        let run = &analysed.run;
        let stored = StoredCase::open(run, self.case.choose(run)?)?;
        let environment: Vec<_> = std::env::vars_os()
            .map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()))
            .collect();
        let options = Options { anonymise: self.anonymise, cores: self.cores };
        let report = bug_report::BugReport::gather(&stored, &analysed, options, &environment)?;
        let folder =
            self.out.unwrap_or_else(|| run.folder.join("bug-reports").join(&stored.case.id));
        let [markdown, archive] = report.write(&folder)?;

        let left_out = report.left_out().iter().map(|file| format!("left out {file}"));
        let cores = if report.has_cores() { CORES } else { "this case has no core" };
        for warning in left_out.chain(self.cores.then(|| cores.into())) {
            let _ = writeln!(std::io::stderr(), "warning: {}", one_line(&warning));
        }
        answer(|out| {
            writeln!(out, "{}\n{}", one_line(markdown.as_str()), one_line(archive.as_str()))
        })?;
        Ok(Exit::Success)
    }
}
