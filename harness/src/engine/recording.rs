//! Takes checked inputs through every stage into a run's folder. `run` does this once; `narrow` and
//! `bisect` do it for each of their trials, on hosts that stay connected.

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use tokio_util::sync::CancellationToken;

use super::inputs::CheckedInputs;
use super::runner::{self, AttemptLog, CaseEvent, PerfChecks, Runner};
use super::{Event, Listener, builds, closing};
use crate::compare::baseline::Baseline;
use crate::config::scenario::NODE_GROUP;
use crate::diagnosis::signature;
use crate::diagnosis::verdict::Judgement;
use crate::hosts::survey::{BuildMode, HostSession};
use crate::model::{CaseResult, FORMAT, Input, Inputs, Verdict};
use crate::plan::{Case, Plan};
use crate::scrub::Mask;
use crate::store::{self, Entry, Header, Journal, UnclearedAttempts};

/// Where a run's folder keeps its copy of the baseline's journal.
const BASELINE: &str = "inputs/baseline";
/// A scheduler kills its job soon after its signal.
const ACCOUNTING_LIMIT: Duration = Duration::from_secs(20);

/// A run that has its inputs checked and its folder claimed.
pub struct Recording {
    pub checked: CheckedInputs,
    pub folder: Utf8PathBuf,
    journal: RefCell<Journal>,
    options: runner::Options,
    baseline: Option<Baseline>,
    is_trial: bool,
    is_partial: bool,
    /// When resuming: the cases that have yet to finish.
    undone: Option<HashSet<String>>,
    /// When resuming: the verdicts of the others.
    settled: HashMap<String, Verdict>,
    uncleared: UnclearedAttempts,
    plan: OnceCell<Plan>,
}

fn options(header: &Header, jobs: Option<NonZeroU32>, resumed: bool) -> runner::Options {
    let run_id = header.started.as_microsecond();
    let Inputs { repetition, rebuild, ref wanted_nodes, .. } = header.inputs;
    runner::Options {
        jobs,
        run_id,
        resumed,
        repetition,
        rebuild,
        wanted_nodes: wanted_nodes.clone(),
        spreads: true,
    }
}

fn checked_baseline(input: &Input) -> Result<Baseline> {
    let baseline = Baseline::open(&input.path, input.typed.as_str())?;
    ensure!(baseline.has_results(), "no case ran in {}, so it cannot be a baseline", input.typed);
    Ok(baseline)
}

impl Recording {
    /// Starts a new run in `out`, or else in a new folder under `results/`.
    pub fn fresh(
        mut inputs: Inputs,
        out: Option<&Utf8Path>,
        jobs: Option<NonZeroU32>,
    ) -> Result<Self> {
        let checked = CheckedInputs::load(&inputs)?;
        checked.check_nodes(&inputs.wanted_nodes.nodes)?;
        for (input, scenario) in inputs.scenarios.iter_mut().zip(&checked.scenarios) {
            (input.name, input.description) = (scenario.name.clone(), scenario.description.clone());
            input.margins = scenario.compare.margins;
            input.has_sides = scenario.compare.sides.is_some();
        }
        let has_base = inputs.baseline.is_some() || inputs.scenarios.iter().any(|it| it.has_sides);
        ensure!(
            has_base || !inputs.new_only,
            "--new-only needs a base: give --baseline RUN, or name two installs under a scenario's `compare`"
        );
        let baseline = inputs.baseline.as_ref().map(checked_baseline).transpose()?;
        let folder = store::new_folder(out)?;
        if let Some((input, baseline)) = inputs.baseline.as_mut().zip(baseline.as_ref()) {
            input.stored = BASELINE.into();
            baseline.run.copy_journal(&folder.join(BASELINE))?;
        }
        inputs.store(&folder, &checked.sources())?;
        inputs.store_benchmarks(&folder, &checked.benchmark_files())?;
        let harness = env!("CARGO_PKG_VERSION").into();
        let header = Header { format: FORMAT, harness, started: Timestamp::now(), inputs };
        let journal = RefCell::new(Journal::create(&folder, &header)?);
        Ok(Self {
            options: options(&header, jobs, false),
            is_trial: false,
            is_partial: header.inputs.is_partial(),
            undone: None,
            settled: HashMap::new(),
            uncleared: UnclearedAttempts::new(),
            plan: OnceCell::new(),
            checked,
            folder,
            journal,
            baseline,
        })
    }

    /// A run that compares nothing, for `narrow` and `bisect`. The hosts keep their facts from one trial
    /// to the next, so a later trial must ask for no program or word size that the first did not.
    pub fn trial(inputs: Inputs, folder: &Utf8Path) -> Result<Self> {
        let mut recording =
            Self::fresh(Inputs { baseline: None, new_only: false, ..inputs }, Some(folder), None)?;
        // Trials are compared with each other, and a fault may show on one node only.
        (recording.is_trial, recording.options.spreads) = (true, false);
        for scenario in recording.checked.scenarios.iter_mut().filter_map(Arc::get_mut) {
            scenario.compare.sides = None;
        }
        Ok(recording)
    }

