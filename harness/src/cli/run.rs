use std::num::NonZeroU32;
use std::time::Duration;

use camino::Utf8PathBuf;

use super::interrupts::Interrupts;
use super::progress::{Progress, say};
use super::selection::Selection;
use super::{Exit, complain};
use crate::config::inventory;
use crate::engine::{Event, Recording};
use crate::hosts::survey::HostSession;
use crate::model::{Input, Inputs, Repetition, WantedNodes};
use crate::plan::TooManyCases;
use crate::report::{self, summary};
use crate::store;
use crate::support::{script, values};

/// Run scenarios on the inventory's hosts, and write JUnit and JSON reports
#[derive(clap::Args)]
#[command(after_help = "Examples:
  harness run scenarios/knem.yaml
  harness run scenarios/osu.yaml -i lab.yaml --only mpi=mpich --out nightly
  harness run scenarios/knem.yaml --require transport=cma
  harness run --failed results/latest
  harness run scenarios/osu.yaml --repeat 5 --baseline results/last-release
  harness run scenarios/standard.yaml --baseline results/last-release --new-only

Exit codes: 0 passed, 1 a case failed, 2 bad input, 3 incomplete, 4 nothing ran, 130 and 143 interrupted")]
pub struct Run {
    #[arg(value_name = "SCENARIO", required_unless_present_any = ["resume", "failed"])]
    scenarios: Vec<Utf8PathBuf>,
    #[command(flatten)]
    selection: Selection,
    /// The run's folder [default: a new one under results/, linked from results/latest]
    #[arg(long, value_name = "DIR")]
    out: Option<Utf8PathBuf>,
    /// Attempts at each case, in place of the scenario's `repeat`
    #[arg(long, value_name = "N", value_parser = values::count)]
    repeat: Option<u32>,
    /// Repeat each case for this long, such as 8h, in place of the scenario's `duration`
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    duration: Option<Duration>,
    /// Stop repeating a case at its first failure; with no other limit, go on until then
    #[arg(long)]
    until_failure: bool,
    /// Run a cluster's cases on these of its nodes, such as n3,n4 or 'n[1-8]'
    #[arg(long, value_name = "LIST", conflicts_with = "resume")]
    nodes: Option<String>,
    /// Cases at once, on all hosts together [default: as many as the slots allow]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroU32>,
    /// Failures that this file lists do not fail the run
    #[arg(long, value_name = "FILE")]
    known: Option<Utf8PathBuf>,
    /// Compare with this earlier run, and fail a case that is confirmed to be slower
    #[arg(long, value_name = "RUN")]
    baseline: Option<Utf8PathBuf>,
    /// Exit 1 only for a failure that the baseline, or the base under a scenario's `compare`, does not have
    #[arg(long)]
    new_only: bool,
    /// Run only the cases that failed or were errors in this run; its own inputs serve unless scenarios are given
    #[arg(long, value_name = "RUN")]
    failed: Option<Utf8PathBuf>,
    /// Build every program and MPI again, whatever the hosts have cached
    #[arg(long, conflicts_with = "resume")]
    rebuild: bool,
    /// Take the newest packages for the installs that have `packages`, whatever the hosts have cached
    #[arg(long, conflicts_with = "resume")]
    refresh: bool,
    /// Run what an interrupted run left undone, into the same folder
    #[arg(long, value_name = "RUN", conflicts_with_all = ["scenarios", "inventory", "only", "require", "revision", "benchmarks", "shard", "out", "repeat", "duration", "until_failure", "known", "baseline", "new_only", "failed"])]
    resume: Option<Utf8PathBuf>,
}

impl Run {
    pub async fn execute(self) -> anyhow::Result<Exit> {
        let mut interrupts = Interrupts::catch()?;
        let recording = match &self.resume {
            Some(folder) => Recording::resumed(folder, self.jobs)?,
            None => Recording::fresh(self.inputs()?, self.out.as_deref(), self.jobs)?,
        };
        let mut sessions = HostSession::all(&recording.checked.inventory);
        let work = async {
            let progress = Progress::new();
            let listener = |event: Event| progress.listen(event);
            report::refresh_during(&recording.folder, recording.carry_out(&mut sessions, &listener))
                .await
        };
        let stopped = match interrupts.unless(work).await {
            Ok(outcome) => outcome.err().map(|error| {
                complain(&error);
                if error.is::<TooManyCases>() { Exit::BadInput } else { Exit::Incomplete }
            }),
            Err(signal) => Some(signal),
        };

        // The reports come first: a CI server that has sent SIGTERM will not wait for long.
        let folder = recording.folder.clone();
        let reports = tokio::task::spawn_blocking(move || report::write_all(&folder));
        let leaving = async {
            if stopped.is_some() {
                let _ = interrupts.unless(recording.account_for_interruption(&sessions)).await;
            }
            interrupts.leave(&sessions).await;
        };
        let (reports, ()) = tokio::join!(reports, leaving);
        let analysed = match reports? {
            Ok(analysed) => analysed,
            Err(error) => {
                complain(&error);
                return Ok(stopped.unwrap_or(Exit::Incomplete));
            }
        };
        say(&summary::of_run(&analysed)?);
        let run = &analysed.run;
        if !run.is_complete() && stopped != Some(Exit::BadInput) {
            say(&format!("To go on: harness run --resume {}", script::path(&run.folder)));
        }
        Ok(match (stopped, Exit::of_conclusion(analysed.conclusion())) {
            (None | Some(Exit::Incomplete), exit) => exit,
            (Some(exit), _) => exit,
        })
    }

    fn inputs(&self) -> anyhow::Result<Inputs> {
        let Self { repeat, duration, until_failure, .. } = *self;
        let nodes = self.nodes.as_deref().map_or(Ok(Vec::new()), inventory::names_in);
        let nodes = nodes.map_err(|why| anyhow::anyhow!("--nodes: {why}"))?;
        let inputs = Inputs {
            wanted_nodes: WantedNodes { nodes, ..WantedNodes::default() },
            repetition: Repetition { repeat, duration, until_failure },
            baseline: self.baseline.as_deref().map(|run| Input::at(&store::lasting_name(run))),
            refresh: self.refresh.then(|| jiff::Timestamp::now().as_millisecond()),
            rebuild: self.rebuild.then(|| jiff::Timestamp::now().as_millisecond()),
            new_only: self.new_only,
            known: self.known.as_deref().map(Input::at),
            ..self.selection.inputs(&self.scenarios)?
        };
        let Some(earlier) = &self.failed else { return Ok(inputs) };
        let has_own_inventory = self.selection.inventory.inventory.is_some();
        // `results/latest` will point to the new run by the time that the inputs are copied.
        let earlier = store::Run::open(&store::lasting_name(earlier))?;
        Ok(inputs.for_failures_of(&earlier, has_own_inventory))
    }
}
