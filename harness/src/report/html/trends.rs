//! Compares this run with earlier ones: their totals, the cases whose verdict has changed, and timings.

use std::collections::HashMap;
use std::io;

use itertools::Itertools;
use serde::Serialize;

use super::chart::{extent, to_tenths};
use super::{Bounded, earlier_runs, numbers};
use crate::model::{CaseResult, Measurement, Verdict};
use crate::report::conclusion::Conclusion;
use crate::report::overview::{Overview, headline};
use crate::report::shown_verdict::ShownVerdict;
use crate::report::trends::{self, Trend};
use crate::report::{labels, points};
use crate::store::{Outcome, Run};

const MOST_HISTORIES: usize = 50;
const MOST_TIMINGS: usize = 50;
/// A sparkline's width and height in pixels, without its margin.
const SPARKLINE: (f64, f64) = (150.0, 18.0);
/// A sparkline spans at least this ratio, so that noise does not look like a large change.
const LEAST_SPAN: f64 = 1.25;

/// The section that shows the earlier runs.
#[derive(Serialize)]
pub struct Trends {
    /// Oldest first, and this run last.
    runs: Bounded<Snapshot>,
    histories: Bounded<History>,
    timings: Bounded<Timing>,
}

#[derive(Serialize)]
struct Snapshot {
    name: String,
    started: String,
    conclusion: Conclusion,
    headline: &'static str,
    tally: Vec<(ShownVerdict, usize)>,
    /// These are indexed by the number of the case in this run.
    #[serde(skip)]
    outcomes: Vec<Option<Outcome>>,
    /// The value of each gauge, which is a measurement that is followed from run to run.
    #[serde(skip)]
    values: Vec<Option<f64>>,
}

#[derive(Serialize)]
struct History {
    case: usize,
    title: String,
    shown_verdicts: Vec<Option<ShownVerdict>>,
    course: String,
}

#[derive(Serialize)]
struct Gauge {
    case: usize,
    title: String,
    point: Measurement,
}

#[derive(Serialize)]
struct Timing {
    gauge: Gauge,
    usual: f64,
    change: Option<String>,
    /// For each run that has a value: its place in the sparkline, its number and the value.
    dots: Vec<(f64, f64, usize, f64)>,
}

/// `None` for a first run.
pub fn of(overview: &Overview) -> io::Result<Option<Trends>> {
    let (earlier, count) = earlier_runs::beside(overview.run());
    if count == 0 {
        return Ok(None);
    }
    let gauges = gauges(overview)?;
    let mut runs = earlier.map(|run| Snapshot::of(&run, overview, &gauges.shown)).collect_vec();
    runs.reverse();
    runs.push(Snapshot::of(overview.run(), overview, &gauges.shown));
    let timings = gauges.shown.into_iter().enumerate().filter_map(|(number, gauge)| {
        timing(gauge, &runs.iter().map(|run| run.values[number]).collect_vec())
    });
    Ok(Some(Trends {
        timings: Bounded { shown: timings.collect(), left_out: gauges.left_out },
        histories: histories(overview, &runs)?,
        runs: Bounded::new(runs, count + 1),
    }))
}

/// The measurements to follow, with those of cases that regressed first.
fn gauges(overview: &Overview) -> io::Result<Bounded<Gauge>> {
    let (mut shown, mut count) = (Vec::new(), 0);
    for number in (0..overview.ids.len()).sorted_by_key(|&number| overview.shown_verdicts[number]) {
        let case = overview.case(number)?;
        for point in trends::gauges(timings_that_count(&case)) {
            count += 1;
            if count <= MOST_TIMINGS {
                let title = labels::title(&case);
                shown.push(Gauge { case: number, title, point: point.clone() });
            }
        }
    }
    Ok(Bounded::new(shown, count))
}

fn timings_that_count(case: &CaseResult) -> &[Measurement] {
    let ran_to_its_end = matches!(case.verdict, Verdict::Passed | Verdict::Regressed);
    if case.timed && ran_to_its_end { &case.measurements } else { &[] }
}

impl Snapshot {
    fn of(run: &Run, overview: &Overview, gauges: &[Gauge]) -> Self {
        let outcomes: HashMap<_, _> = run.outcomes().collect();
        let value = |gauge: &Gauge| {
            let case = run.case(overview.ids[gauge.case]).ok()??;
            let is_same =
                |point: &&Measurement| points::place(point) == points::place(&gauge.point);
            Some(timings_that_count(&case).iter().find(is_same)?.value).filter(|value| *value > 0.0)
        };
        let (conclusion, folder) = (Conclusion::of(run), run.folder.canonicalize_utf8());
        let shown_verdicts = outcomes.values().map(|outcome| ShownVerdict::of(*outcome));
        Self {
            name: folder.as_ref().unwrap_or(&run.folder).file_name().unwrap_or_default().to_owned(),
            started: numbers::moment(run.header.started),
            conclusion,
            headline: headline(conclusion),
            tally: ShownVerdict::tally(shown_verdicts),
            outcomes: overview.ids.iter().map(|id| outcomes.get(id).copied()).collect(),
            values: gauges.iter().map(value).collect(),
        }
    }
}

fn histories(overview: &Overview, runs: &[Snapshot]) -> io::Result<Bounded<History>> {
    let outcomes = |case: usize| runs.iter().map(move |run| run.outcomes[case]);
    let courses = (0..overview.ids.len()).filter_map(|case| {
        let verdicts = outcomes(case).map(|outcome| Some(outcome?.verdict)).collect_vec();
        Some((Trend::of(&verdicts)?, case))
    });
    let courses = courses.sorted().collect_vec();
    let shown = courses.iter().take(MOST_HISTORIES).map(|&(course, case)| {
        let shown_verdicts = outcomes(case).map(|outcome| Some(ShownVerdict::of(outcome?)));
        io::Result::Ok(History {
            case,
            title: labels::title(&overview.case(case)?),
            shown_verdicts: shown_verdicts.collect(),
            course: match course {
                Trend::Broke(1) => "broke in this run".into(),
                Trend::Broke(runs) => format!("has failed {runs} times in a row"),
                Trend::Unsteady => "comes and goes".into(),
                Trend::NeverPassed => "has not passed in these runs".into(),
                Trend::NoLongerRuns => "was not tested this time".into(),
                Trend::Mended => "passes now".into(),
            },
        })
    });
    Ok(Bounded::new(shown.try_collect()?, courses.len()))
}

fn timing(gauge: Gauge, values: &[Option<f64>]) -> Option<Timing> {
    let (usual, (width, height)) = (trends::usual(values)?, SPARKLINE);
    let logs = extent(values.iter().flatten().map(|value| value.ln()));
    let (middle, span) =
        (logs.start.midpoint(logs.end), LEAST_SPAN.ln().max(logs.end - logs.start));
    let dots = values.iter().enumerate().filter_map(|(run, value)| {
        let x = width * run as f64 / (values.len() - 1) as f64;
        let y = height * (0.5 - (value.as_ref()?.ln() - middle) / span);
        Some((to_tenths(x), to_tenths(y), run + 1, (*value)?))
    });
    let change = numbers::change(gauge.point.value, usual);
    Some(Timing { gauge, usual, change, dots: dots.collect() })
}
