use std::io::Write;

use anyhow::bail;
use camino::Utf8PathBuf;
use itertools::Itertools;
use serde_json::json;

use super::{Exit, answer};
use crate::triage::{self, Answers, findings, render};

/// Explain a build log, a job's log, a mail, a gdb transcript, a kernel log or a core file
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  harness triage build.log\n  harness triage logs/*.log.xz\n  dmesg | harness triage -\n  harness triage core.1234 --program ./app"
)]
pub struct Triage {
    /// Plain, compressed or an archive; `-` is standard input. Several files are grouped by signature
    #[arg(required = true, value_name = "FILE")]
    files: Vec<Utf8PathBuf>,
    /// For a core: the program that left it, if it is no longer where the core says
    #[arg(long, value_name = "PATH")]
    program: Option<Utf8PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Triage {
    pub fn execute(self) -> anyhow::Result<Exit> {
        let Answers { files, unread } = triage::explain(&self.files, self.program.as_deref());
        let logs = files.iter().map(|answer| (answer.file.as_str(), &answer.triage)).collect_vec();
        answer(|out| match logs[..] {
            [] => Ok(()),
            [(_, only)] if unread.is_empty() && self.files.len() == 1 => match self.json {
                true => writeln!(out, "{}", serde_json::to_string_pretty(only)?),
                false => write!(out, "{}", render::describe(only)),
            },
            _ => {
                let findings = findings::of_logs(logs.iter().copied());
                let kind = findings.first().map(|finding| finding.kind).unwrap_or_default();
                match self.json {
                    true => writeln!(
                        out,
                        "{:#}",
                        json!({"kind": kind, "findings": findings, "files": files, "unread": unread})
                    ),
                    false => write!(out, "{}", render::describe_all(&logs, &findings)),
                }
            }
        })?;
        if !unread.is_empty() {
            bail!(
                unread.iter().map(|it| format!("cannot read {}: {}", it.file, it.error)).join("\n")
            );
        }
        Ok(Exit::Success)
    }
}
