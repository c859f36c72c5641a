use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::inputs::{Checked, Selection};
use super::{Exit, complain};
use crate::plan::{Case, Plan};
use crate::record::{self, Entry, Header, Journal, Verdict};
use crate::report::progress::{Progress, say};
use crate::report::text::counted;
use crate::report::{self, summary};
use crate::runner::{self, Event, Runner};
use crate::spelling;
use crate::survey::{self, Site};

/// How far `junit.xml` and `run.json` may lag behind the journal.
const REFRESH: Duration = Duration::from_secs(2);

/// Run scenarios on the inventory's hosts, and write JUnit and JSON reports
#[derive(clap::Args)]
#[command(after_help = "Examples:
  harness run scenarios/knem.yaml
  harness run scenarios/osu.yaml -i lab.yaml --only mpi=mpich --require transport=cma --out results/nightly
  harness run --failed results/latest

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
    #[arg(long, value_name = "N", value_parser = spelling::count)]
    repeat: Option<u32>,
    /// Stop repeating a case at its first failure; without a number of attempts, go on until then
    #[arg(long)]
    until_failure: bool,
    /// Cases at once, on all hosts together [default: as many as the slots allow]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroU32>,
    /// Run only the cases that failed or were errors in this run; its own inputs serve unless scenarios are given
    #[arg(long, value_name = "RUN")]
    failed: Option<Utf8PathBuf>,
    /// Run what an interrupted run left undone, into the same folder
    #[arg(long, value_name = "RUN", conflicts_with_all = ["scenarios", "inventory", "only", "require", "out", "repeat", "until_failure", "failed"])]
    resume: Option<Utf8PathBuf>,
}

/// A run that has its inputs checked and its folder claimed.
struct Started {
    checked: Checked,
    folder: Utf8PathBuf,
    journal: RefCell<Journal>,
    options: runner::Options,
    /// When resuming: the cases that have yet to finish.
    undone: Option<HashSet<String>>,
}

impl Run {
    pub async fn execute(self) -> anyhow::Result<Exit> {
        let (mut interrupt, mut terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let started = match &self.resume {
            Some(folder) => self.resumed(folder)?,
            None => self.fresh()?,
        };
        let mut sites = Site::all(&started.checked.inventory);
        let stopped = tokio::select! {
            outcome = started.carry_out(&mut sites) => outcome.err().map(|error| {
                complain(&error);
                if error.is::<crate::plan::TooManyCases>() { Exit::BadInput } else { Exit::Incomplete }
            }),
            _ = interrupt.recv() => Some(Exit::Interrupted),
            _ = terminate.recv() => Some(Exit::Terminated),
        };

        // The reports come first: a CI server that has sent SIGTERM will not wait for long.
        let folder = started.folder.clone();
        let reports = tokio::task::spawn_blocking(move || report::write_all(&folder));
        let leaving = async {
            tokio::select! {
                () = survey::leave(&sites) => {}
                _ = interrupt.recv() => {}
            }
        };
        let (reports, ()) = tokio::join!(reports, leaving);
        let run = match reports? {
            Ok(run) => run,
            Err(error) => {
                complain(&error);
                return Ok(stopped.unwrap_or(Exit::Incomplete));
            }
        };
        say(&summary::of_run(&run)?);
        if !run.is_complete() && stopped != Some(Exit::BadInput) {
            say(&format!(
                "To go on: harness run --resume {}",
                crate::script::quote(run.folder.as_str())
            ));
        }
        Ok(match (stopped, Exit::of_run(&run)) {
            (None | Some(Exit::Incomplete), exit) => exit,
            (Some(exit), _) => exit,
        })
    }

    fn fresh(&self) -> anyhow::Result<Started> {
        let earlier = self.failed.as_deref().map(record::Run::open).transpose()?;
        let mut inputs = self.selection.inputs(&self.scenarios)?;
        (inputs.repeat, inputs.until_failure) = (self.repeat, self.until_failure);
        if let Some(earlier) = &earlier {
            inputs = inputs.for_failures_of(earlier, self.selection.inventory.inventory.is_some());
        }
        let checked = Checked::load(&inputs)?;
        for (input, scenario) in inputs.scenarios.iter_mut().zip(&checked.scenarios) {
            (input.name, input.description) = (scenario.name.clone(), scenario.description.clone());
        }
        let folder = record::new_folder(self.out.as_deref())?;
        inputs.store(&folder, &checked.sources())?;
        let header = Header {
            format: record::FORMAT,
            harness: env!("CARGO_PKG_VERSION").into(),
            started: Timestamp::now(),
            inputs,
        };
        let journal = RefCell::new(Journal::create(&folder, &header)?);
        Ok(Started { options: self.options(&header), checked, folder, journal, undone: None })
    }

    fn resumed(&self, folder: &Utf8Path) -> anyhow::Result<Started> {
        let (journal, run) = Journal::reopen(folder)?;
        let undone =
            run.verdicts().filter(|(_, _, pending)| *pending).map(|(id, _, _)| id.to_owned());
        Ok(Started {
            checked: Checked::load(&run.inputs())?,
            folder: folder.to_owned(),
            journal: RefCell::new(journal),
            options: self.options(&run.header),
            undone: run.was_planned.then(|| undone.collect()),
        })
    }

    fn options(&self, header: &Header) -> runner::Options {
        runner::Options {
            jobs: self.jobs,
            run_id: header.started.as_microsecond(),
            resumed: self.resume.is_some(),
            repeat: header.inputs.repeat,
            until_failure: header.inputs.until_failure,
        }
    }
}

impl Started {
    async fn carry_out(&self, sites: &mut [Site]) -> anyhow::Result<()> {
        report::write_all(&self.folder)?;
        let plan = self.checked.plan(sites).await?;
        let cases: Vec<&Case> = plan
            .cases
            .iter()
            .filter(|case| self.undone.as_ref().is_none_or(|undone| undone.contains(&case.id)))
            .collect();
        self.enter_plan(sites, &cases)?;
        let to_run = cases.iter().filter(|case| case.work().is_some()).count();
        say(&format!("Running {to_run} of {}", counted(cases.len(), "case")));

        let progress = Progress::new(to_run);
        let (is_stale, unwritable, error) =
            (Cell::new(true), CancellationToken::new(), RefCell::new(Ok(())));
        let listener = |event: Event| {
            if let Event::Failing(result) | Event::Finished(result) = &event {
                is_stale.set(true);
                if let Err(failure) = self.journal.borrow_mut().append([Entry::Case(result)]) {
                    *error.borrow_mut() = Err(failure);
                    unwritable.cancel();
                }
            }
            progress.listen(&event);
        };
        let runner = Runner::new(sites, &self.folder, self.options);
        tokio::select! {
            biased;
            () = unwritable.cancelled() => {}
            () = runner.run(cases.into_iter(), &listener) => {}
            () = self.keep_reports_fresh(&is_stale) => {}
        }
        error.into_inner()?;
        self.enforce_requirements(&plan)?;
        self.journal.borrow_mut().append([Entry::Finished(Timestamp::now())])
    }

