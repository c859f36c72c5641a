//! One metric of one table across its message sizes, on both sides of a comparison.
//!
//! A value becomes a *cost*, the logarithm of the time that the same work takes, so that more is
//! worse for every metric and a difference is a ratio.

use std::collections::HashMap;
use std::ops::Range;

use indexmap::IndexMap;
use itertools::Itertools;

use crate::model::{Better, Measurement, Slowdown};
use crate::programs::MOST_SAMPLES;
use crate::support::statistics::{Shift, median, midmean};

/// The probability in each tail of an interval that is shown.
pub const SHOWN_DOUBT: f64 = 0.025;
const SHARE_OF_THE_WHOLE: f64 = 0.5;
/// Benchmarks print two decimals or more, so a printed 0 is less than this.
const PRINTED_AS_ZERO: f64 = 0.005;
const LARGEST_VALUE: f64 = 1e15;

/// How the samples of the two sides were taken.
#[derive(Clone, Copy, PartialEq)]
pub enum Design {
    /// The samples of the two sides were taken in pairs.
    Interleaved,
    Stored,
}

/// The samples of one metric of one table, on both sides.
pub struct Curve<'a> {
    first: &'a Measurement,
    design: Design,
    /// These are sorted by size. On each side, all have the same number of attempts.
    points: Vec<Point>,
}

/// One size, with each attempt's cost minus the median of the base's costs.
struct Point {
    size: Option<u64>,
    base: Vec<f64>,
    later: Vec<f64>,
    /// The later side's median is 0.
    is_clipped: bool,
}

/// Neighbouring sizes that are tested together.
pub struct Window {
    pub points: Range<usize>,
    /// The window's share of the curve's false-alarm probability.
    pub share: f64,
    pub shift: Shift,
}

/// Returns the curves, and the number of measurements that are left out because some attempt lacks them.
pub fn curves<'a>(
    base: &[Measurement],
    later: &'a [Measurement],
    design: Design,
) -> (Vec<Curve<'a>>, usize) {
    fn name(it: &Measurement) -> (&str, &str, &str, u32) {
        (&it.table, &it.metric, &it.unit, it.ranks)
    }
    let attempts = |side: &[Measurement]| side.iter().map(|it| it.values().len()).max();
    let whole = (attempts(base), attempts(later));
    let mut unmatched: HashMap<_, _> =
        base.iter().filter(|it| is_judged(it)).map(|it| ((name(it), it.size), it)).collect();
    let mut curves = IndexMap::new();
    for later in later {
        let key = (name(later), later.size);
        let Some(&base) = unmatched.get(&key) else { continue };
        if (Some(base.values().len()), Some(later.values().len())) == whole {
            unmatched.remove(&key);
            let curve = Curve { first: later, design, points: Vec::new() };
            curves.entry(name(later)).or_insert(curve).points.push(Point::new(base, later));
        }
    }
    curves.values_mut().for_each(|curve| curve.points.sort_by_key(|point| point.size));
    (curves.into_values().collect(), unmatched.len())
}

/// At each size of one metric, how many times the base's value the later side has, by the estimate that a comparison's
/// text gives for a range.
pub fn factors(base: &[Measurement], later: &[Measurement], are_paired: bool) -> Vec<(u64, f64)> {
    let design = if are_paired { Design::Interleaved } else { Design::Stored };
    let of_curve = |curve: &Curve| {
        let sign = direction(curve.first).unwrap_or_default();
        let factor = |at: usize| (sign * curve.shift(&(at..at + 1)).estimate()).exp();
        let points = curve.points.iter().enumerate();
        points.map(|(at, point)| (point.size.unwrap_or_default(), factor(at))).collect_vec()
    };
    curves(base, later, design).0.iter().flat_map(of_curve).collect()
}

/// 1 if a higher value is worse, and -1 if it is better. An overlap, in `%`, lies near 0, where a ratio means nothing.
fn direction(measurement: &Measurement) -> Option<f64> {
    match (measurement.better, measurement.unit.as_str()) {
        (Some(Better::Lower), _) | (None, "us") => Some(1.0),
        (Some(Better::Higher), _) | (None, "MB/s" | "msg/s") => Some(-1.0),
        _ => None,
    }
}

/// Empty messages have a bandwidth of 0.
fn is_judged(base: &Measurement) -> bool {
    direction(base).is_some() && base.value > 0.0
}

impl Point {
    fn new(base: &Measurement, later: &Measurement) -> Self {
        let sign = direction(base).unwrap_or_default();
        let positive = base.values().iter().chain(later.values()).filter(|value| **value > 0.0);
        let least = positive.fold(PRINTED_AS_ZERO, |least, value| least.min(value / 2.0));
        let cost =
            |value: f64| sign * value.max(least).clamp(1.0 / LARGEST_VALUE, LARGEST_VALUE).ln();
        let costs = |side: &Measurement| {
            let values = side.values().iter().take(MOST_SAMPLES);
            values.map(|value| cost(*value) - cost(base.value)).collect()
        };
        Self {
            size: base.size,
            base: costs(base),
            later: costs(later),
            is_clipped: later.value <= 0.0,
        }
    }
}

impl Window {
    pub fn is_whole(&self) -> bool {
        self.share >= SHARE_OF_THE_WHOLE
    }
}

