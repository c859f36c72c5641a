//! One case: its attempts, and what is done when a host is lost in the middle of one.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Instant;

use futures_util::future::try_join_all;
use itertools::Itertools;
use tracing::warn;

use super::attempt::Attempt;
use super::files::{self, CaseFiles};
use super::series::Series;
use super::slots::Turn;
use super::{Event, Runner, Trouble};
use crate::evidence::signature;
use crate::plan::{Case, Work};
use crate::programs::MOST_SAMPLES;
use crate::record::{CaseResult, Verdict};
use crate::remote::{self, Connection, Job};
use crate::script::Script;
use crate::survey::{Site, build_log};

const MOST_RETRIES: usize = 3;
/// Further attempts at a case that looks too slow: enough to show it at one size of a large run.
const FEWEST_AGAIN: u32 = 7;

pub struct CaseRun<'a> {
    runner: &'a Runner<'a>,
    pub case: &'a Case,
    pub work: &'a Work,
    pub series: Series,
    /// One for each time that a connection was lost.
    retries: Vec<String>,
    /// Why the next attempt cannot count as a pass.
    doubt: Option<Word>,
    /// A job that finished while its connection was lost.
    uncollected: Option<String>,
}

/// Hosts that are connected and have the case's programs.
pub struct Ready {
    connections: Vec<Arc<Connection>>,
    witness: Option<String>,
    /// The id of a job whose folder was made while the case waited for its turn.
    opened: Cell<Option<String>>,
}

/// How far a try had come when its host had to discard it, the worse last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
enum Word {
    #[error("an earlier try had ended with its output unchecked")]
    Unchecked,
    #[error("{}", CaseResult::CUT_OFF_FAILURE)]
    Failed,
}

/// An attempt that has no verdict of its own.
pub struct Interruption {
    trouble: Trouble,
    /// The job's id, once it may have started, with each node's boot id at that time.
    job: Option<(String, Vec<Option<String>>)>,
}