    fn enter_plan(&self, sites: &[Site], cases: &[&Case]) -> anyhow::Result<()> {
        let mut journal = self.journal.borrow_mut();
        // On resuming, a host that is down now must not erase what was known of it.
        let hosts = sites
            .iter()
            .flat_map(|site| &site.facts)
            .filter(|host| self.undone.is_none() || host.error.is_none());
        journal.append(hosts.map(Entry::Host))?;
        for batch in cases.chunks(1000) {
            let results = batch.iter().map(|case| case.result()).map(|result| {
                // A case whose host is still down can be resumed once more.
                let pending =
                    result.pending || (self.undone.is_some() && result.verdict == Verdict::Error);
                record::CaseResult { pending, ..result }
            });
            journal.append(results.collect::<Vec<_>>().iter().map(Entry::Case))?;
        }
        journal.append([Entry::Planned(Timestamp::now())])
    }

    /// Never ends. A large run is rewritten less often, so that this costs a tenth of the time at most.
    async fn keep_reports_fresh(&self, is_stale: &Cell<bool>) {
        loop {
            let started = Instant::now();
            if is_stale.replace(false) {
                let folder = self.folder.clone();
                drop(tokio::task::spawn_blocking(move || report::write_all(&folder)).await);
            }
            tokio::time::sleep(REFRESH.max(9 * started.elapsed())).await;
        }
    }

    /// A case may find only while running that it has to skip.
    fn enforce_requirements(&self, plan: &Plan) -> anyhow::Result<()> {
        if plan.requirements.is_empty() {
            return Ok(());
        }
        let run = record::Run::open(&self.folder)?;
        let skipped: HashSet<_> = run
            .verdicts()
            .filter(|(_, verdict, _)| *verdict == Verdict::Skipped)
            .map(|(id, _, _)| id)
            .collect();
        for requirement in &plan.requirements {
            let matching = || plan.cases.iter().filter(|case| requirement.matches(case));
            if matching().all(|case| skipped.contains(case.id.as_str())) {
                for result in matching().filter_map(|case| run.case(&case.id).transpose()) {
                    self.journal.borrow_mut().append([Entry::Case(&requirement.fail(result?))])?;
                }
            }
        }
        Ok(())
    }
}
