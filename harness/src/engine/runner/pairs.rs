//! Two installs in interleaved pairs. The two jobs of a pair run back to back and in random order, so
//! whatever the machine does meanwhile is as likely to harm one as the other.

use std::fs;

use serde::{Deserialize, Serialize};
use tracing::warn;

use super::case::{CaseRun, Interruption};
use super::disturbances::Disturbances;
use super::files::CaseFiles;
use super::{CaseEvent, Runner};
use crate::model::{CaseResult, Counterpart, PerfOutcome, Timing, Verdict};
use crate::programs::Samples;
use crate::{compare, store};

const BASE: usize = 0;
const CANDIDATE: usize = 1;
/// The file in the candidate's folder that holds the measurements until both cases have finished.
const SAVED: &str = "pairs.json";

/// A base and a candidate while they run in pairs.
pub struct Pairs<'a> {
    runner: &'a Runner<'a>,
    sides: [CaseRun<'a>; 2],
    files: CaseFiles,
    looks: Vec<usize>,
    measured: Measured,
    /// What the run had measured when it was interrupted.
    saved: Option<Measured>,
    disturbances: Disturbances,
    is_over: bool,
}

/// Whole pairs only, so that the two sides' samples stay in step.
#[derive(Default, Serialize, Deserialize)]
struct Measured {
    samples: [Samples; 2],
    /// The checksums of each side's MPI libraries.
    libraries: [Vec<Option<String>>; 2],
}

impl<'a> Pairs<'a> {
    pub fn new(runner: &'a Runner<'a>, base: CaseRun<'a>, candidate: CaseRun<'a>) -> Self {
        let files = CaseFiles::new(runner.folder, &candidate.case.id, &runner.mask);
        let asked = candidate.case.scenario.compare.sides.as_ref().and_then(|sides| sides.pairs);
        let saved = fs::read(runner.folder.join(files.relative(SAVED))).ok();
        Self {
            saved: saved.and_then(|saved| serde_json::from_slice(&saved).ok()),
            sides: [base, candidate],
            looks: compare::looks(asked),
            measured: Measured::default(),
            disturbances: Disturbances::default(),
            is_over: false,
            runner,
            files,
        }
    }

    /// After the pairs, each side makes whatever further attempts its `repeat` or `duration` asks for.
    pub async fn run(mut self, listener: &impl Fn(CaseEvent)) {
        for side in &mut self.sides {
            (side.series.at_least, side.series.repeats_disturbed) = (u32::MAX, false);
        }
        while !self.is_over && !self.sides.iter().any(|side| side.series.has_gone_wrong()) {
            if let Err((side, interruption)) = self.make_pairs(listener).await {
                self.sides[side].go_on_after(interruption).await;
            }
        }
        for side in self.sides.iter().filter(|side| side.series.has_failed()) {
            listener(CaseEvent::Interim(side.case, &mut side.result()));
        }
        // The candidate is entered first: a resumed run could not compare it with a finished base.
        let mut ending = None;
        for side in [CANDIDATE, BASE] {
            self.sides[side].series.at_least = 0;
            self.sides[side].make_all_attempts(listener).await;
            for either in self.sides.iter().filter(|it| it.series.has_gone_wrong()) {
                if ending.is_none() {
                    ending = either.lost_allocation().await;
                }
            }
            let (case, mut result) = (self.sides[side].case, self.result(side));
            // Both sides are resumed, or the one that is would pass without its comparison.
            if let (Some(reason), false) = (ending.clone(), result.verdict.is_failure()) {
                result =
                    CaseResult { reason, cut_off_failure: result.cut_off_failure, ..case.result() };
            }
            listener(CaseEvent::Finished(case, &mut result));
        }
        if ending.is_none() {
            self.files.remove(&self.files.relative(SAVED));
        }
    }

