//! One case: its attempts, and what is done when a host is lost in the middle of one.
//!
//! The larger steps are boxed, so that the thousands of cases which wait for a slot on many hosts stay small.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Instant;

use futures_util::future::try_join_all;
use itertools::Itertools;
use tracing::warn;

use super::attempt::Attempt;
use super::cut_off::{CutOff, CutOffJob, Doubt};
use super::files::{self, CaseFiles};
use super::series::Series;
use super::slots::Permits;
use super::{AttemptError, CaseEvent, Result, Runner};
use crate::diagnosis::signature;
use crate::hosts::remote::{self, Connection, Job};
use crate::hosts::survey::{HostSession, build_log};
use crate::model::{CaseResult, Verdict};
use crate::plan::{Case, Executable, Work};
use crate::programs::MOST_SAMPLES;
use crate::store::AttemptState;
use crate::support::script::Script;

const MOST_RETRIES: usize = 3;
/// Further attempts at a case that looks too slow: enough to show it at one size of a large run.
const FEWEST_AGAIN: u32 = 7;

/// A case while it runs.
pub struct CaseRun<'a> {
    pub runner: &'a Runner<'a>,
    pub case: &'a Case,
    pub work: &'a Work,
    pub series: Series,
    pub cut_off: CutOff,
    /// Notes on the attempts that were cut off.
    pub notes: Vec<String>,
    /// How often a connection was lost.
    losses: usize,
}

/// Hosts that are connected and have the case's programs.
pub struct ReadyHosts {
    connections: Vec<Arc<Connection>>,
    shim: Option<String>,
    /// The id of a job whose folder was made while the case waited for its slots.
    opened: Cell<Option<String>>,
}

/// An attempt that has no verdict of its own.
pub struct Interruption {
    error: AttemptError,
    /// The job's id, once it may have started, with each node's boot id at that time.
    job: Option<(String, Vec<Option<String>>)>,
}

impl ReadyHosts {
    /// A host that was lost while the case waited may have lost its programs too.
    pub fn is_stale(&self) -> bool {
        self.connections.iter().any(|connection| connection.loss().is_some())
    }
}

impl<'a> CaseRun<'a> {
    pub fn new(runner: &'a Runner<'a>, case: &'a Case, work: &'a Work) -> Self {
        let repetition = runner.options.repetition.or(case.scenario.repetition);
        let files = CaseFiles::new(runner.folder, &case.id, &runner.mask);
        Self {
            runner,
            case,
            work,
            series: Series::new(case.result(), repetition, files, case.scenario.cores.size),
            cut_off: CutOff::before_resuming(runner, case),
            notes: Vec::new(),
            losses: 0,
        }
    }

    /// One failing attempt fails the case. What looks too slow is measured again first.
    pub async fn run(mut self, listener: &impl Fn(CaseEvent)) {
        let (perf_checks, case) = (&self.runner.perf_checks, self.case);
        self.make_all_attempts(listener).await;
        let mut result = perf_checks.apply(case, self.result());
        let is_suspected = result.timing.as_ref().is_some_and(|it| it.looks_slower);
        if is_suspected || result.verdict == Verdict::Regressed {
            // The new attempts outnumber the old, so that the old ones alone cannot fail the case.
            let more = (self.series.counted() + 1).clamp(FEWEST_AGAIN, MOST_SAMPLES as u32);
            self.series.at_least = self.series.counted() + more;
            self.make_all_attempts(listener).await;
            result = perf_checks.apply(case, self.result());
        }
        if result.not_in_install {
            let loss = Box::pin(perf_checks.bindings.loss(self.runner, case, &result.reason)).await;
            result = result.with_checks(loss);
        }
        result.pending = result.verdict == Verdict::Error && self.lost_allocation().await.is_some();
        listener(CaseEvent::Finished(case, &mut result));
    }

    /// A sentence, if the case is an error and its allocation has ended. It can then be resumed in another.
    pub async fn lost_allocation(&self) -> Option<String> {
        match self.series.latest().verdict {
            Verdict::Error => self.sessions()[0].allocation_ending().await,
            _ => None,
        }
    }

    pub async fn make_all_attempts(&mut self, listener: &impl Fn(CaseEvent)) {
        while !self.series.is_over() {
            let Err(interruption) = self.make_attempts(listener).await else { continue };
            self.go_on_after(interruption).await;
        }
    }

    /// Recovers from an interruption, or else ends the series with an error.
    pub async fn go_on_after(&mut self, interruption: Interruption) {
        if let Err(error) = Box::pin(self.recover(interruption)).await {
            self.series.add(self.result_of(&error));
            self.series.is_given_up = true;
        }
    }

