//! The first bad size. What counts is the size that a program's output shows, not the one that it was
//! asked for: some round it, and some run their whole sweep regardless.

use anyhow::Result;

use super::history::{WIDEST_ELEMENT, shows_other_sizes, sizes_shown};
use super::{QUICK, SURE, Search, Size, SizeResult, Sizing, TrialRunner};
use crate::model::CaseResult;

/// Where most sweeps end unless they are told otherwise.
const USUAL_MAX: u64 = 4 << 20;
/// No known program takes a longer stride than from `n` to `16n + 1`.
const LONGEST_STRIDE: u64 = 16;

impl<B: TrialRunner> Search<B> {
    pub(super) async fn find_size(&mut self) -> Result<()> {
        match self.goal.sizing.clone() {
            Sizing::Beside(_) => Ok(()),
            Sizing::KnownProgram { min, max } => self.find_size_in_sweep(min, max).await,
            Sizing::Variables(_) if self.job.size != Size::AsGiven => self.descend(None).await,
            Sizing::Variables(variables) => self.find_size_among(variables).await,
        }
    }

    /// Takes as the size the first variable for which a smaller value passes.
    async fn find_size_among(&mut self, variables: Vec<(String, u64)>) -> Result<()> {
        for (name, value) in variables {
            let candidate = self.job.with_size(Size::Variable(name, value));
            if self.try_out(candidate, SURE).await? == SizeResult::Fails {
                self.descend(None).await?;
            }
            if self.last_good().is_some() {
                break;
            }
            self.job.size = Size::AsGiven;
        }
        Ok(())
    }

    async fn find_size_in_sweep(&mut self, min: Option<u64>, max: Option<u64>) -> Result<()> {
        let Some(sweep) = self.failure_of_the_sweep().cloned() else { return Ok(()) };
        if self.job.size == Size::AsGiven {
            self.isolate(&sweep, min, max).await?;
        }
        self.descend(sweep.last_size).await?;
        if let Size::Sweep { max, .. } = self.job.size {
            self.try_out(self.job.with_size(Size::Only(max)), SURE).await?;
            self.descend(sweep.last_size).await?;
        }
        if matches!(self.job.size, Size::Only(_)) && self.element.is_none() {
            self.allow_for_rounding().await?;
        }
        // Nothing shows that this program obeys `sizes` at all.
        let as_given = self.job.with_size(Size::AsGiven);
        if self.last_good().is_none() && sizes_shown(&sweep).next().is_none() {
            self.try_out(as_given, SURE).await?;
        }
        Ok(())
    }

    /// The failure of the smallest job that still had the scenario's own sizes.
    pub(super) fn failure_of_the_sweep(&self) -> Option<&CaseResult> {
        let jobs = [&self.job.with_size(Size::AsGiven), &self.goal.given];
        let failure = jobs.iter().find_map(|job| self.history.tally(job).failure.as_ref());
        failure.map(|(result, _)| result)
    }

    /// Moves to the one size at which the sweep failed, or else to a sweep that ends soon after it.
    /// No larger size is tried alone: that it fails would say nothing of where the sweep did.
    async fn isolate(
        &mut self,
        sweep: &CaseResult,
        min: Option<u64>,
        max: Option<u64>,
    ) -> Result<()> {
        let after = |last: u64, stride: u64, more: u64| {
            last.saturating_mul(stride).saturating_add(more).max(1).min(max.unwrap_or(u64::MAX))
        };
        let suspects = match (sweep.first_bad_size, sweep.last_size) {
            (Some(in_flight), _) => vec![in_flight],
            (None, Some(last)) => vec![after(last, 2, 0)],
            (None, None) => vec![min.unwrap_or(1), max.unwrap_or(USUAL_MAX)],
        };
        for bytes in suspects {
            let candidate = self.job.with_size(Size::Only(bytes));
            if self.test(&candidate, SURE).await? == SizeResult::Fails {
                let failure = &self.history.tally(&candidate).failure;
                if !failure.as_ref().is_some_and(|(result, _)| shows_other_sizes(result, bytes)) {
                    self.job = candidate;
                }
                return Ok(());
            }
        }
        let Some(last) = sweep.last_size else { return Ok(()) };
        let min = min.or(sweep.measurements.iter().filter_map(|row| row.size).min());
        for max in [after(last, 2, 0), after(last, LONGEST_STRIDE, 1)] {
            let candidate = self.job.with_size(Size::Sweep { min, max });
            if self.try_out(candidate, SURE).await? == SizeResult::Fails {
                break;
            }
        }
        Ok(())
    }

