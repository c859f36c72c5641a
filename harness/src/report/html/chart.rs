//! The geometry of a chart: curves on log axes, and under them each one's ratio to its baseline, since a change of 10%
//! cannot be seen on an axis that spans three powers of ten.
//!
//! The template draws it. A plotting library's SVG has fixed colours and no classes, so it could follow neither the
//! dark scheme nor the filters.

use std::ops::Range;

use itertools::Itertools;
use serde::Serialize;

use super::{Bounded, numbers};

/// In pixels, from the low end of each axis to its high end.
const ACROSS: Range<f64> = 46.0..366.0;
const UP: Range<f64> = 188.0..8.0;
const RATIO_UP: Range<f64> = 268.0..208.0;

const MOST_TICKS: usize = 7;
const MOST_MARKERS: usize = 12;
const MOST_READOUTS: usize = 32;
const MOST_POINTS: usize = 400;
/// The ratios at which the lower panel may end.
const REACHES: [f64; 7] = [1.1, 1.25, 1.5, 2.0, 4.0, 10.0, 100.0];

/// One case's measurements in a chart. Sizes and values are above zero, and sorted by size.
pub struct Curve {
    pub case: usize,
    pub label: String,
    pub remarks: String,
    pub points: Vec<(u64, f64)>,
    /// The quartiles of several attempts.
    pub spread: Vec<(u64, f64, f64)>,
    pub baseline_name: Option<String>,
    pub baseline: Vec<(u64, f64)>,
    /// How many times the baseline's value it has at each size, as the comparison estimates that.
    pub ratios: Vec<(u64, f64)>,
    /// The sizes at which it measured 0, which no log axis has.
    pub zeros: Vec<u64>,
    /// What the comparison with the baseline found.
    pub finding: Option<String>,
}

/// A chart in pixels, ready for the template.
#[derive(Serialize)]
pub struct Drawing {
    across: Range<f64>,
    up: Range<f64>,
    /// The bottom edge of the lowest panel.
    bottom: f64,
    size_ticks: Vec<Tick>,
    value_ticks: Vec<Tick>,
    /// Empty if there is no baseline.
    ratio_ticks: Vec<Tick>,
    series: Vec<Series>,
    baseline_names: Vec<String>,
    readouts: Bounded<Readout>,
}

type Tick = (f64, String);
type Pixel = (f64, f64);

#[derive(Serialize)]
struct Series {
    case: usize,
    label: String,
    remarks: String,
    line: Line,
    /// A polygon that goes out along the lower quartiles and back along the upper ones.
    spread: String,
    baseline: Line,
    ratio: Line,
    /// The values that lie beyond a panel: their place at its edge, and whether that is the top.
    clipped: Vec<(Pixel, bool)>,
    finding: Option<String>,
}

#[derive(Serialize)]
struct Line {
    points: String,
    markers: Vec<Pixel>,
}

/// Every curve's value at one size: a row of the table under the chart, which the page's script also reads.
#[derive(Serialize)]
struct Readout {
    x: f64,
    size: u64,
    /// One for each curve.
    readings: Vec<Option<Reading>>,
}

#[derive(Debug, PartialEq, Serialize)]
struct Reading {
    value: f64,
    baseline: Option<f64>,
    change: Option<String>,
}

/// Maps logarithms to pixels.
struct Scale {
    logs: Range<f64>,
    pixels: Range<f64>,
}

