//! Which measurements are drawn, and which of them share a chart.

use std::io;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;
use statrs::statistics::{Data, OrderStatistics};

use super::chart::{Curve, Drawing};
use super::{Bounded, numbers};
use crate::compare;
use crate::model::{CaseResult, Measurement, Side, Verdict};
use crate::report::overview::Overview;
use crate::report::shown_verdict::ShownVerdict;
use crate::report::{labels, points};

const METRICS: [&str; 2] = ["latency", "bandwidth"];
const MOST_CHARTS: usize = 60;
/// The most curves in one chart, baselines included. There are as many shapes and colours.
const MOST_CURVES: usize = 6;
/// Quartiles are drawn only for this many samples or more.
const LEAST_SAMPLES: usize = 4;
const MOST_SIZELESS: usize = 100;

/// The section with the charts.
#[derive(Serialize)]
pub struct Curves {
    charts: Bounded<Chart>,
    sizeless: Bounded<Sizeless>,
}

/// What the curves of one chart have in common.
#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
struct Subject {
    scenario: String,
    table: String,
    metric: String,
    unit: String,
    ranks: u32,
}

#[derive(Serialize)]
struct Chart {
    subject: Subject,
    /// The words that all its cases' names have.
    shared: String,
    cases: Vec<usize>,
    drawing: Drawing,
}

/// A measurement without a message size, such as a barrier's time, which no curve can show.
#[derive(Serialize)]
struct Sizeless {
    case: usize,
    title: String,
    point: Measurement,
    remarks: String,
    baseline: Option<f64>,
    change: Option<String>,
}

#[derive(Default)]
struct Members {
    cases: Vec<usize>,
    have_baselines: bool,
}

/// The first pass keeps only the cases' numbers, and those that are drawn are read again.
pub fn of(overview: &Overview) -> io::Result<Curves> {
    let mut subjects = IndexMap::<_, Members>::new();
    let mut sizeless = Bounded::new(Vec::new(), 0);
    for (number, case) in overview.run().cases().enumerate() {
        let case = case?;
        // It is drawn as its candidate's baseline.
        let is_compared = case.verdict == Verdict::Passed && case.timed && overview.has_pairs;
        if case.side == Some(Side::Base) && is_compared {
            continue;
        }
        let drawable = case.measurements.iter().filter(|point| fits_log_axes(point).is_some());
        for point in drawable.unique_by(|point| (&point.table, &point.metric, point.ranks)) {
            let members = subjects.entry(Subject::of(&case, point)).or_default();
            members.cases.push(number);
            members.have_baselines |= case.baseline.is_some();
        }
        add_sizeless(&mut sizeless, number, &case, overview.shown_verdicts[number]);
    }

    let all = subjects.iter().flat_map(|(subject, Members { cases, have_baselines })| {
        let room = if *have_baselines { MOST_CURVES / 2 } else { MOST_CURVES };
        let evenly = cases.len().div_ceil(cases.len().div_ceil(room));
        cases.chunks(evenly).map(move |cases| (subject, cases))
    });
    let has_regressed = |case: &usize| overview.shown_verdicts[*case] == ShownVerdict::Regressed;
    let all = all.sorted_by_key(|(_, cases)| !cases.iter().any(has_regressed)).collect_vec();
    let charts =
        all.iter().take(MOST_CHARTS).map(|(subject, cases)| chart(overview, subject, cases));
    Ok(Curves { charts: Bounded::new(charts.try_collect()?, all.len()), sizeless })
}

fn fits_log_axes(point: &Measurement) -> Option<(u64, f64)> {
    let is_drawn = METRICS.contains(&point.metric.as_str()) && point.value > 0.0;
    point.size.filter(|size| is_drawn && *size > 0).map(|size| (size, point.value))
}

