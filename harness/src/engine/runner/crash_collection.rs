//! After a job that went wrong: the kernels' logs, the ranks' cores and stacks, the faulting line.

use std::io::BufReader;
use std::time::Duration;

use camino::Utf8Path;
use futures_util::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use tokio::task::spawn_blocking;

use super::attempt::Attempt;
use super::{Result, cores};
use crate::diagnosis::core_file::{self, CoreFile};
use crate::diagnosis::job::{CrashArtifacts, JobRecord, RankRecord};
use crate::diagnosis::{culprit, logs, postmortem, unwinders};
use crate::hosts::remote::{Connection, Error, Job, Parts, Reply};
use crate::model::{Built, CaseResult, Failure, FailureKind, Frame, StoredProgram};
use crate::plan::Executable;
use crate::support::script::Script;

const LIMIT: Duration = Duration::from_secs(1800);
const CORES_AT_ONCE: usize = 4;
/// With less room than this, the kernel may not even begin a core.
const LEAST_CORE: u64 = 1 << 20;

impl Attempt<'_> {
    /// Fills in each rank's `CrashArtifacts`. The ranks that failed first get the budget for cores first.
    pub async fn collect_crashes(
        &self,
        job: &mut JobRecord,
        nodes: &[Job<'_>],
        result: &mut CaseResult,
    ) -> Result<()> {
        read_kernel_logs(job, nodes).await?;

        let dead = job.processes_mut().filter(|record| is_worth_examining(record));
        let dead =
            dead.sorted_by_key(|record| record.failure_order.unwrap_or(usize::MAX)).collect_vec();
        let examinations = dead
            .iter()
            .map(|record| nodes[record.node].connection.task(self.examination(record), LIMIT));
        let replies: Vec<Reply> =
            stream::iter(examinations).buffered(CORES_AT_ONCE).try_collect().await?;

        let mut budget = self.case.scenario.cores.size;
        for (record, reply) in dead.into_iter().zip(replies) {
            let host = nodes[record.node].connection;
            self.bring_back(record, reply.parts(), host, &mut budget, result).await?;
            let is_of_no_use = |stack: &String| record.forced && !reaches_main(stack);
            if record.artifacts.stack.as_ref().is_none_or(is_of_no_use) {
                let own = self.own_stack(record).await;
                record.artifacts.stack = own.or(record.artifacts.stack.take());
            }
            // A hung rank has no failure to carry its note, and without a stack the verdict gives it.
            if record.forced && record.artifacts.stack.is_some() {
                let note = record.artifacts.core_note.as_ref();
                result.notes.extend(note.map(|note| format!("{}: {note}", record.title())));
            }
        }
        Ok(())
    }

    fn executable(&self, record: &RankRecord) -> Option<String> {
        record.shim.executable.clone().or(self.work.executable.path().map(str::to_owned))
    }

    fn examination(&self, record: &RankRecord) -> Script {
        let pid = record.pid().unwrap_or_default().to_string();
        let executable = self.executable(record).unwrap_or_default();
        // The controller knows how to supply a guest's libraries, and debug files that the host has not installed.
        let install = &self.work.install;
        let has_debug_files = install.built.as_ref().is_some_and(Built::has_debug_packages);
        let unwind = if install.emulated || has_debug_files { "" } else { "unwind" };
        Script::new().call("examine_core", [&record.folder, &pid, &executable, unwind])
    }

    /// Stores a rank's core with its program, and unwinds it here if the host could not.
    async fn bring_back(
        &self,
        record: &mut RankRecord,
        examined: Parts<'_>,
        host: &Connection,
        budget: &mut u64,
        result: &mut CaseResult,
    ) -> Result<()> {
        if let Some(why) = self.why_no_core(examined) {
            add_note(&mut record.artifacts, why);
            return Ok(());
        }
        record.artifacts.dumped_core = true;
        record.artifacts.stack = examined.text("stack").or(record.artifacts.stack.take());
        result.notes.extend(examined.text("origin").map(|path| {
            format!("the host keeps its own copy of the core of {} in {path}", record.title())
        }));

        let files = &self.files;
        let name = files.core_name(record);
        let core = files.create(&name)?;
        if let Err(why) = cores::fetch(host, &record.folder, examined, &core, budget).await? {
            add_note(&mut record.artifacts, why);
            return Ok(());
        }
        read_core(&mut record.artifacts, &core, examined).await;

        let executable = self.executable(record);
        let (program, left_out) = self.store_program(record, host, executable.as_deref()).await?;
        result.notes.extend(left_out);
        if record.artifacts.stack.is_none() {
            self.unwind_here(&mut record.artifacts, &core, &program, examined).await;
        }
        record.artifacts.stored_core = Some(files.relative(&name));
        result.executables.insert(files.relative(&name), program);
        Ok(())
    }

    /// The host cannot know that it was the harness that lowered the limit.
    fn why_no_core(&self, examined: Parts) -> Option<String> {
        let why = examined.text("no-core")?;
        let no_room =
            "The host's disk has no room for a core; free some, or set another `workdir`.";
        Some(if self.room_for_a_core() < LEAST_CORE { no_room.into() } else { why })
    }

    async fn unwind_here(
        &self,
        artifacts: &mut CrashArtifacts,
        core: &Utf8Path,
        program: &StoredProgram,
        examined: Parts<'_>,
    ) {
        let (core, sysroot) = (core.to_owned(), self.runner.folder.join(&program.sysroot));
        let executable = program.executable.as_ref().map(|path| self.runner.folder.join(path));
        let unwind = move || postmortem::unwind(&core, executable.as_deref(), Some(&sysroot));
        match spawn_blocking(unwind).await.unwrap_or_else(|error| Err(error.to_string())) {
            Ok(stack) => artifacts.stack = Some(stack),
            Err(here) => {
                let there = examined.text("no-stack").map(|why| format!(" On the host: {why}."));
                let there = there.unwrap_or_default();
                let note =
                    format!("The core could not be unwound.{there} On the controller: {here}.");
                add_note(artifacts, note);
            }
        }
    }

    /// Adds the caller of `MPI_Abort`, the faulting line of source and the faulting instruction,
    /// where they can be had.
    pub async fn quote_culprit(
        &self,
        failure: &mut Failure,
        record: &RankRecord,
        result: &CaseResult,
    ) -> Result<(), Error> {
        if failure.kind == FailureKind::Abort
            && failure.signal.is_none()
            && let Some(caller) = &record.shim.abort_caller
        {
            failure.call_site = self.frames_at(record, caller).await.into_iter().next();
        }
        let Some(blamed) = culprit::find(&failure.frames) else { return Ok(()) };
        let text = self.source_line(&failure.frames[blamed], record.node).await?;
        failure.source_line =
            text.map(|text| format!("{:.200}", text.trim())).filter(|text| !text.is_empty());
        failure.instruction = self.faulting_instruction(failure, record, result).await;
        Ok(())
    }

    /// From the scenario's own sources, or else from the host's disk.
    async fn source_line(&self, frame: &Frame, node: usize) -> Result<Option<String>, Error> {
        let (Some(file), Some(line)) = (&frame.file, frame.line) else { return Ok(None) };
        if let Executable::Built { recipe, .. } = &*self.work.executable
            && let Some(text) = recipe.sources.line(file, line)
        {
            return Ok(Some(text));
        }
        let path = frame.path.as_ref().unwrap_or(file);
        let script = Script::new().call("reply_source", [path, &line.to_string()]);
        Ok(self.session(node).connection().await?.request(script).await?.parts().text("source"))
    }

    /// Disassembled from the stored copy of its module. A signal that was sent has none.
    async fn faulting_instruction(
        &self,
        failure: &Failure,
        record: &RankRecord,
        result: &CaseResult,
    ) -> Option<String> {
        let is_fault = failure.address.is_some()
            || failure.code.as_deref() == Some("SI_KERNEL")
            || matches!(failure.signal.as_deref(), Some("SIGILL" | "SIGFPE"));
        let innermost = failure.frames.first().filter(|_| is_fault)?;
        let (module, offset) = (innermost.module.as_ref()?, innermost.offset?);
        let copies =
            self.copies_of(module, record, result.executables.get(failure.core.as_ref()?)?);
        let disassemble =
            move || copies.iter().find_map(|copy| postmortem::instruction(copy, offset));
        spawn_blocking(disassemble).await.ok()?
    }
}

