//! `harness triage`: explains logs and core files from anywhere. `input` opens the files, `findings` groups what they
//! show by signature, and `render` prints the answer. The log formats are in `diagnosis/logs`, since a run reads its own
//! jobs' output with them too.

pub mod findings;
mod input;
pub mod render;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use anyhow::anyhow;
use camino::{Utf8Path, Utf8PathBuf};
use serde::Serialize;

use self::input::Content;
use crate::diagnosis::logs::{self, Kind, Triage};
use crate::diagnosis::{hint, postmortem, signature};
use crate::model::{Failure, FailureKind};

/// What the files that a user named hold.
#[derive(Default)]
pub struct Answers {
    pub files: Vec<Answer>,
    pub unread: Vec<Unread>,
}

#[derive(Serialize)]
pub struct Answer {
    pub file: String,
    #[serde(flatten)]
    pub triage: Triage,
}

#[derive(Serialize)]
pub struct Unread {
    pub file: String,
    pub error: String,
}

/// A file may be `-`, for standard input. `program` is the one that left a core, if it has moved.
pub fn explain(files: &[Utf8PathBuf], program: Option<&Utf8Path>) -> Answers {
    let mut answers = Answers::default();
    let mut each = |name: &str, content: anyhow::Result<Content>| {
        let file = name.to_owned();
        match content.and_then(|content| read(name.into(), content, program)) {
            Ok(triage) => answers.files.push(Answer { file, triage: signed(triage) }),
            Err(error) => answers.unread.push(Unread { file, error: format!("{error:#}") }),
        }
    };
    for file in files {
        if file == "-" {
            input::open("-", &mut io::stdin(), &mut each);
            continue;
        }
        match File::open(file) {
            Ok(mut opened) => input::open(file.as_str(), &mut opened, &mut each),
            Err(error) => each(file.as_str(), Err(error.into())),
        }
    }
    answers
}

fn signed(mut triage: Triage) -> Triage {
    for failure in &mut triage.failures {
        failure.signature = Some(match &failure.test {
            Some(test) if failure.kind == FailureKind::Exit => signature::of_test("test", test),
            _ => signature::of_failure(failure),
        });
    }
    for job in &mut triage.job_failures {
        job.signature = Some(match job.kind {
            Kind::Timeout => signature::of_test("timeout", job.test.as_deref().unwrap_or_default()),
            _ => {
                let (kind, message) = (FailureKind::LaunchError, Some(job.message.clone()));
                signature::of_failure(&Failure { kind, message, ..Failure::default() })
            }
        });
    }
    triage
}

fn read(file: &Utf8Path, content: Content, program: Option<&Utf8Path>) -> anyhow::Result<Triage> {
    let (text, looks_binary) = match content {
        Content::Core(core) => return read_core(file, core, program),
        Content::Log { text, looks_binary } => (text, looks_binary),
    };
    let mut text = BufReader::with_capacity(1 << 18, text);
    let mut reader = logs::Reader::default();
    while let chunk @ [_, ..] = text.fill_buf()? {
        reader.feed(chunk);
        let length = chunk.len();
        text.consume(length);
    }
    let mut triage = reader.finish();
    if looks_binary && triage.kind == Kind::None {
        triage.warnings.push("this file is not text, and its format is not a known one".into());
    }
    Ok(triage)
}

/// A core from a pipe or an archive needs a file of its own.
fn read_core(
    file: &Utf8Path,
    content: &mut dyn Read,
    program: Option<&Utf8Path>,
) -> anyhow::Result<Triage> {
    let mut copy = tempfile::NamedTempFile::new()?;
    let path = if file.is_file() {
        file
    } else {
        io::copy(content, &mut copy)?;
        copy.path().try_into()?
    };
    let mut failure = postmortem::explain(path, program).map_err(|why| anyhow!(why))?;
    if failure.signal.is_none() {
        let warnings = Vec::from_iter(failure.core_note);
        return Ok(Triage { warnings, ..Triage::default() });
    }
    failure.hint = hint::explain(&failure);
    let kind = if failure.kind == FailureKind::Abort { Kind::Abort } else { Kind::Crash };
    let hint = failure.hint.clone();
    Ok(Triage { kind, hint, failures: vec![failure], ..Triage::default() })
}
