//! The terminal when a run is over: what was not tested, then each finding, then the totals.

use std::cmp::Reverse;
use std::fmt::Write;

use console::style;
use indexmap::IndexMap;
use itertools::Itertools;

use super::groups::finding_key;
use super::labels::{label, label_of, title};
use super::{AnalysedRun, diagnosis};
use crate::compare::render;
use crate::model::Verdict;
use crate::support::text::{counted, indented, one_line, printable};

const MOST_TITLES: usize = 5;

/// Cases that have one thing in common, of which only the first few are named.
#[derive(Default)]
struct Group {
    heading: String,
    body: String,
    titles: Vec<String>,
    count: usize,
}

pub fn of_run(analysed: &AnalysedRun) -> std::io::Result<String> {
    let run = &analysed.run;
    let [mut needs, mut untested, mut failures, mut caveats] =
        std::array::from_fn(|_| IndexMap::new());
    for case in run.cases() {
        let case = case?;
        let join = |groups: &mut IndexMap<String, Group>,
                    key: &str,
                    describe: &dyn Fn() -> (String, String)| {
            let group = groups.entry(key.to_owned()).or_insert_with(|| {
                let (heading, body) = describe();
                Group { heading, body, ..Group::default() }
            });
            group.count += 1;
            group.titles.extend((group.titles.len() < MOST_TITLES).then(|| title(&case)));
        };
        let heading = |text: &str| format!("{} {}", label_of(&case), one_line(text));
        if let Some(issues) = &case.known {
            join(&mut untested, issues, &|| {
                (heading(&format!("{issues}: {}", case.reason)), String::new())
            });
        } else if case.verdict.is_failure() {
            join(&mut failures, &finding_key(&case), &|| {
                let patterns = analysed.patterns_of(&case);
                let body = diagnosis::of_case(&case, &patterns, &run.folder, &run.header.inputs);
                (heading(&case.reason), body)
            });
        } else if case.verdict == Verdict::Passed {
            for note in &case.notes {
                join(&mut caveats, note, &|| (noted(note), String::new()));
            }
        } else if case.verdict == Verdict::Skipped {
            for need in case.reason.split("; ") {
                join(&mut needs, need, &|| (one_line(need), String::new()));
            }
        } else {
            join(&mut untested, &case.reason, &|| (heading(&case.reason), String::new()));
        }
    }

    let mut text: String = run.notes.iter().map(|note| format!("\n{}\n", noted(note))).collect();
    let skipped = run.outcomes().filter(|(_, it)| it.verdict == Verdict::Skipped).count();
    text.extend((!needs.is_empty()).then(|| of_skips(skipped, needs.into_values())));
    for group in [caveats, untested, failures].into_iter().flat_map(IndexMap::into_values) {
        let _ = writeln!(text, "\n{}", group.heading);
        let more = (group.count > group.titles.len())
            .then(|| format!("and {} more", group.count - group.titles.len()));
        let titles = group.titles.into_iter().chain(more).join("\n");
        text += &indented(&format!("{titles}\n{}", printable(&group.body)), "         ");
    }
    text.extend(analysed.comparison.as_ref().map(render::of));
    let counts = run.outcomes().counts_by(|(_, outcome)| (outcome.verdict, outcome.is_known));
    let mut totals = counts.into_iter().sorted().map(|((verdict, is_known), count)| {
        format!("{count} {verdict}{}", if is_known { " (known)" } else { "" })
    });
    let totals = totals.join(", ");
    let cases = counted(run.outcomes().count(), "case");
    let colon = if totals.is_empty() { "" } else { ": " };
    let reports = format!("{}/report.html, and beside it junit.xml and run.json", run.folder);
    let new_only = analysed.new_only.as_ref().map(|it| format!("\n{it}")).unwrap_or_default();
    Ok(format!("{text}\n{cases}{colon}{totals}\nReports: {reports}{new_only}"))
}

fn noted(note: &str) -> String {
    format!("{:>8} {}", style("NOTE").bold(), one_line(note))
}

/// One line for each thing that skipped cases lack. A case that lacks two things counts in both lines.
fn of_skips(skipped: usize, needs: impl Iterator<Item = Group>) -> String {
    let lines = needs.sorted_by_key(|need| Reverse(need.count)).map(|need| match &*need.titles {
        [title] => format!("         {title}: {}\n", need.heading),
        _ => format!("         {} of them: {}\n", need.count, need.heading),
    });
    let (label, cases) = (label(Verdict::Skipped), counted(skipped, "case"));
    format!("\n{label} {cases}; `harness plan` lists them\n{}", lines.format(""))
}
