//! `journal.jsonl`: one entry a line. Each case is entered when it is planned and again when it has
//! finished, and its last entry counts.

use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use anyhow::{Context, bail};
use camino::{Utf8Path, Utf8PathBuf};
use indexmap::{IndexMap, IndexSet};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{CaseResult, FORMAT, Inputs, Verdict};
use crate::survey::HostFacts;

pub const FILE: &str = "journal.jsonl";

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry<'a> {
    Run(&'a Header),
    Host(&'a HostFacts),
    Case(&'a CaseResult),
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
    },
    Note(String),
    Planned(serde::de::IgnoredAny),
    Finished(Timestamp),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    /// The version that made the run.
    pub harness: String,
    pub started: Timestamp,
    pub inputs: Inputs,
}

pub struct Journal {
    file: File,
    path: Utf8PathBuf,
}

/// A stored run, open for reading. Its memory does not grow with the size of its cases.
pub struct Run {
    pub folder: Utf8PathBuf,
    pub header: Header,
    pub hosts: IndexMap<String, HostFacts>,
    pub notes: IndexSet<String>,
    pub was_planned: bool,
    pub finished: Option<Timestamp>,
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
}

struct Indexed {
    outcome: Outcome,
    bytes: Range<u64>,
}

impl Header {
    /// Reads nothing else of the run in `folder`.
    pub fn read(folder: &Utf8Path) -> anyhow::Result<Self> {
        const LONGEST: u64 = 16 << 20;
        let mut line = Vec::new();
        BufReader::new(File::open(folder.join(FILE))?.take(LONGEST))
            .read_until(b'\n', &mut line)?;
        header(&line)
    }
}

impl Outcome {
    pub fn is_unexplained_failure(self) -> bool {
        self.verdict.is_failure() && !self.is_known
    }
}

impl Journal {
    pub fn create(folder: &Utf8Path, header: &Header) -> anyhow::Result<Self> {
        let mut journal = Self::lock(folder, File::options().append(true).create_new(true))?;
        journal.append([Entry::Run(header)])?;
        Ok(journal)
    }

    /// Goes on where the run stopped, which may have been in the middle of an entry.
    pub fn reopen(folder: &Utf8Path) -> anyhow::Result<(Self, Run)> {
        Run::open(folder)?;
        // Only what is read under the lock is sure to be all there is.
        let journal = Self::lock(folder, File::options().append(true))?;
        let run = Run::open(folder)?;
        journal
            .file
            .set_len(run.length)
            .with_context(|| format!("cannot write {}", journal.path))?;
        Ok((journal, run))
    }

    fn lock(folder: &Utf8Path, options: &std::fs::OpenOptions) -> anyhow::Result<Self> {
        let path = folder.join(FILE);
        let file = options.open(&path).with_context(|| format!("cannot write {path}"))?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            bail!("another harness is still running in {folder}");
        }
        Ok(Self { file, path })
    }

    pub fn append<'a>(
        &mut self,
        entries: impl IntoIterator<Item = Entry<'a>>,
    ) -> anyhow::Result<()> {
        let mut writer = BufWriter::with_capacity(1 << 16, &self.file);
        let write = || -> io::Result<()> {
            for entry in entries {
                serde_json::to_writer(&mut writer, &entry)?;
                writer.write_all(b"\n")?;
            }
            writer.flush()
        };
        write().with_context(|| format!("cannot write {}", self.path))
    }
}

impl Run {
    pub fn open(folder: &Utf8Path) -> anyhow::Result<Self> {
        let path = folder.join(FILE);
        let file = File::open(&path)
            .with_context(|| format!("{folder} is not a run's folder: cannot read {FILE}"))?;
        let mut reader = BufReader::new(file.try_clone()?);
        let mut line = Vec::new();
        let mut length = reader.read_until(b'\n', &mut line)? as u64;
        let header = header(&line).with_context(|| format!("{path}:1"))?;
        let (mut hosts, mut index, mut was_planned, mut finished) =
            (IndexMap::new(), IndexMap::new(), false, None);
        let mut notes = IndexSet::new();
        for number in 2.. {
            line.clear();
            let bytes = length..length + reader.read_until(b'\n', &mut line)? as u64;
            // A harness that was killed may have left half a line.
            if !line.ends_with(b"\n") {
                break;
            }
            length = bytes.end;
            match serde_json::from_slice(&line)
                .with_context(|| format!("{path}:{number} is damaged"))?
            {
                Stored::Run(_) => bail!("{path}:{number} starts a second run"),
                Stored::Host(host) => drop(hosts.insert(host.name.clone(), *host)),
                Stored::Case { id, verdict, pending, known } => {
                    let outcome = Outcome { verdict, pending, is_known: known.is_some() };
                    index.insert(id, Indexed { outcome, bytes });
                }
                Stored::Note(note) => drop(notes.insert(note)),
                Stored::Planned(_) => was_planned = true,
                Stored::Finished(time) => finished = Some(time),
            }
        }
        Ok(Self {
            folder: folder.to_owned(),
            header,
            hosts,
            notes,
            was_planned,
            finished,
            index,
            file,
            length,
        })
    }

    /// Its inputs, to be read from its own copies.
    pub fn inputs(&self) -> Inputs {
        let mut inputs = self.header.inputs.clone();
        let Inputs { scenarios, inventory, known, baseline, .. } = &mut inputs;
        for input in scenarios.iter_mut().chain(inventory).chain(known).chain(baseline) {
            input.path = self.folder.join(&input.stored);
        }
        let installs = self.hosts.values().flat_map(|host| &host.installs);
        inputs.builds = installs.filter(|install| install.built.is_some()).cloned().collect();
        inputs
    }

    /// As it was when it was opened. That is all that another run needs of its baseline.
    pub fn copy_journal(&self, folder: &Utf8Path) -> anyhow::Result<()> {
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
        Ok(serde_json::from_slice::<Line>(&line)?.case)
    }
}

fn header(line: &[u8]) -> anyhow::Result<Header> {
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
