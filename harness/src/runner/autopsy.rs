//! After a job that went wrong: the kernels' logs, the ranks' cores and stacks, the faulting line.

use std::io::BufReader;
use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use futures_util::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::attempt::Attempt;
use super::files::CaseFiles;
use super::{Trouble, cores};
use crate::evidence::core_file::{self, CoreFile};
use crate::evidence::failure::Failure;
use crate::evidence::job::{JobRecord, RankRecord};
use crate::evidence::{culprit, logs};
use crate::plan::Executable;
use crate::postmortem;
use crate::record::{CaseResult, StoredProgram};
use crate::remote::{Error, Job, Parts, Reply};
use crate::script::Script;

const LIMIT: Duration = Duration::from_secs(1800);
const CORES_AT_ONCE: usize = 4;

impl Attempt<'_> {
    pub async fn autopsy(
        &self,
        job: &mut JobRecord,
        nodes: &[Job<'_>],
        files: &CaseFiles,
        result: &mut CaseResult,
    ) -> Result<(), Trouble> {
        for (node, remote) in nodes.iter().enumerate() {
            let reply =
                remote.connection.request(Script::new().call("tell_kernel", [&remote.id])).await?;
            let (kernel_log, oom_kill_counted) = kernel(reply.parts());
            for record in job.ranks.iter_mut().filter(|record| record.node == node) {
                (record.remains.kernel_log, record.remains.oom_kill_counted) =
                    (kernel_log.clone(), oom_kill_counted);
            }
        }

        // A rank whose wrapper was killed first may still have said that it crashed.
        let said_so = |record: &RankRecord| {
            record.end.is_none()
                && logs::read(&record.output.stderr)
                    .failures
                    .iter()
                    .any(|failure| failure.signal.is_some())
        };
        let dead =
            job.ranks.iter_mut().filter(|record| record.may_have_a_core() || said_so(record));
        let dead =
            dead.sorted_by_key(|record| record.failure_order.unwrap_or(usize::MAX)).collect_vec();
        let scripts =
            dead.iter().map(|record| (&nodes[record.node], self.examination(record))).collect_vec();
        let examinations =
            stream::iter(scripts).map(|(node, script)| node.connection.task(script, LIMIT));
        let replies: Vec<Reply> = examinations.buffered(CORES_AT_ONCE).try_collect().await?;

        let mut budget = self.case.scenario.cores.size;
        for (record, reply) in dead.into_iter().zip(replies) {
            self.bring_back(record, reply.parts(), &nodes[record.node], files, &mut budget, result)
                .await?;
        }
        Ok(())
    }

    fn executable(&self, record: &RankRecord) -> Option<String> {
        record.witness.executable.clone().or(self.work.executable.path().map(str::to_owned))
    }

    fn examination(&self, record: &RankRecord) -> Script {
        let pid = record.pid().unwrap_or_default().to_string();
        // A guest's core is unwound on the controller, which knows how to supply its libraries.
        let unwind = if self.work.install.emulated { "" } else { "unwind" };
        Script::new().call(
            "examine_core",
            [&record.folder, &pid, &self.executable(record).unwrap_or_default(), unwind],
        )
    }

    async fn bring_back(
        &self,
        record: &mut RankRecord,
        parts: Parts<'_>,
        node: &Job<'_>,
        files: &CaseFiles,
        budget: &mut u64,
        result: &mut CaseResult,
    ) -> Result<(), Trouble> {
        if let Some(why) = parts.text("no-core") {
            record.remains.core_note = Some(why);
            return Ok(());
        }
        record.remains.stack = parts.text("stack").or(record.remains.stack.take());
        result.notes.extend(parts.text("origin").map(|path| {
            format!("the host keeps its own copy of the core of {} in {path}", record.title())
        }));

        let name = files.core_name(record);
        let core = match cores::fetch(
            node.connection,
            &record.folder,
            parts,
            &files.create(&name)?,
            budget,
        )
        .await?
        {
            Ok(core) => core,
            Err(why) => {
                record.remains.core_note = Some(why);
                return Ok(());
            }
        };
        record.remains.core = read_core(&core).await;
        let (size, expected) = (
            parts.listed_size("listing").unwrap_or(u64::MAX),
            record.remains.core.as_ref().map_or(0, |core| core.expected_size),
        );
        if size < expected {
            record.remains.core_note = Some(format!(
                "The core was cut at {size} of {expected} bytes, by the core limit, the free disk or a kill."
            ));
        }

        let executable = self.executable(record);
        let program = self.store_program(record, node.connection, executable.as_deref()).await?;
        if record.remains.stack.is_none() {
            match unwind_here(self.runner.folder, &core, &program).await {
                Ok(stack) => record.remains.stack = Some(stack),
                Err(why) => {
                    let on_host = parts
                        .text("no-stack")
                        .map(|why| format!(" On the host: {why}."))
                        .unwrap_or_default();
                    let note = format!(
                        "The core could not be unwound.{on_host} On the controller: {why}."
                    );
                    record.remains.core_note =
                        Some(record.remains.core_note.take().into_iter().chain([note]).join(" "));
                }
            }
        }
        record.remains.stored_core = Some(files.relative(&name));
        result.executables.insert(files.relative(&name), program);
        Ok(())
    }

    /// Adds the faulting line of source and the faulting instruction, where they can be had.
    pub async fn quote_culprit(
        &self,
        failure: &mut Failure,
        record: &RankRecord,
        result: &CaseResult,
    ) -> Result<(), Error> {
        let Some(frame) = culprit::find(&failure.frames).map(|index| &failure.frames[index]) else {
            return Ok(());
        };
        let connection = self.site(record.node).connection().await?;
        if let (Some(file), Some(line)) = (&frame.file, frame.line) {
            let own = match &self.work.executable {
                Executable::Built { recipe, .. } => recipe.sources.line(file, line),
                _ => None,
            };
            let script = Script::new()
                .call("tell_source", [frame.path.as_ref().unwrap_or(file), &line.to_string()]);
            let text = if own.is_some() {
                own
            } else {
                connection.request(script).await?.parts().text("source")
            };
            failure.source_line =
                text.map(|text| format!("{:.200}", text.trim())).filter(|text| !text.is_empty());
        }

        let is_fault = failure.address.is_some()
            || matches!(failure.code.as_deref(), Some("SI_KERNEL"))
            || matches!(failure.signal.as_deref(), Some("SIGILL" | "SIGFPE"));
        let stored = failure.core.as_ref().and_then(|core| result.executables.get(core));
        let innermost = &failure.frames[0];
        if let (true, Some(stored), Some(module), Some(offset)) =
            (is_fault, stored, &innermost.module, innermost.offset)
        {
            let copies = self.copies_of(module, record, stored);
            let instruction = tokio::task::spawn_blocking(move || {
                copies.iter().find_map(|copy| postmortem::instruction(copy, offset))
            });
            failure.instruction = instruction.await.ok().flatten();
        }
        Ok(())
    }
}

