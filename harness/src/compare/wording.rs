//! The one line that says what a comparison of timings showed.

use itertools::Itertools;

use crate::model::{Better, PerfOutcome, Slowdown};
use crate::support::text::counted;

const MOST_EFFECTS: usize = 3;

pub fn of_pairs(outcome: PerfOutcome, base: &str, pairs: usize) -> String {
    let pairs = format!("in {} of jobs", counted(pairs, "pair"));
    match outcome {
        PerfOutcome::Slower => format!("slower than {base} {pairs}"),
        PerfOutcome::NoSlower => format!("no slower than {base} {pairs}"),
        PerfOutcome::Suspected | PerfOutcome::Inconclusive => {
            format!("the timings were too noisy to compare with {base} {pairs}")
        }
    }
}

/// `attempts` are the base's and the later run's.
pub fn of_stored(outcome: PerfOutcome, base: &str, (then, now): (usize, usize)) -> String {
    match outcome {
        PerfOutcome::Slower => format!("slower than {base}"),
        PerfOutcome::Suspected => format!("possibly slower than {base}, or the machine was busier"),
        PerfOutcome::NoSlower => format!("no slower than {base}"),
        PerfOutcome::Inconclusive => format!(
            "too few attempts to compare with {base} ({then} then and {now} now; raise `--repeat`)"
        ),
    }
}

/// `curves` has one entry for each curve of the case, to tell what needs naming.
pub fn with_effects(
    verdict: &str,
    effects: &[Slowdown],
    curves: &[Slowdown],
    left_out: usize,
) -> String {
    let has_tables = !curves.iter().map(|curve| &curve.table).all_equal();
    let has_ranks = !curves.iter().map(|curve| curve.ranks).all_equal();
    let described = effects.iter().take(MOST_EFFECTS).map(|effect| {
        let table = has_tables.then(|| effect.table.clone());
        let ranks = has_ranks.then(|| format!("on {} ranks", effect.ranks));
        let sizes = sizes(effect.min_size, effect.max_size);
        // The figure and its interval are in the metric's own terms, as a chart's ratio is.
        let Slowdown { ratio, low, high, confidence, .. } = *effect;
        let [factor, low, high] = match effect.better {
            Some(Better::Higher) => [ratio, high, low].map(f64::recip),
            _ => [ratio, low, high],
        }
        .map(times);
        let finding = format!("{factor} times the {}", effect.metric);
        // A few attempts give only an interval of low confidence, which would mislead.
        let interval = (confidence >= 0.9)
            .then(|| format!("({:.0}% interval: {low} to {high} times)", 100.0 * confidence));
        let clipped = effect.clipped.then(|| "(clipped, since the benchmark printed 0)".into());
        let table = table.map(|table| format!("in {table}"));
        [Some(finding), table, sizes, ranks, interval, clipped].iter().flatten().join(" ")
    });
    let more = (effects.len() > MOST_EFFECTS)
        .then(|| format!("and {} more", effects.len() - MOST_EFFECTS));
    let left_out = (left_out > 0).then(|| {
        format!("{left_out} of the base's measurements are left out, since some attempt lacks them")
    });
    format!("{verdict}: {}", described.chain(more).chain(left_out).join("; "))
}

pub fn sizes(min: Option<u64>, max: Option<u64>) -> Option<String> {
    let (min, max) = min.zip(max)?;
    Some(if min == max { format!("at {min} bytes") } else { format!("from {min} to {max} bytes") })
}

/// A factor with the digits that matter: `61`, `2.5`, `1.10`, `0.016`. One that is not 1 never reads as 1.
pub fn times(factor: f64) -> String {
    let decimals_for = |number: f64| (-number.log10().floor()) as usize;
    let decimals = match factor {
        0.0 | 1.0 => 2,
        ..1e-6 | 1e6.. => return format!("{factor:.1e}"),
        ..0.1 => decimals_for(factor) + 1,
        ..2.0 => decimals_for((factor - 1.0).abs() + 1e-9).clamp(2, 5),
        ..10.0 => 1,
        _ => 0,
    };
    format!("{factor:.decimals$}")
}