    pub fn result(&self) -> CaseResult {
        let mut result = self.series.result();
        result.notes.extend(self.notes.iter().cloned());
        // A suite that has listed its tests was built then.
        let was_listed = self.work.program.suite.as_ref().is_some_and(|it| it.listed().is_none());
        result.notes.extend(self.runner.builds.caveat(self.work).filter(|_| !was_listed));
        result.notes.extend(self.runner.builds.unbuilt_part(self.work));
        result.evidence.extend(self.cut_off.evidence.iter().cloned());
        result.cut_off_failure =
            result.verdict == Verdict::Error && self.cut_off.doubt == Some(Doubt::Failed);
        result
    }

    async fn make_attempts(&mut self, listener: &impl Fn(CaseEvent)) -> Result<(), Interruption> {
        let ready = self.get_ready().await?;
        if self.series.is_over() {
            return Ok(());
        }
        if let [connection] = &ready.connections[..] {
            ready.opened.set(Some(Job::open_ahead(connection, self.work.request.ranks)));
        }
        let mut turn = Some(self.runner.slots.for_case(self.work).await);
        listener(CaseEvent::Started(self.case));
        while !self.series.is_over() && !ready.is_stale() {
            self.series.disturbances.pause().await;
            // A timed attempt keeps its slots, since it may have to be repeated.
            let is_last = self.series.is_at_its_last() && !self.work.timed;
            self.attempt(&ready, turn.take_if(|_| is_last), listener).await?;
        }
        Ok(())
    }

    /// A build takes a slot, so this must come before the case takes its own.
    pub async fn get_ready(&mut self) -> Result<ReadyHosts, Interruption> {
        let before_the_job = |error| Interruption { error, job: None };
        let connections = self.connections().await.map_err(|error| before_the_job(error.into()))?;
        Box::pin(self.account_for_cut_off(&connections)).await.map_err(before_the_job)?;
        let mut shim = self.provide().await;
        if let Err(AttemptError::Remote(remote::Error::Refused(_))) = shim {
            // Another case may have filled the disk.
            drop(self.make_room(&connections).await);
            shim = self.provide().await;
        }
        Ok(ReadyHosts { opened: Cell::default(), shim: shim.map_err(before_the_job)?, connections })
    }

    /// Gives the shim's path within the work directory, if there is one.
    async fn provide(&self) -> Result<Option<String>> {
        let Runner { builds, locks, .. } = self.runner;
        let shim = builds.provide(self.work).await?;
        if let (Some(suite), Executable::Built { recipe, .. }) =
            (&self.case.in_suite, &*self.work.executable)
        {
            let turn = locks.named(format!("make {} {}", recipe.host, recipe.key));
            Box::pin(builds.provide_test(self.work, suite, &turn)).await?;
        }
        Ok(shim)
    }

    /// Makes one attempt. The slots in `turn` are released as soon as the job's ranks have ended.
    pub async fn attempt(
        &mut self,
        ready: &ReadyHosts,
        turn: Option<Permits<'a>>,
        listener: &impl Fn(CaseEvent),
    ) -> Result<(), Interruption> {
        let ReadyHosts { connections, shim, opened } = ready;
        let attempt = self.next_attempt(shim.as_deref(), turn);
        let mut id = opened.take().unwrap_or_else(Job::fresh_id);
        let mut disk = self.runner.slots.for_files(self.work, false).await;
        let mut outcome = self.carry_out(&attempt, connections, &id, listener).await;
        if let Err(AttemptError::NotStarted(_)) = outcome {
            // Another case may have filled the disk.
            drop(disk);
            (disk, id) = (self.make_room(connections).await, Job::fresh_id());
            outcome = self.carry_out(&attempt, connections, &id, listener).await;
        }
        if let Err(AttemptError::NotStarted(why)) = &mut outcome
            && let Some(full) = attempt.full_disk(connections.iter().map(Arc::as_ref)).await
        {
            *why = full;
        }
        if !matches!(outcome, Ok(verdict) if verdict != Verdict::Error) {
            // This case may have filled the disk, and the next one starts when the slots are released.
            await_removals(connections).await;
        }
        drop(disk);
        let boots = connections.iter().map(|connection| connection.boot_id.clone());
        outcome.map(drop).map_err(|error| Interruption { error, job: Some((id, boots.collect())) })
    }

    pub fn next_attempt<'b>(&self, shim: Option<&'b str>, turn: Option<Permits<'b>>) -> Attempt<'b>
    where
        'a: 'b,
    {
        let doubt = if self.series.has_failed() { None } else { self.cut_off.doubt };
        Attempt {
            runner: self.runner,
            case: self.case,
            work: self.work,
            sessions: self.sessions(),
            files: self.series.files_for_the_next(),
            keeps_a_pass: !self.series.has_failed(),
            turn: Cell::new(turn),
            cut_off_try: doubt.map(|doubt| doubt.to_string()),
            shim,
        }
    }