impl Drawing {
    pub fn of(curves: &[Curve]) -> Self {
        let all = || curves.iter().flat_map(|curve| curve.points.iter().chain(&curve.baseline));
        let zeros = curves.iter().flat_map(|curve| &curve.zeros).copied();
        let sizes = all().map(|point| point.0).chain(zeros);
        let (sizes, size_ticks) = size_axis(extent(sizes.map(|size| (size as f64).log2())));
        let (values, value_ticks) = value_axis(extent(all().map(|point| point.1.log10())));
        let ratios = || curves.iter().flat_map(|curve| &curve.ratios);
        let has_ratios = ratios().next().is_some();
        let (by_ratio, ratio_ticks) = ratio_axis(extent(ratios().map(|it| it.1.log10().abs())).end);

        let series = curves.iter().enumerate().map(|(turn, curve)| Series {
            case: curve.case,
            label: curve.label.clone(),
            remarks: curve.remarks.clone(),
            line: Line::through(&curve.points, &sizes, &values, turn),
            spread: Line::through(&curve.outline_of_spread(), &sizes, &values, turn).points,
            baseline: Line::through(&curve.baseline, &sizes, &values, turn),
            ratio: Line::through(&curve.ratios, &sizes, &by_ratio, turn),
            clipped: curve.clipped(&sizes, &by_ratio),
            finding: curve.finding.clone(),
        });
        let with_baseline = curves.iter().filter(|curve| !curve.baseline.is_empty());
        let baseline_names = with_baseline.filter_map(|curve| curve.baseline_name.clone());
        Self {
            across: ACROSS,
            up: UP,
            bottom: if has_ratios { RATIO_UP.start } else { UP.start },
            size_ticks,
            value_ticks,
            ratio_ticks: if has_ratios { ratio_ticks } else { Vec::new() },
            series: series.collect(),
            baseline_names: baseline_names.unique().collect(),
            readouts: readouts(curves, &sizes),
        }
    }
}

impl Curve {
    fn clipped(&self, sizes: &Scale, ratios: &Scale) -> Vec<(Pixel, bool)> {
        let x = |size: u64| sizes.pixel((size as f64).log2());
        let beyond = self.ratios.iter().filter(|it| it.1.log10().abs() > ratios.logs.end + 1e-9);
        let beyond = beyond.map(|&(size, it)| ((x(size), ratios.pixel(it.log10())), it > 1.0));
        let zeros = self.zeros.iter().map(|size| ((x(*size), UP.start), false));
        thinned(&beyond.chain(zeros).collect_vec(), MOST_POINTS).copied().collect()
    }

    fn outline_of_spread(&self) -> Vec<(u64, f64)> {
        let out = self.spread.iter().map(|(size, low, _)| (*size, *low));
        out.chain(self.spread.iter().rev().map(|(size, _, high)| (*size, *high))).collect()
    }

    fn reading(&self, size: u64) -> Option<Reading> {
        let at = |points: &[(u64, f64)]| Some(points.iter().find(|point| point.0 == size)?.1);
        let value = at(&self.points).or(self.zeros.contains(&size).then_some(0.0))?;
        let baseline = at(&self.baseline);
        let change = baseline.and(at(&self.ratios)).map(numbers::factor);
        Some(Reading { value, baseline, change })
    }
}

impl Line {
    /// Each curve has its markers at different points, so that curves which coincide can still be told apart.
    fn through(points: &[(u64, f64)], sizes: &Scale, values: &Scale, turn: usize) -> Self {
        let pixels = thinned(points, MOST_POINTS)
            .map(|(size, value)| (sizes.pixel((*size as f64).log2()), values.pixel(value.log10())))
            .collect_vec();
        let stride = pixels.len().div_ceil(MOST_MARKERS).max(1);
        Self {
            points: pixels.iter().map(|(x, y)| format!("{x},{y}")).join(" "),
            markers: pixels.into_iter().skip(turn % stride).step_by(stride).collect(),
        }
    }
}

impl Scale {
    fn pixel(&self, log: f64) -> f64 {
        let share = ((log - self.logs.start) / (self.logs.end - self.logs.start)).clamp(0.0, 1.0);
        to_tenths(self.pixels.start + share * (self.pixels.end - self.pixels.start))
    }
}

/// The axis runs from one power of two to another. NetPIPE's three bytes past the last one do not extend it.
fn size_axis(logs: Range<f64>) -> (Scale, Vec<Tick>) {
    let low = (logs.start.floor() as usize).min(62);
    let high = ((logs.end - 0.01).ceil() as usize).clamp(low + 1, 63);
    let scale = Scale { logs: low as f64..high as f64, pixels: ACROSS };
    let powers = (low..=high).step_by((high - low).div_ceil(MOST_TICKS - 1));
    let ticks =
        powers.map(|power| (scale.pixel(power as f64), numbers::bytes(1 << power))).collect();
    (scale, ticks)
}