    pub fn resumed(folder: &Utf8Path, jobs: Option<NonZeroU32>) -> Result<Self> {
        let (journal, run) = Journal::reopen(folder)?;
        let (undone, settled): (Vec<_>, Vec<_>) = run.outcomes().partition(|(_, it)| it.pending);
        // With `every_node`, the cases that are left must test the nodes that are left, whatever is granted now.
        let mut inputs = run.inputs();
        for (id, _) in &undone {
            let case = run
                .case(id)?
                .filter(|it| it.params.contains_key(NODE_GROUP) && !it.hosts.is_empty());
            inputs.wanted_nodes.failed_on.extend(case.map(|case| (case.id, case.hosts)));
        }
        Ok(Self {
            checked: CheckedInputs::load(&inputs)?,
            folder: folder.to_owned(),
            journal: RefCell::new(journal),
            // A release that entered no attempts has left its records of them on the first nodes.
            options: runner::Options {
                spreads: run.has_attempts || !run.was_planned,
                wanted_nodes: inputs.wanted_nodes,
                ..options(&run.header, jobs, true)
            },
            baseline: Baseline::of(&run)?,
            is_trial: false,
            is_partial: run.header.inputs.is_partial(),
            undone: run.was_planned.then(|| undone.iter().map(|it| it.0.to_owned()).collect()),
            settled: settled.iter().map(|(id, it)| (id.to_string(), it.verdict)).collect(),
            uncleared: run.uncleared,
            plan: OnceCell::new(),
        })
    }

    /// Surveys the hosts that have not been surveyed yet, plans, and runs the cases.
    pub async fn carry_out(
        &self,
        sessions: &mut [HostSession],
        listener: Listener<'_>,
    ) -> Result<()> {
        let plan = self.checked.plan(sessions, BuildMode::Build, listener).await?;
        let (plan, sessions) = (self.plan.get_or_init(|| plan), &*sessions);
        let is_due = |case: &&Case| self.undone.as_ref().is_none_or(|ids| ids.contains(&case.id));
        let cases: Vec<&Case> = plan.cases.iter().filter(is_due).collect();
        let mask = Arc::new(mask(sessions, plan));
        builds::store_logs(&cases, &self.folder, &mask)?;
        self.enter_plan(sessions, &cases, &mask)?;
        listener(Event::Planned(&cases));
        let (unwritable, error) = (CancellationToken::new(), RefCell::new(Ok(())));
        let append = |entry: Entry| {
            let Err(failure) = self.journal.borrow_mut().append([entry]) else { return true };
            if !unwritable.is_cancelled() {
                *error.borrow_mut() = Err(failure);
                unwritable.cancel();
            }
            false
        };
        let record = |mut event: CaseEvent| {
            if let CaseEvent::Interim(case, result) | CaseEvent::Finished(case, result) = &mut event
            {
                self.prepare_entry(case, result, &mask);
                // If the journal cannot be written, the listener still hears of a failure, but of no other result.
                if !append(Entry::Case(result)) && !result.verdict.is_failure() {
                    return;
                }
            }
            listener(match event {
                CaseEvent::Note(note) => {
                    append(Entry::Note(note));
                    Event::Notice(note)
                }
                CaseEvent::Started(case) => Event::CaseStarted(case),
                CaseEvent::Interim(_, result) => Event::CaseProgressed(result),
                CaseEvent::Finished(_, result) => Event::CaseFinished(result),
            });
        };
        let append_attempt = |attempt: &store::AttemptEntry| append(Entry::Attempt(attempt));
        let runner = Runner::new(
            (&self.checked.inventory, sessions),
            &self.folder,
            &self.options,
            self.perf_checks(plan)?,
            Arc::clone(&mask),
            AttemptLog { uncleared: &self.uncleared, append: &append_attempt },
        );
        let others = plan.cases.iter().filter(|case| !is_due(case));
        let settled: Vec<_> =
            others.filter_map(|case| Some((case, *self.settled.get(&case.id)?))).collect();
        tokio::select! {
            biased;
            () = unwritable.cancelled() => {}
            () = runner.run(&cases, &settled, &record) => {}
        }
        error.into_inner()?;
        self.close(plan)
    }

    /// After [`Self::carry_out`] was dropped, asks a scheduler's nodes what became of the attempts that it stopped. A
    /// resumed run may get other nodes, and could not ask. What is not learned here stays in doubt.
    pub async fn account_for_interruption(&self, sessions: &[HostSession]) {
        let has_nodes = self.checked.inventory.clusters.iter().any(|it| it.batch.is_some());
        let (Some(plan), true) = (self.plan.get(), has_nodes) else { return };
        let Ok(run) = store::Run::open(&self.folder) else { return };
        let append = |attempt: &store::AttemptEntry| {
            self.journal.borrow_mut().append([Entry::Attempt(attempt)]).is_ok()
        };
        let mask = Arc::new(mask(sessions, plan));
        let options = runner::Options { resumed: false, ..self.options.clone() };
        let runner = Runner::new(
            (&self.checked.inventory, sessions),
            &self.folder,
            &options,
            PerfChecks::default(),
            Arc::clone(&mask),
            AttemptLog { uncleared: &run.uncleared, append: &append },
        );
        let enter_failure = |case: &Case, mut result| {
            self.prepare_entry(case, &mut result, &mask);
            drop(self.journal.borrow_mut().append([Entry::Case(&result)]));
        };
        let accounting = runner.account_for_interruption(&plan.cases, &enter_failure);
        drop(tokio::time::timeout(ACCOUNTING_LIMIT, accounting).await);
    }

