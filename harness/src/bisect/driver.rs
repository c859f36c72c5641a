//! Carries out a bisection's trials, each as a run of its own.

use anyhow::bail;
use camino::{Utf8Path, Utf8PathBuf};
use itertools::Itertools;

use super::candidates::{Candidates, Repository};
use crate::bisect::{
    self, Bisection, Candidate, End, Ending, Ends, FollowedFailure, Step, Trial, TrialResult,
    render,
};
use crate::engine::{Event, Listener, Recording};
use crate::hosts::survey::HostSession;
use crate::model::{CaseResult, Filter, Inputs, Repetition, Revision, Verdict};
use crate::report;

/// This many errors in a row point to the host, so another build would do no better.
const MOST_ERRORS: u32 = 3;

/// A bisection that is under way.
pub struct Driver<'a> {
    bisection: &'a mut Bisection,
    sessions: &'a mut [HostSession],
    folder: &'a Utf8Path,
    inputs: Inputs,
    repository: Option<Repository>,
    confidence: f64,
    errors_in_a_row: u32,
    listener: Listener<'a>,
}

impl<'a> Driver<'a> {
    pub fn new(
        confidence: f64,
        Candidates { builds, repository, expected, inputs }: Candidates,
        sessions: &'a mut [HostSession],
        folder: &'a Utf8Path,
        bisection: &'a mut Bisection,
        listener: Listener<'a>,
    ) -> Self {
        (bisection.builds, bisection.expected) = (builds, expected);
        Self {
            bisection,
            sessions,
            folder,
            inputs,
            repository,
            confidence,
            listener,
            errors_in_a_row: 0,
        }
    }

    pub async fn bisect(mut self) -> anyhow::Result<()> {
        (self.listener)(Event::Notice(&render::opening(&self.bisection.builds, self.folder)));
        self.bisection.ending = self.try_the_ends().await?;
        if self.bisection.ending.is_none() {
            self.narrow().await?;
            while self.enter_a_merge().await? {}
            self.bisection.ending = self.bisection.conclusion();
        }
        Ok(())
    }

    /// Returns an ending, unless there is a failure to track. An untestable install at an end is replaced by its
    /// neighbour. The ends of a git range stay as they were given, since each step there costs a build.
    async fn try_the_ends(&mut self) -> anyhow::Result<Option<Ending>> {
        let mut older = self.try_an_end(0).await?;
        let mut newer = self.try_an_end(self.bisection.builds.len() - 1).await?;
        loop {
            let (end, reason) = match bisect::compare(&older, &newer) {
                Ends::Differ(mut differences) => {
                    differences.sort_by_key(|it| Some(it.direction) != self.bisection.expected);
                    self.bisection.follow(&differences, self.confidence);
                    if let Some(warning) = render::swapped_ends(self.bisection) {
                        (self.listener)(Event::Notice(&warning));
                    }
                    return Ok(None);
                }
                Ends::BothPass { attempts } => return Ok(Some(Ending::BothPass { attempts })),
                Ends::BothFail(case) => {
                    return Ok(Some(Ending::BothFail { reason: case.reason.clone() }));
                }
                Ends::Untestable(end, reason) => (end, reason),
            };
            let builds = &mut self.bisection.builds;
            let build = builds.remove(if end == End::Older { 0 } else { builds.len() - 1 });
            let left = builds.len();
            let mut trials = self.bisection.trials.iter_mut();
            if let Some(trial) = trials.rfind(|trial| trial.build == build) {
                (trial.result, trial.reason) = (TrialResult::Untestable, reason.clone());
            }
            match end {
                _ if left < 2 || self.repository.as_ref().is_some_and(Repository::has_commits) => {
                    return Ok(Some(Ending::Untestable { build, reason }));
                }
                End::Older => older = self.try_an_end(0).await?,
                End::Newer => newer = self.try_an_end(left - 1).await?,
            }
        }
    }

