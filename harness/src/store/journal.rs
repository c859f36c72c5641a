//! `journal.jsonl`: one entry a line. Each case is entered when it is planned and again when it has
//! finished, and its last entry counts. Each attempt is entered before it is launched, and again with its outcome.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, bail, ensure};
use camino::{Utf8Path, Utf8PathBuf};
use indexmap::{IndexMap, IndexSet};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{CaseResult, FORMAT, HostFacts, Inputs, Proof, Verdict};

pub const FILE: &str = "journal.jsonl";

/// A journal with a longer line is refused. The header is held to less, since it is parsed as a whole tree.
const LONGEST_LINE: u64 = 256 << 20;
const LONGEST_HEADER: u64 = 16 << 20;

/// One line of the journal.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry<'a> {
    Run(&'a Header),
    Host(&'a HostFacts),
    Case(&'a CaseResult),
    Attempt(&'a AttemptEntry),
    /// Something to say of the run as a whole.
    Note(&'a str),
    /// Every case has been entered.
    Planned(Timestamp),
    /// The run went on to its end.
    Finished(Timestamp),
}

/// An [`Entry`] as it is first read: a case's details stay on disk until they are wanted.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stored {
    Run(Box<Header>),
    Host(Box<HostFacts>),
    Case {
        id: String,
        verdict: Verdict,
        #[serde(default)]
        pending: bool,
        known: Option<serde::de::IgnoredAny>,
        proof: Option<Proof>,
    },
    Attempt(AttemptEntry),
    Note(String),
    Planned(serde::de::IgnoredAny),
    Finished(Timestamp),
}

/// The journal's first entry, which describes the run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    /// The version that made the run.
    pub harness: String,
    pub started: Timestamp,
    pub inputs: Inputs,
}

/// The journal's entry for one attempt.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AttemptEntry {
    /// The case's id.
    pub case: String,
    /// The id of its job on the hosts.
    pub job: String,
    pub state: AttemptState,
    /// A cluster's nodes that it used, the launcher's first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
}

/// What the journal knows of an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AttemptState {
    /// It is about to be launched.
    Began,
    /// It passed, skipped, never started, or was stopped before anything in it had failed.
    Cleared,
    Failed,
}

/// By the id of a case that has yet to finish: the last entries of those of its attempts that are not cleared.
pub type UnclearedAttempts = HashMap<String, Vec<AttemptEntry>>;

/// A run's journal, locked and open for appending.
pub struct Journal {
    file: File,
    path: Utf8PathBuf,
    /// A write has failed and may have left half a line, to which nothing may be added.
    is_broken: bool,
}

/// A stored run, open for reading. Its memory does not grow with the size of its cases.
pub struct Run {
    pub folder: Utf8PathBuf,
    pub header: Header,
    pub hosts: IndexMap<String, HostFacts>,
    pub notes: IndexSet<String>,
    pub was_planned: bool,
    pub has_attempts: bool,
    pub finished: Option<Timestamp>,
    pub uncleared: UnclearedAttempts,
    index: IndexMap<String, Indexed>,
    file: File,
    /// Where the last whole entry ends.
    length: u64,
}

/// What is known of a case without reading it.
#[derive(Clone, Copy)]
pub struct Outcome {
    pub verdict: Verdict,
    /// It has yet to finish.
    pub pending: bool,
    /// A known issue explains its failure.
    pub is_known: bool,
    pub proof: Option<Proof>,
}

struct Indexed {
    outcome: Outcome,
    bytes: Range<u64>,
}

impl Header {
    /// Reads nothing else of the run in `folder`.
    pub fn read(folder: &Utf8Path) -> Result<Self> {
        let mut line = Vec::new();
        read_line(&mut BufReader::new(File::open(folder.join(FILE))?), &mut line, LONGEST_HEADER)?;
        header(&line)
    }
}

impl AttemptEntry {
    pub fn has_failed(&self) -> bool {
        self.state == AttemptState::Failed
    }
}

impl Outcome {
    pub fn is_unexplained_failure(self) -> bool {
        self.verdict.is_failure() && !self.is_known
    }
}

