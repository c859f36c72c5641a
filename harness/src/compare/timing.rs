//! Decides whether a case has become slower. `docs/reference/comparing.md` has the method and its measured errors.

use itertools::Itertools;
use statrs::distribution::{Binomial, DiscreteCDF};

use super::curve::{self, Curve, Design, Window};
use super::wording;
use crate::model::{Counterpart, Margins, Measurement, PerfOutcome, Slowdown, Timing};
use crate::programs::MOST_SAMPLES;

/// The probability of any false slowdown in a whole run. It is divided among the cases, curves, windows and looks.
const FALSE_ALARMS: f64 = 0.005;
/// The chance, at one look, of clearing a case that is slower by twice the tolerance.
const MISSES: f64 = 0.01;
/// The numbers of pairs at which an open-ended comparison is judged. Each such judgement is called a look.
const LOOKS: &[usize] = &[12, 18, 27, 40, 60, 90, 135, 200, 300, MOST_SAMPLES];
/// What `drift` means: an unchanged build goes beyond it in no more of its attempts than this.
const BEYOND_DRIFT: f64 = 0.05;
const FEWEST_ATTEMPTS: usize = 3;

/// The settings by which one run's timings are compared.
#[derive(Clone, Copy)]
pub struct Judge {
    pub margins: Margins,
    /// How many cases of the run have their timings compared.
    pub cases: usize,
}

/// The curves of one case, each with its windows, the whole first.
struct Evidence<'a> {
    curves: Vec<(Curve<'a>, Vec<Window>)>,
    left_out: usize,
}

/// The numbers of pairs after which to ask [`Judge::interleaved`]. The last one ends the comparison.
pub fn looks(pairs: Option<usize>) -> Vec<usize> {
    pairs.map_or(LOOKS.to_vec(), |pairs| vec![pairs])
}

impl Judge {
    /// Judges samples that were taken in pairs, as one of `looks` looks.
    ///
    /// - Slower: some window is slower beyond chance, by an estimated tolerance or more, and in its medians too.
    /// - No slower: every whole curve is estimated below the tolerance, twice the tolerance is ruled out for it, and no
    ///   window that is estimated at the tolerance is clearly above half of it.
    pub fn interleaved(self, base: &Counterpart, later: &[Measurement], looks: usize) -> Timing {
        let evidence = match Evidence::new(base, later, Design::Interleaved) {
            Ok(evidence) => evidence,
            Err(timing) => return timing,
        };
        let pairs = evidence.curves[0].0.attempts().0;
        let allowance = self.allowance(&evidence) / looks as f64;
        let (tolerance, twice) = (self.tolerance(1.0), self.tolerance(2.0));
        let exceeds = |window: &Window, least: f64, doubt: f64| {
            window.shift.estimate() >= tolerance
                && window.shift.sure_interval(doubt).is_some_and(|interval| interval.low > least)
        };
        let slower = evidence.slowdowns(|curve, window| {
            exceeds(window, 0.0, allowance * window.share) && curve.is_drawn_worse(&window.points)
        });
        let apparent = evidence.slowdowns(|_, window| {
            exceeds(window, tolerance / 2.0, MISSES)
                || exceeds(window, 0.0, allowance * window.share)
                || (window.is_whole() && window.shift.estimate() >= tolerance)
        });
        let is_ruled_out = evidence.curves.iter().all(|(_, windows)| {
            windows[0].shift.sure_interval(MISSES).is_some_and(|interval| interval.high < twice)
        });
        let (outcome, slowdowns) = match () {
            () if !slower.is_empty() => (PerfOutcome::Slower, slower),
            () if is_ruled_out && apparent.is_empty() => (PerfOutcome::NoSlower, Vec::new()),
            () => (PerfOutcome::Inconclusive, apparent),
        };
        let text = wording::of_pairs(outcome, &base.name, pairs);
        Timing { pairs: Some(pairs), ..evidence.timing(outcome, text, slowdowns) }
    }

