use itertools::Itertools;

use super::measured;
use crate::compare::{Judge, factors, looks, times};
use crate::model::{Counterpart, Margins, Measurement, PerfOutcome, Timing};

fn judge() -> Judge {
    Judge { margins: Margins::default(), cases: 1 }
}

fn base(measurements: Vec<Measurement>) -> Counterpart {
    Counterpart { name: "old".into(), measurements, ..Counterpart::default() }
}

fn ranges(timing: &Timing) -> Vec<(u64, u64)> {
    timing.slowdowns.iter().flat_map(|it| it.min_size.zip(it.max_size)).collect()
}

/// Of 23 sizes, against a base that always measures 100.
fn interleaved(unit: &str, pairs: usize, value: impl FnMut(usize, usize) -> f64) -> Timing {
    let steady = base(measured(unit, (pairs, 23), |_, _| 100.0));
    judge().interleaved(&steady, &measured(unit, (pairs, 23), value), 1)
}

fn stored(attempts: (usize, usize), value: impl FnMut(usize, usize) -> f64) -> Timing {
    let steady = base(measured("us", (attempts.0, 23), |_, _| 100.0));
    judge().stored(&[steady], &measured("us", (attempts.1, 23), value)).0
}

#[test]
fn slowdowns_come_by_range_of_sizes_with_the_worst_first() {
    let timing = interleaved("us", 20, |pair, size| match size {
        0..=2 => 120.0,
        10 => 300.0 + pair as f64,
        _ => 100.0,
    });
    assert_eq!(timing.outcome, PerfOutcome::Slower);
    assert_eq!(ranges(&timing), [(1024, 1024), (1, 4)]);
    let worst = &timing.slowdowns[0];
    assert!(3.0 < worst.low && worst.low < worst.ratio && worst.ratio < worst.high, "{worst:?}");
}

#[test]
fn each_metric_knows_which_way_is_worse() {
    for (unit, value, outcome) in [
        ("us", 200.0, PerfOutcome::Slower),
        ("us", 104.0, PerfOutcome::NoSlower),
        ("us", 50.0, PerfOutcome::NoSlower),
        ("MB/s", 200.0, PerfOutcome::NoSlower),
        ("MB/s", 50.0, PerfOutcome::Slower),
        ("msg/s", 0.0, PerfOutcome::Slower),
    ] {
        assert_eq!(interleaved(unit, 10, |_, _| value).outcome, outcome, "{value} {unit}");
    }
}

#[test]
fn the_figure_and_its_interval_are_in_the_metrics_own_terms() {
    let around = |centre: f64| move |pair, _| centre * [0.9, 1.0, 1.0 / 0.9][pair % 3];
    for (unit, centre, figure, interval) in [
        ("MB/s", 6100.0, "61 times the bandwidth", "58 to 64"),
        ("MB/s", 50.0, "0.50 times the bandwidth", "0.47 to 0.53"),
        ("us", 2309.0, "23 times the latency", "22 to 24"),
        ("us", 1.0, "0.010 times the latency", "0.0095 to 0.011"),
        ("us", 100.0, "1.00 times the latency", "0.95 to 1.05"),
    ] {
        let text = interleaved(unit, 12, around(centre)).text;
        let end = format!(": {figure} from 1 to 4194304 bytes (95% interval: {interval} times)");
        assert!(text.ends_with(&end), "{text}");
    }
    assert!(interleaved("us", 5, around(200.0)).text.contains("(90% interval: 1.80 to 2.2 times)"));
    assert!(!interleaved("us", 4, around(200.0)).text.contains("interval"));
    assert!(interleaved("MB/s", 12, |_, _| 0.0).text.contains("(clipped"));
    assert_eq!([1.0004, 0.998, 1.01, 3e9].map(times), ["1.0004", "0.998", "1.01", "3.0e9"]);
}

