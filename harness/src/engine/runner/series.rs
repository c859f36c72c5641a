//! A case's attempts taken together: when to stop, how often it failed, and whose evidence is kept.

use std::num::NonZeroU32;
use std::time::Duration;

use indexmap::IndexMap;
use itertools::Itertools;

use super::disturbances::Disturbances;
use super::files::CaseFiles;
use crate::model::{CaseResult, FailedAttempt, Rate, Repetition, Verdict};
use crate::programs::Samples;

/// Failing attempts whose evidence is kept. Past these, only one with a new signature is.
const MOST_KEPT: usize = 10;
const MOST_SIGNATURES: usize = 50;

/// The attempts that a case has made so far.
pub struct Series {
    pub attempts: u32,
    pub spent: Duration,
    /// While it passes, it makes this many attempts whatever its repetition says.
    pub at_least: u32,
    pub is_given_up: bool,
    /// Whether an attempt that other work disturbed is made again. Pairs repeat a whole pair instead.
    pub repeats_disturbed: bool,
    /// Of the attempts that passed.
    pub disturbances: Disturbances,
    repetition: Repetition,
    files: CaseFiles,
    /// What the case is recorded as until it has a verdict.
    planned: CaseResult,
    /// The first failing attempt, or else the last.
    kept: Option<CaseResult>,
    /// Of the attempts that passed, and that nothing disturbed.
    samples: Samples,
    disturbed_samples: Samples,
    passed: u32,
    failed: u32,
    signatures: IndexMap<String, u32>,
    /// What is left of the case's budget for cores.
    room_for_cores: u64,
    /// The attempts and the signatures that the journal knows of.
    told: (u32, usize),
}

impl Series {
    pub fn new(
        planned: CaseResult,
        repetition: Repetition,
        files: CaseFiles,
        room_for_cores: u64,
    ) -> Self {
        Self {
            attempts: 0,
            spent: Duration::ZERO,
            at_least: 0,
            is_given_up: false,
            repeats_disturbed: true,
            disturbances: Disturbances::default(),
            kept: None,
            disturbed_samples: Samples::default(),
            samples: Samples::default(),
            passed: 0,
            failed: 0,
            signatures: IndexMap::new(),
            told: (1, 0),
            repetition,
            files,
            planned,
            room_for_cores,
        }
    }

    pub fn has_failed(&self) -> bool {
        self.failed > 0
    }

    pub fn has_gone_wrong(&self) -> bool {
        self.kept.as_ref().is_some_and(|kept| kept.verdict != Verdict::Passed)
    }

    /// Its last attempt, until one fails.
    pub fn latest(&self) -> &CaseResult {
        self.kept.as_ref().unwrap_or(&self.planned)
    }

    /// Counts attempts that passed before the run was interrupted.
    pub fn carry_over(&mut self, attempts: u32) {
        self.attempts += attempts;
        self.passed += attempts;
    }

    /// The attempts that count towards the number that was asked for. A disturbed one does not, while it may be repeated.
    pub fn counted(&self) -> u32 {
        let repeats =
            self.repeats_disturbed && !self.has_gone_wrong() && !self.disturbances.stays_busy();
        self.attempts - if repeats { self.disturbances.disturbed } else { 0 }
    }

    pub fn is_over(&self) -> bool {
        if self.counted() < self.at_least && !self.has_gone_wrong() {
            return false;
        }
        let verdict = self.kept.as_ref().map(|kept| kept.verdict);
        let is_late = self.repetition.duration.is_some_and(|limit| self.spent >= limit);
        self.is_given_up
            || matches!(verdict, Some(Verdict::Error | Verdict::Skipped))
            || self.counted() >= self.repetition.most_attempts()
            || (is_late && self.counted() > 0)
            || (self.has_failed() && self.repetition.until_failure)
    }

    pub fn is_at_its_last(&self) -> bool {
        self.attempts + 1 >= self.repetition.most_attempts().max(self.at_least)
    }

    /// Attempts write over each other until one fails. Later ones each have a folder.
    pub fn files_for_the_next(&self) -> CaseFiles {
        if self.has_failed() {
            self.files.of_attempt(self.attempts + 1)
        } else {
            self.files.clone()
        }
    }