    /// Judges against each case of a stored run that could be the counterpart. The results must agree. It also gives
    /// the counterpart that the text is about.
    pub fn stored<'a>(
        self,
        bases: &'a [Counterpart],
        later: &[Measurement],
    ) -> (Timing, Option<&'a Counterpart>) {
        let all =
            bases.iter().map(|base| (self.against_one(base, later), Some(base))).collect_vec();
        if all.iter().map(|(timing, _)| timing.outcome).all_equal() {
            return all.into_iter().next().unwrap_or_default();
        }
        let gravest = all.into_iter().max_by_key(|(timing, _)| timing.outcome);
        let (gravest, base) = gravest.unwrap_or_default();
        let text = format!("its possible counterparts disagree; at worst, {}", gravest.text);
        (Timing { outcome: PerfOutcome::Inconclusive, text, ..gravest }, base)
    }

    /// Judges against one case of a stored run.
    ///
    /// - Slower: in some window the later attempts lie beyond the drift (see [`is_beyond`]), and the interval of the
    ///   effect lies above zero.
    /// - Suspected: each side has [`FEWEST_ATTEMPTS`], and some window's interval lies above the tolerance.
    /// - No slower: each side has that many, no quarter of a curve is estimated above twice the tolerance, and no
    ///   window above the drift.
    fn against_one(self, base: &Counterpart, later: &[Measurement]) -> Timing {
        let evidence = match Evidence::new(base, later, Design::Stored) {
            Ok(evidence) => evidence,
            Err(timing) => return timing,
        };
        let attempts = evidence.curves[0].0.attempts();
        let allowance = self.allowance(&evidence);
        let tolerance = self.tolerance(1.0);
        let drift = self.margins.drift.ln_1p().max(tolerance);
        let slower = evidence.slowdowns(|curve, window| {
            is_beyond(&curve.later_costs(&window.points), drift, allowance * window.share)
                // The median of a few scattered attempts is unreliable, so the interval must exclude zero too.
                && window.shift.interval(curve::SHOWN_DOUBT).low > 0.0
        });
        let suspected = evidence.slowdowns(|_, window| {
            let doubt = allowance * window.share;
            let interval = window.shift.interval(doubt);
            // At one of many sizes, a few attempts may differ by chance, but rarely by as much as they scatter.
            let is_clear =
                window.is_whole() || interval.doubt <= doubt || 3.0 * interval.low > interval.high;
            is_clear && interval.low >= tolerance
        });
        let apparent = evidence.slowdowns(|curve, window| {
            window.shift.estimate()
                > if curve.is_wide(window) { self.tolerance(2.0).min(drift) } else { drift }
        });
        let has_enough = attempts.0.min(attempts.1) >= FEWEST_ATTEMPTS;
        let (outcome, slowdowns) = match () {
            () if !slower.is_empty() => (PerfOutcome::Slower, slower),
            () if has_enough && !suspected.is_empty() => (PerfOutcome::Suspected, suspected),
            () if has_enough && apparent.is_empty() => (PerfOutcome::NoSlower, Vec::new()),
            () => (PerfOutcome::Inconclusive, apparent),
        };
        let text = wording::of_stored(outcome, &base.name, attempts);
        evidence.timing(outcome, text, slowdowns)
    }

    /// The false-alarm probability that each curve gets.
    fn allowance(self, evidence: &Evidence) -> f64 {
        FALSE_ALARMS / self.cases.max(1) as f64 / evidence.curves.len() as f64
    }

    /// A multiple of the tolerance, as a cost (see `curve`).
    fn tolerance(self, times: f64) -> f64 {
        (times * self.margins.tolerance).ln_1p()
    }
}

/// Whether most attempts lie beyond the drift, and more than chance would put there.
fn is_beyond(costs: &[f64], drift: f64, doubt: f64) -> bool {
    let (beyond, attempts) = (costs.iter().filter(|cost| **cost > drift).count(), costs.len());
    attempts >= FEWEST_ATTEMPTS
        && 2 * beyond > attempts
        && Binomial::new(BEYOND_DRIFT, attempts as u64)
            .is_ok_and(|chance| chance.sf(beyond as u64 - 1) <= doubt)
}

impl<'a> Evidence<'a> {
    fn new(base: &Counterpart, later: &'a [Measurement], design: Design) -> Result<Self, Timing> {
        if later.is_empty() {
            return Err(Timing::not_compared(Timing::NOTHING_TIMED));
        }
        let (curves, left_out) = curve::curves(&base.measurements, later, design);
        if curves.is_empty() {
            let why = format!("it shares no measurement with {}", base.name);
            return Err(Timing::not_compared(&why));
        }
        let windows = curves.iter().map(Curve::windows).collect_vec();
        Ok(Self { curves: curves.into_iter().zip(windows).collect(), left_out })
    }

    /// The slow ranges of all curves, with the worst first.
    fn slowdowns(&self, is_slow: impl Fn(&Curve, &Window) -> bool) -> Vec<Slowdown> {
        let all = self.curves.iter().flat_map(|(curve, windows)| {
            curve.slowdowns(&windows.iter().filter(|window| is_slow(curve, window)).collect_vec())
        });
        all.sorted_by(|one, other| other.ratio.total_cmp(&one.ratio)).collect()
    }

    /// Where nothing is slower, the text gives the curve that comes nearest.
    fn timing(&self, outcome: PerfOutcome, verdict: String, slowdowns: Vec<Slowdown>) -> Timing {
        let overall = self.curves.iter().map(|(curve, _)| curve.overall_effect()).collect_vec();
        let nearest = overall.iter().max_by(|one, other| one.high.total_cmp(&other.high));
        let shown = match nearest {
            Some(nearest) if slowdowns.is_empty() => std::slice::from_ref(nearest),
            _ => &slowdowns,
        };
        let text = wording::with_effects(&verdict, shown, &overall, self.left_out);
        let looks_slower = !slowdowns.is_empty();
        let slowdowns = slowdowns.into_iter().filter(|range| range.low > 1.0).collect();
        Timing { outcome, text, pairs: None, slowdowns, looks_slower }
    }
}
