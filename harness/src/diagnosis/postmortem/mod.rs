//! Examines cores on the controller, without their host: their stacks, an instruction, or a debugger.
//!
//! A *sysroot* is a folder that holds the host's files at their absolute paths. A file of this machine
//! is used only if it has the build id that the core records. Everything here blocks.
//!
//! `stage` gives the tools a folder with the right files, and `scratch_core` a copy of the core that they can read.

mod scratch_core;
mod stage;
#[cfg(test)]
mod tests;

use std::process::{Command, Stdio};

use camino::Utf8Path;

use self::stage::Stage;
pub use self::stage::build_id_of;
use super::{culprit, unwinders};
use crate::model::{Arch, Failure, FailureKind, Target};

const STACKS_SH: &str = include_str!("../../../agent/stacks.sh");

/// gdb, ready to start. The files that it will open last as long as this does.
pub struct Debugger {
    pub command: Command,
    _stage: Stage,
}

/// Every thread's stack in a plain, gzip or zstd core, as text for [`unwinders::parse`].
pub fn unwind(
    core: &Utf8Path,
    executable: Option<&Utf8Path>,
    sysroot: Option<&Utf8Path>,
) -> Result<String, String> {
    unwind_staged(&Stage::new(core, executable, sysroot)?)
}

/// The instruction at a frame's offset in a module.
pub fn instruction(module: &Utf8Path, offset: u64) -> Option<String> {
    let text =
        output_of(stacks_sh("print_instruction").arg(module).arg(offset.to_string())).ok()?;
    Some(text.trim().into())
}

pub fn debugger(
    core: &Utf8Path,
    executable: Option<&Utf8Path>,
    sysroot: Option<&Utf8Path>,
) -> Result<Debugger, String> {
    let stage = Stage::new(core, executable, sysroot)?;
    let mut command = Command::new(gdb_for(stage.facts.target)?);
    let root = &stage.root;
    command.current_dir(root).arg("-quiet");
    // The libraries' scripts were not stored with them.
    command.args(["-iex", "set auto-load python-scripts off"]);
    command.args(["-iex", &format!("set sysroot {root}")]);
    command
        .args(["-iex", &format!("set debug-file-directory /usr/lib/debug:{root}/usr/lib/debug")]);
    command.arg(format!("--core={}", stage.core));
    command.args(stage.executable.iter().map(|executable| format!("--se={executable}")));
    // gdb opens libraries again as it needs them, so it must stay where it is. Sources may be here.
    if let Ok(folder) = std::env::current_dir() {
        command.args(["-iex", &format!("directory {}", folder.display())]);
    }
    Ok(Debugger { command, _stage: stage })
}

/// Describes a failure from its core alone.
pub fn explain(core: &Utf8Path, executable: Option<&Utf8Path>) -> Result<Failure, String> {
    let stage = Stage::new(core, executable, None)?;
    let mut notes = Vec::new();
    if stage.size < stage.facts.expected_size {
        notes.push(format!(
            "The core was cut at {} of {} bytes, by a limit, a full disk or a kill.",
            stage.size, stage.facts.expected_size
        ));
    }
    if stage.facts.signal.is_none() {
        notes.push(
            "The core records no signal, so it may have been taken from a running process.".into(),
        );
    }
    if stage.executable.is_none() {
        let program = stage.facts.executable.as_ref().unwrap_or(&stage.facts.command);
        notes.push(format!("No file here is known to be the build of {program} that ran; name it with --program to get its frames."));
    }
    let threads =
        unwind_staged(&stage).map(|text| unwinders::parse(&text)).unwrap_or_else(|reason| {
            notes.push(format!("There is no stack: {reason}."));
            Vec::new()
        });
    let frames = threads.into_iter().next().map(|thread| thread.frames).unwrap_or_default();
    let facts = stage.facts;
    let is_abort = facts.signal.as_deref() == Some("SIGABRT");
    let mut failure = Failure {
        kind: if is_abort { FailureKind::Abort } else { FailureKind::Crash },
        signal: facts.signal,
        code: facts.code,
        address: facts.address,
        pid: facts.pid,
        core_note: (!notes.is_empty()).then(|| notes.join(" ")),
        frames,
        ..Failure::default()
    };
    culprit::blame(&mut failure);
    Ok(failure)
}

fn unwind_staged(stage: &Stage) -> Result<String, String> {
    let executable = stage.executable.as_ref().map_or("", |executable| executable.as_str());
    let mut command = stacks_sh("unwind_core");
    command.current_dir(&stage.root).args([stage.core.as_str(), executable, "."]);
    output_of(&mut command).map(|text| stage.with_host_paths(&text))
}

fn stacks_sh(function: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("{STACKS_SH}\n{function} \"$@\""), "sh"]);
    command
}

fn output_of(command: &mut Command) -> Result<String, String> {
    let output = command.output().map_err(|error| format!("cannot start sh: {error}"))?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).trim().into());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Debian builds gdb for one processor family and gdb-multiarch for all. Others build one gdb for many.
fn gdb_for(target: Target) -> Result<&'static str, String> {
    let is_native =
        Arch::from_name(std::env::consts::ARCH).is_some_and(|(arch, _)| arch == target.arch);
    let choices = if is_native { ["gdb", "gdb-multiarch"] } else { ["gdb-multiarch", "gdb"] };
    let is_installed =
        |name: &&str| Command::new(name).arg("--version").stdout(Stdio::null()).status().is_ok();
    let gdb = choices.into_iter().find(is_installed);
    gdb.ok_or_else(|| format!("install {} to open a {target} core", choices[0]))
}
