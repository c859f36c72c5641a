//! The terminal when a run is over: what was not tested, then each finding, then the totals.

use std::fmt::Write;

use console::style;
use indexmap::IndexMap;
use itertools::Itertools;

use super::progress::{label, title};
use super::text::{counted, indented, one_line, printable};
use super::{Findings, diagnosis};
use crate::record::Verdict;

const MOST_TITLES: usize = 5;

/// Cases that have one thing in common, of which only the first few are named.
#[derive(Default)]
struct Group {
    heading: String,
    body: String,
    titles: Vec<String>,
    count: usize,
}

pub fn of_run(findings: &Findings) -> std::io::Result<String> {
    let run = &findings.run;
    let (mut untested, mut failures, mut caveats) =
        (IndexMap::new(), IndexMap::new(), IndexMap::new());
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
        let heading = |text: &str| format!("{} {}", label(case.verdict), one_line(text));
        if case.verdict.is_failure() {
            // A failure of the job as a whole has a broad signature, and only its reason tells more.
            let own_reason =
                if case.failures.is_empty() && case.stacks.is_empty() { &case.reason } else { "" };
            let signatures =
                case.failures.iter().map(|failure| &failure.signature).chain([&case.signature]);
            let key = format!("{:?}{own_reason}", signatures.sorted().dedup().collect_vec());
            join(&mut failures, &key, &|| {
                (
                    heading(&case.reason),
                    diagnosis::of_case(
                        &case,
                        &findings.patterns_of(&case),
                        &run.folder,
                        &run.header.inputs,
                    ),
                )
            });
        } else if case.verdict == Verdict::Passed {
            for note in &case.notes {
                join(&mut caveats, note, &|| {
                    (format!("{:>8} {}", style("NOTE").bold(), one_line(note)), String::new())
                });
            }
        } else {
            join(&mut untested, &case.reason, &|| (heading(&case.reason), String::new()));
        }
    }

    let mut text = String::new();
    for group in [caveats, untested, failures].into_iter().flat_map(IndexMap::into_values) {
        let _ = writeln!(text, "\n{}", group.heading);
        let more = (group.count > group.titles.len())
            .then(|| format!("and {} more", group.count - group.titles.len()));
        let titles = group.titles.into_iter().chain(more).join("\n");
        text += &indented(&format!("{titles}\n{}", printable(&group.body)), "         ");
    }
    let counts = run.outcomes().map(|(_, outcome)| outcome.verdict).counts();
    let totals =
        counts.iter().sorted().map(|(verdict, count)| format!("{count} {verdict}")).join(", ");
    let _ = write!(
        text,
        "\n{}{}{totals}",
        counted(run.outcomes().count(), "case"),
        if totals.is_empty() { "" } else { ": " }
    );
    let _ = write!(text, "\nReports: {0}/junit.xml, {0}/run.json", run.folder);
    Ok(text)
}