    fn prepare_entry(&self, case: &Case, result: &mut CaseResult, mask: &Mask) {
        mask.case(result);
        let today = TimeZone::UTC.to_datetime(Timestamp::now()).date();
        self.checked.known.explain(&case.subject(), result, today);
    }

    /// A case's first entry in the journal. It is also the last, if the case is not runnable.
    fn planned(&self, case: &Case, mask: &Mask) -> CaseResult {
        let mut result = case.result();
        if result.verdict.is_failure() {
            result.signature.get_or_insert_with(|| signature::of_job("plan"));
        }
        let wanted = self.options.wanted_nodes.of([&case.id].into_iter());
        let has_a_choice = case.work().is_some_and(|work| work.alternatives.is_some());
        match case.scenario.place.every_node {
            true if !wanted.is_empty() => result.hosts = wanted.to_vec(),
            // Its nodes are chosen when its turn comes.
            false if has_a_choice => result.hosts.clear(),
            _ => {}
        }
        let uncleared = self.uncleared.get(&case.id);
        if uncleared.is_some() && result.verdict == Verdict::Skipped {
            let why = "an earlier try is not accounted for, and the case can no longer run";
            let error = Judgement::new(Verdict::Error, format!("{why}: {}", result.reason));
            result = result.with_checks([error]);
        }
        if self.undone.is_some() && result.verdict == Verdict::Error {
            // A case whose host is still down can be resumed once more.
            result.pending = true;
            result.cut_off_failure = uncleared.into_iter().flatten().any(|it| it.has_failed());
        }
        self.prepare_entry(case, &mut result, mask);
        result
    }

    fn perf_checks<'a>(&'a self, plan: &'a Plan) -> Result<PerfChecks<'a>> {
        match &self.baseline {
            _ if self.is_trial => Ok(PerfChecks::default()),
            Some(baseline) => {
                PerfChecks::new(plan, Some((baseline, store::Run::open(&self.folder)?)))
            }
            None => PerfChecks::new(plan, None),
        }
    }

    fn enter_plan(&self, sessions: &[HostSession], cases: &[&Case], mask: &Mask) -> Result<()> {
        let mut journal = self.journal.borrow_mut();
        // On resuming, a host that is down now must not erase what was known of it.
        let hosts = sessions.iter().flat_map(|session| &session.facts);
        let hosts = hosts.filter(|host| self.undone.is_none() || host.error.is_none());
        let hosts = hosts.map(|host| mask.host(host).into_stored()).collect::<Vec<_>>();
        journal.append(hosts.iter().map(Entry::Host))?;
        for batch in cases.chunks(1000) {
            let results = batch.iter().map(|case| self.planned(case, mask));
            journal.append(results.collect::<Vec<_>>().iter().map(Entry::Case))?;
        }
        if cases.iter().any(|case| case.work().is_some_and(|work| work.timed)) {
            journal
                .append(runner::disturbances::note_on_a_stand_in().as_deref().map(Entry::Note))?;
        }
        journal.append([Entry::Planned(Timestamp::now())])
    }

    fn close(&self, plan: &Plan) -> Result<()> {
        let (mut journal, folder) = (self.journal.borrow_mut(), &self.folder);
        journal.append(closing::unmet_requirements(plan, folder)?.iter().map(Entry::Case))?;
        for scenario in self.checked.scenarios.iter().filter(|_| !self.is_trial && !self.is_partial)
        {
            let errors = closing::unmatched_limits(scenario, plan, folder)?;
            journal.append(errors.iter().map(Entry::Case))?;
        }
        let notes = closing::stale_issues(&self.checked.known, plan, folder)?;
        journal.append(notes.iter().map(|note| Entry::Note(note)))?;
        journal.append([Entry::Finished(Timestamp::now())])
    }
}

/// Masks the secrets in the controller's variables, and in those that the user's files give to the hosts.
fn mask(sessions: &[HostSession], plan: &Plan) -> Mask {
    let own = std::env::vars_os();
    let own = own.filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let installs = sessions.iter().flat_map(|session| session.entry.installs.iter().flatten());
    let of_cases = plan.cases.iter().filter_map(Case::work).flat_map(|work| &work.env);
    let own = own.collect::<Vec<_>>();
    Mask::of(own.iter().chain(installs.flat_map(|install| &install.env)).chain(of_cases))
}
