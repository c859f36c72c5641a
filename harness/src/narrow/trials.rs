//! Runs the search's jobs. Each attempt is a whole run of the same scenario file that the user would be given.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use camino::Utf8PathBuf;
use itertools::Itertools;

use super::render;
use super::reproducer::Reproducer;
use super::search::{Setting, TrialJob, TrialRunner};
use crate::engine::{CheckedInputs, Event, Listener, Recording};
use crate::hosts::survey::HostSession;
use crate::model::{CaseResult, Input, Inputs, Verdict};
use crate::store::Run;

/// The [`TrialRunner`] that runs jobs on the case's own hosts.
pub struct Trials<'a> {
    pub reproducer: &'a Reproducer<'a>,
    /// The run's inventory, and no scenario.
    pub inputs: Inputs,
    pub sessions: &'a mut [HostSession],
    /// Where the trials' runs go.
    pub scratch: Utf8PathBuf,
    pub count: u32,
    /// The last progress line, which is not printed twice in a row.
    pub last_line: String,
    pub listener: Listener<'a>,
}

impl TrialRunner for Trials<'_> {
    async fn attempt(&mut self, job: &TrialJob, wait: Option<Duration>) -> Result<CaseResult> {
        let result = self.run(job, wait).await?;
        if result.verdict == Verdict::Error {
            bail!("a trial could not be carried out: {}", result.reason);
        }
        let line = render::progress(&self.reproducer.given(), job, &result);
        if line != self.last_line {
            (self.listener)(Event::Notice(&line));
        }
        self.last_line = line;
        Ok(result)
    }
}

impl Trials<'_> {
    async fn run(&mut self, job: &TrialJob, wait: Option<Duration>) -> Result<CaseResult> {
        let has_transport = |job: &TrialJob| job.settings.contains(&Setting::Transport);
        let scenario = Input::at(&self.reproducer.write_scenario(job, wait, 1)?);
        let mut inputs = Inputs { scenarios: vec![scenario], ..self.inputs.clone() };
        inputs.wanted_nodes.nodes = self.reproducer.allocated_nodes(job);
        let hosts = match CheckedInputs::load(&inputs) {
            // A job on fewer of a scheduler's nodes has fewer hosts.
            Ok(checked) => checked.inventory.hosts.len().min(self.sessions.len()),
            // For example, the scenario uses `{{ transport }}` and this job has no transport.
            Err(mistake) if !has_transport(job) && has_transport(&self.reproducer.given()) => {
                let reason = mistake.to_string().lines().next().unwrap_or_default().to_owned();
                return Ok(CaseResult { verdict: Verdict::Skipped, reason, ..Default::default() });
            }
            Err(mistake) => return Err(mistake),
        };
        self.count += 1;
        let folder = self.scratch.join(self.count.to_string());
        Recording::trial(inputs, &folder)?
            .carry_out(&mut self.sessions[..hosts], self.listener)
            .await?;
        let run = Run::open(&folder)?;
        // The other cases set up the test's fixtures, or are tests that its name matches as a glob.
        let test = self.reproducer.test();
        let is_it = |case: &CaseResult| case.params.get("test").is_none_or(|own| Some(own) == test);
        let result = run.cases().filter_ok(is_it).next().context("a trial had no case")??;
        // Remove the trial's cores now. Anything that is left is removed with the scratch folder.
        drop(std::fs::remove_dir_all(folder));
        Ok(result)
    }
}