impl Ready {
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
            retries: Vec::new(),
            doubt: None,
            uncollected: None,
        }
    }

    /// One failing attempt fails the case. What looks too slow is measured again first.
    pub async fn run(mut self, listener: &impl Fn(Event)) {
        let (yardsticks, case) = (&self.runner.yardsticks, self.case);
        self.make_all_attempts(listener).await;
        let mut result = yardsticks.apply(case, self.result());
        let is_suspected = result.timing.as_ref().is_some_and(|it| !it.slowdowns.is_empty());
        if is_suspected || result.verdict == Verdict::Regressed {
            // The new attempts outnumber the old, so that the old alone can fail nothing.
            let more = (self.series.attempts + 1).clamp(FEWEST_AGAIN, MOST_SAMPLES as u32);
            self.series.at_least = self.series.attempts + more;
            self.make_all_attempts(listener).await;
            result = yardsticks.apply(case, self.result());
        }
        listener(Event::Finished(case, &mut result));
    }

    pub async fn make_all_attempts(&mut self, listener: &impl Fn(Event)) {
        while !self.series.is_over() {
            let Err(interruption) = self.make_attempts(listener).await else { continue };
            self.go_on_after(interruption).await;
        }
    }

    /// Ends the series if there is no going on.
    pub async fn go_on_after(&mut self, interruption: Interruption) {
        match self.recover(interruption).await {
            Ok(note) => self.retries.push(note),
            Err(trouble) => {
                self.count(self.result_of(&trouble));
                self.series.is_given_up = true;
            }
        }
    }

    pub fn result(&self) -> CaseResult {
        let mut result = self.series.result();
        result.notes.extend(self.retries.iter().cloned());
        result
    }

    async fn make_attempts(&mut self, listener: &impl Fn(Event)) -> Result<(), Interruption> {
        let ready = self.get_ready().await?;
        if let [connection] = &ready.connections[..] {
            ready.opened.set(Some(Job::open_ahead(connection, self.work.request.ranks)));
        }
        let mut turn = Some(self.runner.slots.for_case(self.work).await);
        listener(Event::Started(self.case));
        while !self.series.is_over() && !ready.is_stale() {
            let is_last = self.series.is_at_its_last();
            self.attempt(&ready, turn.take_if(|_| is_last), listener).await?;
        }
        Ok(())
    }

    /// A build takes a slot, so this must come before the case takes its own.
    pub async fn get_ready(&mut self) -> Result<Ready, Interruption> {
        let runner = self.runner;
        let before_the_job = |trouble| Interruption { trouble, job: None };
        if runner.options.resumed && self.series.attempts == 0 {
            let word = self.take_word().await.map_err(|error| before_the_job(error.into()))?;
            // An interruption often falls just after a job, so this alone must not keep a run from passing.
            match word {
                Some(Word::Unchecked) => {
                    self.retries.push(format!("{} when the run was interrupted", Word::Unchecked))
                }
                word => self.doubt = self.doubt.max(word),
            }
        }
        let connections = try_join_all(self.sites().into_iter().map(Site::connection)).await;
        Ok(Ready {
            opened: Cell::default(),
            connections: connections.map_err(|error| before_the_job(error.into()))?,
            witness: runner.builds.provide(runner, self.work).await.map_err(before_the_job)?,
        })
    }

    /// A `turn` is given up as soon as the job's ranks have ended.
    pub async fn attempt(
        &mut self,
        ready: &Ready,
        turn: Option<Turn<'a>>,
        listener: &impl Fn(Event),
    ) -> Result<(), Interruption> {
        let Ready { connections, witness, opened } = ready;
        let attempt = Attempt {
            runner: self.runner,
            case: self.case,
            work: self.work,
            sites: self.sites(),
            witness: witness.as_deref(),
            files: self.series.files_for_the_next(),
            keeps_a_pass: !self.series.has_failed(),
            turn: Cell::new(turn),
            has_finished: self.uncollected.is_some(),
        };
        let id = self.uncollected.take().or_else(|| opened.take()).unwrap_or_else(Job::fresh_id);
        let started = Instant::now();
        let jobs = connections.iter().map(|connection| Job::new(connection, id.clone())).collect();
        let outcome = attempt.run(jobs, blank(self.case)).await;
        let boots = connections.iter().map(|connection| connection.boot_id.clone());
        drop(attempt);
        self.series.spent += started.elapsed();
        self.count(
            outcome
                .map_err(|trouble| Interruption { trouble, job: Some((id, boots.collect())) })?,
        );
        if let Some(mut result) = self.series.news() {
            listener(Event::Interim(self.case, &mut result));
        }
        Ok(())
    }

    /// An inventory may reach one machine by two names. Its ranks are then all looked after once.
    fn sites(&self) -> Vec<&'a Site> {
        let sites = self.work.nodes.iter().map(|node| &self.runner.sites[node.host]);
        sites
            .unique_by(|site| site.facts.as_ref().map(|facts| (&facts.boot_id, &facts.node)))
            .collect()
    }

    fn count(&mut self, mut result: CaseResult) {
        if let (Some(doubt), Verdict::Passed | Verdict::Skipped) =
            (self.doubt.take(), result.verdict)
        {
            result.verdict = Verdict::Error;
            result.reason = format!(
                "{doubt} when it was cut off, and a second try cannot turn that into a pass"
            );
        }
        self.series.add(result);
    }

    /// Gives a note if the case may go on, which it may only after a lost connection.
    async fn recover(&mut self, interruption: Interruption) -> Result<String, Trouble> {
        let Trouble::Remote(remote::Error::Lost(loss)) = &interruption.trouble else {
            return Err(interruption.trouble);
        };
        warn!(loss, "a connection was lost");
        let refuse = |why: &str| Trouble::Remote(remote::Error::Lost(format!("{why} ({loss})")));
        for (node, site) in self.sites().into_iter().enumerate() {
            let connection = site.connection().await?;
            let Some((id, boots)) = &interruption.job else { continue };
            if connection.boot_id != boots[node] {
                return Err(refuse(&format!(
                    "{} rebooted during this case, which may have caused that",
                    site.entry.name
                )));
            }
            let reply = connection.request(Script::new().call("reclaim_job", [id])).await?;
            self.uncollected = reply.parts().has("finished").then(|| id.clone());
        }
        if self.retries.len() >= MOST_RETRIES {
            return Err(refuse("the connection was lost on every try"));
        }
        if self.uncollected.is_some() {
            return Ok(format!("collected after a connection was lost: {loss}"));
        }
        self.doubt = self.doubt.max(self.take_word().await?);
        Ok(format!("tried again after a connection was lost: {loss}"))
    }

    /// Asks for word of an earlier try that never had its verdict.
    async fn take_word(&self) -> Result<Option<Word>, remote::Error> {
        let mut worst = None;
        for site in self.sites() {
            let script = Script::new().call("take_word", [self.runner.name_on_hosts(self.case)]);
            let reply = site.connection().await?.request(script).await?;
            let left = |name, word| reply.parts().has(name).then_some(word);
            worst = worst.max(left("unchecked", Word::Unchecked)).max(left("failed", Word::Failed));
        }
        Ok(worst)
    }

    fn result_of(&self, trouble: &Trouble) -> CaseResult {
        let Trouble::Build(log) = trouble else {
            return CaseResult {
                verdict: Verdict::Error,
                reason: trouble.to_string(),
                ..blank(self.case)
            };
        };
        CaseResult {
            verdict: Verdict::Failed,
            reason: format!("{trouble}: {}", build_log::compiler_complaint(log)),
            signature: Some(signature::of_job("build")),
            excerpt: Some(files::last_lines(log)),
            evidence: self
                .series
                .files_for_the_next()
                .write_log("build.log", log)
                .into_iter()
                .collect(),
            ..blank(self.case)
        }
    }
}

fn blank(case: &Case) -> CaseResult {
    CaseResult { pending: false, ..case.result() }
}