impl Curve<'_> {
    /// The numbers of attempts on the base's side and on the later side.
    pub fn attempts(&self) -> (usize, usize) {
        (self.points[0].base.len(), self.points[0].later.len())
    }

    /// The whole curve first, then its halves, their halves, and so on down to single sizes. The whole curve gets half
    /// of the false-alarm probability, and each depth an equal part of the rest.
    pub fn windows(&self) -> Vec<Window> {
        let count = self.points.len();
        let depths = f64::from(count.next_power_of_two().ilog2());
        let window =
            |points: Range<usize>, share| Window { shift: self.shift(&points), points, share };
        let mut windows = vec![window(0..count, if count == 1 { 1.0 } else { SHARE_OF_THE_WHOLE })];
        let mut next = 0;
        while let Some(Range { start, end }) = windows.get(next).map(|it| it.points.clone()) {
            next += 1;
            let middle = start.midpoint(end);
            if end - start <= 1 {
                continue;
            }
            for half in [start..middle, middle..end] {
                let share = (1.0 - SHARE_OF_THE_WHOLE) / depths * half.len() as f64 / count as f64;
                windows.push(window(half, share));
            }
        }
        windows
    }

    /// Whether it has about a quarter of the sizes, or more.
    pub fn is_wide(&self, window: &Window) -> bool {
        window.points.len() >= self.points.len() / 4
    }

    fn shift(&self, points: &Range<usize>) -> Shift {
        let (base, later) = self.attempts();
        match self.design {
            Design::Interleaved => {
                let difference = |point: &Point, at: usize| point.later[at] - point.base[at];
                Shift::paired(&self.across(points, base.min(later), difference))
            }
            Design::Stored => {
                let base_costs = self.across(points, base, |point, at| point.base[at]);
                Shift::apart(&base_costs, &self.later_costs(points))
            }
        }
    }

    /// Whether the medians, which a chart draws, are worse than the base's over these sizes.
    pub fn is_drawn_worse(&self, points: &Range<usize>) -> bool {
        let medians = self.points[points.clone()].iter().map(|point| median(&point.later));
        midmean(&medians.collect_vec()) > 0.0
    }

    /// For each later attempt, how far it lies above the base's median.
    pub fn later_costs(&self, points: &Range<usize>) -> Vec<f64> {
        self.across(points, self.attempts().1, |point, at| point.later[at])
    }

    /// One number for each attempt: the interquartile mean over the sizes, which one disturbed size does not spoil.
    fn across(
        &self,
        points: &Range<usize>,
        attempts: usize,
        cost: impl Fn(&Point, usize) -> f64,
    ) -> Vec<f64> {
        let points = &self.points[points.clone()];
        (0..attempts)
            .map(|at| midmean(&points.iter().map(|point| cost(point, at)).collect_vec()))
            .collect()
    }

    /// The ranges of sizes that make these windows slow. A window may straddle the start of a slowdown. So a range
    /// begins and ends at sizes that show at least half of their window's effect, and is split at a size that clearly
    /// does not. If that leaves no range whose own interval excludes no change, the first window is the range.
    pub fn slowdowns(&self, slow: &[&Window]) -> Vec<Slowdown> {
        let suspects = (0..self.points.len()).map(|index| {
            let covering = slow.iter().filter(|window| window.points.contains(&index));
            let effect = covering.min_by_key(|window| window.points.len())?.shift.estimate();
            let own = self.shift(&(index..index + 1));
            let is_slow = own.estimate() >= effect / 2.0;
            (is_slow || own.interval(SHOWN_DOUBT).high >= effect).then_some((index, is_slow))
        });
        let suspects = suspects.collect_vec();
        let ranges = suspects.split(Option::is_none).filter_map(|run| {
            let slow = run.iter().flatten().filter(|(_, is_slow)| *is_slow).map(|(at, _)| *at);
            slow.minmax().into_option().map(|(first, last)| first..last + 1)
        });
        let is_clear =
            |points: &Range<usize>| self.effect(points).low > 1.0 && self.is_drawn_worse(points);
        let mut ranges = ranges.filter(is_clear).collect_vec();
        if ranges.is_empty() {
            ranges.extend(slow.first().map(|window| window.points.clone()));
        }
        ranges.iter().map(|points| self.effect(points)).collect()
    }

    pub fn overall_effect(&self) -> Slowdown {
        self.effect(&(0..self.points.len()))
    }

    fn effect(&self, points: &Range<usize>) -> Slowdown {
        let shift = self.shift(points);
        let interval = shift.interval(SHOWN_DOUBT);
        let rounded = |number: f64| format!("{number:.4e}").parse().unwrap_or(number);
        let confidence = rounded(1.0 - 2.0 * interval.doubt);
        let is_lower_better = direction(self.first) > Some(0.0);
        Slowdown {
            table: self.first.table.clone(),
            metric: self.first.metric.clone(),
            ranks: self.first.ranks,
            min_size: self.points[points.start].size,
            max_size: self.points[points.end - 1].size,
            ratio: rounded(shift.estimate().exp()),
            low: rounded(interval.low.exp()),
            high: rounded(interval.high.exp()),
            confidence: if (0.9..0.95).contains(&confidence) { 0.9 } else { confidence },
            better: Some(if is_lower_better { Better::Lower } else { Better::Higher }),
            clipped: self.points[points.clone()].iter().any(|point| point.is_clipped),
        }
    }
}