    /// The journal records the attempt before the hosts start it, and its outcome before they delete their records.
    async fn carry_out(
        &mut self,
        attempt: &Attempt<'_>,
        connections: &[Arc<Connection>],
        id: &str,
        listener: &impl Fn(CaseEvent),
    ) -> Result<Verdict> {
        self.runner.enter_attempt(self.case, id, AttemptState::Began).await;
        let started = Instant::now();
        let mut jobs = connections.iter().map(|host| Job::new(host, id.to_owned())).collect_vec();
        let outcome = match Box::pin(attempt.launch(&mut jobs)).await {
            Ok(()) => Box::pin(attempt.conclude(&jobs, self.case.blank_result())).await,
            Err(error) => Err(error),
        };
        self.series.spent += started.elapsed();
        let outcome = outcome.map(|result| {
            let verdict = result.verdict;
            self.series.add(result);
            verdict
        });
        if let Some(mut result) = self.series.interim_result() {
            listener(CaseEvent::Interim(self.case, &mut result));
        }
        let state = match &outcome {
            Ok(verdict) if verdict.is_failure() => Some(AttemptState::Failed),
            // An error clears nothing. It ends the case, and a resumed run would find no record of it.
            Ok(Verdict::Error) => None,
            Ok(_) | Err(AttemptError::NotStarted(_)) => Some(AttemptState::Cleared),
            Err(_) => return outcome,
        };
        if let Some(state) = state {
            self.runner.enter_attempt(self.case, id, state).await;
        }
        jobs.iter_mut().for_each(|job| job.is_released = true);
        outcome
    }

    /// Waits until the files of all other attempts are gone from the hosts, and keeps new ones out.
    async fn make_room(&self, connections: &[Arc<Connection>]) -> Permits<'a> {
        let disk = self.runner.slots.for_files(self.work, true).await;
        await_removals(connections).await;
        disk
    }

    async fn connections(&self) -> Result<Vec<Arc<Connection>>, remote::Error> {
        try_join_all(self.sessions().into_iter().map(HostSession::connection)).await
    }

    /// One session for each machine, although an inventory may reach a machine by two names.
    pub fn sessions(&self) -> Vec<&'a HostSession> {
        let sessions = self.work.nodes.iter().map(|node| &self.runner.sessions[node.host]);
        sessions
            .unique_by(|session| session.facts.as_ref().map(|facts| (&facts.boot_id, &facts.node)))
            .collect()
    }

    /// Fails unless the case may go on, which it may only after a lost connection.
    async fn recover(&mut self, interruption: Interruption) -> Result<()> {
        let Interruption { error, job } = interruption;
        let AttemptError::Remote(remote::Error::Lost(loss)) = &error else {
            if job.is_some() {
                // The case ends as an error either way, but a sign-off must know of a failure.
                let hosts = self.connections().await.unwrap_or_default();
                drop(self.ask_for_a_failure(&hosts).await);
            }
            return Err(error);
        };
        warn!(loss, "a connection was lost");
        let refuse =
            |why: &str| AttemptError::Remote(remote::Error::Lost(format!("{why} ({loss})")));
        let hosts = self.connections().await?;
        if let Some((id, boots)) = job {
            for ((session, host), boot) in self.sessions().into_iter().zip(&hosts).zip(boots) {
                if host.boot_id != boot {
                    let name = &session.entry.name;
                    let why =
                        format!("{name} rebooted during this case, which may have caused that");
                    return Err(refuse(&why));
                }
            }
            self.cut_off.jobs.push(CutOffJob { id, is_old: false });
        }
        self.losses += 1;
        if self.losses > MOST_RETRIES {
            // This ends the job that the lost login has left.
            drop(self.account_for_cut_off(&hosts).await);
            return Err(refuse("the connection was lost on every try"));
        }
        self.notes.push(format!("tried again after a connection was lost: {loss}"));
        Ok(())
    }

    fn result_of(&self, error: &AttemptError) -> CaseResult {
        let blank = self.case.blank_result();
        let reason = error.to_string();
        let log = match *error {
            AttemptError::Build(ref log) => log,
            AttemptError::Untestable { not_in_install, .. } => {
                return CaseResult { verdict: Verdict::Skipped, reason, not_in_install, ..blank };
            }
            _ => return CaseResult { verdict: Verdict::Error, reason, ..blank },
        };
        let stored = self.series.files_for_the_next().write_log("build.log", log);
        // The script that tests a package ends with what it makes of the compiler's error.
        let conclusion = log.lines().next_back().filter(|_| self.work.program.tests_the_package());
        let error = match *self.work.executable {
            Executable::Unbuilt(_) => build_log::complaint(log),
            _ => build_log::compiler_error(log),
        };
        let causes =
            [error.as_str()].into_iter().chain(conclusion.map(str::trim)).dedup().join("; ");
        CaseResult {
            verdict: Verdict::Failed,
            reason: format!("{reason}: {causes}"),
            signature: Some(signature::of_job("build")),
            excerpt: Some(files::last_lines(log)),
            evidence: stored.into_iter().collect(),
            ..blank
        }
    }
}

/// A host that is lost meanwhile shows that at the next request.
async fn await_removals(connections: &[Arc<Connection>]) {
    for connection in connections {
        drop(connection.request(Script::new().code("await_removals")).await);
    }
}
