//! The search for the smallest job that fails in the same way. A [`TrialRunner`] runs the jobs.
//!
//! The search only moves to a job that it has seen fail, so it can be stopped at any moment and still has an answer.
//! One failure proves a job bad, but a pass may be luck. So the search moves on after a few passes, and its last round
//! tries each neighbour of the smallest job again, as often as that job's failure rate requires.
//!
//! `job` has what is varied, `shape` reduces ranks and nodes, `size` finds the size, and this file drops settings.
//! `history` counts attempts, `silence` shortens the wait for a hang, `seen_lines` tells exits apart by their output,
//! and `conclusion` sums up.

mod conclusion;
pub mod history;
mod job;
mod seen_lines;
mod shape;
pub mod silence;
mod size;
#[cfg(test)]
mod tests;

use std::time::Duration;

use anyhow::Result;
use indexmap::IndexMap;

use crate::model::CaseResult;
pub use conclusion::{Conclusion, SizeFinding, Smallest, Step, Without};
pub use history::OtherFailure;
use history::{ENOUGH_FAILURES, History};
pub use job::{Goal, Setting, Size, Sizing, TrialJob};
use seen_lines::SeenLines;
use silence::SilenceLimit;

/// The significance level at which a job is reported to pass.
const SURE: f64 = 0.01;
/// The looser level for a pass that only steers the search.
const QUICK: f64 = 0.2;
/// How often the original case must fail before anything is changed.
const CONFIRMATIONS: u32 = 3;
/// The case is given up after this many attempts, or more if the stored run shows it to be rare.
const LEAST_TRIES: u32 = 20;
const GIVING_UP: f64 = 0.05;

/// Runs the jobs that the search asks for. Tests replace it with simulated bugs.
pub trait TrialRunner {
    /// Runs one attempt, which counts as hung once it has been silent for `wait`. An error ends the search.
    async fn attempt(&mut self, job: &TrialJob, wait: Option<Duration>) -> Result<CaseResult>;
}

/// The state of the search for one case.
pub struct Search<B> {
    bench: B,
    goal: Goal,
    /// The smallest job that has failed.
    job: TrialJob,
    history: History,
    silence_limit: SilenceLimit,
    seen_lines: SeenLines,
    unfinished: Vec<Step>,
    /// How many last rounds found a smaller job. Each further round is another chance to err, so it is stricter.
    rounds_overturned: u32,
    /// The largest smaller number of ranks that passed.
    fewer_ranks: Option<u32>,
    /// The program sends only multiples of this, once that has been found out.
    element: Option<u64>,
    /// What became of the job without each setting that it has to keep.
    needed: IndexMap<Setting, Without>,
}

#[derive(Clone, Copy, PartialEq)]
enum SizeResult {
    Fails,
    Passes,
    FailsOtherwise,
    Untestable,
}

impl<B: TrialRunner> Search<B> {
    pub fn new(goal: Goal, bench: B) -> Self {
        Self {
            job: goal.given.clone(),
            history: History::default(),
            silence_limit: SilenceLimit::new(&goal),
            unfinished: Step::ALL.to_vec(),
            seen_lines: SeenLines::default(),
            rounds_overturned: 0,
            fewer_ranks: None,
            element: None,
            needed: IndexMap::new(),
            bench,
            goal,
        }
    }

    pub async fn run(&mut self) -> Result<()> {
        self.narrow().await?;
        if !self.holds_for_the_whole_wait().await? {
            // The job was only slow, not hung, so no result so far can be trusted.
            self.history.forget_the_jobs();
            self.silence_limit.never_shorten();
            (self.job, self.unfinished) = (self.goal.given.clone(), Step::ALL.to_vec());
            self.narrow().await?;
        }
        self.unfinished.clear();
        Ok(())
    }

    async fn narrow(&mut self) -> Result<()> {
        if !self.confirm().await? {
            return Ok(());
        }
        self.round(QUICK).await?;
        loop {
            self.measure(ENOUGH_FAILURES).await?;
            self.history.set_passes_aside();
            let before = self.job.clone();
            self.round(SURE).await?;
            if self.job == before {
                return Ok(());
            }
            self.rounds_overturned += 1;
        }
    }

    /// Ranks come before the size, since fewer of them may need a larger message.
    async fn round(&mut self, doubt: f64) -> Result<()> {
        self.find_fewest_ranks_and_nodes(doubt).await?;
        self.finish(Step::Ranks);
        self.find_size().await?;
        self.finish(Step::Size);
        self.drop_settings(doubt).await?;
        self.finish(Step::Settings);
        Ok(())
    }

    fn finish(&mut self, step: Step) {
        self.unfinished.retain(|other| *other != step);
    }