impl Journal {
    pub fn create(folder: &Utf8Path, header: &Header) -> Result<Self> {
        let mut journal = Self::lock(folder, File::options().append(true).create_new(true))?;
        journal.append([Entry::Run(header)])?;
        Ok(journal)
    }

    /// Goes on where the run stopped, which may have been in the middle of an entry.
    pub fn reopen(folder: &Utf8Path) -> Result<(Self, Run)> {
        Run::open(folder)?;
        // Only what is read under the lock is sure to be all there is.
        let journal = Self::lock(folder, File::options().append(true))?;
        let run = Run::open(folder)?;
        let cut = journal.file.set_len(run.length);
        cut.with_context(|| format!("cannot write {}", journal.path))?;
        Ok((journal, run))
    }

    fn lock(folder: &Utf8Path, options: &std::fs::OpenOptions) -> Result<Self> {
        let path = folder.join(FILE);
        let file = options.open(&path).with_context(|| format!("cannot write {path}"))?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            bail!("another harness is still running in {folder}");
        }
        Ok(Self { file, path, is_broken: false })
    }

    /// The entry of an attempt that begins or has failed is on the disk when this returns, with all
    /// before it. Losing any other entry to a power cut cannot hide a failure.
    pub fn append<'a>(&mut self, entries: impl IntoIterator<Item = Entry<'a>>) -> Result<()> {
        ensure!(!self.is_broken, "cannot write {} after an earlier failure", self.path);
        let mut writer = BufWriter::with_capacity(1 << 16, &self.file);
        let write = || -> io::Result<()> {
            let mut must_last = false;
            for entry in entries {
                must_last |=
                    matches!(entry, Entry::Attempt(it) if it.state != AttemptState::Cleared);
                serde_json::to_writer(&mut writer, &entry)?;
                writer.write_all(b"\n")?;
            }
            writer.flush()?;
            if must_last { self.file.sync_data() } else { Ok(()) }
        };
        let outcome = write();
        self.is_broken = outcome.is_err();
        outcome.with_context(|| format!("cannot write {}", self.path))
    }
}

impl Run {
    pub fn open(folder: &Utf8Path) -> Result<Self> {
        let path = folder.join(FILE);
        let file = File::open(&path)
            .with_context(|| format!("{folder} is not a run's folder: cannot read {FILE}"))?;
        let mut reader = BufReader::new(file.try_clone()?);
        let mut line = Vec::new();
        let mut length = read_line(&mut reader, &mut line, LONGEST_HEADER)
            .with_context(|| format!("{path}:1"))?;
        let header = header(&line).with_context(|| format!("{path}:1"))?;
        let (mut hosts, mut index, mut was_planned, mut finished) =
            (IndexMap::new(), IndexMap::new(), false, None);
        let (mut notes, mut uncleared) = (IndexSet::new(), UnclearedAttempts::new());
        let mut has_attempts = false;
        for number in 2.. {
            let read = read_line(&mut reader, &mut line, LONGEST_LINE);
            let bytes = length..length + read.with_context(|| format!("{path}:{number}"))?;
            // A harness that was killed may have left half a line.
            if !line.ends_with(b"\n") {
                break;
            }
            length = bytes.end;
            let entry = serde_json::from_slice(&line);
            match entry.with_context(|| format!("{path}:{number} is damaged"))? {
                Stored::Run(_) => bail!("{path}:{number} starts a second run"),
                Stored::Host(host) => drop(hosts.insert(host.name.clone(), *host)),
                Stored::Case { id, verdict, pending, known, proof } => {
                    let outcome = Outcome { verdict, pending, is_known: known.is_some(), proof };
                    index.insert(id, Indexed { outcome, bytes });
                }
                Stored::Attempt(attempt) => {
                    has_attempts = true;
                    let of_case = uncleared.entry(attempt.case.clone()).or_default();
                    // One failure is enough to know of, however many a soak has.
                    of_case.retain(|it| {
                        it.job != attempt.job && !(it.has_failed() && attempt.has_failed())
                    });
                    if attempt.state != AttemptState::Cleared {
                        of_case.push(attempt);
                    } else if of_case.is_empty() {
                        uncleared.remove(&attempt.case);
                    }
                }
                Stored::Note(note) => drop(notes.insert(note)),
                Stored::Planned(_) => was_planned = true,
                Stored::Finished(time) => finished = Some(time),
            }
        }
        uncleared.retain(|id, _| index.get(id).is_some_and(|case| case.outcome.pending));
        Ok(Self {
            folder: folder.to_owned(),
            header,
            hosts,
            notes,
            was_planned,
            has_attempts,
            finished,
            uncleared,
            index,
            file,
            length,
        })
    }

