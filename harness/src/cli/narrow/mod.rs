mod trials;

use std::fs;
use std::io::Write;
use std::time::Duration;

use anyhow::{Context, ensure};
use camino::{Utf8Path, Utf8PathBuf};

use super::failed_case::FailedCase;
use super::inputs::Checked;
use super::interrupts::Interrupts;
use super::{Exit, answer};
use crate::analysis::narrow::{Conclusion, Search};
use crate::record::{Input, Inputs, Run, Verdict, run_command};
use crate::report::narrow::{self, Narrowing};
use crate::reproducer::{self, Reproducer, StoredCase};
use crate::survey::Site;
use crate::{inventory, spelling};
use trials::Trials;

/// Rerun a failing case to find its first bad size, its fewest ranks and nodes, and the settings that matter
#[derive(clap::Args)]
#[command(after_help = "Examples:
  harness narrow results/latest
  harness narrow results/nightly --case ID --budget 1h --json

Exit codes: 0 narrowed, 1 it did not fail again, 2 bad input, 3 unfinished, 130 and 143 interrupted")]
pub struct Narrow {
    #[command(flatten)]
    case: FailedCase,
    /// Stop after this long, with the smallest job that has failed by then
    #[arg(long, value_name = "TIME", default_value = "15m", value_parser = spelling::duration)]
    budget: Duration,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Narrow {
    pub async fn execute(self) -> anyhow::Result<Exit> {
        let mut interrupts = Interrupts::catch()?;
        let run = Run::open(&self.case.folder())?;
        let stored = StoredCase::open(&run, self.case.choose(&run)?)?;
        let case = &stored.case;
        ensure!(
            case.verdict != Verdict::Regressed,
            "{} is a slowdown, not a failure to rerun",
            case.id
        );

        ensure!(case.command.is_some(), "{} was never launched: {}", case.id, case.reason);

        // An earlier answer stays until there is a new one.
        let answers = run.folder.join(narrow::FOLDER);
        let scratch = fs::create_dir_all(&answers)
            .and_then(|()| tempfile::Builder::new().prefix(".trials-").tempdir_in(&answers))
            .with_context(|| format!("cannot write in {answers}"))?;
        let scratch = Utf8Path::from_path(scratch.path()).context("a path is not UTF-8")?;
        let draft = scratch.join("answer");
        fs::create_dir(&draft)?;
        let reproducer = Reproducer::new(&stored, &draft)?;

        let (conclusion, stop) = self.search(&run, &reproducer, scratch, &mut interrupts).await?;
        let mut narrowing = Narrowing::new(case, &reproducer.given(), &conclusion);
        narrowing.stopped = stop.as_ref().map(|(_, why)| why.clone());
        if let Some(smallest) = &conclusion.smallest {
            let is_certain = smallest.rate.is_none_or(|rate| rate.failed == rate.of);
            let attempts = if is_certain { 1 } else { smallest.passes };
            let command =
                reproducer.write(&smallest.job, &smallest.failure, smallest.wait, attempts)?;
            narrowing.command = Some(command);
            publish(&mut narrowing, &stored, &draft, &answers.join(&case.id))?;
        }
        answer(|out| match self.json {
            true => writeln!(out, "{}", serde_json::to_string_pretty(&narrowing)?),
            false => write!(out, "\n{}", narrowing.for_the_terminal()),
        })?;
        Ok(match stop {
            Some((exit, _)) => exit,
            None if narrowing.reproduced => Exit::Success,
            None => Exit::Failure,
        })
    }

    /// Also gives what stopped it before its end.
    async fn search(
        &self,
        run: &Run,
        reproducer: &Reproducer<'_>,
        scratch: &Utf8Path,
        interrupts: &mut Interrupts,
    ) -> anyhow::Result<(Conclusion, Option<(Exit, String)>)> {
        let goal = reproducer.goal()?;
        let Inputs { inventory, inventory_folder, revisions, builds, .. } = run.inputs();
        let inputs = Inputs { inventory, inventory_folder, revisions, builds, ..Inputs::default() };
        let given = Input::at(&reproducer.write_scenario(&goal.given, None, 1)?);
        let checked = Checked::load(&Inputs { scenarios: vec![given], ..inputs.clone() })?;
        let mut sites = Site::all(&checked.inventory);
        let trials = Trials {
            sites: &mut sites,
            scratch: scratch.to_owned(),
            count: 0,
            last_line: String::new(),
            reproducer,
            inputs,
        };
        let mut search = Search::new(goal, trials);
        let budget = humantime::format_duration(self.budget);
        let stop = match interrupts.unless(tokio::time::timeout(self.budget, search.run())).await {
            Ok(Ok(Ok(()))) => None,
            Ok(Ok(Err(error))) => Some((Exit::Incomplete, format!("{error:#}"))),
            Ok(Err(_)) => Some((Exit::Incomplete, format!("the budget of {budget} was spent"))),
            Err(signal) => Some((signal, "it was interrupted".into())),
        };
        let conclusion = search.conclusion();
        interrupts.leave(&sites).await;
        Ok((conclusion, stop))
    }
}

/// Moves the draft into its place. The stored answer names no path, so that the run can be moved.
fn publish(
    narrowing: &mut Narrowing,
    stored: &StoredCase,
    draft: &Utf8Path,
    folder: &Utf8Path,
) -> anyhow::Result<()> {
    fs::write(draft.join(narrow::FILE), serde_json::to_string_pretty(narrowing)? + "\n")?;
    drop(fs::remove_dir_all(folder));
    fs::rename(draft, folder).with_context(|| format!("cannot write {folder}"))?;
    let (scenario, inventory) = (folder.join(reproducer::SCENARIO), inventory_to_name(stored.run));
    // A branch may have moved on since.
    let pinned = stored.install().and_then(|install| {
        Some(format!("{}={}", install.name, install.built.as_ref()?.commit.as_ref()?))
    });
    narrowing.rerun = Some(run_command(&scenario, inventory.as_deref(), None, pinned.as_slice()));
    (narrowing.scenario, narrowing.script) =
        (Some(scenario), Some(folder.join(reproducer::SCRIPT)));
    Ok(())
}

/// The original, beside which the files that it names are found. Once that has changed, the run's copy,
/// if it can be read where it is.
fn inventory_to_name(run: &Run) -> Option<Utf8PathBuf> {
    let Inputs { inventory, inventory_folder, .. } = run.inputs();
    let Input { path, typed, .. } = inventory?;
    let original = inventory_folder.unwrap_or_default().join(typed.file_name()?);
    let has_changed = fs::read(&original).ok() != fs::read(&path).ok();
    Some(if has_changed && inventory::load(&path, path.parent()?).is_ok() {
        path
    } else {
        original
    })
}
