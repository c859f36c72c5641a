//! `measurements.csv`: one row for each measurement, for a spreadsheet or a plotting script.

use std::io::Write;

use indexmap::IndexSet;
use itertools::Itertools;

use super::points;
use crate::store::Run;
use crate::support::text::one_line;

const OF_CASE: [&str; 5] = ["case", "scenario", "host", "verdict", "timed"];
const OF_POINT: [&str; 8] =
    ["table", "metric", "unit", "ranks", "size", "value", "baseline", "samples"];

pub fn write(run: &Run, file: &mut dyn Write) -> anyhow::Result<()> {
    let mut params = IndexSet::new();
    for case in run.cases() {
        let case = case?;
        if !case.measurements.is_empty() {
            params.extend(case.params.iter().map(|(name, _)| name.clone()));
        }
    }
    // With the prefix, a variable may be called `size` or `value`.
    let of_params = params.iter().map(|name| format!("params.{}", one_line(name)));
    let (of_case, of_point) = (OF_CASE.map(String::from), OF_POINT.map(String::from));
    let mut table = csv::Writer::from_writer(file);
    table.write_record(of_case.into_iter().chain(of_params).chain(of_point))?;

    for case in run.cases() {
        let case = case?;
        let (verdict, timed) = (case.verdict.to_string(), case.timed.to_string());
        let own = [Some(&case.id), Some(&case.scenario), case.host.as_ref()];
        let own = own.into_iter().chain([Some(&verdict), Some(&timed)]);
        let values = own.chain(params.iter().map(|name| case.params.get(name)));
        let of_case: Vec<_> = values.map(|value| text(value.map_or("", String::as_str))).collect();
        let baseline = points::of_baseline(&case);
        for point in &case.measurements {
            let of_point = [
                text(&point.table),
                text(&point.metric),
                text(&point.unit),
                point.ranks.to_string(),
                point.size.map(|size| size.to_string()).unwrap_or_default(),
                point.value.to_string(),
                baseline.get(&points::place(point)).map(f64::to_string).unwrap_or_default(),
                point.values().iter().join(" "),
            ];
            table.write_record(of_case.iter().chain(&of_point))?;
        }
    }
    Ok(table.flush()?)
}

/// A spreadsheet runs a cell that starts like a formula, and takes one after an apostrophe as text.
fn text(value: &str) -> String {
    let line = one_line(value);
    let is_formula = line.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula && !line.parse().is_ok_and(f64::is_finite) { format!("'{line}") } else { line }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_become_text_and_numbers_stay() {
        for (value, expected) in [
            ("=1+1", "'=1+1"),
            ("\t@SUM(A1)", "' @SUM(A1)"),
            ("-2+3", "'-2+3"),
            ("-inf", "'-inf"),
            ("-1.5", "-1.5"),
            ("openib+sm", "openib+sm"),
        ] {
            assert_eq!(text(value), expected);
        }
    }
}
