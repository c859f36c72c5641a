use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Write};

use anyhow::{Context, anyhow};
use camino::{Utf8Path, Utf8PathBuf};

use super::{Exit, answer};
use crate::evidence::failure::FailureKind;
use crate::evidence::{core_file, hint, logs, signature};
use crate::{postmortem, report};

/// Explain a job's log, a CI log, a mail, a gdb transcript, a kernel log or a core file
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  harness triage build.log\n  dmesg | harness triage -\n  harness triage core.1234 --program ./app"
)]
pub struct Triage {
    /// Plain, gzip or zstd; `-` is standard input
    file: Utf8PathBuf,
    /// For a core: the program that left it, if it is no longer where the core says
    #[arg(long, value_name = "PATH")]
    program: Option<Utf8PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Triage {
    pub fn execute(self) -> anyhow::Result<Exit> {
        let mut triage = self.read().with_context(|| format!("cannot read {}", self.file))?;
        for failure in &mut triage.failures {
            failure.signature = Some(signature::of_failure(failure));
        }
        answer(|out| match self.json {
            true => writeln!(out, "{}", serde_json::to_string_pretty(&triage)?),
            false => write!(out, "{}", report::triage::describe(&triage)),
        })?;
        Ok(Exit::Success)
    }

    fn read(&self) -> anyhow::Result<logs::Triage> {
        let input: Box<dyn Read> = if self.file == "-" {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(&self.file)?)
        };
        let mut plain = core_file::decompressed(BufReader::new(input))?;
        let mut head = Vec::new();
        plain.by_ref().take(64).read_to_end(&mut head)?;
        let mut whole = BufReader::with_capacity(1 << 18, Cursor::new(&head).chain(plain));
        if core_file::is_core(&head) {
            return self.read_core(whole);
        }
        let mut reader = logs::Reader::new();
        while let chunk @ [_, ..] = whole.fill_buf()? {
            reader.feed(chunk);
            let length = chunk.len();
            whole.consume(length);
        }
        Ok(reader.finish())
    }

    fn read_core(&self, mut content: impl Read) -> anyhow::Result<logs::Triage> {
        let mut copy = tempfile::NamedTempFile::new()?;
        let path = if self.file.is_file() {
            self.file.as_path()
        } else {
            io::copy(&mut content, &mut copy)?;
            <&Utf8Path>::try_from(copy.path())?
        };
        let mut failure =
            postmortem::explain(path, self.program.as_deref()).map_err(|why| anyhow!(why))?;
        if failure.signal.is_none() {
            let warnings = Vec::from_iter(failure.core_note);
            return Ok(logs::Triage { warnings, ..logs::Triage::default() });
        }
        failure.hint = hint::explain(&failure);
        Ok(logs::Triage {
            kind: match failure.kind {
                FailureKind::Abort => logs::Kind::Abort,
                _ => logs::Kind::Crash,
            },
            hint: failure.hint.clone(),
            failures: vec![failure],
            ..logs::Triage::default()
        })
    }
}
