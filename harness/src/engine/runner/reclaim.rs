//! Asks the hosts what became of each attempt that was cut off, and records the answer.
//! `agent/attempts.sh` is the host's side of this.

use std::iter::repeat;
use std::sync::Arc;

use futures_util::future::join_all;
use itertools::Itertools;

use super::attempt::Attempt;
use super::case::CaseRun;
use super::cut_off::{CutOffJob, Doubt};
use super::{Result, Runner};
use crate::hosts::remote::{Connection, Error, Job};
use crate::model::{CaseResult, Verdict};
use crate::plan::{Alternatives, Case};
use crate::store::AttemptState;
use crate::support::script::Script;

/// What a host still has of an attempt.
#[derive(Clone, Copy, PartialEq)]
enum HostRecord {
    Unstarted,
    Finished,
    Stopped,
    Missing,
}

impl Runner<'_> {
    /// For the attempts that this run has just stopped, on a scheduler's nodes that still answer.
    pub async fn account_for_interruption(
        &self,
        cases: &[Case],
        on_failure: &impl Fn(&Case, CaseResult),
    ) {
        let account = async |case: &Case| {
            let attempts = self.attempts.uncleared.get(&case.id)?;
            // After a failure the case cannot pass anyway, and its evidence must not be written over.
            let attempt = attempts.iter().exactly_one().ok().filter(|it| !it.has_failed())?;
            let work = case.work()?;
            let case = match work.alternatives.as_deref() {
                Some(Alternatives { pool, .. }) if attempt.hosts != work.hosts => {
                    &case.moved_to(&self.nodes_named(&attempt.hosts, pool), &self.world).ok()?
                }
                _ => case,
            };
            let (work, mut hosts) =
                (case.work().filter(|it| it.hosts == attempt.hosts)?, Vec::new());
            let mut run = CaseRun::new(self, case, work);
            for session in run.sessions() {
                hosts.push(session.live_node().await?);
            }
            run.account_for(&attempt.job, true, &hosts).await.ok()?;
            run.series.has_failed().then(|| on_failure(case, run.result()))
        };
        let stopped = cases.iter().filter(|case| self.attempts.uncleared.contains_key(&case.id));
        join_all(stopped.map(account)).await;
    }
}

impl CaseRun<'_> {
    /// Ends each attempt that was cut off, and records its outcome. If a host is lost, this can be called again.
    pub async fn account_for_cut_off(&mut self, hosts: &[Arc<Connection>]) -> Result<()> {
        while let Some(CutOffJob { id, is_old }) = self.cut_off.jobs.last() {
            let (id, is_old) = (id.clone(), *is_old);
            self.account_for(&id, is_old, hosts).await?;
            self.cut_off.jobs.pop();
        }
        // A run that an earlier release began has no attempts in its journal.
        if self.cut_off.is_unasked {
            self.ask_for_a_failure(hosts).await?;
        }
        Ok(())
    }

    /// Gives whether a host has recorded that an attempt at this case failed.
    pub async fn ask_for_a_failure(&mut self, hosts: &[Arc<Connection>]) -> Result<bool, Error> {
        for host in hosts {
            let script =
                Script::new().call("reply_failure", [self.runner.name_on_hosts(self.case)]);
            if host.request(script).await?.parts().has("failed") {
                self.cut_off.raise(Doubt::Failed);
                return Ok(true);
            }
        }
        self.cut_off.is_unasked = false;
        Ok(false)
    }

    async fn account_for(
        &mut self,
        id: &str,
        is_old: bool,
        hosts: &[Arc<Connection>],
    ) -> Result<()> {
        let mut records = Vec::new();
        for (host, role) in hosts.iter().zip(["launcher"].into_iter().chain(repeat("secondary"))) {
            records.push(reclaim(host, id, role).await?);
        }
        let mut jobs = hosts.iter().map(|host| Job::new(host, id.to_owned())).collect_vec();
        let attempt = Attempt { cut_off_try: None, ..self.next_attempt(None, None) };
        let outcome = match records[..] {
            [HostRecord::Finished] => {
                let result = attempt.conclude(&jobs, self.case.blank_result()).await?;
                let verdict = result.verdict;
                let can_pass = !is_old && self.cut_off.doubt.is_none();
                if verdict.is_failure() || (verdict == Verdict::Passed && can_pass) {
                    self.notes.push("an attempt that had ended was collected later".into());
                    self.series.add(result);
                }
                doubt_after(verdict)
            }
            _ if self.ask_for_a_failure(hosts).await? => Some(Doubt::Failed),
            [HostRecord::Unstarted, ..] => None,
            _ if records.contains(&HostRecord::Missing) => Some(Doubt::Unknown),
            _ => attempt.review(&jobs, records[0] == HostRecord::Stopped).await?,
        };

        let state = match outcome {
            None => AttemptState::Cleared,
            Some(Doubt::Failed) => AttemptState::Failed,
            Some(Doubt::Unknown) => AttemptState::Began,
        };
        self.runner.enter_attempt(self.case, id, state).await;
        match outcome {
            Some(doubt) if !self.series.has_failed() => self.cut_off.raise(doubt),
            None if is_old => {
                self.notes.push("tried again after the run was interrupted".into());
            }
            _ => {}
        }
        let name = self.runner.name_on_hosts(self.case);
        for job in &mut jobs {
            job.is_released = true;
            // The journal has it now, so a host that is lost at this moment changes nothing.
            drop(job.connection.request(Script::new().call("forget_attempt", [&name, id])).await);
        }
        Ok(())
    }
}

impl Attempt<'_> {
    /// Checks the records and the output of a job that was stopped, or that ended on several nodes.
    async fn review(&self, jobs: &[Job<'_>], was_stopped: bool) -> Result<Option<Doubt>> {
        let mut job = self.collect(jobs).await?;
        let ended = job.ranks.iter().filter(|record| record.end.is_some()).count();
        // A launcher that was killed after its last rank might have been hanging.
        job.was_stopped = was_stopped && ended < self.work.request.ranks as usize;
        if job.was_stopped {
            job.launcher_status.get_or_insert(1);
        } else if job.launcher_status != Some(0) {
            return Ok(Some(Doubt::Unknown));
        }
        let judged = self.judge(&job, self.case.blank_result(), None, async || None).await?;
        Ok(doubt_after(judged.verdict))
    }
}

fn doubt_after(verdict: Verdict) -> Option<Doubt> {
    match verdict {
        Verdict::Passed | Verdict::Skipped => None,
        Verdict::Error => Some(Doubt::Unknown),
        _ => Some(Doubt::Failed),
    }
}

async fn reclaim(host: &Connection, id: &str, role: &str) -> Result<HostRecord, Error> {
    let reply = host.request(Script::new().call("reclaim_attempt", [id, role])).await?;
    Ok(match reply.parts().iter().next() {
        Some(("unstarted", _)) => HostRecord::Unstarted,
        Some(("finished", _)) => HostRecord::Finished,
        Some(("stopped", _)) => HostRecord::Stopped,
        _ => HostRecord::Missing,
    })
}
