mod cases;
mod inherited;
mod limits;
mod timings;

use crate::model::Measurement;
use crate::programs::Samples;

/// Sizes double from 1, and `value` takes an attempt and the index of a size.
fn measured(
    unit: &str,
    (attempts, sizes): (usize, usize),
    mut value: impl FnMut(usize, usize) -> f64,
) -> Vec<Measurement> {
    let mut samples = Samples::default();
    for attempt in 0..attempts {
        let row = |index: usize| Measurement {
            table: "osu".into(),
            metric: if unit == "us" { "latency" } else { "bandwidth" }.into(),
            unit: unit.into(),
            size: Some(1_u64 << index),
            value: value(attempt, index),
            ..Measurement::default()
        };
        samples.add(&(0..sizes).map(row).collect::<Vec<_>>());
    }
    samples.measurements()
}
