//! The one rule for whether a failure is the base's too. Comparisons, `--new-only`, the reports, bug reports and the
//! sign-off all ask here.

use std::fmt;

use super::Signatures;
use super::last_lines::LastLines;
use crate::diagnosis::signature::same_bug;
use crate::model::{CaseResult, InstallFacts, Verdict};
use crate::patterns::is_more_frequent;

/// How a case failed, and how badly.
#[derive(Clone, Debug, Default)]
pub struct Symptoms {
    pub verdict: Verdict,
    pub signatures: Signatures,
    /// See [`Signatures::job_reasons`].
    pub job_reasons: Vec<String>,
    /// Only where its signature does not identify the failure.
    pub last_lines: Option<LastLines>,
    pub last_size: Option<u64>,
    pub first_bad_size: Option<u64>,
    pub attempts: u32,
    pub failed_attempts: u32,
    pub attempts_by_signature: Vec<(String, u32)>,
}

/// Why a failure is not the one that a case of the base had. Each pair has the later figure first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Difference {
    BasePassed,
    Signatures,
    JobReason,
    LastLines,
    FirstBadSize(u64, u64),
    LastGoodSize(Option<u64>, u64),
    /// Failed attempts, and all attempts.
    Rate((u32, u32), (u32, u32)),
}

impl Symptoms {
    pub fn of(case: &CaseResult, install: Option<&InstallFacts>) -> Self {
        let counts = case.signatures.iter().map(|(name, count)| (name.clone(), *count));
        Self {
            verdict: case.verdict,
            signatures: Signatures::of(case),
            job_reasons: Signatures::job_reasons(case, install),
            last_lines: LastLines::where_needed(case),
            last_size: case.last_size,
            first_bad_size: case.first_bad_size,
            attempts: case.attempts,
            failed_attempts: case.failed_attempts,
            attempts_by_signature: counts.collect(),
        }
    }

    /// Whether there are `bases`, and every one of them had this failure and had it no less badly. A slowdown is measured
    /// against the base, and a failure that was cut off may have had more signatures, so neither is ever inherited.
    pub fn are_inherited_from<'a>(&self, bases: impl IntoIterator<Item = &'a Self>) -> bool {
        let mut bases = bases.into_iter().peekable();
        self.verdict.is_failure()
            && self.verdict != Verdict::Regressed
            && !self.signatures.all.is_empty()
            && bases.peek().is_some()
            && bases.all(|base| self.difference_from(base).is_none())
    }

    pub fn difference_from(&self, base: &Self) -> Option<Difference> {
        let has_old_signatures = match self.signatures.all.is_empty() {
            true => self.verdict == base.verdict,
            false => self.signatures.are_among(base.signatures.all.iter()),
        };
        if !base.verdict.is_failure() {
            Some(Difference::BasePassed)
        } else if !has_old_signatures {
            Some(Difference::Signatures)
        } else if self.verdict == Verdict::Regressed {
            // Its reason has figures, which differ in every run.
            None
        } else if !self.job_reasons.iter().all(|reason| base.job_reasons.contains(reason)) {
            Some(Difference::JobReason)
        } else if let Some(worse) = self.smaller_size(base).or_else(|| self.higher_rate(base)) {
            Some(worse)
        } else if self.last_lines.is_some() && self.last_lines != base.last_lines {
            Some(Difference::LastLines)
        } else {
            None
        }
    }

    /// A job that fails before its first size or after its last has no first bad size.
    fn smaller_size(&self, base: &Self) -> Option<Difference> {
        if let Some((now, then)) = self.first_bad_size.zip(base.first_bad_size) {
            return (now < then).then_some(Difference::FirstBadSize(now, then));
        }
        let then = base.last_size?;
        (self.last_size < Some(then)).then_some(Difference::LastGoodSize(self.last_size, then))
    }

    /// Of all its failures together, or of any one signature.
    fn higher_rate(&self, base: &Self) -> Option<Difference> {
        let of_signatures = self.attempts_by_signature.iter().filter_map(|(name, now)| {
            let same = base.attempts_by_signature.iter().filter(|it| same_bug(&it.0, name));
            Some((*now, same.map(|it| it.1).reduce(u32::saturating_add)?))
        });
        let all = [(self.failed_attempts, base.failed_attempts)].into_iter().chain(of_signatures);
        all.map(|(now, then)| ((now, self.attempts), (then, base.attempts)))
            .find(|(now, then)| is_more_frequent(*now, *then))
            .map(|(now, then)| Difference::Rate(now, then))
    }
}

/// It quotes nothing of the base, so a bug report may have it.
impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::BasePassed => write!(f, "it passed in the base"),
            Self::Signatures => write!(f, "it has a signature that the base did not have"),
            Self::JobReason => write!(f, "the base failed for another reason"),
            Self::LastLines => write!(f, "its last lines of output differ from the base's"),
            Self::FirstBadSize(now, then) => {
                write!(f, "it fails from {now} bytes, and the base only from {then} bytes")
            }
            Self::LastGoodSize(Some(now), then) => {
                write!(f, "its last good size is {now} bytes, and the base's was {then} bytes")
            }
            Self::LastGoodSize(None, then) => {
                write!(f, "it finishes no size, and the base's last good size was {then} bytes")
            }
            Self::Rate((now, of_now), (then, of_then)) => write!(
                f,
                "it fails in {now} of {of_now} attempts, and the base only in {then} of {of_then}"
            ),
        }
    }
}