    pub fn add(&mut self, mut result: CaseResult) {
        let (files, known_signatures) = (self.files_for_the_next(), self.signatures.len());
        let is_first_failure = !self.has_failed();
        self.attempts += 1;
        if result.verdict == Verdict::Passed {
            self.passed += 1;
            self.disturbances.add(result.disturbance.as_ref());
            match result.disturbance {
                None => self.samples.add(&result.measurements),
                Some(_) => self.disturbed_samples.add(&result.measurements),
            }
        }
        self.failed += u32::from(result.verdict.is_failure());
        for (signature, _) in result.attempts_by_signature() {
            if self.signatures.len() < MOST_SIGNATURES || self.signatures.contains_key(signature) {
                *self.signatures.entry(signature.to_owned()).or_default() += 1;
            }
        }
        let cores: u64 = result.executables.keys().map(|core| files.size(core)).sum();
        let Some(kept) = self.kept.as_mut().filter(|_| !is_first_failure) else {
            self.room_for_cores = self.room_for_cores.saturating_sub(cores);
            self.kept = Some(result);
            return;
        };

        if result.verdict == Verdict::Error && kept.notes.len() < 20 {
            let (attempt, reason) = (self.attempts, &result.reason);
            kept.notes.push(format!("attempt {attempt} could not be carried out: {reason}"));
        }
        let checks = kept.failed_checks.iter().chain(&result.failed_checks);
        kept.failed_checks = checks.unique().cloned().collect();
        let is_new = self.signatures.len() > known_signatures;
        if !result.verdict.is_failure() || (!is_new && kept.later_failures.len() + 1 >= MOST_KEPT) {
            return files.remove_all();
        }
        match self.room_for_cores.checked_sub(cores) {
            Some(left) => self.room_for_cores = left,
            None => leave_out_cores(&mut result, &files),
        }
        kept.executables.extend(result.executables);

        kept.later_failures.push(FailedAttempt {
            attempt: self.attempts,
            verdict: result.verdict,
            reason: result.reason,
            signature: result.signature,
            also_failed: result.also_failed,
            failures: result.failures,
            stacks: result.stacks,
            evidence: result.evidence,
        });
    }

    /// An interim result for the journal, if one is due: at once for a new way of failing, and otherwise whenever the
    /// count of attempts has grown by a tenth.
    pub fn interim_result(&mut self) -> Option<CaseResult> {
        let (attempts, signatures) = self.told;
        let is_due = self.signatures.len() > signatures || self.attempts > attempts + attempts / 10;
        if self.is_over() || !is_due {
            return None;
        }
        self.told = (self.attempts, self.signatures.len());
        let so_far = self.result();
        if self.has_failed() {
            return Some(so_far);
        }
        let CaseResult { attempts, seconds, failure_rate, .. } = so_far;
        let reason = format!("{}; {}", self.planned.reason, failure_rate?);
        Some(CaseResult { attempts, seconds, failure_rate, reason, ..self.planned.clone() })
    }

    pub fn result(&self) -> CaseResult {
        let mut result = CaseResult {
            attempts: self.attempts,
            failed_attempts: self.failed,
            seconds: (self.spent.as_secs_f64() * 1000.0).round() / 1000.0,
            ..self.kept.clone().unwrap_or_else(|| self.planned.clone())
        };
        result.disturbed_attempts = NonZeroU32::new(self.disturbances.disturbed);
        if result.verdict == Verdict::Passed {
            (result.timed, result.disturbance) = (self.planned.timed, None);
            result.measurements = self.samples.measurements();
            if self.is_too_disturbed() {
                self.disturbances.discount(&mut result);
            }
            if self.disturbances.quiet == 0 {
                result.measurements = self.disturbed_samples.measurements();
            }
        }
        let was_only_repeated =
            !self.has_failed() && self.repetition.most_attempts() == 1 && self.at_least == 0;
        if self.passed + self.failed > 1 && !(was_only_repeated && self.repeats_disturbed) {
            let rate = Rate::new(self.failed, self.passed + self.failed);
            result.reason += &format!("; {rate}");
            (result.failure_rate, result.signatures) = (Some(rate), self.signatures.clone());
        }
        result
    }

    /// A soak that was mostly quiet keeps its timings, even if it ended on a busy host.
    fn is_too_disturbed(&self) -> bool {
        let Disturbances { quiet, disturbed, .. } = self.disturbances;
        let are_too_few = quiet <= disturbed || quiet < self.at_least;
        disturbed > 0 && (quiet == 0 || (self.disturbances.stays_busy() && are_too_few))
    }
}

fn leave_out_cores(result: &mut CaseResult, files: &CaseFiles) {
    for (core, _) in std::mem::take(&mut result.executables) {
        files.remove(&core);
        result.evidence.retain(|path| *path != core);
    }
    for failure in result.failures.iter_mut().filter(|failure| failure.core.is_some()) {
        let note = "The core was left out: earlier attempts have used up `cores.size`.";
        (failure.core, failure.core_note) = (None, Some(note.into()));
    }
}