/// The axis ends on a number of the series 1, 2, 5, 10. It has a tick at each of those, or only at powers of ten.
fn value_axis(logs: Range<f64>) -> (Scale, Vec<Tick>) {
    let parts = |rung: i32| ([1.0, 2.0, 5.0_f64][rung.rem_euclid(3) as usize], rung.div_euclid(3));
    let log = |rung: i32| parts(rung).0.log10() + f64::from(parts(rung).1);
    let rungs = 3 * logs.start.floor() as i32..=3 * logs.end.floor() as i32 + 3;
    let low = rungs.clone().rfind(|rung| log(*rung) <= logs.start).unwrap_or(*rungs.start());
    let high = (low + 1..=*rungs.end()).find(|rung| log(*rung) >= logs.end).unwrap_or(low + 1);
    let scale = Scale { logs: log(low)..log(high), pixels: UP };
    let count = (low..=high).count();
    let stride = if count <= MOST_TICKS { 1 } else { 3 * count.div_ceil(3 * MOST_TICKS) as i32 };
    let label = |rung: i32| match parts(rung) {
        (digit, power @ -4..0) => format!("{:.*}", -power as usize, digit * 10_f64.powi(power)),
        (digit, power @ 0..3) => format!("{}", digit * 10_f64.powi(power)),
        (digit, power @ 3..6) => format!("{}k", digit * 10_f64.powi(power - 3)),
        (digit, power) => format!("{digit}e{power}"),
    };
    let marked = (low..=high).filter(|rung| rung % stride == 0);
    let ticks = marked.map(|rung| (scale.pixel(log(rung)), label(rung))).collect();
    (scale, ticks)
}

/// The axis is symmetric. A ratio beyond the last of [`REACHES`] is drawn at the edge, and marked as clipped.
fn ratio_axis(farthest_log: f64) -> (Scale, Vec<Tick>) {
    let [.., last] = REACHES;
    let reach = REACHES.into_iter().find(|reach| reach.log10() >= farthest_log).unwrap_or(last);
    let scale = Scale { logs: -reach.log10()..reach.log10(), pixels: RATIO_UP };
    let ticks = vec![
        (RATIO_UP.end, format!("×{reach}")),
        (scale.pixel(0.0), "base".into()),
        (RATIO_UP.start, format!("×{}", (100.0 / reach).round() / 100.0)),
    ];
    (scale, ticks)
}

fn readouts(curves: &[Curve], scale: &Scale) -> Bounded<Readout> {
    let sizes = curves.iter().flat_map(|curve| &curve.points).map(|point| point.0);
    let zeros = curves.iter().flat_map(|curve| &curve.zeros).copied();
    let mut sizes = sizes.chain(zeros).sorted().dedup().collect_vec();
    let count = sizes.len();
    // NetPIPE also measures just above and below each size.
    if count > MOST_READOUTS && sizes.iter().any(|size| size.is_power_of_two()) {
        sizes.retain(|size| size.is_power_of_two());
    }
    let readouts = thinned(&sizes, MOST_READOUTS).map(|&size| Readout {
        x: scale.pixel((size as f64).log2()),
        size,
        readings: curves.iter().map(|curve| curve.reading(size)).collect(),
    });
    Bounded::new(readouts.collect(), count)
}

pub fn extent(values: impl Iterator<Item = f64>) -> Range<f64> {
    values.minmax().into_option().map_or(0.0..0.0, |(least, most)| least..most)
}

fn thinned<T>(items: &[T], most: usize) -> impl Iterator<Item = &T> {
    items.iter().step_by(items.len().div_ceil(most).max(1))
}

pub fn to_tenths(pixel: f64) -> f64 {
    (10.0 * pixel).round() / 10.0
}

#[cfg(test)]
mod tests;