    async fn try_an_end(&mut self, index: usize) -> anyhow::Result<Vec<CaseResult>> {
        let build = self.bisection.builds[index].clone();
        let (run, cases) = self.run(&build, self.inputs.clone()).await?;
        let telling =
            cases.iter().min_by_key(|case| (FollowedFailure::of(case).is_none(), case.verdict));
        self.record(Trial::new(build, run, telling, None))?;
        Ok(cases)
    }

    async fn narrow(&mut self) -> anyhow::Result<()> {
        while let Some(mut tracked) = self.bisection.tracked.clone()
            && let Some(Step { build: index, attempts }) = tracked.search.next()
        {
            let only = bisect::selection(tracked.case.host.as_deref(), &tracked.case.params);
            let repetition =
                Repetition { repeat: Some(attempts), duration: None, until_failure: true };
            let inputs = Inputs { only, repetition, ..self.inputs.clone() };
            let build = self.bisection.builds[index].clone();
            let (run, cases) = self.run(&build, inputs).await?;
            let case = tracked.counterpart(&cases);
            let trial = Trial::new(build, run, case, Some(&tracked.symptom));
            tracked.search.note(index, trial.status());
            self.bisection.tracked = Some(tracked);
            self.record(trial)?;

            let error = case.filter(|case| case.verdict == Verdict::Error);
            self.errors_in_a_row = error.map_or(0, |_| self.errors_in_a_row + 1);
            if let Some(case) = error.filter(|_| self.errors_in_a_row >= MOST_ERRORS) {
                bail!("{MOST_ERRORS} trials in a row could not be carried out: {}", case.reason);
            }
        }
        Ok(())
    }

    /// If the search has come to a merge, goes on among the commits that it brought in.
    async fn enter_a_merge(&mut self) -> anyhow::Result<bool> {
        let merge = self.repository.as_ref().zip(self.bisection.sides_of_a_merge());
        let Some((repository, (trunk, tip))) = merge else { return Ok(false) };
        let branch = match repository.branch(self.sessions, trunk, tip).await {
            Ok(branch) => branch,
            Err(error) => {
                let notice = format!("The merged branch cannot be searched: {error}");
                (self.listener)(Event::Notice(&notice));
                return Ok(false);
            }
        };
        let outside = (self.bisection.builds.clone(), self.bisection.tracked.clone());
        let fork = self.bisection.insert_branch(branch);
        self.narrow().await?;
        // The branch had the change from its start, so none of its own commits made it.
        if fork.is_some() && self.bisection.bracket().map(|bracket| bracket.after) == fork {
            (self.bisection.builds, self.bisection.tracked) = outside;
            return Ok(false);
        }
        Ok(true)
    }

    async fn run(
        &mut self,
        build: &Candidate,
        mut inputs: Inputs,
    ) -> anyhow::Result<(Utf8PathBuf, Vec<CaseResult>)> {
        let mpi =
            self.repository.as_ref().map_or(&build.name, |repository| &repository.install.name);
        inputs.only.push(Filter::new("mpi", mpi));
        if self.repository.is_some() {
            inputs.revisions.push(Revision { install: mpi.clone(), revision: build.name.clone() });
        }
        let name = Utf8PathBuf::from(format!("trial-{:02}", self.bisection.trials.len() + 1));
        let trial = Recording::trial(inputs, &self.folder.join(&name))?;
        report::refresh_during(&trial.folder, trial.carry_out(self.sessions, self.listener))
            .await?;
        let run = report::write_all(&trial.folder)?.run;
        let own = run.cases().filter_ok(|case| case.params.get("mpi") == Some(mpi));
        let cases = own.map_ok(|case| CaseResult { measurements: Vec::new(), ..case });
        Ok((name, cases.try_collect()?))
    }

    fn record(&mut self, trial: Trial) -> anyhow::Result<()> {
        (self.listener)(Event::Notice(&render::trial_line(&trial)));
        self.bisection.trials.push(trial);
        render::store(self.bisection, self.folder)
    }
}