/// The kernel's lines since the run began, and whether it killed for memory during the job.
fn kernel(parts: Parts) -> (String, bool) {
    let (log, old_line) =
        (parts.text("kernel-log").unwrap_or_default(), parts.text("old-line").unwrap_or_default());
    let log =
        log.split_once(&old_line).map_or(log.as_str(), |(_, new)| new.trim_start()).to_owned();
    let counts = parts.text("oom-kills-before").zip(parts.text("oom-kills"));
    (log, counts.is_some_and(|(before, after)| !before.is_empty() && before != after))
}

async fn read_core(path: &Utf8Path) -> Option<CoreFile> {
    let file = std::fs::File::open(path).ok()?;
    let read = move || CoreFile::read(core_file::decompressed(BufReader::new(file)).ok()?).ok();
    tokio::task::spawn_blocking(read).await.ok()?
}

async fn unwind_here(
    run: &Utf8Path,
    core: &Utf8Path,
    program: &StoredProgram,
) -> Result<String, String> {
    let (core, sysroot) = (core.to_owned(), run.join(&program.sysroot));
    let executable: Option<Utf8PathBuf> = program.executable.as_ref().map(|path| run.join(path));
    let unwinding = tokio::task::spawn_blocking(move || {
        postmortem::unwind(&core, executable.as_deref(), Some(&sysroot))
    });
    unwinding.await.map_err(|error| error.to_string())?
}