#[test]
fn values_below_a_hundredth_are_compared_as_they_are() {
    let side = |value| measured("us", (12, 1), |_, _| value);
    let timing = judge().interleaved(&base(side(0.001)), &side(0.004), 1);
    assert_eq!((timing.outcome, timing.slowdowns[0].ratio), (PerfOutcome::Slower, 4.0));
}

#[test]
fn a_range_is_called_slower_only_if_its_interval_and_its_chart_say_so() {
    let (mut random, mut seen) = (fastrand::Rng::with_seed(3), 0);
    for round in 0..150 {
        // Each size has a slowdown of its own, or none, under much noise.
        let slowdowns = (0..12).map(|_| [1.0, 1.15, 1.4][random.usize(..3)]).collect_vec();
        let mut side = |slowdowns: &[f64]| {
            measured("us", (12, 12), |_, size| slowdowns[size] * (0.8 * random.f64()).exp())
        };
        let (old, new, are_paired) = (base(side(&[1.0; 12])), side(&slowdowns), round % 2 == 0);
        let timing = match are_paired {
            true => judge().interleaved(&old, &new, 1),
            false => judge().stored(std::slice::from_ref(&old), &new).0,
        };
        assert!(timing.outcome < PerfOutcome::Suspected || !timing.slowdowns.is_empty());
        let drawn = factors(&old.measurements, &new, are_paired);
        for range in &timing.slowdowns {
            assert!(range.low > 1.0, "{}", timing.text);
            if range.min_size == range.max_size {
                let (_, factor) = drawn.iter().find(|it| Some(it.0) == range.min_size).unwrap();
                assert!((factor / range.ratio - 1.0).abs() < 1e-4, "{factor} {range:?}");
                seen += 1;
            }
        }
    }
    assert!(seen > 10, "{seen}");
}

#[test]
fn too_few_pairs_are_inconclusive_and_more_cases_need_more() {
    assert_eq!(interleaved("us", 3, |_, _| 100.0).outcome, PerfOutcome::Inconclusive);
    assert_eq!(interleaved("us", 8, |_, _| 900.0).outcome, PerfOutcome::Inconclusive);
    assert_eq!(interleaved("us", 9, |_, _| 900.0).outcome, PerfOutcome::Slower);
    let side = |value| measured("us", (9, 23), |_, _| value);
    let among_many = Judge { cases: 100, ..judge() }.interleaved(&base(side(1.0)), &side(9.0), 1);
    assert_eq!(among_many.outcome, PerfOutcome::Inconclusive);
}

#[test]
fn one_slow_size_is_not_cleared_while_there_are_too_few_pairs_to_show_it() {
    let timing = interleaved("us", 10, |_, size| if size == 5 { 200.0 } else { 100.0 });
    assert_eq!((timing.outcome, ranges(&timing)), (PerfOutcome::Inconclusive, vec![(32, 32)]));
}

#[test]
fn against_a_stored_run_only_a_gross_slowdown_that_repeats_is_one() {
    for (attempts, value, outcome) in [
        ((5, 5), 100.0, PerfOutcome::NoSlower),
        ((5, 5), 150.0, PerfOutcome::Suspected),
        ((5, 5), 390.0, PerfOutcome::Suspected),
        ((3, 3), 410.0, PerfOutcome::Slower),
        ((1, 3), 410.0, PerfOutcome::Slower),
        ((5, 2), 9000.0, PerfOutcome::Inconclusive),
        ((1, 1), 100.0, PerfOutcome::Inconclusive),
    ] {
        assert_eq!(stored(attempts, |_, _| value).outcome, outcome, "{attempts:?} at {value}");
    }
    let passing_load = stored((20, 41), |attempt, _| if attempt < 20 { 900.0 } else { 100.0 });
    assert_ne!(passing_load.outcome, PerfOutcome::Slower);
}