    /// Lowers the size until the one just below it does not fail. A pass that was luck is found out
    /// there, and the search then goes on below it.
    async fn descend(&mut self, likely_good: Option<u64>) -> Result<()> {
        let step = self.element.unwrap_or(1);
        // After a change to the job, its size is most likely where it was.
        let mut is_fresh = self.element.is_some();
        while let Some(bad) = self.job.size.bytes() {
            let cleared = self.history.cleared_below(&self.job).first().map(|(bytes, _)| *bytes);
            let next = match cleared {
                _ if std::mem::take(&mut is_fresh) && bad > step => bad - step,
                Some(cleared) => between(cleared, bad, step),
                None => match likely_good.into_iter().chain([step]).find(|bytes| *bytes < bad) {
                    Some(bytes) => bytes,
                    None => break,
                },
            };
            let is_last = bad - next <= step;
            let finding =
                self.try_out(self.job.at(next), if is_last { SURE } else { QUICK }).await?;
            if is_last && finding != SizeResult::Fails {
                break;
            }
        }
        Ok(())
    }

    /// A program that sends whole elements has no size between two of them. Their width is the
    /// distance from the last good size to the next smaller one that it shows.
    async fn allow_for_rounding(&mut self) -> Result<()> {
        let Some((_, good)) = self.last_good() else { return Ok(()) };
        let mut element = 1 << (good | WIDEST_ELEMENT).trailing_zeros();
        let smallest = if good % 2 == 0 { good.saturating_sub(element) } else { good };
        for asked in (smallest..good).rev() {
            let candidate = self.job.at(asked);
            if self.try_out(candidate.clone(), QUICK).await? == SizeResult::Fails {
                return self.descend(None).await;
            }
            if let Some(sent) = self.history.tally(&candidate).sent.filter(|sent| *sent < good) {
                element = good - sent;
                break;
            }
        }
        self.element = Some(if good == 0 { 1 } else { element });
        let bad = self.job.size.bytes().unwrap_or_default();
        if good > 0 && !bad.is_multiple_of(element) {
            self.try_out(self.job.at(bad.next_multiple_of(element)), SURE).await?;
        }
        self.descend(None).await
    }

    /// The largest size below the job's that passed: as it was asked for, and as it was sent.
    pub(super) fn last_good(&self) -> Option<(u64, u64)> {
        let cleared = self.history.cleared_below(&self.job);
        let (asked, tally) = cleared.into_iter().find(|(_, tally)| tally.passed > 0)?;
        let is_variable = matches!(self.job.size, Size::Variable(..));
        Some((asked, if is_variable { asked } else { tally.sent.unwrap_or(asked) }))
    }
}

/// The next size to try, from `cleared` itself up to just below `bad`. Most limits are a power of two
/// or one more, so those come first.
fn between(cleared: u64, bad: u64, step: u64) -> u64 {
    if bad - cleared <= step {
        return cleared;
    }
    let powers: Vec<u64> =
        (0..63).map(|bit| 1 << bit).filter(|power| (cleared + 1..bad).contains(power)).collect();
    let guess = match powers.get(powers.len() / 2) {
        Some(power) => *power,
        None if bad.is_power_of_two() => bad - step,
        None if cleared.is_power_of_two() => cleared + step,
        None => cleared.midpoint(bad),
    };
    (guess - guess % step).max((cleared + 1).next_multiple_of(step))
}