    async fn confirm(&mut self) -> Result<bool> {
        let (job, (failed, attempts)) = (self.job.clone(), self.goal.history);
        let tries = history::passes_needed(failed, attempts, GIVING_UP).max(LEAST_TRIES);
        while self.history.tally(&job).failed == 0 {
            let tally = self.history.tally(&job);
            if tally.attempts() >= tries || tally.is_untestable {
                return Ok(false);
            }
            self.attempt(&job, self.goal.is_hang).await?;
        }
        self.measure(CONFIRMATIONS).await?;
        self.finish(Step::Confirmation);
        Ok(true)
    }

    /// Repeats the smallest job until it has failed this often.
    async fn measure(&mut self, failures: u32) -> Result<()> {
        let job = self.job.clone();
        while self.history.tally(&job).failed < failures && !self.history.tally(&job).is_untestable
        {
            self.attempt(&job, self.goal.is_hang).await?;
        }
        Ok(())
    }

    /// A job that is slow has the same stacks as one that hangs, so a hang that was seen under a
    /// shortened wait has to be seen once under the scenario's own.
    async fn holds_for_the_whole_wait(&mut self) -> Result<bool> {
        let job = self.job.clone();
        if !self.goal.is_hang || !matches!(self.history.tally(&job).failure, Some((_, Some(_)))) {
            return Ok(true);
        }
        self.finish(Step::Repetition);
        for _ in 0..self.history.passes_needed(&job, SURE) {
            if self.attempt(&job, false).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A setting that moves the size or the number of ranks from which the job fails has to stay, or
    /// those would no longer describe the user's case.
    async fn drop_settings(&mut self, doubt: f64) -> Result<()> {
        for setting in self.job.settings.clone() {
            let candidate = self.job.without(&setting);
            let without = match self.test(&candidate, doubt).await? {
                SizeResult::Passes => Some(Without::Passes),
                SizeResult::FailsOtherwise => Some(Without::FailsOtherwise),
                SizeResult::Untestable => Some(Without::Untestable),
                SizeResult::Fails => self.moved_boundary(&candidate).await?,
            };
            match without {
                Some(without) => drop(self.needed.insert(setting, without)),
                None => self.job = candidate,
            }
        }
        Ok(())
    }

    async fn moved_boundary(&mut self, candidate: &TrialJob) -> Result<Option<Without>> {
        let neighbours = [
            self.last_good().map(|(bytes, _)| (candidate.at(bytes), Without::MovesTheSize)),
            self.fewer_ranks.map(|ranks| (candidate.with_ranks(ranks), Without::MovesTheRanks)),
        ];
        for (neighbour, without) in neighbours.into_iter().flatten() {
            if self.test(&neighbour, SURE).await? != SizeResult::Passes {
                return Ok(Some(without));
            }
        }
        Ok(None)
    }

    /// Makes `candidate` the smallest job if it fails.
    async fn try_out(&mut self, candidate: TrialJob, doubt: f64) -> Result<SizeResult> {
        let finding = self.test(&candidate, doubt).await?;
        if finding == SizeResult::Fails {
            self.job = candidate;
        }
        Ok(finding)
    }

    /// Repeats a job until its result is clear. Earlier attempts at the same job count.
    async fn test(&mut self, job: &TrialJob, doubt: f64) -> Result<SizeResult> {
        let doubt = doubt / f64::from(1 + self.rounds_overturned).powi(2);
        let passes = self.history.passes_needed(&self.job, doubt);
        let other_failures = self.history.passes_needed(&self.job, QUICK) + 1;
        loop {
            let tally = self.history.tally(job);
            match tally {
                _ if tally.failed > 0 => return Ok(SizeResult::Fails),
                _ if tally.is_untestable => return Ok(SizeResult::Untestable),
                _ if tally.passed - tally.passed_before >= passes => return Ok(SizeResult::Passes),
                _ if tally.failed_otherwise >= other_failures + tally.passed => {
                    return Ok(SizeResult::FailsOtherwise);
                }
                _ => self.attempt(job, true).await?,
            };
        }
    }

    /// Returns whether the attempt failed in the same way.
    async fn attempt(&mut self, job: &TrialJob, may_shorten: bool) -> Result<bool> {
        let wait = if may_shorten { self.silence_limit.wait(job) } else { None };
        let mut result = self.bench.attempt(job, wait).await?;
        if *job == self.goal.given {
            self.seen_lines.learn(&result);
        } else if !matches!(self.goal.sizing, Sizing::KnownProgram { .. }) {
            self.seen_lines.tell_apart(&mut result);
        }
        let is_same = history::is_same_failure(&result, &self.goal.signature);
        let was_hasty = self.silence_limit.learn(job, &result, is_same, wait);
        let tally = self.history.tally_mut(job);
        tally.failed_otherwise = tally.failed_otherwise.saturating_sub(was_hasty);
        Ok(self.history.enter(job, &self.goal.signature, result, wait))
    }
}
