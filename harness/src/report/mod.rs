//! Writes the reports that people and pipelines read. Every report is made from the journal.
//!
//! The formats are `summary` (the terminal), `junit`, `json`, `csv`, `markdown` and `html`. They share `conclusion`
//! (the run's result), `shown_verdict` and `labels` (a case's), `diagnosis` (the text about a failure), `groups` (which
//! failures are alike), `novelty` (which are new), `new_only` (the result under that flag) and `overview`.
//! `host` describes a host, `points` and `trends` follow measurements and verdicts
//! between runs, and `run_list` prints `list` and `prune`.

pub mod conclusion;
mod csv;
pub mod diagnosis;
mod groups;
pub mod host;
pub mod html;
pub mod json;
pub mod junit;
pub mod labels;
pub mod markdown;
mod new_only;
mod novelty;
mod overview;
mod points;
pub mod run_list;
pub mod shown_verdict;
pub mod summary;
pub mod trends;

use std::sync::Mutex;
use std::time::{Duration, Instant};

use camino::Utf8Path;

use crate::compare::{Comparison, baseline};
use crate::diagnosis::signature::same_bug;
use crate::model::CaseResult;
use crate::patterns::{self, Pattern};
use crate::store::{self, Run};
use conclusion::Conclusion;
use new_only::NewOnly;
use overview::Overview;

/// How far the reports may lag behind the journal.
const LONGEST_LAG: Duration = Duration::from_secs(2);

/// A run with its patterns and its comparison, which are worked out once for all the reports.
pub struct AnalysedRun {
    pub run: Run,
    pub patterns: Vec<Pattern>,
    /// The comparison with the run's baseline, or between the two sides of its `compare`.
    pub comparison: Option<Comparison>,
    new_only: Option<NewOnly>,
}

impl AnalysedRun {
    pub fn of(folder: &Utf8Path) -> anyhow::Result<Self> {
        let run = Run::open(folder)?;
        let patterns = if run.outcomes().any(|(_, outcome)| outcome.verdict.is_failure()) {
            itertools::process_results(run.cases(), |cases| patterns::find(cases, &run.hosts))?
        } else {
            Vec::new()
        };
        Ok(Self {
            comparison: baseline::own_comparison(&run)?,
            new_only: NewOnly::of(&run)?,
            patterns,
            run,
        })
    }

    /// The result that the exit code gives.
    pub fn conclusion(&self) -> Conclusion {
        self.new_only.as_ref().map_or_else(|| Conclusion::of(&self.run), NewOnly::conclusion)
    }

    /// The patterns of every signature that a case showed.
    pub fn patterns_of(&self, case: &CaseResult) -> Vec<&Pattern> {
        let own = case.attempts_by_signature();
        let is_own =
            |pattern: &&Pattern| own.iter().any(|(name, _)| same_bug(name, &pattern.signature));
        self.patterns.iter().filter(is_own).collect()
    }
}

/// Writes every report in a run's folder. Each file is replaced atomically.
pub fn write_all(folder: &Utf8Path) -> anyhow::Result<AnalysedRun> {
    // What a CI server reads comes first, in case the harness is killed meanwhile.
    let analysed = refresh(folder)?;
    let schema = json::schema();
    store::replace(&folder.join(store::SCHEMA_FILE), |file| Ok(write!(file, "{schema}")?))?;
    let overview = Overview::of(&analysed)?;
    store::replace(&folder.join("summary.md"), |file| markdown::summary::write(&overview, file))?;
    store::replace(&folder.join("measurements.csv"), |file| csv::write(&analysed.run, file))?;
    store::replace(&folder.join("report.html"), |file| html::write(&overview, file))?;
    Ok(analysed)
}

/// Keeps `junit.xml` and `run.json` fresh for as long as `work` adds to the journal in `folder`. A large
/// run's are rewritten less often, so that this costs a tenth of the time at most.
pub async fn refresh_during(
    folder: &Utf8Path,
    work: impl Future<Output = anyhow::Result<()>>,
) -> anyhow::Result<()> {
    let journal_length = || folder.join(store::JOURNAL).metadata().ok().map(|it| it.len());
    let mut reported = journal_length();
    refresh(folder)?;
    let refreshing = async {
        loop {
            let (started, length) = (Instant::now(), journal_length());
            if std::mem::replace(&mut reported, length) != length {
                let folder = folder.to_owned();
                drop(tokio::task::spawn_blocking(move || refresh(&folder)).await);
            }
            tokio::time::sleep(LONGEST_LAG.max(9 * started.elapsed())).await;
        }
    };
    tokio::select! { outcome = work => outcome, never = refreshing => never }
}

/// Writes the reports that are kept fresh while a run goes on.
fn refresh(folder: &Utf8Path) -> anyhow::Result<AnalysedRun> {
    // Without the lock, a refresh that began earlier could replace the final reports with older ones.
    static WRITING: Mutex<()> = Mutex::new(());
    let _turn = WRITING.lock();
    let analysed = AnalysedRun::of(folder)?;
    store::replace(&folder.join("junit.xml"), |file| junit::write(&analysed, file))?;
    store::replace(&folder.join("run.json"), |file| json::write(&analysed, file))?;
    Ok(analysed)
}
