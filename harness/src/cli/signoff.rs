use std::fs;
use std::io::Write;

use anyhow::{Context, bail};
use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::{Exit, answer, complain};
use crate::analysis::signoff::{self, GivenRun, Observer};
use crate::baseline::Baseline;
use crate::known::KnownIssues;
use crate::record::{self, Run, shelf};
use crate::report::signoff::{HashedFile, Record};
use crate::text::one_line;
use crate::{checksum, policy};

const RECORDS: &str = "signoffs";
const JSON: &str = "signoff.json";
const TEXT: &str = "signoff.txt";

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
        let policy = policy::load(&self.policy)?;
        let known = policy.known.as_deref().map(KnownIssues::load).transpose()?;
        let decided = Timestamp::now();
        let today = TimeZone::UTC.to_datetime(decided).date();
        let observer = Observer { policy: &policy, known: known.as_ref(), today };
        let runs: Vec<_> = self.runs.iter().map(|run| read(run, &observer)).try_collect()?;
        let runs = runs.into_iter().unique_by(|run| run.sha256.clone()).collect_vec();
        let record = Record {
            format: record::FORMAT,
            harness: env!("CARGO_PKG_VERSION"),
            decided,
            policy: hashed(&self.policy)?,
            known_issues: policy.known.as_deref().map(hashed).transpose()?,
            decision: signoff::decide(&policy, &runs),
            runs: &runs,
        };

        let folder = self.folder()?;
        let json = serde_json::to_string_pretty(&record)? + "\n";
        for (name, content) in [(JSON, &json), (TEXT, &record.text())] {
            record::replace(&folder.join(name), |file| Ok(file.write_all(content.as_bytes())?))?;
        }
        // An archive that cannot be written to cannot be pruned either, so the answer stands.
        let why = one_line(&format!("used by the sign-off in {folder}"));
        let marks = self.runs.iter().filter_map(|run| shelf::keep(run, &why).err());
        marks.for_each(|error| complain(&error.context("the run is not marked against pruning")));

        let files = one_line(&format!("Record: {folder}/{TEXT}, {folder}/{JSON}"));
        answer(|out| match self.json {
            true => write!(out, "{json}"),
            false => writeln!(out, "{}\n{files}", record.brief()),
        })?;
        Ok(if record.decision.go { Exit::Success } else { Exit::Failure })
    }

    fn folder(&self) -> anyhow::Result<Utf8PathBuf> {
        let Some(out) = &self.out else {
            return record::new_dated_folder(RECORDS.into())
                .with_context(|| format!("cannot make a folder under {RECORDS}/"));
        };
        if [JSON, TEXT].iter().any(|name| out.join(name).exists()) {
            bail!("{out} already holds a sign-off, and --out never overwrites one");
        }
        fs::create_dir_all(out).with_context(|| format!("cannot make {out}"))?;
        Ok(out.clone())
    }
}

fn read(typed: &Utf8Path, observer: &Observer) -> anyhow::Result<GivenRun> {
    let folder = record::lasting_name(typed).components().collect::<Utf8PathBuf>();
    let run = Run::open(&folder)?;
    let baseline = Baseline::of(&run)?.map(|baseline| baseline.run);
    let cases = |run: &Run| -> anyhow::Result<Vec<_>> {
        let cases = run.cases().map_ok(|case| observer.case(&case, &run.hosts));
        cases.try_collect().with_context(|| format!("{folder} is damaged"))
    };
    Ok(GivenRun {
        sha256: hashed(&folder.join(record::JOURNAL))?.sha256,
        started: run.header.started,
        finished: run.finished,
        complete: run.is_complete(),
        cases: cases(&run)?,
        baseline: baseline.as_ref().map(cases).transpose()?.unwrap_or_default(),
        folder: run.folder,
        inputs: run.header.inputs,
        notes: run.notes.into_iter().collect(),
    })
}

fn hashed(path: &Utf8Path) -> anyhow::Result<HashedFile> {
    let sha256 = checksum::of_file(path).with_context(|| format!("cannot read {path}"))?;
    Ok(HashedFile { path: path.to_owned(), sha256 })
}