#[test]
fn a_stored_run_whose_own_attempts_were_as_slow_shows_no_slowdown() {
    let against = |attempts: [f64; 3]| {
        let earlier = base(measured("us", (3, 23), |attempt, _| attempts[attempt]));
        judge().stored(&[earlier], &measured("us", (3, 23), |_, _| 500.0)).0.outcome
    };
    assert_eq!(against([100.0, 100.0, 110.0]), PerfOutcome::Slower);
    assert_eq!(against([100.0, 100.0, 600.0]), PerfOutcome::Inconclusive);
}

#[test]
fn what_cannot_be_compared_is_said() {
    let side = |unit, sizes| measured(unit, (5, sizes), |_, _| 1.0);
    let fewer = judge().stored(&[base(side("us", 23))], &side("us", 20)).0;
    assert!(fewer.text.contains("3 of the base's measurements are left out"), "{}", fewer.text);
    let other = judge().stored(&[base(side("us", 23))], &side("MB/s", 23)).0;
    assert!(other.text.contains("shares no measurement"), "{}", other.text);

    let at = |value| measured("us", (5, 3), |_, _| value);
    let bases = [base(at(9.0)), base(at(1.0))];
    let (ambiguous, shown) = judge().stored(&bases, &at(9.0));
    assert_eq!(shown.unwrap().measurements, bases[1].measurements);
    assert!(ambiguous.text.contains("disagree; at worst, slower"), "{}", ambiguous.text);
}

/// A simulated machine: a level that drifts from job to job as the lab's does, a scatter at each size,
/// and now and then a size that is interrupted. Values have two decimals, as benchmarks print them.
struct Machine {
    random: fastrand::Rng,
    level: f64,
}

impl Machine {
    const SIZES: usize = 4;

    fn normal(&mut self) -> f64 {
        (0..12).map(|_| self.random.f64()).sum::<f64>() - 6.0
    }

    fn job(&mut self, slowdown: f64) -> Vec<f64> {
        self.level = 0.76 * self.level + 0.13 * self.normal();
        let mut value = || {
            let interruption = if self.random.f64() < 0.02 { 30.0 } else { 1.0 };
            let time = 0.5 * slowdown * interruption * (self.level + 0.05 * self.normal()).exp();
            (time * 100.0).round() / 100.0
        };
        (0..Self::SIZES).map(|_| value()).collect()
    }

    /// Goes from look to look as a run does.
    fn compare(&mut self, slowdown: f64) -> PerfOutcome {
        let (looks, mut jobs) = (looks(None), [Vec::new(), Vec::new()]);
        let mut outcomes = looks.iter().map(|&pairs| {
            while jobs[0].len() < pairs {
                let first = usize::from(self.random.bool());
                for side in [first, 1 - first] {
                    jobs[side].push(self.job([1.0, slowdown][side]));
                }
            }
            let side =
                |side: usize| measured("us", (pairs, Self::SIZES), |at, size| jobs[side][at][size]);
            judge().interleaved(&base(side(0)), &side(1), looks.len()).outcome
        });
        outcomes.find(|outcome| *outcome != PerfOutcome::Inconclusive).unwrap_or_default()
    }
}

#[test]
fn on_a_simulated_noisy_machine_false_alarms_and_misses_are_rare() {
    let mut machine = Machine { random: fastrand::Rng::with_seed(1), level: 0.0 };
    let same = (0..200).map(|_| machine.compare(1.0)).counts();
    assert!(same[&PerfOutcome::NoSlower] >= 198, "{same:?}");
    let slowed = (0..50).map(|_| machine.compare(1.1)).counts();
    assert!(slowed[&PerfOutcome::Slower] >= 45, "{slowed:?}");
}

#[test]
fn on_a_simulated_noisy_machine_a_stored_run_fails_nothing() {
    let mut machine = Machine { random: fastrand::Rng::with_seed(2), level: 0.0 };
    for _ in 0..200 {
        let mut batch = || {
            let jobs = (0..5).map(|_| machine.job(1.0)).collect_vec();
            measured("us", (5, Machine::SIZES), |at, size| jobs[at][size])
        };
        assert_ne!(judge().stored(&[base(batch())], &batch()).0.outcome, PerfOutcome::Slower);
    }
}
