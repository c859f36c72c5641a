//! What people and pipelines read. Every file here is made from the journal.

pub mod bisect;
pub mod bug_report;
pub mod comparison;
mod csv;
pub mod diagnosis;
pub mod doctor;
mod groups;
mod html;
pub mod json;
mod junit;
pub mod markdown;
pub mod narrow;
mod overview;
pub mod plan;
mod points;
pub mod progress;
pub mod shelf;
pub mod signoff;
mod standing;
pub mod summary;
pub mod triage;

use std::sync::Mutex;

use camino::Utf8Path;

use crate::analysis::compare::Comparison;
use crate::analysis::patterns::{self, Pattern};
use crate::baseline;
use crate::evidence::signature::same_bug;
use crate::record::{self, CaseResult, Run};
use overview::Overview;

/// A run with what the analyses make of it, worked out once for all the reports.
pub struct Findings {
    pub run: Run,
    pub patterns: Vec<Pattern>,
    /// With the baseline that the run was given, or between the two sides of its `compare`.
    pub comparison: Option<Comparison>,
}

impl Findings {
    pub fn of(folder: &Utf8Path) -> anyhow::Result<Self> {
        let run = Run::open(folder)?;
        let patterns = match run.outcomes().any(|(_, outcome)| outcome.verdict.is_failure()) {
            true => {
                itertools::process_results(run.cases(), |cases| patterns::find(cases, &run.hosts))?
            }
            false => Vec::new(),
        };
        Ok(Self { comparison: baseline::own_comparison(&run)?, patterns, run })
    }

    /// The patterns of every signature that a case showed.
    pub fn patterns_of(&self, case: &CaseResult) -> Vec<&Pattern> {
        let own = case.attempts_by_signature();
        let is_own =
            |pattern: &&Pattern| own.iter().any(|(name, _)| same_bug(name, &pattern.signature));
        self.patterns.iter().filter(is_own).collect()
    }
}

/// Writes every report in a run's folder, each all at once.
pub fn write_all(folder: &Utf8Path) -> anyhow::Result<Findings> {
    // What a CI server reads comes first, in case the harness is killed meanwhile.
    let findings = refresh(folder)?;
    let schema = json::schema();
    record::replace(&folder.join(record::SCHEMA_FILE), |file| Ok(write!(file, "{schema}")?))?;
    let overview = Overview::of(&findings)?;
    record::replace(&folder.join("summary.md"), |file| markdown::summary::write(&overview, file))?;
    record::replace(&folder.join("measurements.csv"), |file| csv::write(&findings.run, file))?;
    record::replace(&folder.join("report.html"), |file| html::write(&overview, file))?;
    Ok(findings)
}

/// Writes the reports that are kept fresh while a run goes on.
pub fn refresh(folder: &Utf8Path) -> anyhow::Result<Findings> {
    // Or a refresh that began earlier could replace the final reports with older ones.
    static WRITING: Mutex<()> = Mutex::new(());
    let _turn = WRITING.lock();
    let findings = Findings::of(folder)?;
    record::replace(&folder.join("junit.xml"), |file| junit::write(&findings, file))?;
    record::replace(&folder.join("run.json"), |file| json::write(&findings, file))?;
    Ok(findings)
}