/// Gives each rank its kernel's lines since the run began, and whether that kernel killed for memory
/// during the job.
async fn read_kernel_logs(job: &mut JobRecord, nodes: &[Job<'_>]) -> Result<(), Error> {
    for (index, node) in nodes.iter().enumerate() {
        let reply = node.connection.request(Script::new().call("reply_kernel", [&node.id])).await?;
        let text = |name| reply.parts().text(name).unwrap_or_default();
        let (log, kills_before) = (text("kernel-log"), text("oom-kills-before"));
        let recent = log.split_once(&text("old-line")).map_or(log.as_str(), |(_, recent)| recent);
        let killed = !kills_before.is_empty() && kills_before != text("oom-kills");
        for record in job.processes_mut().filter(|record| record.node == index) {
            record.artifacts.kernel_log = recent.trim_start().to_owned();
            record.artifacts.oom_kill_counted = killed;
        }
    }
    Ok(())
}

fn reaches_main(stack: &str) -> bool {
    let mut frames = unwinders::parse(stack).into_iter().flat_map(|thread| thread.frames);
    frames.any(|frame| frame.function.as_deref() == Some("main"))
}

/// A rank whose wrapper was killed first may still have said that it crashed.
fn is_worth_examining(record: &RankRecord) -> bool {
    let said_so = || {
        logs::read(&record.output.stderr).failures.iter().any(|failure| failure.signal.is_some())
    };
    record.may_have_a_core() || (record.end.is_none() && said_so())
}

async fn read_core(artifacts: &mut CrashArtifacts, path: &Utf8Path, examined: Parts<'_>) {
    let path = path.to_owned();
    let read = move || {
        let file = BufReader::new(std::fs::File::open(path).ok()?);
        CoreFile::read(core_file::decompressed(file).ok()?).ok()
    };
    artifacts.core = spawn_blocking(read).await.ok().flatten();
    let expected = artifacts.core.as_ref().map_or(0, |core| core.expected_size);
    if let Some(size) = examined.listed_size("listing").filter(|size| *size < expected) {
        let causes = "the core limit, the free disk or a kill";
        let note = format!("The core was cut at {size} of {expected} bytes, by {causes}.");
        add_note(artifacts, note);
    }
}

fn add_note(artifacts: &mut CrashArtifacts, sentence: String) {
    artifacts.core_note = Some(artifacts.core_note.take().into_iter().chain([sentence]).join(" "));
}