fn add_sizeless(
    all: &mut Bounded<Sizeless>,
    number: usize,
    case: &CaseResult,
    shown_verdict: ShownVerdict,
) {
    let is_wanted = |point: &&Measurement| point.size.is_none() && point.metric == "latency";
    for point in case.measurements.iter().filter(is_wanted) {
        if all.shown.len() == MOST_SIZELESS {
            all.left_out += 1;
            continue;
        }
        let baseline = points::of_baseline(case).get(&points::place(point)).copied();
        let of_base = case.baseline.iter().flat_map(|base| &base.measurements);
        let base = of_base.filter(|it| points::place(it) == points::place(point)).cloned();
        let ratios =
            compare::factors(&base.collect_vec(), std::slice::from_ref(point), are_paired(case));
        all.shown.push(Sizeless {
            case: number,
            title: labels::title(case),
            point: point.clone(),
            remarks: remarks(case, shown_verdict),
            baseline,
            change: baseline.and(ratios.first()).map(|(_, ratio)| numbers::factor(*ratio)),
        });
    }
}

fn chart(overview: &Overview, subject: &Subject, numbers: &[usize]) -> io::Result<Chart> {
    let cases: Vec<_> = numbers.iter().map(|&number| overview.case(number)).try_collect()?;
    let is_shared = |word: &&str| cases.iter().all(|case| case.name.split(' ').contains(word));
    let curves = numbers.iter().zip(&cases).map(|(&number, case)| {
        let own = case.name.split(' ').filter(|word| !is_shared(word)).join(" ");
        let baseline = case.baseline.as_ref();
        let [later, base] = [&case.measurements[..], baseline.map_or(&[], |it| &it.measurements)]
            .map(|side| subject.among(side).filter(|it| it.size > Some(0)).cloned().collect_vec());
        Curve {
            case: number,
            label: if own.is_empty() { "this run".into() } else { own },
            remarks: remarks(case, overview.shown_verdicts[number]),
            points: subject.points(&case.measurements),
            spread: subject.spread(&case.measurements),
            baseline_name: baseline.map(|baseline| baseline.name.clone()),
            baseline: baseline.map(|base| subject.points(&base.measurements)).unwrap_or_default(),
            ratios: compare::factors(&base, &later, are_paired(case)),
            zeros: later.iter().filter(|it| it.value <= 0.0).filter_map(|it| it.size).collect(),
            finding: case.timing.as_ref().map(|timing| timing.text.clone()),
        }
    });
    let shared = cases[0].name.split(' ').filter(|word| is_shared(word) && *word != subject.table);
    Ok(Chart {
        subject: subject.clone(),
        shared: shared.collect_vec().join(" ").trim_end_matches(" on").to_owned(),
        cases: numbers.to_vec(),
        drawing: Drawing::of(&curves.collect_vec()),
    })
}

fn are_paired(case: &CaseResult) -> bool {
    case.timing.as_ref().is_some_and(|timing| timing.pairs.is_some())
}

/// What a reader must know before trusting a case's timings.
fn remarks(case: &CaseResult, shown_verdict: ShownVerdict) -> String {
    let untimed = case.why_untimed().map(|why| format!("does not count: {why}"));
    let remarks =
        [(shown_verdict != ShownVerdict::Passed).then(|| shown_verdict.word()), untimed.as_deref()];
    remarks.into_iter().flatten().join("; ")
}

impl Subject {
    fn of(case: &CaseResult, point: &Measurement) -> Self {
        Self {
            scenario: case.scenario.clone(),
            table: point.table.clone(),
            metric: point.metric.clone(),
            unit: point.unit.clone(),
            ranks: point.ranks,
        }
    }

    fn points(&self, measurements: &[Measurement]) -> Vec<(u64, f64)> {
        self.among(measurements).filter_map(fits_log_axes).collect()
    }

    fn spread(&self, measurements: &[Measurement]) -> Vec<(u64, f64, f64)> {
        let repeated =
            self.among(measurements).filter(|point| point.samples.len() >= LEAST_SAMPLES);
        let quartiles = repeated.filter_map(|point| {
            let mut samples = Data::new(point.samples.clone());
            let (low, high) = (samples.lower_quartile(), samples.upper_quartile());
            (low > 0.0).then_some((fits_log_axes(point)?.0, low, high))
        });
        quartiles.collect()
    }

    /// In the order of size.
    fn among<'a>(&self, measurements: &'a [Measurement]) -> impl Iterator<Item = &'a Measurement> {
        let own = measurements.iter().filter(|point| {
            point.table == self.table && point.metric == self.metric && point.ranks == self.ranks
        });
        own.sorted_by_key(|point| point.size)
    }
}
