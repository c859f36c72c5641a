use anyhow::{Context, anyhow, bail};
use camino::Utf8PathBuf;
use itertools::Itertools;
use tokio::signal::unix::{SignalKind, signal};

use super::Exit;
use crate::postmortem;
use crate::record::{CaseResult, Run};

/// Open gdb on a stored core, with the program and libraries that its host had
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  harness debug results/latest\n  harness debug results/latest --case ID --rank 1 -- -batch -ex 'bt full'"
)]
pub struct Debug {
    /// The run's folder
    run: Utf8PathBuf,
    /// The case [default: the only one that has a core]
    #[arg(long, value_name = "ID")]
    case: Option<String>,
    /// The rank [default: the first that failed]
    #[arg(long)]
    rank: Option<u32>,
    /// More arguments for gdb
    #[arg(last = true, value_name = "GDB_ARGUMENT")]
    gdb: Vec<String>,
}

impl Debug {
    pub async fn execute(self) -> anyhow::Result<Exit> {
        let run = Run::open(&self.run)?;
        let case = self.choose_case(&run)?;
        let is_wanted = |core: &Utf8PathBuf| {
            self.rank.is_none_or(|rank| {
                core.file_name().is_some_and(|name| name.starts_with(&format!("rank-{rank}.")))
            })
        };
        let Some((core, program)) = case.executables.iter().find(|(core, _)| is_wanted(core))
        else {
            let why = case
                .failures
                .iter()
                .filter_map(|failure| failure.core_note.as_deref())
                .unique()
                .join(" ");
            bail!("{} has no such core. {why}", case.id);
        };
        let executable = program.executable.as_ref().map(|path| self.run.join(path));
        let mut debugger = postmortem::debugger(
            &self.run.join(core),
            executable.as_deref(),
            Some(&self.run.join(&program.sysroot)),
        )
        .map_err(|why| anyhow!(why))?;
        // Ctrl-C is for gdb, whose files must outlast it.
        let _ignored = signal(SignalKind::interrupt())?;
        let status = debugger.command.args(&self.gdb).status().context("cannot start gdb")?;
        Ok(if status.success() { Exit::Success } else { Exit::Failure })
    }

    fn choose_case(&self, run: &Run) -> anyhow::Result<CaseResult> {
        if let Some(id) = &self.case {
            return run.case(id)?.with_context(|| format!("{} has no case {id}", self.run));
        }
        let with_cores: Vec<_> =
            run.cases().filter_ok(|case| !case.executables.is_empty()).try_collect()?;
        with_cores.into_iter().exactly_one().map_err(|cases| {
            match cases.map(|case| case.id).join("\n  ") {
                ids if ids.is_empty() => anyhow!("{} has no core", self.run),
                ids => anyhow!("several cases have cores; choose one with --case:\n  {ids}"),
            }
        })
    }
}
