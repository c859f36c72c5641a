//! Reads the policy and the runs for a sign-off, and writes its record.

use std::fs;

use anyhow::{Context, bail};
use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::observation::Observation;
use super::render::{HashedFile, Record};
use super::{GivenRun, Observer, junit, page};
use crate::compare::baseline::Baseline;
use crate::config::known_issues::KnownIssues;
use crate::config::policy;
use crate::model::FORMAT;
use crate::store::{self, Run};
use crate::support::checksum;

const RECORDS: &str = "signoffs";
pub const PAGE: &str = "signoff.html";
pub const JSON: &str = "signoff.json";
pub const TEXT: &str = "signoff.txt";
pub const JUNIT: &str = "junit.xml";

pub fn decide(policy_file: &Utf8Path, runs: &[Utf8PathBuf]) -> anyhow::Result<Record> {
    let policy = policy::load(policy_file)?;
    let known = policy.known.as_deref().map(KnownIssues::load).transpose()?;
    let decided = Timestamp::now();
    let today = TimeZone::UTC.to_datetime(decided).date();
    let observer = Observer { policy: &policy, known: known.as_ref(), today };
    let runs: Vec<_> = runs.iter().map(|run| read(run, &observer)).try_collect()?;
    let runs = runs.into_iter().unique_by(|run| run.sha256.clone()).collect_vec();
    let places = runs.iter().enumerate().flat_map(|(number, run)| {
        let cases = run.cases.iter().enumerate();
        cases.map(move |(at, case)| ((run.folder.clone(), case.id.clone()), (number, at)))
    });
    Ok(Record {
        places: places.collect(),
        format: FORMAT,
        harness: env!("CARGO_PKG_VERSION"),
        decided,
        policy: hashed(policy_file)?,
        known_issues: policy.known.as_deref().map(hashed).transpose()?,
        decision: super::decide(&policy, &runs),
        runs,
    })
}

/// Writes the record in `out`, or else in a new folder under `signoffs/`, and returns that folder.
pub fn store(record: &Record, out: Option<&Utf8Path>) -> anyhow::Result<Utf8PathBuf> {
    let folder = match out {
        None => store::new_dated_folder(RECORDS.into())
            .with_context(|| format!("cannot make a folder under {RECORDS}/"))?,
        Some(out) if [JSON, TEXT].iter().any(|name| out.join(name).exists()) => {
            bail!("{out} already holds a sign-off, and --out never overwrites one")
        }
        Some(out) if out.join(store::JOURNAL).exists() => {
            bail!(
                "{out} holds a run, whose {JUNIT} would be overwritten; give --out another folder"
            )
        }
        Some(out) => out.to_owned(),
    };
    fs::create_dir_all(&folder).with_context(|| format!("cannot make {folder}"))?;
    let json = serde_json::to_string_pretty(record)? + "\n";
    for (name, content) in [(JSON, json), (TEXT, record.text())] {
        store::replace(&folder.join(name), |file| Ok(file.write_all(content.as_bytes())?))?;
    }
    store::replace(&folder.join(JUNIT), |file| junit::write(record, file))?;
    store::replace(&folder.join(PAGE), |file| page::write(record, &folder, file))?;
    Ok(folder)
}

fn read(typed: &Utf8Path, observer: &Observer) -> anyhow::Result<GivenRun> {
    let folder = store::lasting_name(typed).components().collect::<Utf8PathBuf>();
    let run = Run::open(&folder)?;
    let baseline = Baseline::of(&run)?.map(|baseline| baseline.run);
    let cases = |run: &Run| -> anyhow::Result<Vec<_>> {
        let cases = run.cases().map_ok(|case| observer.case(&case, &run.hosts));
        cases.try_collect().with_context(|| format!("{folder} is damaged"))
    };
    let baseline = baseline.as_ref().map(cases).transpose()?.into_iter().flatten();
    Ok(GivenRun {
        sha256: hashed(&folder.join(store::JOURNAL))?.sha256,
        started: run.header.started,
        finished: run.finished,
        complete: run.is_complete(),
        cases: cases(&run)?,
        baseline: baseline.map(|case| Observation { is_in_baseline: true, ..case }).collect(),
        folder: run.folder,
        inputs: run.header.inputs,
        notes: run.notes.into_iter().collect(),
    })
}

fn hashed(path: &Utf8Path) -> anyhow::Result<HashedFile> {
    let sha256 = checksum::of_file(path).with_context(|| format!("cannot read {path}"))?;
    Ok(HashedFile { path: path.to_owned(), sha256 })
}
