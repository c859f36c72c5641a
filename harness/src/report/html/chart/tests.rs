use super::*;

fn drawn(points: &[(u64, f64)], baseline: &[(u64, f64)]) -> Drawing {
    let ratio = |&(size, value): &(u64, f64)| {
        Some((size, value / baseline.iter().find(|base| base.0 == size)?.1))
    };
    let (zeros, positive): (Vec<_>, Vec<_>) = points.iter().partition(|point| point.1 == 0.0);
    Drawing::of(&[Curve {
        ratios: positive.iter().filter_map(ratio).collect(),
        zeros: zeros.into_iter().map(|(size, _): (u64, f64)| size).collect(),
        finding: None,
        case: 0,
        label: "a".into(),
        remarks: String::new(),
        points: positive,
        spread: Vec::new(),
        baseline_name: None,
        baseline: baseline.into(),
    }])
}

fn labels(ticks: &[Tick]) -> String {
    ticks.iter().map(|(_, label)| label.replace('\u{a0}', "")).join(" ")
}

#[test]
fn both_axes_are_logarithmic() {
    let drawing = drawn(&[(1, 0.1), (1 << 12, 10.0), (1 << 24, 1000.0)], &[]);
    assert_eq!(drawing.series[0].line.points, "46,188 206,98 366,8");
    assert_eq!(labels(&drawing.size_ticks), "1B 16B 256B 4KiB 64KiB 1MiB 16MiB");
    assert_eq!(labels(&drawing.value_ticks), "0.1 1 10 100 1k");
    assert!(drawing.ratio_ticks.is_empty());
}

#[test]
fn a_ratio_is_drawn_where_both_runs_have_the_size() {
    let drawing = drawn(&[(1, 3.0), (2, 6.0), (4, 7.0)], &[(1, 3.0), (2, 3.0)]);
    assert_eq!(drawing.series[0].ratio.points, "46,238 206,208");
    assert_eq!(labels(&drawing.ratio_ticks), "×2 base ×0.5");
    assert_eq!(labels(&drawing.value_ticks), "2 5 10");
    let doubled = Reading { value: 6.0, baseline: Some(3.0), change: numbers::change(6.0, 3.0) };
    assert_eq!(drawing.readouts.shown[1].readings, [Some(doubled)]);
}

#[test]
fn a_value_beyond_an_axis_is_marked_and_read_out_in_full() {
    let baseline = [1, 2, 4, 8, 16].map(|size| (size, 10.0));
    let drawing = drawn(&[(1, 6100.0), (2, 1000.0), (4, 10.0), (8, 0.01), (16, 0.0)], &baseline);
    let marks = [((46.0, 208.0), true), ((286.0, 268.0), false), ((366.0, 188.0), false)];
    assert_eq!(drawing.series[0].clipped, marks);
    let reading = |at: usize| drawing.readouts.shown[at].readings[0].as_ref().unwrap();
    assert_eq!((reading(0).change.as_deref(), reading(4).value), (Some("×610"), 0.0));
}

#[test]
fn extreme_points_stay_inside_the_frame() {
    let extremes = [(1, f64::MIN_POSITIVE), (u64::MAX, f64::MAX)];
    for points in [&extremes[..], &extremes[..1], &extremes[1..], &[(1, 1.0)]] {
        let drawing = drawn(points, &[(1, f64::MAX)]);
        assert!(drawing.value_ticks.len() <= MOST_TICKS);
        let Series { line, ratio, .. } = &drawing.series[0];
        for (x, y) in line.markers.iter().chain(&ratio.markers) {
            assert!((46.0..=366.0).contains(x) && (8.0..=268.0).contains(y), "{points:?}");
        }
    }
}