    async fn make_pairs(
        &mut self,
        listener: &impl Fn(CaseEvent),
    ) -> Result<(), (usize, Interruption)> {
        let ready = [
            self.sides[BASE].get_ready().await.map_err(|why| (BASE, why))?,
            self.sides[CANDIDATE].get_ready().await.map_err(|why| (CANDIDATE, why))?,
        ];
        let _turn = self.runner.slots.for_case(self.sides[CANDIDATE].work).await;
        listener(CaseEvent::Started(self.sides[CANDIDATE].case));
        while !self.is_over && !ready.iter().any(|ready| ready.is_stale()) {
            self.disturbances.pause().await;
            let order = if fastrand::bool() { [BASE, CANDIDATE] } else { [CANDIDATE, BASE] };
            for side in order {
                let attempt = self.sides[side].attempt(&ready[side], None, listener);
                attempt.await.map_err(|why| (side, why))?;
                if self.sides[side].series.has_gone_wrong() {
                    return Ok(());
                }
            }
            // Both jobs are left out if either was disturbed, so that neither side gains by it.
            let mut jobs = self.sides.iter().map(|side| side.series.latest());
            match jobs.find_map(|job| job.disturbance.as_ref()) {
                None => self.count_pair(),
                disturbance => {
                    self.disturbances.add(disturbance);
                    self.is_over = self.disturbances.stays_busy();
                }
            }
        }
        Ok(())
    }

    fn count_pair(&mut self) {
        self.disturbances.add(None);
        for (index, side) in self.sides.iter().enumerate() {
            let libraries = side.series.latest().libraries.iter();
            self.measured.libraries[index] = libraries.map(|it| it.sha256.clone()).collect();
        }
        // Pairs that were measured with other builds say nothing about these.
        if let Some(saved) = self.saved.take().filter(|it| it.libraries == self.measured.libraries)
        {
            self.measured = saved;
            let count = self.count().min(self.most()) as u32;
            self.sides.iter_mut().for_each(|side| side.series.carry_over(count));
        }
        if self.count() < self.most() {
            for (samples, side) in self.measured.samples.iter_mut().zip(&self.sides) {
                samples.add(&side.series.latest().measurements);
            }
        }
        if let Err(error) = self.save() {
            warn!("{error:#}");
        }
        let measures_nothing =
            self.sides.iter().any(|it| it.series.latest().measurements.is_empty());
        let is_decided = || self.timing().outcome != PerfOutcome::Inconclusive;
        self.is_over = measures_nothing
            || self.count() >= self.most()
            || (self.looks.contains(&self.count()) && is_decided());
    }

    fn save(&self) -> anyhow::Result<()> {
        let path = self.files.create(SAVED)?;
        store::replace(&path, |file| Ok(serde_json::to_writer(file, &self.measured)?))
    }

    fn count(&self) -> usize {
        self.measured.samples[CANDIDATE].count()
    }

    fn most(&self) -> usize {
        self.looks.last().copied().unwrap_or_default()
    }

    fn base(&self) -> Counterpart {
        Counterpart {
            name: self.sides[BASE].work.install.name.clone(),
            install: Some(self.sides[BASE].work.install.name.clone()),
            checksums: self.measured.libraries[BASE].iter().flatten().cloned().collect(),
            measurements: self.measured.samples[BASE].measurements(),
        }
    }

    /// If the base fails, the pairs so far are judged as if they had reached the next count in `looks`.
    fn timing(&self) -> Timing {
        let judge = self.runner.perf_checks.judge(self.sides[CANDIDATE].case);
        let measurements = self.measured.samples[CANDIDATE].measurements();
        judge.interleaved(&self.base(), &measurements, self.looks.len())
    }

    fn result(&self, side: usize) -> CaseResult {
        let mut result = self.sides[side].result();
        if result.verdict == Verdict::Passed && self.disturbances.stays_busy() {
            self.disturbances.discount(&mut result);
        } else if result.verdict == Verdict::Passed && self.count() > 0 {
            (result.timed, result.disturbance) = (true, None);
            result.measurements = self.measured.samples[side].measurements();
            if side == CANDIDATE {
                (result.timing, result.baseline) = (Some(self.timing()), Some(self.base()));
            }
        }
        self.runner.perf_checks.apply(self.sides[side].case, result)
    }
}