    /// Its inputs, to be read from its own copies.
    pub fn inputs(&self) -> Inputs {
        let mut inputs = self.header.inputs.clone();
        let Inputs { scenarios, inventory, known, baseline, benchmarks, .. } = &mut inputs;
        for input in
            scenarios.iter_mut().chain(benchmarks).chain(inventory).chain(known).chain(baseline)
        {
            input.path = self.folder.join(&input.stored);
        }
        let installs = self.hosts.values().flat_map(|host| &host.installs);
        inputs.builds = installs.filter(|install| install.built.is_some()).cloned().collect();
        inputs
    }

    /// As it was when it was opened. That is all that another run needs of its baseline.
    pub fn copy_journal(&self, folder: &Utf8Path) -> Result<()> {
        let copy = || {
            std::fs::create_dir_all(folder)?;
            (&self.file).rewind()?;
            io::copy(&mut (&self.file).take(self.length), &mut File::create(folder.join(FILE))?)
        };
        copy().map(drop).with_context(|| format!("cannot copy {} into {folder}", self.folder))
    }

    pub fn is_complete(&self) -> bool {
        self.finished.is_some() && !self.index.values().any(|case| case.outcome.pending)
    }

    /// By the case's id.
    pub fn outcomes(&self) -> impl Iterator<Item = (&str, Outcome)> {
        self.index.iter().map(|(id, case)| (id.as_str(), case.outcome))
    }

    /// In the order of the plan.
    pub fn cases(&self) -> impl Iterator<Item = io::Result<CaseResult>> {
        self.index.values().map(|case| self.read(case))
    }

    pub fn case(&self, id: &str) -> io::Result<Option<CaseResult>> {
        self.index.get(id).map(|case| self.read(case)).transpose()
    }

    fn read(&self, case: &Indexed) -> io::Result<CaseResult> {
        #[derive(Deserialize)]
        struct Line {
            case: CaseResult,
        }
        let mut line = vec![0; (case.bytes.end - case.bytes.start) as usize];
        self.file.read_exact_at(&mut line, case.bytes.start)?;
        let mut case = serde_json::from_slice::<Line>(&line)?.case;
        // Runs that were stored before that field existed have only this fixed start of the reason.
        case.cut_off_failure |=
            case.verdict == Verdict::Error && case.reason.starts_with("an earlier try had failed");
        Ok(case)
    }
}

/// Replaces `line` with the next one, and gives its length. A long line is measured before it is held in memory.
fn read_line(reader: &mut BufReader<File>, line: &mut Vec<u8>, longest: u64) -> Result<u64> {
    const USUAL: u64 = 1 << 20;
    line.clear();
    let start = reader.take(USUAL).read_until(b'\n', line)? as u64;
    if start < USUAL || line.ends_with(b"\n") {
        return Ok(start);
    }
    let rest = reader.take(longest).skip_until(b'\n')? as u64;
    let mib = longest >> 20;
    ensure!(
        start + rest <= longest,
        "the line is longer than {mib} MiB, so the journal is damaged"
    );
    reader.seek_relative(-rest.cast_signed())?;
    line.reserve_exact(rest as usize);
    Ok(start + reader.take(rest).read_to_end(line)? as u64)
}

fn header(line: &[u8]) -> Result<Header> {
    let entry: serde_json::Value = serde_json::from_slice(line)?;
    if let Some(format) = entry["run"]["format"].as_u64().filter(|format| *format > FORMAT.into()) {
        bail!(
            "this run has format {format}, and this harness reads up to {FORMAT}; use a newer one"
        );
    }
    match serde_json::from_value(entry)? {
        Stored::Run(header) => Ok(*header),
        _ => bail!("this is not the start of a run"),
    }
}
