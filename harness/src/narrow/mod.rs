//! `harness narrow`: reruns a failing case to find the smallest job that fails in the same way.
//!
//! `search` decides which job to try next, and `trials` runs it. `reproducer` writes a job out as a
//! scenario and as a script, and `render` puts the answer into words and into JSON.

pub mod render;
pub mod reproducer;
mod search;
mod trials;

use std::fs;

use anyhow::{Context, ensure};
use camino::{Utf8Path, Utf8PathBuf};

use crate::config::inventory;
use crate::engine::{CheckedInputs, Listener};
use crate::hosts::survey::HostSession;
use crate::model::{Input, Inputs, Revision, Verdict, run_command};
use crate::store::Run;
use render::Narrowing;
use reproducer::{Reproducer, StoredCase};
use search::Search;
use trials::Trials;

/// Searches until it is done or `stop` gives a reason, and stores the answer in the run's folder. The hosts that it
/// connects to are left in `sessions`, for the caller to close.
pub async fn narrow(
    stored: &StoredCase<'_>,
    sessions: &mut Vec<HostSession>,
    stop: impl Future<Output = String>,
    listener: Listener<'_>,
) -> anyhow::Result<Narrowing> {
    let (run, case) = (stored.run, &stored.case);
    let is_a_slowdown = case.verdict == Verdict::Regressed;
    ensure!(!is_a_slowdown, "{} is a slowdown, not a failure to rerun", case.id);
    ensure!(case.command.is_some(), "{} was never launched: {}", case.id, case.reason);

    // An earlier answer stays until there is a new one.
    let answers = run.folder.join(render::FOLDER);
    let scratch = fs::create_dir_all(&answers)
        .and_then(|()| tempfile::Builder::new().prefix(".trials-").tempdir_in(&answers))
        .with_context(|| format!("cannot write in {answers}"))?;
    let scratch = Utf8Path::from_path(scratch.path()).context("a path is not UTF-8")?;
    let draft = scratch.join("answer");
    fs::create_dir(&draft)?;
    let reproducer = Reproducer::new(stored, &draft)?;

    let goal = reproducer.goal()?;
    let Inputs { inventory, inventory_folder, revisions, builds, benchmarks, .. } = run.inputs();
    let inputs =
        Inputs { inventory, inventory_folder, revisions, builds, benchmarks, ..Inputs::default() };
    let given = Input::at(&reproducer.write_scenario(&goal.given, None, 1)?);
    let checked = CheckedInputs::load(&Inputs { scenarios: vec![given], ..inputs.clone() })?;
    *sessions = HostSession::all(&checked.inventory);
    let trials = Trials {
        reproducer: &reproducer,
        scratch: scratch.to_owned(),
        count: 0,
        last_line: String::new(),
        sessions,
        inputs,
        listener,
    };
    let mut search = Search::new(goal, trials);
    let stopped = tokio::select! {
        outcome = search.run() => outcome.err().map(|error| format!("{error:#}")),
        why = stop => Some(why),
    };

    let conclusion = search.conclusion();
    let mut narrowing = Narrowing::new(case, &reproducer.given(), &conclusion);
    narrowing.stopped = stopped;
    if let Some(smallest) = &conclusion.smallest {
        let is_certain = smallest.rate.is_none_or(|rate| rate.failed == rate.of);
        let attempts = if is_certain { 1 } else { smallest.passes };
        let command =
            reproducer.write(&smallest.job, &smallest.failure, smallest.wait, attempts)?;
        narrowing.command = Some(command);
        let nodes = reproducer.allocated_nodes(&smallest.job);
        publish(&mut narrowing, stored, &nodes, &draft, &answers.join(&case.id))?;
    }
    Ok(narrowing)
}

/// Moves the draft into its place. The stored answer names no path, so that the run can be moved.
fn publish(
    narrowing: &mut Narrowing,
    stored: &StoredCase,
    nodes: &[String],
    draft: &Utf8Path,
    folder: &Utf8Path,
) -> anyhow::Result<()> {
    fs::write(draft.join(render::FILE), serde_json::to_string_pretty(narrowing)? + "\n")?;
    drop(fs::remove_dir_all(folder));
    fs::rename(draft, folder).with_context(|| format!("cannot write {folder}"))?;
    let (scenario, inventory) = (folder.join(reproducer::SCENARIO), inventory_to_name(stored.run));
    // A branch may have moved on since.
    let pinned = stored.install().and_then(|install| {
        let revision = install.built.as_ref()?.commit.clone()?;
        Some(Revision { install: install.name.clone(), revision })
    });
    let benchmarks = stored.run.inputs().benchmarks;
    let sources = benchmarks.iter().map(|source| source.path.as_path());
    narrowing.rerun =
        Some(run_command(&scenario, inventory.as_deref(), None, pinned.as_slice(), sources, nodes));
    (narrowing.scenario, narrowing.script) =
        (Some(scenario), Some(folder.join(reproducer::SCRIPT)));
    Ok(())
}

/// The inventory for the rerun command. That is the original, since the files that it names lie beside it. If the
/// original has changed, it is the run's copy, provided that the copy loads from where it is.
fn inventory_to_name(run: &Run) -> Option<Utf8PathBuf> {
    let Inputs { inventory, inventory_folder, .. } = run.inputs();
    let Input { path, typed, .. } = inventory?;
    let original = inventory_folder.unwrap_or_default().join(typed.file_name()?);
    let has_changed = fs::read(&original).ok() != fs::read(&path).ok();
    let use_the_copy = has_changed && inventory::load(&path, path.parent()?).is_ok();
    Some(if use_the_copy { path } else { original })
}
